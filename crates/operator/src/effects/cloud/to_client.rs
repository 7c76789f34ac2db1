//! Converts the core's types to the Hetzner Cloud client's.

use ipnet::IpNet;
use ironherd_cloud::{self as api, Command};
use ironherd_core::effect::project::{Architecture, Check, Rule, Service, Target};
use ironherd_core::effect::{BalancerChange, Blueprint, Family, NewServer, Power};

pub(super) fn architecture(asked: Architecture) -> &'static str {
    match asked {
        Architecture::X86 => "x86",
        Architecture::Arm => "arm",
    }
}

pub(super) fn family(asked: Family) -> api::Family {
    match asked {
        Family::Server => api::Family::Server,
        Family::Balancer => api::Family::LoadBalancer,
        Family::Network => api::Family::Network,
        Family::PlacementGroup => api::Family::PlacementGroup,
        Family::Firewall => api::Family::Firewall,
    }
}

pub(super) fn server(asked: &NewServer) -> api::NewServer {
    let NewServer { name, type_, image, location, .. } = asked;
    let mut server = api::NewServer::new(name.clone(), type_.clone(), *image, location.clone());
    server.labels = asked.labels.clone();
    server.ssh_keys = asked.ssh_keys.clone();
    server.user_data = asked.user_data.as_ref().map(|text| text.expose().as_str().into());
    server.network = asked.network;
    server.placement_group = asked.placement_group;
    server.firewall = asked.firewall;
    server.enable_ipv4 = asked.ipv4;
    server.enable_ipv6 = asked.ipv6;
    server.start_after_create = !asked.stays_off;
    server
}

pub(super) fn blueprint(asked: &Blueprint) -> (Family, api::Blueprint) {
    match asked.clone() {
        Blueprint::Balancer { type_, location } => {
            (Family::Balancer, api::Blueprint::LoadBalancer { type_, location })
        }
        Blueprint::Network(range) => (Family::Network, api::Blueprint::Network(range)),
        Blueprint::PlacementGroup => (Family::PlacementGroup, api::Blueprint::PlacementGroup),
        Blueprint::Firewall(from) => (Family::Firewall, api::Blueprint::Firewall(ssh_rules(&from))),
        Blueprint::FirewallWithRules(all) => {
            (Family::Firewall, api::Blueprint::Firewall(rules(&all)))
        }
    }
}

/// The firewall rules that allow SSH from `sources`. Without sources there is no rule, so the
/// firewall allows nothing.
pub(super) fn ssh_rules(sources: &[IpNet]) -> Vec<api::Rule> {
    if sources.is_empty() {
        return Vec::new();
    }
    let sources = sources.iter().map(IpNet::to_string).collect();
    vec![api::Rule::new("in".into(), "tcp".into(), Some("22".into()), sources)]
}

pub(super) fn rules(asked: &[Rule]) -> Vec<api::Rule> {
    let rule = |asked: &Rule| {
        let direction = if asked.is_inbound { "in" } else { "out" };
        let mut rule = api::Rule::new(
            direction.into(),
            asked.protocol.clone(),
            asked.port.clone(),
            Vec::new(),
        );
        let peers = if asked.is_inbound { &mut rule.source_ips } else { &mut rule.destination_ips };
        peers.extend(asked.peers.iter().map(IpNet::to_string));
        rule.description = Some(asked.description.clone()).filter(|text| !text.is_empty());
        rule
    };
    asked.iter().map(rule).collect()
}

pub(super) fn power(asked: Power) -> Command {
    match asked {
        Power::On => Command::PowerOn,
        Power::Shutdown => Command::Shutdown,
        Power::Reboot => Command::Reboot,
        Power::Reset => Command::Reset,
    }
}

pub(super) fn balancer_change(asked: &BalancerChange) -> Command {
    match asked.clone() {
        BalancerChange::Type(name) => Command::ChangeType(name),
        BalancerChange::Algorithm(name) => Command::ChangeAlgorithm(name),
        BalancerChange::Attach(network) => Command::AttachToNetwork(network),
        BalancerChange::Detach(network) => Command::DetachFromNetwork(network),
        BalancerChange::AddService(asked) => Command::AddService(service(asked)),
        BalancerChange::UpdateService(asked) => Command::UpdateService(service(asked)),
        BalancerChange::DeleteService(port) => Command::DeleteService(port),
        BalancerChange::AddServer { id, is_private } => {
            Command::AddServerTarget { server: id, use_private_ip: is_private }
        }
        BalancerChange::AddAddress(address) => Command::AddIpTarget(address),
        BalancerChange::RemoveTarget(Target::Server(id)) => Command::RemoveServerTarget(id),
        BalancerChange::RemoveTarget(Target::Address(address)) => Command::RemoveIpTarget(address),
    }
}

fn service(asked: Service) -> api::Service {
    let Service { protocol, listen_port, destination_port, proxy_protocol, .. } = asked;
    let check = asked.check.map(check);
    api::Service::new(protocol, listen_port, destination_port, proxy_protocol, check)
}

fn check(asked: Check) -> api::HealthCheck {
    let Check { port, interval, timeout, retries, http, .. } = asked;
    let protocol = if http.is_some() { "http" } else { "tcp" };
    let http = http.map(|it| {
        let response = it.response.unwrap_or_default();
        api::HttpCheck::new(it.tls, it.path, it.domain, response, it.status_codes)
    });
    api::HealthCheck::new(protocol.into(), port, interval, timeout, retries, http)
}
