//! What a server boots from the network next time.
//!
//! At most one boot option is active at a time, and activating it never restarts the server.

mod install;
mod keys;
mod rescue;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use self::install::WireInstallation;
pub use self::install::{Installation, LinuxApi, LinuxRequest, VncApi, VncRequest};
pub(crate) use self::rescue::WireRescue;
pub use self::rescue::{Rescue, RescueApi, RescueOs, RescueRequest};
#[cfg(feature = "mock")]
pub use self::{install::MockLinuxApi, install::MockVncApi, rescue::MockRescueApi};
use crate::wire::{self, lenient};
use crate::{Client, Error, client::Call, key::KeyType, quota::Quota, server::ServerNumber};

/// The call `/boot/{number}`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait BootApi: Send + Sync {
    /// Every boot option of a server, at the cost of one call.
    async fn get_boot(&self, number: ServerNumber) -> Result<Boot, Error>;
}

#[async_trait]
impl BootApi for Client {
    async fn get_boot(&self, number: ServerNumber) -> Result<Boot, Error> {
        let path = format!("/boot/{number}");
        let options: serde_json::Map<String, Value> =
            self.object(Call::get(Quota::BootRead, &path), "boot").await?;
        Ok(Boot::read(&options.into()))
    }
}

/// The boot options of a server. An option that Robot does not offer for the server is `None`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Boot {
    /// The rescue system.
    pub rescue: Option<Rescue>,
    /// The unattended installation of Linux.
    pub linux: Option<Installation>,
    /// The installation over VNC.
    pub vnc: Option<Installation>,
    /// The installation of Windows.
    pub windows: Option<Installation>,
    /// The installation of Plesk.
    pub plesk: Option<Installation>,
    /// The installation of cPanel.
    pub cpanel: Option<Installation>,
}

impl Boot {
    fn read(options: &Value) -> Self {
        let installation =
            |name| wire::inside(options, name).map(WireInstallation::into_installation);
        Self {
            rescue: wire::inside(options, "rescue").map(WireRescue::into_rescue),
            linux: installation("linux"),
            vnc: installation("vnc"),
            windows: installation("windows"),
            plesk: installation("plesk"),
            cpanel: installation("cpanel"),
        }
    }
}

/// An SSH host key of a booted system.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct HostKey {
    /// The fingerprint in Robot's format, which is undocumented. Observed forms are what OpenSSH
    /// prints after `SHA256:` for a rescue system, and MD5 in hex pairs for an order. Empty if the
    /// entry has no fingerprint.
    pub fingerprint: String,
    /// Its algorithm.
    #[serde(rename = "type", default, deserialize_with = "lenient")]
    pub kind: Option<KeyType>,
    /// Its size in bits.
    #[serde(rename = "size", default, deserialize_with = "lenient")]
    pub bits: Option<u32>,
}

impl HostKey {
    /// A host key for a mock to return.
    pub fn new(fingerprint: impl Into<String>) -> Self {
        Self { fingerprint: fingerprint.into(), kind: None, bits: None }
    }
}
