use std::collections::BTreeMap;
use std::fmt;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hardware::HardwareDetails;
use crate::remote::{PublicKey, Word};
use crate::secret_ref::HetznerSecretRef;

/// What is known of a host, and what is under way on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerBareMetalHostStatus {
    /// `inspecting`, `invalid`, `available`, `preparing`, `image-installing`, `ensure-provisioned`,
    /// `provisioned`, `deprovisioning` or `retired`. Absent until an inspection starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub provisioning_state: Option<ProvisioningState>,
    /// The hardware, as last seen from the rescue system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_details: Option<HardwareDetails>,
    /// The server's main IPv4 address, from Robot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The address `::2` of the server's IPv6 network, which Hetzner configures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The `bm-…` name in Robot that is known not to be another management cluster's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_server_name: Option<String>,
    /// The machine that the host serves. Unlike `spec.consumerRef`, no manifest can remove it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// The boot into the rescue system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue_boot: Option<RescueBoot>,
    /// The install that has started on the disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<Installation>,
    /// The boot into the installed system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Reboot>,
    /// What the host waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    /// Since when a server that is being provisioned has not answered SSH.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<Time>,
    /// The installs in a row whose system never came up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_boots: Option<FailedBoots>,
    /// Why the work of the current state was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Why the host is retired, or will be at its release. No manifest can remove it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement_cause: Option<String>,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// `Ready` sums up the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// Where a host is in its life.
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
    /// A state that this version does not know. Such a host is left alone.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for ProvisioningState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One machine, and not a later one of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Holder {
    /// The name of the HetznerBareMetalMachine.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

/// A boot into the rescue system, with a key made for it alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RescueBoot {
    /// `Arming`, `Booting` or `Reached`.
    #[schemars(with = "String")]
    #[new(value = "BootStage::Arming")]
    pub stage: BootStage,
    /// How often the server was reset for this boot.
    #[new(default)]
    pub resets: i32,
    /// The MD5 fingerprint of the temporary key, for as long as Robot may hold it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub key_fingerprint: Option<String>,
    /// The credentials that can remove the key, even if their cluster is gone.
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
    /// The boot that is to end, if that is known.
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot_id: Option<Word>,
    /// How often the server was reset for it.
    pub resets: i32,
}

/// One install on a host's disks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Installation {
    /// The marker by which the installed system is recognised.
    #[schemars(with = "String")]
    pub id: Word,
    /// The MD5 fingerprint of the key that the installed system admits.
    pub os_key_fingerprint: String,
    /// How often the installer was asked to start.
    #[new(default)]
    pub starts: i32,
    /// When it was first asked. By then the server was in the rescue system, under its new name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub started_at: Option<Time>,
    /// Whether the installer has succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub finished: bool,
    /// Whether a program of the user's installs. That need not leave the marker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub by_command: bool,
    /// Whether a release is past `kubeadm reset`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub node_is_reset: bool,
    /// The SSH host key of the installed system, once that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    #[new(default)]
    pub host_key: Option<PublicKey>,
}

/// Installs in a row, of one image and layout, whose system never came up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedBoots {
    /// A digest of the machines' `installImage`.
    pub image_digest: String,
    /// When the first of those machines was created.
    pub since: Time,
    /// How many there were.
    #[new(default)]
    pub count: i32,
}

/// A wait with a deadline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Wait {
    /// What is awaited.
    #[serde(rename = "for")]
    pub subject: String,
    /// When the wait ends.
    pub until: Time,
    /// Since when a fault of the operator's has stopped the clock. The end moves by that much.
    #[serde(rename = "suspendedAt", default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub suspended_at: Option<Time>,
}

/// Why work was given up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Failure {
    /// The reason that the conditions show.
    pub reason: String,
    /// What went wrong.
    pub message: String,
}
