//! The resources of a project, with the API's own field names.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use derive_new::new;
use ipnet::{IpNet, Ipv6Net};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::offer::lenient;
use crate::wire::parsed;
use crate::{ApiError, Deprecation, Offer};

/// The labels of a resource.
pub type Labels = BTreeMap<String, String>;

/// The fields that every resource has. Only the ID is required.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its ID.
    pub id: u64,
    /// Its name. A snapshot has none.
    #[serde(default)]
    pub name: String,
    /// Its labels.
    #[serde(default)]
    pub labels: Labels,
    /// Its protection settings.
    #[serde(default)]
    pub protection: Protection,
}

/// Defines resources: an [`Entry`], and fields that may all be absent.
macro_rules! resources {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[non_exhaustive]
        pub struct $name {
            /// Its ID, name and labels.
            #[serde(flatten)]
            pub entry: Entry,
            $($(#[$meta])* #[serde(default)] pub $field: $type,)*
        }
    )*};
}

resources! {
    /// A server.
    Server {
        /// Such as `running` or `off`.
        status: String,
        /// Where it is.
        location: Named,
        /// Its public addresses and firewalls.
        public_net: ServerPublicNet,
        /// Its private networks.
        private_net: Vec<Attachment>,
        /// Whether its next boot starts the rescue system.
        rescue_enabled: bool,
    }
    /// A load balancer.
    LoadBalancer {
        /// Its type.
        load_balancer_type: Named,
        /// How it picks a target.
        algorithm: Algorithm,
        /// Its public addresses.
        public_net: BalancerPublicNet,
        /// Its private networks.
        private_net: Vec<Attachment>,
        /// Its services.
        services: Vec<Service>,
        /// Its targets.
        targets: Vec<Target>,
    }
    /// A private network.
    Network {
        /// Its subnets.
        subnets: Vec<Subnet>,
        /// Its range.
        #[serde(deserialize_with = "parsed")]
        ip_range: Option<IpNet>,
    }
    /// A placement group.
    PlacementGroup {
        /// The IDs of its servers.
        servers: Vec<u64>,
    }
    /// A firewall.
    Firewall {
        /// Its rules.
        rules: Vec<Rule>,
    }
    /// An SSH key.
    SshKey {
        /// Its MD5 digest in hex pairs.
        fingerprint: String,
    }
    /// A type of server.
    ServerType {
        /// Its number of CPU cores.
        cores: u32,
        /// Its memory in GB.
        memory: f64,
        /// Such as `x86` or `arm`.
        architecture: String,
        /// The locations that offer it. Empty if the API does not say.
        #[serde(deserialize_with = "lenient")]
        locations: Vec<Offer>,
        /// Its deprecation in all locations, if announced.
        #[serde(deserialize_with = "lenient")]
        deprecation: Option<Deprecation>,
    }
    /// An image or a snapshot.
    Image {
        /// Its deprecation, if announced.
        #[serde(deserialize_with = "lenient")]
        deprecation: Option<Deprecation>,
    }
}

/// The protection settings of a resource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Protection {
    /// Whether the resource is protected from deletion.
    pub delete: bool,
}

/// A nested object of which only the name is read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Named {
    /// Its name.
    pub name: String,
}

/// A nested object of which only the ID is read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reference {
    /// Its ID.
    pub id: Option<u64>,
}

/// An address or a range.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(bound = "T: FromStr")]
#[non_exhaustive]
pub struct Address<T> {
    /// `None` if there is none, or none yet.
    #[serde(default, deserialize_with = "parsed")]
    pub ip: Option<T>,
}

impl<T> Default for Address<T> {
    fn default() -> Self {
        Self { ip: None }
    }
}

/// The public addresses and firewalls of a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ServerPublicNet {
    /// Its address.
    pub ipv4: Address<Ipv4Addr>,
    /// Its /64 network.
    pub ipv6: Address<Ipv6Net>,
    /// Its firewalls, including those that are still being applied.
    pub firewalls: Vec<Reference>,
}

/// The public addresses of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BalancerPublicNet {
    /// Its IPv4 address.
    pub ipv4: Address<Ipv4Addr>,
    /// Its IPv6 address.
    pub ipv6: Address<Ipv6Addr>,
}

/// A resource's attachment to a private network.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attachment {
    /// The network's ID.
    pub network: Option<u64>,
    /// The resource's address in the network.
    #[serde(deserialize_with = "parsed")]
    pub ip: Option<IpAddr>,
}

/// How a load balancer picks a target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Algorithm {
    /// Such as `round_robin`.
    #[serde(rename = "type")]
    pub type_: String,
}

/// A service of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default)]
#[non_exhaustive]
pub struct Service {
    /// `tcp`, `http` or `https`.
    pub protocol: String,
    /// The port on the load balancer, which also identifies the service.
    pub listen_port: u16,
    /// The port on the targets.
    pub destination_port: u16,
    /// Whether it speaks the proxy protocol.
    pub proxyprotocol: bool,
    /// How it checks the targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
}

/// The health check of a service. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default)]
#[non_exhaustive]
pub struct HealthCheck {
    /// `tcp` or `http`.
    pub protocol: String,
    /// The port on the targets.
    pub port: u16,
    /// The time between checks.
    pub interval: u16,
    /// The timeout of each check.
    pub timeout: u16,
    /// The number of failed checks after which a target is unhealthy.
    pub retries: u16,
    /// The HTTP settings. Used only with the protocol `http`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpCheck>,
}

/// The request of a health check, and what counts as healthy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default)]
#[non_exhaustive]
pub struct HttpCheck {
    /// Whether it uses HTTPS.
    pub tls: bool,
    /// The path.
    pub path: String,
    /// The host header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// Text that the response must contain.
    pub response: String,
    /// Patterns of healthy status codes, such as `2??`. If empty, the API keeps its own setting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub status_codes: Vec<String>,
}

/// A target of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Target {
    /// `server`, `ip` or `label_selector`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The server, for the type `server`.
    pub server: Reference,
    /// The address, for the type `ip`.
    pub ip: Address<IpAddr>,
}

/// A subnet of a private network.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Subnet {
    /// `cloud`, its older name `server`, or `vswitch`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its range.
    #[serde(deserialize_with = "parsed")]
    pub ip_range: Option<IpNet>,
    /// The ID of its vSwitch in Robot, if that is its type.
    pub vswitch_id: Option<u32>,
}

/// A rule of a firewall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default)]
#[non_exhaustive]
pub struct Rule {
    /// `in` or `out`.
    pub direction: String,
    /// Such as `tcp`.
    pub protocol: String,
    /// A port, or a range such as `80-85`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    /// The source networks that the rule allows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_ips: Vec<String>,
    /// The destination networks that an `out` rule allows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[new(default)]
    pub destination_ips: Vec<String>,
    /// Free text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[new(default)]
    pub description: Option<String>,
}

/// An asynchronous operation, which continues after the call that started it returns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Action {
    /// Its ID.
    pub id: u64,
    /// What it does, such as `create_server`.
    pub command: String,
    /// When it began, by Hetzner's clock.
    pub started: Option<Timestamp>,
    /// Its result. `None` while it is running.
    pub outcome: Option<Result<(), ApiError>>,
}
