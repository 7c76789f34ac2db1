use ironherd_api::cluster::{HetznerClusterSpec, LoadBalancer, Network};
use ironherd_api::names::annotation::VSWITCH_MEMBERS;
use serde_json::Value;

use super::syntax::set;
use super::{Request, Rules, Verdict};
use crate::cluster;
use crate::reconcile::non_blank;

/// `true` waives the regions and the endpoint, for a control plane that brings its own address.
const ALLOW_EMPTY_ADDRESS: &str = "capi.syself.com/allow-empty-control-plane-address";

const REGIONS: &str = "controlPlaneRegions";

/// Each location, with its network zone.
const ZONES: [(&str, &str); 6] = [
    ("fsn1", "eu-central"),
    ("nbg1", "eu-central"),
    ("hel1", "eu-central"),
    ("ash", "us-east"),
    ("hil", "us-west"),
    ("sin", "ap-southeast"),
];

impl Rules for HetznerClusterSpec {
    fn check(&self, stored: Option<&Self>, request: &Request<'_>, verdict: &mut Verdict) {
        match stored {
            Some(stored) => check_update(stored, self, request, verdict),
            None => check_create(self, request, verdict),
        }
        for region in self.control_plane_regions.iter().filter(|region| zone(region).is_none()) {
            let known = ZONES.map(|(location, _)| location).join(", ");
            verdict.deny(REGIONS, format!("has {region:?}, which is none of {known}"));
        }
        let keys = &self.hetzner_secret_ref.key;
        // An absent key has a default.
        if keys.hcloud_token.as_deref() == Some("")
            && (keys.hetzner_robot_user.is_empty() || keys.hetzner_robot_password.is_empty())
        {
            let fault = "must name hcloudToken, or hetznerRobotUser and hetznerRobotPassword";
            verdict.deny("hetznerSecretRef.key", fault);
        }
        let (balancer, network) = (balancer(self), network(self));
        verdict.require(cluster::check_health_check(&balancer));
        if balancer.enabled {
            verdict.advise(cluster::check_balancer(&balancer));
        }
        if network.enabled {
            verdict.advise(cluster::check_network(&network));
        } else if network.id.is_some() {
            verdict.deny("hcloudNetwork.id", "needs hcloudNetwork.enabled: true");
        }
        if let Some(vswitch) = &self.v_switch {
            verdict.require(cluster::check_vswitch(vswitch, &network));
        }
        if let Some(firewall) = &self.hcloud_firewall {
            verdict.require(cluster::check_firewall(firewall));
        }
    }

    fn fill_in(&mut self) {
        self.control_plane_load_balancer = Some(balancer(self));
        self.hcloud_network = Some(network(self));
    }
}

fn check_create(spec: &HetznerClusterSpec, request: &Request<'_>, verdict: &mut Verdict) {
    let (balancer, network) = (balancer(spec), network(spec));
    if balancer.enabled && set(&balancer.region).is_none() {
        verdict.deny("controlPlaneLoadBalancer.region", "is needed");
    }
    if leaves_zone_of(spec, spec) {
        let fault = "must lie in one network zone";
        match network.enabled {
            // Only warn, since CAPH accepts this.
            true => verdict.warn(REGIONS, fault),
            false => verdict.deny(REGIONS, fault),
        }
    }
    if request.annotation(ALLOW_EMPTY_ADDRESS) == Some("true") {
        return;
    }
    if spec.control_plane_regions.is_empty() && (balancer.enabled || network.enabled) {
        verdict.deny(REGIONS, "must name a location, with a load balancer or a network");
    }
    let endpoint = spec.control_plane_endpoint.clone().unwrap_or_default();
    let has_endpoint = set(&endpoint.host).is_some() && endpoint.port.is_some_and(|it| it != 0);
    if !balancer.enabled && !has_endpoint {
        let fault = format!(
            "needs a host and a port without a load balancer. If the Cluster has them, annotate \
             this object {ALLOW_EMPTY_ADDRESS}=true"
        );
        verdict.deny("controlPlaneEndpoint", fault);
    }
}

fn check_update(
    stored: &HetznerClusterSpec,
    spec: &HetznerClusterSpec,
    request: &Request<'_>,
    verdict: &mut Verdict,
) {
    verdict.freeze("hcloudNetwork", &stored.hcloud_network, &spec.hcloud_network);
    if let Some(old) =
        stored.v_switch.as_ref().filter(|_| request.stored.is_some_and(is_vswitch_in_use))
    {
        let new = spec.v_switch.as_ref();
        verdict.freeze("vSwitch.id", &Some(old.id), &new.map(|it| it.id));
        verdict.freeze("vSwitch.cidrBlock", &Some(&old.cidr_block), &new.map(|it| &it.cidr_block));
    }
    if network(stored).enabled && leaves_zone_of(stored, spec) {
        verdict.deny(REGIONS, "must stay in the network's zone");
    }
    let (old, new) = (balancer(stored), balancer(spec));
    verdict.freeze("controlPlaneLoadBalancer.enabled", &old.enabled, &new.enabled);
    verdict.freeze("controlPlaneLoadBalancer.port", &old.port, &new.port);
    let (old_region, new_region) = (non_blank(&old.region), non_blank(&new.region));
    verdict.freeze("controlPlaneLoadBalancer.region", &old_region, &new_region);
    if old.enable_proxy_protocol == Some(true) && new.enable_proxy_protocol != Some(true) {
        verdict.deny("controlPlaneLoadBalancer.enableProxyProtocol", "cannot be turned off");
    }
}

/// Whether the stored cluster has coupled its vSwitch or put a server on it. Until then, a wrong
/// value can be corrected.
fn is_vswitch_in_use(cluster: &Value) -> bool {
    let (status, annotations) =
        (&cluster["status"]["vSwitch"], &cluster["metadata"]["annotations"]);
    [&status["networkCidrBlock"], &status["readyServers"], &annotations[VSWITCH_MEMBERS]]
        .iter()
        .any(|it| !it.is_null())
}

/// Whether a region of `spec` lies in another zone than the first of `first`.
fn leaves_zone_of(first: &HetznerClusterSpec, spec: &HetznerClusterSpec) -> bool {
    let mut regions = first.control_plane_regions.iter().chain(&spec.control_plane_regions);
    let home = regions.find_map(|region| zone(region));
    spec.control_plane_regions.iter().filter_map(|it| zone(it)).any(|zone| Some(zone) != home)
}

fn zone(region: &str) -> Option<&'static str> {
    let known = ZONES.iter().find(|(location, _)| location.eq_ignore_ascii_case(region.trim()));
    known.map(|(_, zone)| *zone)
}

fn balancer(spec: &HetznerClusterSpec) -> LoadBalancer {
    spec.control_plane_load_balancer.clone().unwrap_or_else(|| {
        let mut none = LoadBalancer::default();
        none.enabled = false;
        none
    })
}

fn network(spec: &HetznerClusterSpec) -> Network {
    spec.hcloud_network.clone().unwrap_or_default()
}
