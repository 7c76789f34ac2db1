//! Keeps a released host for the successor of its machine.
//!
//! Cluster API creates a successor only once the old machine is gone, so any waiting machine would
//! claim the host first. A control plane's host is always kept, and a worker's with `reuseHost`.

use ironherd_api::host::Reservation;
use ironherd_api::host::phase::Phase;
use serde_json::json;

use crate::prelude::*;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::in_maintenance;
use crate::rules::hosts::retirement::is_retired;

/// The reservation that a machine leaves on its host when it is deleted.
pub(crate) fn left_by(machine: &Draft<'_, HetznerBareMetalMachine>) -> Option<Reservation> {
    let reuse = reuses_host(machine.before);
    let until = api_time(later(machine.now, timeout(reuse, machine.settings)));
    let mut reservation = Reservation::new(String::new(), until);
    reservation.reuse = reuse;
    match Group::of(machine.before, machine.seen)? {
        Group::ControlPlane(cluster) => reservation.control_plane_of = cluster.into(),
        Group::Deployment(name) if reuse => reservation.machine_deployment = Some(name.into()),
        Group::Deployment(_) => return None,
    }
    Some(reservation)
}

pub(crate) fn reuses_host(machine: &HetznerBareMetalMachine) -> bool {
    machine.spec.reuse_host == Some(true)
}

pub(crate) fn timeout(reuse: bool, settings: &Settings) -> SignedDuration {
    if reuse { settings.reuse_timeout } else { settings.reservation_timeout }
}

/// The reservation in the host's annotation, even if it has ended.
pub(crate) fn stored(host: &HetznerBareMetalHost) -> Option<Reservation> {
    serde_json::from_str(annotation(host, key::RESERVATION)?).ok()
}

/// The host's reservation, unless it has expired or the host is retired.
pub(crate) fn in_force(host: &HetznerBareMetalHost, now: Timestamp) -> Option<Reservation> {
    stored(host).filter(|reservation| now < reservation.until.0 && !is_retired(host))
}

pub(crate) fn set(host: &mut HetznerBareMetalHost, reservation: Option<Reservation>) {
    match reservation {
        Some(reservation) => set_annotation(host, key::RESERVATION, json!(reservation)),
        None => remove_annotation(host, key::RESERVATION),
    }
}

/// Whether the host returns to the pool without a person's help.
pub(crate) fn returns(host: &HetznerBareMetalHost) -> bool {
    let phase = Phase::of(host);
    // The failure of an install ends with the release.
    let has_failed = phase.failure().is_some() && !matches!(phase, Phase::Provisioning(_));
    let needs_person = has_failed || matches!(phase, Phase::Invalid(_)) || in_maintenance(host);
    !needs_person && !is_retired(host) && !is_deleting(host)
}
