//! The Hetzner Cloud parts of a HetznerCluster's spec.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Hetzner Cloud load balancer in front of the control plane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoadBalancer {
    /// Whether to use a load balancer. If not, `controlPlaneEndpoint` must be set.
    pub enabled: bool,
    /// The name of an existing load balancer to take over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The load balancer type, such as `lb11`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `round_robin` or `least_connections`.
    pub algorithm: String,
    /// The port on which the control plane's servers listen.
    pub port: i32,
    /// The load balancer's location, such as `fsn1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Services besides the Kubernetes API.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_services: Vec<LoadBalancerService>,
    /// Whether the Kubernetes API service uses the PROXY protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_proxy_protocol: Option<bool>,
    /// Which addresses of dedicated servers become targets: `ipv4`, `ipv6` or `dualstack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_address_family: Option<String>,
    /// The health check of the API service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
}

impl Default for LoadBalancer {
    fn default() -> Self {
        Self {
            enabled: true,
            name: None,
            type_: "lb11".into(),
            algorithm: "round_robin".into(),
            port: 6443,
            region: None,
            extra_services: Vec::new(),
            enable_proxy_protocol: None,
            target_address_family: None,
            health_check: None,
        }
    }
}

/// One more service of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoadBalancerService {
    /// `tcp`, `http` or `https`.
    pub protocol: Option<String>,
    /// The port on the load balancer.
    pub listen_port: Option<i32>,
    /// The port on its targets.
    pub destination_port: Option<i32>,
}

/// How a load balancer checks its targets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheck {
    /// `tcp`, `http` or `https`.
    pub protocol: Option<String>,
    /// The port to check, if not the service's.
    pub port: Option<i32>,
    /// The time between checks.
    pub interval_seconds: Option<i32>,
    /// The time that one check may take.
    pub timeout_seconds: Option<i32>,
    /// The number of failed checks after which a target is unhealthy.
    pub retries: Option<i32>,
    /// The HTTP path.
    pub path: Option<String>,
    /// The HTTP host header.
    pub domain: Option<String>,
    /// Text that the HTTP reply must contain.
    pub response: Option<String>,
    /// HTTP statuses that count as healthy.
    pub status_codes: Option<Vec<String>>,
}

/// A Hetzner Cloud private network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Network {
    /// Whether the cluster has a private network.
    pub enabled: bool,
    /// The ID of an existing network to use. It is never relabelled or deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>", range(min = 1))]
    pub id: Option<u64>,
    /// The network's address range. An existing network keeps its own.
    pub cidr_block: String,
    /// The address range of the subnet for cloud servers. An existing network gets it only if it has
    /// no such subnet.
    pub subnet_cidr_block: String,
    /// The network zone, such as `eu-central`.
    pub network_zone: String,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            enabled: false,
            id: None,
            cidr_block: "10.0.0.0/16".into(),
            subnet_cidr_block: "10.0.0.0/24".into(),
            network_zone: "eu-central".into(),
        }
    }
}

/// A firewall on the public interfaces of a cluster's cloud servers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Firewall {
    /// What it allows besides the cluster's own traffic. With any `out` rule, other outbound
    /// traffic is dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub rules: Vec<FirewallRule>,
}

/// Traffic that a firewall allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FirewallRule {
    /// `in` or `out`.
    pub direction: String,
    /// `tcp`, `udp`, `icmp`, `esp` or `gre`.
    pub protocol: String,
    /// For `tcp` and `udp`: a port, a range such as `30000-32767`, or `any`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<IntOrString>,
    /// For `in`: the networks that may connect, such as `203.0.113.0/24`.
    #[serde(rename = "sourceIPs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub source_ips: Vec<String>,
    /// For `out`: the networks that may be reached.
    #[serde(rename = "destinationIPs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub destination_ips: Vec<String>,
    /// Free text, which Hetzner's console shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub description: Option<String>,
}

/// A group of cloud servers that run on different hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlacementGroup {
    /// The group's name, which machines refer to in `placementGroupName`.
    pub name: String,
    /// The placement group type. Only `spread` exists.
    #[serde(rename = "type")]
    pub type_: Option<String>,
}

/// An SSH key that the Hetzner Cloud project already has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CloudSshKey {
    /// The key's name in the Hetzner Cloud project.
    pub name: String,
    /// The key's fingerprint.
    pub fingerprint: Option<String>,
}

/// A small cloud server on the cluster's private network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bastion {
    /// The networks that may connect to the bastion over SSH, such as `203.0.113.0/24`.
    #[serde(rename = "allowedCIDRs")]
    #[schemars(length(min = 1, max = 100))]
    pub allowed_cidrs: Vec<String>,
    /// The server type. A change applies only when the bastion is next created.
    #[serde(rename = "type", default = "bastion_type")]
    pub type_: String,
    /// The image. A change applies only when the bastion is next created.
    #[serde(default = "bastion_image")]
    pub image_name: String,
    /// The bastion's location. By default, the first of `controlPlaneRegions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The SSH keys for root. If set, they replace the cluster's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ssh_keys: Vec<CloudSshKey>,
}

fn bastion_type() -> String {
    "cx23".into()
}

fn bastion_image() -> String {
    "ubuntu-24.04".into()
}
