//! What a host's own fields say of it.

use ironherd_api::conditions::PROVISION_SUCCEEDED;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::names::{annotation as key, label};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::draft::stored;
use crate::kind::Kind;
use crate::observed::annotation;

pub(crate) fn state(host: &HetznerBareMetalHost) -> Option<ProvisioningState> {
    host.status.as_ref()?.provisioning_state
}

/// Whether it has given up an inspection, an install or a release.
pub(crate) fn has_failed(host: &HetznerBareMetalHost) -> bool {
    host.status.as_ref().is_some_and(|status| status.failure.is_some())
}

/// When it became `provisioned`, given that it is.
pub(crate) fn provisioned_at(host: &HetznerBareMetalHost) -> Option<Timestamp> {
    Some(host.condition(PROVISION_SUCCEEDED)?.last_transition_time.0)
}

/// The cluster whose pause holds for a host.
pub(crate) fn cluster_of(host: &HetznerBareMetalHost) -> Option<&str> {
    let labels = host.metadata.labels.as_ref()?;
    labels.get(label::CLUSTER_NAME).or(labels.get(label::INSPECTED_VIA_CLUSTER)).map(String::as_str)
}

pub(crate) fn in_maintenance(host: &HetznerBareMetalHost) -> bool {
    host.spec.maintenance_mode == Some(true)
}

pub(crate) fn is_retired(host: &HetznerBareMetalHost) -> bool {
    annotation(host, key::PERMANENT_ERROR).is_some()
}

/// Annotations, because they outlive the status. The first holds a time, as in CAPH.
pub(crate) fn retire(host: &mut HetznerBareMetalHost, cause: &str, now: Timestamp) {
    host.annotations_mut().insert(key::PERMANENT_ERROR.into(), stored(now).0.to_string());
    host.annotations_mut().insert(key::RETIREMENT_CAUSE.into(), cause.into());
}
