//! The rescue system, which runs from memory.

use std::net::{Ipv4Addr, Ipv6Addr};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::HostKey;
use super::keys::{authorized_keys, host_keys};
use crate::key::{Fingerprint, Key};
use crate::wire::{items, lenient, timestamp};
use crate::{Client, Error, Password, client::Call};
use crate::{open_enum::open_enum, quota::Quota, server::ServerNumber};

/// The calls under `/boot/{number}/rescue`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait RescueApi: Send + Sync {
    /// Returns whether the rescue system is active for the next boot, not whether it is running.
    async fn get_rescue(&self, number: ServerNumber) -> Result<Rescue, Error>;

    /// Activates the rescue system for one boot within the next hour. Does not restart the server.
    async fn activate_rescue(
        &self,
        number: ServerNumber,
        request: &RescueRequest,
    ) -> Result<Rescue, Error>;

    /// Deactivates the rescue system. Also succeeds if it is not active.
    async fn deactivate_rescue(&self, number: ServerNumber) -> Result<Rescue, Error>;

    /// The latest activation, which gains host keys and a boot time once it has booted.
    /// A server that never had one gives [`Error::NotFound`].
    async fn last_rescue(&self, number: ServerNumber) -> Result<Rescue, Error>;
}

#[async_trait]
impl RescueApi for Client {
    async fn get_rescue(&self, number: ServerNumber) -> Result<Rescue, Error> {
        self.rescue(Call::get(Quota::BootRead, &format!("/boot/{number}/rescue"))).await
    }

    async fn activate_rescue(
        &self,
        number: ServerNumber,
        request: &RescueRequest,
    ) -> Result<Rescue, Error> {
        let keys: Vec<_> = request.authorized_keys.iter().map(Fingerprint::to_string).collect();
        let mut form = vec![("os", request.os.as_str())];
        form.extend(keys.iter().map(|key| ("authorized_key[]", key.as_str())));
        form.extend(request.keyboard.as_deref().map(|layout| ("keyboard", layout)));
        self.rescue(Call::post(Quota::BootWrite, &format!("/boot/{number}/rescue"), &form)).await
    }

    async fn deactivate_rescue(&self, number: ServerNumber) -> Result<Rescue, Error> {
        self.rescue(Call::delete(Quota::BootWrite, &format!("/boot/{number}/rescue"))).await
    }

    async fn last_rescue(&self, number: ServerNumber) -> Result<Rescue, Error> {
        self.rescue(Call::get(Quota::BootRead, &format!("/boot/{number}/rescue/last"))).await
    }
}

impl Client {
    async fn rescue(&self, call: Call<'_>) -> Result<Rescue, Error> {
        self.object::<WireRescue>(call, "rescue").await.map(WireRescue::into_rescue)
    }
}

open_enum! {
    /// A rescue system. Hetzner changes the choice from time to time.
    RescueOs {
        /// The current Linux system.
        Linux = "linux",
        /// The previous Linux system.
        LinuxOld = "linuxold",
        /// The next Linux system.
        LinuxBeta = "linuxbeta",
        /// Boots the installed system in a virtual machine. It takes no authorized keys.
        Vkvm = "vkvm",
        /// The next version of the virtual machine system.
        VkvmBeta = "vkvmbeta",
    }
}

/// The options for activating the rescue system.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RescueRequest {
    /// The system to boot.
    pub os: RescueOs,
    /// Stored keys that may log in as root. Keep them stored until the system has booted.
    pub authorized_keys: Vec<Fingerprint>,
    /// The keyboard layout, if not `us`.
    pub keyboard: Option<String>,
}

impl RescueRequest {
    /// A request without SSH keys, for logging in with the password that Robot generates.
    pub fn new(os: RescueOs) -> Self {
        Self { os, authorized_keys: Vec::new(), keyboard: None }
    }

    /// Lets a stored key log in.
    #[must_use]
    pub fn authorize(mut self, key: Fingerprint) -> Self {
        self.authorized_keys.push(key);
        self
    }
}

/// The rescue configuration of a server, or the record of its latest activation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rescue {
    /// The server.
    pub number: ServerNumber,
    /// Its main IPv4 address.
    pub ipv4: Option<Ipv4Addr>,
    /// The network address of its main IPv6 subnet.
    pub ipv6_net: Option<Ipv6Addr>,
    /// Whether the next boot goes into the rescue system. That boot clears it.
    pub active: bool,
    /// The chosen system. Set while active, and in the latest activation.
    pub os: Option<RescueOs>,
    /// The available systems. Listed only while inactive.
    pub os_choices: Vec<RescueOs>,
    /// The root password. Set only while active.
    pub password: Option<Password>,
    /// The keys that may log in.
    pub authorized_keys: Vec<Key>,
    /// The SSH host keys of the system that booted. Each boot has new ones.
    pub host_keys: Vec<HostKey>,
    /// When it booted.
    pub boot_time: Option<Timestamp>,
}

impl Rescue {
    /// An inactive configuration, for a mock to fill in.
    pub fn new(number: ServerNumber) -> Self {
        Self {
            number,
            ipv4: None,
            ipv6_net: None,
            active: false,
            os: None,
            os_choices: Vec::new(),
            password: None,
            authorized_keys: Vec::new(),
            host_keys: Vec::new(),
            boot_time: None,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct WireRescue {
    server_number: ServerNumber,
    #[serde(default, deserialize_with = "lenient")]
    server_ip: Option<Ipv4Addr>,
    #[serde(default, deserialize_with = "lenient")]
    server_ipv6_net: Option<Ipv6Addr>,
    active: bool,
    /// The chosen system, or an array of the available systems.
    #[serde(default)]
    os: Value,
    #[serde(default, deserialize_with = "lenient")]
    password: Option<String>,
    #[serde(default, deserialize_with = "authorized_keys")]
    authorized_key: Vec<Key>,
    #[serde(default, deserialize_with = "host_keys")]
    host_key: Vec<HostKey>,
    #[serde(default, deserialize_with = "timestamp")]
    boot_time: Option<Timestamp>,
}

impl WireRescue {
    pub(crate) fn into_rescue(self) -> Rescue {
        Rescue {
            number: self.server_number,
            ipv4: self.server_ip,
            ipv6_net: self.server_ipv6_net,
            active: self.active,
            os: self.os.as_str().map(RescueOs::from),
            os_choices: items(self.os).unwrap_or_default(),
            password: self.password.map(Password::from),
            authorized_keys: self.authorized_key,
            host_keys: self.host_key,
            boot_time: self.boot_time,
        }
    }
}
