//! Giving a machine up, and deciding what becomes of its host.

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use ironherd_api::remediation::{OnExhaustion, Phase};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::health::{self, Examination, Health};
use super::target::Target;
use super::trigger;
use crate::prelude::*;
use crate::rules::health_check::strategy::{Plan, Remediation};
use crate::rules::hosts::in_maintenance;
use crate::rules::hosts::retirement::{is_retired, retire};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    Nobody,
    /// The same, and the replacement is called off if the maintenance ends first.
    Maintenance,
    /// `onExhaustion` decides.
    ByCause,
}

/// Stores the decision. `why` completes "because".
pub(super) fn decide(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    target: &Target<'_>,
    found: &Examination,
    (blame, why): (Blame, &str),
) -> Progress {
    // A machine that never had a Node may have a bad image, which would fail on every host.
    let may_retire = blame == Blame::ByCause && found.has_had_node;
    let cause = may_retire.then(|| retirement_cause(request, plan, target, found)).flatten();
    let replaced = format!("The machine is replaced, because {why}.");
    let decision = match &cause {
        Some(cause) => {
            NotReady::new(reason::HOST_RETIRED, format!("{replaced} Its host is retired: {cause}."))
        }
        None if target.host.is_none() => NotReady::new(reason::MACHINE_REPLACED, replaced),
        None => NotReady::new(reason::HOST_REUSED, format!("{replaced} No host is retired.")),
    };
    request.status_mut().phase = Some(Phase::DeletingMachine);
    request.status_mut().retirement_cause = cause;
    request.status_mut().for_maintenance = blame == Blame::Maintenance;
    request.set_false(READY, &decision);
    request.event(decision.reason, decision.message);
    Progress::Advanced
}

fn retirement_cause(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    target: &Target<'_>,
    found: &Examination,
) -> Option<String> {
    let mut conditions = found.readings.iter().flat_map(|reading| &reading.node_conditions);
    let machine = name(target.owner);
    let culprit = match plan.on_exhaustion {
        OnExhaustion::Retire => match conditions.next() {
            None => return Some(format!("Machine {machine:?} could not be healed")),
            first => first,
        },
        OnExhaustion::RetireIfUnhealthyCondition if trigger::recorded(request).is_none() => {
            let message = "The Machine's condition HealthCheckSucceeded does not say what has \
                           failed, so the host is reused. Check its hardware.";
            request.warn(&NotReady::new(reason::TRIGGER_UNREADABLE, message));
            None
        }
        OnExhaustion::RetireIfUnhealthyCondition => conditions
            .find(|it| plan.retire_conditions.iter().any(|listed| listed.trim() == it.type_)),
        _ => None,
    }?;
    Some(format!("the Node of Machine {machine:?} had {}={}", culprit.type_, culprit.status))
}

/// The host is retired first, or it could be claimed again before it says so.
pub(super) fn carry_out(
    request: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<Progress> {
    let (owner, now) = (target.owner, request.now);
    if request.status().for_maintenance {
        if is_called_off(request, target)? {
            return call_off(request, owner);
        }
        // The cache may not yet show that the maintenance has ended.
        request.premise = target.host.cloned().map(Box::new);
    }
    let decision = match request.status().retirement_cause {
        Some(_) => reason::HOST_RETIRED,
        None if target.host.is_none() => reason::MACHINE_REPLACED,
        None => reason::HOST_REUSED,
    };
    let known = request.object.condition(READY).filter(|known| known.reason == decision);
    let message = known.map_or("The machine is being replaced.", |known| &known.message).to_owned();
    // The owner takes this condition over, so it is written once.
    if machine_condition(owner, OWNER_REMEDIATED).is_some_and(|known| known.status == "False") {
        return Err(NotReady::new(decision, message).into());
    }
    let call = match (&request.status().retirement_cause, target.host) {
        (Some(cause), Some(host)) if !is_retired(host) => {
            KubernetesCall::UpdateHost(Update::new(host, |host| retire(host, cause, now)))
        }
        _ => KubernetesCall::UpdateMachine(Update::new(owner, |owner| {
            // Owners replace a Machine only with both, and a health check can lose its own write.
            set_false(owner, HEALTH_CHECK_SUCCEEDED, "Unhealthy", &message, now);
            set_false(owner, OWNER_REMEDIATED, "WaitingForRemediation", &message, now);
        })),
    };
    let wait = request.update(call)?;
    let replacing = NotReady { until: wait.until, ..NotReady::new(decision, message) };
    Err(if wait.reason == reason::SAVING { replacing } else { wait }.into())
}

/// The maintenance has ended, or the mark was taken back from a Machine that is healthy.
fn is_called_off(request: &mut Draft<'_, impl Remediation>, target: &Target<'_>) -> Flow<bool> {
    if target.host.is_some_and(|host| !in_maintenance(host)) {
        return Ok(true);
    }
    let found = request.best_effort(|request| health::look(request, target))?;
    Ok(found.is_ok_and(|it| it.health == Health::Recovered))
}

/// Takes the Machine out of its owner's queue, and has the request judged anew.
fn call_off(request: &mut Draft<'_, impl Remediation>, owner: &Machine) -> Flow<Progress> {
    if machine_condition(owner, OWNER_REMEDIATED).is_some() {
        let update = Update::new(owner, |owner| {
            let conditions = &mut owner.status.get_or_insert_default().conditions;
            conditions.retain(|it| it.type_ != OWNER_REMEDIATED);
        });
        return Err(request.update(KubernetesCall::UpdateMachine(update))?.into());
    }
    request.status_mut().phase = Some(Phase::Running);
    request.status_mut().for_maintenance = false;
    Ok(Progress::Advanced)
}

/// One that is false already keeps its words.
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
