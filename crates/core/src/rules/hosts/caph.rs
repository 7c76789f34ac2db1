//! Reading CAPH's `spec.status`.

use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::{HostRecord, Installation, ProvisioningState as State};
use serde_json::Value;

use crate::prelude::*;
use crate::rules::hosts::holders::consumer;
use crate::rules::hosts::installed::INHERITED;
use crate::rules::hosts::retirement::retire;
use crate::rules::identity;

/// The values of CAPH's `errorType` that end provisioning, and that retire a host.
pub(crate) const FATAL: &str = "fatal error";
pub(crate) const PERMANENT: &str = "permanent error";
pub(crate) const MACHINE_KIND: &str = "HetznerBareMetalMachine";
/// The final value of CAPH's `bootState` on a cloud machine.
pub(crate) const RUNNING: &str = "OperatingSystemRunning";

/// The fields of `spec.status` that [`adopt`] reads.
const READ_FIELDS: [&str; 8] = [
    "provisioningState",
    "errorType",
    "errorMessage",
    "rebooted",
    "hardwareDetails",
    "ipv4",
    "ipv6",
    "sshStatus",
];

/// CAPH's messages can hold the whole output of a tool.
const MAX_QUOTE: usize = 500;

/// The host with its status filled in from CAPH's. `None` if it has its own, or nothing changes.
///
/// Each field is parsed separately, so a malformed one does not lose the others.
pub(crate) fn adopt(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    now: Timestamp,
) -> Option<HetznerBareMetalHost> {
    let caph = host.spec.status.as_ref()?;
    if has_own_state(host) {
        return None;
    }
    let text = |path| caph.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    let (their_state, error) = (text("/provisioningState"), text("/errorType"));
    let message = text("/errorMessage").unwrap_or("it gave no reason");
    let quote = format!("CAPH reports: {}", truncate(message, MAX_QUOTE));

    let mut adopted = host.clone();
    if error == Some(PERMANENT) && !has_annotation(host, key::RETIREMENT_CAUSE) {
        let since = host.annotations().get(key::PERMANENT_ERROR).cloned();
        retire(&mut adopted, &quote, now);
        adopted.annotations_mut().extend(since.map(|since| (key::PERMANENT_ERROR.into(), since)));
    }
    // A server that CAPH was using may still run without its claim, so do not treat it as free.
    if consumer(host).is_none() && their_state.is_some() {
        return (adopted != *host).then_some(adopted);
    }
    // Garbage collection must never take a host out of the pool.
    remove_owners(&mut adopted, MACHINE_KIND);
    // CAPH has already sent the reboot that the annotation asks for.
    if caph["rebooted"] == true {
        adopted.annotations_mut().remove(key::REBOOT);
    }

    let has_failed = matches!(error, Some(FATAL | PERMANENT));
    let status = adopted.status.get_or_insert_default();
    status.hardware_details = hardware(&caph["hardwareDetails"]);
    let state = match their_state {
        _ if consumer(host).is_none() => None,
        Some("provisioned") => Some(State::Provisioned),
        // It may have joined its cluster.
        Some("ensure-provisioned") => Some(State::EnsureProvisioned),
        // Leave the state empty: whether this is a release depends on the machine.
        Some("deprovisioning" | "deleting") if status.hardware_details.is_some() => None,
        None | Some("preparing" | "registering" | "pre-provisioning") => Some(State::Preparing),
        Some("image-installing" | "provisioning") => Some(State::Preparing),
        Some("deprovisioning" | "deleting") => Some(State::Preparing),
        Some(_) => Some(State::Unknown),
    };
    status.provisioning_state = state;
    if state.is_none() && status.hardware_details.is_none() {
        return (adopted.metadata != host.metadata).then_some(adopted);
    }
    (status.ipv4, status.ipv6) = (text("/ipv4").map(Into::into), text("/ipv6").map(Into::into));
    if matches!(state, Some(State::Provisioned | State::EnsureProvisioned)) {
        let fingerprint = text("/sshStatus/osKey/fingerprint").unwrap_or_default();
        let mut installation = Installation::new(INHERITED.parse().ok()?, fingerprint.into());
        (installation.finished, installation.by_command) = (true, true);
        status.installation = Some(installation);
    }
    if has_failed && matches!(state, Some(State::Preparing | State::EnsureProvisioned)) {
        let message = format!("{}. The machine must be replaced.", quote.trim_end_matches('.'));
        status.failure = Some(Failure::new(reason::INSTALL_FAILED.into(), message));
    }
    let machine = consumer(host).and_then(|name| find(&seen.machines, host, name));
    status.own_server_name = machine.and_then(|machine| {
        let hostname = identity::hostname(machine, seen.cluster_of(machine)?, host.spec.server_id);
        Some(hostname.ok()?.to_string())
    });
    Some(adopted)
}

/// Reduces `spec.status` to what [`adopt`] reads. Decoded, all of it takes five times the memory of
/// the rest of the host. An empty one stays, so that a release can remove it.
pub(crate) fn trim(host: &mut HetznerBareMetalHost) {
    let is_adopted = host.spec.status.is_some() && has_own_state(host);
    let Some(Value::Object(caph)) = &mut host.spec.status else { return };
    caph.retain(|field, _| !is_adopted && READ_FIELDS.contains(&field.as_str()));
    if let Some(Value::Object(ssh)) = caph.get_mut("sshStatus") {
        ssh.retain(|field, _| field == "osKey");
    }
    if let Some(Value::Object(cpu)) =
        caph.get_mut("hardwareDetails").and_then(|it| it.get_mut("cpu"))
    {
        cpu.remove("flags");
    }
}

/// Whether ironherd has stored a state for the host, which then overrules CAPH's.
pub(crate) fn has_own_state(host: &HetznerBareMetalHost) -> bool {
    host.status().provisioning_state.is_some() || HostRecord::stored_in(host).is_some()
}

fn hardware(details: &Value) -> Option<HardwareDetails> {
    let hardware: HardwareDetails = serde_json::from_value(details.clone()).ok()?;
    let mut hardware = Some(hardware).filter(|it| !it.storage.is_empty())?;
    // CAPH stores no disk names. These are only for messages: an install reads the disks again.
    for (disk, number) in hardware.storage.iter_mut().zip(1..) {
        disk.name = format!("disk{number}");
    }
    for nic in &mut hardware.nics {
        nic.ip.truncate(nic.ip.find('/').unwrap_or(nic.ip.len()));
    }
    Some(hardware)
}
