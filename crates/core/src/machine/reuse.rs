//! A successor waits for the host that a machine with `reuseHost` has left.

use std::collections::BTreeSet;

use crate::prelude::*;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::holders::{consumer, is_releasing, provider_id};
use crate::rules::hosts::reservation;

/// Why the machine must not claim another host yet, if a host that `suits` it is on its way back.
pub(super) fn wait_for_host(
    machine: &HetznerBareMetalMachine,
    seen: &Observed,
    now: Timestamp,
    suits: impl Fn(&HetznerBareMetalHost) -> bool,
) -> Option<NotReady> {
    let group = Group::of(machine, seen)?;
    let is_peer = |other: &&HetznerBareMetalMachine| Group::of(other, seen) == Some(group);
    let machines = || in_namespace(&seen.machines, machine);
    let leaving = machines().filter(|it| is_releasing(it) && reservation::reuses_host(it));
    let leaving: BTreeSet<_> = leaving.filter(is_peer).map(name).collect();
    let is_kept = |host: &HetznerBareMetalHost| match consumer(host) {
        Some(claimant) => leaving.contains(claimant),
        None => reservation::in_force(host, now)
            .is_some_and(|it| it.reuse && Group::of_reservation(&it) == group),
    };
    let hosts = || in_namespace(&seen.hosts, machine);
    let mut kept =
        Vec::from_iter(hosts().filter(|it| is_kept(it) && reservation::returns(it) && suits(it)));
    kept.sort_by_key(|host| name(*host));
    kept.first()?;

    // One machine waits for each host, the oldest first. So a scale-up is not delayed.
    let claimants: BTreeSet<_> = hosts().filter_map(consumer).collect();
    let is_ahead = |other: &&HetznerBareMetalMachine| {
        (other.creation_timestamp(), name(*other)) < (machine.creation_timestamp(), name(machine))
            && !claimants.contains(name(*other))
            && !is_deleting(*other)
            && provider_id(other).is_none()
    };
    let host = kept.get(machines().filter(is_ahead).filter(is_peer).count())?;
    let message = format!(
        "Waiting for host {:?}, which is kept for {group}, to return to the pool. To stop waiting, \
         remove its annotation {} once it has one.",
        name(*host),
        key::RESERVATION
    );
    let until = reservation::in_force(host, now).map(|it| it.until.0);
    Some(NotReady { until, ..NotReady::new(reason::WAITING_FOR_RESERVED_HOST, message) })
}
