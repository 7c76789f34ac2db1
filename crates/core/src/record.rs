//! Keeps what a lost status must not take with it in an annotation.

use ironherd_api::host::{
    HetznerBareMetalHost, HetznerBareMetalHostStatus, HostRecord, ProvisioningState as State,
};
use ironherd_api::names::annotation as key;
use kube::ResourceExt;

use crate::observed::annotation;
use crate::standing::state;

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

pub(crate) fn mirror(host: &mut HetznerBareMetalHost) {
    let record = host.status.as_ref().and_then(|status| record_of(status, host.spec.server_id));
    match record.and_then(|record| serde_json::to_string(&record).ok()) {
        Some(json) => host.annotations_mut().insert(key::RECORD.into(), json),
        None => host.metadata.annotations.as_mut().and_then(|all| all.remove(key::RECORD)),
    };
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
