//! The record: an annotation with a copy of the host's status, which a move or a restore drops.

use std::borrow::Cow;

use ironherd_api::host::HostRecord;

use crate::prelude::*;

/// The API server's limit for all of an object's annotations, keys included.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// Enough for the hardware of a large server, an install and its failure.
const RESERVED_BYTES: usize = 16 << 10;

/// Rebuilds a lost status from the record.
pub(crate) fn restore(host: &mut HetznerBareMetalHost) {
    if let Cow::Owned(status) = host.restored_status() {
        host.status = Some(status);
    }
}

/// Updates the record. One that does not fit is left out, or the host could not be saved at all.
pub(crate) fn mirror(host: &mut HetznerBareMetalHost) {
    match to_json(host).filter(|json| json.len() <= room(host)) {
        Some(json) => set_annotation(host, key::RECORD, json),
        None => remove_annotation(host, key::RECORD),
    }
}

/// Fails if the other annotations leave too little room for the record.
pub(crate) fn require_room(host: &HetznerBareMetalHost) -> Result<(), NotReady> {
    let room = room(host);
    // No record needs half of the limit, so most hosts can skip encoding theirs.
    if room > MAX_ANNOTATION_BYTES / 2
        || room >= to_json(host).map_or(0, |json| json.len()).max(RESERVED_BYTES)
    {
        return Ok(());
    }
    let message = "The host's annotations are too near the limit of 256 KiB to hold its record, so \
                   the server is not inspected, installed or released. Remove some.";
    Err(NotReady::new(reason::ANNOTATIONS_TOO_LARGE, message))
}

/// The bytes that the other annotations leave for the record.
fn room(host: &HetznerBareMetalHost) -> usize {
    let others = host.annotations().iter().filter(|(name, _)| *name != key::RECORD);
    let taken: usize = others.map(|(name, value)| name.len() + value.len()).sum();
    MAX_ANNOTATION_BYTES.saturating_sub(taken + key::RECORD.len())
}

fn to_json(host: &HetznerBareMetalHost) -> Option<String> {
    serde_json::to_string(&HostRecord::of(host)?).ok()
}
