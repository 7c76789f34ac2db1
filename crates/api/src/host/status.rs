use std::collections::BTreeMap;
use std::fmt;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PrivateAddress;
use super::{CleaningStatus, ResolvedRule};
use crate::hardware::HardwareDetails;
use crate::remote::{PublicKey, Word};
use crate::secret_ref::HetznerSecretRef;

/// The observed state of a host, and the operations in progress on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerBareMetalHostStatus {
    /// `inspecting`, `invalid`, `available`, `preparing`, `image-installing`, `ensure-provisioned`,
    /// `provisioned`, `deprovisioning`, `cleaning` or `retired`. Absent until an inspection starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub provisioning_state: Option<ProvisioningState>,
    /// The hardware, as last seen from the rescue system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_details: Option<HardwareDetails>,
    /// Its address on a vSwitch. It holds that until its installed system is known to have stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_address: Option<PrivateAddress>,
    /// The serial numbers of the disks that the hints stand for. While the hints are not valid, it
    /// keeps the last selection.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub root_disks: Vec<String>,
    /// What `spec.rootDeviceHints.rule` has been resolved to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_rule: Option<ResolvedRule>,
    /// The server's main IPv4 address, from Robot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The address `::2` of the server's IPv6 network, which Hetzner configures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The server's `bm-…` name in Robot, if it is known not to come from another management
    /// cluster. A server with any other `bm-…` name may be in use, and is not reset unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_server_name: Option<String>,
    /// The machine that uses the host. Unlike `spec.consumerRef`, applying a manifest cannot remove
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// Who the host is kept for: `MachineDeployment/<name>` or `ControlPlane/<Cluster's name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_for: Option<String>,
    /// The boot into the rescue system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue_boot: Option<RescueBoot>,
    /// The install that has started on the disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<Installation>,
    /// The boot into the installed system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Reboot>,
    /// The cleaning of the disks that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleaning: Option<CleaningStatus>,
    /// What the host waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    /// Since when a server that is being provisioned has not answered SSH.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<Time>,
    /// Consecutive installs whose system never booted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_boots: Option<FailedBoots>,
    /// Why the current inspection, install, release or cleaning has failed for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Why the host is retired, or will be when it is released. Applying a manifest cannot remove
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement_cause: Option<String>,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// The host's conditions. `Ready` summarizes the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// A host's lifecycle state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ProvisioningState {
    /// Its hardware is being read from the rescue system.
    Inspecting,
    /// It is free, but no machine may claim it.
    Invalid,
    /// A machine may claim it.
    Available,
    /// It is claimed, and nothing has been written yet.
    Preparing,
    /// The installer runs.
    ImageInstalling,
    /// The installed system boots for the first time.
    EnsureProvisioned,
    /// It runs its machine's system.
    Provisioned,
    /// It is on its way back into the rescue system and the pool.
    Deprovisioning,
    /// It is out of the pool until a person removes its annotation.
    Retired,
    /// It has been released, and its hinted disks are being cleaned.
    Cleaning = 10,
    /// A state that this version does not know. Such a host is left alone.
    #[serde(other)]
    Unknown = 9,
}

impl fmt::Display for ProvisioningState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Identifies a machine by name and UID, to tell it from a later one of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Holder {
    /// The name of the HetznerBareMetalMachine.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

/// A boot into the rescue system, with a temporary SSH key of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RescueBoot {
    /// `Arming`, `Booting` or `Reached`.
    #[schemars(with = "String")]
    #[new(value = "BootStage::Arming")]
    pub stage: BootStage,
    /// How many times the server was reset for this boot.
    #[new(default)]
    pub resets: i32,
    /// The MD5 fingerprint of the temporary key, for as long as Robot may hold it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub key_fingerprint: Option<String>,
    /// The Robot credentials for deleting the key, kept in case their cluster is deleted.
    pub credentials: HetznerSecretRef,
}

/// How far a boot into the rescue system has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BootStage {
    /// The server has yet to be reset.
    Arming,
    /// A reset may have been sent.
    Booting,
    /// The rescue system has answered, and its host key is pinned.
    Reached,
}

/// A boot into the installed system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Reboot {
    /// The kernel's boot ID from before the reboot, if it is known.
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot_id: Option<Word>,
    /// How many times the server was reset for this reboot.
    pub resets: i32,
}

/// One install on a host's disks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Installation {
    /// The install's ID. It is written to the installed system, to recognise that later.
    #[schemars(with = "String")]
    pub id: Word,
    /// The MD5 fingerprint of the SSH key for logging in to the installed system.
    pub os_key_fingerprint: String,
    /// How many times the installer was asked to start.
    #[new(default)]
    pub starts: i32,
    /// When the installer was last asked to start. Robot had renamed the server by two seconds later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub started_at: Option<Time>,
    /// Whether the installer has succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub finished: bool,
    /// Whether `imageURLCommand` does the install. That program need not write the install's ID.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub by_command: bool,
    /// The VLAN ID that the installed system uses on the cluster's vSwitch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    #[new(default)]
    pub vlan: Option<u16>,
    /// Whether the release of the host is past the `kubeadm reset` step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub node_is_reset: bool,
    /// The SSH host key of the installed system, once that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    #[new(default)]
    pub host_key: Option<PublicKey>,
}

/// Consecutive installs of the same image and disk layout whose system never booted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedBoots {
    /// A digest of the machines' `installImage`.
    pub image_digest: String,
    /// When the first of those machines was created.
    pub since: Time,
    /// The number of those installs.
    #[new(default)]
    pub count: i32,
}

/// A wait with a deadline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Wait {
    /// What the host is waiting for.
    #[serde(rename = "for")]
    pub subject: String,
    /// When the wait times out.
    pub until: Time,
    /// Since when an operator error has paused the wait. `until` is extended by that time.
    #[serde(rename = "suspendedAt", default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub suspended_at: Option<Time>,
}

/// Why an operation has failed for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Failure {
    /// The reason that the conditions show.
    pub reason: String,
    /// What went wrong.
    pub message: String,
}
