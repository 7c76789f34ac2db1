use std::collections::BTreeSet;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use derive_new::new;
use ironherd_api::Redacted;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::remote::{
    CleaningProgress, DiskContent, Download, FirstBoot, Greeting, InstallProgress, NodeReset,
    RemoteError,
};
use jiff::Timestamp;

use super::project::{
    Action, Balancer, CloudKey, CloudServer, Firewall, Network, PlacementGroup, ServerType,
};
use super::{Allocation, Node, ResetType, RobotFirewall, VSwitch, WorkloadView};

/// How an effect ended.
pub type Outcome = Result<Reply, Fault>;

macro_rules! replies {
    ($($(#[$doc:meta])* $variant:ident($content:ty),)*) => {
        /// The answer to an effect that succeeded.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Reply {
            /// Success, with no data.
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
    /// The servers of a project.
    CloudServers(Arc<[CloudServer]>),
    /// The server, if the project has it.
    CloudServer(Option<Box<CloudServer>>),
    /// The load balancers of a project.
    Balancers(Arc<[Balancer]>),
    /// The networks of a project.
    Networks(Arc<[Network]>),
    /// The placement groups of a project.
    PlacementGroups(Arc<[PlacementGroup]>),
    /// The firewalls of a project.
    Firewalls(Arc<[Firewall]>),
    /// The SSH keys of a project.
    CloudKeys(Arc<[CloudKey]>),
    /// The types of server.
    ServerTypes(Arc<[ServerType]>),
    /// The IDs of the images that were asked for, each once.
    Images(Arc<[u64]>),
    /// The ID of what was created.
    Created(u64),
    /// Whether the resource exists.
    Exists(bool),
    /// The action, if the project has it.
    Action(Option<Action>),
    /// A server's latest actions, the newest first.
    Actions(Arc<[Action]>),
    /// The reply to a change whose actions have not succeeded yet.
    Unfinished(Unfinished),
    /// Which system answered the login.
    Greeting(Greeting),
    /// The hardware.
    Hardware(HardwareDetails),
    /// What is on each disk.
    Disks(Vec<DiskContent>),
    /// Where an image can be fetched.
    Download(Download),
    /// How far the install has come.
    InstallProgress(InstallProgress),
    /// How far the first boot has come.
    FirstBoot(FirstBoot),
    /// How far `kubeadm reset` has come.
    NodeReset(NodeReset),
    /// The Nodes that were asked for.
    Nodes(Vec<Node>),
    /// What is in a workload cluster, or `None` until the first attempt to watch it has ended.
    WorkloadView(Option<Arc<WorkloadView>>),
    /// The host, if it exists.
    Host(Option<Arc<HetznerBareMetalHost>>),
    /// A private key in OpenSSH format.
    PrivateKey(Redacted<String>),
    /// How far the cleaning of the disks has come.
    CleaningProgress(CleaningProgress),
    /// The vSwitch, if the account has it.
    VSwitch(Option<VSwitch>),
    /// The server's firewall, if it has one that filters.
    RobotFirewall(Option<RobotFirewall>),
    /// The IPAddressClaim, if it exists.
    Allocation(Option<Box<Allocation>>),
}

pub(crate) trait FromReply: Sized {
    fn from_reply(reply: &Reply) -> Option<Self>;
}

impl FromReply for () {
    fn from_reply(reply: &Reply) -> Option<Self> {
        matches!(reply, Reply::Done).then_some(())
    }
}

/// A change that Hetzner Cloud has accepted, and that can still fail.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Unfinished {
    /// The call's usual reply.
    pub reply: Box<Reply>,
    /// The IDs of the actions.
    pub actions: Vec<u64>,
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
    /// Whether Hetzner is still setting it up.
    #[new(default)]
    pub in_process: bool,
    /// Its model, such as `AX41-NVMe`.
    #[new(default)]
    pub product: String,
    /// Where it stands, such as `FSN1-DC14`.
    #[new(default)]
    pub datacenter: String,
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

impl ResetOptions {
    /// The reset to send next. Ctrl+Alt+Del goes first, since it lets the system flush its disks.
    pub(crate) fn for_try(&self, earlier_resets: i32) -> Option<ResetType> {
        match earlier_resets {
            0 => self.first_of([ResetType::Software, ResetType::Hardware]),
            _ => self.hardest(),
        }
    }

    pub(crate) fn hardest(&self) -> Option<ResetType> {
        self.first_of([ResetType::Hardware, ResetType::Software])
    }

    /// The first of these that is offered. A server that is off needs the power button instead,
    /// which would shut a running one down.
    fn first_of(&self, preferred: [ResetType; 2]) -> Option<ResetType> {
        let preferred = if self.powered_off { &[ResetType::Power][..] } else { &preferred };
        preferred.iter().copied().find(|reset| self.types.contains(reset))
    }
}

/// Robot's record of the latest activation of the rescue system.
#[derive(Clone, Debug, Default, PartialEq, new)]
#[non_exhaustive]
pub struct RescueRecord {
    /// The MD5 fingerprints of the keys that may log in.
    pub authorized_keys: Vec<String>,
    /// The fingerprints of its host keys, as Robot spells them.
    pub host_keys: Vec<String>,
    /// When it booted, if it has.
    pub booted_at: Option<Timestamp>,
    /// The algorithms of its host keys, such as `ED25519`. It is empty unless Robot names them all.
    #[new(default)]
    pub host_key_types: Vec<String>,
}

/// Why an effect failed. A text is one line, with no secret in it.
///
/// [`Remote`](Self::Remote) comes from the server, [`Own`](Self::Own) from the operator, and the
/// rest from Hetzner or another API. An outage or an error of the operator never leads to a reset,
/// a failure or a replacement.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Hetzner rejects the login or the token. Retry at this time, or once it has changed.
    Unauthorized(Timestamp),
    /// The call was held back or refused for a rate limit, and may be retried at this time.
    Throttled(Timestamp),
    /// Robot says that the account has no such server.
    ServerNotFound,
    /// Robot says that the server lacks the feature.
    NotOffered(String),
    /// A command on a server gave no answer.
    Remote(RemoteError),
    /// The object has changed since it was observed, or the name of a new one is taken.
    Conflict,
    /// The API could not be reached, or is down. The call had no effect.
    Unavailable(String),
    /// The API has refused the call, so it had no effect.
    Refused(String),
    /// The result is unknown: the call may have had its effect.
    Unknown(String),
    /// Robot has answered a reset with an internal error. The reset may have happened, but the
    /// error does not count against the server.
    ApiFailed(String),
    /// The operator could not make the call, for example with a full `TMPDIR` or an expired Lease.
    Own(String),
}

impl From<RemoteError> for Fault {
    fn from(error: RemoteError) -> Self {
        match error {
            RemoteError::Local(text) => Self::Own(text),
            error => Self::Remote(error),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized(_) => f.write_str("Hetzner rejects the credentials"),
            Self::Throttled(_) => f.write_str("Hetzner's quota is spent"),
            Self::ServerNotFound => f.write_str("Robot does not know the server"),
            Self::Remote(error) => error.fmt(f),
            Self::Conflict => f.write_str("the object has changed"),
            Self::NotOffered(text)
            | Self::Unavailable(text)
            | Self::Refused(text)
            | Self::Unknown(text)
            | Self::ApiFailed(text)
            | Self::Own(text) => f.write_str(text),
        }
    }
}
