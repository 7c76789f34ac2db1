use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// What is known of a HetznerCluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerClusterStatus {
    /// What Cluster API waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<Initialization>,
    /// With the annotation `cluster.x-k8s.io/managed-by`: the manager's word that the cluster is
    /// ready, in the older contract's form. It is passed on as `initialization.provisioned`.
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
    /// The public addresses of the bastion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bastion_addresses: Vec<String>,
    /// The cluster's actions in Hetzner Cloud that are under way, or have just failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cloud_actions: Vec<CloudAction>,
    /// The machines that a remediation may reboot at present.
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

/// CAPH has stored a map here. The list follows from the spec, so nothing is lost with that.
fn list_or_nothing<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<FailureDomain>, D::Error> {
    Ok(Vec::deserialize(serde_json::Value::deserialize(value)?).unwrap_or_default())
}

/// A location for machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailureDomain {
    /// Its name, such as `fsn1`.
    pub name: String,
    /// Whether the control plane may use it.
    pub control_plane: bool,
}

/// What is known of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoadBalancerStatus {
    /// Its ID in the project.
    #[schemars(with = "i64")]
    pub id: u64,
    /// Its public IPv4 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// Its public IPv6 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The targets that are the cluster's: IDs of cloud servers, and addresses of dedicated ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_targets: Vec<String>,
    /// The listening ports of the services that the cluster has added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i32>")]
    pub own_services: Vec<u16>,
}

/// What is known of a private network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct NetworkStatus {
    /// Its ID in the project.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub id: u64,
}

/// Work in Hetzner Cloud that goes on after the call that has started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct CloudAction {
    /// Its ID in the project.
    #[schemars(with = "i64")]
    pub id: u64,
    /// What was asked for.
    pub purpose: String,
    /// When it is forgotten. The same is not asked for again before that, unless it succeeds.
    pub until: Time,
    /// Once it has failed: Hetzner's name for it, such as `create_server`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub command: Option<String>,
    /// Once it has failed: its error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub error: Option<String>,
}

/// One machine's leave to be rebooted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootTurn {
    /// The name of the Machine.
    pub machine: String,
    /// Whether it is part of the control plane.
    pub control_plane: bool,
    /// When it was given.
    pub since: Time,
    /// When it lapses, unless the remediation has ended earlier.
    pub until: Time,
}

/// Installs in a row, from one template, that have failed. Further ones back off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailingTemplate {
    /// The machines' MachineSet or control plane, and a digest of what they install.
    pub template: String,
    /// How many installs have failed.
    #[new(default)]
    pub failures: i32,
    /// When the latest failed.
    pub last_failure: Time,
    /// The machine that failed last.
    #[new(default)]
    pub machine: String,
    /// Why it failed.
    #[new(default)]
    pub message: String,
    /// The hosts on which they failed, the latest last. Machines prefer other hosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[new(default)]
    pub hosts: Vec<String>,
}

/// The milestone of Cluster API's contract.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Initialization {
    /// The infrastructure is ready for use. It never turns false again.
    pub provisioned: bool,
}

impl Initialization {
    /// The milestone, passed.
    pub const PROVISIONED: Self = Self { provisioned: true };
}
