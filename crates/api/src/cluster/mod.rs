//! HetznerCluster.

mod cloud;
mod status;
mod template;
mod vswitch;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cloud::{
    Bastion, CloudSshKey, Firewall, FirewallRule, HealthCheck, LoadBalancer, LoadBalancerService,
    Network, PlacementGroup,
};
pub use self::status::{
    CloudAction, FailingTemplate, FailureDomain, HetznerClusterStatus, Initialization,
    LoadBalancerStatus, NetworkStatus, RebootTurn,
};
pub use self::template::{ClusterTemplate, HetznerClusterTemplate, HetznerClusterTemplateSpec};
pub use self::vswitch::{FailedServer, PoolRef, VSwitch, VSwitchStatus};
use crate::secret_ref::{HetznerSecretRef, SshSecretRef};

/// The credentials of a cluster, and its desired resources in Hetzner Cloud.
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
    /// The address of the workload cluster's API. With a load balancer, the operator fills it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane_endpoint: Option<Endpoint>,
    /// A Hetzner Cloud load balancer for the Kubernetes API. If omitted, none is created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane_load_balancer: Option<LoadBalancer>,
    /// The Hetzner Cloud locations of the control plane. Dedicated servers ignore them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub control_plane_regions: Vec<String>,
    /// A Hetzner Cloud private network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hcloud_network: Option<Network>,
    /// A firewall for the cluster's cloud servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hcloud_firewall: Option<Firewall>,
    /// A private network for the cluster's dedicated servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub v_switch: Option<VSwitch>,
    /// Placement groups for cloud servers. Dedicated servers ignore them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hcloud_placement_groups: Vec<PlacementGroup>,
    /// A small cloud server that gives SSH access to the private network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bastion: Option<Bastion>,
    /// Do not copy the credentials Secret into the workload cluster. Its cloud controller manager
    /// then needs credentials from another source.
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
    /// An SSH key that lets people log in to the rescue system of this cluster's hosts.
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
