//! Renders resources as the API's JSON, with every field that the API specification requires except
//! the removed `datacenter`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::catalog::{self, Image, ServerType};
use super::{
    Balancer, Contents, Firewall, Network, PlacementGroup, Resource, Server, Service, Target,
};
use crate::hetzner::Key;
use crate::hetzner::projects::state::{Action, State};

const CREATED: &str = "2026-01-01T00:00:00Z";

fn entry<T>(resource: &Resource<T>, mut rest: Value) -> Value {
    rest["id"] = json!(resource.id);
    rest["name"] = json!(resource.name);
    rest["labels"] = json!(resource.labels);
    rest["created"] = json!(CREATED);
    rest
}

pub(super) fn action(action: &Action, now: Timestamp) -> Value {
    let has_ended = action.ends <= now;
    let error = action.error.as_ref().filter(|_| has_ended);
    json!({
        "id": action.id,
        "command": action.command,
        "status": if error.is_some() { "error" } else if has_ended { "success" } else { "running" },
        "progress": if has_ended { 100 } else { 0 },
        "started": format!("{:.0}", action.started),
        "finished": has_ended.then(|| format!("{:.0}", action.ends)),
        "resources": [{"type": action.resource.0, "id": action.resource.1}],
        "error": error.map(|code| json!({"code": code, "message": "the simulator was told to fail"})),
    })
}

pub(super) fn server(it: &Resource<Server>, project: &State, now: Timestamp) -> Value {
    let all = &project.contents;
    let group = it.placement_group.and_then(|id| all.placement_groups.get(&id));
    let firewalls = it.firewalls.iter().map(|id| json!({"id": id, "status": "applied"}));
    let ipv4 = it
        .ipv4
        .map(|ip| json!({"id": it.id, "ip": ip, "blocked": false, "dns_ptr": "static.invalid"}));
    let ipv6 = it
        .ipv6_net
        .map(|ip| json!({"id": it.id, "ip": format!("{ip}/64"), "blocked": false, "dns_ptr": []}));
    let networks = it.private_ips.iter().filter(|_| !project.is_joining(it.id, now));
    let networks = networks.map(|(network, ip)| {
        json!({"network": network, "ip": ip, "alias_ips": [], "mac_address": "86:00:00:00:00:01"})
    });
    let rest = json!({
        "status": it.status,
        "server_type": catalog::server_type(&it.type_).map(server_type),
        "location": location(&it.location),
        "image": project.images.iter().find(|image| image.id == it.image).map(image),
        "public_net": {
            "ipv4": ipv4,
            "ipv6": ipv6,
            "floating_ips": [],
            "firewalls": Value::from_iter(firewalls),
        },
        "private_net": Value::from_iter(networks),
        "volumes": [],
        "placement_group": group.map(|group| placement_group(group, all)),
        "rescue_enabled": it.rescue_enabled,
        "locked": project.is_locked(it.id),
        "protection": {"delete": it.is_protected, "rebuild": it.is_protected},
        "primary_disk_size": 40,
        "iso": null,
        "backup_window": null,
        "included_traffic": null,
        "ingoing_traffic": null,
        "outgoing_traffic": null,
    });
    entry(it, rest)
}

pub(super) fn balancer(it: &Resource<Balancer>) -> Value {
    let rest = json!({
        "load_balancer_type": {
            "id": 1,
            "name": it.type_,
            "description": it.type_,
            "deprecation": null,
            "max_assigned_certificates": 10,
            "max_connections": 10_000,
            "max_services": 5,
            "max_targets": 25,
            "prices": [],
        },
        "location": location(&it.location),
        "algorithm": {"type": it.algorithm},
        "public_net": {
            "enabled": true,
            "ipv4": {"ip": it.ipv4, "dns_ptr": null},
            "ipv6": {"ip": it.ipv6, "dns_ptr": null},
        },
        "private_net": attachments(&it.private_ips),
        "services": Value::from_iter(it.services.iter().map(service)),
        "targets": Value::from_iter(it.targets.iter().map(target)),
        "protection": {"delete": it.is_protected},
        "included_traffic": 0,
        "ingoing_traffic": null,
        "outgoing_traffic": null,
    });
    entry(it, rest)
}

pub(super) fn service(it: &Service) -> Value {
    let http = json!({
        "certificates": [],
        "cookie_lifetime": 300,
        "cookie_name": "HCLBSTICKY",
        "redirect_http": false,
        "sticky_sessions": false,
        "timeout_idle": 50,
    });
    json!({
        "http": (it.protocol != "tcp").then_some(http),
        "protocol": it.protocol,
        "listen_port": it.listen_port,
        "destination_port": it.destination_port,
        "proxyprotocol": it.proxy_protocol,
        "health_check": it.check,
    })
}

fn target(target: &Target) -> Value {
    match target {
        Target::Server { id, is_private } => {
            json!({"type": "server", "server": {"id": id}, "use_private_ip": is_private})
        }
        Target::Address(ip) => json!({"type": "ip", "ip": {"ip": ip}}),
        Target::Selector(selector) => {
            json!({
                "type": "label_selector",
                "label_selector": {"selector": selector},
                "use_private_ip": false,
                "targets": [],
            })
        }
    }
}

pub(super) fn network(it: &Resource<Network>, all: &Contents) -> Value {
    let subnets = it.subnets.iter().map(|subnet| {
        json!({
            "type": subnet.type_,
            "ip_range": subnet.range.to_string(),
            "network_zone": subnet.zone,
            "vswitch_id": subnet.vswitch,
            "gateway": it.range.hosts().next(),
        })
    });
    let rest = json!({
        "ip_range": it.range.to_string(),
        "subnets": Value::from_iter(subnets),
        "routes": [],
        "servers": all.servers_with(|server| server.private_ips.contains_key(&it.id)),
        "protection": {"delete": it.is_protected},
        "expose_routes_to_vswitch": false,
    });
    entry(it, rest)
}

pub(super) fn placement_group(it: &Resource<PlacementGroup>, all: &Contents) -> Value {
    let servers = all.servers_with(|server| server.placement_group == Some(it.id));
    entry(it, json!({"type": "spread", "servers": servers}))
}

pub(super) fn firewall(it: &Resource<Firewall>, all: &Contents) -> Value {
    let servers = all.servers_with(|server| server.firewalls.contains(&it.id));
    let applied_to = servers.iter().map(|id| json!({"type": "server", "server": {"id": id}}));
    entry(it, json!({"rules": it.rules, "applied_to": Value::from_iter(applied_to)}))
}

pub(super) fn key(id: u64, key: &Key) -> Value {
    json!({
        "id": id,
        "name": key.name,
        "fingerprint": key.fingerprint,
        "public_key": key.public_key.to_string(),
        "labels": {},
        "created": CREATED,
    })
}

pub(super) fn server_type(it: &ServerType) -> Value {
    let locations = catalog::LOCATIONS.iter().zip(1..).map(|((name, _), id)| {
        json!({"id": id, "name": name, "deprecation": null, "available": true, "recommended": false})
    });
    json!({
        "id": it.id,
        "name": it.name,
        "description": it.name,
        "cores": it.cores,
        "memory": it.memory,
        "disk": 40,
        "architecture": it.architecture,
        "cpu_type": "shared",
        "storage_type": "local",
        "locations": Value::from_iter(locations),
        "prices": [],
    })
}

pub(super) fn image(it: &Image) -> Value {
    json!({
        "id": it.id,
        "type": if it.name.is_some() { "system" } else { "snapshot" },
        "status": "available",
        "name": it.name,
        "description": it.name.unwrap_or("a snapshot"),
        "architecture": it.architecture,
        "labels": it.labels,
        "os_flavor": "ubuntu",
        "os_version": null,
        "disk_size": 5,
        "image_size": null,
        "protection": {"delete": false},
        "created": CREATED,
        "created_from": null,
        "bound_to": null,
        "deprecation": it.is_deprecated.then(|| json!({"announced": CREATED, "unavailable_after": CREATED})),
        "deleted": null,
    })
}

fn attachments(private_ips: &BTreeMap<u64, IpAddr>) -> Value {
    private_ips.iter().map(|(network, ip)| json!({"network": network, "ip": ip})).collect()
}

pub(super) fn location(name: &str) -> Value {
    json!({
        "id": catalog::LOCATIONS.iter().position(|it| it.0 == name).map(|index| index + 1),
        "name": name,
        "network_zone": catalog::zone(name),
        "description": name,
        "city": "Falkenstein",
        "country": "DE",
        "latitude": 50.5,
        "longitude": 12.4,
    })
}
