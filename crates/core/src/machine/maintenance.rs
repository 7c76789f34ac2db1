//! Replacing the running machines of hosts that are in maintenance, one at a time in each pool.
//!
//! A marked Machine counts towards its health check's threshold, and so does its successor until
//! that has joined. So a Machine is marked only while the rest of its pool is healthy.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::NODE_READY;
use ironherd_api::conditions::{REPLACEMENT_REQUESTED, reason};
use ironherd_api::names::{annotation as key, label};
use kube::ResourceExt;

use super::MachineDraft;
use crate::Observed;
use crate::binding::host_of;
use crate::flow::Stall;
use crate::marks::{Mark, OUR_MARK};
use crate::observed::{
    annotation, beside, find, given, is_control_plane, is_deleting, machine_condition, name,
};
use crate::remediation_record::Request;
use crate::standing::in_maintenance;
use crate::verdict::failed_check;

/// The mark that the Machine should have at present. Shows that in `ReplacementRequested`.
pub(super) fn take_turn(machine: &mut MachineDraft<'_>, owner: &Machine) -> Mark {
    let seen = machine.seen;
    let mut peers = beside(&seen.owners, owner).filter(|it| is_checked_with(owner, it));
    match peers.find_map(|peer| Some((name(peer), goes_first(peer, owner, seen)?))) {
        Some((peer, why))
            if annotation(owner, key::REMEDIATE_MACHINE).is_none_or(|it| it == OUR_MARK) =>
        {
            let message = format!(
                "The host is in maintenance, but the machine's replacement waits for Machine \
                 {peer:?}, which {why}. To replace it now, delete its Machine."
            );
            machine
                .set_false(REPLACEMENT_REQUESTED, &Stall::new(reason::WAITING_FOR_TURN, message));
            Mark::None
        }
        _ => {
            machine.set_true(REPLACEMENT_REQUESTED);
            Mark::Replace
        }
    }
}

/// Whether `other` is another Machine of the same pool, and a target of its health check.
fn is_checked_with(owner: &Machine, other: &Machine) -> bool {
    fn pool(it: &Machine) -> (&str, bool, Option<&String>) {
        let labels = it.labels();
        let group = labels.get(label::MACHINE_DEPLOYMENT).or(labels.get(label::MACHINE_SET));
        (&it.spec.cluster_name, is_control_plane(it), group)
    }
    name(other) != name(owner)
        && pool(other) == pool(owner)
        && annotation(other, key::PAUSED).is_none()
        && annotation(other, key::SKIP_REMEDIATION).is_none_or(|it| it == OUR_MARK)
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
