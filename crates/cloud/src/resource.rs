//! What a project holds, under the API's own names.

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

/// What every resource has. Only the ID is required.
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
    /// What may not be done to it.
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
        /// Its public side.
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
        /// Its public side.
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
    }
    /// A placement group.
    PlacementGroup {
        /// The IDs of its servers.
        servers: Vec<u64>,
    }
    /// A firewall.
    Firewall {
        /// What it admits.
        rules: Vec<Rule>,
    }
    /// An SSH key.
    SshKey {
        /// Its MD5 digest in hex pairs.
        fingerprint: String,
    }
    /// A type of server.
    ServerType {
        /// Its processors.
        cores: u32,
        /// Its memory in GB.
        memory: f64,
        /// Such as `x86` or `arm`.
        architecture: String,
        /// The locations that have it. Empty if the API does not tell.
        #[serde(deserialize_with = "lenient")]
        locations: Vec<Offer>,
        /// Its end in all locations, if that is announced.
        #[serde(deserialize_with = "lenient")]
        deprecation: Option<Deprecation>,
    }
    /// An image or a snapshot.
    Image {
        /// Its end, if that is announced.
        #[serde(deserialize_with = "lenient")]
        deprecation: Option<Deprecation>,
    }
}

/// What may not be done to a resource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Protection {
    /// Whether it may not be deleted.
    pub delete: bool,
}

/// Something of which only the name matters.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Named {
    /// Its name.
    pub name: String,
}

/// Something of which only the ID matters.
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

/// The public side of a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ServerPublicNet {
    /// Its address.
    pub ipv4: Address<Ipv4Addr>,
    /// Its /64 network.
    pub ipv6: Address<Ipv6Net>,
    /// Its firewalls, also those that are still being applied.
    pub firewalls: Vec<Reference>,
}

/// The public side of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BalancerPublicNet {
    /// Its IPv4 address.
    pub ipv4: Address<Ipv4Addr>,
    /// Its IPv6 address.
    pub ipv6: Address<Ipv6Addr>,
}

/// A place in a private network.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attachment {
    /// The network's ID.
    pub network: Option<u64>,
    /// The address there.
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
    /// The port on the load balancer, by which the service is known.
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
    /// The time that one may take.
    pub timeout: u16,
    /// The failures after which a target is unhealthy.
    pub retries: u16,
    /// The request. It means something only with the protocol `http`.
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
    /// Text that the reply must contain.
    pub response: String,
    /// Patterns of statuses, such as `2??`. With none, the API keeps its own.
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
    /// The networks that it admits.
    pub source_ips: Vec<String>,
}

/// Work that goes on after the call that started it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Action {
    /// Its ID.
    pub id: u64,
    /// What it does, such as `create_server`.
    pub command: String,
    /// When it began, by Hetzner's clock.
    pub started: Option<Timestamp>,
    /// How it has ended, if it has.
    pub outcome: Option<Result<(), ApiError>>,
}
