//! The labels that describe a host's server, for selectors and failure domains.

use ironherd_api::hardware::Cpu;

use crate::prelude::*;

/// The longest value of a label.
const MAX_VALUE: usize = 63;

/// Sets the labels that come from Robot. A value that Robot lacks is empty.
pub(crate) fn set_from_robot(host: &mut HetznerBareMetalHost, server: &Server) {
    // Hetzner's cloud controller manager spells a Node's zone and region like this too.
    let datacenter = server.datacenter.to_lowercase();
    set(host, label::LOCATION, datacenter.split('-').next().unwrap_or_default());
    set(host, label::DATACENTER, &datacenter);
    set(host, label::PRODUCT, &server.product);
}

pub(crate) fn has_those_from_robot(host: &HetznerBareMetalHost) -> bool {
    let keys = [label::LOCATION, label::DATACENTER, label::PRODUCT];
    keys.iter().all(|key| host.labels().contains_key(*key))
}

/// Sets the labels that come from the inspection, if there has been one.
pub(crate) fn set_from_hardware(host: &mut HetznerBareMetalHost) {
    let Some(hardware) = &host.status().hardware_details else { return };
    let values = [
        (label::ARCH, architecture(&hardware.cpu).to_owned()),
        (label::THREADS, hardware.cpu.threads.to_string()),
        (label::RAM_GB, installed_memory(hardware.ram_gb).to_string()),
    ];
    values.iter().for_each(|(key, value)| set(host, key, value));
}

/// The architecture as Kubernetes names it.
pub(crate) fn architecture(cpu: &Cpu) -> &str {
    match cpu.arch.as_str() {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Whether the host is in a failure domain, which is a location or a datacenter.
pub(crate) fn is_in_domain(host: &HetznerBareMetalHost, domain: &str) -> bool {
    let places = [label::LOCATION, label::DATACENTER].map(|key| label_of(host, key));
    places.iter().flatten().any(|place| place.eq_ignore_ascii_case(domain))
}

/// Rounds the GiB that the kernel reports up to a size that memory modules add up to. The firmware
/// and the kernel keep a few percent for themselves, so 64 GiB are reported as 61 to 63.
fn installed_memory(reported: i64) -> i64 {
    let eighth = reported.checked_ilog2().map_or(0, |exponent| (1_i64 << exponent) / 8);
    let sizes = [8, 9, 10, 12, 14, 16].map(|eighths: i64| eighths.saturating_mul(eighth));
    sizes.into_iter().find(|size| *size >= reported).unwrap_or(reported)
}

/// Sets a label, with a hyphen in place of any text that a label cannot hold.
fn set(host: &mut HetznerBareMetalHost, key: &str, text: &str) {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
    let value = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let value = truncate(&value, MAX_VALUE).trim_matches(['.', '_', '-']);
    if label_of(host, key) != Some(value) {
        host.labels_mut().insert(key.into(), value.into());
    }
}
