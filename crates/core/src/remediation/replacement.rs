//! Asks Cluster API to replace a machine, and decides whether its host is reused or retired.

use ironherd_api::remediation::{OnExhaustion, Phase};

use super::health::{self, Health, NodeCheck};
use super::target::Target;
use super::trigger;
use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;
use crate::rules::hosts::in_maintenance;
use crate::rules::hosts::retirement::{is_retired, retire};

/// Whether the host may be the cause of the machine's failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    /// It is not, so it is reused.
    Nobody,
    /// The host is in maintenance. The replacement is cancelled if that ends first.
    Maintenance,
    /// It may be, so `onExhaustion` decides whether it is retired.
    MaybeHost,
}

/// Stores the decision to replace the machine. `why` completes "because".
pub(super) fn decide(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
    found: &NodeCheck,
    (blame, why): (Blame, &str),
) -> Progress {
    // A machine that never had a Node may have a bad image, which would fail on every host.
    let may_retire = blame == Blame::MaybeHost && found.has_had_node;
    let cause = may_retire.then(|| retirement_cause(remediation, target, found)).flatten();
    let mut message = format!("The machine is replaced, because {why}.");
    match &cause {
        Some(cause) => message += &format!(" Its host is retired: {cause}."),
        None if target.host.is_some() => message += " No host is retired.",
        None => {}
    }
    let decision = NotReady::new(reason_for(&cause, target), message);
    let status = remediation.status_mut();
    (status.phase, status.retirement_cause) = (Some(Phase::DeletingMachine), cause);
    status.for_maintenance = blame == Blame::Maintenance;
    remediation.set_false(READY, &decision);
    remediation.event(decision.reason, decision.message);
    Progress::Advanced
}

fn reason_for(retirement_cause: &Option<String>, target: &Target<'_>) -> &'static str {
    match retirement_cause {
        Some(_) => reason::HOST_RETIRED,
        None if target.host.is_none() => reason::MACHINE_REPLACED,
        None => reason::HOST_REUSED,
    }
}

fn retirement_cause(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
    found: &NodeCheck,
) -> Option<String> {
    let mut conditions = found.findings.iter().flat_map(|finding| &finding.node_conditions);
    let (machine, plan) = (name(target.owner), target.plan);
    let culprit = match plan.on_exhaustion {
        OnExhaustion::Retire => match conditions.next() {
            None => return Some(format!("Machine {machine:?} could not be healed")),
            first => first,
        },
        OnExhaustion::RetireIfUnhealthyCondition if trigger::recorded(remediation).is_none() => {
            let message = "The Machine's condition HealthCheckSucceeded does not say what has \
                           failed, so the host is reused. Check its hardware.";
            remediation.warn(&NotReady::new(reason::TRIGGER_UNREADABLE, message));
            None
        }
        OnExhaustion::RetireIfUnhealthyCondition => conditions
            .find(|it| plan.retire_conditions.iter().any(|listed| listed.trim() == it.type_)),
        _ => None,
    }?;
    Some(format!("the Node of Machine {machine:?} had {}={}", culprit.type_, culprit.status))
}

/// Retires the host if that was decided, then asks for the Machine's replacement. In the other
/// order, another machine could claim the host first.
pub(super) fn carry_out(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<Progress> {
    let (owner, now) = (target.owner, remediation.now);
    if remediation.status().for_maintenance {
        if is_cancelled(remediation, target)? {
            return cancel(remediation, owner);
        }
        // The cache may not yet show that the maintenance has ended.
        remediation.premise = target.host.cloned().map(Box::new);
    }
    let decision = reason_for(&remediation.status().retirement_cause, target);
    let known = remediation.object.condition(READY).filter(|known| known.reason == decision);
    let message = known.map_or("The machine is being replaced.", |known| &known.message).to_owned();
    // Set this condition only once: the MachineSet or control plane updates it afterwards.
    if machine_is(owner, OWNER_REMEDIATED, "False") {
        return Err(NotReady::new(decision, message).into());
    }
    let call = match (&remediation.status().retirement_cause, target.host) {
        (Some(cause), Some(host)) if !is_retired(host) => {
            KubernetesCall::UpdateHost(Update::new(host, |host| retire(host, cause, now)))
        }
        _ => KubernetesCall::UpdateMachine(Update::new(owner, |owner| {
            // A Machine is replaced only with both, and the health check's own write can be lost.
            set_false(owner, HEALTH_CHECK_SUCCEEDED, "Unhealthy", &message, now);
            set_false(owner, OWNER_REMEDIATED, "WaitingForRemediation", &message, now);
        })),
    };
    let wait = remediation.update(call)?;
    let replacing = NotReady { until: wait.until, ..NotReady::new(decision, message) };
    Err(if wait.reason == reason::SAVING { replacing } else { wait }.into())
}

/// Whether the maintenance has ended, or the Machine is healthy and no longer annotated.
fn is_cancelled(remediation: &mut Draft<'_, impl Remediation>, target: &Target<'_>) -> Flow<bool> {
    if target.host.is_some_and(|host| !in_maintenance(host)) {
        return Ok(true);
    }
    let found = remediation.best_effort(|remediation| health::check(remediation, target))?;
    Ok(found.is_ok_and(|it| it.health == Health::Recovered))
}

/// Cancels the replacement: removes `OwnerRemediated`, and restarts the remediation.
fn cancel(remediation: &mut Draft<'_, impl Remediation>, owner: &Machine) -> Flow<Progress> {
    if machine_condition(owner, OWNER_REMEDIATED).is_some() {
        let update = Update::new(owner, |owner| {
            let conditions = &mut owner.status.get_or_insert_default().conditions;
            conditions.retain(|it| it.type_ != OWNER_REMEDIATED);
        });
        return Err(remediation.update(KubernetesCall::UpdateMachine(update))?.into());
    }
    remediation.status_mut().phase = Some(Phase::Running);
    remediation.status_mut().for_maintenance = false;
    Ok(Progress::Advanced)
}

/// Sets a condition of the Machine to `False`. One that is already `False` keeps its message.
fn set_false(owner: &mut Machine, type_: &str, reason: &str, message: &str, now: Timestamp) {
    let observed_generation = owner.metadata.generation;
    let conditions = &mut owner.status.get_or_insert_default().conditions;
    conditions.retain(|known| known.type_ != type_ || known.status == "False");
    if conditions.iter().all(|known| known.type_ != type_) {
        conditions.push(Condition {
            type_: type_.into(),
            status: "False".into(),
            reason: reason.into(),
            message: message.into(),
            last_transition_time: api_time(now),
            observed_generation,
        });
    }
}
