use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RebootStrategy, RemediationStatus};
use crate::machine::TemplateMetadata;

/// How to repair one cloud machine.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HCloudRemediation",
    doc = "A request to repair a cloud Machine. A MachineHealthCheck creates and deletes it.",
    namespaced,
    shortname = "hcr",
    category = "cluster-api",
    status = "RemediationStatus",
    derive = "PartialEq",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Reboots", type_ = "integer", json_path = ".status.retryCount"),
    printcolumn(name = "Limit", type_ = "integer", json_path = ".spec.strategy.retryLimit"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HCloudRemediationSpec {
    /// How to reboot the machine before replacing it. If omitted, it is replaced without a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<RebootStrategy>,
}

/// The template for HCloudRemediations.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HCloudRemediationTemplate",
    doc = "The template from which a MachineHealthCheck creates HCloudRemediations.",
    namespaced,
    shortname = "hcrt",
    category = "cluster-api",
    derive = "PartialEq",
    // Nothing owns it, so `clusterctl move` would otherwise leave it behind.
    label("clusterctl.cluster.x-k8s.io/move", ""),
    printcolumn(
        name = "Reboots",
        type_ = "integer",
        json_path = ".spec.template.spec.strategy.retryLimit"
    ),
    printcolumn(
        name = "Timeout",
        type_ = "string",
        json_path = ".spec.template.spec.strategy.timeout"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HCloudRemediationTemplateSpec {
    /// The metadata and spec of the remediations created from this template.
    pub template: CloudRemediationTemplate,
}

/// The metadata and spec of the remediations created from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CloudRemediationTemplate {
    /// The labels and annotations of each remediation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each remediation.
    pub spec: HCloudRemediationSpec,
}
