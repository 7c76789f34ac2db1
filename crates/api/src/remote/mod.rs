//! What ironherd tells a server over SSH, and what the server reports.
//!
//! Both the state machines and the SSH layer use these types, so they are defined here. Text that
//! ends up in a command or in a line-based file has a type that validates it.

mod cleaning;
mod install;
mod report;
mod text;

use std::net::SocketAddr;

use derive_new::new;

pub use self::cleaning::{CleaningProgress, CleaningRequest};
pub use self::install::{
    DiskImage, Download, ImageCommand, InstallRequest, Installer, Layout, Partition, Route,
    Subvolume, TargetDisk, Vlan, Volume,
};
pub use self::report::{
    CloudInit, DiskContent, FirstBoot, Greeting, InstallProgress, InstallStep, NodeReset,
    RemoteError,
};
pub use self::text::{InvalidText, PublicKey, Url, Word};
use crate::Redacted;

/// Where and how to log in as root.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Login {
    /// The SSH server.
    pub address: SocketAddr,
    /// An unencrypted private key, in a format that `ssh` reads.
    pub private_key: Redacted<String>,
}

/// A system whose host key is pinned.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Pinned {
    /// How to log in.
    pub login: Login,
    /// The only host key that is accepted.
    pub host_key: PublicKey,
}

/// One boot of the rescue system. Commands addressed to it refuse to run anywhere else.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct RescueSystem {
    /// How to reach it.
    pub system: Pinned,
    /// The kernel's ID for this boot.
    pub boot_id: Word,
}
