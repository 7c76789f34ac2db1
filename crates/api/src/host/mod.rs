//! HetznerBareMetalHost.

mod address;
mod cleaning;
mod hints;
#[doc(hidden)]
pub mod phase;
mod record;
mod reservation;
mod status;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::address::PrivateAddress;
pub use self::cleaning::{Cleaning, CleaningJob, CleaningStatus};
pub use self::hints::{DiskRule, RaidHints, ResolvedRule, RootDeviceHints};
pub use self::record::HostRecord;
pub use self::reservation::Reservation;
pub use self::status::{
    BootStage, FailedBoots, Failure, HetznerBareMetalHostStatus, Holder, Installation,
    ProvisioningState, Reboot, RescueBoot, Wait,
};

/// Which server a host is, and which of its disks may be erased.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "infrastructure.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "HetznerBareMetalHost",
    doc = "One dedicated server in the pool. Creating it reboots the server, to inspect it.",
    namespaced,
    shortname = "hbmh",
    status = "HetznerBareMetalHostStatus",
    derive = "PartialEq",
    // A free host has no owner, and would otherwise be left behind by `clusterctl move`.
    label("clusterctl.cluster.x-k8s.io/move-hierarchy", ""),
    printcolumn(name = "Server", type_ = "integer", json_path = ".spec.serverID"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.provisioningState"),
    printcolumn(name = "Machine", type_ = "string", json_path = ".spec.consumerRef.name"),
    printcolumn(name = "IPv4", type_ = "string", json_path = ".status.ipv4"),
    printcolumn(
        name = "Threads",
        type_ = "integer",
        json_path = ".status.hardwareDetails.cpu.threads"
    ),
    printcolumn(name = "RAM", type_ = "integer", json_path = ".status.hardwareDetails.ramGB"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Datacenter",
        type_ = "string",
        json_path = r".metadata.labels.hetznerbaremetalhost\.infrastructure\.cluster\.x-k8s\.io/datacenter"
    ),
    printcolumn(name = "Reserved", type_ = "string", json_path = ".status.reservedFor"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = "1",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerBareMetalHostSpec {
    /// The server's number in Robot.
    #[serde(rename = "serverID")]
    #[schemars(with = "i64", range(min = 1, max = u32::MAX))]
    #[schemars(extend("x-kubernetes-validations" = [
        { "rule": "self == oldSelf", "message": "serverID cannot be changed" }
    ]))]
    pub server_id: u32,
    /// The disks to install on. An install erases them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_device_hints: Option<RootDeviceHints>,
    /// What a release does to the hinted disks: `None` (the default), `Quick` or `Erase`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // Not nullable, so that the API server drops an empty value instead of refusing it.
    #[schemars(with = "Cleaning")]
    pub cleaning: Option<Cleaning>,
    /// Stops the host from being claimed or rebooted. A machine that runs on it is replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maintenance_mode: Option<bool>,
    /// Addresses that the bootstrap data gives the server. Its kubelet's serving
    /// certificate may name them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub additional_addresses: Vec<String>,
    /// Its fixed IPv4 address on its cluster's vSwitch. A change applies at the next install.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub private_address: Option<String>,
    /// Free text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The machine that has claimed the host. Written by the operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumer_ref: Option<ObjectReference>,
    /// The state that CAPH stored for the host. It is read once during a migration, and removed
    /// when the host is next released.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::any_object")]
    pub status: Option<serde_json::Value>,
}
