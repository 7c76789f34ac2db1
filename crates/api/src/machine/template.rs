use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerBareMetalMachineSpec;
use crate::template_metadata::TemplateMetadata;

/// The machine to copy.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalMachineTemplate",
    doc = "The pattern from which Cluster API makes HetznerBareMetalMachines.",
    namespaced,
    shortname = "hbmmt",
    category = "cluster-api",
    derive = "PartialEq",
    printcolumn(
        name = "Image",
        type_ = "string",
        json_path = ".spec.template.spec.installImage.image.path"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HetznerBareMetalMachineTemplateSpec {
    /// What each copy gets.
    pub template: MachineTemplate,
}

/// What each copy of a template gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MachineTemplate {
    /// Its labels and annotations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// Its spec.
    pub spec: HetznerBareMetalMachineSpec,
}
