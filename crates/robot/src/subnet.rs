//! Subnets, with their traffic warnings and the MAC address that they are routed to.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use async_trait::async_trait;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::client::{Call, of_server};
use crate::ip::{MacAddress, TrafficWarnings};
use crate::wire::{any_prefix_len, lenient};
use crate::{Client, Error, ErrorCode, quota::Quota, server::ServerNumber, vswitch::VSwitchId};

/// The calls under `/subnet`. A subnet is identified by its network address.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait SubnetApi: Send + Sync {
    /// All subnets of the account, or those of the server with this main address.
    async fn list_subnets(&self, server: Option<Ipv4Addr>) -> Result<Vec<Subnet>, Error>;

    /// One subnet.
    async fn get_subnet(&self, net: IpAddr) -> Result<Subnet, Error>;

    /// Updates the traffic warning settings that are set in `change`.
    async fn set_subnet_traffic_warnings(
        &self,
        net: IpAddr,
        change: TrafficWarnings,
    ) -> Result<Subnet, Error>;

    /// The MAC address that the subnet is routed to, and the addresses that it can be routed to.
    async fn get_subnet_mac(&self, net: IpAddr) -> Result<SubnetMac, Error>;

    /// Routes the subnet to one of [`SubnetMac::choices`].
    async fn set_subnet_mac(&self, net: IpAddr, mac: MacAddress) -> Result<SubnetMac, Error>;

    /// Routes the subnet to the MAC address of the server's main address again.
    async fn reset_subnet_mac(&self, net: IpAddr) -> Result<SubnetMac, Error>;
}

#[async_trait]
impl SubnetApi for Client {
    async fn list_subnets(&self, server: Option<Ipv4Addr>) -> Result<Vec<Subnet>, Error> {
        let path = of_server("/subnet", server);
        self.list(Call::get(Quota::IpRead, &path), "subnet", ErrorCode::NotFound).await
    }

    async fn get_subnet(&self, net: IpAddr) -> Result<Subnet, Error> {
        self.object(Call::get(Quota::IpRead, &format!("/subnet/{net}")), "subnet").await
    }

    async fn set_subnet_traffic_warnings(
        &self,
        net: IpAddr,
        change: TrafficWarnings,
    ) -> Result<Subnet, Error> {
        let (path, form) = (format!("/subnet/{net}"), change.form());
        self.object(Call::post(Quota::IpWrite, &path, &form), "subnet").await
    }

    async fn get_subnet_mac(&self, net: IpAddr) -> Result<SubnetMac, Error> {
        self.object(Call::get(Quota::IpRead, &format!("/subnet/{net}/mac")), "mac").await
    }

    async fn set_subnet_mac(&self, net: IpAddr, mac: MacAddress) -> Result<SubnetMac, Error> {
        let (path, form) = (format!("/subnet/{net}/mac"), [("mac", mac.to_string())]);
        self.object(Call::put(Quota::MacWrite, &path, &form), "mac").await
    }

    async fn reset_subnet_mac(&self, net: IpAddr) -> Result<SubnetMac, Error> {
        self.object(Call::delete(Quota::MacWrite, &format!("/subnet/{net}/mac")), "mac").await
    }
}

/// A subnet.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Subnet {
    /// The network address.
    pub ip: IpAddr,
    /// The length of the prefix, in bits.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// Its gateway.
    #[serde(default, deserialize_with = "lenient")]
    pub gateway: Option<IpAddr>,
    /// The server that it belongs to.
    #[serde(rename = "server_number", default, deserialize_with = "lenient")]
    pub server: Option<ServerNumber>,
    /// That server's main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub server_ipv4: Option<Ipv4Addr>,
    /// The vSwitch that it belongs to.
    #[serde(rename = "vswitch_id", default, deserialize_with = "lenient")]
    pub vswitch: Option<VSwitchId>,
    /// Whether it is a failover subnet.
    #[serde(default, deserialize_with = "lenient")]
    pub failover: bool,
    /// Whether Hetzner has locked it.
    #[serde(default, deserialize_with = "lenient")]
    pub locked: bool,
    /// When Robot sends a warning about its traffic.
    #[serde(flatten)]
    pub traffic_warnings: TrafficWarnings,
}

impl Subnet {
    /// A subnet for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self {
            ip,
            prefix_len: None,
            gateway: None,
            server: None,
            server_ipv4: None,
            vswitch: None,
            failover: false,
            locked: false,
            traffic_warnings: TrafficWarnings::default(),
        }
    }
}

/// Where a subnet is routed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct SubnetMac {
    /// The network address.
    pub ip: IpAddr,
    /// The length of the prefix, in bits.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// The MAC address that it is routed to.
    #[serde(default, deserialize_with = "lenient")]
    pub mac: Option<MacAddress>,
    /// The server's addresses, each with the MAC address that it uses.
    #[serde(rename = "possible_mac", default, deserialize_with = "choices")]
    pub choices: BTreeMap<IpAddr, MacAddress>,
}

impl SubnetMac {
    /// A route for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self { ip, prefix_len: None, mac: None, choices: BTreeMap::new() }
    }
}

fn choices<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<IpAddr, MacAddress>, D::Error> {
    let entries: BTreeMap<String, Value> = lenient(from)?;
    let read = |(ip, mac): (String, Value)| Some((ip.parse().ok()?, mac.as_str()?.parse().ok()?));
    Ok(entries.into_iter().filter_map(read).collect())
}
