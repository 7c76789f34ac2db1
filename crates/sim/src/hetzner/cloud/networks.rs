//! The endpoints for networks, placement groups and firewalls.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::{Value, json};

use super::balancers::is_private;
use super::session::{Session, find};
use super::wire::{self, Answer, Fields, Refusal, no_route};
use super::{Firewall, Network, PlacementGroup, Subnet, catalog};
use crate::hetzner::projects::state::Work;

impl Session<'_> {
    pub(super) fn create_network(&mut self, fields: Fields<'_>) -> Answer {
        let range = wire::range(&fields.0["ip_range"], "ip_range")?;
        if !matches!(range.addr(), IpAddr::V4(it) if it.is_private()) || range.prefix_len() > 24 {
            return Err(Refusal::invalid("ip_range", "must be private, and a /24 or larger"));
        }
        let network = Network { range, subnets: Vec::new() };
        let network = self.draft(|all| &all.networks, fields, network)?;
        let id = network.id;
        self.project.contents.networks.insert(id, network);
        self.one(201, "networks", id)
    }

    pub(super) fn add_subnet(&self, id: u64, fields: Fields<'_>) -> Result<Work, Refusal> {
        let network = find(&self.project.contents.networks, id)?;
        let type_ = fields.one_of("type", &["cloud", "vswitch"])?;
        let subnet = Subnet {
            type_: type_.into(),
            vswitch: (type_ == "vswitch").then(|| fields.id("vswitch_id")).transpose()?,
            range: wire::range(&fields.0["ip_range"], "ip_range")?,
            zone: fields.one_of("network_zone", &catalog::LOCATIONS.map(|(_, zone)| zone))?.into(),
        };
        let overlaps =
            |it: &Subnet| it.range.contains(&subnet.range) || subnet.range.contains(&it.range);
        if !network.range.contains(&subnet.range) || network.subnets.iter().any(overlaps) {
            return Err(Refusal::invalid("ip_range", "must be a free part of the network"));
        }
        if subnet.vswitch.is_some() {
            self.check_coupling(network, &subnet)?;
        }
        Ok(Work::new("add_subnet", ("network", id), move |all, _, _| {
            all.networks.entry(id).and_modify(|it| it.subnets.push(subnet));
        }))
    }

    /// Assumes the worst case: a network takes only one vSwitch.
    fn check_coupling(&self, network: &Network, new: &Subnet) -> Result<(), Refusal> {
        let mut all = self.project.contents.networks.values().flat_map(|it| &it.subnets);
        if all.any(|it| it.vswitch == new.vswitch) {
            Err(Refusal::new(422, "vswitch_id_already_used", "the vSwitch has a network"))
        } else if network.subnets.iter().any(|it| it.vswitch.is_some()) {
            Err(Refusal::invalid("vswitch_id", "the network has a vSwitch"))
        } else if new.zone != "eu-central" {
            Err(Refusal::invalid("network_zone", "must be eu-central"))
        } else {
            Ok(())
        }
    }

    /// The first unused address in the network's subnets for this location. Skips the first host
    /// address of each subnet, which is reserved for the gateway.
    pub(super) fn free_address(&self, network: u64, location: &str) -> Result<IpAddr, Refusal> {
        let all = &self.project.contents;
        let holders = all.servers.values().map(|it| &it.private_ips);
        let holders = holders.chain(all.balancers.values().map(|it| &it.private_ips));
        let taken: BTreeSet<_> = holders.filter_map(|it| it.get(&network)).collect();
        (find(&all.networks, network)?.subnets.iter())
            .filter(|it| it.type_ == "cloud" && catalog::zone(location) == Some(&it.zone))
            .flat_map(|it| it.range.hosts().skip(1))
            .find(|address| !taken.contains(address))
            .ok_or_else(|| Refusal::new(422, "no_subnet_available", "no subnet has room here"))
    }

    /// Deletes a network. Attached servers and load balancers are detached without a warning.
    pub(super) fn delete_network(&mut self, id: u64) {
        let all = &mut self.project.contents;
        all.networks.remove(&id);
        for server in all.servers.values_mut() {
            server.private_ips.remove(&id);
        }
        for balancer in all.balancers.values_mut() {
            if balancer.private_ips.remove(&id).is_some() {
                balancer.targets.retain(|target| !is_private(target));
            }
        }
    }

    pub(super) fn create_placement_group(&mut self, fields: Fields<'_>) -> Answer {
        fields.one_of("type", &["spread"])?;
        let group = self.draft(|all| &all.placement_groups, fields, PlacementGroup)?;
        let id = group.id;
        self.project.contents.placement_groups.insert(id, group);
        self.one(201, "placement_groups", id)
    }

    /// Deletes a placement group. Assumes the worst case: the API refuses unless it is empty.
    pub(super) fn delete_placement_group(&mut self, id: u64) -> Result<(), Refusal> {
        let all = &mut self.project.contents;
        if !all.servers_with(|it| it.placement_group == Some(id)).is_empty() {
            return Err(Refusal::new(422, "service_error", "the placement group has servers"));
        }
        all.placement_groups.remove(&id);
        Ok(())
    }

    pub(super) fn create_firewall(&mut self, fields: Fields<'_>) -> Answer {
        let firewall =
            self.draft(|all| &all.firewalls, fields, Firewall { rules: rules(fields)? })?;
        let id = firewall.id;
        self.project.contents.firewalls.insert(id, firewall);
        let action = self.start(Work::new("set_firewall_rules", ("firewall", id), |_, _, _| {}));
        let (status, mut reply) = self.one(201, "firewalls", id)?;
        reply["actions"] = json!([action]);
        Ok((status, reply))
    }

    pub(super) fn firewall_work(
        &self,
        id: u64,
        command: &str,
        fields: Fields<'_>,
    ) -> Result<Work, Refusal> {
        find(&self.project.contents.firewalls, id)?;
        match command {
            "set_rules" => {
                let rules = rules(fields)?;
                Ok(Work::new("set_firewall_rules", ("firewall", id), move |all, _, _| {
                    all.firewalls.entry(id).and_modify(|it| it.rules = rules);
                }))
            }
            "apply_to_resources" => {
                let server = Fields(&fields.0["apply_to"][0]["server"]).id("id")?;
                self.check_application(id, server)?;
                Ok(Work::new("apply_firewall", ("firewall", id), move |all, _, _| {
                    all.servers.entry(server).and_modify(|it| it.firewalls.push(id));
                }))
            }
            "remove_from_resources" => {
                let server = Fields(&fields.0["remove_from"][0]["server"]).id("id")?;
                if !find(&self.project.contents.servers, server)?.firewalls.contains(&id) {
                    return Err(Refusal::new(422, "firewall_already_removed", "it is not applied"));
                }
                Ok(Work::new("remove_firewall", ("firewall", id), move |all, _, _| {
                    all.servers.entry(server).and_modify(|it| it.firewalls.retain(|it| *it != id));
                }))
            }
            _ => Err(no_route()),
        }
    }

    fn check_application(&self, firewall: u64, server: u64) -> Result<(), Refusal> {
        match self.project.contents.servers.get(&server) {
            None => Err(Refusal::new(404, "firewall_resource_not_found", "no such server")),
            Some(it) if it.firewalls.contains(&firewall) => {
                Err(Refusal::new(422, "firewall_already_applied", "it is applied already"))
            }
            Some(it) if it.ipv4.is_none() && it.ipv6_net.is_none() => {
                Err(Refusal::new(422, "private_net_only_server", "it has no public interface"))
            }
            Some(_) => Ok(()),
        }
    }

    pub(super) fn delete_firewall(&mut self, id: u64) -> Result<(), Refusal> {
        let all = &mut self.project.contents;
        if !all.servers_with(|it| it.firewalls.contains(&id)).is_empty() {
            return Err(Refusal::new(422, "resource_in_use", "the firewall is still applied"));
        }
        all.firewalls.remove(&id);
        Ok(())
    }
}

fn rules(fields: Fields<'_>) -> Result<Vec<Value>, Refusal> {
    let rule = |rule| {
        let rule = Fields(rule);
        let direction = rule.one_of("direction", &["in", "out"])?;
        let side = if direction == "in" { "source_ips" } else { "destination_ips" };
        let protocol = rule.one_of("protocol", &["tcp", "udp", "icmp", "esp", "gre"])?;
        if !(1..=100).contains(&rule.items(side).len()) {
            return Err(Refusal::invalid(side, "must have 1 to 100 entries"));
        } else if matches!(protocol, "tcp" | "udp") == rule.0["port"].is_null() {
            return Err(Refusal::invalid("port", "is needed for tcp and udp, and only for them"));
        }
        rule.items(side).iter().try_for_each(|range| wire::range(range, side).map(drop))?;
        Ok(json!({
            "direction": direction,
            "protocol": protocol,
            "port": rule.0["port"],
            "source_ips": rule.items("source_ips"),
            "destination_ips": rule.items("destination_ips"),
            "description": rule.0["description"],
        }))
    };
    if fields.items("rules").len() > 50 {
        return Err(Refusal::invalid("rules", "must have at most 50 entries"));
    }
    fields.items("rules").iter().map(rule).collect()
}
