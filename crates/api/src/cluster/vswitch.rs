//! A cluster's private network for dedicated servers.

use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An existing vSwitch, which the cluster's dedicated servers join.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VSwitch {
    /// Its ID in Robot. This is not its VLAN ID.
    #[schemars(with = "i64", range(min = 1, max = 4_294_967_295_u32))]
    pub id: u32,
    /// The range of the servers' addresses, such as `10.0.1.0/24`. With `hcloudNetwork`, it must be
    /// an unused part of that network.
    #[schemars(length(max = 64))]
    pub cidr_block: String,
    /// The IPAM pool that gives addresses to hosts without `spec.privateAddress`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub pool_ref: Option<PoolRef>,
}

/// A pool of a Cluster API IPAM provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolRef {
    /// Its API group, such as `ipam.cluster.x-k8s.io`.
    #[schemars(length(min = 1, max = 253))]
    pub api_group: String,
    /// Its kind, such as `InClusterIPPool`.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// The observed state of a vSwitch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct VSwitchStatus {
    /// Its ID in Robot.
    #[schemars(with = "i64")]
    pub id: u32,
    /// Its VLAN ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub vlan: Option<u16>,
    /// The range of the Hetzner Cloud network, once the vSwitch is coupled to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_cidr_block: Option<String>,
    /// The numbers of the cluster's servers that are on the vSwitch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i64>")]
    pub ready_servers: Vec<u32>,
    /// The cluster's servers that Robot has not let join.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_servers: Vec<FailedServer>,
}

impl VSwitchStatus {
    /// The status of a vSwitch that has not been read yet.
    pub fn new(id: u32) -> Self {
        Self { id, ..Self::default() }
    }
}

/// A server that has failed to join a vSwitch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct FailedServer {
    /// Its number.
    #[serde(rename = "serverID")]
    #[schemars(with = "i64")]
    pub server_id: u32,
    /// What Robot says.
    pub message: String,
}
