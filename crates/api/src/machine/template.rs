use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerBareMetalMachineSpec;
use crate::template_metadata::TemplateMetadata;

/// The template for HetznerBareMetalMachines.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalMachineTemplate",
    doc = "The template from which Cluster API creates HetznerBareMetalMachines.",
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
    /// The metadata and spec of the machines created from this template.
    pub template: MachineTemplate,
}

/// The metadata and spec of the machines created from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MachineTemplate {
    /// The labels and annotations of each machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each machine.
    pub spec: HetznerBareMetalMachineSpec,
}
