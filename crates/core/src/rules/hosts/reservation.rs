//! Keeping a host for the control plane that has just left it.
//!
//! A control plane creates a machine's successor only once that machine has gone. A worker that
//! waits for a host would be there first.

use ironherd_api::host::Reservation;
use serde_json::json;

use crate::prelude::*;

/// The host's reservation, unless its time has run out or its cluster is going.
pub(crate) fn in_force(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    now: Timestamp,
) -> Option<Reservation> {
    let reservation: Reservation =
        serde_json::from_str(annotation(host, key::RESERVATION)?).ok()?;
    let cluster = find(&seen.clusters, host, &reservation.control_plane_of);
    // In a move, the host can arrive before its Cluster, so a missing one ends nothing.
    (now < reservation.until.0 && !cluster.is_some_and(is_deleting)).then_some(reservation)
}

pub(crate) fn set(host: &mut HetznerBareMetalHost, reservation: Option<Reservation>) {
    match reservation {
        Some(it) => {
            drop(host.annotations_mut().insert(key::RESERVATION.into(), json!(it).to_string()))
        }
        None => remove_annotation(host, key::RESERVATION),
    }
}
