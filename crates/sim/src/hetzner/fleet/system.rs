//! The systems that a server can run.

use jiff::Timestamp;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{PrivateKey, PublicKey};
use tokio_util::sync::CancellationToken;

/// One boot of a system. Dropping it closes its SSH connections.
pub(crate) struct Boot {
    pub(crate) id: String,
    pub(crate) system: System,
    pub(crate) host_key: PrivateKey,
    pub(crate) authorized_keys: Vec<PublicKey>,
    pub(crate) ended: CancellationToken,
}

pub(crate) enum System {
    Rescue {
        inspections: u32,
    },
    Installed {
        install_id: String,
        /// Whether this is the first boot. Bootstrap data runs only then, even if it is
        /// interrupted.
        first_boot: bool,
        /// When cloud-init ends. With `cloud_init_hangs`, `None` until `end_cloud_init` is called.
        cloud_init_ends: Option<Timestamp>,
        kubeadm_reset_ends: Option<Timestamp>,
    },
    Foreign,
}

/// The system that is on the disks.
pub(super) enum OnDisk {
    Foreign { host_key: PrivateKey },
    Installed(Installation),
    Nothing,
}

/// What an install leaves on the disks.
pub(crate) struct Installation {
    pub(crate) id: String,
    pub(crate) host_key: PrivateKey,
    pub(crate) authorized_keys: Vec<PublicKey>,
    pub(crate) disks: Vec<String>,
    pub(crate) bootstrap: Bootstrap,
}

/// The progress of an installation's bootstrap data. It persists across reboots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bootstrap {
    NotStarted,
    Started,
    Ended,
}

impl Boot {
    pub(super) fn new(
        system: System,
        host_key: PrivateKey,
        authorized_keys: Vec<PublicKey>,
    ) -> Self {
        let hex = format!("{:032x}", rand::random::<u128>());
        let id = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        Self { id, system, host_key, authorized_keys, ended: CancellationToken::new() }
    }

    pub(crate) fn is_rescue(&self) -> bool {
        matches!(self.system, System::Rescue { .. })
    }

    pub(crate) fn admits(&self, key: &PublicKey) -> bool {
        self.authorized_keys.iter().any(|authorized| authorized.key_data() == key.key_data())
    }
}

impl Drop for Boot {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

pub(crate) fn new_host_key() -> PrivateKey {
    Ed25519Keypair::from_seed(&rand::random()).into()
}
