//! What a state machine asks of the world, and the answers that it gets.
//!
//! Every effect is safe to repeat, except [`RobotCall::Reset`], which is asked for once, in the
//! step that stores the intent.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use derive_new::new;
use ironherd_api::Redacted;
use ironherd_api::capi::Machine;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::remote::{
    FirstBoot, Greeting, InstallProgress, InstallRequest, Login, NodeReset, Pinned, PublicKey,
    RemoteError, RescueSystem, Word,
};
use jiff::Timestamp;

use crate::SecretData;

/// One thing to do or to find out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Effect {
    /// A call to Robot with this login.
    Robot(RobotLogin, RobotCall),
    /// Remove a temporary key from Robot. Replies [`Reply::Done`], also if the key is not there.
    WithdrawKey(Withdrawal),
    /// A command on a server.
    Ssh(SshCall),
    /// A call to the management cluster, in the object's namespace.
    Kubernetes(KubernetesCall),
    /// Make an ed25519 key. Replies [`Reply::PrivateKey`].
    GenerateKey,
}

impl Effect {
    /// Whether it only reads. Any other effect must not be carried out for an outdated object.
    pub fn only_reads(&self) -> bool {
        use {RobotCall as R, SshCall as S};
        matches!(
            self,
            Self::Robot(
                _,
                R::CheckLogin
                    | R::FindServer(_)
                    | R::ListServers
                    | R::ResetOptions(_)
                    | R::LastRescue(_)
            ) | Self::Ssh(S::Greet(_) | S::Inspect(_) | S::InstallProgress(..) | S::FirstBoot(_))
                | Self::Kubernetes(KubernetesCall::ReadHost(_))
                | Self::GenerateKey
        )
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
#[non_exhaustive]
pub enum RobotCall {
    /// Find out whether the login works. Once one has, this costs no request.
    CheckLogin,
    /// Replies [`Reply::Server`]. A cached list may show a server, but not prove its absence.
    FindServer(u32),
    /// Replies [`Reply::Servers`], which may be cached.
    ListServers,
    /// Give the server this name.
    Rename(u32, String),
    /// Replies [`Reply::ResetOptions`].
    ResetOptions(u32),
    /// Ask the account's [`ResetQueue`](crate::ResetQueue). A wait is [`Fault::Throttled`].
    ReserveReset(u32, Urgency),
    /// Store the keys in Robot, and have the next boot start the rescue system with them.
    ArmRescue(u32, RescueKeys),
    /// Restart the server.
    Reset(u32, ResetType),
    /// Replies [`Reply::RescueRecord`].
    LastRescue(u32),
}

/// How much a reset matters, when there are too few for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Urgency {
    /// Only the pool waits for it.
    Inspection,
    /// A machine waits for it.
    Machine,
}

/// The ways to restart a server that need no technician.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResetType {
    /// Ctrl+Alt+Del.
    Software,
    /// The reset button.
    Hardware,
    /// The power button, which turns a running server off.
    Power,
}

/// The keys that a rescue system admits.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct RescueKeys {
    /// The key of this boot alone.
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
    /// The current login, if any. The one that stored the key serves too, if it is still known.
    pub login: Option<RobotLogin>,
    /// The key's fingerprint.
    pub fingerprint: String,
    /// A server whose rescue system must not stay armed with this key.
    pub disarm: Option<u32>,
}

/// A command on a server. Each replies with the [`Reply`] of its name, or with [`Reply::Done`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SshCall {
    /// Log in to whatever answers.
    Greet(Login),
    /// Read the hardware.
    Inspect(RescueSystem),
    /// Start the installer, unless this boot has done so.
    StartInstall(RescueSystem, Box<InstallRequest>),
    /// Ask after the install with this ID.
    InstallProgress(RescueSystem, Word),
    /// Leave the rescue system.
    Reboot(RescueSystem),
    /// Ask an installed system about its first boot.
    FirstBoot(Pinned),
    /// Start `kubeadm reset`, unless this boot has done so.
    ResetNode(Pinned),
}

/// A call to the management cluster. The reply is [`Reply::Done`] unless another is named.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum KubernetesCall {
    /// Read a host from the API server, past any cache. Replies [`Reply::Host`].
    ReadHost(String),
    /// Change a host.
    UpdateHost(Update<HetznerBareMetalHost>),
    /// Change a Machine.
    UpdateMachine(Update<Machine>),
    /// Create or replace a Secret that the object owns.
    WriteSecret(String, SecretData),
    /// Delete the Secret that had this content.
    DeleteSecret(String, SecretData),
}

/// A change that holds only if the object is still at the resource version of `before`.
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

/// How an effect ended.
pub type Outcome = Result<Reply, Fault>;

macro_rules! replies {
    ($($(#[$doc:meta])* $variant:ident($content:ty),)*) => {
        /// The answer to an effect that succeeded.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Reply {
            /// It is done, and there is nothing to tell.
            Done,
            $($(#[$doc])* $variant($content),)*
        }

        $(impl FromReply for $content {
            fn from_reply(reply: &Reply) -> Option<Self> {
                match reply {
                    Reply::$variant(content) => Some(content.to_owned()),
                    _ => None,
                }
            }
        })*
    };
}

replies! {
    /// The server, if the account has it.
    Server(Option<Server>),
    /// The numbers of the account's servers.
    Servers(Arc<BTreeSet<u32>>),
    /// How the server can be restarted.
    ResetOptions(ResetOptions),
    /// The latest activation of the rescue system. All empty if there was none.
    RescueRecord(RescueRecord),
    /// Who answered the login.
    Greeting(Greeting),
    /// The hardware.
    Hardware(HardwareDetails),
    /// How far the install has come.
    InstallProgress(InstallProgress),
    /// How far the first boot has come.
    FirstBoot(FirstBoot),
    /// How far `kubeadm reset` has come.
    NodeReset(NodeReset),
    /// The host, if it exists.
    Host(Option<Arc<HetznerBareMetalHost>>),
    /// A private key in OpenSSH's container.
    PrivateKey(Redacted<String>),
}

pub(crate) trait FromReply: Sized {
    fn from_reply(reply: &Reply) -> Option<Self>;
}

impl FromReply for () {
    fn from_reply(reply: &Reply) -> Option<Self> {
        matches!(reply, Reply::Done).then_some(())
    }
}

/// A server as Robot lists it.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Server {
    /// Its name, which may be empty.
    pub name: String,
    /// Its main address.
    pub ipv4: Option<Ipv4Addr>,
    /// Its /64 network.
    pub ipv6_net: Option<Ipv6Addr>,
}

/// How a server can be restarted.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct ResetOptions {
    /// What Robot offers.
    pub types: Vec<ResetType>,
    /// Whether Robot knows the server to be off.
    pub powered_off: bool,
}

/// Robot's record of the latest activation of the rescue system.
#[derive(Clone, Debug, Default, PartialEq, new)]
#[non_exhaustive]
pub struct RescueRecord {
    /// The MD5 fingerprints of the keys that it admits.
    pub authorized_keys: Vec<String>,
    /// The SHA-256 fingerprints of its host keys, in base64 with no prefix and no padding.
    pub host_keys: Vec<String>,
    /// Whether it has booted.
    pub booted: bool,
}

/// Why an effect failed. A text is one line, with no secret in it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Robot rejects the login. It may be tried again at this time, or once it has changed.
    Unauthorized(Timestamp),
    /// The call was not made or was refused, and may be made at this time.
    Throttled(Timestamp),
    /// Robot says that the account has no such server.
    ServerNotFound,
    /// Robot says that the server lacks the feature.
    NotOffered(String),
    /// A command on a server gave no answer.
    Remote(RemoteError),
    /// The object has changed since it was observed.
    Conflict,
    /// The API could not be reached, or is down. It had no effect, and says nothing of the object.
    Unavailable(String),
    /// It certainly had no effect.
    Refused(String),
    /// It may have had its effect.
    Unknown(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized(_) => f.write_str("Robot rejects the login"),
            Self::Throttled(_) => f.write_str("Robot's quota is spent"),
            Self::ServerNotFound => f.write_str("Robot does not know the server"),
            Self::Remote(error) => error.fmt(f),
            Self::Conflict => f.write_str("the object has changed"),
            Self::NotOffered(text)
            | Self::Unavailable(text)
            | Self::Refused(text)
            | Self::Unknown(text) => f.write_str(text),
        }
    }
}
