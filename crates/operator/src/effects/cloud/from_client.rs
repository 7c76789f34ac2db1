//! Converts the Hetzner Cloud client's types to the core's.

use ipnet::IpNet;
use ironherd_cloud as api;
use ironherd_core::effect::BalancerChange;
use ironherd_core::effect::project::{
    Action, Architecture, Balancer, Check, CloudKey, CloudServer, Entry, Firewall, HttpCheck,
    Network, PlacementGroup, Rule, ServerType, Service, Target,
};
use tracing::warn;

use super::to_client::{architecture, ssh_rules};

fn entry(found: api::Entry) -> Entry {
    let mut entry = Entry::new(found.id, found.name, found.labels);
    entry.is_protected = found.protection.delete;
    entry
}

pub(super) fn server(found: api::Server) -> CloudServer {
    let (public, private) = (found.public_net, found.private_net.iter());
    let mut server = CloudServer::default();
    server.entry = entry(found.entry);
    server.status = found.status;
    server.location = found.location.name;
    server.ipv4 = public.ipv4.ip;
    server.ipv6_net = public.ipv6.ip.map(|net| net.network());
    server.private_ips = private.filter_map(|it| it.network.zip(it.ip)).collect();
    server.firewalls = public.firewalls.iter().filter_map(|it| it.id).collect();
    server.rescue_enabled = found.rescue_enabled;
    server
}

pub(super) fn balancer(found: api::LoadBalancer) -> Balancer {
    let mut balancer = Balancer::default();
    balancer.entry = entry(found.entry);
    balancer.type_ = found.load_balancer_type.name;
    balancer.algorithm = found.algorithm.type_;
    balancer.ipv4 = found.public_net.ipv4.ip;
    balancer.ipv6 = found.public_net.ipv6.ip;
    balancer.networks = found.private_net.iter().filter_map(|it| it.network).collect();
    balancer.services = found.services.into_iter().map(service).collect();
    balancer.targets = found.targets.iter().filter_map(target).collect();
    balancer
}

fn service(found: api::Service) -> Service {
    let mut service = Service::default();
    service.protocol = found.protocol;
    service.listen_port = found.listen_port;
    service.destination_port = found.destination_port;
    service.proxy_protocol = found.proxyprotocol;
    service.check = found.health_check.map(check);
    service
}

fn check(found: api::HealthCheck) -> Check {
    let mut check = Check::default();
    check.port = found.port;
    check.interval = found.interval;
    check.timeout = found.timeout;
    check.retries = found.retries;
    // A health check that was switched back to TCP may still report its old HTTP settings.
    check.http = (found.protocol != "tcp").then(|| http_check(found.http.unwrap_or_default()));
    check
}

fn http_check(found: api::HttpCheck) -> HttpCheck {
    let mut check = HttpCheck::default();
    check.tls = found.tls;
    check.path = found.path;
    check.domain = found.domain.filter(|text| !text.is_empty());
    check.response = Some(found.response).filter(|text| !text.is_empty());
    check.status_codes = found.status_codes;
    check
}

fn target(found: &api::Target) -> Option<Target> {
    match found.type_.as_str() {
        "server" => found.server.id.map(Target::Server),
        "ip" => found.ip.ip.map(Target::Address),
        _ => None,
    }
}

pub(super) fn network(found: api::Network) -> Network {
    let for_servers = found.subnets.iter().filter(|subnet| subnet.type_ != "vswitch");
    let subnets = for_servers.filter_map(|subnet| subnet.ip_range).collect();
    let mut network = Network::new(entry(found.entry), subnets);
    network.range = found.ip_range;
    network.vswitches =
        found.subnets.iter().filter_map(|it| it.vswitch_id.zip(it.ip_range)).collect();
    network
}

pub(super) fn placement_group(found: api::PlacementGroup) -> PlacementGroup {
    PlacementGroup::new(entry(found.entry), found.servers)
}

pub(super) fn firewall(found: api::Firewall) -> Firewall {
    let sources = found.rules.iter().flat_map(|rule| &rule.source_ips);
    let sources: Option<Vec<IpNet>> = sources.map(|source| source.parse().ok()).collect();
    let shape = |rules: &[api::Rule]| -> Vec<_> {
        rules
            .iter()
            .map(|it| (it.direction.clone(), it.protocol.clone(), it.port.clone()))
            .collect()
    };
    let only_ssh_from = sources.filter(|it| shape(&ssh_rules(it)) == shape(&found.rules));
    let mut firewall = Firewall::new(entry(found.entry), only_ssh_from);
    firewall.rules = found.rules.into_iter().map(rule).collect();
    firewall
}

fn rule(found: api::Rule) -> Rule {
    let is_inbound = found.direction == "in";
    let peers = if is_inbound { found.source_ips } else { found.destination_ips };
    let peers = peers.iter().filter_map(|peer| peer.parse().ok()).collect();
    Rule::new(is_inbound, found.protocol, found.port, peers, found.description.unwrap_or_default())
}

pub(super) fn action(found: api::Action) -> Action {
    let outcome = found.outcome.map(|outcome| outcome.map_err(|error| error.to_string()));
    Action::new(found.command, found.started, outcome)
}

pub(super) fn key(found: api::SshKey) -> CloudKey {
    CloudKey::new(found.entry.id, found.entry.name, found.fingerprint)
}

/// Converts a server type. Returns `None` if the core does not know its architecture.
pub(super) fn server_type(found: api::ServerType) -> Option<ServerType> {
    let known = [Architecture::X86, Architecture::Arm]
        .into_iter()
        .find(|it| architecture(*it) == found.architecture);
    let Some(architecture) = known else {
        warn!(name = found.entry.name, "a server type has an unknown architecture");
        return None;
    };
    Some(ServerType::new(found.entry.name, found.cores, found.memory, architecture))
}

/// Whether the load balancer already has `change`. A removal also counts as applied if the load
/// balancer itself is gone.
pub(super) fn is_applied(balancer: Option<&Balancer>, change: &BalancerChange) -> bool {
    let gone = Balancer::default();
    let Balancer { type_, algorithm, networks, services, targets, .. } = balancer.unwrap_or(&gone);
    match change {
        BalancerChange::Type(wanted) => type_ == wanted,
        BalancerChange::Algorithm(wanted) => algorithm == wanted,
        BalancerChange::Attach(network) => networks.contains(network),
        BalancerChange::Detach(network) => !networks.contains(network),
        BalancerChange::AddService(wanted) | BalancerChange::UpdateService(wanted) => {
            services.iter().cloned().any(|mut service| {
                service.check.take_if(|_| wanted.check.is_none());
                service == *wanted
            })
        }
        BalancerChange::DeleteService(port) => services.iter().all(|it| it.listen_port != *port),
        BalancerChange::AddServer { id, .. } => targets.contains(&Target::Server(*id)),
        BalancerChange::AddAddress(address) => targets.contains(&Target::Address(*address)),
        BalancerChange::RemoveTarget(target) => !targets.contains(target),
    }
}
