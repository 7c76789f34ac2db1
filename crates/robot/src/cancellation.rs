//! Ending the contract for a server, an address or a subnet.
//!
//! These calls count against [`Quota::ServerRead`] and [`Quota::ServerWrite`]. Cancelling what is
//! cancelled already, or withdrawing a cancellation that does not exist, gives [`Error::Conflict`].

use std::net::{IpAddr, Ipv4Addr};

use async_trait::async_trait;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;

use crate::wire::{any_prefix_len, items, lenient};
use crate::{Client, Error, client::Call, quota::Quota, server::ServerNumber};

/// The calls under `/server/{number}/cancellation`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait ServerCancellationApi: Send + Sync {
    /// Whether a server is cancelled, and when it can be.
    async fn get_server_cancellation(
        &self,
        number: ServerNumber,
    ) -> Result<ServerCancellation, Error>;

    /// Cancels a server. With [`CancellationDate::Immediately`] **it is gone at once, for good**.
    async fn cancel_server(
        &self,
        number: ServerNumber,
        request: &CancellationRequest,
    ) -> Result<ServerCancellation, Error>;

    /// Withdraws a cancellation that has not taken effect yet.
    async fn withdraw_server_cancellation(&self, number: ServerNumber) -> Result<(), Error>;
}

#[async_trait]
impl ServerCancellationApi for Client {
    async fn get_server_cancellation(
        &self,
        number: ServerNumber,
    ) -> Result<ServerCancellation, Error> {
        let path = format!("/server/{number}/cancellation");
        self.server_cancellation(Call::get(Quota::ServerRead, &path)).await
    }

    async fn cancel_server(
        &self,
        number: ServerNumber,
        request: &CancellationRequest,
    ) -> Result<ServerCancellation, Error> {
        let path = format!("/server/{number}/cancellation");
        let mut form = vec![request.date.field()];
        form.extend(request.reason.clone().map(|reason| ("cancellation_reason", reason)));
        // Robot requires this field where a reservation is possible, and always accepts `false`.
        form.push(("reserve_location", request.reserve_location.to_string()));
        self.server_cancellation(Call::post(Quota::ServerWrite, &path, &form)).await
    }

    async fn withdraw_server_cancellation(&self, number: ServerNumber) -> Result<(), Error> {
        self.empty(Call::delete(Quota::ServerWrite, &format!("/server/{number}/cancellation")))
            .await
    }
}

impl Client {
    async fn server_cancellation(&self, call: Call<'_>) -> Result<ServerCancellation, Error> {
        self.object(call, "cancellation").await.map(WireCancellation::into_cancellation)
    }
}

/// The calls under `/ip/{ip}/cancellation` and `/subnet/{net}/cancellation`.
///
/// An unknown subnet also gives [`ErrorCode::IpNotFound`](crate::ErrorCode::IpNotFound).
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait AddressCancellationApi: Send + Sync {
    /// Whether an address is cancelled, and when it can be.
    async fn get_ip_cancellation(&self, ip: IpAddr) -> Result<AddressCancellation, Error>;

    /// Cancels an address.
    async fn cancel_ip(
        &self,
        ip: IpAddr,
        date: CancellationDate,
    ) -> Result<AddressCancellation, Error>;

    /// Takes back the cancellation of an address.
    async fn withdraw_ip_cancellation(&self, ip: IpAddr) -> Result<AddressCancellation, Error>;

    /// Whether a subnet is cancelled, and when it can be.
    async fn get_subnet_cancellation(&self, net: IpAddr) -> Result<AddressCancellation, Error>;

    /// Cancels a subnet.
    async fn cancel_subnet(
        &self,
        net: IpAddr,
        date: CancellationDate,
    ) -> Result<AddressCancellation, Error>;

    /// Takes back the cancellation of a subnet.
    async fn withdraw_subnet_cancellation(&self, net: IpAddr)
    -> Result<AddressCancellation, Error>;
}

#[async_trait]
impl AddressCancellationApi for Client {
    async fn get_ip_cancellation(&self, ip: IpAddr) -> Result<AddressCancellation, Error> {
        self.object(Call::get(Quota::ServerRead, &format!("/ip/{ip}/cancellation")), "cancellation")
            .await
    }

    async fn cancel_ip(
        &self,
        ip: IpAddr,
        date: CancellationDate,
    ) -> Result<AddressCancellation, Error> {
        let (path, form) = (format!("/ip/{ip}/cancellation"), [date.field()]);
        self.object(Call::post(Quota::ServerWrite, &path, &form), "cancellation").await
    }

    async fn withdraw_ip_cancellation(&self, ip: IpAddr) -> Result<AddressCancellation, Error> {
        self.object(
            Call::delete(Quota::ServerWrite, &format!("/ip/{ip}/cancellation")),
            "cancellation",
        )
        .await
    }

    async fn get_subnet_cancellation(&self, net: IpAddr) -> Result<AddressCancellation, Error> {
        self.object(
            Call::get(Quota::ServerRead, &format!("/subnet/{net}/cancellation")),
            "cancellation",
        )
        .await
    }

    async fn cancel_subnet(
        &self,
        net: IpAddr,
        date: CancellationDate,
    ) -> Result<AddressCancellation, Error> {
        let (path, form) = (format!("/subnet/{net}/cancellation"), [date.field()]);
        self.object(Call::post(Quota::ServerWrite, &path, &form), "cancellation").await
    }

    async fn withdraw_subnet_cancellation(
        &self,
        net: IpAddr,
    ) -> Result<AddressCancellation, Error> {
        self.object(
            Call::delete(Quota::ServerWrite, &format!("/subnet/{net}/cancellation")),
            "cancellation",
        )
        .await
    }
}

/// When a contract ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancellationDate {
    /// Immediately. This cannot be undone.
    Immediately,
    /// On this day.
    On(Date),
}

impl CancellationDate {
    pub(crate) fn field(self) -> (&'static str, String) {
        let value = match self {
            Self::Immediately => "now".to_owned(),
            Self::On(date) => date.to_string(),
        };
        ("cancellation_date", value)
    }
}

/// How to cancel a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CancellationRequest {
    /// When the contract ends.
    pub date: CancellationDate,
    /// One of [`ServerCancellation::reason_choices`].
    pub reason: Option<String>,
    /// Keeps the server's place in the rack. Requires [`ServerCancellation::reservation_possible`].
    pub reserve_location: bool,
}

impl CancellationRequest {
    /// A request that gives no reason and reserves nothing.
    pub fn new(date: CancellationDate) -> Self {
        Self { date, reason: None, reserve_location: false }
    }
}

/// The state of a server's contract.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerCancellation {
    /// The server.
    pub number: ServerNumber,
    /// Its main IPv4 address.
    pub ipv4: Option<Ipv4Addr>,
    /// Its name in Robot.
    pub name: String,
    /// Whether it has been cancelled.
    pub cancelled: bool,
    /// When the contract ends, once cancelled.
    pub date: Option<Date>,
    /// The first day on which it can end.
    pub earliest_date: Option<Date>,
    /// The reason that was given, once cancelled.
    pub reason: Option<String>,
    /// The reasons to choose from, until the server is cancelled.
    pub reason_choices: Vec<String>,
    /// Whether its place in the rack can be kept.
    pub reservation_possible: bool,
    /// Whether its place in the rack is reserved.
    pub reserved: bool,
}

impl ServerCancellation {
    /// A contract for a mock to fill in.
    pub fn new(number: ServerNumber, cancelled: bool) -> Self {
        Self {
            number,
            ipv4: None,
            name: String::new(),
            cancelled,
            date: None,
            earliest_date: None,
            reason: None,
            reason_choices: Vec::new(),
            reservation_possible: false,
            reserved: false,
        }
    }
}

#[derive(Deserialize)]
struct WireCancellation {
    server_number: ServerNumber,
    #[serde(default, deserialize_with = "lenient")]
    server_ip: Option<Ipv4Addr>,
    #[serde(default, deserialize_with = "lenient")]
    server_name: String,
    cancelled: bool,
    #[serde(default, deserialize_with = "lenient")]
    cancellation_date: Option<Date>,
    #[serde(default, deserialize_with = "lenient")]
    earliest_cancellation_date: Option<Date>,
    /// The reason that was given, or an array of the reasons to choose from.
    #[serde(default)]
    cancellation_reason: Value,
    #[serde(default, deserialize_with = "lenient")]
    reservation_possible: bool,
    #[serde(alias = "reservation", default, deserialize_with = "lenient")]
    reserved: bool,
}

impl WireCancellation {
    fn into_cancellation(self) -> ServerCancellation {
        ServerCancellation {
            number: self.server_number,
            ipv4: self.server_ip,
            name: self.server_name,
            cancelled: self.cancelled,
            date: self.cancellation_date,
            earliest_date: self.earliest_cancellation_date,
            reason: self.cancellation_reason.as_str().map(String::from),
            reason_choices: items(self.cancellation_reason).unwrap_or_default(),
            reservation_possible: self.reservation_possible,
            reserved: self.reserved,
        }
    }
}

/// The state of the contract for an address or a subnet.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct AddressCancellation {
    /// The address, or the network address.
    pub ip: IpAddr,
    /// The length of a subnet's prefix, in bits.
    #[serde(rename = "mask", default, deserialize_with = "any_prefix_len")]
    pub prefix_len: Option<u8>,
    /// The server that it belongs to.
    #[serde(rename = "server_number", default, deserialize_with = "lenient")]
    pub server: Option<ServerNumber>,
    /// Whether it has been cancelled.
    pub cancelled: bool,
    /// When the contract ends, once cancelled.
    #[serde(
        rename = "cancellation_date",
        alias = "cancellation-date",
        default,
        deserialize_with = "lenient"
    )]
    pub date: Option<Date>,
    /// The first day on which it can end.
    #[serde(rename = "earliest_cancellation_date", default, deserialize_with = "lenient")]
    pub earliest_date: Option<Date>,
}

impl AddressCancellation {
    /// A contract for a mock to fill in.
    pub fn new(ip: IpAddr, cancelled: bool) -> Self {
        Self { ip, prefix_len: None, server: None, cancelled, date: None, earliest_date: None }
    }
}
