//! The Kubernetes resource types of ironherd, the few Cluster API fields that it reads, and every
//! label, annotation and condition name.
//!
//! The kinds and their spec fields are those of CAPH, the Go provider for Hetzner, so its
//! manifests apply unchanged. Types that will grow are `#[non_exhaustive]`: start from `default()`
//! or `new`, or deserialize a manifest.

#![allow(clippy::duplicated_attributes, reason = "printer columns share their types")]

pub mod capi;
pub mod cloud_machine;
pub mod cluster;
pub mod conditions;
pub mod hardware;
pub mod host;
pub mod ipam;
pub mod machine;
pub mod names;
mod redacted;
pub mod remediation;
pub mod remote;
mod schema;
pub mod secret_ref;
mod template_metadata;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use crate::redacted::Redacted;

/// The definitions of all kinds that ironherd serves.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![
        cloud_machine::HCloudMachine::crd(),
        cloud_machine::HCloudMachineTemplate::crd(),
        cluster::HetznerCluster::crd(),
        cluster::HetznerClusterTemplate::crd(),
        host::HetznerBareMetalHost::crd(),
        machine::HetznerBareMetalMachine::crd(),
        machine::MachineTemplateWithStatus::crd(),
        remediation::HCloudRemediation::crd(),
        remediation::HCloudRemediationTemplate::crd(),
        remediation::HetznerBareMetalRemediation::crd(),
        remediation::HetznerBareMetalRemediationTemplate::crd(),
    ];
    for crd in &mut crds {
        let labels = crd.metadata.labels.get_or_insert_default();
        labels.insert(names::label::CONTRACT.into(), "v1beta1".into());
        labels.insert(names::label::CLUSTERCTL.into(), String::new());
    }
    crds
}
