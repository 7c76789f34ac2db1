//! Reverse DNS.

use std::net::{IpAddr, Ipv4Addr};

use async_trait::async_trait;
use serde::Deserialize;

use crate::client::{Call, of_server};
use crate::{Client, Error, ErrorCode, quota::Quota, wire::lenient};

/// The calls under `/rdns`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait RdnsApi: Send + Sync {
    /// All records of the account, or those of the server with this main address.
    async fn list_rdns(&self, server: Option<Ipv4Addr>) -> Result<Vec<Rdns>, Error>;

    /// One record. An address without one gives [`ErrorCode::RdnsNotFound`].
    async fn get_rdns(&self, ip: IpAddr) -> Result<Rdns, Error>;

    /// Adds a record. An address that has one gives [`ErrorCode::RdnsAlreadyExists`].
    async fn create_rdns(&self, ip: IpAddr, ptr: &str) -> Result<Rdns, Error>;

    /// Adds or replaces a record.
    async fn set_rdns(&self, ip: IpAddr, ptr: &str) -> Result<Rdns, Error>;

    /// Removes a record.
    async fn delete_rdns(&self, ip: IpAddr) -> Result<(), Error>;
}

#[async_trait]
impl RdnsApi for Client {
    async fn list_rdns(&self, server: Option<Ipv4Addr>) -> Result<Vec<Rdns>, Error> {
        let path = of_server("/rdns", server);
        self.list(Call::get(Quota::RdnsRead, &path), "rdns", ErrorCode::NotFound).await
    }

    async fn get_rdns(&self, ip: IpAddr) -> Result<Rdns, Error> {
        self.object(Call::get(Quota::RdnsRead, &format!("/rdns/{ip}")), "rdns").await
    }

    async fn create_rdns(&self, ip: IpAddr, ptr: &str) -> Result<Rdns, Error> {
        let (path, form) = (format!("/rdns/{ip}"), [("ptr", ptr)]);
        self.object(Call::put(Quota::RdnsWrite, &path, &form), "rdns").await
    }

    async fn set_rdns(&self, ip: IpAddr, ptr: &str) -> Result<Rdns, Error> {
        let (path, form) = (format!("/rdns/{ip}"), [("ptr", ptr)]);
        self.object(Call::post(Quota::RdnsWrite, &path, &form), "rdns").await
    }

    async fn delete_rdns(&self, ip: IpAddr) -> Result<(), Error> {
        self.empty(Call::delete(Quota::RdnsWrite, &format!("/rdns/{ip}"))).await
    }
}

/// A PTR record.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Rdns {
    /// The address.
    pub ip: IpAddr,
    /// Its host name. Lists sometimes omit it even though [`RdnsApi::get_rdns`] may return it.
    #[serde(default, deserialize_with = "lenient")]
    pub ptr: Option<String>,
}

impl Rdns {
    /// A record for a mock to fill in.
    pub fn new(ip: IpAddr) -> Self {
        Self { ip, ptr: None }
    }
}
