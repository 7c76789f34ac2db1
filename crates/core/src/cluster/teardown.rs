//! Deleting a cluster.

use super::{ClusterDraft, balancer, bastion, firewall, network, placement, secrets, vswitch};
use crate::prelude::*;
use crate::rules::project::{Project, Role, await_actions, finalize_after};
use crate::rules::server_state::ServerState;

/// Deletes the cluster's cloud resources, after its machines, whose deletion needs its credentials.
pub(super) fn delete(cluster: &mut ClusterDraft<'_>, owner: Option<&str>) -> Flow<Progress> {
    secrets::prepare(cluster)?;
    let (seen, before) = (cluster.seen, cluster.before);
    let dedicated = in_namespace(&seen.machines, before).map(|it| seen.cluster_name_of(it));
    let cloud = in_namespace(&seen.cloud_machines, before).map(|it| seen.cluster_name_of(it));
    let machines = dedicated.chain(cloud).filter(|name| owner.is_some() && *name == owner).count();
    if machines > 0 {
        let message = format!("Waiting for the cluster's {machines} machines to be deleted.");
        return not_ready(reason::DELETING, message);
    }
    vswitch::leave(cluster)?;
    if !cluster.uses_project() {
        return Ok(Progress::Finalized);
    }
    let has_used_project = cluster.is_provisioned()
        || cluster.object.is_true(HCLOUD_TOKEN_AVAILABLE)
        || cluster.status().network_status.is_some()
        || cluster.status().control_plane_load_balancer.is_some();
    finalize_after(cluster, has_used_project, delete_resources)
}

/// Deletes the cluster's cloud resources. One that fails does not block the others.
fn delete_resources(cluster: &mut ClusterDraft<'_>) -> Flow {
    let project = &Project::open(cluster, cluster.before)?;
    let is_busy = project.poll_actions(cluster, None)?;
    super::require_complete_lists(cluster, project)?;
    super::require_own_project(cluster, project)?;
    // Forget the IDs, or the two checks above would object once these resources are deleted.
    cluster.status_mut().network_status = None;
    cluster.status_mut().control_plane_load_balancer.iter_mut().for_each(|it| it.id = 0);
    let (network, mut groups) = (network::to_remove(cluster, project)?, project.groups(cluster)?);
    groups.retain(|it| placement::is_used(cluster) || project.surely_owns(&it.entry));
    require_no_machines(cluster, project)?;
    let mut attempts = Attempts::default();
    attempts.make(balancer::remove(cluster, project, network.as_ref().map(|it| it.entry.id)))?;
    let no_strays = attempts.make(remove_strays(cluster, project))?;
    let no_bastion = attempts.make(bastion::remove(cluster, project))?;
    if no_strays && no_bastion {
        if firewall::is_used(cluster) {
            attempts.make(firewall::remove(cluster, project))?;
        }
        for group in groups {
            attempts.make(project.delete(cluster, Family::PlacementGroup, &group.entry))?;
        }
        if let Some(network) = network {
            attempts.make(project.delete(cluster, Family::Network, &network.entry))?;
        }
    }
    if is_busy {
        attempts.make(await_actions(cluster))?;
    }
    attempts.end()
}

/// Waits for machines that still have a server, even if nothing else links them to the cluster.
fn require_no_machines(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let (servers, seen) = (project.servers(cluster)?, cluster.seen);
    let own = servers.iter().filter(|it| project.owns(&it.entry));
    let mut machines = own.filter_map(|it| it.entry.labels.get(cloud_label::MACHINE));
    let left = machines.find(|name| find(&seen.cloud_machines, cluster.before, name).is_some());
    let Some(name) = left else { return Ok(()) };
    not_ready(reason::DELETING, format!("Waiting for machine {name:?} to be deleted."))
}

/// Deletes the servers whose machines were deleted by force.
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
