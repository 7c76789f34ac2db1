//! The message that a machine reports while no host is free.

use std::collections::BTreeMap;

use super::MachineDraft;
use crate::prelude::*;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::holders::chosen_host;

pub(super) const NOT_IN_ACCOUNT: &str = "not in this cluster's Robot account";

/// How often to list the account's servers again, since a transfer between accounts has no event.
const LIST_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(10);

const FEW: usize = 5;
const TURN_MILLISECONDS: i64 = 500;

/// Counts the hosts that were passed over, by cause. If many machines wait, it omits the counts and
/// staggers their updates, or each change of a host would cost a write for every machine.
pub(super) fn no_host(machine: &MachineDraft<'_>, passed_over: &BTreeMap<&str, usize>) -> NotReady {
    let machines = in_namespace(&machine.seen.machines, machine.before);
    let waiting: Vec<_> = machines.filter(|it| chosen_host(it).is_none()).map(name).collect();
    let many_wait = waiting.len() > FEW;
    let mut message = if passed_over.is_empty() {
        format!("Namespace {:?} has no HetznerBareMetalHost.", namespace(machine.before))
    } else if many_wait {
        let causes = Vec::from_iter(passed_over.keys().copied()).join(", ");
        format!("No host is free. Those passed over are: {causes}.")
    } else {
        let total: usize = passed_over.values().sum();
        let counts: Vec<_> = passed_over.iter().map(|(why, it)| format!("{it} {why}")).collect();
        format!("No host is free. {total} passed over: {}.", counts.join(", "))
    };
    message.extend(rollout_advice(machine));
    let mut until =
        passed_over.contains_key(NOT_IN_ACCOUNT).then(|| later(machine.now, LIST_AGAIN_AFTER));

    if many_wait
        && let Some(shown) = machine.object.condition(HOST_ASSOCIATED)
        && shown.reason == reason::NO_HOST_AVAILABLE
        && shown.message != message
        && let Some(turn) = next_turn(machine, &waiting)
    {
        message.clone_from(&shown.message);
        until = until.into_iter().chain([turn]).min();
    }
    NotReady { until, ..NotReady::new(reason::NO_HOST_AVAILABLE, message) }
}

/// What to change, if the machine is one more than its group's replicas, as in a rollout with a
/// surge. Such a rollout releases no host until this machine has one.
fn rollout_advice(machine: &MachineDraft<'_>) -> Option<String> {
    let (me, seen) = (machine.before, machine.seen);
    let group = Group::of(me, seen)?;
    if group.members(me, seen).count() <= group.replicas(me, seen)? {
        return None;
    }
    let change = match group {
        Group::Deployment(name) => {
            format!("MachineDeployment {name:?} to maxSurge: 0 and maxUnavailable: 1")
        }
        Group::ControlPlane(_) => {
            "the control plane to maxSurge: 0, which needs three replicas, and delete this Machine"
                .into()
        }
    };
    Some(format!(
        " The rollout needs a spare host. Add one, or set spec.rollout.strategy.rollingUpdate of \
         {change}."
    ))
}

/// When the machine may correct its message, unless that is now.
fn next_turn(machine: &MachineDraft<'_>, waiting: &[&str]) -> Option<Timestamp> {
    let count = i64::try_from(waiting.len()).ok().filter(|count| *count > 0)?;
    let place = waiting.iter().filter(|other| **other < name(machine.before)).count();
    let current = machine.now.as_millisecond() / TURN_MILLISECONDS;
    match (i64::try_from(place).ok()? - current).rem_euclid(count) {
        0 => None,
        ahead => Timestamp::from_millisecond((current + ahead) * TURN_MILLISECONDS).ok(),
    }
}
