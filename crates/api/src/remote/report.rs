use derive_new::new;

use super::{PublicKey, Word};

/// Who answered a first login. Nothing in it is trusted until the host key has been checked.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Greeting {
    /// The host key that it presented.
    pub host_key: PublicKey,
    /// The kernel's ID for this boot.
    pub boot_id: Word,
    /// Whether it is Hetzner's rescue system.
    pub in_rescue: bool,
}

/// How far an install has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum InstallProgress {
    /// This boot has not seen the install.
    NotStarted,
    /// It is running.
    Running,
    /// It has failed, with one line that says why.
    Failed(String),
    /// It has succeeded, and the new system will present this host key.
    Finished(PublicKey),
}

/// What an installed system says about its first boot.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct FirstBoot {
    /// The marker that the install left, if there is one.
    pub install_id: Option<Word>,
    /// The state of cloud-init.
    pub cloud_init: CloudInit,
    /// Whether the bootstrap data has left Cluster API's file that marks success.
    pub bootstrapped: bool,
}

/// The state of cloud-init. It carries no text, because cloud-init's errors quote user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CloudInit {
    /// It is running, or has yet to start.
    Running,
    /// It has finished.
    Done,
    /// It has finished with warnings.
    Degraded,
    /// It reports an error.
    Failed,
    /// It is disabled or not installed.
    Absent,
}

/// How far `kubeadm reset` has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeReset {
    /// It is running.
    Running,
    /// It has ended, well or not.
    Ended,
}

/// Why a command over SSH gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RemoteError {
    /// There was no connection, or it was lost. A command may have run.
    #[error("SSH does not answer")]
    Unreachable,
    /// The server refused the key.
    #[error("the SSH login was refused")]
    Denied,
    /// The server presented another host key than the pinned one.
    #[error("the SSH host key is not the pinned one")]
    HostKeyChanged,
    /// The system is not the boot of the rescue system that was addressed. Nothing was done.
    #[error("the server is no longer in the same boot of the rescue system")]
    OtherBoot,
    /// The command failed, or its output made no sense.
    #[error("{0}")]
    Failed(String),
}
