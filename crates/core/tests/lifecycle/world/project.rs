//! A Hetzner Cloud project. Each cloud server's operating system is simulated by a [`Server`] whose
//! number is the cloud server's ID.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ironherd_core::effect::project::{
    Architecture, Balancer, CloudKey, CloudServer, Entry, Firewall, Network, PlacementGroup,
    ServerType, Target,
};
use ironherd_core::effect::{
    Blueprint, CloudCall, Family, Fault, NewResource, NewServer, Outcome, Power, Reply, RobotKey,
};
use jiff::Timestamp;

use super::actions::Record;
use super::server::Server;
use super::{World, minutes, seconds};

pub(crate) const TOKEN: &str = "the-right-token";
/// A valid token for another, empty project.
pub(crate) const OTHER_TOKEN: &str = "the-token-of-another-project";

#[derive(Clone, Default)]
pub(crate) struct Project {
    pub(crate) servers: BTreeMap<u64, CloudServer>,
    pub(crate) balancers: BTreeMap<u64, Balancer>,
    pub(crate) networks: BTreeMap<u64, Network>,
    pub(crate) groups: BTreeMap<u64, PlacementGroup>,
    pub(crate) firewalls: BTreeMap<u64, Firewall>,
    /// A key's ID is its index.
    pub(crate) keys: Vec<RobotKey>,
    /// The requests that have created a server.
    pub(crate) orders: Vec<NewServer>,
    /// How often a load balancer has lost its last target.
    pub(crate) outages: usize,
    /// Each server's next status, and when it takes effect. The status `gone` deletes the server.
    pub(super) transitions: BTreeMap<u64, (Timestamp, &'static str)>,
    /// The commands of the actions that fail.
    pub(crate) failing_commands: Vec<&'static str>,
    pub(super) actions: Vec<Record>,
    /// Whether listing servers, load balancers, networks and placement groups wrongly returns
    /// nothing.
    pub(crate) hides_contents: bool,
    issued_ids: u64,
}

impl Project {
    /// The names of all resources in the project, except SSH keys.
    pub(crate) fn names(&self) -> Vec<&str> {
        self.entries().map(|(_, entry)| entry.name.as_str()).collect()
    }

    pub(crate) fn create(&mut self, new: &NewResource) -> Result<u64, Fault> {
        let id = self.new_id();
        let entry = Entry::new(id, new.name.clone(), new.labels.clone());
        let is_taken = |family| self.entries().any(|(of, it)| of == family && it.name == new.name);
        match &new.blueprint {
            Blueprint::Balancer { type_, .. } if !is_taken(Family::Balancer) => {
                self.add_balancer(entry).type_ = type_.clone();
            }
            Blueprint::Network(range) if !is_taken(Family::Network) => {
                self.networks.entry(id).or_insert(Network::new(entry, Vec::new())).range =
                    Some(*range);
            }
            Blueprint::PlacementGroup if !is_taken(Family::PlacementGroup) => {
                self.groups.insert(id, PlacementGroup::new(entry, Vec::new()));
            }
            Blueprint::Firewall(sources) if !is_taken(Family::Firewall) => {
                self.firewalls.insert(id, Firewall::new(entry, Some(sources.clone())));
            }
            Blueprint::FirewallWithRules(rules) if !is_taken(Family::Firewall) => {
                self.firewalls
                    .entry(id)
                    .or_insert(Firewall::new(entry, None))
                    .rules
                    .clone_from(rules);
            }
            _ => return Err(Fault::Conflict),
        }
        Ok(id)
    }

    /// Returns an unused ID. IDs start at 101, above the numbers of the dedicated servers.
    pub(crate) fn new_id(&mut self) -> u64 {
        self.issued_ids += 1;
        100 + self.issued_ids
    }

    fn entries(&self) -> impl Iterator<Item = (Family, &Entry)> {
        (self.servers.values().map(|it| (Family::Server, &it.entry)))
            .chain(self.balancers.values().map(|it| (Family::Balancer, &it.entry)))
            .chain(self.networks.values().map(|it| (Family::Network, &it.entry)))
            .chain(self.groups.values().map(|it| (Family::PlacementGroup, &it.entry)))
            .chain(self.firewalls.values().map(|it| (Family::Firewall, &it.entry)))
    }

    pub(crate) fn entry_mut(&mut self, id: u64) -> Option<&mut Entry> {
        (self.servers.get_mut(&id).map(|it| &mut it.entry))
            .or(self.balancers.get_mut(&id).map(|it| &mut it.entry))
            .or(self.networks.get_mut(&id).map(|it| &mut it.entry))
            .or(self.groups.get_mut(&id).map(|it| &mut it.entry))
            .or(self.firewalls.get_mut(&id).map(|it| &mut it.entry))
    }

    fn read(&self, call: &CloudCall) -> Reply {
        fn all<T: Clone>(items: &BTreeMap<u64, T>) -> Arc<[T]> {
            items.values().cloned().collect()
        }
        match call {
            CloudCall::ListServers
            | CloudCall::ListBalancers
            | CloudCall::ListNetworks
            | CloudCall::ListPlacementGroups
                if self.hides_contents =>
            {
                Self::default().read(call)
            }
            CloudCall::Exists(_, id) => Reply::Exists(self.entries().any(|(_, it)| it.id == *id)),
            CloudCall::GetAction(_) => Reply::Action(None),
            CloudCall::LatestActions(_) => Reply::Actions(Arc::new([])),
            CloudCall::ListServers => Reply::CloudServers(all(&self.servers)),
            CloudCall::ListBalancers => Reply::Balancers(all(&self.balancers)),
            CloudCall::ListNetworks => Reply::Networks(all(&self.networks)),
            CloudCall::ListPlacementGroups => Reply::PlacementGroups(all(&self.groups)),
            CloudCall::ListFirewalls => Reply::Firewalls(all(&self.firewalls)),
            CloudCall::ListKeys => Reply::CloudKeys(
                (self.keys.iter().zip(0..))
                    .map(|(key, id)| CloudKey::new(id, key.name.clone(), key.fingerprint.clone()))
                    .collect(),
            ),
            CloudCall::ListServerTypes => Reply::ServerTypes(Arc::new([
                ServerType::new("cx23".into(), 2, 4.0, Architecture::X86),
                ServerType::new("cax21".into(), 4, 8.0, Architecture::Arm),
            ])),
            CloudCall::FindImages(name, architecture) => Reply::Images(match name.as_str() {
                "ubuntu-24.04" if *architecture == Architecture::Arm => Arc::new([2]),
                "ubuntu-24.04" => Arc::new([1]),
                "twins" => Arc::new([3, 4]),
                _ => Arc::new([]),
            }),
            CloudCall::GetServer(id) => {
                Reply::CloudServer(self.servers.get(id).cloned().map(Box::new))
            }
            CloudCall::CreateServer(_)
            | CloudCall::Create(_)
            | CloudCall::Relabel(..)
            | CloudCall::Delete(..)
            | CloudCall::Power(..)
            | CloudCall::EnableRescue(..)
            | CloudCall::JoinNetwork(..)
            | CloudCall::ChangeBalancer(..)
            | CloudCall::AddSubnet(..)
            | CloudCall::AdmitSsh(..)
            | CloudCall::RemoveFirewall(..)
            | CloudCall::SetRules(..)
            | CloudCall::CoupleVSwitch(..)
            | CloudCall::ApplyFirewall(..) => {
                panic!("{call:?} goes to a project that is not the cluster's")
            }
        }
    }

    fn delete(&mut self, family: Family, id: u64, now: Timestamp) -> Result<(), Fault> {
        if self.entry_mut(id).is_some_and(|entry| entry.is_protected) {
            return Err(Fault::Refused("it is protected".into()));
        } else if self.servers.values().any(|server| server.firewalls.contains(&id)) {
            return Err(Fault::Refused("it is in use".into()));
        }
        match family {
            Family::Server => self.begin_transition(id, "deleting", "gone", now),
            Family::Balancer => drop(self.balancers.remove(&id)),
            Family::Network => drop(self.networks.remove(&id)),
            Family::PlacementGroup => drop(self.groups.remove(&id)),
            Family::Firewall => drop(self.firewalls.remove(&id)),
        }
        Ok(())
    }

    fn begin_transition(&mut self, id: u64, through: &str, to: &'static str, now: Timestamp) {
        if let Some(server) = self.servers.get_mut(&id) {
            server.status = through.into();
            self.transitions.insert(id, (now + seconds(10), to));
        }
    }
}

impl World {
    pub(super) fn apply_to_project(&mut self, token: &str, call: &CloudCall) -> Outcome {
        let (project, now) = (&mut self.project, self.now);
        match (token, call) {
            (
                TOKEN,
                CloudCall::Power(id, _)
                | CloudCall::EnableRescue(id, _)
                | CloudCall::JoinNetwork(id, _)
                | CloudCall::ApplyFirewall(_, id)
                | CloudCall::RemoveFirewall(_, id)
                | CloudCall::Relabel(Family::Server, id, ..),
            ) if !project.servers.contains_key(id) => {
                return Err(Fault::Refused("no such server".into()));
            }
            (OTHER_TOKEN, _) => return Ok(Project::default().read(call)),
            (TOKEN, CloudCall::CreateServer(new)) => return self.create_server(new),
            (TOKEN, CloudCall::Create(new)) => return project.create(new).map(Reply::Created),
            (TOKEN, CloudCall::Relabel(_, id, name, labels)) => {
                let entry = project.entry_mut(*id).unwrap();
                (entry.name, entry.labels) = (name.clone(), labels.clone());
            }
            (TOKEN, CloudCall::Delete(family, id)) => project.delete(*family, *id, now)?,
            (TOKEN, CloudCall::Power(id, power)) => self.apply_power_action(*id, *power),
            (TOKEN, CloudCall::EnableRescue(id, key)) => {
                let key = project.keys[*key as usize].clone();
                project.servers.get_mut(id).unwrap().rescue_enabled = true;
                self.server_mut(*id as u32).armed = Some(vec![key]);
            }
            (TOKEN, CloudCall::JoinNetwork(id, network)) => {
                let address = Ipv4Addr::new(10, 0, 0, *id as u8).into();
                project.servers.get_mut(id).unwrap().private_ips.insert(*network, address);
            }
            (TOKEN, CloudCall::ChangeBalancer(id, change)) => {
                project.change_balancer(*id, change)?
            }
            (TOKEN, CloudCall::AddSubnet(id, range, _)) => {
                project.networks.get_mut(id).unwrap().subnets.push(*range);
            }
            (TOKEN, CloudCall::AdmitSsh(id, sources)) => {
                project.firewalls.get_mut(id).unwrap().only_ssh_from = Some(sources.clone());
            }
            (TOKEN, CloudCall::ApplyFirewall(id, server)) => {
                project.servers.get_mut(server).unwrap().firewalls.push(*id);
            }
            (TOKEN, CloudCall::RemoveFirewall(id, server)) => {
                project.servers.get_mut(server).unwrap().firewalls.retain(|it| it != id);
            }
            (TOKEN, CloudCall::SetRules(id, rules)) => {
                project.firewalls.get_mut(id).unwrap().rules.clone_from(rules);
            }
            (TOKEN, CloudCall::CoupleVSwitch(id, vswitch, range)) => {
                project.networks.get_mut(id).unwrap().vswitches.insert(*vswitch, *range);
            }
            (TOKEN, _) => return Ok(project.read(call)),
            _ => return Err(Fault::Unauthorized(now + minutes(10))),
        }
        Ok(Reply::Done)
    }

    pub(super) fn age_project(&mut self) {
        let due = self.project.transitions.extract_if(.., |_, (time, _)| *time <= self.now);
        for (id, (_, status)) in due.collect::<Vec<_>>() {
            self.set_server_status(id, status);
        }
    }

    /// Sets a server's status and cancels any pending status change. `gone` deletes the server.
    pub(crate) fn set_server_status(&mut self, id: u64, status: &str) {
        self.project.transitions.remove(&id);
        self.project.servers.get_mut(&id).unwrap().status = status.into();
        if matches!(status, "off" | "gone") {
            self.server_mut(id as u32).power_off();
        }
        if status == "gone" {
            self.project.servers.remove(&id);
            self.server_mut(id as u32).armed = None;
            self.project.groups.values_mut().for_each(|it| it.servers.retain(|other| *other != id));
            for balancer in Vec::from_iter(self.project.balancers.keys().copied()) {
                self.project.remove_target(balancer, Target::Server(id));
            }
        }
    }

    fn create_server(&mut self, new: &NewServer) -> Outcome {
        if self.project.servers.values().any(|other| other.entry.name == new.name) {
            return Err(Fault::Conflict);
        }
        let id = self.project.new_id();
        let mut system = Server::new(id as u32, "cloud");
        system.has_image = !new.stays_off;
        system.hardware.storage.truncate(1);
        system.boot(self.now);

        let mut server = CloudServer::default();
        server.entry = Entry::new(id, new.name.clone(), new.labels.clone());
        server.location = new.location.clone();
        server.ipv4 = system.ipv4.filter(|_| new.ipv4);
        server.ipv6_net = system.ipv6_net.filter(|_| new.ipv6);
        server
            .private_ips
            .extend(new.network.map(|it| (it, Ipv4Addr::new(10, 0, 0, id as u8).into())));
        server.firewalls.extend(new.firewall);
        if let Some(group) = new.placement_group {
            self.project.groups.get_mut(&group).unwrap().servers.push(id);
        }
        self.robot.servers.insert(id as u32, system);
        self.project.orders.push(new.clone());
        self.project.servers.insert(id, server);
        self.project.begin_transition(
            id,
            "initializing",
            if new.stays_off { "off" } else { "running" },
            self.now,
        );
        Ok(Reply::CloudServer(Some(Box::new(self.project.servers[&id].clone()))))
    }

    fn apply_power_action(&mut self, id: u64, power: Power) {
        let now = self.now;
        let (is_off, deaf) =
            (self.server(id as u32).is_off(), self.server(id as u32).flaws.ignores_reboot);
        match power {
            Power::Shutdown | Power::Reboot if deaf => {}
            Power::Shutdown => self.project.begin_transition(id, "stopping", "off", now),
            _ if (power == Power::On) != is_off => {}
            _ => {
                self.project.servers.get_mut(&id).unwrap().rescue_enabled = false;
                self.project.begin_transition(id, "starting", "running", now);
                self.server_mut(id as u32).boot(now);
            }
        }
    }
}
