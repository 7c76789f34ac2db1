//! Deleting a cluster.

use ironherd_api::conditions::{HCLOUD_TOKEN_AVAILABLE, reason};

use super::{ClusterDraft, balancer, bastion};
use crate::effect::Family;
use crate::flow::{Attempts, Flow, stall};
use crate::observed::beside;
use crate::project::{Project, Role};
use crate::server_state::ServerState;

/// The machines go first, because their deletion takes this cluster's credentials.
pub(super) fn delete(cluster: &mut ClusterDraft<'_>, owner: Option<&str>) -> Flow {
    let (seen, before) = (cluster.seen, cluster.before);
    let dedicated = beside(&seen.machines, before).map(|it| seen.cluster_name_of(it));
    let cloud = beside(&seen.cloud_machines, before).map(|it| seen.cluster_name_of(it));
    let machines = dedicated.chain(cloud).filter(|name| owner.is_some() && *name == owner).count();
    if machines > 0 {
        let message = format!("Waiting for the cluster's {machines} machines to be deleted.");
        return stall(reason::DELETING, message);
    }
    if !cluster.uses_project() {
        return cluster.let_go();
    }
    let has_used_project = cluster.is_provisioned()
        || cluster.is_true(HCLOUD_TOKEN_AVAILABLE)
        || cluster.status().network_status.is_some()
        || cluster.status().control_plane_load_balancer.is_some();
    cluster.clear_project(has_used_project, sweep)
}

/// What cannot be deleted does not keep the rest from going.
fn sweep(cluster: &mut ClusterDraft<'_>) -> Flow {
    let project = &Project::open(cluster, cluster.before)?;
    let (network, groups) = (project.network(cluster)?, project.groups(cluster)?);
    let mut attempts = Attempts::default();
    attempts.make(balancer::remove(cluster, project, network.as_ref().map(|it| it.entry.id)))?;
    let no_strays = attempts.make(remove_strays(cluster, project))?;
    let no_bastion = attempts.make(bastion::remove(cluster, project))?;
    if no_strays && no_bastion {
        for group in groups {
            attempts.make(project.delete(cluster, Family::PlacementGroup, &group.entry))?;
        }
        if let Some(network) = network {
            attempts.make(project.delete(cluster, Family::Network, &network.entry))?;
        }
    }
    attempts.end()
}

/// Servers whose machines were deleted by force.
fn remove_strays(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let servers = project.servers(cluster)?;
    let own = servers.iter().filter(|it| project.surely_owns(&it.entry));
    let strays: Vec<_> = own.filter(|it| !Role::Bastion.is_on(&it.entry)).collect();
    let mut attempts = Attempts::default();
    for server in strays.iter().filter(|it| ServerState::of_cloud(it) != ServerState::Deleting) {
        attempts.make(project.delete(cluster, Family::Server, &server.entry))?;
    }
    attempts.end()?;
    match strays.is_empty() {
        true => Ok(()),
        false => Err(cluster.await_cloud(reason::DELETING, "Servers are being deleted.")),
    }
}
