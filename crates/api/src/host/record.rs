use serde::{Deserialize, Serialize};

use super::{FailedBoots, Failure, Holder, Installation, Reboot};
use crate::hardware::HardwareDetails;

/// The part of a host's status that cannot be observed again without a reboot.
///
/// A move or a restore drops the status but keeps annotations, so this is mirrored into
/// [`RECORD`](crate::names::annotation::RECORD). Fields may be added, and none ever changes its
/// meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostRecord {
    /// The server that it is about, so that a copied manifest does not describe another one.
    #[serde(rename = "serverID")]
    pub server_id: u32,
    /// The server's main IPv4 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The server's IPv6 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The name in Robot that is known not to be another management cluster's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_server_name: Option<String>,
    /// The hardware.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_details: Option<HardwareDetails>,
    /// The install that has started on the disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<Installation>,
    /// The machine that the install is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// The boot into the installed system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Reboot>,
    /// Whether the server must reach the rescue system before it is free.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprovisioning: bool,
    /// Whether the server must be inspected anew once its annotation is removed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// The installs in a row whose system never came up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_boots: Option<FailedBoots>,
    /// Why work was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}
