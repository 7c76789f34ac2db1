//! The endpoints for servers: creation, actions and deletion.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::session::{Session, find};
use super::wire::{self, Answer, Fields, Refusal, no_route};
use super::{Contents, Resource, Server, Target, catalog};
use crate::hetzner::fleet::Fleet;
use crate::hetzner::fleet::{self, Activation, Bootstrap, Installation, new_host_key};
use crate::hetzner::projects::state::{Work, machine};
use crate::hetzner::{Disk, Key, ResetType, Running, ServerSpec};

const MAX_USER_DATA: usize = 32 << 10;
const MAX_GROUP_SIZE: usize = 10;

impl Session<'_> {
    pub(super) fn create_server(&mut self, fields: Fields<'_>) -> Answer {
        check_name(fields.text("name")?)?;
        let server = self.order(fields)?;
        let mut server = self.draft(|all| &all.servers, fields, server)?;
        let is_on = |flag: &Value| flag.as_bool().unwrap_or(true);
        let public = ["enable_ipv4", "enable_ipv6"].map(|it| is_on(&fields.0["public_net"][it]));
        let starts = is_on(&fields.0["start_after_create"]);
        if public == [false; 2] && !server.firewalls.is_empty() {
            return Err(Refusal::new(422, "private_net_only_server", "it has no public interface"));
        } else if public == [false; 2] && server.private_ips.is_empty() && starts {
            return Err(Refusal::invalid("public_net", "a server cannot start without a network"));
        }

        let (id, machine) = (server.id, self.build(&server)?);
        server.ipv4 = public[0].then_some(machine.address);
        server.ipv6_net = public[1].then(|| machine.ipv6_net());
        let password = server.ssh_keys.is_empty().then_some("root-password");
        self.fleet.insert(machine.spec.number, machine);
        let mut next = Vec::from_iter(server.private_ips.keys().map(|network| join(id, *network)));
        // Assume the worst case: a server with a public address starts before it is attached to its
        // private network.
        if starts {
            next.insert(if public == [false; 2] { next.len() } else { 0 }, power_on(id));
        }
        self.project.contents.servers.insert(id, server);
        let creation = on_machine("create_server", id, |_, _| {}).showing(Some("initializing"));
        let action = self.start(creation.or_else(remove_server(id)));
        let next_actions = Vec::from_iter(next.into_iter().map(|work| self.start(work)));
        let (status, mut reply) = self.one(201, "servers", id)?;
        reply["action"] = action;
        reply["next_actions"] = json!(next_actions);
        reply["root_password"] = json!(password);
        Ok((status, reply))
    }

    /// Validates a creation request, and returns the server that it describes.
    fn order(&self, fields: Fields<'_>) -> Result<Server, Refusal> {
        let all = &self.project.contents;
        if !fields.0["datacenter"].is_null() {
            return Err(Refusal::invalid("datacenter", "this field is removed"));
        }
        let type_ = (catalog::SERVER_TYPES.iter())
            .find(|it| wire::names(&fields.0["server_type"], it.id, Some(it.name)))
            .ok_or_else(|| Refusal::invalid("server_type", "there is no such type"))?;
        let location = fields.one_of("location", &catalog::LOCATIONS.map(|(name, _)| name))?;
        let image = (self.project.images.iter())
            .filter(|it| it.architecture == type_.architecture)
            .find(|it| wire::names(&fields.0["image"], it.id, it.name))
            .ok_or_else(|| Refusal::invalid("image", "there is none for this architecture"))?;
        let user_data = fields.0["user_data"].as_str();
        if user_data.is_some_and(|it| it.len() > MAX_USER_DATA) {
            return Err(Refusal::invalid("user_data", "is longer than 32 KiB"));
        }

        let mut private_ips = BTreeMap::new();
        for network in fields.items("networks") {
            let network = wire::id(network, "networks")?;
            private_ips.insert(network, self.free_address(network, location)?);
        }
        let group = fields.0.get("placement_group").map(|id| wire::id(id, "placement_group"));
        let placement_group = group.transpose()?;
        if let Some(group) = placement_group {
            find(&all.placement_groups, group)?;
            if all.servers_with(|it| it.placement_group == Some(group)).len() >= MAX_GROUP_SIZE {
                return Err(Refusal::new(422, "service_error", "the placement group is full"));
            }
        }
        let firewall = |it| Ok(find(&all.firewalls, Fields(it).id("firewall")?)?.id);
        let firewalls = fields.items("firewalls").iter().map(firewall);
        Ok(Server {
            status: "initializing".into(),
            type_: type_.name.into(),
            image: image.id,
            location: location.into(),
            ipv4: None,
            ipv6_net: None,
            private_ips,
            placement_group,
            firewalls: firewalls.collect::<Result<_, Refusal>>()?,
            ssh_keys: self.named_keys(fields)?.into_keys().collect(),
            user_data: user_data.map(String::from),
            rescue_enabled: false,
            forced_status: None,
        })
    }

    fn named_keys(&self, fields: Fields<'_>) -> Result<BTreeMap<u64, Key>, Refusal> {
        let key = |wanted| {
            let mut keys = self.project.keys.iter();
            let found = keys.find(|(id, key)| wire::names(wanted, **id, Some(&key.name)));
            let missing =
                || Refusal::new(404, "not_found", format!("SSH key {wanted} is not found"));
            found.map(|(id, key)| (*id, key.clone())).ok_or_else(missing)
        };
        fields.items("ssh_keys").iter().map(key).collect()
    }

    /// Builds the simulated machine for a cloud server, and starts its SSH server. The machine has
    /// one disk, `sda`, with an image that accepts the server's SSH keys.
    fn build(&self, server: &Resource<Server>) -> Result<fleet::Server, Refusal> {
        let number = server.id as u32;
        let disk = Disk::sata(number, 0).without_wwn().serial(&number.to_string()).size(40 << 30);
        let keys = server.ssh_keys.iter().map(|id| self.project.keys[id].public_key.clone());
        let image = Installation {
            id: String::new(),
            host_key: new_host_key(),
            authorized_keys: keys.collect(),
            disks: vec![disk.serial.clone()],
            bootstrap: Bootstrap::NotStarted,
        };
        let is_arm = catalog::server_type(&server.type_).is_some_and(|it| it.architecture == "arm");
        let spec = ServerSpec::new(number).name(&server.name).disks([disk]);
        let spec = if is_arm { spec.arm().uefi() } else { spec };
        let address = self.site.next_address(self.fleet);
        (self.site.serve_ssh(address, number))
            .map_err(|error| Refusal::new(500, "server_error", format!("{error:#}")))?;
        Ok(fleet::Server::in_cloud(spec, address, self.site.timing, image))
    }

    pub(super) fn server_work(
        &mut self,
        id: u64,
        command: &str,
        fields: Fields<'_>,
    ) -> Result<Work, Refusal> {
        let has_ipv4 = find(&self.project.contents.servers, id)?.ipv4.is_some();
        let running = machine(self.fleet, id, self.now).running();
        Ok(match (command, running) {
            ("poweron", Running::Off) => power_on(id),
            ("poweron", _) => on_machine("start_server", id, |_, _| {}),
            // The action succeeds even if no operating system is running to handle it.
            ("shutdown", Running::Off | Running::Hung) => {
                on_machine("shutdown_server", id, |_, _| {})
            }
            ("shutdown", _) => {
                on_machine("shutdown_server", id, |it, _| it.power_off()).showing(Some("stopping"))
            }
            ("reboot", _) => on_machine("reboot_server", id, |it, at| it.reset(ResetType::Sw, at)),
            ("reset", _) => on_machine("reset_server", id, |it, at| it.reset(ResetType::Hw, at)),
            // Refuse, because the client would then log in over IPv6, which is not on loopback.
            ("enable_rescue", _) if !has_ipv4 => {
                let why = "the simulator serves SSH only on a public IPv4 address";
                return Err(Refusal::new(422, "unsupported_error", why));
            }
            ("enable_rescue", _) => {
                fields
                    .items("ssh_keys")
                    .iter()
                    .try_for_each(|it| wire::id(it, "ssh_keys").map(drop))?;
                let keys = self.named_keys(fields)?.into_values().collect();
                on_machine("enable_rescue", id, |it, at| {
                    it.history.rescue_activations += 1;
                    it.rescue.armed = Some(Activation::new("linux", keys, at));
                })
            }
            ("attach_to_network", _) => {
                let (network, server) =
                    (fields.id("network")?, &self.project.contents.servers[&id]);
                if server.private_ips.contains_key(&network) {
                    return Err(Refusal::new(422, "server_already_attached", "it is attached"));
                }
                let address = self.free_address(network, &server.location)?;
                let server = self.project.contents.servers.entry(id);
                server.and_modify(|it| it.private_ips.extend([(network, address)]));
                join(id, network)
            }
            _ => return Err(no_route()),
        })
    }

    pub(super) fn delete_server(&mut self, id: u64) -> Answer {
        let work =
            Work::new("delete_server", ("server", id), remove_server(id)).showing(Some("deleting"));
        Ok((200, json!({"action": self.start(work)})))
    }
}

fn remove_server(id: u64) -> impl FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send {
    move |all, fleet, at| {
        machine(fleet, id, at).remove();
        all.servers.remove(&id);
        for balancer in all.balancers.values_mut() {
            balancer.targets.retain(|it| !it.is_same(&Target::Server { id, is_private: false }));
        }
    }
}

/// The action that attaches a server to a network. The caller has already reserved the address. The
/// API shows it once the action succeeds, and releases it if the action fails.
fn join(id: u64, network: u64) -> Work {
    on_machine("attach_to_network", id, |_, _| {}).or_else(move |all, _, _| {
        all.servers.entry(id).and_modify(|it| it.private_ips.retain(|it, _| *it != network));
    })
}

pub(super) fn check_name(name: &str) -> Result<(), Refusal> {
    let is_valid = wire::is_word(name, "-.") && name.split('.').all(|it| wire::is_word(it, "-"));
    is_valid.then_some(()).ok_or_else(|| Refusal::invalid("name", "must be a valid host name"))
}

fn power_on(id: u64) -> Work {
    on_machine("start_server", id, fleet::Server::restart).showing(Some("starting"))
}

/// An action that applies `effect` to the server's machine, unless the server is deleted first.
fn on_machine(
    command: &'static str,
    id: u64,
    effect: impl FnOnce(&mut fleet::Server, Timestamp) + Send + 'static,
) -> Work {
    Work::new(command, ("server", id), move |all, fleet, at| {
        if all.servers.contains_key(&id) {
            effect(machine(fleet, id, at), at);
        }
    })
}
