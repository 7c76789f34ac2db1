//! The private network.

use ipnet::IpNet;
use ironherd_api::cluster::{Network, NetworkStatus, VSwitch};

use super::ClusterDraft;
use crate::effect::project::Entry;
use crate::prelude::*;
use crate::rules::addresses::{cidr, vswitch_range};
use crate::rules::cluster_spec;
use crate::rules::project::Project;

/// Finds or creates the network and its subnets, and returns the network's ID.
pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &Network,
) -> Flow<u64> {
    let subnet = cidr("hcloudNetwork.subnetCidrBlock", &spec.subnet_cidr_block)?;
    let network = find_or_create(cluster, project, spec)?;
    let id = network.entry.id;
    cluster.status_mut().network_status = Some(NetworkStatus::new(id));

    if network.subnets.is_empty() {
        let call = CloudCall::AddSubnet(id, subnet, spec.network_zone.trim().into());
        project.change::<()>(cluster, call, &format!("add the subnet {subnet}"))?;
    } else if spec.id.is_none() && !network.subnets.contains(&subnet) {
        let message =
            format!("The network has other cloud subnets than {subnet}, which may be in use.");
        return Err(cluster.await_user(reason::OWNED_BY_OTHERS, message));
    }
    if let Some(vswitch) = &cluster.before.spec.v_switch {
        couple(cluster, project, &network, vswitch)?;
    }
    Ok(id)
}

fn find_or_create(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &Network,
) -> Flow<project::Network> {
    match (project.network(cluster)?, spec.id) {
        (Some(existing), Some(_)) => Ok(existing),
        (Some(own), None) => project.mark(cluster, Family::Network, &own.entry).map(|()| own),
        (None, Some(id)) => {
            let message = format!("The project has no network {id}.");
            Err(cluster.await_user(reason::NOT_IN_PROJECT, message))
        }
        (None, None) => {
            // Validate the range only for a new network: CAPH has accepted ranges with host bits.
            let (name, range) = (name(cluster.before).into(), ranges(spec)?.0);
            let id = project.create(cluster, Family::Network, name, Blueprint::Network(range))?;
            let mut network = project::Network::new(Entry { id, ..Entry::default() }, Vec::new());
            network.range = Some(range);
            Ok(network)
        }
    }
}

/// Makes the vSwitch a subnet of the network, and reports the range that its servers need a route to.
fn couple(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    network: &project::Network,
    vswitch: &VSwitch,
) -> Flow {
    let range = IpNet::V4(vswitch_range(vswitch)?);
    match network.vswitches.get(&vswitch.id) {
        Some(coupled) if *coupled == range => {}
        Some(other) => {
            let message = format!("The vSwitch is coupled to the network as {other}, not {range}.");
            return Err(cluster.await_user(reason::OWNED_BY_OTHERS, message));
        }
        None => {
            let call = CloudCall::CoupleVSwitch(network.entry.id, vswitch.id, range);
            let what = format!("couple vSwitch {} as the subnet {range}", vswitch.id);
            project.change::<()>(cluster, call, &what)?;
        }
    }
    let status = cluster.status_mut().v_switch.get_or_insert_default();
    status.network_cidr_block = network.range.map(|it| it.trunc().to_string());
    Ok(())
}

/// Checks that the vSwitch can be coupled to a network that the cluster creates.
pub(super) fn check_coupling(spec: &Network, vswitch: &VSwitch) -> Result<(), NotReady> {
    let coupled = IpNet::V4(vswitch_range(vswitch)?);
    let Some((range, subnet)) = ranges(spec).ok().filter(|_| spec.id.is_none()) else {
        return Ok(());
    };
    if !range.contains(&coupled) || subnet.contains(&coupled) || coupled.contains(&subnet) {
        let fault =
            format!("must lie within the network's {range}, and outside its subnet {subnet}");
        return Err(invalid("vSwitch.cidrBlock", fault));
    } else if spec.network_zone.trim() != "eu-central" {
        return Err(invalid("vSwitch", "can be coupled to a network in the zone eu-central only"));
    }
    Ok(())
}

/// The network to delete with the cluster. The label is not enough, since a user may have set it.
pub(super) fn to_remove(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
) -> Flow<Option<project::Network>> {
    let (before, spec) = (cluster.before, cluster_spec::network(cluster.before));
    if spec.is_some_and(|it| it.id.is_some()) {
        return Ok(None);
    }
    let is_it = |it: &&project::Network| {
        let (is_marked, is_named) = (project.surely_owns(&it.entry), it.entry.name == name(before));
        if spec.is_some() { is_marked || is_named } else { is_marked && is_named }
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
