use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::remote::Word;

/// The progress of a remediation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemediationStatus {
    /// `Running`, `Waiting` after the last reboot, `Succeeded` or `Deleting machine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub phase: Option<Phase>,
    /// The number of reboots so far.
    pub retry_count: i32,
    /// When the last reboot was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated: Option<Time>,
    /// Since when the remediation has been waiting for other Nodes to recover from an outage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settling_since: Option<Time>,
    /// Why the MachineHealthCheck found the machine unhealthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Whether the machine has been healthy at some point since the remediation was created. If so,
    /// a condition in `trigger` counts only while the Node still reports it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_recovered: bool,
    /// The kernel's boot ID when a reboot was last requested over SSH. If it has not changed by the
    /// next reboot, that one is a reset.
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot_id: Option<Word>,
    /// The last reboot of a cloud server, until Hetzner Cloud reports its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_reboot: Option<CloudReboot>,
    /// Why Hetzner has refused the latest reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_error: Option<String>,
    /// Why the host is retired. Set only if the machine is being replaced and its host retired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement_cause: Option<String>,
    /// Whether the machine is being replaced because its host is in maintenance mode. The
    /// replacement is cancelled if the maintenance ends first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub for_maintenance: bool,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// `Ready`, which is true once the machine is healthy again, `RebootSent` and `Paused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// A reboot that was asked of Hetzner Cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct CloudReboot {
    /// The ID of the reboot's action in Hetzner Cloud. Absent if the reply was lost.
    #[serde(rename = "actionID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub action_id: Option<u64>,
}

/// A machine's remediation history, which outlives the remediation objects.
///
/// A move drops the machine's status, so this is also stored in
/// [`REMEDIATION_HISTORY`](crate::names::annotation::REMEDIATION_HISTORY).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemediationHistory {
    /// The UID of the remediation that rebooted the server, for as long as that remediation exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebooted_by: Option<String>,
    /// When a remediation last healed the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated_at: Option<Time>,
}

/// The phase of a remediation. The names are the same as in CAPH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Phase {
    /// There are reboots left.
    Running,
    /// The last reboot was sent, and the machine has time to recover.
    Waiting,
    /// The machine is healthy, and the MachineHealthCheck has not deleted the remediation yet.
    Succeeded,
    /// The machine's owner has been asked to replace it.
    #[serde(rename = "Deleting machine")]
    DeletingMachine,
    /// A phase that this version does not know. It counts as `Running`.
    #[serde(other)]
    Unknown,
}

/// What a health check has found, from the Machine's condition `HealthCheckSucceeded`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trigger {
    /// The reason of the Machine's `HealthCheckSucceeded` condition, or `Unreadable`.
    pub reason: String,
    /// The Node conditions that failed the health check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_conditions: Vec<UnhealthyCondition>,
    /// The Machine conditions that failed the health check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub machine_conditions: Vec<UnhealthyCondition>,
}

/// A condition type, with the status that counts as unhealthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct UnhealthyCondition {
    /// The condition's type.
    #[serde(rename = "type")]
    #[new(into)]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    #[new(into)]
    pub status: String,
}
