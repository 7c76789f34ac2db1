//! The request types and their encoding. User input goes only into JSON or a query, never a path.

use std::net::IpAddr;

use derive_new::new;
use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{HealthCheck, Labels, Rule, Service};

/// The kinds of resources that can be created, renamed and deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Servers.
    Server,
    /// Load balancers.
    LoadBalancer,
    /// Private networks.
    Network,
    /// Placement groups.
    PlacementGroup,
    /// Firewalls.
    Firewall,
}

impl Family {
    /// The JSON key of a single resource in a response. With an `s` appended, it is the URL path.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::LoadBalancer => "load_balancer",
            Self::Network => "network",
            Self::PlacementGroup => "placement_group",
            Self::Firewall => "firewall",
        }
    }
}

/// Which images to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageFilter<'a> {
    /// Those with this name.
    Name(&'a str),
    /// Those that have the label with this key and value.
    Label(&'a str, &'a str),
}

impl ImageFilter<'_> {
    /// The filter as a query parameter, or `None` if no image can match. Invalid text is not sent,
    /// because it would match other images: label selectors have no quoting, and the API ignores an
    /// empty filter.
    pub(crate) fn query(self) -> Option<(&'static str, String)> {
        let is_plain = |text: &str, marks: &str| {
            let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
            text.starts_with(is_alphanumeric)
                && text.ends_with(is_alphanumeric)
                && text.chars().all(|c| is_alphanumeric(c) || marks.contains(c))
        };
        match self {
            Self::Name(name) => (!name.is_empty()).then(|| ("name", name.into())),
            Self::Label(key, value) => {
                let is_label = is_plain(key, "-_./") && is_plain(value, "-_.") && value.len() <= 63;
                is_label.then(|| ("label_selector", format!("{key}={value}")))
            }
        }
    }
}

/// A server to create.
#[derive(Clone, Debug, new)]
#[non_exhaustive]
pub struct NewServer {
    /// Its name, which is unique in the project.
    pub name: String,
    /// The name of its type.
    pub server_type: String,
    /// The ID of its image.
    pub image: u64,
    /// The name of its location.
    pub location: String,
    /// Its labels.
    #[new(default)]
    pub labels: Labels,
    /// The IDs of the SSH keys that may log in as root.
    #[new(default)]
    pub ssh_keys: Vec<u64>,
    /// The user data for cloud-init.
    #[new(default)]
    pub user_data: Option<SecretString>,
    /// The ID of its private network.
    #[new(default)]
    pub network: Option<u64>,
    /// The ID of its placement group.
    #[new(default)]
    pub placement_group: Option<u64>,
    /// The ID of its firewall.
    #[new(default)]
    pub firewall: Option<u64>,
    /// Whether it gets a public IPv4 address. Defaults to `true`.
    #[new(value = "true")]
    pub enable_ipv4: bool,
    /// Whether it gets a public IPv6 network. Defaults to `true`.
    #[new(value = "true")]
    pub enable_ipv6: bool,
    /// Whether it is powered on after creation. Defaults to `true`.
    #[new(value = "true")]
    pub start_after_create: bool,
}

impl NewServer {
    pub(crate) fn body(&self) -> Value {
        let mut body = json!({
            "name": self.name,
            "labels": self.labels,
            "server_type": self.server_type,
            "image": self.image,
            "location": self.location,
            "public_net": {"enable_ipv4": self.enable_ipv4, "enable_ipv6": self.enable_ipv6},
            "start_after_create": self.start_after_create,
        });
        for (key, value) in [
            ("user_data", self.user_data.as_ref().map(|text| json!(text.expose_secret()))),
            // Sent as numbers, because the API treats a string as a key's name.
            ("ssh_keys", (!self.ssh_keys.is_empty()).then(|| json!(self.ssh_keys))),
            ("networks", self.network.map(|id| json!([id]))),
            ("placement_group", self.placement_group.map(Value::from)),
            ("firewalls", self.firewall.map(|id| json!([{"firewall": id}]))),
        ] {
            if let Some(value) = value {
                body[key] = value;
            }
        }
        body
    }
}

/// A resource to create, other than a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Blueprint {
    /// A load balancer with public addresses, and no service or target.
    LoadBalancer {
        /// The name of its type.
        type_: String,
        /// The name of its location.
        location: String,
    },
    /// A network with this range, and no subnet.
    Network(IpNet),
    /// A placement group of the type `spread`.
    PlacementGroup,
    /// A firewall with these rules.
    Firewall(Vec<Rule>),
}

impl Blueprint {
    pub(crate) fn request(&self, name: &str, labels: &Labels) -> (Family, Value) {
        let (family, mut body) = match self {
            Self::LoadBalancer { type_, location } => (
                Family::LoadBalancer,
                json!({"load_balancer_type": type_, "location": location, "public_interface": true}),
            ),
            Self::Network(range) => (Family::Network, json!({"ip_range": range.to_string()})),
            Self::PlacementGroup => (Family::PlacementGroup, json!({"type": "spread"})),
            Self::Firewall(rules) => (Family::Firewall, json!({"rules": rules})),
        };
        body["name"] = json!(name);
        body["labels"] = json!(labels);
        (family, body)
    }
}

/// An operation that starts an action on a resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Command {
    /// Turn a server on.
    PowerOn,
    /// Ask a server's system to shut down.
    Shutdown,
    /// Ask a server's system to reboot.
    Reboot,
    /// Cut a server's power, and turn it on again.
    Reset,
    /// Make a server boot the rescue system next time, and authorize the SSH key with this ID.
    EnableRescue(u64),
    /// Attach a server to this network.
    JoinNetwork(u64),

    /// Give a load balancer the type of this name.
    ChangeType(String),
    /// Give a load balancer this algorithm.
    ChangeAlgorithm(String),
    /// Attach a load balancer to this network.
    AttachToNetwork(u64),
    /// Detach a load balancer from this network.
    DetachFromNetwork(u64),
    /// Add a service to a load balancer. The health check defaults to a TCP check of its port.
    AddService(Service),
    /// Change the load balancer's service that has this listening port. If no health check is
    /// given, the existing one stays.
    UpdateService(Service),
    /// Delete a load balancer's service with this listening port.
    DeleteService(u16),
    /// Add a server to a load balancer's targets.
    AddServerTarget {
        /// The server's ID.
        server: u64,
        /// Whether it is reached over the private network.
        use_private_ip: bool,
    },
    /// Add an address to a load balancer's targets.
    AddIpTarget(IpAddr),
    /// Remove this server from a load balancer's targets.
    RemoveServerTarget(u64),
    /// Remove this address from a load balancer's targets.
    RemoveIpTarget(IpAddr),

    /// Add the cloud subnet with this range and zone to a network.
    AddSubnet(IpNet, String),

    /// Replace a firewall's rules.
    SetRules(Vec<Rule>),
    /// Apply a firewall to this server.
    ApplyToServer(u64),
    /// Remove a firewall from this server.
    RemoveFromServer(u64),

    /// Couple the vSwitch with this ID to a network, as a subnet with this range.
    AddVSwitchSubnet(u32, IpNet),
}

impl Command {
    /// Returns the resource kind, the action's name in the URL path, and the body (null if none).
    pub(crate) fn request(&self) -> (Family, &'static str, Value) {
        use Family::{Firewall, LoadBalancer, Network, Server};
        let server = |id| json!({"type": "server", "server": {"id": id}});
        let address = |ip| json!({"type": "ip", "ip": {"ip": ip}});
        match self {
            Self::PowerOn => (Server, "poweron", Value::Null),
            Self::Shutdown => (Server, "shutdown", Value::Null),
            Self::Reboot => (Server, "reboot", Value::Null),
            Self::Reset => (Server, "reset", Value::Null),
            Self::EnableRescue(key) => {
                (Server, "enable_rescue", json!({"type": "linux64", "ssh_keys": [key]}))
            }
            Self::JoinNetwork(id) => (Server, "attach_to_network", json!({"network": id})),
            Self::ChangeType(name) => {
                (LoadBalancer, "change_type", json!({"load_balancer_type": name}))
            }
            Self::ChangeAlgorithm(name) => {
                (LoadBalancer, "change_algorithm", json!({"type": name}))
            }
            Self::AttachToNetwork(id) => {
                (LoadBalancer, "attach_to_network", json!({"network": id}))
            }
            Self::DetachFromNetwork(id) => {
                (LoadBalancer, "detach_from_network", json!({"network": id}))
            }
            Self::AddService(service) => {
                (LoadBalancer, "add_service", json!(with_health_check(service)))
            }
            Self::UpdateService(service) => {
                (LoadBalancer, "update_service", json!(with_domain(service.clone())))
            }
            Self::DeleteService(port) => {
                (LoadBalancer, "delete_service", json!({"listen_port": port}))
            }
            Self::AddServerTarget { server: id, use_private_ip } => {
                let mut target = server(id);
                target["use_private_ip"] = json!(use_private_ip);
                (LoadBalancer, "add_target", target)
            }
            Self::AddIpTarget(ip) => (LoadBalancer, "add_target", address(ip)),
            Self::RemoveServerTarget(id) => (LoadBalancer, "remove_target", server(id)),
            Self::RemoveIpTarget(ip) => (LoadBalancer, "remove_target", address(ip)),
            Self::AddSubnet(range, zone) => (
                Network,
                "add_subnet",
                json!({"type": "cloud", "ip_range": range.to_string(), "network_zone": zone}),
            ),
            // Dedicated servers are in this zone only.
            Self::AddVSwitchSubnet(id, range) => (
                Network,
                "add_subnet",
                json!({
                    "type": "vswitch",
                    "vswitch_id": id,
                    "ip_range": range.to_string(),
                    "network_zone": "eu-central",
                }),
            ),
            Self::RemoveFromServer(id) => {
                (Firewall, "remove_from_resources", json!({"remove_from": [server(id)]}))
            }
            Self::SetRules(rules) => (Firewall, "set_rules", json!({"rules": rules})),
            Self::ApplyToServer(id) => {
                (Firewall, "apply_to_resources", json!({"apply_to": [server(id)]}))
            }
        }
    }
}

/// Adds a default TCP health check, because the API specification requires one for a new service.
fn with_health_check(service: &Service) -> Service {
    let connects = || HealthCheck::new("tcp".into(), service.destination_port, 15, 10, 3, None);
    let health_check = Some(service.health_check.clone().unwrap_or_else(connects));
    Service { health_check, ..service.clone() }
}

/// Sends an unset health check domain as an empty string, which is how Hetzner's own clients clear
/// it. An update leaves omitted fields unchanged.
fn with_domain(mut service: Service) -> Service {
    if let Some(http) = service.health_check.as_mut().and_then(|check| check.http.as_mut()) {
        http.domain.get_or_insert_default();
    }
    service
}
