//! One reboot: over SSH where that works, and else through Robot or Hetzner Cloud.

use std::sync::Arc;

use ironherd_api::conditions::{REBOOT_SENT, reason};
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::remediation::HetznerBareMetalRemediation;
use ironherd_api::remote::{Greeting, RemoteError};
use jiff::Timestamp;

use super::health::Health;
use super::means::{Means, Obstacle};
use super::patient::{Identity, Server};
use super::replacement::Blame;
use super::{Plan, RequestDraft, cloud};
use crate::draft::{later, stored};
use crate::effect::{
    self, CloudCall, Effect, Fault, KubernetesCall, Power, ResetOptions, ResetType, RobotCall,
    SshCall, Urgency,
};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::identity::NODE_PREFIX;
use crate::kind::Kind;
use crate::observed::name;
use crate::robot::Account;
use crate::standing::in_maintenance;
use crate::{ResetQueue, installed};

pub(super) fn choose(
    request: &mut RequestDraft<'_>,
    plan: &Plan<'_>,
    server: &Server<'_>,
    health: Health,
) -> Flow<Result<Means, Obstacle>> {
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
            .ask::<Option<effect::Server>>(account.effect(RobotCall::FindServer(number)))?
        {
            Ok(None) if may_be_gone => return Ok(Err(gone)),
            Ok(Some(listed)) if is_anothers(host, &listed.name) => {
                return Ok(Err((Blame::Nobody, "Robot lists its server as another node")));
            }
            _ => {}
        }
    }
    if let Some(system) = installed::system(request, machine, host)?
        && let Ok(Greeting { boot_id, .. }) =
            request.ssh_insisting(SshCall::Identify(system.clone()))?
        && request.status().boot_id.as_ref() != Some(&boot_id)
    {
        return Ok(Ok(Means::Ssh(system, boot_id)));
    }

    let account = account?;
    let options =
        match request.ask::<ResetOptions>(account.effect(RobotCall::ResetOptions(number)))? {
            Ok(options) => Some(options),
            Err(Fault::NotOffered(_)) => None,
            Err(Fault::ServerNotFound) if may_be_gone => return Ok(Err(gone)),
            Err(fault) => return Err(account.explain(request, &fault).into()),
        };
    let Some(reset) = options.and_then(|options| options.firmest()) else {
        request.status().power_error = Some("it offers none that needs no technician".into());
        return Ok(Err((Blame::ByCause, "its server cannot be reset")));
    };
    request.remind_at(later(request.now, ResetQueue::ASK_AGAIN_WITHIN));
    let is_control_plane = request.seen.is_in_control_plane(machine);
    let urgency = if is_control_plane { Urgency::ControlPlane } else { Urgency::Machine };
    account.call::<_, ()>(request, RobotCall::ReserveReset(number, urgency))?;
    Ok(Ok(Means::Robot(reset, account.effect(RobotCall::Reset(number, reset)))))
}

fn is_anothers(host: &HetznerBareMetalHost, listed: &str) -> bool {
    let own = host.status.as_ref().and_then(|status| status.own_server_name.as_deref());
    listed.starts_with(NODE_PREFIX) && own.is_some_and(|own| own != listed)
}

/// The cache may lack a change to the host. This look spares counting a reboot that cannot be sent.
pub(super) fn confirm_no_maintenance(request: &RequestDraft<'_>, server: &Server<'_>) -> Flow {
    let Identity::Dedicated(_, host) = server.identity else { return Ok(()) };
    let stored: Option<Arc<HetznerBareMetalHost>> =
        request.kubernetes(KubernetesCall::ReadHost(name(host).into()))?;
    if stored.is_some_and(|host| in_maintenance(&host)) {
        return Err(request
            .poll(reason::SETTLING, "The host has just entered maintenance.")
            .into());
    }
    Ok(())
}

/// The reboot is counted before it is sent, so a crash can cost one but never add one.
pub(super) fn send(
    request: &mut RequestDraft<'_>,
    plan: &Plan<'_>,
    server: &Server<'_>,
    means: Means,
) -> Halt {
    // The request's own save says nothing of a host that has just entered maintenance.
    if let Identity::Dedicated(_, host) = server.identity {
        request.premise = Some(Box::new(host.clone()));
    }
    let (how, effect) = match means {
        Means::Ssh(system, boot) => {
            request.status().boot_id = Some(boot.clone());
            ("Rebooting the server over SSH.", Effect::Ssh(SshCall::RebootSystem(system, boot)))
        }
        Means::Robot(ResetType::Power, effect) | Means::Cloud(Power::On, effect) => {
            ("Powering the server on.", effect)
        }
        Means::Cloud(Power::Reboot, effect) => ("Asking the server to reboot.", effect),
        Means::Cloud(_, effect) => ("Resetting the server.", effect),
        Means::Robot(_, effect) => ("Resetting the server through Robot.", effect),
    };
    let now = stored(request.now);
    let deadline = later(now.0, plan.timeout);
    let status = request.status();
    status.cloud_reboot = matches!(effect, Effect::Cloud(..)).then(Default::default);
    status.retry_count = status.retry_count.saturating_add(1);
    status.last_remediated = Some(now);
    status.settling_since = None;
    request.set(REBOOT_SENT, "Unknown", &Stall::new(reason::REBOOTED, how));
    let waiting = waiting(request, plan, deadline);
    request.report(&waiting);
    request.note(reason::REBOOTED, how);
    effect.into()
}

pub(super) fn waiting(request: &mut RequestDraft<'_>, plan: &Plan<'_>, until: Timestamp) -> Stall {
    let (sent, limit) = (request.status().retry_count, plan.reboots);
    let sent = sent.max(1);
    let message = format!("Reboot {sent} of {limit} has until {until} to heal the machine.");
    Stall::new(reason::REBOOTED, message)
}

/// Acts on the outcome of a reboot, in the step that follows it.
pub(super) fn check_outcome(request: &mut RequestDraft<'_>) -> Flow {
    let outcome = request.seen.outcomes.iter().find_map(|(effect, outcome)| {
        matches!(
            effect,
            Effect::Robot(_, RobotCall::Reset(..))
                | Effect::Ssh(SshCall::RebootSystem(..))
                | Effect::Cloud(_, CloudCall::Power(..))
        )
        .then_some((effect, outcome))
    });
    let Some((effect, outcome)) = outcome else {
        // A crash has taken the outcome with it.
        if request.condition(REBOOT_SENT).is_some_and(|sent| sent.status == "Unknown") {
            request.set_true(REBOOT_SENT);
        }
        return Ok(());
    };
    cloud::note_outcome(request, outcome);
    match outcome {
        // Nothing has happened, and the next try can fare better.
        Err(
            fault @ (Fault::Throttled(_)
            | Fault::Unauthorized(_)
            | Fault::Unavailable(_)
            | Fault::Conflict
            | Fault::Own(_)
            | Fault::Remote(RemoteError::Denied | RemoteError::HostKeyChanged)),
        ) => {
            // A boot that has refused the command gets a reset. One that was not asked is asked.
            if matches!(effect, Effect::Ssh(_)) && !matches!(fault, Fault::Remote(_)) {
                request.status().boot_id = None;
            }
            request.status().retry_count -= 1;
            request.status().last_remediated = None;
            let message = format!("The reboot was not sent, and will be tried again: {fault}.");
            let is_own = matches!(fault, Fault::Own(_));
            let reason = if is_own { reason::OPERATOR_ERROR } else { reason::REBOOTED };
            request.set_false(REBOOT_SENT, &Stall::new(reason, message));
        }
        // It may have been done, so it gets its time. But no machine is given up on such a try.
        Err(Fault::ApiFailed(_)) => {
            request.status().retry_count -= 1;
            request.set_true(REBOOT_SENT);
        }
        // A reboot can end the connection, or the command, that would have confirmed it.
        Ok(_) | Err(Fault::Unknown(_) | Fault::Remote(_)) => {
            let status = request.status();
            status.power_error.take_if(|_| status.cloud_reboot.is_none());
            request.set_true(REBOOT_SENT);
        }
        Err(refusal) => {
            request.status().power_error = Some(refusal.to_string());
            let message = format!("The reset was refused: {refusal}.");
            let is_cloud = matches!(effect, Effect::Cloud(..));
            let reason = if is_cloud { reason::CLOUD_REFUSED } else { reason::ROBOT_ERROR };
            request.set_false(REBOOT_SENT, &Stall::new(reason, message));
        }
    }
    // What was read before the reboot must not decide on the next one.
    Err(Halt::Again)
}

/// The pause is measured from the status, so that neither a wake nor a restart shortens it.
pub(super) fn await_next_try(request: &RequestDraft<'_>) -> Flow {
    let Some(failed) = request.condition(REBOOT_SENT).filter(|sent| sent.status == "False") else {
        return Ok(());
    };
    let until = later(failed.last_transition_time.0, request.settings.patience());
    if request.now < until {
        return Err(Stall::new(failed.reason.clone(), &failed.message).until(until).into());
    }
    Ok(())
}

/// Until when the server may be down because of a reboot that the request has sent.
pub(crate) fn starting_until(request: &HetznerBareMetalRemediation) -> Option<Timestamp> {
    request.condition(REBOOT_SENT).filter(|sent| sent.status == "True")?;
    Plan::of(request).ok()?.reboot_deadline(request)
}
