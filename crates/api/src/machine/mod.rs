//! HetznerBareMetalMachine and its template.

mod install_image;
mod template;

use std::collections::BTreeMap;

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::install_image::{BtrfsDefinition, Image, InstallImage, LogicalVolume, Partition};
pub use self::template::{
    HetznerBareMetalMachineTemplate, HetznerBareMetalMachineTemplateSpec, MachineTemplate,
    MachineTemplateStatus, MachineTemplateWithStatus, MachineTemplateWithStatusSpec,
};
use crate::cluster::Initialization;
use crate::secret_ref::SshSecretRef;
pub use crate::template_metadata::TemplateMetadata;

/// Which host a machine wants, and what to install on it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalMachine",
    doc = "The dedicated server of a Cluster API Machine. It claims a host and installs it.",
    namespaced,
    shortname = "hbmm",
    category = "cluster-api",
    status = "HetznerBareMetalMachineStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = r".metadata.labels.cluster\.x-k8s\.io/cluster-name"
    ),
    printcolumn(
        name = "Host",
        type_ = "string",
        json_path = r".metadata.annotations.infrastructure\.cluster\.x-k8s\.io/HetznerBareMetalHost"
    ),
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
pub struct HetznerBareMetalMachineSpec {
    /// The provider ID, which matches the machine to its Node. The operator sets it once the host
    /// is provisioned.
    #[serde(rename = "providerID", default, skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    /// Selects the hosts that the machine may claim. By default, any host in the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_selector: Option<HostSelector>,
    /// How the Machine's `failureDomain` limits the choice of a host. The default is `Prefer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // Not nullable, so that the API server drops an empty value instead of refusing it.
    #[schemars(with = "FailureDomainPolicy")]
    pub failure_domain_policy: Option<FailureDomainPolicy>,
    /// When the machine is deleted, keep its host for a successor of the same MachineDeployment or
    /// control plane. That successor waits for the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse_host: Option<bool>,
    /// What to install.
    pub install_image: InstallImage,
    /// How to log in to the installed system. A machine cannot be provisioned without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssh_spec: Option<SshSpec>,
    /// Install even if the disk check fails, and report the failure as a Warning event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_check_disk: Option<bool>,
}

/// How a Machine's `failureDomain`, a location or a datacenter, limits the choice of a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum FailureDomainPolicy {
    /// A host elsewhere is claimed if the failure domain has no free one.
    #[default]
    Prefer,
    /// Only a host in the failure domain is claimed.
    Require,
}

/// Selects hosts by their labels. All of its parts must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostSelector {
    /// Labels that the host must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Label requirements that the host must meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LabelRequirement {
    /// The label's key.
    pub key: String,
    /// `in`, `notin`, `exists`, `doesnotexist`, `!`, `=`, `==`, `!=`, `gt` or `lt`, in any case.
    pub operator: String,
    /// What to compare the label's value with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// How to log in to the installed system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SshSpec {
    /// The Secret with the SSH key pair for logging in as root.
    pub secret_ref: SshSecretRef,
    /// The port of the installed system's SSH server.
    #[serde(default = "ssh_port")]
    pub port_after_install_image: i32,
    /// Accepted for CAPH's manifests, and ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_after_cloud_init: Option<i32>,
    /// Never log in to the installed system. Its first boot is then not checked, except for the
    /// port of a whole-disk image, and `kubeadm reset` is not run when the host is released.
    #[serde(rename = "noSSHAfterInstallImage", default, skip_serializing_if = "Option::is_none")]
    pub no_ssh_after_install_image: Option<bool>,
}

fn ssh_port() -> i32 {
    22
}

/// The observed state of a HetznerBareMetalMachine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerBareMetalMachineStatus {
    /// Tells Cluster API when the machine is provisioned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<Initialization>,
    /// The addresses and names of the server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
    /// The UID of the remediation that rebooted the server, for as long as that remediation exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebooted_by: Option<String>,
    /// When a remediation last healed the machine. The remediation cooldown starts at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_remediated_at: Option<Time>,
    /// When each of the operator's timers was last started, by the timer's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// `Ready`, `HostAssociated`, `ServerAvailable`, `NodeMatched`, `ReplacementRequested` and
    /// `Paused`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::schema::conditions")]
    pub conditions: Vec<Condition>,
}

/// An address or a name of a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Address {
    /// `ExternalIP`, `InternalIP`, `Hostname` or `InternalDNS`.
    #[serde(rename = "type")]
    #[new(into)]
    pub type_: String,
    /// The address or name.
    #[new(into)]
    pub address: String,
}
