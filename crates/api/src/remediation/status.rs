use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::remote::Word;

/// How far a repair has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemediationStatus {
    /// `Running`, `Waiting` after the last reboot, `Succeeded` or `Deleting machine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub phase: Option<Phase>,
    /// The reboots so far.
    pub retry_count: i32,
    /// When the latest was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated: Option<Time>,
    /// Since when the next step has waited for other Nodes that are coming back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settling_since: Option<Time>,
    /// What the health check has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Whether the machine has been healthy since the request was made. From then on, a condition
    /// of the trigger counts only while the Node still reports it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_recovered: bool,
    /// The boot that was last asked over SSH to end. If it lasts, the next reboot is a reset.
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot_id: Option<Word>,
    /// The latest reboot of a cloud server, until Hetzner Cloud has said what came of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_reboot: Option<CloudReboot>,
    /// Why Hetzner has refused the latest reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_error: Option<String>,
    /// Why the host is retired, if the machine is being replaced and it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement_cause: Option<String>,
    /// Whether the machine is being replaced for its host's maintenance. That is called off if the
    /// maintenance ends first.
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
    /// The ID of its action, unless the reply was lost.
    #[serde(rename = "actionID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub action_id: Option<u64>,
}

/// What a machine remembers of its remediations, which the health check deletes.
///
/// A move drops the machine's status, so this is also stored in
/// [`REMEDIATION_HISTORY`](crate::names::annotation::REMEDIATION_HISTORY).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemediationHistory {
    /// The UID of the remediation that has rebooted the server, until it is withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebooted_by: Option<String>,
    /// When a remediation last healed the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated_at: Option<Time>,
}

/// The phases are CAPH's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Phase {
    /// There are reboots left.
    Running,
    /// The last reboot is given its time.
    Waiting,
    /// The machine is healthy, and the health check has yet to withdraw its request.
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
    /// That condition's reason, or `Unreadable`.
    pub reason: String,
    /// The conditions of the Node that it names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_conditions: Vec<UnhealthyCondition>,
    /// The conditions of the Machine that it names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub machine_conditions: Vec<UnhealthyCondition>,
}

/// A condition in the status that counts as unhealthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct UnhealthyCondition {
    /// Its type.
    #[serde(rename = "type")]
    #[new(into)]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    #[new(into)]
    pub status: String,
}
