//! What is particular to an HCloudRemediation.

use std::sync::Arc;

use super::health::Health;
use super::reboot::{self, Obstacle};
use super::replacement::Blame;
use super::target::Target;
use crate::effect::project::{Action, CloudServer};
use crate::prelude::*;
use crate::rules::health_check::strategy::{Plan, Remediation};
use crate::rules::identity::cloud_server_in;
use crate::rules::project::{Project, is_outage};
use crate::rules::restart;
use crate::rules::server_state::ServerState;

/// By how much our clock may be ahead of Hetzner's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(2);
const REBOOT_COMMANDS: [&str; 3] = ["start_server", "reboot_server", "reset_server"];

pub(super) fn choose(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    cluster: WorkloadCluster<'_>,
    id: u64,
    health: Health,
) -> Flow<Result<Effect, Obstacle>> {
    let kubelet_runs = health == Health::Unhealthy { kubelet_runs: true };
    let project = Project::open(request, cluster.hetzner)?;
    let server =
        match project.read::<_, Option<Box<CloudServer>>>(request, CloudCall::GetServer(id))? {
            Some(server) if project.owns(&server.entry) => server,
            Some(_) => return Ok(Err((Blame::Nobody, "its server lacks the cluster's label"))),
            None if kubelet_runs => {
                let message = "The Node runs, but the project lacks its server. Check the token.";
                return Err(request.await_user(reason::INSTANCE_NOT_FOUND, message));
            }
            None => return Ok(Err((Blame::Nobody, "its server is gone"))),
        };
    // A system that hangs ignores the request to reboot, so an only try is not spent on that.
    let may_ask = request.status().retry_count == 0 && (kubelet_runs || plan.reboots > 1);
    let power = match ServerState::of_cloud(&server) {
        ServerState::Stopped => Power::On,
        ServerState::Running if may_ask => Power::Reboot,
        _ => Power::Reset,
    };
    Ok(Ok(project.effect(CloudCall::Power(id, power))))
}

/// Keeps what is needed to find out later what has come of a reboot.
pub(super) fn note_action(request: &mut Draft<'_, impl Remediation>) {
    let Some((_, outcome)) = request.seen.latest(restart::is_restart) else { return };
    let reboot = &mut request.status_mut().cloud_reboot;
    match (outcome, reboot.as_mut()) {
        (Ok(Reply::Unfinished(it)), Some(reboot)) => reboot.action_id = it.actions.first().copied(),
        (Err(Fault::Unknown(_)), _) => {}
        _ => *reboot = None,
    }
}

/// Finds out what has come of the latest reboot. One that never reached the server does not count,
/// so no outage brings a machine nearer to its replacement.
pub(super) fn confirm_reboot(
    request: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow {
    let (Some(reboot), Some(sent)) =
        (request.status().cloud_reboot, request.status().last_remediated.clone())
    else {
        return Ok(());
    };
    let (owner, machine) = (target.owner, target.cloud_machine);
    let server = machine.and_then(|it| non_blank(&it.spec.provider_id)).and_then(cloud_server_in);
    let Some((server, cluster)) =
        server.zip(request.seen.cluster_named(owner, &owner.spec.cluster_name))
    else {
        return Ok(());
    };
    let project = Project::open(request, cluster.hetzner)?;
    let found = catch(match reboot.action_id {
        Some(id) => project.read::<_, Option<Action>>(request, CloudCall::GetAction(id)),
        None => find_reboot(request, &project, server, sent.0),
    })?;
    match found {
        Ok(Some(Action { outcome: None, .. })) => return Ok(()),
        Err(wait) if is_outage(&wait) || wait.reason == reason::REBOOTED => return Err(wait.into()),
        Ok(Some(Action { outcome: Some(Err(error)), command, .. })) => {
            let message = format!("The action {command} has failed with {error}.");
            // One failure may be Hetzner's. Two in a row are the server's.
            if request.status_mut().power_error.replace(error).is_none() {
                take_back(request);
            }
            request.warn(&NotReady::new(reason::CLOUD_ACTION_FAILED, &message));
            reboot::note_failure(request, reason::CLOUD_REFUSED, message);
        }
        Ok(None) if reboot.action_id.is_none() => {
            take_back(request);
            let message = "The reboot has not reached the server, and will be tried again.";
            reboot::note_failure(request, reason::REBOOTED, message.into());
        }
        // It has succeeded, or there is no telling.
        _ => request.status_mut().power_error = None,
    }
    request.status_mut().cloud_reboot = None;
    Ok(())
}

fn take_back(request: &mut Draft<'_, impl Remediation>) {
    request.status_mut().retry_count -= 1;
    request.status_mut().last_remediated = None;
}

/// The action of a reboot whose reply was lost, once that has had time to arrive.
fn find_reboot(
    request: &mut Draft<'_, impl Remediation>,
    project: &Project<'_>,
    server: u64,
    sent: Timestamp,
) -> Flow<Option<Action>> {
    let actions: Arc<[Action]> = project.read(request, CloudCall::LatestActions(server))?;
    let is_it = |it: &&Action| {
        REBOOT_COMMANDS.contains(&&*it.command)
            && it.started.is_none_or(|started| sent <= later(started, CLOCK_SKEW))
    };
    let until = later(sent, request.settings.retry_interval().saturating_mul(2));
    match actions.iter().find(is_it) {
        None if request.now < until => {
            let message = format!("The reboot has until {until} to show in Hetzner Cloud.");
            wait_until(until, reason::REBOOTED, message)
        }
        found => Ok(found.cloned()),
    }
}
