//! The resources of a project. Tests get copies of them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::{Deref, DerefMut};

use ipnet::IpNet;
use serde_json::Value;

/// The labels of a resource.
pub type Labels = BTreeMap<String, String>;

/// A resource in a project. It dereferences to `T`, which has the fields of its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource<T> {
    /// Its ID. IDs are never reused.
    pub id: u64,
    /// Its name, unique among the project's resources of this type.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Whether it is protected against deletion.
    pub is_protected: bool,
    pub(crate) body: T,
}

impl<T> Deref for Resource<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

impl<T> DerefMut for Resource<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.body
    }
}

/// A cloud server.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// Its status as the API reports it.
    pub status: String,
    /// The name of its type.
    pub type_: String,
    /// The ID of the image that it was created from.
    pub image: u64,
    /// The name of its location.
    pub location: String,
    /// The address of its SSH server.
    pub ipv4: Option<Ipv4Addr>,
    /// Its /64, which lies in the documentation range.
    pub ipv6_net: Option<Ipv6Addr>,
    /// Its address in each private network, by the network's ID.
    pub private_ips: BTreeMap<u64, IpAddr>,
    /// The ID of its placement group.
    pub placement_group: Option<u64>,
    /// The IDs of its firewalls.
    pub firewalls: Vec<u64>,
    /// The IDs of the keys that it was created with.
    pub ssh_keys: Vec<u64>,
    /// The cloud-init user data that it was created with.
    pub user_data: Option<String>,
    /// Whether its next boot starts the rescue system.
    pub rescue_enabled: bool,
    pub(crate) forced_status: Option<String>,
}

/// A load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct Balancer {
    /// The name of its type.
    pub type_: String,
    /// The name of its location.
    pub location: String,
    /// `round_robin` or `least_connections`.
    pub algorithm: String,
    /// Its IPv4 address, set once creation has finished. The simulator serves nothing there.
    pub ipv4: Option<Ipv4Addr>,
    /// Its IPv6 address, from the documentation range, set once creation has finished.
    pub ipv6: Option<Ipv6Addr>,
    /// Its address in its private network, by the network's ID.
    pub private_ips: BTreeMap<u64, IpAddr>,
    /// Its services.
    pub services: Vec<Service>,
    /// Its targets.
    pub targets: Vec<Target>,
}

/// A service of a load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    /// `tcp`, `http` or `https`.
    pub protocol: String,
    /// The port on the load balancer.
    pub listen_port: u16,
    /// The port on the targets.
    pub destination_port: u16,
    /// Whether it speaks the proxy protocol.
    pub proxy_protocol: bool,
    /// Its `health_check` as the API reports it.
    pub check: Value,
}

/// A target of a load balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A cloud server.
    Server {
        /// Its ID.
        id: u64,
        /// Whether it is reached over the private network.
        is_private: bool,
    },
    /// A dedicated server.
    Address(IpAddr),
    /// The servers that match a selector.
    Selector(String),
}

impl Target {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Server { id, .. }, Self::Server { id: other, .. }) => id == other,
            _ => self == other,
        }
    }
}

/// A private network.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Its range.
    pub range: IpNet,
    /// Its subnets.
    pub subnets: Vec<Subnet>,
}

/// A subnet of a private network.
#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    /// `cloud` or `vswitch`.
    pub type_: String,
    /// Its range.
    pub range: IpNet,
    /// Its network zone.
    pub zone: String,
    /// The ID of its vSwitch in Robot, if that is its type.
    pub vswitch: Option<u64>,
}

/// A placement group. Membership is stored in each server's `placement_group`.
#[derive(Clone, Debug, PartialEq)]
pub struct PlacementGroup;

/// A firewall. The servers that it applies to list it in their `firewalls`.
#[derive(Clone, Debug, PartialEq)]
pub struct Firewall {
    /// Its rules as the API reports them.
    pub rules: Vec<Value>,
}

/// The resources in a project that a cluster can own, by ID.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// The servers.
    pub servers: BTreeMap<u64, Resource<Server>>,
    /// The load balancers.
    pub balancers: BTreeMap<u64, Resource<Balancer>>,
    /// The private networks.
    pub networks: BTreeMap<u64, Resource<Network>>,
    /// The placement groups.
    pub placement_groups: BTreeMap<u64, Resource<PlacementGroup>>,
    /// The firewalls.
    pub firewalls: BTreeMap<u64, Resource<Firewall>>,
}

impl Contents {
    /// The type and name of every resource, such as `server worker-1`.
    pub fn names(&self) -> Vec<String> {
        fn of<T>(kind: &str, family: &BTreeMap<u64, Resource<T>>) -> Vec<String> {
            family.values().map(|it| format!("{kind} {}", it.name)).collect()
        }
        [
            of("server", &self.servers),
            of("load balancer", &self.balancers),
            of("network", &self.networks),
            of("placement group", &self.placement_groups),
            of("firewall", &self.firewalls),
        ]
        .concat()
    }

    /// The IDs of the servers for which `test` holds.
    pub(crate) fn servers_with(&self, test: impl Fn(&Server) -> bool) -> Vec<u64> {
        self.servers.values().filter(|it| test(it)).map(|it| it.id).collect()
    }
}
