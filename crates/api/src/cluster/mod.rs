//! HetznerCluster.

mod cloud;
mod status;
mod template;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cloud::{
    Bastion, CloudSshKey, HealthCheck, LoadBalancer, LoadBalancerService, Network, PlacementGroup,
};
pub use self::status::{
    CloudAction, FailingTemplate, FailureDomain, HetznerClusterStatus, Initialization,
    LoadBalancerStatus, NetworkStatus, RebootTurn,
};
pub use self::template::{ClusterTemplate, HetznerClusterTemplate, HetznerClusterTemplateSpec};
use crate::secret_ref::{HetznerSecretRef, SshSecretRef};

/// The credentials of one cluster, and what it has in Hetzner Cloud.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerCluster",
    doc = "The Hetzner side of a Cluster API Cluster.",
    namespaced,
    shortname = "hccl",
    category = "cluster-api",
    status = "HetznerClusterStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = r".metadata.labels.cluster\.x-k8s\.io/cluster-name"
    ),
    printcolumn(
        name = "Endpoint",
        type_ = "string",
        json_path = ".spec.controlPlaneEndpoint.host"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerClusterSpec {
    /// The Secret with the Robot login and the Hetzner Cloud token.
    pub hetzner_secret_ref: HetznerSecretRef,
    /// SSH keys of the whole cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssh_keys: Option<SshKeys>,
    /// Where the workload cluster's API is reached. With a load balancer, it is filled in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane_endpoint: Option<Endpoint>,
    /// A Hetzner Cloud load balancer for the API. Without the block there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane_load_balancer: Option<LoadBalancer>,
    /// The Hetzner Cloud locations of the control plane. Dedicated servers ignore them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub control_plane_regions: Vec<String>,
    /// A Hetzner Cloud private network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hcloud_network: Option<Network>,
    /// Placement groups for cloud servers. Dedicated servers ignore them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hcloud_placement_groups: Vec<PlacementGroup>,
    /// A small cloud server on the private network, as a way in over SSH.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bastion: Option<Bastion>,
    /// Keeps the credentials out of the workload cluster, whose cloud controller then needs its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_creating_hetzner_secret_in_workload_cluster: Option<bool>,
}

/// SSH keys of a whole cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SshKeys {
    /// Keys for cloud servers. Dedicated servers ignore them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hcloud: Vec<CloudSshKey>,
    /// The key with which people log in to the rescue system of a host that this cluster holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub robot_rescue_secret_ref: Option<SshSecretRef>,
}

/// The address of a Kubernetes API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Endpoint {
    /// A host name or an IP address.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub host: Option<String>,
    /// The port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
}
