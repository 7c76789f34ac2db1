use std::net::Ipv4Addr;

use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The address that a host holds on a vSwitch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrivateAddress {
    /// The ID of the vSwitch.
    #[serde(rename = "vSwitchID")]
    #[schemars(with = "i64")]
    pub vswitch_id: u32,
    /// The address. It is absent until the pool has answered the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Ipv4Addr>,
    /// The name of the IPAddressClaim, if the address comes from a pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
}
