//! The addresses that the management cluster knows to be a node's.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use ironherd_api::machine::Address;

use crate::prelude::*;
use crate::rules::hosts::holders::{Binding, chosen_host, provisioned_server};
use crate::rules::identity::NODE_PREFIX;

pub(super) type Addresses = BTreeSet<IpAddr>;

/// The addresses of each machine of the cluster whose node can have this name, which is rarely
/// more than one. `None` if there is none, or if the addresses of one are not known yet.
pub(super) fn addresses_of(
    seen: &Observed,
    sibling: &HetznerCluster,
    cluster: &str,
    node: &str,
) -> Option<Vec<Addresses>> {
    let in_cloud = in_namespace(&seen.cloud_machines, sibling)
        .filter(|machine| name(*machine) == node && serves(seen, *machine, cluster))
        .map(|machine| published(&machine.status.as_ref()?.addresses));
    let dedicated = in_namespace(&seen.machines, sibling)
        .filter(|machine| is_called(machine, cluster, node) && serves(seen, *machine, cluster))
        .map(|machine| {
            let mut addresses = published(&machine.status.as_ref()?.addresses)?;
            let host = chosen_host(machine).and_then(|host| find(&seen.hosts, machine, host));
            if let Some(host) = host.filter(|host| Binding::of(machine, host) == Binding::Running) {
                addresses.extend(host.spec.additional_addresses.iter().filter_map(|it| parse(it)));
                addresses.extend(from_robot(host));
            }
            Some(addresses)
        });
    in_cloud.chain(dedicated).collect::<Option<Vec<_>>>().filter(|found| !found.is_empty())
}

/// Whether the machine is in the cluster and not being deleted, which would free its addresses.
fn serves(seen: &Observed, machine: &impl Resource, cluster: &str) -> bool {
    seen.cluster_name_of(machine) == Some(cluster) && !is_deleting(machine)
}

/// Whether the machine's Node can have this name. Both forms count: the annotation can change.
fn is_called(machine: &HetznerBareMetalMachine, cluster: &str, node: &str) -> bool {
    node.strip_prefix(NODE_PREFIX).is_some_and(|rest| {
        let server = rest.strip_prefix(cluster).and_then(|rest| rest.strip_prefix('-'));
        rest == name(machine)
            || server.zip(provisioned_server(machine)).is_some_and(|(a, b)| a == b.to_string())
    })
}

fn published(addresses: &[Address]) -> Option<Addresses> {
    let ips = addresses.iter().filter(|it| matches!(&*it.type_, "ExternalIP" | "InternalIP"));
    Some(ips.filter_map(|it| parse(&it.address)).collect::<Addresses>()).filter(|it| !it.is_empty())
}

/// The server's main addresses, which an inspection may have missed, and the first of its IPv6
/// network, which the cloud controller manager reports although the stock image uses the second.
fn from_robot(host: &HetznerBareMetalHost) -> impl Iterator<Item = IpAddr> {
    let main = host.status.iter().flat_map(|status| status.ipv4.iter().chain(&status.ipv6));
    main.filter_map(|it| parse(it)).flat_map(|address| match address {
        IpAddr::V4(_) => vec![address],
        IpAddr::V6(own) => {
            let network = own.to_bits() & !u128::from(u64::MAX);
            vec![address, Ipv6Addr::from_bits(network | 1).into()]
        }
    })
}

/// Parses an address, and ignores the prefix length that CAPH once wrote.
fn parse(address: &str) -> Option<IpAddr> {
    address.trim().split('/').next()?.parse().ok()
}
