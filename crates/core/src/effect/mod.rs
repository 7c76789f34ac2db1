//! Effects: the I/O that a step asks the operator to do, and the replies.
//!
//! Every effect is safe to repeat, except a reboot or a reset, which is requested only once, in the
//! step that stores the intent.

mod cloud;
mod key_pair;
mod network;
pub mod project;
mod reply;
pub(crate) mod secret_data;
mod workload;

use std::net::SocketAddr;

use derive_new::new;
use ironherd_api::Redacted;
use ironherd_api::capi::Machine;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::ipam::AddressClaim;
use ironherd_api::remote::{
    CleaningRequest, InstallRequest, Login, Pinned, PublicKey, RescueSystem, Url, Word,
};
use k8s_openapi::api::core::v1::Secret;

pub use self::cloud::{
    BalancerChange, Blueprint, CloudCall, Family, NewResource, NewServer, Power,
};
pub(crate) use self::key_pair::KeyPair;
pub use self::network::{Allocation, Membership, RobotFirewall, RobotRule, VSwitch};
pub(crate) use self::reply::FromReply;
pub use self::reply::{Fault, Outcome, Reply, RescueRecord, ResetOptions, Server, Unfinished};
use self::secret_data::SecretData;
pub use self::workload::*;

/// One read or one change outside the object.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Effect {
    /// A call to Robot with this login.
    Robot(RobotLogin, RobotCall),
    /// Remove a temporary key from Robot. Replies [`Reply::Done`], also if the key is not there.
    WithdrawKey(Withdrawal),
    /// A call to Hetzner Cloud with this token.
    Cloud(Redacted<String>, CloudCall),
    /// A command on a server.
    Ssh(SshCall),
    /// A call to the management cluster, in the object's namespace.
    Kubernetes(KubernetesCall),
    /// A call to the workload cluster with this kubeconfig.
    Workload(Redacted<String>, WorkloadCall),
    /// Ask a registry where the first layer of an `oci://` image is. Replies [`Reply::Download`].
    ResolveImage(Url),
    /// Make an ed25519 key. Replies [`Reply::PrivateKey`].
    GenerateKey,
}

impl Effect {
    /// Whether it only reads. Any other effect must not be carried out for an outdated object.
    pub fn only_reads(&self) -> bool {
        use {KubernetesCall as K, RobotCall as R, SshCall as S};
        match self {
            Self::Robot(_, call) => match call {
                R::CheckAccess(_) | R::FindServer(_) | R::ListServers => true,
                R::ResetOptions(_) | R::Probe(_) | R::LastRescue(_) => true,
                R::GetVSwitch(_) | R::CheckVSwitch(_) | R::GetFirewall(_) => true,
                R::JoinVSwitch(..) | R::LeaveVSwitch(..) => false,
                R::Rename(..) | R::ReserveReset(..) | R::ArmRescue(..) | R::Reset(..) => false,
            },
            Self::Ssh(call) => match call {
                S::Greet(_) | S::Identify(_) | S::Inspect(_) | S::Survey(..) => true,
                S::InstallProgress(..) | S::FirstBoot(_) | S::CleaningProgress(_) => true,
                S::Knock(_) => true,
                S::StartCleaning(..) => false,
                S::StartInstall(..) | S::Reboot(_) | S::ResetNode(_) | S::RebootSystem(..) => false,
            },
            Self::Kubernetes(call) => match call {
                K::ReadHost(_) | K::ReadAddressClaim(_) => true,
                K::CreateAddressClaim(_) | K::DeleteAddressClaim(_) => false,
                K::UpdateHost(_) | K::UpdateCluster(_) | K::UpdateMachine(_) | K::DeleteSelf => {
                    false
                }
                K::WriteSecret(..)
                | K::KeepSecret(..)
                | K::UpdateSecret(_)
                | K::DeleteSecret(..) => false,
            },
            Self::Cloud(_, call) => call.only_reads(),
            Self::Workload(_, call) => call.only_reads(),
            Self::ResolveImage(_) | Self::GenerateKey => true,
            Self::WithdrawKey(_) => false,
        }
    }

    /// Whether two effects are the same change. An update can contain the current time, so it is
    /// identified by the version of the object that it is based on.
    pub(crate) fn is_same_change(&self, other: &Self) -> bool {
        use KubernetesCall::{UpdateCluster, UpdateHost, UpdateMachine};
        let (Self::Kubernetes(call), Self::Kubernetes(other)) = (self, other) else {
            return self == other;
        };
        match (call, other) {
            (UpdateHost(one), UpdateHost(other)) => one.before == other.before,
            (UpdateCluster(one), UpdateCluster(other)) => one.before == other.before,
            (UpdateMachine(one), UpdateMachine(other)) => one.before == other.before,
            _ => call == other,
        }
    }
}

/// The webservice user of a Robot account.
#[derive(Clone, Debug, PartialEq, Eq, Hash, new)]
#[non_exhaustive]
pub struct RobotLogin {
    /// The user's name.
    pub user: Redacted<String>,
    /// The password.
    pub password: Redacted<String>,
}

/// A call to Robot. A number is a server's. The reply is [`Reply::Done`] unless another is named.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum RobotCall {
    /// Check that the login works and has the server. After the first success, this is cached.
    CheckAccess(u32),
    /// Replies [`Reply::Server`]. A cached list may show a server, but not prove its absence.
    FindServer(u32),
    /// Replies [`Reply::Servers`], which may be cached.
    ListServers,
    /// Give the server this name.
    Rename(u32, String),
    /// Replies [`Reply::ResetOptions`].
    ResetOptions(u32),
    /// Like `ResetOptions`, to check the power state. It may use only half of the quota.
    Probe(u32),
    /// Reserve a reset in the [`ResetQueue`](crate::ResetQueue). A wait is [`Fault::Throttled`].
    ReserveReset(u32, Urgency),
    /// Store the keys in Robot, and have the next boot start the rescue system with them.
    ArmRescue(u32, RescueKeys),
    /// Restart the server.
    Reset(u32, ResetType),
    /// Replies [`Reply::RescueRecord`].
    LastRescue(u32),
    /// Replies [`Reply::RobotFirewall`].
    GetFirewall(u32),
    /// Replies [`Reply::VSwitch`] for the vSwitch with this ID. It is cached like a list from Hetzner
    /// Cloud, until a change is sent.
    GetVSwitch(u32),
    /// Like `GetVSwitch`, to look for drift. The reply may be four sync periods old.
    CheckVSwitch(u32),
    /// Start to add servers to the vSwitch. While it is busy, this is [`Fault::Conflict`].
    JoinVSwitch(u32, Vec<u32>),
    /// Start to remove servers from the vSwitch. While it is busy, this is [`Fault::Conflict`].
    LeaveVSwitch(u32, Vec<u32>),
}

/// The priority of a reset, for when the quota is too small for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Urgency {
    /// An inspection of a free host. No machine waits for it.
    Inspection,
    /// The remediation of a machine. It may use the last reset of the quota.
    Machine,
    /// The install or release of a worker. It leaves a few resets for remediations.
    Provisioning,
    /// Any reset for a control plane machine. It goes before all others.
    ControlPlane,
}

/// The ways to restart a server that need no technician.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum ResetType {
    /// Ctrl+Alt+Del.
    Software,
    /// The reset button.
    Hardware,
    /// The power button, which turns a running server off.
    Power,
}

/// The SSH keys that may log in to a rescue system.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct RescueKeys {
    /// The key that is used for this boot only.
    pub temporary: RobotKey,
    /// Other keys whose names start like this are left over from the server's earlier boots.
    pub leftover_prefix: String,
    /// The user's key, which stays in Robot.
    pub permanent: Option<RobotKey>,
}

/// A key that Robot must hold. It is matched by its fingerprint, whatever its name there.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct RobotKey {
    /// The name to give it, if Robot does not have it yet.
    pub name: String,
    /// Robot's ID for it: an MD5 digest in hex pairs.
    pub fingerprint: String,
    /// The key.
    pub key: PublicKey,
}

/// A temporary key to remove from Robot.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Withdrawal {
    /// The current login, if any. The login that stored the key is used too, if it is still known.
    pub login: Option<RobotLogin>,
    /// The key's fingerprint.
    pub fingerprint: String,
    /// A server whose rescue system must not stay armed with this key.
    pub disarm: Option<u32>,
}

/// A command on a server. Each replies with the [`Reply`] of its name, or with [`Reply::Done`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum SshCall {
    /// Log in to whatever answers.
    Greet(Login),
    /// Read the hardware.
    Inspect(RescueSystem),
    /// Find out what is on the disks, and measure the read speed of these. Replies
    /// [`Reply::Disks`].
    Survey(RescueSystem, Vec<Word>),
    /// Start the installer, unless this boot has done so.
    StartInstall(RescueSystem, Box<InstallRequest>),
    /// Read the progress of the install with this ID.
    InstallProgress(RescueSystem, Word),
    /// Leave the rescue system.
    Reboot(RescueSystem),
    /// Ask an installed system about its first boot.
    FirstBoot(Pinned),
    /// Start `kubeadm reset`, unless this boot has done so.
    ResetNode(Pinned),
    /// Ask an installed system for its boot ID. Replies [`Reply::Greeting`].
    Identify(Pinned),
    /// Reboot an installed system, if it is still in the boot with this ID.
    RebootSystem(Pinned, Word),
    /// Start to clean disks, unless this boot has done so.
    StartCleaning(RescueSystem, CleaningRequest),
    /// Read the progress of this boot's cleaning.
    CleaningProgress(RescueSystem),
    /// Open a TCP connection and close it, without logging in.
    Knock(SocketAddr),
}

/// A call to the management cluster. The reply is [`Reply::Done`] unless another is named.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum KubernetesCall {
    /// Read a host from the API server, bypassing the cache. Replies [`Reply::Host`].
    ReadHost(String),
    /// Change a host.
    UpdateHost(Update<HetznerBareMetalHost>),
    /// Change a HetznerCluster.
    UpdateCluster(Update<HetznerCluster>),
    /// Change a Machine.
    UpdateMachine(Update<Machine>),
    /// Create or replace a Secret that the object owns, with a finalizer that keeps it through a
    /// foreground deletion.
    WriteSecret(String, SecretData),
    /// Create or replace a Secret that outlives the object.
    KeepSecret(String, SecretData),
    /// Change the metadata of a user's Secret.
    UpdateSecret(Update<Secret>),
    /// Delete the Secret, if it still has this content.
    DeleteSecret(String, SecretData),
    /// Delete the object being reconciled, if it has not changed since it was saved.
    DeleteSelf,
    /// Read an IPAddressClaim from the API server. Replies [`Reply::Allocation`].
    ReadAddressClaim(String),
    /// Create an IPAddressClaim. Succeeds if one of that name exists.
    CreateAddressClaim(Box<AddressClaim>),
    /// Delete an IPAddressClaim. Succeeds if it is already gone.
    DeleteAddressClaim(String),
}

/// An update that applies only if the object is still at the resource version of `before`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update<K> {
    /// The object as it was observed.
    pub before: Box<K>,
    /// The object as it should be.
    pub after: Box<K>,
}

impl<K: Clone> Update<K> {
    pub(crate) fn new(before: &K, change: impl FnOnce(&mut K)) -> Self {
        let mut after = Box::new(before.clone());
        change(&mut after);
        Self { before: Box::new(before.clone()), after }
    }
}
