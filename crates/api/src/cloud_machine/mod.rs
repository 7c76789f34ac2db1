//! HCloudMachine and its template.

mod template;

use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::template::{
    CloudMachineTemplate, HCloudMachineTemplate, HCloudMachineTemplateSpec,
    HCloudMachineTemplateStatus, NodeInfo,
};
use crate::cluster::{CloudAction, CloudSshKey, Initialization};
use crate::host::Failure;
use crate::machine::Address;
use crate::remote::{PublicKey, Word};

/// The desired state of a Hetzner Cloud server.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HCloudMachine",
    doc = "The Hetzner Cloud server of a Cluster API Machine.",
    namespaced,
    shortname = "hcma",
    category = "cluster-api",
    status = "HCloudMachineStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = r".metadata.labels.cluster\.x-k8s\.io/cluster-name"
    ),
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Location", type_ = "string", json_path = ".status.failureDomain"),
    printcolumn(name = "ProviderID", type_ = "string", json_path = ".spec.providerID"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = "1",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HCloudMachineSpec {
    /// The provider ID, which matches the machine to its Node. The operator sets it once the server
    /// has its image.
    #[serde(rename = "providerID", default, skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    /// The server type, such as `cx23`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The name of an image, or the value of a snapshot's label `caph-image-name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_name: Option<String>,
    /// The URL of an image that is installed from the rescue system, as an alternative to
    /// `imageName`. Without `imageURLCommand`, it must be a whole disk.
    #[serde(rename = "imageURL", default, skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
    /// The SHA-256 digest of a whole-disk `imageURL`, as `sha256:<hex>`. A digest in an `oci://`
    /// URL does as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_checksum: Option<String>,
    /// The program that installs `imageURL`: a file name in the operator's
    /// `--image-url-command-dir`.
    #[serde(rename = "imageURLCommand", default, skip_serializing_if = "Option::is_none")]
    pub image_url_command: Option<String>,
    /// The SSH keys for root. If set, they replace the cluster's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ssh_keys: Vec<CloudSshKey>,
    /// The name of one of the HetznerCluster's placement groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement_group_name: Option<String>,
    /// Which public addresses the server gets. By default, both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_network: Option<PublicNetwork>,
}

/// Which public addresses a server gets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PublicNetwork {
    /// Whether the server gets a public IPv4 address. It always does if the cluster has no private
    /// network.
    #[serde(rename = "enableIPv4")]
    pub enable_ipv4: bool,
    /// Whether the server gets a public IPv6 network.
    #[serde(rename = "enableIPv6")]
    pub enable_ipv6: bool,
}

impl Default for PublicNetwork {
    fn default() -> Self {
        Self { enable_ipv4: true, enable_ipv6: true }
    }
}

/// The observed state of an HCloudMachine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HCloudMachineStatus {
    /// Tells Cluster API when the machine is provisioned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<Initialization>,
    /// The addresses of the server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
    /// The location of the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_domain: Option<String>,
    /// `OperatingSystemRunning` once the machine is provisioned. CAPH needs this after a migration
    /// back to it, or it would install the server again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_state: Option<String>,
    /// The install from `imageURL`, while it is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<ImageInstall>,
    /// The machine's actions in Hetzner Cloud that are under way, or have just failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cloud_actions: Vec<CloudAction>,
    /// Why creating or installing the server has failed for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// When the server was asked to shut down, for its deletion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutdown_at: Option<Time>,
    /// The UID of the remediation that rebooted the server, for as long as that remediation exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebooted_by: Option<String>,
    /// When a remediation last healed the machine. The remediation cooldown starts at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated_at: Option<Time>,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// `Ready`, `HCloudTokenAvailable`, `ServerCreated`, `ServerAvailable`, `NetworkReady` and
    /// `Paused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// An install from the rescue system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ImageInstall {
    /// When the install times out.
    pub deadline: Time,
    /// Since when the install has been blocked by something other than the server. The deadline is
    /// extended by that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub held_up_since: Option<Time>,
    /// The ID of the server.
    #[serde(rename = "serverID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    #[new(default)]
    pub server_id: Option<u64>,
    /// How many times the installer was asked to start.
    #[serde(default)]
    #[new(default)]
    pub starts: i32,
    /// Identifies the running rescue system, once it has answered over SSH.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub rescue: Option<RescuePin>,
}

/// Identifies one boot of the rescue system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RescuePin {
    /// The SSH host key that the rescue system first presented.
    #[schemars(with = "String")]
    pub host_key: PublicKey,
    /// The kernel's ID for the boot.
    #[serde(rename = "bootID")]
    #[schemars(with = "String")]
    pub boot_id: Word,
}
