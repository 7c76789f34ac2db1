//! Machine names that a Node cannot join with, and the delay before a Node joins.

use crate::prelude::*;

#[test]
fn a_dot_is_refused_before_a_host_is_claimed() {
    let mut by_machine = World::with_available_host();
    let mut by_cluster = by_machine.clone();
    by_machine.add_machine("prod.eu-md-0");
    by_cluster.add_cluster("prod.eu", ACCOUNT);
    by_cluster.annotate::<Cluster>("prod.eu", annotation::CONSTANT_HOSTNAME, Some("true"));
    by_cluster.add_machine("m-1");
    by_cluster.patch::<Machine>("m-1", json!({ "spec": { "clusterName": "prod.eu" } }));
    for (mut world, machine) in [(by_machine, "prod.eu-md-0"), (by_cluster, "m-1")] {
        world.settle();
        world.machine(machine).assert_not(READY, reason::INVALID_SPEC, &["dot", "\"bm-prod\""]);
        assert_eq!(world.holder("h-1"), None);
    }
}

#[test]
fn a_dot_is_refused_before_a_cloud_server_is_ordered() {
    let mut world = World::with_cloud_machine();
    let before = world.project.names().len();
    world.add_cloud_machine("prod.eu-md-0", json!({}));
    world.run_for(minutes(5));
    world.get::<CloudMachine>("prod.eu-md-0").assert_not(READY, reason::INVALID_SPEC, &["dot"]);
    assert_eq!(world.project.names().len(), before);
}

#[test]
fn a_running_machine_with_a_dot_stays_as_it_is() {
    let mut world = World::with_available_host();
    let boots = world.server(1).boots;
    world.add_machine_with("prod.eu-md-0", json!({ "providerID": "hcloud://bm-1" }));
    world.settle();
    world.machine("prod.eu-md-0").assert_all_well();
    assert_eq!(world.server(1).boots, boots);
}

#[test]
fn the_first_boot_waits_until_the_cloud_controller_can_know_the_new_name() {
    let mut start = World::with_available_host();
    start.annotate::<HetznerCluster>("prod", annotation::JOIN_DELAY, Some("135s"));
    start.add_machine("m-1");
    start.run_until(|world| world.server(1).name == "bm-m-1");
    let mut moved = start.clone();
    moved.run_for(seconds(30));
    moved.lose_all_status();
    for mut world in [start.clone(), moved] {
        world.run_for(world.now.duration_until(start.now + seconds(134)));
        assert!(world.server(1).is_in_rescue());
        world.host("h-1").assert_not(READY, reason::INSTALLING, &["cloud controller"]);
        world.run_for(seconds(3));
        assert!(!world.server(1).is_in_rescue());
    }
}

#[test]
fn an_invalid_join_delay_is_refused_before_a_host_is_claimed() {
    for delay in ["135", "-1s", "2h"] {
        let mut world = World::with_available_host();
        world.annotate::<HetznerCluster>("prod", annotation::JOIN_DELAY, Some(delay));
        world.add_machine("m-1");
        world.settle();
        world.machine("m-1").assert_not(READY, reason::INVALID_SPEC, &["join-delay"]);
        assert_eq!(world.holder("h-1"), None);
    }
}
