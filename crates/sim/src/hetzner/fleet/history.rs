//! The state and history of a server, for tests to inspect.

use std::net::Ipv4Addr;

use jiff::Timestamp;

use super::{Disk, ResetType};

/// A server at one moment, and everything that has been done to it.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerSnapshot {
    /// Its name in Robot.
    pub name: String,
    /// The address of its SSH server, which Robot lists as its main address.
    pub address: Ipv4Addr,
    /// The address that its network interface reports, from a range reserved for documentation.
    pub nic_address: Ipv4Addr,
    /// What it runs.
    pub running: Running,
    /// The kernel's boot ID, while a system runs.
    pub boot_id: Option<String>,
    /// The SSH host key as an OpenSSH line, while a system runs.
    pub host_key: Option<String>,
    /// Whether the running system's bootstrap data has succeeded, in this boot or an earlier one.
    pub bootstrapped: bool,
    /// Whether the next boot goes to the rescue system.
    pub rescue_armed: bool,
    /// Its disks.
    pub disks: Vec<Disk>,
    /// The resets that Robot accepted.
    pub resets: Vec<ResetType>,
    /// How often the rescue system was activated.
    pub rescue_activations: usize,
    /// How often it was rebooted over SSH.
    pub ssh_reboots: usize,
    /// The installs that were started, refused ones included.
    pub installs: Vec<Install>,
    /// The cleanings that were started.
    pub cleanings: Vec<Cleaning>,
    /// How often `kubeadm reset` was started.
    pub kubeadm_resets: usize,
    /// How many SSH logins succeeded.
    pub ssh_logins: usize,
    /// The commands that arrived over SSH.
    pub commands: Vec<Command>,
}

/// What a server runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Running {
    /// The server is powered off.
    Off,
    /// The server is booting.
    Booting,
    /// The server is on but unresponsive: broken, frozen, without anything to boot, or waiting in
    /// the VNC installer.
    Hung,
    /// The rescue system.
    Rescue,
    /// The system that the last install wrote.
    Installed,
    /// The preinstalled system, or one from Robot's Linux install. It accepts no SSH login.
    Foreign,
}

/// One run of the installer.
#[derive(Clone, Debug, PartialEq)]
pub struct Install {
    /// The ID that the client gave it.
    pub id: String,
    /// The ID of the rescue boot that it ran in.
    pub boot_id: String,
    /// installimage's configuration. Empty if it did not run.
    pub autosetup: String,
    /// The arguments of the image command, if one ran.
    pub image_command: Option<Vec<String>>,
    /// The digest of the whole-disk image, if one was written.
    pub disk_image: Option<String>,
    /// The authorized SSH keys for the installed system.
    pub authorized_keys: String,
    /// The user data of the NoCloud seed.
    pub user_data: Vec<u8>,
    /// The meta data of the NoCloud seed.
    pub meta_data: String,
    /// The shell variables that describe the interface on a vSwitch, if there is one.
    pub vlan: Option<String>,
    /// The user's post-install script.
    pub post_install: Option<String>,
    /// The program to run before the installer.
    pub pre_provision: Option<Vec<u8>>,
    /// The serial numbers of the disks that it erased. Empty if it was refused.
    pub disks_written: Vec<String>,
    /// Its progress or result.
    pub outcome: InstallOutcome,
}

/// The progress or result of an install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstallOutcome {
    /// The install is running.
    Running,
    /// The install failed with this error.
    Failed(String),
    /// The server was rebooted, powered off or frozen during the install.
    Interrupted,
    /// The install succeeded.
    Finished {
        /// The host key of the new system, as an OpenSSH line.
        host_key: String,
    },
}

/// One run of the job that cleans disks.
#[derive(Clone, Debug, PartialEq)]
pub struct Cleaning {
    /// The ID of the rescue boot that it ran in.
    pub boot_id: String,
    /// The serial numbers of the disks that it wrote to, or why it refused.
    pub disks: Result<Vec<String>, String>,
    /// Whether it destroys the data.
    pub erases: bool,
    /// When it ends, unless the server hangs.
    pub ends: Timestamp,
}

/// A command that arrived over SSH.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// Its name, such as `inspect`. Empty unless the line is
    /// `bash -c <script> ironherd-<name> ...`.
    pub name: String,
    /// The words after the name.
    pub arguments: Vec<String>,
    /// The whole command line, as `ps` would show it to anyone on the server.
    pub line: String,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) resets: Vec<ResetType>,
    pub(crate) rescue_activations: usize,
    pub(crate) rescue_boots: usize,
    pub(crate) ssh_reboots: usize,
    pub(crate) installs: Vec<Install>,
    pub(crate) cleanings: Vec<Cleaning>,
    pub(crate) kubeadm_resets: usize,
    pub(crate) ssh_logins: usize,
    pub(crate) commands: Vec<Command>,
}
