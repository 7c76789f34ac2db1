//! Addresses that can be routed to any server of the account.
//!
//! Switching an address to another server takes about a minute, and Robot responds only when it is
//! done. A switch therefore has [its own timeout](crate::Builder::failover_timeout), and does not
//! block the account's other calls. Credentials that have not yet worked are first checked by
//! reading the address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use serde::Deserialize;

use crate::{Client, Error, ErrorCode, client::Call};
use crate::{quota::Quota, server::ServerNumber, wire::lenient};

/// The calls under `/failover`. An IPv6 subnet is identified by its network address.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait FailoverApi: Send + Sync {
    /// All failover addresses of the account.
    async fn list_failovers(&self) -> Result<Vec<Failover>, Error>;

    /// One failover address.
    async fn get_failover(&self, ip: IpAddr) -> Result<Failover, Error>;

    /// Routes `ip` to the server whose main IPv4 address or IPv6 network address is `target`. Also
    /// succeeds if `ip` is already routed there. During another switch this gives
    /// [`ErrorCode::FailoverLocked`].
    async fn route_failover(&self, ip: IpAddr, target: IpAddr) -> Result<Failover, Error>;

    /// Removes the route of `ip`. Also succeeds if it has no route.
    async fn unroute_failover(&self, ip: IpAddr) -> Result<Failover, Error>;
}

#[async_trait]
impl FailoverApi for Client {
    async fn list_failovers(&self) -> Result<Vec<Failover>, Error> {
        self.list(Call::get(Quota::FailoverRead, "/failover"), "failover", ErrorCode::NotFound)
            .await
    }

    async fn get_failover(&self, ip: IpAddr) -> Result<Failover, Error> {
        self.object(Call::get(Quota::FailoverRead, &format!("/failover/{ip}")), "failover").await
    }

    async fn route_failover(&self, ip: IpAddr, target: IpAddr) -> Result<Failover, Error> {
        self.switch(ip, Some(target)).await
    }

    async fn unroute_failover(&self, ip: IpAddr) -> Result<Failover, Error> {
        self.switch(ip, None).await
    }
}

impl Client {
    async fn switch(&self, ip: IpAddr, target: Option<IpAddr>) -> Result<Failover, Error> {
        let path = format!("/failover/{ip}");
        let form = target.map(|target| [("active_server_ip", target.to_string())]);
        let write = match &form {
            Some(form) => Call::post(Quota::FailoverWrite, &path, form),
            None => Call::delete(Quota::FailoverWrite, &path),
        };
        match self.slow_object(write, Call::get(Quota::FailoverRead, &path), "failover").await {
            Err(error) if error.code() == Some(&ErrorCode::FailoverAlreadyRouted) => {
                let failover = self.get_failover(ip).await?;
                if failover.target == target { Ok(failover) } else { Err(error) }
            }
            result => result,
        }
    }
}

/// A failover address or subnet.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Failover {
    /// The address, or the network address.
    pub ip: IpAddr,
    /// The mask, such as `255.255.255.255` or `ffff:ffff:ffff:ffff::`.
    #[serde(default, deserialize_with = "lenient")]
    pub netmask: Option<IpAddr>,
    /// The server that owns it, wherever it is routed.
    #[serde(rename = "server_number", default, deserialize_with = "lenient")]
    pub server: Option<ServerNumber>,
    /// That server's main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub server_ipv4: Option<Ipv4Addr>,
    /// The network address of that server's main IPv6 subnet.
    #[serde(default, deserialize_with = "lenient")]
    pub server_ipv6_net: Option<Ipv6Addr>,
    /// The main address of the server that it is routed to.
    #[serde(rename = "active_server_ip", default, deserialize_with = "lenient")]
    pub target: Option<IpAddr>,
}

impl Failover {
    /// An address that is routed nowhere, for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self {
            ip,
            netmask: None,
            server: None,
            server_ipv4: None,
            server_ipv6_net: None,
            target: None,
        }
    }
}
