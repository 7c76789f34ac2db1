//! Keeps what a lost status must not take with it in an annotation.

use ironherd_api::conditions::reason;
use ironherd_api::host::{
    HetznerBareMetalHost, HetznerBareMetalHostStatus, HostRecord, ProvisioningState as State,
};
use ironherd_api::names::annotation as key;
use kube::ResourceExt;

use crate::flow::Stall;
use crate::observed::annotation;
use crate::standing::state;

/// The API server's limit for all of an object's annotations, keys included.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// Enough for the hardware of a large server, an install and its failure.
const RESERVED_BYTES: usize = 16 << 10;

pub(crate) fn read(host: &HetznerBareMetalHost) -> Option<HostRecord> {
    let record: HostRecord = serde_json::from_str(annotation(host, key::RECORD)?).ok()?;
    (record.server_id == host.spec.server_id).then_some(record)
}

/// The record of a host that has lost its status.
pub(crate) fn instead_of_status(host: &HetznerBareMetalHost) -> Option<HostRecord> {
    state(host).is_none().then(|| read(host))?
}

/// Rebuilds a status that was lost.
pub(crate) fn restore(host: &mut HetznerBareMetalHost) {
    let Some(record) = instead_of_status(host) else { return };
    let status = host.status.get_or_insert_default();
    // The other states follow from the hardware, the hints and the machine.
    status.provisioning_state = match &record.installation {
        _ if record.retired => Some(State::Retired),
        _ if record.deprovisioning => Some(State::Deprovisioning),
        Some(installation) if installation.finished => Some(State::EnsureProvisioned),
        Some(_) => Some(State::ImageInstalling),
        None => None,
    };
    status.ipv4 = record.ipv4;
    status.ipv6 = record.ipv6;
    status.own_server_name = record.own_server_name;
    status.hardware_details = record.hardware_details;
    status.installation = record.installation;
    status.holder = record.holder;
    status.reboot = record.reboot;
    status.failed_boots = record.failed_boots;
    status.failure = record.failure;
}

/// A record that does not fit is left out, or the host could be neither saved nor deleted.
pub(crate) fn mirror(host: &mut HetznerBareMetalHost) {
    match to_json(host).filter(|json| json.len() <= room(host)) {
        Some(json) => host.annotations_mut().insert(key::RECORD.into(), json),
        None => host.metadata.annotations.as_mut().and_then(|all| all.remove(key::RECORD)),
    };
}

/// Fails if what comes of a reboot might not be stored.
pub(crate) fn require_room(host: &HetznerBareMetalHost) -> Result<(), Stall> {
    let room = room(host);
    // No record takes half of the limit, and this spares most hosts the encoding.
    if room > MAX_ANNOTATION_BYTES / 2
        || room >= to_json(host).map_or(0, |json| json.len()).max(RESERVED_BYTES)
    {
        return Ok(());
    }
    let message = "The host's annotations are too near the limit of 256 KiB to hold its record, so \
                   the server is not inspected, installed or released. Remove some.";
    Err(Stall::new(reason::ANNOTATIONS_TOO_LARGE, message))
}

/// The bytes that the other annotations leave for the record.
fn room(host: &HetznerBareMetalHost) -> usize {
    let others = host.annotations().iter().filter(|(name, _)| *name != key::RECORD);
    let taken: usize = others.map(|(name, value)| name.len() + value.len()).sum();
    MAX_ANNOTATION_BYTES.saturating_sub(taken + key::RECORD.len())
}

fn to_json(host: &HetznerBareMetalHost) -> Option<String> {
    serde_json::to_string(&record_of(host.status.as_ref()?, host.spec.server_id)?).ok()
}

fn record_of(status: &HetznerBareMetalHostStatus, server: u32) -> Option<HostRecord> {
    let mut record = HostRecord::default();
    record.own_server_name = status.own_server_name.clone();
    record.hardware_details = status.hardware_details.clone();
    record.installation = status.installation.clone();
    record.holder = status.holder.clone().filter(|_| status.installation.is_some());
    record.deprovisioning = status.provisioning_state == Some(State::Deprovisioning);
    record.retired = status.provisioning_state == Some(State::Retired);
    record.reboot = status.reboot.clone();
    record.failed_boots = status.failed_boots.clone();
    record.failure = status.failure.clone();
    if record == HostRecord::default() {
        return None;
    }
    record.server_id = server;
    record.ipv4 = status.ipv4.clone();
    record.ipv6 = status.ipv6.clone();
    Some(record)
}
