//! Replaces the machines of hosts in maintenance, one at a time in each pool (MachineDeployment or
//! control plane).
//!
//! A Machine with `remediate-machine` counts towards its health check's threshold, and so does its
//! replacement until that has joined. So it is annotated only if the rest of its pool is healthy.

use super::MachineDraft;
use crate::prelude::*;
use crate::rules::health_check::finding::failed_check;
use crate::rules::health_check::marks::{self, Mark, peers};
use crate::rules::health_check::remediation_record::RemediationView;
use crate::rules::hosts::holders::host_of;
use crate::rules::hosts::in_maintenance;

/// Returns `Replace` once it is this Machine's turn. Reports the wait in `ReplacementRequested`.
pub(super) fn take_turn(machine: &mut MachineDraft<'_>, owner: &Machine) -> Mark {
    let seen = machine.seen;
    let is_urgent = marks::is_marked_by_user(owner);
    let mut ahead = peers(owner, seen).filter(|_| !is_urgent);
    if let Some((peer, why)) = ahead.find_map(|it| Some((name(it), goes_first(it, owner, seen)?))) {
        let message = format!(
            "The host is in maintenance, but the machine's replacement waits for Machine {peer:?}, \
             which {why}. To replace it now, delete its Machine."
        );
        machine.set_false(REPLACEMENT_REQUESTED, &NotReady::new(reason::WAITING_FOR_TURN, message));
        machine.stop_timer(Timer::PoolHealthy);
        return Mark::None;
    }
    // Wait a while: a pool also looks healthy just before a deleted Machine is replaced.
    if machine.object.condition(REPLACEMENT_REQUESTED).is_some_and(|it| it.status != "True") {
        let until = later(machine.start_timer(Timer::PoolHealthy), machine.settings.settling_time);
        if machine.now < until && !is_urgent {
            let message =
                format!("It is the machine's turn, if its pool stays healthy until {until}.");
            let settling = NotReady::new(reason::SETTLING, message);
            machine.set(REPLACEMENT_REQUESTED, "Unknown", &settling);
            machine.requeue_at(until);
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
    let is_marked = |it: &Machine| has_annotation(it, key::REMEDIATE_MACHINE);
    // A Machine that has lost its status has no `NodeReady`, and is assumed to be healthy.
    let is_up = non_blank(&peer.spec.provider_id).is_some()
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
        let is_failing = failed_check(peer).is_some() || RemediationView::of(peer, seen).is_some();
        (is_failing || is_marked(peer)).then_some("is failing its health check")
    }
}
