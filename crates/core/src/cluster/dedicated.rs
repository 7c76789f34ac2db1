//! The cluster's dedicated servers, and how its cloud resources reach them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironherd_api::host::HostRecord;

use super::ClusterDraft;
use crate::prelude::*;
use crate::rules::hosts::holders::{chosen_host, consumer, provider_id, provisioned_server};
use crate::rules::{addresses, cluster_spec};

pub(super) fn machines<'a>(
    cluster: &ClusterDraft<'a>,
) -> impl Iterator<Item = &'a HetznerBareMetalMachine> + use<'a> {
    let (seen, owner) = (cluster.seen, owner_name(cluster.before, "Cluster"));
    in_namespace(&seen.machines, cluster.before)
        .filter(move |it| seen.cluster_name_of(*it) == owner)
}

/// The host that the machine has chosen, unless another has claimed it. The machine's own claim is
/// not needed, since a replaced manifest takes that away for a moment.
pub(super) fn host<'a>(
    cluster: &ClusterDraft<'a>,
    machine: &HetznerBareMetalMachine,
) -> Option<&'a HetznerBareMetalHost> {
    let host = find(&cluster.seen.hosts, machine, chosen_host(machine)?)?;
    consumer(host).is_none_or(|claimant| claimant == name(machine)).then_some(host)
}

/// The servers on which an install for the cluster has started. Before that, a server may still
/// run an old system with an address that is another's by now.
pub(super) fn installed_servers(cluster: &ClusterDraft<'_>) -> BTreeSet<u32> {
    let server = |machine| {
        let installing = || host(cluster, machine).filter(|it| has_install(it));
        provisioned_server(machine).or_else(|| Some(installing()?.spec.server_id))
    };
    // A host whose machine is missing has not been released, so its server may still run.
    let owner = owner_name(cluster.before, "Cluster");
    let claimed = in_namespace(&cluster.seen.hosts, cluster.before).filter(|host| {
        label_of(*host, label::CLUSTER_NAME) == owner
            && consumer(host).is_some()
            && has_install(host)
            && host.restored_status().private_address.is_some()
    });
    machines(cluster).filter_map(server).chain(claimed.map(|it| it.spec.server_id)).collect()
}

/// Whether the server is installed for another cluster on this vSwitch.
pub(super) fn is_used_elsewhere(cluster: &ClusterDraft<'_>, server: u32, vswitch: u32) -> bool {
    let own = (namespace(cluster.before), owner_name(cluster.before, "Cluster"));
    let hosts = cluster.seen.hosts.iter().filter(|host| host.spec.server_id == server);
    let mut hosts =
        hosts.filter(|host| (namespace(&***host), label_of(&***host, label::CLUSTER_NAME)) != own);
    hosts.any(|it| {
        consumer(it).is_some() && addresses::held(it, vswitch).is_some() && has_install(it)
    })
}

/// It reads the record first, since only changes to a host's metadata wake the cluster.
fn has_install(host: &HetznerBareMetalHost) -> bool {
    match HostRecord::stored_in(host) {
        Some(record) => record.installation.is_some(),
        None => host.status().installation.is_some(),
    }
}

/// Whether Hetzner Cloud reaches the machine through the vSwitch. One that was installed before the
/// cluster got its vSwitch has no address there.
pub(super) fn is_private(cluster: &ClusterDraft<'_>, machine: &HetznerBareMetalMachine) -> bool {
    let is_coupled =
        cluster.before.spec.v_switch.is_some() && cluster_spec::network(cluster.before).is_some();
    let status = host(cluster, machine).map(HetznerBareMetalHost::restored_status);
    let has_address = has_annotation(machine, key::PRIVATE_ADDRESS)
        || status.as_ref().is_some_and(|it| it.private_address.is_some());
    let is_installed =
        provider_id(machine).is_some() || status.is_some_and(|it| it.installation.is_some());
    is_coupled && (has_address || !is_installed)
}

pub(super) fn public_addresses(host: &HetznerBareMetalHost) -> Vec<IpAddr> {
    let status = host.restored_status();
    status.ipv4.iter().chain(&status.ipv6).filter_map(|text| text.parse().ok()).collect()
}
