//! The Hetzner Cloud parts of a HetznerCluster's spec.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Hetzner Cloud load balancer in front of the control plane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoadBalancer {
    /// Whether there is one. If not, `controlPlaneEndpoint` must be given.
    pub enabled: bool,
    /// The name of an existing load balancer to take over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its type, such as `lb11`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `round_robin` or `least_connections`.
    pub algorithm: String,
    /// The port on which the control plane's servers listen.
    pub port: i32,
    /// Its location.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Services besides the Kubernetes API.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_services: Vec<LoadBalancerService>,
    /// Whether the API service speaks the proxy protocol.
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
    /// The failures after which a target is unhealthy.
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
    /// Whether there is one.
    pub enabled: bool,
    /// Its address range.
    pub cidr_block: String,
    /// The range of its cloud subnet.
    pub subnet_cidr_block: String,
    /// Its zone.
    pub network_zone: String,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            enabled: false,
            cidr_block: "10.0.0.0/16".into(),
            subnet_cidr_block: "10.0.0.0/24".into(),
            network_zone: "eu-central".into(),
        }
    }
}

/// A group of cloud servers that run on different hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlacementGroup {
    /// Its name within the cluster.
    pub name: String,
    /// Only `spread` exists.
    #[serde(rename = "type")]
    pub type_: Option<String>,
}

/// An SSH key that the Hetzner Cloud project already has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CloudSshKey {
    /// Its name in the project.
    pub name: String,
    /// Its fingerprint.
    pub fingerprint: Option<String>,
}

/// A small cloud server on the cluster's private network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bastion {
    /// The networks from which its firewall admits SSH, such as `203.0.113.0/24`.
    #[serde(rename = "allowedCIDRs")]
    #[schemars(length(min = 1, max = 100))]
    pub allowed_cidrs: Vec<String>,
    /// Its server type. A change applies to the next bastion that is created.
    #[serde(rename = "type", default = "bastion_type")]
    pub type_: String,
    /// Its image. A change applies to the next bastion that is created.
    #[serde(default = "bastion_image")]
    pub image_name: String,
    /// Its location. By default, the first of `controlPlaneRegions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The keys that root admits, in place of the cluster's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ssh_keys: Vec<CloudSshKey>,
}

fn bastion_type() -> String {
    "cx23".into()
}

fn bastion_image() -> String {
    "ubuntu-24.04".into()
}
