//! Restarting a server, and pressing its power button.

use std::net::{Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use serde::Deserialize;

use crate::wire::{lenient, network, words};
use crate::{Client, Error, ErrorCode, client::Call};
use crate::{open_enum::open_enum, quota::Quota, server::ServerNumber};

/// The calls under `/reset`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait ResetApi: Send + Sync {
    /// The options of every server that can be reset, without their power state.
    async fn list_reset_options(&self) -> Result<Vec<ResetOptions>, Error>;

    /// The options and the power state of one server.
    async fn get_reset_options(&self, number: ServerNumber) -> Result<ResetOptions, Error>;

    /// Resets a server. No reset is safe to repeat after [`Error::OutcomeUnknown`].
    async fn send_reset(&self, number: ServerNumber, kind: ResetType) -> Result<SentReset, Error>;
}

#[async_trait]
impl ResetApi for Client {
    async fn list_reset_options(&self) -> Result<Vec<ResetOptions>, Error> {
        self.list(Call::get(Quota::ResetRead, "/reset"), "reset", ErrorCode::NotFound).await
    }

    async fn get_reset_options(&self, number: ServerNumber) -> Result<ResetOptions, Error> {
        self.object(Call::get(Quota::ResetRead, &format!("/reset/{number}")), "reset").await
    }

    async fn send_reset(&self, number: ServerNumber, kind: ResetType) -> Result<SentReset, Error> {
        let (path, form) = (format!("/reset/{number}"), [("type", kind.as_str())]);
        self.object(Call::post(Quota::ResetWrite, &path, &form), "reset").await
    }
}

open_enum! {
    /// A way to reset a server. Which ones work differs from server to server.
    ResetType {
        /// Ctrl+Alt+Del.
        Software = "sw",
        /// The reset button: an unclean restart.
        Hardware = "hw",
        /// A short press of the power button. Shuts a running server down, or starts a stopped one.
        Power = "power",
        /// A long press of the power button. The server stays off.
        PowerLong = "power_long",
        /// A technician pulls the plug and puts it back.
        Manual = "man",
    }
}

open_enum! {
    /// Whether a server has power. It says nothing about its operating system.
    OperatingStatus {
        /// On.
        Running = "running",
        /// Off.
        ShutOff = "shut off",
        /// This server model does not report its power state.
        NotSupported = "not supported",
    }
}

/// How a server can be reset.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ResetOptions {
    /// The server.
    #[serde(rename = "server_number")]
    pub number: ServerNumber,
    /// Its main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet.
    #[serde(rename = "server_ipv6_net", default, deserialize_with = "network")]
    pub ipv6_net: Option<Ipv6Addr>,
    /// The resets that it supports.
    #[serde(rename = "type", default, deserialize_with = "words")]
    pub types: Vec<ResetType>,
    /// Its power state. Not included in lists.
    #[serde(default, deserialize_with = "lenient")]
    pub operating_status: Option<OperatingStatus>,
}

impl ResetOptions {
    /// Options for a mock to return.
    pub fn new(number: ServerNumber, types: Vec<ResetType>) -> Self {
        Self { number, ipv4: None, ipv6_net: None, types, operating_status: None }
    }
}

/// Robot's confirmation of a reset. It does not say that the server has come back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SentReset {
    /// The reset that Robot carried out.
    #[serde(rename = "type", deserialize_with = "lenient")]
    pub kind: Option<ResetType>,
    /// The power state, which may not reflect the reset yet.
    #[serde(deserialize_with = "lenient")]
    pub operating_status: Option<OperatingStatus>,
}
