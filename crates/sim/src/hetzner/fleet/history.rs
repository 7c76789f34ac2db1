//! What a test can see of a server.

use std::net::Ipv4Addr;

use super::{Disk, ResetType};

/// A server at one moment, and everything that has been done to it.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerSnapshot {
    /// Its name in Robot.
    pub name: String,
    /// The address of its SSH server, which Robot lists as its main address.
    pub address: Ipv4Addr,
    /// The documentation address that its network interface reports.
    pub nic_address: Ipv4Addr,
    /// What it runs.
    pub running: Running,
    /// The kernel's boot ID, while a system runs.
    pub boot_id: Option<String>,
    /// The SSH host key as an OpenSSH line, while a system runs.
    pub host_key: Option<String>,
    /// Whether the running system has run its bootstrap data with success, in any of its boots.
    pub bootstrapped: bool,
    /// Whether the next boot goes to the rescue system.
    pub rescue_armed: bool,
    /// Its disks.
    pub disks: Vec<Disk>,
    /// The resets that Robot accepted.
    pub resets: Vec<ResetType>,
    /// How often the rescue system was armed.
    pub rescue_activations: usize,
    /// How often it was rebooted over SSH.
    pub ssh_reboots: usize,
    /// The installs that were started, refused ones included.
    pub installs: Vec<Install>,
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
    /// It is off.
    Off,
    /// It is on its way up.
    Booting,
    /// It is on, but dead, frozen, without anything to boot or waiting in the VNC installer.
    Hung,
    /// The rescue system.
    Rescue,
    /// The system that the last install left.
    Installed,
    /// The system that it came with or that Robot's Linux install left, which admits nobody.
    Foreign,
}

/// One run of the installer.
#[derive(Clone, Debug, PartialEq)]
pub struct Install {
    /// The ID that the client gave it.
    pub id: String,
    /// The rescue boot that it ran in.
    pub boot_id: String,
    /// installimage's configuration. Empty if an image command ran in its place.
    pub autosetup: String,
    /// The arguments of the image command, if one ran.
    pub image_command: Option<Vec<String>>,
    /// The keys for the installed system.
    pub authorized_keys: String,
    /// The user data of the NoCloud seed.
    pub user_data: Vec<u8>,
    /// The meta data of the NoCloud seed.
    pub meta_data: String,
    /// The user's script.
    pub post_install: Option<String>,
    /// The program to run before the installer.
    pub pre_provision: Option<Vec<u8>>,
    /// The serial numbers of the disks that it erased. Empty if it was refused.
    pub disks_written: Vec<String>,
    /// How far it came.
    pub outcome: InstallOutcome,
}

/// How far an install came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstallOutcome {
    /// It is running.
    Running,
    /// It failed with this error.
    Failed(String),
    /// Its boot ended in the middle of it.
    Interrupted,
    /// It succeeded.
    Finished {
        /// The host key of the new system, as an OpenSSH line.
        host_key: String,
    },
}

/// A command that arrived over SSH.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// Its name, such as `inspect`. Empty if it does not have the agreed form.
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
    pub(crate) kubeadm_resets: usize,
    pub(crate) ssh_logins: usize,
    pub(crate) commands: Vec<Command>,
}
