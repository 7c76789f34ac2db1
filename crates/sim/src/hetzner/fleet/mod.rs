//! The model of a dedicated server: its hardware, how it boots and its history.

mod contract;
mod disk;
mod history;
mod rescue;
mod server;
mod spec;
mod system;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use self::contract::Cancellation;
pub use self::contract::Feature;
pub use self::disk::{Disk, DiskHealth};
pub use self::history::{Cleaning, Command, Install, InstallOutcome, Running, ServerSnapshot};
pub(super) use self::rescue::{Activation, BootConfig};
pub(super) use self::server::Server;
pub use self::spec::{ResetType, ServerSpec};
pub(super) use self::system::{Boot, Bootstrap, Installation, System, new_host_key};

/// All dedicated and cloud servers, by server number or ID. Entries are never removed.
pub(super) type Fleet = BTreeMap<u32, Server>;

/// How long the simulated servers take to reboot, install and run cloud-init.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// From a reset until SSH answers. The rescue activation is consumed after a third of this
    /// time, and Robot publishes the host keys after two thirds. A manual reset first waits this
    /// long for the technician.
    pub reboot: Duration,
    /// One run of the installer.
    pub install: Duration,
    /// From SSH answering until cloud-init ends. `kubeadm reset` takes as long.
    pub cloud_init: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            reboot: Duration::from_millis(300),
            install: Duration::from_millis(400),
            cloud_init: Duration::from_millis(200),
        }
    }
}
