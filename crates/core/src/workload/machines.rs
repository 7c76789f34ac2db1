//! The addresses that the management cluster knows to be a node's.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironherd_api::cluster::HetznerCluster;
use ironherd_api::machine::{Address, HetznerBareMetalMachine};
use kube::Resource;

use crate::Observed;
use crate::binding::{chosen_host, provisioned_server, runs_on};
use crate::identity::NODE_PREFIX;
use crate::observed::{beside, find, is_deleting, name};

pub(super) type Addresses = BTreeSet<IpAddr>;

/// The addresses of each machine of the cluster whose node can have this name, which is rarely
/// more than one. `None` if there is none, or if the addresses of one are not known yet.
pub(super) fn addresses_of(
    seen: &Observed,
    neighbour: &HetznerCluster,
    cluster: &str,
    node: &str,
) -> Option<Vec<Addresses>> {
    let in_cloud = beside(&seen.cloud_machines, neighbour)
        .filter(|machine| name(*machine) == node && serves(seen, *machine, cluster))
        .map(|machine| published(&machine.status.as_ref()?.addresses));
    let dedicated = beside(&seen.machines, neighbour)
        .filter(|machine| is_called(machine, cluster, node) && serves(seen, *machine, cluster))
        .map(|machine| {
            let mut addresses = published(&machine.status.as_ref()?.addresses)?;
            addresses.extend(declared(seen, machine));
            Some(addresses)
        });
    in_cloud.chain(dedicated).collect::<Option<Vec<_>>>().filter(|found| !found.is_empty())
}

/// The addresses of a machine that is being deleted are about to be someone else's.
fn serves(seen: &Observed, machine: &impl Resource, cluster: &str) -> bool {
    seen.cluster_name_of(machine) == Some(cluster) && !is_deleting(machine)
}

/// Either form counts, since the annotation that chose one can have changed since the install.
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

fn declared(seen: &Observed, machine: &HetznerBareMetalMachine) -> impl Iterator<Item = IpAddr> {
    let host = chosen_host(machine).and_then(|host| find(&seen.hosts, machine, host));
    let host = host.filter(|host| runs_on(machine, host));
    host.into_iter().flat_map(|host| &host.spec.additional_addresses).filter_map(|it| parse(it))
}

/// CAPH once wrote addresses with a prefix length. It stands for the one address, not its network.
fn parse(address: &str) -> Option<IpAddr> {
    address.trim().split('/').next()?.parse().ok()
}
