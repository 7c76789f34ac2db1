//! Robot's installers.

use std::net::{Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::HostKey;
use super::keys::{authorized_keys, host_keys};
use crate::key::{Fingerprint, Key};
use crate::wire::{items, lenient};
use crate::{Client, Error, Password, client::Call, quota::Quota, server::ServerNumber};

/// The calls under `/boot/{number}/linux`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait LinuxApi: Send + Sync {
    /// Returns the active installation, or the available choices if none is active.
    async fn get_linux(&self, number: ServerNumber) -> Result<Installation, Error>;

    /// Activates an installation: **the next boot erases the disks** without confirmation.
    async fn activate_linux(
        &self,
        number: ServerNumber,
        request: &LinuxRequest,
    ) -> Result<Installation, Error>;

    /// Deactivates the installation.
    async fn deactivate_linux(&self, number: ServerNumber) -> Result<Installation, Error>;

    /// The latest activation. A server that never had one gives [`Error::NotFound`].
    async fn last_linux(&self, number: ServerNumber) -> Result<Installation, Error>;
}

#[async_trait]
impl LinuxApi for Client {
    async fn get_linux(&self, number: ServerNumber) -> Result<Installation, Error> {
        self.installation(Call::get(Quota::BootRead, &format!("/boot/{number}/linux")), "linux")
            .await
    }

    async fn activate_linux(
        &self,
        number: ServerNumber,
        request: &LinuxRequest,
    ) -> Result<Installation, Error> {
        let path = format!("/boot/{number}/linux");
        let mut form =
            vec![("dist", request.distribution.clone()), ("lang", request.language.clone())];
        form.extend(
            request.authorized_keys.iter().map(|key| ("authorized_key[]", key.to_string())),
        );
        self.installation(Call::post(Quota::BootWrite, &path, &form), "linux").await
    }

    async fn deactivate_linux(&self, number: ServerNumber) -> Result<Installation, Error> {
        self.installation(Call::delete(Quota::BootWrite, &format!("/boot/{number}/linux")), "linux")
            .await
    }

    async fn last_linux(&self, number: ServerNumber) -> Result<Installation, Error> {
        self.installation(
            Call::get(Quota::BootRead, &format!("/boot/{number}/linux/last")),
            "linux",
        )
        .await
    }
}

/// The calls under `/boot/{number}/vnc`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait VncApi: Send + Sync {
    /// Returns the active installer, or the available choices if none is active.
    async fn get_vnc(&self, number: ServerNumber) -> Result<Installation, Error>;

    /// Activates an installer that a person operates over VNC.
    async fn activate_vnc(
        &self,
        number: ServerNumber,
        request: &VncRequest,
    ) -> Result<Installation, Error>;

    /// Deactivates the installer.
    async fn deactivate_vnc(&self, number: ServerNumber) -> Result<Installation, Error>;
}

#[async_trait]
impl VncApi for Client {
    async fn get_vnc(&self, number: ServerNumber) -> Result<Installation, Error> {
        self.installation(Call::get(Quota::BootRead, &format!("/boot/{number}/vnc")), "vnc").await
    }

    async fn activate_vnc(
        &self,
        number: ServerNumber,
        request: &VncRequest,
    ) -> Result<Installation, Error> {
        let path = format!("/boot/{number}/vnc");
        let form = [("dist", &request.distribution), ("lang", &request.language)];
        self.installation(Call::post(Quota::BootWrite, &path, &form), "vnc").await
    }

    async fn deactivate_vnc(&self, number: ServerNumber) -> Result<Installation, Error> {
        self.installation(Call::delete(Quota::BootWrite, &format!("/boot/{number}/vnc")), "vnc")
            .await
    }
}

impl Client {
    async fn installation(&self, call: Call<'_>, wrapper: &str) -> Result<Installation, Error> {
        self.object(call, wrapper).await.map(WireInstallation::into_installation)
    }
}

/// Which Linux to install.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinuxRequest {
    /// One of [`Installation::distribution_choices`].
    pub distribution: String,
    /// One of [`Installation::language_choices`].
    pub language: String,
    /// Stored keys that may log in as root.
    pub authorized_keys: Vec<Fingerprint>,
}

impl LinuxRequest {
    /// A request without SSH keys, for logging in with the password that Robot generates.
    pub fn new(distribution: impl Into<String>, language: impl Into<String>) -> Self {
        Self {
            distribution: distribution.into(),
            language: language.into(),
            authorized_keys: Vec::new(),
        }
    }

    /// Lets a stored key log in.
    #[must_use]
    pub fn authorize(mut self, key: Fingerprint) -> Self {
        self.authorized_keys.push(key);
        self
    }
}

/// Which installer to start for VNC.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VncRequest {
    /// One of [`Installation::distribution_choices`].
    pub distribution: String,
    /// One of [`Installation::language_choices`].
    pub language: String,
}

impl VncRequest {
    /// A request for logging in with the password that Robot generates.
    pub fn new(distribution: impl Into<String>, language: impl Into<String>) -> Self {
        Self { distribution: distribution.into(), language: language.into() }
    }
}

/// The configuration of an installer, or the record of its latest activation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installation {
    /// The server.
    pub number: ServerNumber,
    /// Its main IPv4 address.
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet.
    pub ipv6_net: Option<Ipv6Addr>,
    /// Whether the next boot starts the installer.
    pub active: bool,
    /// The chosen system, such as `Debian 13 base`. Set while active, and in the latest activation.
    pub distribution: Option<String>,
    /// The available systems. Listed only while inactive.
    pub distribution_choices: Vec<String>,
    /// The chosen language, such as `en` for Linux and `en_US` for VNC.
    pub language: Option<String>,
    /// The available languages. Listed only while inactive.
    pub language_choices: Vec<String>,
    /// The password for root or for VNC. Set only while active.
    pub password: Option<Password>,
    /// The keys that may log in. Only Linux has them.
    pub authorized_keys: Vec<Key>,
    /// The SSH host keys of the installed system. Only Linux has them.
    pub host_keys: Vec<HostKey>,
}

impl Installation {
    /// An inactive configuration, for a mock to fill in.
    pub fn new(number: ServerNumber) -> Self {
        Self {
            number,
            ipv4: None,
            ipv6_net: None,
            active: false,
            distribution: None,
            distribution_choices: Vec::new(),
            language: None,
            language_choices: Vec::new(),
            password: None,
            authorized_keys: Vec::new(),
            host_keys: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct WireInstallation {
    server_number: ServerNumber,
    #[serde(default, deserialize_with = "lenient")]
    server_ip: Option<Ipv4Addr>,
    #[serde(default, deserialize_with = "lenient")]
    server_ipv6_net: Option<Ipv6Addr>,
    active: bool,
    /// The chosen value, or an array of the available values. `lang` has the same two forms.
    #[serde(default)]
    dist: Value,
    #[serde(default)]
    lang: Value,
    #[serde(default, deserialize_with = "lenient")]
    password: Option<String>,
    #[serde(default, deserialize_with = "authorized_keys")]
    authorized_key: Vec<Key>,
    #[serde(default, deserialize_with = "host_keys")]
    host_key: Vec<HostKey>,
}

impl WireInstallation {
    pub(super) fn into_installation(self) -> Installation {
        Installation {
            number: self.server_number,
            ipv4: self.server_ip,
            ipv6_net: self.server_ipv6_net,
            active: self.active,
            distribution: self.dist.as_str().map(String::from),
            distribution_choices: items(self.dist).unwrap_or_default(),
            language: self.lang.as_str().map(String::from),
            language_choices: items(self.lang).unwrap_or_default(),
            password: self.password.map(Password::from),
            authorized_keys: self.authorized_key,
            host_keys: self.host_key,
        }
    }
}
