//! Reboots of cloud servers, for an HCloudRemediation.

use std::sync::Arc;

use super::health::Health;
use super::reboot::{self, NoReboot};
use super::replacement::Blame;
use super::target::{Server, Target};
use crate::effect::project::Action;
use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;
use crate::rules::identity::cloud_server_of;
use crate::rules::project::{Project, is_outage};
use crate::rules::restart;
use crate::rules::server_state::ServerState;

/// By how much our clock may be ahead of Hetzner's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(2);
const REBOOT_COMMANDS: [&str; 3] = ["start_server", "reboot_server", "reset_server"];

pub(super) fn choose(
    remediation: &mut Draft<'_, impl Remediation>,
    &Server { cluster, plan, .. }: &Server<'_>,
    id: u64,
    health: Health,
) -> Flow<Result<Effect, NoReboot>> {
    let kubelet_runs = health == Health::Unhealthy { kubelet_runs: true };
    let project = Project::open(remediation, cluster.hetzner)?;
    let server = match project.get_server(remediation, id)? {
        Some(server) if project.owns(&server.entry) => server,
        Some(_) => return Ok(Err((Blame::Nobody, "its server lacks the cluster's label"))),
        None if kubelet_runs => {
            let message = "The Node runs, but the project lacks its server. Check the token.";
            return Err(remediation.await_user(reason::INSTANCE_NOT_FOUND, message));
        }
        None => return Ok(Err((Blame::Nobody, "its server is gone"))),
    };
    // A hung system ignores a soft reboot, so reset it if there is only one try.
    let may_ask = remediation.status().retry_count == 0 && (kubelet_runs || plan.reboots > 1);
    let power = match ServerState::of_cloud(&server) {
        ServerState::Stopped => Power::On,
        ServerState::Running if may_ask => Power::Reboot,
        _ => Power::Reset,
    };
    Ok(Ok(project.effect(CloudCall::Power(id, power))))
}

/// Stores the ID of the reboot's action, so that its result can be read later.
pub(super) fn note_action(remediation: &mut Draft<'_, impl Remediation>) {
    let Some((_, outcome)) = remediation.seen.latest(restart::is_restart) else { return };
    let reboot = &mut remediation.status_mut().cloud_reboot;
    match (outcome, reboot.as_mut()) {
        (Ok(Reply::Unfinished(it)), Some(reboot)) => reboot.action_id = it.actions.first().copied(),
        (Err(Fault::Unknown(_)), _) => {}
        _ => *reboot = None,
    }
}

/// Reads the result of the latest reboot. One that never reached the server does not count, so an
/// outage cannot use up the retries.
pub(super) fn confirm_reboot(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow {
    let (status, owner) = (remediation.status(), target.owner);
    let Some(reboot) = status.cloud_reboot else { return Ok(()) };
    let Some(sent) = status.last_remediated.clone() else { return Ok(()) };
    let Some(server) = target.cloud_machine.and_then(cloud_server_of) else { return Ok(()) };
    let cluster = remediation.seen.cluster_named(owner, &owner.spec.cluster_name);
    let Some(cluster) = cluster else { return Ok(()) };
    let project = Project::open(remediation, cluster.hetzner)?;
    let found = catch(match reboot.action_id {
        Some(id) => project.read::<Option<Action>>(remediation, CloudCall::GetAction(id)),
        None => find_reboot(remediation, &project, server, sent.0),
    })?;
    match found {
        Ok(Some(Action { outcome: None, .. })) => return Ok(()),
        Err(wait) if is_outage(&wait) || wait.reason == reason::REBOOTED => return Err(wait.into()),
        Ok(Some(Action { outcome: Some(Err(error)), command, .. })) => {
            let message = format!("The action {command} has failed with {error}.");
            // Do not count a first failure, which may be Hetzner's fault. A second one counts.
            if remediation.status_mut().power_error.replace(error).is_none() {
                reboot::refund(remediation);
            }
            remediation.warn(&NotReady::new(reason::CLOUD_ACTION_FAILED, &message));
            reboot::note_failure(remediation, NotReady::new(reason::CLOUD_REFUSED, message));
        }
        Ok(None) if reboot.action_id.is_none() => {
            reboot::refund(remediation);
            let message = "The reboot has not reached the server, and will be tried again.";
            reboot::note_failure(remediation, NotReady::new(reason::REBOOTED, message));
        }
        // It has succeeded, or its result cannot be read.
        _ => remediation.status_mut().power_error = None,
    }
    remediation.status_mut().cloud_reboot = None;
    Ok(())
}

/// Finds the action of a reboot whose reply was lost. Waits a while for it to appear.
fn find_reboot(
    remediation: &mut Draft<'_, impl Remediation>,
    project: &Project<'_>,
    server: u64,
    sent: Timestamp,
) -> Flow<Option<Action>> {
    let actions: Arc<[Action]> = project.read(remediation, CloudCall::LatestActions(server))?;
    let is_it = |it: &&Action| {
        REBOOT_COMMANDS.contains(&&*it.command)
            && it.started.is_none_or(|started| sent <= later(started, CLOCK_SKEW))
    };
    let until = later(sent, remediation.settings.retry_interval().saturating_mul(2));
    let found = actions.iter().find(is_it).cloned();
    if found.is_none() && remediation.now < until {
        let message = format!("The reboot has until {until} to show in Hetzner Cloud.");
        return wait_until(until, reason::REBOOTED, message);
    }
    Ok(found)
}
