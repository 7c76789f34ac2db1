//! Deleting a cloud machine.

use super::{MachineDraft, labelled_server};
use crate::effect::project::{CloudServer, Target};
use crate::prelude::*;
use crate::rules::infra_machine::{self, kubelet_runs};
use crate::rules::project::{Project, await_actions, finalize_after};
use crate::rules::server_state::ServerState;

pub(super) fn release(machine: &mut MachineDraft<'_>, id: Option<u64>) -> Flow<Progress> {
    finalize_after(machine, true, |machine| {
        let cluster = infra_machine::cluster(machine)?.hetzner;
        let project = Project::open(machine, cluster)?;
        let server = match id {
            None => labelled_server(machine, &project)?,
            Some(id) => match project.servers(machine)?.iter().find(|it| it.entry.id == id) {
                Some(server) => Some(server.clone()),
                None => project.get_server(machine, id)?,
            },
        };
        let is_busy = project.poll_actions(machine, server.as_ref())?;
        match server {
            Some(server) => remove(machine, &project, &server),
            None if is_busy => await_actions(machine),
            None => require_gone(machine),
        }
    })
}

fn remove(machine: &mut MachineDraft<'_>, project: &Project<'_>, server: &CloudServer) -> Flow {
    let (entry, state) = (&server.entry, ServerState::of_cloud(server));
    if !project.owns(entry) {
        let message = format!("Server {:?} lacks the cluster's label, and stays.", entry.name);
        machine.warn(&NotReady::new(reason::LEFT_IN_PROJECT, message));
        return Ok(());
    }
    await_detachment(machine, project.cluster, entry.id)?;

    let now = api_time(machine.now);
    let since = machine.status_mut().shutdown_at.get_or_insert(now).0;
    let has_run = machine.status().initialization.is_some();
    let deadline = later(since, machine.settings.retry_interval());
    let is_up = matches!(state, ServerState::Running | ServerState::Stopping);
    if has_run && is_up && machine.now < deadline {
        if machine.before.status().shutdown_at.is_none() {
            // Ignore a failure: the shutdown only avoids a hard power-off.
            let call = CloudCall::Power(entry.id, Power::Shutdown);
            let _ = catch(project.change::<()>(machine, call, "shut the server down"))?;
        }
        machine.requeue_at(deadline);
        return Err(machine.await_cloud(reason::DELETING, "The server is shutting down."));
    }
    if state != ServerState::Deleting {
        project.delete(machine, Family::Server, entry)?;
    }
    Err(machine.await_cloud(reason::DELETING, "The server is being deleted."))
}

/// Waits for the server to leave the load balancer, which never gives up its last target.
fn await_detachment(machine: &MachineDraft<'_>, cluster: &HetznerCluster, id: u64) -> Flow {
    let balancer = cluster.status().control_plane_load_balancer.as_ref();
    let is_target =
        balancer.is_some_and(|it| it.own_targets.contains(&Target::Server(id).to_string()));
    let deadline = machine.deletion_deadline().filter(|_| is_target && !is_deleting(cluster));
    let Some(deadline) = deadline.filter(|it| machine.now < *it) else { return Ok(()) };
    let message = format!(
        "Waiting until {deadline} at the latest for the server to leave the load balancer."
    );
    wait_until(deadline, reason::DELETING, message)
}

/// Blocks the deletion if the Node runs but its server was never found: the token may be wrong.
fn require_gone(machine: &mut MachineDraft<'_>) -> Flow {
    let was_seen = machine.status().shutdown_at.is_some();
    if was_seen || infra_machine::owner(machine).ok().and_then(kubelet_runs) != Some(true) {
        return Ok(());
    }
    let message = "The Node runs, but the project lacks its server. Check the token.";
    Err(machine.await_user(reason::INSTANCE_NOT_FOUND, message))
}
