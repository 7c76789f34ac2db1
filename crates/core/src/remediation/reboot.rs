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

/// Why the server cannot be rebooted. The text completes "because".
pub(super) type NoReboot = (Blame, &'static str);

/// How reboots are counted. An error of Robot does not count, so it never causes a replacement.
fn reboots<R: Remediation>() -> Restarts<R> {
    Restarts {
        count: |it| Some(&mut it.status_mut().retry_count),
        counts_ssh: true,
        refunds_api_failure: true,
    }
}

/// Chooses how to restart the server.
pub(super) fn choose(
    remediation: &mut Draft<'_, impl Remediation>,
    server: &Server<'_>,
    health: Health,
) -> Flow<Result<Effect, NoReboot>> {
    let (machine, host) = match server.identity {
        Identity::Dedicated(machine, host) => (machine, host),
        Identity::Cloud(_, id) => return cloud::choose(remediation, server, id, health),
    };
    let number = host.spec.server_id;
    // A running kubelet proves that the server exists: the credentials may be another account's.
    let may_be_gone = health != Health::Unhealthy { kubelet_runs: true };
    let gone = (Blame::MaybeHost, "Robot no longer knows its server");

    // Ignore errors of Robot here: a reboot over SSH does not need it.
    let account = catch(Account::of(remediation, server.cluster))?;
    if let Ok(account) = &account {
        let find = account.effect(RobotCall::FindServer(number));
        match remediation.call::<Option<effect::Server>>(find)? {
            Ok(None) if may_be_gone => return Ok(Err(gone)),
            Ok(Some(listed)) if is_other_node(host, &listed.name) => {
                return Ok(Err((Blame::Nobody, "Robot lists its server as another node")));
            }
            _ => {}
        }
    }
    if let Some(system) = installed::system(remediation, machine, host)?
        && let Some(boot) = restart::current_boot(remediation, &system)?
        && remediation.status().boot_id.as_ref() != Some(&boot)
    {
        return Ok(Ok(Effect::Ssh(SshCall::RebootSystem(system, boot))));
    }

    let account = account?;
    let options = match restart::reset_options(remediation, &account, number)? {
        Ok(options) => options,
        Err(Fault::ServerNotFound) if may_be_gone => return Ok(Err(gone)),
        Err(fault) => return Err(account.explain(remediation, &fault).into()),
    };
    let Some(reset) = options.hardest() else {
        remediation.status_mut().power_error = Some("every reset needs a technician".into());
        return Ok(Err((Blame::MaybeHost, "its server cannot be reset")));
    };
    remediation.requeue_at(later(remediation.now, ResetQueue::ASK_AGAIN_WITHIN));
    let is_control_plane = remediation.seen.is_in_control_plane(machine);
    let urgency = if is_control_plane { Urgency::ControlPlane } else { Urgency::Machine };
    account.call::<()>(remediation, RobotCall::ReserveReset(number, urgency))?;
    Ok(Ok(account.effect(RobotCall::Reset(number, reset))))
}

fn is_other_node(host: &HetznerBareMetalHost, listed: &str) -> bool {
    let own = host.status().own_server_name.as_deref();
    listed.starts_with(NODE_PREFIX) && own.is_some_and(|own| own != listed)
}

/// Reads the host from the API server, so that no reboot is counted for a host in maintenance.
pub(super) fn confirm_no_maintenance(
    remediation: &Draft<'_, impl Remediation>,
    server: &Server<'_>,
) -> Flow {
    let Identity::Dedicated(_, host) = server.identity else { return Ok(()) };
    let stored: Option<Arc<HetznerBareMetalHost>> =
        remediation.kubernetes(KubernetesCall::ReadHost(name(host).into()))?;
    if stored.is_some_and(|host| in_maintenance(&host)) {
        let message = "The host has just entered maintenance.";
        return Err(remediation.poll(reason::SETTLING, message).into());
    }
    Ok(())
}

/// Records the reboot, and sends it once that is saved.
pub(super) fn send(
    remediation: &mut Draft<'_, impl Remediation>,
    server: &Server<'_>,
    restart: Effect,
) -> Flow<Progress> {
    // Send the reboot only if the host is unchanged, and so still out of maintenance.
    if let Identity::Dedicated(_, host) = server.identity {
        remediation.premise = Some(Box::new(host.clone()));
    }
    let how = match &restart {
        Effect::Ssh(SshCall::RebootSystem(_, boot)) => {
            remediation.status_mut().boot_id = Some(boot.clone());
            "Rebooting the server over SSH."
        }
        Effect::Robot(_, RobotCall::Reset(_, ResetType::Power))
        | Effect::Cloud(_, CloudCall::Power(_, Power::On)) => "Powering the server on.",
        Effect::Cloud(_, CloudCall::Power(_, Power::Reboot)) => "Asking the server to reboot.",
        Effect::Cloud(..) => "Resetting the server.",
        _ => "Resetting the server through Robot.",
    };
    let (now, plan) = (api_time(remediation.now), &server.plan);
    let number = remediation.status().retry_count.saturating_add(1);
    let waiting = waiting(number, plan, later(now.0, plan.timeout));
    let status = remediation.status_mut();
    status.cloud_reboot = matches!(restart, Effect::Cloud(..)).then(Default::default);
    (status.last_remediated, status.settling_since) = (Some(now), None);
    remediation.set(REBOOT_SENT, "Unknown", &NotReady::new(reason::REBOOTED, how));
    remediation.set_false(READY, &waiting);
    remediation.event(reason::REBOOTED, how);
    reboots().send(remediation, restart)
}

/// Records the outcome of a reboot, and ends the stage: what was read before it is out of date.
pub(super) fn settle(remediation: &mut Draft<'_, impl Remediation>) -> Option<Progress> {
    let Some((restart, delivery)) = reboots().settle(remediation) else {
        // If a crash has lost the outcome, the reboot counts as sent.
        if remediation.object.is_unknown(REBOOT_SENT) {
            remediation.set_true(REBOOT_SENT);
        }
        return None;
    };
    cloud::note_action(remediation);
    let status = remediation.status_mut();
    match delivery {
        Delivery::Sent => {
            status.power_error.take_if(|_| status.cloud_reboot.is_none());
            remediation.set_true(REBOOT_SENT);
        }
        Delivery::ApiFailed => remediation.set_true(REBOOT_SENT),
        Delivery::NotSent(fault) => {
            // Try SSH again if the command never reached the system. After a refusal, reset it.
            if matches!(restart, Effect::Ssh(_)) && !matches!(fault, Fault::Remote(_)) {
                status.boot_id = None;
            }
            status.last_remediated = None;
            let is_own = matches!(fault, Fault::Own(_));
            let reason = if is_own { reason::OPERATOR_ERROR } else { reason::REBOOTED };
            let message = format!("The reboot was not sent, and will be tried again: {fault}.");
            note_failure(remediation, NotReady::new(reason, message));
        }
        Delivery::Refused(fault) => {
            status.power_error = Some(fault.to_string());
            let is_cloud = matches!(restart, Effect::Cloud(..));
            let reason = if is_cloud { reason::CLOUD_REFUSED } else { reason::ROBOT_ERROR };
            let message = format!("The reset was refused: {fault}.");
            note_failure(remediation, NotReady::new(reason, message));
        }
    }
    Some(Progress::Advanced)
}

/// Takes back the count of a reboot that Hetzner Cloud has accepted, but not carried out.
pub(super) fn refund(remediation: &mut Draft<'_, impl Remediation>) {
    reboots().add(remediation, -1);
    remediation.status_mut().last_remediated = None;
}

pub(super) fn note_failure(remediation: &mut Draft<'_, impl Remediation>, why: NotReady) {
    remediation.restart_timer(Timer::RebootFailed);
    remediation.set_false(REBOOT_SENT, &why);
}

/// Waits for as long as the latest reboot has time to heal the machine.
pub(super) fn await_latest(remediation: &Draft<'_, impl Remediation>, plan: &Plan<'_>) -> Flow {
    let deadline = plan.reboot_deadline(remediation.status());
    let Some(deadline) = deadline.filter(|it| remediation.now < *it) else { return Ok(()) };
    let next_poll = later(remediation.now, remediation.settings.retry_interval()).min(deadline);
    Err(waiting(remediation.status().retry_count.max(1), plan, deadline).until(next_poll).into())
}

/// Waits after a reboot that has failed. The time is stored, so no wake-up or restart shortens it.
pub(super) fn await_next_try(remediation: &Draft<'_, impl Remediation>) -> Flow {
    let failed_at = Timer::RebootFailed.start_in(remediation.object.timers());
    let until = failed_at.map(|it| later(it, remediation.settings.retry_interval()));
    let Some(until) = until.filter(|it| remediation.now < *it) else { return Ok(()) };
    let failed = remediation.object.false_condition(REBOOT_SENT);
    failed.map_or(Ok(()), |failed| Err(NotReady::from(failed).until(until).into()))
}

fn waiting(number: i32, plan: &Plan<'_>, until: Timestamp) -> NotReady {
    let message =
        format!("Reboot {number} of {} has until {until} to heal the machine.", plan.reboots);
    NotReady::new(reason::REBOOTED, message)
}
