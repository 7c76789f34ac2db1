//! Facts about a HetznerBareMetalHost that several controllers need, such as who holds it.

pub(crate) mod caph;
pub(crate) mod duplicates;
pub(crate) mod group;
pub(crate) mod holders;
pub(crate) mod installed;
pub(crate) mod labels;
pub(crate) mod record;
pub(crate) mod reservation;
pub(crate) mod retirement;
pub(crate) mod selector;
#[cfg(test)]
mod tests;

use ironherd_api::host::phase::Phase;

use crate::prelude::*;
use crate::rules::infra_machine;

/// Whether the host has given up an inspection, an install, a release or a cleaning.
pub(crate) fn has_failed(host: &HetznerBareMetalHost) -> bool {
    Phase::of(host).failure().is_some()
}

/// When the host became `provisioned`.
pub(crate) fn provisioned_at(host: &HetznerBareMetalHost) -> Option<Timestamp> {
    infra_machine::provisioned_at(host, PROVISION_SUCCEEDED)
}

/// The cluster whose pause applies to the host.
pub(crate) fn cluster_of(host: &HetznerBareMetalHost) -> Option<&str> {
    label_of(host, label::CLUSTER_NAME).or(label_of(host, label::INSPECTED_VIA_CLUSTER))
}

pub(crate) fn in_maintenance(host: &HetznerBareMetalHost) -> bool {
    host.spec.maintenance_mode == Some(true)
}
