use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HCloudMachineSpec;
use crate::machine::TemplateMetadata;

/// The template for HCloudMachines.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HCloudMachineTemplate",
    doc = "The template from which Cluster API creates HCloudMachines.",
    namespaced,
    shortname = "capihcmt",
    category = "cluster-api",
    status = "HCloudMachineTemplateStatus",
    derive = "PartialEq",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.template.spec.type"),
    printcolumn(name = "Image", type_ = "string", json_path = ".spec.template.spec.imageName"),
    printcolumn(name = "CPU", type_ = "string", json_path = ".status.capacity.cpu"),
    printcolumn(name = "Memory", type_ = "string", json_path = ".status.capacity.memory"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HCloudMachineTemplateSpec {
    /// The metadata and spec of the machines created from this template.
    pub template: CloudMachineTemplate,
}

/// The metadata and spec of the machines created from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CloudMachineTemplate {
    /// The labels and annotations of each machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each machine.
    pub spec: HCloudMachineSpec,
}

/// What the autoscaler needs to scale a pool from zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HCloudMachineTemplateStatus {
    /// The `cpu` and `memory` of one server, as quantities.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, String>,
    /// The architecture and operating system of the Nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_info: Option<NodeInfo>,
    /// `Cluster` or `ClusterClass`, whichever owns the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_type: Option<String>,
    /// `Ready`, `HCloudTokenAvailable` and `Paused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// The platform of a Node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeInfo {
    /// `amd64` or `arm64`.
    #[new(into)]
    pub architecture: String,
    /// `linux`.
    #[new(into)]
    pub operating_system: String,
}
