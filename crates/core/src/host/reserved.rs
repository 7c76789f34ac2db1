//! Shows, extends and ends a host's reservation.

use std::collections::BTreeSet;

use ironherd_api::host::Reservation;
use ironherd_api::host::phase::{Clean, Phase};

use super::HostDraft;
use crate::prelude::*;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::holders::consumer;
use crate::rules::hosts::reservation;

/// Removes a reservation that has ended. That write wakes the machines that wait for the host.
pub(super) fn sync(host: &mut HostDraft<'_>) {
    // Erasing can take longer than a reservation lasts.
    if let Phase::Cleaning(Clean::Running(job)) = Phase::of(&host.object) {
        restart_at(host, job.until.0);
    }
    let kept = reservation::in_force(&host.object, host.now).filter(|it| is_needed(host, it));
    match &kept {
        Some(reservation) => host.requeue_at(reservation.until.0),
        None => reservation::set(&mut host.object, None),
    }
    let reserved_for = kept.map(|it| Group::of_reservation(&it).to_string());
    if host.status().reserved_for != reserved_for {
        host.status_mut().reserved_for = reserved_for;
    }
}

/// Lets the reservation's time run from `start`.
pub(super) fn restart_at(host: &mut HostDraft<'_>, start: Timestamp) {
    if let Some(mut kept) = reservation::stored(&host.object) {
        kept.until = api_time(later(start, reservation::timeout(kept.reuse, host.settings)));
        reservation::set(&mut host.object, Some(kept));
    }
}

/// Whether the group has a place for the host. It has none after a scale-down or a rollout.
fn is_needed<'a>(host: &HostDraft<'a>, reservation: &Reservation) -> bool {
    let (group, seen) = (Group::of_reservation(reservation), host.seen);
    let Some(replicas) = group.replicas(host.before, seen) else { return true };
    // Count claims on the hosts, where one write both sets a claim and removes a reservation.
    let hosts = || in_namespace(&seen.hosts, host.before);
    let claimants: BTreeSet<_> = hosts().filter_map(consumer).collect();
    let staying = group.members(host.before, seen).filter(|it| machine_is(it, UP_TO_DATE, "True"));
    let staying = staying.map(|owner| owner.spec.infrastructure_ref.name.as_str());
    let placed: BTreeSet<_> = staying.filter(|machine| claimants.contains(machine)).collect();

    // A host that needs a person comes last, since no successor waits for it.
    let rank = |it| (!reservation::returns(it), name(it));
    let is_ahead = |other: &&'a HetznerBareMetalHost| {
        let theirs = reservation::in_force(other, host.now);
        name(*other) != name(host.before)
            && rank(*other) < rank(host.before)
            && theirs.is_some_and(|it| Group::of_reservation(&it) == group)
    };
    let ahead: BTreeSet<_> = hosts().filter(is_ahead).map(name).collect();
    placed.len() + ahead.len() < replicas
}
