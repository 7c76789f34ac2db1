//! Wake-on-LAN.

use std::net::{Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use serde::Deserialize;

use crate::client::{Call, NO_FORM};
use crate::{Client, Error, quota::Quota, server::ServerNumber, wire::lenient};

/// The calls under `/wol`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait WolApi: Send + Sync {
    /// Checks that a server can be woken. One that cannot gives
    /// [`ErrorCode::WolNotAvailable`](crate::ErrorCode::WolNotAvailable).
    async fn get_wol(&self, number: ServerNumber) -> Result<Wol, Error>;

    /// Sends the packet, which is no proof that the server wakes.
    async fn send_wol(&self, number: ServerNumber) -> Result<Wol, Error>;
}

#[async_trait]
impl WolApi for Client {
    async fn get_wol(&self, number: ServerNumber) -> Result<Wol, Error> {
        self.object(Call::get(Quota::WolRead, &format!("/wol/{number}")), "wol").await
    }

    async fn send_wol(&self, number: ServerNumber) -> Result<Wol, Error> {
        self.object(Call::post(Quota::WolWrite, &format!("/wol/{number}"), NO_FORM), "wol").await
    }
}

/// A server that can be woken.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Wol {
    /// The server.
    #[serde(rename = "server_number")]
    pub number: ServerNumber,
    /// Its main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet.
    #[serde(rename = "server_ipv6_net", default, deserialize_with = "lenient")]
    pub ipv6_net: Option<Ipv6Addr>,
}

impl Wol {
    /// A server for a mock to return.
    pub fn new(number: ServerNumber) -> Self {
        Self { number, ipv4: None, ipv6_net: None }
    }
}
