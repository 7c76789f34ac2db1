use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HetznerClusterSpec;
use crate::template_metadata::TemplateMetadata;

/// The template for HetznerClusters.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerClusterTemplate",
    doc = "The template from which a ClusterClass creates HetznerClusters.",
    namespaced,
    shortname = "hcclt",
    category = "cluster-api",
    derive = "PartialEq",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct HetznerClusterTemplateSpec {
    /// The metadata and spec of the HetznerClusters created from this template.
    pub template: ClusterTemplate,
}

/// The metadata and spec of the HetznerClusters created from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClusterTemplate {
    /// The labels and annotations of each HetznerCluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The spec of each HetznerCluster.
    pub spec: HetznerClusterSpec,
}
