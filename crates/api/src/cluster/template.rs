use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerClusterSpec;
use crate::template_metadata::TemplateMetadata;

/// The HetznerCluster to copy.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerClusterTemplate",
    doc = "The pattern from which a ClusterClass makes HetznerClusters.",
    namespaced,
    shortname = "hcclt",
    category = "cluster-api",
    derive = "PartialEq",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HetznerClusterTemplateSpec {
    /// What each copy gets.
    pub template: ClusterTemplate,
}

/// What each copy of a template gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClusterTemplate {
    /// Its labels and annotations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// Its spec.
    pub spec: HetznerClusterSpec,
}
