//! What a machine says while no host is free.

use std::collections::BTreeMap;

use ironherd_api::conditions::{HOST_ASSOCIATED, reason};
use jiff::{SignedDuration, Timestamp};

use super::MachineDraft;
use crate::binding::chosen_host;
use crate::draft::later;
use crate::flow::Stall;
use crate::observed::{beside, name, namespace};

pub(super) const NOT_IN_ACCOUNT: &str = "not in this cluster's Robot account";

/// Nothing tells us when a server is transferred between accounts.
const LIST_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// So many waiting machines all follow each change of the pool at once.
const FEW: usize = 5;
const TURN_MILLISECONDS: i64 = 500;

/// Counts the hosts that were passed over, by cause.
pub(super) fn no_host(machine: &MachineDraft<'_>, passed_over: &BTreeMap<&str, usize>) -> Stall {
    let total: usize = passed_over.values().sum();
    let reasons: Vec<_> = passed_over.iter().map(|(why, count)| format!("{count} {why}")).collect();
    let mut message = match total {
        0 => format!("Namespace {:?} has no HetznerBareMetalHost.", namespace(machine.before)),
        _ => format!("No host is free. {total} passed over: {}.", reasons.join(", ")),
    };
    let mut until =
        passed_over.contains_key(NOT_IN_ACCOUNT).then(|| later(machine.now, LIST_AGAIN_AFTER));

    if let Some(shown) = machine.condition(HOST_ASSOCIATED)
        && shown.reason == reason::NO_HOST_AVAILABLE
        && shown.message != message
        && let Some(turn) = next_turn(machine)
    {
        message.clone_from(&shown.message);
        until = until.into_iter().chain([turn]).min();
    }
    Stall { until, ..Stall::new(reason::NO_HOST_AVAILABLE, message) }
}

/// When the machine may correct its counts, unless that is now. Many take turns by name, since each
/// change of a host would otherwise cost a write for every one of them.
fn next_turn(machine: &MachineDraft<'_>) -> Option<Timestamp> {
    let machines = beside(&machine.seen.machines, machine.before);
    let waiting: Vec<_> = machines.filter(|it| chosen_host(it).is_none()).map(name).collect();
    let count = i64::try_from(waiting.len()).ok().filter(|_| waiting.len() > FEW)?;
    let place = waiting.iter().filter(|other| **other < name(machine.before)).count();
    let current = machine.now.as_millisecond() / TURN_MILLISECONDS;
    match (i64::try_from(place).ok()? - current).rem_euclid(count) {
        0 => None,
        ahead => Timestamp::from_millisecond((current + ahead) * TURN_MILLISECONDS).ok(),
    }
}
