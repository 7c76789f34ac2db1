//! Reserves a host for the control plane whose machine has just released it.
//!
//! A control plane creates a replacement only once the old machine is gone. Without a reservation,
//! a waiting worker would claim the host first.

use ironherd_api::host::Reservation;
use serde_json::json;

use crate::prelude::*;

/// The host's reservation, unless it has expired or its Cluster is being deleted.
pub(crate) fn in_force(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    now: Timestamp,
) -> Option<Reservation> {
    let text = annotation(host, key::RESERVATION)?;
    let reservation: Reservation = serde_json::from_str(text).ok()?;
    let cluster = find(&seen.clusters, host, &reservation.control_plane_of);
    // In a move, the host can arrive before its Cluster, so a missing Cluster does not end it.
    (now < reservation.until.0 && !cluster.is_some_and(is_deleting)).then_some(reservation)
}

pub(crate) fn set(host: &mut HetznerBareMetalHost, reservation: Option<Reservation>) {
    match reservation {
        Some(reservation) => set_annotation(host, key::RESERVATION, json!(reservation)),
        None => remove_annotation(host, key::RESERVATION),
    }
}
