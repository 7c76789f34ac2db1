use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerBareMetalRemediationSpec;
use crate::machine::TemplateMetadata;

/// The template for HetznerBareMetalRemediations.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalRemediationTemplate",
    doc = "The template from which a MachineHealthCheck creates HetznerBareMetalRemediations.",
    namespaced,
    shortname = "hbrt",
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
    printcolumn(
        name = "Then",
        type_ = "string",
        json_path = ".spec.template.spec.strategy.onExhaustion"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HetznerBareMetalRemediationTemplateSpec {
    /// The metadata and spec of the remediations created from this template.
    pub template: RemediationTemplate,
}

/// The metadata and spec of the remediations created from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RemediationTemplate {
    /// The labels and annotations of each remediation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each remediation.
    pub spec: HetznerBareMetalRemediationSpec,
}
