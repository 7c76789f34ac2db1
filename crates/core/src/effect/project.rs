//! The resources of a Hetzner Cloud project, with only the fields that decisions depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use derive_new::new;
use ipnet::IpNet;
use jiff::Timestamp;

/// The labels of a cloud resource.
pub type Labels = BTreeMap<String, String>;

/// The fields that every cloud resource has.
#[derive(Clone, Debug, Default, PartialEq, new)]
#[non_exhaustive]
pub struct Entry {
    /// Its ID.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Whether it is protected against deletion.
    #[new(default)]
    pub is_protected: bool,
}

/// A cloud server.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CloudServer {
    /// Its ID, name and labels.
    pub entry: Entry,
    /// Its status as the API spells it, such as `running`.
    pub status: String,
    /// The name of its location.
    pub location: String,
    /// Its public address.
    pub ipv4: Option<Ipv4Addr>,
    /// Its public /64 network.
    pub ipv6_net: Option<Ipv6Addr>,
    /// Its address in each private network, by the network's ID.
    pub private_ips: BTreeMap<u64, IpAddr>,
    /// The IDs of its firewalls.
    pub firewalls: Vec<u64>,
    /// Whether its next boot starts the rescue system.
    pub rescue_enabled: bool,
}

/// A load balancer.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Balancer {
    /// Its ID, name and labels.
    pub entry: Entry,
    /// The name of its type.
    pub type_: String,
    /// `round_robin` or `least_connections`.
    pub algorithm: String,
    /// Its public IPv4 address, once it has one.
    pub ipv4: Option<Ipv4Addr>,
    /// Its public IPv6 address.
    pub ipv6: Option<Ipv6Addr>,
    /// The IDs of its networks.
    pub networks: Vec<u64>,
    /// Its services.
    pub services: Vec<Service>,
    /// Its targets, apart from label selectors.
    pub targets: Vec<Target>,
}

/// A service of a load balancer.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Service {
    /// `tcp`, `http` or `https`.
    pub protocol: String,
    /// The port on the load balancer, by which the service is known.
    pub listen_port: u16,
    /// The port on the targets.
    pub destination_port: u16,
    /// Whether it speaks the proxy protocol.
    pub proxy_protocol: bool,
    /// How it checks the targets.
    pub check: Option<Check>,
}

/// The health check of a service. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The port on the targets.
    pub port: u16,
    /// The time between checks.
    pub interval: u16,
    /// The timeout of one check.
    pub timeout: u16,
    /// The failures after which a target is unhealthy.
    pub retries: u16,
    /// `None` for a plain TCP check.
    pub http: Option<HttpCheck>,
}

/// The request of a health check, and what counts as healthy.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HttpCheck {
    /// Whether it uses HTTPS.
    pub tls: bool,
    /// The path.
    pub path: String,
    /// The host header. Never empty.
    pub domain: Option<String>,
    /// Text that the reply must contain. Never empty.
    pub response: Option<String>,
    /// Patterns of statuses, such as `2??`.
    pub status_codes: Vec<String>,
}

/// A target of a load balancer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Target {
    /// The cloud server with this ID.
    Server(u64),
    /// A dedicated server.
    Address(IpAddr),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(id) => id.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

/// A private network.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Network {
    /// Its ID, name and labels.
    pub entry: Entry,
    /// The ranges of its subnets for cloud servers. Those for vSwitches are left out.
    pub subnets: Vec<IpNet>,
    /// Its range.
    #[new(default)]
    pub range: Option<IpNet>,
    /// The ranges of its subnets for vSwitches, by the vSwitch's ID.
    #[new(default)]
    pub vswitches: BTreeMap<u32, IpNet>,
}

/// A placement group.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct PlacementGroup {
    /// Its ID, name and labels.
    pub entry: Entry,
    /// The IDs of its servers.
    pub servers: Vec<u64>,
}

/// A firewall.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Firewall {
    /// Its ID, name and labels.
    pub entry: Entry,
    /// The allowed sources, if its only rule allows TCP to port 22.
    pub only_ssh_from: Option<Vec<IpNet>>,
    /// Its rules.
    #[new(default)]
    pub rules: Vec<Rule>,
}

/// Traffic that a firewall allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, new)]
#[non_exhaustive]
pub struct Rule {
    /// Whether the traffic goes to the server.
    pub is_inbound: bool,
    /// Such as `tcp`.
    pub protocol: String,
    /// A port, or a range such as `80-85`.
    pub port: Option<String>,
    /// The sources of inbound traffic, or the destinations of outbound traffic.
    pub peers: BTreeSet<IpNet>,
    /// Free text, which may be empty.
    pub description: String,
}

/// An asynchronous operation in Hetzner Cloud, which a call has started.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Action {
    /// What it does, such as `create_server`.
    pub command: String,
    /// When it began, by Hetzner's clock.
    pub started: Option<Timestamp>,
    /// How it has ended, if it has.
    pub outcome: Option<Result<(), String>>,
}

/// An SSH key of the project.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct CloudKey {
    /// Its ID.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// Its MD5 digest in hex pairs.
    pub fingerprint: String,
}

/// A type of server.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct ServerType {
    /// Its name, such as `cx23`.
    pub name: String,
    /// Its processors.
    pub cores: u32,
    /// Its memory in GB.
    pub memory: f64,
    /// Its instruction set.
    pub architecture: Architecture,
}

/// The instruction set of a server or an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Architecture {
    /// 64-bit x86.
    X86,
    /// 64-bit ARM.
    Arm,
}
