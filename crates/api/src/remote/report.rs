use derive_new::new;

use super::{PublicKey, Word};
use crate::Redacted;

/// What a server reports at the first SSH login. Untrusted until its host key has been checked.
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
    /// The install has not been started since the rescue system booted.
    NotStarted,
    /// It is running.
    Running(InstallStep),
    /// It has failed in this step, with one line that says why.
    Failed(InstallStep, String),
    /// It has succeeded. Holds the new system's host key, unless `imageURLCommand` did the install.
    Finished(Option<PublicKey>),
}

/// The steps of an install, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstallStep {
    /// The pre-provision command.
    Preparing,
    /// Fetching and verifying the image.
    Downloading,
    /// Clearing the disks.
    Wiping,
    /// The installer itself.
    Installing,
}

/// What is on a disk, as far as it can get in the way of an install.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DiskContent {
    /// The kernel's name for the disk.
    pub name: String,
    /// Whether the firmware could start a system from it.
    pub is_bootable: bool,
    /// The UUIDs of the software RAID arrays that it is part of.
    pub arrays: Vec<String>,
    /// The names of the volume groups that lie on it.
    pub volume_groups: Vec<String>,
    /// How fast it reads, in KiB a second, if that was measured. An error makes it 0.
    pub read_speed: Option<u64>,
}

/// What an installed system says about its first boot.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct FirstBoot {
    /// The marker that the install left, if there is one.
    pub install_id: Option<Word>,
    /// The state of cloud-init.
    pub cloud_init: CloudInit,
    /// Whether Cluster API's `bootstrap-success.complete` file has been written.
    pub bootstrapped: bool,
    /// The last lines of cloud-init's output, if it has failed. They can quote the user data.
    #[new(default)]
    pub log_tail: Redacted<String>,
}

/// The state of cloud-init.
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
    /// It has ended, successfully or not.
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
    /// The server has rebooted since its boot ID was read. The command did nothing.
    #[error("the server is no longer in the same boot")]
    OtherBoot,
    /// The server is alive, but a survey of its disks did not end.
    #[error("reading the disks hangs")]
    DisksHang,
    /// The command failed, or its output made no sense.
    #[error("{0}")]
    Failed(String),
    /// The error is on the caller's own machine, and says nothing about the server.
    #[error("{0}")]
    Local(String),
}
