use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

/// Reserves a host that a control plane machine has released for that machine's replacement.
///
/// It is stored in [`RESERVATION`](crate::names::annotation::RESERVATION).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reservation {
    /// The name of the Cluster whose control plane may claim the host.
    pub control_plane_of: String,
    /// When any machine may claim it again.
    pub until: Time,
}
