//! One reboot: over SSH where that works, and else through Robot or Hetzner Cloud.

use std::sync::Arc;

use super::cloud;
use super::health::Health;
use super::replacement::Blame;
use super::target::{Identity, Server};
use crate::prelude::*;
use crate::rules::health_check::strategy::{Plan, Remediation};
use crate::rules::hosts::{in_maintenance, installed};
use crate::rules::identity::NODE_PREFIX;
use crate::rules::restart::{self, Delivery, Restarts};
use crate::rules::robot::Account;
use crate::{ResetQueue, effect};

/// Why there will be no reboot. The text completes "because".
pub(super) type Obstacle = (Blame, &'static str);

/// No machine is replaced because Robot has failed, so such a try does not count.
fn reboots<R: Remediation>() -> Restarts<R> {
    Restarts {
        count: |it| Some(&mut it.status_mut().retry_count),
        counts_ssh: true,
        refunds_api_failure: true,
    }
}

/// Chooses how to restart the server.
pub(super) fn choose(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    server: &Server<'_>,
    health: Health,
) -> Flow<Result<Effect, Obstacle>> {
    let (machine, host) = match server.identity {
        Identity::Dedicated(machine, host) => (machine, host),
        Identity::Cloud(_, id) => return cloud::choose(request, plan, server.cluster, id, health),
    };
    let number = host.spec.server_id;
    // A running kubelet proves that the server exists: the credentials may be another account's.
    let may_be_gone = health != Health::Unhealthy { kubelet_runs: true };
    let gone = (Blame::ByCause, "Robot no longer knows its server");

    // Trouble with Robot does not stand in the way of a reboot over SSH.
    let account = catch(Account::of(request, server.cluster))?;
    if let Ok(account) = &account {
        match request
            .call::<Option<effect::Server>>(account.effect(RobotCall::FindServer(number)))?
        {
            Ok(None) if may_be_gone => return Ok(Err(gone)),
            Ok(Some(listed)) if is_other_node(host, &listed.name) => {
                return Ok(Err((Blame::Nobody, "Robot lists its server as another node")));
            }
            _ => {}
        }
    }
    if let Some(system) = installed::system(request, machine, host)?
        && let Some(boot) = restart::current_boot(request, &system)?
        && request.status().boot_id.as_ref() != Some(&boot)
    {
        return Ok(Ok(Effect::Ssh(SshCall::RebootSystem(system, boot))));
    }

    let account = account?;
    let options = match restart::reset_options(request, &account, number)? {
        Ok(options) => options,
        Err(Fault::ServerNotFound) if may_be_gone => return Ok(Err(gone)),
        Err(fault) => return Err(account.explain(request, &fault).into()),
    };
    let Some(reset) = options.firmest() else {
        request.status_mut().power_error = Some("it offers none that needs no technician".into());
        return Ok(Err((Blame::ByCause, "its server cannot be reset")));
    };
    request.requeue_at(later(request.now, ResetQueue::ASK_AGAIN_WITHIN));
    let is_control_plane = request.seen.is_in_control_plane(machine);
    let urgency = if is_control_plane { Urgency::ControlPlane } else { Urgency::Machine };
    account.call::<_, ()>(request, RobotCall::ReserveReset(number, urgency))?;
    Ok(Ok(account.effect(RobotCall::Reset(number, reset))))
}

fn is_other_node(host: &HetznerBareMetalHost, listed: &str) -> bool {
    let own = host.status().own_server_name.as_deref();
    listed.starts_with(NODE_PREFIX) && own.is_some_and(|own| own != listed)
}

/// The cache may lack a change to the host. This look spares counting a reboot that cannot be sent.
pub(super) fn confirm_no_maintenance(
    request: &Draft<'_, impl Remediation>,
    server: &Server<'_>,
) -> Flow {
    let Identity::Dedicated(_, host) = server.identity else { return Ok(()) };
    let stored: Option<Arc<HetznerBareMetalHost>> =
        request.kubernetes(KubernetesCall::ReadHost(name(host).into()))?;
    if stored.is_some_and(|host| in_maintenance(&host)) {
        let message = "The host has just entered maintenance.";
        return Err(request.poll(reason::SETTLING, message).into());
    }
    Ok(())
}

/// Records the reboot, and sends it once that is saved.
pub(super) fn send(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    server: &Server<'_>,
    restart: Effect,
) -> Flow<Progress> {
    // Saving the remediation does not prove that the host is still out of maintenance.
    if let Identity::Dedicated(_, host) = server.identity {
        request.premise = Some(Box::new(host.clone()));
    }
    let how = match &restart {
        Effect::Ssh(SshCall::RebootSystem(_, boot)) => {
            request.status_mut().boot_id = Some(boot.clone());
            "Rebooting the server over SSH."
        }
        Effect::Robot(_, RobotCall::Reset(_, ResetType::Power))
        | Effect::Cloud(_, CloudCall::Power(_, Power::On)) => "Powering the server on.",
        Effect::Cloud(_, CloudCall::Power(_, Power::Reboot)) => "Asking the server to reboot.",
        Effect::Cloud(..) => "Resetting the server.",
        _ => "Resetting the server through Robot.",
    };
    let now = api_time(request.now);
    let waiting =
        waiting(request.status().retry_count.saturating_add(1), plan, later(now.0, plan.timeout));
    let status = request.status_mut();
    status.cloud_reboot = matches!(restart, Effect::Cloud(..)).then(Default::default);
    (status.last_remediated, status.settling_since) = (Some(now), None);
    request.set(REBOOT_SENT, "Unknown", &NotReady::new(reason::REBOOTED, how));
    request.set_false(READY, &waiting);
    request.event(reason::REBOOTED, how);
    reboots().send(request, restart)
}

/// Records what came of a reboot, and ends the stage: what was read before it is out of date.
pub(super) fn settle(request: &mut Draft<'_, impl Remediation>) -> Option<Progress> {
    let Some((restart, delivery)) = reboots().settle(request) else {
        // If a crash has lost the outcome, the reboot counts as sent.
        if request.object.is_unknown(REBOOT_SENT) {
            request.set_true(REBOOT_SENT);
        }
        return None;
    };
    cloud::note_action(request);
    let status = request.status_mut();
    match delivery {
        Delivery::Sent => {
            status.power_error.take_if(|_| status.cloud_reboot.is_none());
            request.set_true(REBOOT_SENT);
        }
        Delivery::ApiFailed => request.set_true(REBOOT_SENT),
        Delivery::NotSent(fault) => {
            // A system that has refused the command gets a reset. One that never got it is asked again.
            if matches!(restart, Effect::Ssh(_)) && !matches!(fault, Fault::Remote(_)) {
                status.boot_id = None;
            }
            status.last_remediated = None;
            let is_own = matches!(fault, Fault::Own(_));
            let reason = if is_own { reason::OPERATOR_ERROR } else { reason::REBOOTED };
            let message = format!("The reboot was not sent, and will be tried again: {fault}.");
            note_failure(request, reason, message);
        }
        Delivery::Refused(fault) => {
            status.power_error = Some(fault.to_string());
            let is_cloud = matches!(restart, Effect::Cloud(..));
            let reason = if is_cloud { reason::CLOUD_REFUSED } else { reason::ROBOT_ERROR };
            note_failure(request, reason, format!("The reset was refused: {fault}."));
        }
    }
    Some(Progress::Advanced)
}

pub(super) fn note_failure(
    request: &mut Draft<'_, impl Remediation>,
    reason: &'static str,
    message: String,
) {
    request.restart_timer(Timer::RebootFailed);
    request.set_false(REBOOT_SENT, &NotReady::new(reason, message));
}

/// Waits for as long as the latest reboot has time to heal the machine.
pub(super) fn await_latest(request: &Draft<'_, impl Remediation>, plan: &Plan<'_>) -> Flow {
    match plan.reboot_deadline(request.status()).filter(|deadline| request.now < *deadline) {
        Some(deadline) => {
            let next_look = later(request.now, request.settings.retry_interval()).min(deadline);
            let waiting = waiting(request.status().retry_count.max(1), plan, deadline);
            Err(waiting.until(next_look).into())
        }
        None => Ok(()),
    }
}

/// Waits after a reboot that has failed. The time is stored, so no wake-up or restart shortens it.
pub(super) fn await_next_try(request: &Draft<'_, impl Remediation>) -> Flow {
    let failed_at = Timer::RebootFailed.start_in(request.object.timers());
    let until = failed_at.map(|it| later(it, request.settings.retry_interval()));
    match request.object.false_condition(REBOOT_SENT).zip(until) {
        Some((failed, until)) if request.now < until => {
            Err(NotReady::from(failed).until(until).into())
        }
        _ => Ok(()),
    }
}

fn waiting(number: i32, plan: &Plan<'_>, until: Timestamp) -> NotReady {
    let message =
        format!("Reboot {number} of {} has until {until} to heal the machine.", plan.reboots);
    NotReady::new(reason::REBOOTED, message)
}
