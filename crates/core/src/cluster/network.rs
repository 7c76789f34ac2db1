//! The private network.

use ipnet::IpNet;
use ironherd_api::cluster::{Network, NetworkStatus};

use super::ClusterDraft;
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::project::Project;

/// Finds or creates the network and its subnet, and returns the network's ID.
pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &Network,
) -> Flow<u64> {
    let subnet = cidr("hcloudNetwork.subnetCidrBlock", &spec.subnet_cidr_block)?;
    let (id, subnets) = match project.network(cluster)? {
        Some(network) => {
            project.mark(cluster, Family::Network, &network.entry)?;
            (network.entry.id, network.subnets)
        }
        None => {
            // Validate the range only for a new network: CAPH has accepted ranges with host bits.
            let (name, range) = (name(cluster.before).into(), ranges(spec)?.0);
            (project.create(cluster, Family::Network, name, Blueprint::Network(range))?, Vec::new())
        }
    };
    cluster.status_mut().network_status = Some(NetworkStatus::new(id));

    if subnets.is_empty() {
        let call = CloudCall::AddSubnet(id, subnet, spec.network_zone.trim().into());
        project.change::<()>(cluster, call, &format!("add the subnet {subnet}"))?;
    } else if !subnets.contains(&subnet) {
        let message =
            format!("The network has other cloud subnets than {subnet}, which may be in use.");
        return Err(cluster.await_user(reason::OWNED_BY_OTHERS, message));
    }
    Ok(id)
}

/// The network to delete with the cluster. The label is not enough, since a user may have set it.
pub(super) fn to_remove(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
) -> Flow<Option<project::Network>> {
    let (before, is_enabled) = (cluster.before, cluster_spec::network(cluster.before).is_some());
    let is_it = |it: &&project::Network| {
        let (is_marked, is_named) = (project.surely_owns(&it.entry), it.entry.name == name(before));
        if is_enabled { is_marked || is_named } else { is_marked && is_named }
    };
    let all = Vec::from_iter(project.networks(cluster)?.iter().filter(is_it).cloned());
    Ok(project.only_own(Family::Network, &all, |it| &it.entry)?.cloned())
}

/// The whole network, and its cloud subnet.
pub(super) fn ranges(spec: &Network) -> Result<(IpNet, IpNet), NotReady> {
    let range = cidr("hcloudNetwork.cidrBlock", &spec.cidr_block)?;
    let subnet = cidr("hcloudNetwork.subnetCidrBlock", &spec.subnet_cidr_block)?;
    if !range.contains(&subnet) {
        return Err(invalid("hcloudNetwork.subnetCidrBlock", "must lie within cidrBlock"));
    }
    Ok((range, subnet))
}

/// Parses a CIDR range. A single address counts as a range of one.
pub(super) fn cidr(field: &str, text: &str) -> Result<IpNet, NotReady> {
    let text = text.trim();
    let range = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    match range {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => {
            let (whole, one) = (range.trunc(), IpNet::from(range.addr()));
            Err(invalid(field, format!("has {text}, which could mean {whole} or {one}")))
        }
        Err(_) => Err(invalid(field, format!("has {text:?}, which is no range like 10.0.0.0/24"))),
    }
}
