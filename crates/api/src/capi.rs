//! The fields of Cluster API's `v1beta2` kinds that ironherd reads.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::cluster::Endpoint;

/// The API group of Cluster API's core kinds.
pub const GROUP: &str = "cluster.x-k8s.io";

/// Part of a Cluster's spec.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(group = "cluster.x-k8s.io", version = "v1beta2", kind = "Cluster", namespaced)]
#[kube(status = "ClusterStatus", schema = "disabled", derive = "PartialEq")]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSpec {
    /// Whether reconciliation of the cluster is paused.
    pub paused: bool,
    /// The provider's cluster object.
    pub infrastructure_ref: Reference,
    /// The object that runs its control plane.
    pub control_plane_ref: Reference,
    /// Where the workload cluster's API is.
    pub control_plane_endpoint: Endpoint,
}

/// Part of a Cluster's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The cluster's initialization progress.
    pub initialization: ClusterInitialization,
    /// The size of its control plane.
    #[serde(rename = "controlPlane", skip_serializing_if = "Option::is_none")]
    pub control_plane: Option<ControlPlaneStatus>,
}

/// Part of what a Cluster reports about its control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControlPlaneStatus {
    /// How many Machines it should have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_replicas: Option<i32>,
}

/// A Cluster's initialization progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterInitialization {
    /// Machines may be provisioned.
    pub infrastructure_provisioned: bool,
    /// The workload cluster's API has answered.
    pub control_plane_initialized: bool,
}

/// Part of a MachineDeployment's spec.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(group = "cluster.x-k8s.io", version = "v1beta2", kind = "MachineDeployment", namespaced)]
#[kube(schema = "disabled", derive = "PartialEq", attr = "non_exhaustive")]
#[serde(default)]
#[non_exhaustive]
pub struct MachineDeploymentSpec {
    /// How many Machines it should have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
}

/// Part of a Machine's spec.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(group = "cluster.x-k8s.io", version = "v1beta2", kind = "Machine", namespaced)]
#[kube(status = "MachineStatus", schema = "disabled", derive = "PartialEq")]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineSpec {
    /// The Cluster that it belongs to.
    pub cluster_name: String,
    /// Its bootstrap data.
    pub bootstrap: Bootstrap,
    /// The provider's machine object.
    pub infrastructure_ref: Reference,
    /// Where it must be placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_domain: Option<String>,
    /// Cluster API's copy of its infrastructure object's provider ID.
    #[serde(rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
}

/// Part of a Machine's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineStatus {
    /// Its Node, once there has been one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_ref: Option<NodeReference>,
    /// All of the Machine's conditions, since a patch replaces the whole list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// A Node of the workload cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeReference {
    /// Its name.
    pub name: String,
}

/// The conditions of a Machine that ironherd reads or writes.
pub mod condition {
    /// `False` if a MachineHealthCheck has failed. The message says why.
    pub const HEALTH_CHECK_SUCCEEDED: &str = "HealthCheckSucceeded";
    /// `False` asks the Machine's owner to replace it.
    pub const OWNER_REMEDIATED: &str = "OwnerRemediated";
    /// Under a KubeadmControlPlane: the Machine's API server runs.
    pub const API_SERVER_POD_HEALTHY: &str = "APIServerPodHealthy";
    /// `False` if a rollout is going to replace the Machine.
    pub const UP_TO_DATE: &str = "UpToDate";
    /// Mirrors the Node's `Ready` condition, or says why that is unknown.
    pub const NODE_READY: &str = "NodeReady";
}

/// Where a Machine's bootstrap data is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bootstrap {
    /// The Secret that holds it, once there is one.
    pub data_secret_name: Option<String>,
}

/// A reference to a provider's object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reference {
    /// Its API group.
    pub api_group: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}
