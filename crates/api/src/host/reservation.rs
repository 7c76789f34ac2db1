use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

/// Keeps a host that a machine has released for a successor of that machine.
///
/// It is stored in [`RESERVATION`](crate::names::annotation::RESERVATION).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reservation {
    /// The name of the Cluster whose control plane may claim the host. Empty if it is kept for a
    /// MachineDeployment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub control_plane_of: String,
    /// The name of the MachineDeployment whose machines may claim the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub machine_deployment: Option<String>,
    /// Whether the machine had `reuseHost`, so that its successor waits for the host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[new(default)]
    pub reuse: bool,
    /// When any machine may claim it again.
    pub until: Time,
}
