//! Load balancers, with their services and targets.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::Ipv6Net;
use serde_json::{Value, json};

use super::catalog::{BALANCER_TYPES, LOCATIONS};
use super::session::{Session, find};
use super::wire::{Answer, Fields, Refusal, no_route};
use super::{Balancer, Service, Target, render};
use crate::hetzner::projects::state::Work;

impl Session<'_> {
    pub(super) fn create_balancer(&mut self, fields: Fields<'_>) -> Answer {
        let balancer = Balancer {
            type_: fields.one_of("load_balancer_type", &BALANCER_TYPES)?.into(),
            location: fields.one_of("location", &LOCATIONS.map(|(name, _)| name))?.into(),
            algorithm: "round_robin".into(),
            ipv4: None,
            ipv6: None,
            private_ips: BTreeMap::new(),
            services: Vec::new(),
            targets: Vec::new(),
        };
        let balancer = self.draft(|all| &all.balancers, fields, balancer)?;
        let id = balancer.id;
        self.project.contents.balancers.insert(id, balancer);
        let network = self.site.addresses.balancers;
        let action = self.start(change("create_load_balancer", id, move |it| {
            it.ipv4 = Some(network | Ipv4Addr::from_bits((id as u16).into()));
            it.ipv6 = Some(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, id as u16, 0, 0, 0, 1));
        }));
        let (status, mut reply) = self.one(201, "load_balancers", id)?;
        reply["action"] = action;
        Ok((status, reply))
    }

    pub(super) fn delete_balancer(&mut self, id: u64) -> Answer {
        let work = Work::new("delete_load_balancer", ("load_balancer", id), move |all, _, _| {
            all.balancers.remove(&id);
        });
        Ok((200, json!({"action": self.start(work)})))
    }

    pub(super) fn balancer_work(
        &self,
        id: u64,
        command: &str,
        fields: Fields<'_>,
    ) -> Result<Work, Refusal> {
        let balancer = find(&self.project.contents.balancers, id)?;
        Ok(match command {
            "change_type" => {
                let type_ = fields.one_of("load_balancer_type", &BALANCER_TYPES)?.to_owned();
                if type_ == balancer.type_ {
                    return Err(refused("invalid_load_balancer_type", "it has this type already"));
                }
                change("change_load_balancer_type", id, |it| it.type_ = type_)
            }
            "change_algorithm" => {
                let name = fields.one_of("type", &["round_robin", "least_connections"])?.to_owned();
                change("change_algorithm", id, |it| it.algorithm = name)
            }
            "attach_to_network" => {
                if !balancer.private_ips.is_empty() {
                    return Err(refused("load_balancer_already_attached", "it has a network"));
                }
                let network = fields.id("network")?;
                let address = self.free_address(network, &balancer.location)?;
                change("attach_to_network", id, move |it| {
                    it.private_ips = [(network, address)].into()
                })
            }
            "detach_from_network" => {
                if !balancer.private_ips.contains_key(&fields.id("network")?) {
                    return Err(not_attached());
                } else if balancer.targets.iter().any(is_private) {
                    return Err(Refusal::invalid("network", "targets are reached over it"));
                }
                change("detach_from_network", id, |it| it.private_ips.clear())
            }
            "add_service" => {
                let service = service(fields.0)?;
                if balancer.services.iter().any(|it| it.listen_port == service.listen_port) {
                    return Err(refused("source_port_already_used", "the port is in use"));
                }
                change("add_service", id, |it| it.services.push(service))
            }
            "update_service" => {
                let mut merged = render::service(listening(balancer, fields)?);
                json_patch::merge(&mut merged, fields.0);
                let service = service(&merged)?;
                change("update_service", id, |it| {
                    let old =
                        it.services.iter_mut().find(|it| it.listen_port == service.listen_port);
                    if let Some(old) = old {
                        *old = service;
                    }
                })
            }
            "delete_service" => {
                let port = listening(balancer, fields)?.listen_port;
                change("delete_service", id, move |it| {
                    it.services.retain(|it| it.listen_port != port)
                })
            }
            "add_target" => {
                let target = self.target(fields)?;
                self.check_target(balancer, &target)?;
                Work::new("add_target", ("load_balancer", id), move |all, _, _| {
                    let is_gone = matches!(&target, Target::Server { id, .. } if !all.servers.contains_key(id));
                    if !is_gone {
                        all.balancers.entry(id).and_modify(|it| it.targets.push(target));
                    }
                })
            }
            "remove_target" => {
                let target = self.target(fields)?;
                if !balancer.targets.iter().any(|it| it.is_same(&target)) {
                    return Err(refused("load_balancer_target_not_found", "it is not a target"));
                }
                change("remove_target", id, move |it| it.targets.retain(|it| !it.is_same(&target)))
            }
            _ => return Err(no_route()),
        })
    }

    fn target(&self, fields: Fields<'_>) -> Result<Target, Refusal> {
        let type_ = fields.one_of("type", &["server", "ip", "label_selector"])?;
        let detail = Fields(&fields.0[type_]);
        match type_ {
            "server" => match detail.id("id")? {
                id if self.project.contents.servers.contains_key(&id) => {
                    Ok(Target::Server { id, is_private: fields.0["use_private_ip"] == true })
                }
                id => Err(refused("invalid_input", &format!("server with ID {id} not found"))),
            },
            "ip" => (detail.text("ip")?.parse().map(Target::Address))
                .map_err(|_| Refusal::invalid("ip", "must be an address")),
            _ => Ok(Target::Selector(detail.text("selector")?.into())),
        }
    }

    fn check_target(&self, balancer: &Balancer, target: &Target) -> Result<(), Refusal> {
        if balancer.targets.iter().any(|it| it.is_same(target)) {
            return Err(refused("target_already_defined", "it is a target already"));
        }
        let server = |id| &self.project.contents.servers[id];
        match target {
            Target::Server { id, is_private: true } => match balancer.private_ips.keys().next() {
                None => Err(not_attached()),
                Some(network) if server(id).private_ips.contains_key(network) => Ok(()),
                Some(_) => Err(refused("server_not_attached_to_network", "the networks differ")),
            },
            Target::Server { id, .. } if server(id).ipv4.is_none() => {
                Err(refused("missing_ipv4", "the server has no public IPv4 address"))
            }
            Target::Address(address @ IpAddr::V4(ipv4)) if ipv4.is_private() => {
                let network = balancer.private_ips.keys().next().ok_or_else(not_attached)?;
                let mut subnets = self.project.contents.networks[network].subnets.iter();
                let is_coupled =
                    subnets.any(|it| it.vswitch.is_some() && it.range.contains(address));
                let refusal = || refused("ip_not_in_vswitch_subnet", "no vSwitch has the address");
                is_coupled.then_some(()).ok_or_else(refusal)
            }
            Target::Address(address) if !self.is_dedicated(*address) => {
                Err(refused("ip_not_owned", "no dedicated server has this address"))
            }
            _ => Ok(()),
        }
    }

    fn is_dedicated(&self, address: IpAddr) -> bool {
        self.fleet.values().filter(|it| it.owner.is_some()).any(|it| match address {
            IpAddr::V4(address) => [it.address, it.nic_address()].contains(&address),
            IpAddr::V6(address) => Ipv6Net::new_assert(it.ipv6_net(), 64).contains(&address),
        })
    }
}

pub(super) fn is_private(target: &Target) -> bool {
    matches!(target, Target::Server { is_private: true, .. })
}

fn service(body: &Value) -> Result<Service, Refusal> {
    let fields = Fields(body);
    let proxy_protocol = body["proxyprotocol"].as_bool();
    let destination_port = fields.between("destination_port", 1, u16::MAX)?;
    Ok(Service {
        protocol: fields.one_of("protocol", &["tcp", "http", "https"])?.into(),
        listen_port: fields.between("listen_port", 1, u16::MAX)?,
        destination_port,
        proxy_protocol: proxy_protocol
            .ok_or_else(|| Refusal::invalid("proxyprotocol", "is required"))?,
        check: match &body["health_check"] {
            Value::Null => default_check(destination_port),
            given => check(Fields(given))?,
        },
    })
}

fn default_check(port: u16) -> Value {
    json!({"protocol": "tcp", "port": port, "interval": 15, "timeout": 10, "retries": 3})
}

/// Validates a health check. Assumes the worst case: a check that is changed back to TCP keeps its
/// old `http` settings.
fn check(fields: Fields<'_>) -> Result<Value, Refusal> {
    let mut check = json!({
        "protocol": fields.one_of("protocol", &["tcp", "http"])?,
        "port": fields.between("port", 1, u16::MAX)?,
        "interval": fields.between("interval", 3, 60)?,
        "timeout": fields.between("timeout", 1, 60)?,
        "retries": fields.between("retries", 0, 5)?,
    });
    let http = &fields.0["http"];
    if check["protocol"] == "http" || !http.is_null() {
        Fields(http).text("path")?;
        check["http"] = json!({"response": "", "status_codes": ["2??", "3??"], "tls": false});
        json_patch::merge(&mut check["http"], http);
        check["http"]["domain"] = http["domain"].clone();
    }
    Ok(check)
}

fn listening<'a>(balancer: &'a Balancer, fields: Fields<'_>) -> Result<&'a Service, Refusal> {
    let port = fields.between("listen_port", 1, u16::MAX)?;
    let service = balancer.services.iter().find(|it| it.listen_port == port);
    service.ok_or_else(|| Refusal::invalid("listen_port", "no service listens on it"))
}

fn change(
    command: &'static str,
    id: u64,
    change: impl FnOnce(&mut Balancer) + Send + 'static,
) -> Work {
    Work::new(command, ("load_balancer", id), move |all, _, _| {
        all.balancers.entry(id).and_modify(|it| change(it));
    })
}

fn refused(code: &str, message: &str) -> Refusal {
    Refusal::new(422, code, message)
}

fn not_attached() -> Refusal {
    refused("load_balancer_not_attached_to_network", "it is not attached to the network")
}
