//! `reuseHost`: a released host is kept for a successor of its machine.

use crate::prelude::*;

/// `m-1` of the MachineDeployment `pool` runs on `h-1`, and `rival` waits for a host.
fn with_pool() -> World {
    let mut world = World::with_available_host();
    world.set_replicas("pool", 1);
    world.add_member("pool", "m-1");
    world.settle();
    world.add_machine("rival");
    world.settle();
    world
}

fn release(world: &mut World, machine: &str) {
    world.delete_machine(machine);
    world.run_until(|world| !world.exists::<Machine>(machine));
    world.run_for(seconds(1));
}

fn reserved_for(world: &World, host: &str) -> Option<String> {
    let shown = world.status(host).reserved_for;
    assert_eq!(
        shown.is_some(),
        world.host(host).annotations().contains_key(annotation::RESERVATION)
    );
    shown
}

/// Like [`with_pool`], with the free host `h-2` in place of the rival.
fn with_spare() -> World {
    let mut world = with_pool();
    release(&mut world, "rival");
    world.add_pool([2]);
    world.settle();
    world
}

#[test]
fn a_host_is_kept_for_a_successor_of_its_own_deployment_even_over_a_move() {
    for is_moved in [false, true] {
        let mut world = with_pool();
        world.set_replicas("other", 1);
        world.add_member("other", "stranger");
        release(&mut world, "m-1");
        if is_moved {
            // The MachineDeployment arrives last.
            world.delete::<MachineDeployment>("pool");
            world.move_at_once();
        }
        world.run_for(minutes(119));
        assert_eq!(reserved_for(&world, "h-1").unwrap(), "MachineDeployment/pool");
        for machine in ["rival", "stranger"] {
            let words = ["1 reserved for a MachineDeployment"];
            world.machine(machine).assert_not(READY, reason::NO_HOST_AVAILABLE, &words);
        }

        world.add_member("pool", "m-2");
        world.settle();
        assert_eq!(
            (world.holder("h-1").unwrap().as_str(), reserved_for(&world, "h-1")),
            ("m-2", None)
        );
    }
}

#[test]
fn a_successor_waits_for_its_host_beside_a_free_one_and_a_scale_up_does_not() {
    let mut world = with_spare();
    world.set_replicas("pool", 2);
    world.server_mut(1).boot_time = minutes(8);
    world.delete_machine("m-1");
    world.add_member("pool", "m-2");
    // The old machine holds the host for five minutes, and then it is reserved.
    for _ in 0..2 {
        world.run_for(minutes(3));
        world.machine("m-2").assert_not(READY, reason::WAITING_FOR_RESERVED_HOST, &["\"h-1\""]);
    }
    world.add_member("pool", "m-3");
    world.run_for(seconds(1));
    assert_eq!(world.holder("h-2").unwrap(), "m-3");
    world.settle();
    assert_eq!(world.holder("h-1").unwrap(), "m-2");
}

#[test]
fn a_control_plane_successor_waits_too_and_keeps_no_worker_from_a_free_host() {
    let mut world = with_spare();
    world.join_control_plane("m-1");
    world.server_mut(1).boot_time = minutes(8);
    release(&mut world, "m-1");
    assert_eq!(reserved_for(&world, "h-1").unwrap(), "ControlPlane/prod");
    world.add_machine("m-2");
    world.join_control_plane("m-2");
    world.add_machine("worker");
    world.run_for(seconds(1));
    assert_eq!(world.holder("h-2").unwrap(), "worker");
    world.settle();
    assert_eq!(world.holder("h-1").unwrap(), "m-2");
}

#[test]
fn a_successor_does_not_wait_for_a_host_that_needs_a_person_or_does_not_suit_it() {
    let obstacles: [fn(&mut World); 4] = [
        |world| world.set_maintenance("h-1", true),
        |world| world.set_hints("h-1", Value::Null),
        |world| world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some("")),
        |world| {
            world.patch::<Host>("h-2", json!({ "metadata": { "labels": { "rack": "2" } } }));
            let selector = json!({ "hostSelector": { "matchLabels": { "rack": "2" } } });
            world.patch::<BareMetalMachine>("m-2", json!({ "spec": selector }));
        },
    ];
    for (row, obstacle) in obstacles.into_iter().enumerate() {
        let mut world = with_spare();
        release(&mut world, "m-1");
        world.add_member("pool", "m-2");
        obstacle(&mut world);
        world.run_for(minutes(1));
        assert_eq!(world.holder("h-2").as_deref(), Some("m-2"), "row {row}:\n{world}");
        assert_eq!(reserved_for(&world, "h-1"), None, "row {row}");
    }
}

#[test]
fn a_reservation_ends_on_a_scale_down_a_deletion_or_at_its_deadline() {
    let endings: [fn(&mut World); 4] = [
        |world| world.set_replicas("pool", 0),
        |world| {
            let held =
                json!({ "metadata": { "finalizers": ["cluster.x-k8s.io/machinedeployment"] } });
            world.patch::<MachineDeployment>("pool", held);
            world.delete::<MachineDeployment>("pool");
        },
        |world| world.annotate::<Host>("h-1", annotation::RESERVATION, None),
        |world| world.run_for(minutes(120)),
    ];
    for (row, end) in endings.into_iter().enumerate() {
        let mut world = with_pool();
        release(&mut world, "m-1");
        assert_eq!(world.holder("h-1"), None);
        end(&mut world);
        world.run_for(seconds(1));
        assert_eq!(world.holder("h-1").as_deref(), Some("rival"), "row {row}:\n{world}");
    }
}

#[test]
fn a_deployment_keeps_only_as_many_hosts_as_it_has_places_for() {
    let mut world = World::with_cluster();
    world.add_pool(1..=3);
    world.set_replicas("pool", 3);
    ["a", "b", "c"].into_iter().for_each(|machine| world.add_member("pool", machine));
    world.settle();
    let kept =
        |world: &World| (1..=3).filter_map(|it| reserved_for(world, &format!("h-{it}"))).count();

    ["a", "b"].into_iter().for_each(|machine| release(&mut world, machine));
    assert_eq!(kept(&world), 2);
    world.set_replicas("pool", 2);
    world.run_for(seconds(1));
    assert_eq!(kept(&world), 1);
    // An outdated machine is going to be replaced, perhaps by a surge.
    world.set_up_to_date("c", false);
    world.set_replicas("pool", 1);
    world.run_for(seconds(1));
    assert_eq!(kept(&world), 1);
    world.set_up_to_date("c", true);
    world.run_for(seconds(1));
    assert_eq!(kept(&world), 0);
}

#[test]
fn the_last_host_of_a_control_plane_rollout_is_not_kept() {
    let mut world = with_spare();
    world.add_machine("m-2");
    world.settle();
    ["m-1", "m-2"].into_iter().for_each(|machine| world.join_control_plane(machine));
    release(&mut world, "m-1");
    world.set_up_to_date("m-2", true);
    world.run_for(seconds(1));
    assert!(reserved_for(&world, "h-1").is_some());

    let mut cluster = json!(*world.get::<Cluster>("prod"));
    cluster["status"]["controlPlane"] = json!({ "desiredReplicas": 1 });
    world.api.update_status::<Cluster>(&serde_json::from_value(cluster).unwrap()).unwrap();
    world.run_for(seconds(1));
    assert_eq!(reserved_for(&world, "h-1"), None);
}

#[test]
fn a_retired_host_is_never_reserved() {
    let mut world = with_pool();
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
    release(&mut world, "m-1");
    assert_eq!(reserved_for(&world, "h-1"), None);
}

#[test]
fn a_reservation_outlasts_a_long_erase() {
    let mut world = with_pool();
    world.set_cleaning("h-1", "Erase");
    world.server_mut(1).cleaning_time = minutes(150);
    release(&mut world, "m-1");
    world.run_for(minutes(265));
    assert_eq!((world.state("h-1"), world.holder("h-1")), (Some(State::Available), None));
    world.run_for(minutes(10));
    assert_eq!(world.holder("h-1").unwrap(), "rival");
}

#[test]
fn a_machine_of_a_rollout_with_no_spare_says_what_to_change() {
    let mut world = with_pool();
    world.add_member("pool", "m-2");
    world.settle();
    let words =
        ["needs a spare host", "MachineDeployment \"pool\" to maxSurge: 0 and maxUnavailable: 1"];
    world.machine("m-2").assert_not(READY, reason::NO_HOST_AVAILABLE, &words);

    world.set_replicas("pool", 2);
    world.settle();
    for machine in ["m-2", "rival"] {
        assert!(!world.machine(machine).condition(READY).unwrap().message.contains("spare"));
    }
}

#[test]
fn a_reservation_that_version_0_1_has_stored_still_holds() {
    let mut world = World::with_available_host();
    let stored = r#"{"controlPlaneOf":"prod","until":"2026-01-01T00:10:00Z"}"#;
    world.annotate::<Host>("h-1", annotation::RESERVATION, Some(stored));
    world.add_machine("worker");
    world.run_for(minutes(5));
    assert_eq!(world.host("h-1").annotations()[annotation::RESERVATION], stored);
    assert_eq!(world.holder("h-1"), None);
}

#[test]
fn a_successor_tries_another_host_after_its_template_has_failed_on_the_kept_one() {
    let mut world = with_spare();
    release(&mut world, "m-1");
    world.server_mut(1).flaws.boots_old_system = true;
    world.add_member("pool", "m-2");
    world.settle();
    assert_eq!(world.holder("h-1").unwrap(), "m-2");
    release(&mut world, "m-2");
    world.add_member("pool", "m-3");
    world.settle();
    assert_eq!(world.holder("h-2").as_deref(), Some("m-3"), "\n{world}");
}

#[test]
fn a_host_that_needs_a_person_loses_its_reservation_before_a_healthy_one() {
    let mut world = with_spare();
    world.set_replicas("pool", 2);
    world.add_member("pool", "m-2");
    world.settle();
    ["m-1", "m-2"].into_iter().for_each(|machine| release(&mut world, machine));
    world.set_maintenance("h-1", true);
    world.set_replicas("pool", 1);
    world.run_for(minutes(1));
    assert_eq!(["h-1", "h-2"].map(|it| reserved_for(&world, it).is_some()), [false, true]);
}

#[test]
fn a_reservation_has_its_usual_deadline_again_when_an_erase_is_stopped() {
    let mut world = with_pool();
    world.set_cleaning("h-1", "Erase");
    world.server_mut(1).cleaning_time = minutes(600);
    release(&mut world, "m-1");
    world.run_for(minutes(10));
    world.set_cleaning("h-1", "None");
    world.request_inspection("h-1");
    world.run_for(minutes(121));
    assert_eq!(world.holder("h-1").as_deref(), Some("rival"), "\n{world}");
}
