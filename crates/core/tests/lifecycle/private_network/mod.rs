//! The vSwitch, the hosts' addresses on it, an existing network, and the firewalls.

mod addresses;
mod cloud;
mod firewall;
mod membership;
mod robot_firewall;

use crate::prelude::*;

/// Adds a machine that can take only this host.
fn add_machine_on(world: &mut World, machine: &str, host: &str) {
    world.patch::<Host>(host, json!({ "metadata": { "labels": { "name": host } } }));
    world.add_machine_with(machine, json!({ "hostSelector": { "matchLabels": { "name": host } } }));
}

/// `m-1` runs on `h-1`, with the first address of the pool. `h-2` is free.
fn running() -> World {
    let mut world = World::with_vswitch(2);
    add_machine_on(&mut world, "m-1", "h-1");
    world.run_for(minutes(12));
    assert!(world.is_provisioned("m-1"), "\n{world}");
    world
}

/// Deletes the cluster as soon as its deleted machines are gone, as Cluster API does.
fn delete_cluster(world: &mut World) {
    world.run_until(|world| world.api.list::<Machine>().is_empty());
    world.delete_cluster("prod");
    world.run_until(|world| !world.exists::<HetznerCluster>("prod"));
}
