use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::VSwitchStatus;

/// The observed state of a HetznerCluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerClusterStatus {
    /// Tells Cluster API when the cluster's infrastructure is provisioned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<Initialization>,
    /// Set by an external manager (see the annotation `cluster.x-k8s.io/managed-by`) to report that
    /// the cluster is ready. The operator copies it to `initialization.provisioned`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The locations over which Cluster API spreads the control plane.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "list_or_nothing")]
    #[schemars(with = "Vec<FailureDomain>")]
    pub failure_domains: Vec<FailureDomain>,
    /// The load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control_plane_load_balancer: Option<LoadBalancerStatus>,
    /// The private network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_status: Option<NetworkStatus>,
    /// The vSwitch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub v_switch: Option<VSwitchStatus>,
    /// The public addresses of the bastion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bastion_addresses: Vec<String>,
    /// The cluster's actions in Hetzner Cloud that are under way, or have just failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cloud_actions: Vec<CloudAction>,
    /// The machines that a remediation currently has permission to reboot.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reboots: Vec<RebootTurn>,
    /// The machine templates whose latest installs have failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_templates: Vec<FailingTemplate>,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// `Ready`, `Paused`, and one for each part of the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// Reads anything other than a list as empty, because CAPH stores a map here. The list is rebuilt
/// from the spec.
fn list_or_nothing<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<FailureDomain>, D::Error> {
    Ok(Vec::deserialize(serde_json::Value::deserialize(value)?).unwrap_or_default())
}

/// A location for machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailureDomain {
    /// The location's name, such as `fsn1`.
    pub name: String,
    /// Whether the control plane may use it.
    pub control_plane: bool,
}

/// The observed state of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoadBalancerStatus {
    /// The load balancer's ID in Hetzner Cloud.
    #[schemars(with = "i64")]
    pub id: u64,
    /// Its public IPv4 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// Its public IPv6 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The targets that belong to this cluster: IDs of cloud servers, and addresses of dedicated
    /// servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_targets: Vec<String>,
    /// The listening ports of the services that the cluster has added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i32>")]
    pub own_services: Vec<u16>,
}

/// The observed state of a private network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct NetworkStatus {
    /// The network's ID in Hetzner Cloud.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub id: u64,
}

/// An asynchronous operation in Hetzner Cloud.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct CloudAction {
    /// The action's ID in Hetzner Cloud.
    #[schemars(with = "i64")]
    pub id: u64,
    /// What the action is meant to do.
    pub purpose: String,
    /// When the operator stops tracking the action. Unless it succeeds, the request is not repeated
    /// before then.
    pub until: Time,
    /// Hetzner's name for the action, such as `create_server`. Set only if it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub command: Option<String>,
    /// The action's error, if it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub error: Option<String>,
}

/// Permission for a remediation to reboot one machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootTurn {
    /// The name of the Machine.
    pub machine: String,
    /// Whether it is part of the control plane.
    pub control_plane: bool,
    /// When the permission was granted.
    pub since: Time,
    /// When the permission expires, unless the remediation ends earlier.
    pub until: Time,
}

/// Consecutive failed installs from one machine template. Further installs back off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailingTemplate {
    /// The machines' MachineSet or control plane, and a digest of what they install.
    pub template: String,
    /// How many installs have failed.
    #[new(default)]
    pub failures: i32,
    /// When the last install failed.
    pub last_failure: Time,
    /// The machine that failed last.
    #[new(default)]
    pub machine: String,
    /// Why it failed.
    #[new(default)]
    pub message: String,
    /// The hosts on which the installs failed, oldest first. New machines prefer other hosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[new(default)]
    pub hosts: Vec<String>,
}

/// The initialization status that Cluster API's provider contract requires.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Initialization {
    /// The infrastructure is ready for use. It never turns false again.
    pub provisioned: bool,
}

impl Initialization {
    /// The status of provisioned infrastructure.
    pub const PROVISIONED: Self = Self { provisioned: true };
}
