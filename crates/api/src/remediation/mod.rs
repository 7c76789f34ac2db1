//! HetznerBareMetalRemediation, HCloudRemediation and their templates.

mod cloud;
mod status;
mod strategy;
mod template;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cloud::{
    CloudRemediationTemplate, HCloudRemediation, HCloudRemediationSpec, HCloudRemediationTemplate,
    HCloudRemediationTemplateSpec,
};
pub use self::status::{
    CloudReboot, Phase, RemediationHistory, RemediationStatus, Trigger, UnhealthyCondition,
};
pub use self::strategy::{OnExhaustion, RebootStrategy, Strategy};
pub use self::template::{
    HetznerBareMetalRemediationTemplate, HetznerBareMetalRemediationTemplateSpec,
    RemediationTemplate,
};

/// How to repair one machine.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalRemediation",
    doc = "A request to repair a Machine. A MachineHealthCheck creates and deletes it.",
    namespaced,
    shortname = "hbr",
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
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = "1",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    )
)]
#[non_exhaustive]
pub struct HetznerBareMetalRemediationSpec {
    /// How to reboot the machine, and what to do if that does not help. If omitted, the machine is
    /// replaced without a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Strategy>,
}
