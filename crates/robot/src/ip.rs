//! Single addresses, with their traffic warnings and MAC addresses.

use std::net::{IpAddr, Ipv4Addr};

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};

use crate::client::{Call, NO_FORM, of_server};
pub use crate::mac::{InvalidMacAddress, MacAddress};
use crate::wire::{any_prefix_len, lenient};
use crate::{Client, Error, ErrorCode, quota::Quota, server::ServerNumber};

/// The calls under `/ip`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait IpApi: Send + Sync {
    /// All addresses of the account, or those of the server with this main address.
    async fn list_ips(&self, server: Option<Ipv4Addr>) -> Result<Vec<Ip>, Error>;

    /// One address, with its gateway.
    async fn get_ip(&self, ip: IpAddr) -> Result<Ip, Error>;

    /// Updates the traffic warning settings that are set in `change`.
    async fn set_ip_traffic_warnings(
        &self,
        ip: IpAddr,
        change: TrafficWarnings,
    ) -> Result<Ip, Error>;

    /// The separate MAC address. An address without one gives [`ErrorCode::MacNotFound`].
    async fn get_ip_mac(&self, ip: IpAddr) -> Result<MacAddress, Error>;

    /// Generates a separate MAC address, which a virtual machine needs.
    async fn create_ip_mac(&self, ip: IpAddr) -> Result<MacAddress, Error>;

    /// Removes the separate MAC address. Here [`ErrorCode::MacNotFound`] is an [`Error::Conflict`].
    async fn delete_ip_mac(&self, ip: IpAddr) -> Result<(), Error>;
}

#[async_trait]
impl IpApi for Client {
    async fn list_ips(&self, server: Option<Ipv4Addr>) -> Result<Vec<Ip>, Error> {
        let path = of_server("/ip", server);
        self.list(Call::get(Quota::IpRead, &path), "ip", ErrorCode::NotFound).await
    }

    async fn get_ip(&self, ip: IpAddr) -> Result<Ip, Error> {
        self.object(Call::get(Quota::IpRead, &format!("/ip/{ip}")), "ip").await
    }

    async fn set_ip_traffic_warnings(
        &self,
        ip: IpAddr,
        change: TrafficWarnings,
    ) -> Result<Ip, Error> {
        let (path, form) = (format!("/ip/{ip}"), change.form());
        self.object(Call::post(Quota::IpWrite, &path, &form), "ip").await
    }

    async fn get_ip_mac(&self, ip: IpAddr) -> Result<MacAddress, Error> {
        self.mac(Call::get(Quota::IpRead, &format!("/ip/{ip}/mac"))).await
    }

    async fn create_ip_mac(&self, ip: IpAddr) -> Result<MacAddress, Error> {
        self.mac(Call::put(Quota::MacWrite, &format!("/ip/{ip}/mac"), NO_FORM)).await
    }

    async fn delete_ip_mac(&self, ip: IpAddr) -> Result<(), Error> {
        let path = format!("/ip/{ip}/mac");
        self.object::<IgnoredAny>(Call::delete(Quota::MacWrite, &path), "mac").await.map(drop)
    }
}

impl Client {
    async fn mac(&self, call: Call<'_>) -> Result<MacAddress, Error> {
        #[derive(Deserialize)]
        struct Reply {
            mac: MacAddress,
        }
        self.object(call, "mac").await.map(|Reply { mac }| mac)
    }
}

/// A single address.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Ip {
    /// The address.
    pub ip: IpAddr,
    /// The server that it belongs to.
    #[serde(rename = "server_number", default, deserialize_with = "lenient")]
    pub server: Option<ServerNumber>,
    /// That server's main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub server_ipv4: Option<Ipv4Addr>,
    /// Whether Hetzner has locked it.
    #[serde(default, deserialize_with = "lenient")]
    pub locked: bool,
    /// Its own MAC address, if it does not use the server's.
    #[serde(default, deserialize_with = "lenient")]
    pub separate_mac: Option<MacAddress>,
    /// When Robot sends a warning about its traffic.
    #[serde(flatten)]
    pub traffic_warnings: TrafficWarnings,
    /// Its gateway. Not included in lists.
    #[serde(default, deserialize_with = "lenient")]
    pub gateway: Option<IpAddr>,
    /// The length of its network's prefix. Not included in lists.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// Its network's broadcast address. Not included in lists.
    #[serde(default, deserialize_with = "lenient")]
    pub broadcast: Option<IpAddr>,
}

impl Ip {
    /// An address for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self {
            ip,
            server: None,
            server_ipv4: None,
            locked: false,
            separate_mac: None,
            traffic_warnings: TrafficWarnings::default(),
            gateway: None,
            prefix_len: None,
            broadcast: None,
        }
    }
}

/// When Robot sends a warning about traffic. In an update, `None` keeps the current setting.
///
/// ```
/// let mut change = hetzner_robot::ip::TrafficWarnings::default();
/// change.enabled = Some(true);
/// change.daily_mb = Some(50_000);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct TrafficWarnings {
    /// Whether warnings are enabled.
    #[serde(rename = "traffic_warnings", default, deserialize_with = "lenient")]
    pub enabled: Option<bool>,
    /// The threshold for an hour, in MB.
    #[serde(rename = "traffic_hourly", default, deserialize_with = "lenient")]
    pub hourly_mb: Option<u64>,
    /// The threshold for a day, in MB.
    #[serde(rename = "traffic_daily", default, deserialize_with = "lenient")]
    pub daily_mb: Option<u64>,
    /// The threshold for a month, in GB.
    #[serde(rename = "traffic_monthly", default, deserialize_with = "lenient")]
    pub monthly_gb: Option<u64>,
}

impl TrafficWarnings {
    pub(crate) fn form(self) -> Vec<(&'static str, String)> {
        let fields = [
            ("traffic_warnings", self.enabled.map(|it| it.to_string())),
            ("traffic_hourly", self.hourly_mb.map(|it| it.to_string())),
            ("traffic_daily", self.daily_mb.map(|it| it.to_string())),
            ("traffic_monthly", self.monthly_gb.map(|it| it.to_string())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
