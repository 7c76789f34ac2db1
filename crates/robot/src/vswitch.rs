//! Private layer-2 networks between servers.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use async_trait::async_trait;
use serde::{Deserialize, Deserializer};

use crate::client::{Call, or_empty};
use crate::wire::{self, any_prefix_len, items, lenient};
use crate::{Client, Error, ErrorCode, cancellation::CancellationDate};
use crate::{id::numeric_id, open_enum::open_enum, quota::Quota, server::ServerNumber};

/// The calls under `/vswitch`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait VSwitchApi: Send + Sync {
    /// All vSwitches of the account, cancelled ones included.
    async fn list_vswitches(&self) -> Result<Vec<VSwitch>, Error>;

    /// One vSwitch, with what is attached to it.
    async fn get_vswitch(&self, id: VSwitchId) -> Result<VSwitchDetails, Error>;

    /// Makes a vSwitch without servers.
    async fn create_vswitch(&self, name: &str, vlan: Vlan) -> Result<VSwitchDetails, Error>;

    /// Sets the name and the VLAN.
    async fn update_vswitch(&self, id: VSwitchId, name: &str, vlan: Vlan) -> Result<(), Error>;

    /// Cancels a vSwitch. One that is cancelled already gives [`Error::Conflict`].
    async fn cancel_vswitch(&self, id: VSwitchId, date: CancellationDate) -> Result<(), Error>;

    /// Starts to attach servers, which are [`MemberStatus::Ready`] some time later.
    /// With no servers, nothing is sent.
    async fn add_vswitch_servers(
        &self,
        id: VSwitchId,
        servers: &[ServerNumber],
    ) -> Result<(), Error>;

    /// Starts to detach servers. With no servers, nothing is sent.
    async fn remove_vswitch_servers(
        &self,
        id: VSwitchId,
        servers: &[ServerNumber],
    ) -> Result<(), Error>;
}

#[async_trait]
impl VSwitchApi for Client {
    async fn list_vswitches(&self) -> Result<Vec<VSwitch>, Error> {
        let listed = self.call(Call::get(Quota::VSwitchRead, "/vswitch"), wire::bare_list).await;
        or_empty(listed, ErrorCode::NotFound)
    }

    async fn get_vswitch(&self, id: VSwitchId) -> Result<VSwitchDetails, Error> {
        self.call(Call::get(Quota::VSwitchRead, &format!("/vswitch/{id}")), details).await
    }

    async fn create_vswitch(&self, name: &str, vlan: Vlan) -> Result<VSwitchDetails, Error> {
        let form = [("name", name.to_owned()), ("vlan", vlan.to_string())];
        self.call(Call::post(Quota::VSwitchWrite, "/vswitch", &form), details).await
    }

    async fn update_vswitch(&self, id: VSwitchId, name: &str, vlan: Vlan) -> Result<(), Error> {
        let form = [("name", name.to_owned()), ("vlan", vlan.to_string())];
        self.empty(Call::post(Quota::VSwitchWrite, &format!("/vswitch/{id}"), &form)).await
    }

    async fn cancel_vswitch(&self, id: VSwitchId, date: CancellationDate) -> Result<(), Error> {
        let (path, form) = (format!("/vswitch/{id}"), [date.field()]);
        self.empty(Call::delete_with(Quota::VSwitchWrite, &path, &form)).await
    }

    async fn add_vswitch_servers(
        &self,
        id: VSwitchId,
        servers: &[ServerNumber],
    ) -> Result<(), Error> {
        if servers.is_empty() {
            return Ok(());
        }
        let (path, form) = (format!("/vswitch/{id}/server"), server_form(servers));
        self.empty(Call::post(Quota::VSwitchWrite, &path, &form)).await
    }

    async fn remove_vswitch_servers(
        &self,
        id: VSwitchId,
        servers: &[ServerNumber],
    ) -> Result<(), Error> {
        if servers.is_empty() {
            return Ok(());
        }
        let (path, form) = (format!("/vswitch/{id}/server"), server_form(servers));
        self.empty(Call::delete_with(Quota::VSwitchWrite, &path, &form)).await
    }
}

/// Unlike all other objects, a vSwitch comes without a wrapper.
fn details(body: &[u8]) -> Option<VSwitchDetails> {
    serde_json::from_slice(body).ok()
}

fn server_form(servers: &[ServerNumber]) -> Vec<(&'static str, String)> {
    servers.iter().map(|number| ("server[]", number.to_string())).collect()
}

numeric_id! {
    /// Robot's ID for a vSwitch.
    VSwitchId
}

const VLANS: RangeInclusive<u16> = 4000..=4091;

/// A VLAN ID that a vSwitch can have: 4000 to 4091.
///
/// ```
/// use hetzner_robot::vswitch::Vlan;
///
/// assert_eq!(Vlan::try_from(4091).map(u16::from), Ok(4091));
/// assert!(Vlan::try_from(3999).is_err() && Vlan::try_from(4092).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vlan(u16);

/// The number is not a [`Vlan`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the VLAN ID of a vSwitch is between {} and {}", VLANS.start(), VLANS.end())]
#[non_exhaustive]
pub struct InvalidVlan;

impl TryFrom<u16> for Vlan {
    type Error = InvalidVlan;

    fn try_from(id: u16) -> Result<Self, InvalidVlan> {
        if VLANS.contains(&id) { Ok(Self(id)) } else { Err(InvalidVlan) }
    }
}

impl From<Vlan> for u16 {
    fn from(vlan: Vlan) -> Self {
        vlan.0
    }
}

impl fmt::Display for Vlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A vSwitch as the list shows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct VSwitch {
    /// Its ID.
    pub id: VSwitchId,
    /// Its name.
    #[serde(default, deserialize_with = "lenient")]
    pub name: String,
    /// Its VLAN ID.
    #[serde(default, deserialize_with = "lenient")]
    pub vlan: Option<u16>,
    /// Whether it has been cancelled.
    #[serde(default, deserialize_with = "lenient")]
    pub cancelled: bool,
}

impl VSwitch {
    /// A vSwitch for a mock to fill in.
    pub fn new(id: VSwitchId) -> Self {
        Self { id, name: String::new(), vlan: None, cancelled: false }
    }
}

/// A vSwitch with what is attached to it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct VSwitchDetails {
    /// The fields that the list also returns.
    #[serde(flatten)]
    pub vswitch: VSwitch,
    /// Its servers.
    #[serde(rename = "server", default, deserialize_with = "items")]
    pub servers: Vec<Member>,
    /// Its public subnets.
    #[serde(rename = "subnet", default, deserialize_with = "items")]
    pub subnets: Vec<VSwitchSubnet>,
    /// The Hetzner Cloud networks that it is coupled to.
    #[serde(rename = "cloud_network", default, deserialize_with = "items")]
    pub cloud_networks: Vec<CloudNetwork>,
}

impl From<VSwitch> for VSwitchDetails {
    fn from(vswitch: VSwitch) -> Self {
        Self { vswitch, servers: Vec::new(), subnets: Vec::new(), cloud_networks: Vec::new() }
    }
}

/// A server on a vSwitch.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// The server.
    #[serde(rename = "server_number")]
    pub number: ServerNumber,
    /// Its main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet.
    #[serde(rename = "server_ipv6_net", default, deserialize_with = "lenient")]
    pub ipv6_net: Option<Ipv6Addr>,
    /// Whether it is attached yet.
    #[serde(default, deserialize_with = "member_status")]
    pub status: Option<MemberStatus>,
}

impl Member {
    /// A member for a mock to fill in.
    pub fn new(number: ServerNumber) -> Self {
        Self { number, ipv4: None, ipv6_net: None, status: None }
    }
}

open_enum! {
    /// The state of a server's attachment to a vSwitch.
    MemberStatus {
        /// Attached.
        Ready = "ready",
        /// Being attached or detached.
        InProcess = "in process",
        /// Robot could not attach it.
        Failed = "failed",
    }
}

/// Deserializes a status. Robot also spells [`MemberStatus::InProcess`] as `processing`.
fn member_status<'de, D: Deserializer<'de>>(from: D) -> Result<Option<MemberStatus>, D::Error> {
    let word: Option<String> = lenient(from)?;
    Ok(word.map(|word| match word.as_str() {
        "processing" => MemberStatus::InProcess,
        word => word.into(),
    }))
}

/// A public subnet of a vSwitch.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct VSwitchSubnet {
    /// The network address.
    pub ip: IpAddr,
    /// The length of the prefix, in bits.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// Its gateway.
    #[serde(default, deserialize_with = "lenient")]
    pub gateway: Option<IpAddr>,
}

impl VSwitchSubnet {
    /// A subnet for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self { ip, prefix_len: None, gateway: None }
    }
}

numeric_id! {
    /// Hetzner Cloud's ID for a network.
    CloudNetworkId
}

/// The subnet of a Hetzner Cloud network that a vSwitch is coupled to.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct CloudNetwork {
    /// The network.
    pub id: CloudNetworkId,
    /// The network address of the subnet.
    #[serde(default, deserialize_with = "lenient")]
    pub ip: Option<IpAddr>,
    /// The length of the prefix, in bits.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// Its gateway.
    #[serde(default, deserialize_with = "lenient")]
    pub gateway: Option<IpAddr>,
}

impl CloudNetwork {
    /// A network for a mock to fill in.
    pub fn new(id: CloudNetworkId) -> Self {
        Self { id, ip: None, prefix_len: None, gateway: None }
    }
}
