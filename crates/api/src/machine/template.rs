use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerBareMetalMachineSpec;
use crate::cloud_machine::NodeInfo;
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
    root = "MachineTemplateWithStatus",
    attr = "non_exhaustive",
    status = "MachineTemplateStatus",
    printcolumn(
        name = "Image",
        type_ = "string",
        json_path = ".spec.template.spec.installImage.image.path"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "CPU", type_ = "string", json_path = ".status.capacity.cpu"),
    printcolumn(name = "Memory", type_ = "string", json_path = ".status.capacity.memory")
)]
#[non_exhaustive]
pub struct MachineTemplateWithStatusSpec {
    /// The metadata and spec of the machines created from this template.
    pub template: MachineTemplate,
}

// The same kind without its status. Programs may build this type with a struct literal, so it cannot
// get another field.
/// The template for HetznerBareMetalMachines. [`MachineTemplateWithStatus`] also has its status.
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

/// What the autoscaler needs to scale a pool from zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineTemplateStatus {
    /// The least `cpu` and the least `memory` of all hosts that match, as quantities.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, String>,
    /// The architecture and operating system of the Nodes. Absent if the hosts' architectures
    /// differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_info: Option<NodeInfo>,
    /// `Ready` and `Paused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}
