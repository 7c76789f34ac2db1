//! The servers of an account.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use jiff::civil::Date;
use serde::Deserialize;

use crate::id::numeric_id;
use crate::wire::{items, lenient, network, prefix_len};
use crate::{Client, Error, ErrorCode, client::Call, open_enum::open_enum, quota::Quota};

/// The calls under `/server`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait ServerApi: Send + Sync {
    /// All servers of the account. An entry without a readable number is left out.
    async fn list_servers(&self) -> Result<Vec<Server>, Error>;

    /// One server, with its features.
    async fn get_server(&self, number: ServerNumber) -> Result<ServerDetails, Error>;

    /// Sets the name that Robot shows. The server's own host name does not change.
    async fn rename_server(&self, number: ServerNumber, name: &str)
    -> Result<ServerDetails, Error>;
}

#[async_trait]
impl ServerApi for Client {
    async fn list_servers(&self) -> Result<Vec<Server>, Error> {
        let call = Call::get(Quota::ServerRead, "/server");
        self.list(call, "server", ErrorCode::ServerNotFound).await
    }

    async fn get_server(&self, number: ServerNumber) -> Result<ServerDetails, Error> {
        self.object(Call::get(Quota::ServerRead, &format!("/server/{number}")), "server").await
    }

    async fn rename_server(
        &self,
        number: ServerNumber,
        name: &str,
    ) -> Result<ServerDetails, Error> {
        let (path, form) = (format!("/server/{number}"), [("server_name", name)]);
        self.object(Call::post(Quota::ServerWrite, &path, &form), "server").await
    }
}

numeric_id! {
    /// Robot's ID for a server.
    ServerNumber
}

/// A server as the list shows it. Text that Robot leaves out is empty.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Server {
    /// Its number.
    #[serde(rename = "server_number")]
    pub number: ServerNumber,
    /// Its name in Robot, empty until it is given one.
    #[serde(rename = "server_name", default, deserialize_with = "lenient")]
    pub name: String,
    /// Its main IPv4 address. IPv6-only servers and colocation entries have none.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet, which is not an address of the server.
    #[serde(rename = "server_ipv6_net", default, deserialize_with = "network")]
    pub ipv6_net: Option<Ipv6Addr>,
    /// The model, such as `AX42`.
    #[serde(default, deserialize_with = "lenient")]
    pub product: String,
    /// Its data center, such as `FSN1-DC14`.
    #[serde(rename = "dc", default, deserialize_with = "lenient")]
    pub datacenter: String,
    /// The included traffic, such as `10 TB` or `unlimited`.
    #[serde(default, deserialize_with = "lenient")]
    pub traffic: String,
    /// Whether it has been delivered.
    #[serde(default, deserialize_with = "lenient")]
    pub status: Option<ServerStatus>,
    /// Whether its contract has been cancelled.
    #[serde(default, deserialize_with = "lenient")]
    pub cancelled: bool,
    /// The last day that is paid for.
    #[serde(default, deserialize_with = "lenient")]
    pub paid_until: Option<Date>,
    /// Its single addresses.
    #[serde(rename = "ip", default, deserialize_with = "items")]
    pub ips: Vec<IpAddr>,
    /// Its subnets.
    #[serde(rename = "subnet", default, deserialize_with = "items")]
    pub subnets: Vec<ServerSubnet>,
}

impl Server {
    /// A server with nothing but a number, for a mock to fill in.
    pub fn new(number: ServerNumber) -> Self {
        Self {
            number,
            name: String::new(),
            ipv4: None,
            ipv6_net: None,
            product: String::new(),
            datacenter: String::new(),
            traffic: String::new(),
            status: None,
            cancelled: false,
            paid_until: None,
            ips: Vec::new(),
            subnets: Vec::new(),
        }
    }
}

open_enum! {
    /// The state of a server's order, not of its power.
    ServerStatus {
        /// Delivered.
        Ready = "ready",
        /// Being set up.
        InProcess = "in process",
    }
}

/// A subnet that is routed to a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ServerSubnet {
    /// The network address.
    pub ip: IpAddr,
    /// The length of the prefix, in bits.
    #[serde(rename = "mask", deserialize_with = "prefix_len")]
    pub prefix_len: u8,
}

impl ServerSubnet {
    /// A subnet for a mock to return.
    pub fn new(ip: IpAddr, prefix_len: u8) -> Self {
        Self { ip, prefix_len }
    }
}

/// A server, with the extra fields that Robot returns only for a single server.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ServerDetails {
    /// The fields that the list also returns.
    #[serde(flatten)]
    pub server: Server,
    /// What it supports.
    #[serde(flatten)]
    pub features: Features,
    /// The ID of the Storage Box that belongs to it.
    #[serde(default, deserialize_with = "lenient")]
    pub linked_storagebox: Option<u64>,
}

impl From<Server> for ServerDetails {
    fn from(server: Server) -> Self {
        Self { server, features: Features::default(), linked_storagebox: None }
    }
}

/// What Robot offers for a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Features {
    /// Resets.
    #[serde(deserialize_with = "lenient")]
    pub reset: bool,
    /// The rescue system.
    #[serde(deserialize_with = "lenient")]
    pub rescue: bool,
    /// Installation over VNC.
    #[serde(deserialize_with = "lenient")]
    pub vnc: bool,
    /// Installation of Windows.
    #[serde(deserialize_with = "lenient")]
    pub windows: bool,
    /// Installation of Plesk.
    #[serde(deserialize_with = "lenient")]
    pub plesk: bool,
    /// Installation of cPanel.
    #[serde(deserialize_with = "lenient")]
    pub cpanel: bool,
    /// Wake-on-LAN.
    #[serde(deserialize_with = "lenient")]
    pub wol: bool,
    /// Changing disks while it runs.
    #[serde(deserialize_with = "lenient")]
    pub hot_swap: bool,
}
