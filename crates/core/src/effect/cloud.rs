//! Calls to Hetzner Cloud.

use std::net::IpAddr;

use ipnet::IpNet;
use ironherd_api::Redacted;

use super::project::{Architecture, Labels, Rule, Service, Target};

/// A call to a Hetzner Cloud project. Each number is the ID of a resource.
///
/// Lists are cached for each token, for up to
/// [`Settings::cloud_list_age`](crate::Settings::cloud_list_age) or until a change is sent with
/// that token. The reply is [`Reply::Done`](super::Reply) unless another is named. It comes inside
/// an `Unfinished` if the change's actions have not succeeded yet.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum CloudCall {
    /// Replies `CloudServers`.
    ListServers,
    /// Replies `Balancers`.
    ListBalancers,
    /// Replies `Networks`.
    ListNetworks,
    /// Replies `PlacementGroups`.
    ListPlacementGroups,
    /// Replies `Firewalls`.
    ListFirewalls,
    /// Replies `CloudKeys`.
    ListKeys,
    /// Replies `ServerTypes`.
    ListServerTypes,
    /// Replies `Images`: the available ones with this name, or with it as their `caph-image-name`.
    FindImages(String, Architecture),
    /// Bypasses the cache. Replies `CloudServer`, which is `None` only for a definite "not found".
    GetServer(u64),
    /// Bypasses the cache. Replies `Exists`, which is false only for a definite "not found".
    Exists(Family, u64),
    /// Replies `Action`, which is `None` only for a definite "not found".
    GetAction(u64),
    /// Replies `Actions`: the latest actions of this server.
    LatestActions(u64),

    /// Replies `CloudServer` without waiting for the server. A taken name is `Fault::Conflict`.
    CreateServer(Box<NewServer>),
    /// Replies `Created`. A taken name is `Fault::Conflict`.
    Create(NewResource),
    /// Replace the name and the labels.
    Relabel(Family, u64, String, Labels),
    /// Delete a resource. Succeeds if it is already gone, and does not wait for a server to go.
    Delete(Family, u64),
    /// Power a server on or off, or restart it, without waiting for the result.
    Power(u64, Power),
    /// Make the server's next boot start the rescue system, with this SSH key.
    EnableRescue(u64, u64),
    /// Attach the server to the network. Succeeds if it is already attached.
    JoinNetwork(u64, u64),
    /// Change a load balancer. Succeeds if the change was already made.
    ChangeBalancer(u64, BalancerChange),
    /// Add the cloud subnet with this range and zone to a network.
    AddSubnet(u64, IpNet, String),
    /// Make SSH from these networks the firewall's only rule.
    AdmitSsh(u64, Vec<IpNet>),
    /// Apply the firewall to the server.
    ApplyFirewall(u64, u64),
    /// Remove the firewall from the server. Succeeds if it is not applied.
    RemoveFirewall(u64, u64),
    /// Replace the firewall's rules.
    SetRules(u64, Vec<Rule>),
    /// Couple the vSwitch with this ID to a network, as a subnet with this range.
    CoupleVSwitch(u64, u32, IpNet),
}

impl CloudCall {
    pub(super) fn only_reads(&self) -> bool {
        match self {
            Self::ListServers | Self::ListBalancers | Self::ListNetworks | Self::ListKeys => true,
            Self::ListPlacementGroups | Self::ListFirewalls | Self::ListServerTypes => true,
            Self::FindImages(..) | Self::GetServer(_) | Self::Exists(..) => true,
            Self::GetAction(_) | Self::LatestActions(_) => true,
            Self::CreateServer(_) | Self::Create(_) | Self::Relabel(..) | Self::Delete(..) => false,
            Self::Power(..) | Self::EnableRescue(..) | Self::JoinNetwork(..) => false,
            Self::ChangeBalancer(..) | Self::AddSubnet(..) => false,
            Self::AdmitSsh(..) | Self::ApplyFirewall(..) | Self::RemoveFirewall(..) => false,
            Self::SetRules(..) | Self::CoupleVSwitch(..) => false,
        }
    }

    /// Whether the server's status shows this call's progress, so its actions need no waiting for.
    pub(crate) fn shows_in_status(&self) -> bool {
        matches!(self, Self::CreateServer(_) | Self::Power(..) | Self::Delete(Family::Server, _))
    }
}

/// The kinds of resources that a cluster owns in a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Family {
    /// Servers.
    Server,
    /// Load balancers.
    Balancer,
    /// Private networks.
    Network,
    /// Placement groups.
    PlacementGroup,
    /// Firewalls.
    Firewall,
}

/// What can be done to a server's power.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Power {
    /// Turn it on.
    On,
    /// Ask its system to shut down.
    Shutdown,
    /// Ask its system to reboot.
    Reboot,
    /// Cut the power, and turn it on again.
    Reset,
}

/// A server to create.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NewServer {
    /// Its name, which is unique in the project.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// The name of its type.
    pub type_: String,
    /// The ID of its image.
    pub image: u64,
    /// The name of its location.
    pub location: String,
    /// The IDs of the keys that may log in as root.
    pub ssh_keys: Vec<u64>,
    /// What cloud-init gets.
    pub user_data: Option<Redacted<String>>,
    /// The ID of its private network.
    pub network: Option<u64>,
    /// The ID of its placement group.
    pub placement_group: Option<u64>,
    /// The ID of its firewall.
    pub firewall: Option<u64>,
    /// Whether it gets a public IPv4 address.
    pub ipv4: bool,
    /// Whether it gets a public IPv6 network.
    pub ipv6: bool,
    /// Whether it is created powered off.
    pub stays_off: bool,
}

/// A resource to create, other than a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NewResource {
    /// Its name, which is unique among resources of its kind.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Its kind and settings.
    pub blueprint: Blueprint,
}

/// The kind and settings of a new resource.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum Blueprint {
    /// A load balancer with public addresses, and no service or target.
    Balancer {
        /// The name of its type.
        type_: String,
        /// The name of its location.
        location: String,
    },
    /// A network with this range, and no subnet.
    Network(IpNet),
    /// A placement group of the type `spread`.
    PlacementGroup,
    /// A firewall that allows SSH from these networks, and nothing else.
    Firewall(Vec<IpNet>),
    /// A firewall with these rules.
    FirewallWithRules(Vec<Rule>),
}

/// A change to a load balancer.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum BalancerChange {
    /// Its type.
    Type(String),
    /// Its algorithm.
    Algorithm(String),
    /// Attach it to the network.
    Attach(u64),
    /// Detach it from the network.
    Detach(u64),
    /// Add a service. Without a health check it gets the API's default, which is TCP on its port.
    AddService(Service),
    /// Change the service with this listening port. With no health check, it keeps its own.
    UpdateService(Service),
    /// Delete the service with this listening port.
    DeleteService(u16),
    /// Add a cloud server as a target.
    AddServer {
        /// Its ID.
        id: u64,
        /// Whether it is reached over the private network.
        is_private: bool,
    },
    /// Add an address as a target.
    AddAddress(IpAddr),
    /// Remove a target.
    RemoveTarget(Target),
}
