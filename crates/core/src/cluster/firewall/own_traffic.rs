//! The rules that keep the cluster and its installs working, whatever the user's rules are.
//! A firewall does not filter the private network, so only public traffic needs them.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::rules::{ALL_PORTS, MAX_PEERS_IN_RULE};
use crate::cluster::{ClusterDraft, dedicated};
use crate::effect::project::{CloudServer, Rule};
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::project::public_addresses;

const IN: bool = true;
const OUT: bool = false;
/// The port of kubeadm's API server.
const API_SERVER_PORT: u16 = 6443;

/// Which nodes may use their public addresses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peers {
    /// kubeadm advertises a node's public address by default, even if it has a private one.
    All,
    /// For a cluster that has too many nodes to list them all.
    WithoutPrivateAddress,
}

/// The rules for both directions. The outbound ones are needed only beside others of that kind.
pub(super) fn rules(cluster: &ClusterDraft<'_>, nodes: &[CloudServer], peers: Peers) -> Vec<Rule> {
    let anywhere = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let anywhere = anywhere.map(|address: IpAddr| IpNet::new_assert(address, 0));
    let mut rules = Vec::new();
    let mut allow = |is_inbound, protocol: &str, port: Option<&str>, peers: &[IpNet], purpose| {
        rules.extend(peers.chunks(MAX_PEERS_IN_RULE).map(|peers| {
            let (peers, purpose) =
                (peers.iter().copied().collect(), format!("ironherd: {purpose}"));
            Rule::new(is_inbound, protocol.into(), port.map(Into::into), peers, purpose)
        }));
    };

    let peers = public_nodes(cluster, nodes, peers);
    for direction in [IN, OUT] {
        allow(direction, "tcp", Some(ALL_PORTS), &peers, "nodes");
        allow(direction, "udp", Some(ALL_PORTS), &peers, "nodes");
        allow(direction, "icmp", None, &peers, "nodes");
    }
    let endpoint_port = cluster.endpoint().1.unwrap_or(API_SERVER_PORT);
    if cluster_spec::balancer(cluster.before).is_some() {
        let status = cluster.status().control_plane_load_balancer.iter();
        let addresses = status.flat_map(|it| it.ipv4.iter().chain(&it.ipv6));
        let balancer =
            Vec::from_iter(addresses.filter_map(|it| it.parse::<IpAddr>().ok().map(IpNet::from)));
        allow(IN, "tcp", Some(ALL_PORTS), &balancer, "load balancer");
        allow(OUT, "tcp", Some(&endpoint_port.to_string()), &balancer, "Kubernetes API");
    } else {
        for port in BTreeSet::from([endpoint_port, API_SERVER_PORT]) {
            allow(IN, "tcp", Some(&port.to_string()), &anywhere, "Kubernetes API");
        }
        allow(OUT, "tcp", Some(&endpoint_port.to_string()), &anywhere, "Kubernetes API");
    }
    allow(OUT, "udp", Some("53"), &anywhere, "DNS");
    allow(OUT, "tcp", Some("53"), &anywhere, "DNS");
    // The operator does not know the address from which it logs in to a rescue system.
    if is_installing(cluster, nodes) {
        allow(IN, "tcp", Some(&cluster.settings.rescue_ssh_port.to_string()), &anywhere, "install");
        allow(OUT, "tcp", Some(ALL_PORTS), &anywhere, "install");
    }
    rules
}

/// The public networks of the nodes. For IPv6, each has a whole /64.
fn public_nodes(cluster: &ClusterDraft<'_>, nodes: &[CloudServer], peers: Peers) -> Vec<IpNet> {
    let mut addresses = Vec::new();
    if peers == Peers::All || cluster_spec::network(cluster.before).is_none() {
        addresses.extend(nodes.iter().flat_map(public_addresses));
    }
    for machine in dedicated::machines(cluster)
        .filter(|it| peers == Peers::All || !dedicated::is_private(cluster, it))
    {
        addresses.extend(
            dedicated::host(cluster, machine).into_iter().flat_map(dedicated::public_addresses),
        );
        // These outlast a host that is deleted and created again.
        let published = machine.status().addresses.iter().filter(|it| it.type_ == "ExternalIP");
        addresses.extend(published.filter_map(|it| it.address.parse::<IpAddr>().ok()));
    }
    let network = |it: IpAddr| IpNet::new_assert(it, if it.is_ipv4() { 32 } else { 64 }).trunc();
    BTreeSet::from_iter(addresses.into_iter().map(network)).into_iter().collect()
}

/// Whether a server with an `imageURL` is about to be created, or has yet to leave its rescue system.
fn is_installing(cluster: &ClusterDraft<'_>, nodes: &[CloudServer]) -> bool {
    let (seen, owner) = (cluster.seen, owner_name(cluster.before, "Cluster"));
    in_namespace(&seen.cloud_machines, cluster.before).any(|machine| {
        let is_blank = match nodes.iter().find(|server| server.entry.name == name(machine)) {
            Some(server) => server.entry.labels.contains_key(cloud_label::BLANK),
            None => is_ordering(machine),
        };
        is_blank
            && seen.cluster_name_of(machine) == owner
            && non_blank(&machine.spec.image_url).is_some()
            && machine.status().failure.is_none()
            && !is_deleting(machine)
    })
}

/// A machine gets its finalizer just before it orders its server. An order that Hetzner refuses
/// does not count, since that can go on for days.
fn is_ordering(machine: &HCloudMachine) -> bool {
    let ready = machine.false_condition(READY);
    !machine.finalizers().is_empty()
        && non_blank(&machine.spec.provider_id).is_none()
        && ready.is_none_or(|it| class_of(&it.reason) == Class::Progress)
}
