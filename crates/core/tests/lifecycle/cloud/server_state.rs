//! `ServerAvailable` of a cloud machine.

use std::collections::BTreeSet;

use super::prelude::*;

fn set_status(world: &mut World, status: &str) {
    world.set_server_status(world.cloud_id("c-1").unwrap(), status);
    world.sync();
}

#[test]
fn every_status_has_its_reason_and_only_a_lasting_one_warns() {
    for (status, why, warns) in [
        ("running", SERVER_AVAILABLE, false),
        ("initializing", reason::INSTANCE_STARTING, false),
        ("starting", reason::INSTANCE_STARTING, false),
        ("stopping", reason::INSTANCE_STOPPING, false),
        ("migrating", reason::INSTANCE_BUSY, false),
        ("rebuilding", reason::INSTANCE_BUSY, false),
        ("deleting", reason::INSTANCE_DELETING, false),
        ("off", reason::INSTANCE_STOPPED, true),
        ("unknown", reason::INSTANCE_UNKNOWN, true),
        ("hibernating", reason::INSTANCE_UNKNOWN, true),
        ("gone", reason::INSTANCE_NOT_FOUND, true),
    ] {
        let mut world = World::with_cloud_machine();
        set_status(&mut world, status);

        let machine = world.get::<CloudMachine>("c-1");
        assert_eq!(machine.condition(SERVER_AVAILABLE).unwrap().reason, why, "{status}");
        assert_eq!(machine.is(READY), status == "running", "{status}");
        assert_eq!(world.warnings("c-1"), Vec::from_iter(warns.then_some(why)), "{status}");
    }
}

#[test]
fn stopping_then_off_gives_exactly_one_warning() {
    let mut world = World::with_cloud_machine();
    set_status(&mut world, "stopping");
    set_status(&mut world, "off");
    world.assert_only_reads();
    assert_eq!(world.warnings("c-1"), [reason::INSTANCE_STOPPED]);

    set_status(&mut world, "running");
    world.get::<CloudMachine>("c-1").assert_all_well();
}

#[test]
fn a_start_that_never_ends_is_a_failure() {
    let mut world = World::with_cloud_machine();
    set_status(&mut world, "starting");
    world.run_for(minutes(40));

    world.get::<CloudMachine>("c-1").assert_not(SERVER_AVAILABLE, reason::INSTANCE_FAILED, &[]);
    assert_eq!(world.warnings("c-1"), [reason::INSTANCE_FAILED]);
}

#[test]
fn an_api_error_does_not_make_the_server_unavailable() {
    let faults: [InjectFault; 5] = [
        |world| world.faults.refuse(is_cloud, Fault::Throttled(world.now + minutes(60))),
        |world| world.faults.refuse(is_cloud, outage()),
        |world| world.set_token("revoked"),
        |world| world.set_token(OTHER_TOKEN),
        |world| {
            world.set_token(OTHER_TOKEN);
            world.cut_off_workload(true);
        },
    ];
    for fault in faults {
        let mut world = World::with_cloud_machine();
        fault(&mut world);
        world.sync();
        assert!(world.get::<CloudMachine>("c-1").is(SERVER_AVAILABLE));

        world.lose_all_status();
        world.sync();
        assert!(world.get::<CloudMachine>("c-1").is(READY));
        assert_eq!(world.get::<Machine>("c-1").annotations().len(), 0);
    }
}

#[test]
fn all_machines_poll_at_the_same_moment_and_only_with_list_calls() {
    let mut world = World::with_cloud_cluster(json!({}));
    for name in ["c-1", "c-2", "c-3"] {
        world.add_cloud_machine(name, json!({}));
        world.run_for(seconds(17));
    }
    world.sync();

    let (mut busy_seconds, mut calls) = (0, BTreeSet::new());
    for _ in 0..180 {
        world.journal = Default::default();
        world.run_for(seconds(1));
        busy_seconds += usize::from(!world.journal.effects.is_empty());
        calls.extend(world.journal.effects.iter().map(|effect| match effect {
            Effect::Cloud(_, call) => format!("{call:?}"),
            other => panic!("{other:?}"),
        }));
    }
    assert_eq!(busy_seconds, 3);
    assert_eq!(
        Vec::from_iter(calls),
        ["ListBalancers", "ListNetworks", "ListPlacementGroups", "ListServers"]
    );
}
