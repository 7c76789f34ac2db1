//! The starting states of the simulation, and how one seed is run.

use super::{disruptions, ending};
use crate::prelude::*;
use crate::world::Random;
use crate::world::chaos::Chaos;

/// A starting state, and the function that disrupts it.
pub(super) struct Scenario {
    pub(super) world: World,
    disrupt: fn(&mut World),
    /// What must hold at the end of this scenario in particular.
    verify: fn(&World),
}

impl Scenario {
    pub(super) fn all() -> Vec<Self> {
        let mut fresh = World::with_cluster();
        fresh.add_pool(disruptions::SERVERS);
        fresh.add_machine("m-1");
        let mut running = fresh.clone();
        running.settle();
        let mut partly_hinted = running.clone();
        ["h-2", "h-3"].into_iter().for_each(|host| partly_hinted.set_hints(host, Value::Null));
        partly_hinted.settle();
        let mut watched = World::with_nodes(0, 3);
        watched.add_health_check(reboot_up_to(2, json!({ "onExhaustion": "Retire" })));
        let mut with_threshold = watched.clone();
        with_threshold.health_check().max_unhealthy_percent = 40;
        let mut cloud =
            World::with_cloud_cluster(json!({ "bastion": { "allowedCIDRs": ["192.0.2.0/24"] } }));
        cloud.add_cloud_control_plane("c-1");
        let mut watched_cloud = World::with_cloud_machine();
        watched_cloud.add_health_check(reboot_up_to(1, json!({})));

        let scenario =
            |world: &World, disrupt| Self { world: world.clone(), disrupt, verify: |_| {} };
        let fleet = fleet();
        let mut cleaning = fleet.clone();
        for (server, machine) in [(1, "m-1"), (2, "m-2"), (3, "m-3")] {
            cleaning.server_mut(server).cleaning_time = minutes(4);
            cleaning.delete_machine(machine);
        }
        cleaning.set_hints("h-1", Value::Null);
        cleaning.run_until(|world| !world.server(3).cleanings.is_empty());
        vec![
            scenario(&fresh, disruptions::with_hosts),
            scenario(&fresh, disruptions::with_hosts),
            scenario(&running, disruptions::with_hosts),
            scenario(&running, disruptions::with_hosts),
            scenario(&partly_hinted, disruptions::with_hosts),
            scenario(&watched, disruptions::with_nodes),
            scenario(&with_threshold, disruptions::with_nodes),
            scenario(&cloud, disruptions::with_project),
            scenario(&watched_cloud, disruptions::with_project),
            Self {
                verify: ending::require_data_kept_and_keys_gone,
                ..scenario(&fleet, disruptions::with_fleet)
            },
            scenario(&fleet, disruptions::with_fleet_and_hosts),
            scenario(&cleaning, disruptions::with_fleet_and_hosts),
            scenario(&on_vswitch(), disruptions::with_vswitch),
        ]
    }

    pub(super) fn run(&self, world: &mut World, seed: u64) {
        world.random = Random::seeded(seed);
        world.faults.trace.clear();
        let settings = &mut world.settings;
        (settings.boot_timeout, settings.release_timeout) = (minutes(2), minutes(3));
        (settings.install_timeout, settings.first_boot_timeout) = (minutes(3), minutes(3));
        (settings.reuse_timeout, settings.erase_timeout) = (minutes(8), minutes(5));

        // Each probability may be zero, so some runs have one kind of fault and some have all.
        let mut chance = || world.random.pick(&[0, 0, 5, 20, 60]);
        let (crashes, lost_replies, refusals) = (chance(), chance(), chance());
        let disruptions = chance();
        world.faults.chaos =
            Some(Chaos { crashes, lost_replies, refusals, disruptions, disrupt: self.disrupt });
        let lag = world.random.pick(&[0, 0, 2, 15]);
        world.api.max_lag = seconds(lag);
        world.trace(format_args!("caches lag by up to {lag} s"));
        for _ in 0..=world.random.below(10) {
            (self.disrupt)(world);
            let pause = world.random.pick(&[0, 1, 5, 12, 25, 60, 400]);
            world.run_for(seconds(pause));
        }

        ending::end_faults(world);
        ending::require_rest(world);
        ending::require_clean_deletion(world);
        (self.verify)(world);
    }
}

/// Hosts with a rule and a cleaning. A MachineDeployment with `reuseHost` runs on two, and another
/// machine on the third. One more waits.
fn fleet() -> World {
    let mut world = World::with_cluster();
    world.add_pool(disruptions::SERVERS);
    for (host, cleaning) in [("h-1", "Erase"), ("h-2", "Quick"), ("h-3", "Erase")] {
        world.set_hints(host, json!({ "rule": {} }));
        world.set_cleaning(host, cleaning);
    }
    world.set_replicas(disruptions::POOL, 2);
    ["m-1", "m-2"].into_iter().for_each(|name| world.add_member(disruptions::POOL, name));
    world.add_machine("m-3");
    world.settle();
    world.add_machine("m-4");
    world
}

/// Three hosts share a pool of two addresses, which are given back a minute after a release.
fn on_vswitch() -> World {
    let mut world = World::with_vswitch(3);
    world.ipam.addresses.pop();
    world.settings.reservation_timeout = minutes(1);
    world.add_machine("m-1");
    world.sync();
    world.add_machine("m-2");
    world
}
