//! Control plane machines take priority over workers when they share a pool of hosts.

use crate::prelude::*;

fn add_control_plane(world: &mut World, name: &str) {
    world.add_machine(name);
    world.join_control_plane(name);
}

/// Control plane machine `m-1` has just released the only host, and a worker is waiting for one.
fn just_released() -> World {
    let mut world = World::with_running_machine();
    world.join_control_plane("m-1");
    world.add_machine("worker");
    world.settle();
    world.delete_machine("m-1");
    world.run_until(|world| !world.exists::<Machine>("m-1"));
    world
}

#[test]
fn a_host_is_kept_for_the_successor_of_a_control_plane_machine_even_over_a_move() {
    for is_moved in [false, true] {
        let mut world = just_released();
        if is_moved {
            world.move_at_once();
        }
        world.run_for(minutes(9));
        let words = ["1 reserved for a control plane"];
        world.machine("worker").assert_not(READY, reason::NO_HOST_AVAILABLE, &words);

        add_control_plane(&mut world, "successor");
        world.settle();
        assert_eq!(world.holder("h-1").unwrap(), "successor");
        assert!(!world.host("h-1").annotations().contains_key(annotation::RESERVATION));
    }
}

#[test]
fn with_no_successor_a_worker_gets_the_host_after_ten_minutes() {
    let mut world = just_released();
    world.run_for(minutes(10));
    assert_eq!(world.holder("h-1").unwrap(), "worker");
}

#[test]
fn a_host_is_not_reserved_for_another_clusters_control_plane() {
    let mut world = just_released();
    world.add_cluster("other", ACCOUNT);
    add_control_plane(&mut world, "stranger");
    world.patch::<Machine>("stranger", json!({ "spec": { "clusterName": "other" } }));
    world.run_for(minutes(9));
    assert_eq!(world.holder("h-1"), None);
}

#[test]
fn a_worker_reserves_nothing() {
    let mut world = World::with_running_machine();
    world.add_machine("next");
    world.delete_machine("m-1");
    world.run_for(minutes(3));
    assert_eq!(world.holder("h-1").unwrap(), "next");
}

#[test]
fn a_waiting_control_plane_machine_gets_a_new_host_before_any_worker() {
    for seed in 0..12 {
        let mut world = World::seeded(seed);
        world.add_cluster("prod", ACCOUNT);
        ["a", "b", "c"].into_iter().for_each(|worker| world.add_machine(worker));
        add_control_plane(&mut world, "z");
        world.settle();
        world.api.max_lag = seconds(seed as i64 % 3);
        world.add_pool([1]);
        world.settle();
        assert_eq!(world.holder("h-1").unwrap(), "z", "seed {seed}");
    }
}

#[test]
fn a_control_plane_machine_that_cannot_take_the_host_keeps_no_worker_from_it() {
    let obstacles: [fn(&mut World); 5] = [
        |world| {
            let selector = json!({ "hostSelector": { "matchLabels": { "rack": "9" } } });
            world.patch::<BareMetalMachine>("picky", json!({ "spec": selector }));
        },
        |world| world.annotate::<BareMetalMachine>("picky", annotation::PAUSED, Some("")),
        |world| {
            let no_data = json!({ "bootstrap": { "dataSecretName": null } });
            world.patch::<Machine>("picky", json!({ "spec": no_data }));
        },
        |world| {
            world.set_secret("ignition", &[("value", "{}"), ("format", "ignition")]);
            let unusable = json!({ "bootstrap": { "dataSecretName": "ignition" } });
            world.patch::<Machine>("picky", json!({ "spec": unusable }));
        },
        |world| {
            world.add_cluster("other", "another account");
            world.patch::<Machine>("picky", json!({ "spec": { "clusterName": "other" } }));
        },
    ];
    for (row, obstacle) in obstacles.into_iter().enumerate() {
        let mut world = World::with_available_host();
        add_control_plane(&mut world, "picky");
        obstacle(&mut world);
        world.add_machine("worker");
        world.run_for(minutes(13));
        assert_eq!(world.holder("h-1").as_deref(), Some("worker"), "row {row}:\n{world}");
    }
}
