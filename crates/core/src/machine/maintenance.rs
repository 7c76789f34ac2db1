//! Replacing the running machines of hosts that are in maintenance, one at a time in each pool.
//!
//! A marked Machine counts towards its health check's threshold, and so does its successor until
//! that has joined. So a Machine is marked only while the rest of its pool is healthy.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::NODE_READY;
use ironherd_api::conditions::{REPLACEMENT_REQUESTED, reason};
use ironherd_api::names::annotation as key;

use super::MachineDraft;
use crate::Observed;
use crate::binding::host_of;
use crate::draft::{later, stored};
use crate::flow::Stall;
use crate::marks::{Mark, OUR_MARK, peers};
use crate::observed::{annotation, find, given, is_deleting, machine_condition, name};
use crate::remediation_record::Request;
use crate::standing::in_maintenance;
use crate::verdict::failed_check;

/// The mark that the Machine should have at present. Shows that in `ReplacementRequested`.
pub(super) fn take_turn(machine: &mut MachineDraft<'_>, owner: &Machine) -> Mark {
    let seen = machine.seen;
    let is_condemned = annotation(owner, key::REMEDIATE_MACHINE).is_some_and(|it| it != OUR_MARK);
    let mut ahead = peers(owner, seen).filter(|_| !is_condemned);
    if let Some((peer, why)) = ahead.find_map(|it| Some((name(it), goes_first(it, owner, seen)?))) {
        let message = format!(
            "The host is in maintenance, but the machine's replacement waits for Machine {peer:?}, \
             which {why}. To replace it now, delete its Machine."
        );
        machine.set_false(REPLACEMENT_REQUESTED, &Stall::new(reason::WAITING_FOR_TURN, message));
        return Mark::None;
    }
    // A pool looks healthy between the end of one Machine and the creation of its successor.
    if machine.condition(REPLACEMENT_REQUESTED).is_some_and(|it| it.status != "True") {
        let since = machine.since(REPLACEMENT_REQUESTED, reason::SETTLING);
        let until = later(since.unwrap_or(stored(machine.now).0), machine.settings.settling_time);
        if machine.now < until && !is_condemned {
            let message =
                format!("It is the machine's turn, if its pool stays healthy until {until}.");
            machine.set(REPLACEMENT_REQUESTED, "Unknown", &Stall::new(reason::SETTLING, message));
            machine.remind_at(until);
            return Mark::None;
        }
    }
    machine.set_true(REPLACEMENT_REQUESTED);
    Mark::Replace
}

/// Why `owner` has to wait for `peer`, if it has to. The text completes "which".
fn goes_first(peer: &Machine, owner: &Machine, seen: &Observed) -> Option<&'static str> {
    let infrastructure = find(&seen.machines, peer, &peer.spec.infrastructure_ref.name);
    let is_due = infrastructure.and_then(|it| host_of(it, seen)).is_some_and(in_maintenance);
    let is_marked = |it: &Machine| annotation(it, key::REMEDIATE_MACHINE).is_some();
    // A Machine that has lost its status says nothing of its Node, and is taken to be healthy.
    let is_up = given(&peer.spec.provider_id).is_some()
        && machine_condition(peer, NODE_READY).is_none_or(|it| it.status == "True");
    if is_deleting(peer) {
        Some("is being deleted")
    } else if !is_up {
        Some("has no Ready Node")
    } else if is_due {
        // One that is marked keeps its turn. Otherwise the names decide, so that two never race.
        let rank = |it| (!is_marked(it), name(it));
        (rank(peer) < rank(owner)).then_some("is on a host in maintenance too")
    } else {
        let is_failing = failed_check(peer).is_some() || Request::of(peer, seen).is_some();
        (is_failing || is_marked(peer)).then_some("is failing its health check")
    }
}
