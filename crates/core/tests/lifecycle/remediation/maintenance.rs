//! Replacing machines whose hosts are in maintenance, alongside other remediations in their pool.

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};

use super::*;

/// Five machines, of which 40% may be unhealthy.
fn pool() -> World {
    let mut world = World::with_nodes(0, 5);
    world.add_health_check(by_cause(2)).max_unhealthy_percent = 40;
    world
}

fn set_maintenance_of_three(world: &mut World, on: bool) {
    ["h-3", "h-2", "h-1"].into_iter().for_each(|host| world.set_maintenance(host, on));
}

fn marked(world: &World) -> Vec<String> {
    let names = world.api.list::<Machine>().into_iter().map(|it| it.name_any());
    names
        .filter(|name| world.machine_annotation(name, annotation::REMEDIATE_MACHINE).is_some())
        .collect()
}

#[test]
fn one_machine_of_a_pool_is_marked_at_a_time_and_the_others_say_that_they_wait() {
    let mut world = pool();
    world.health_check().defers_replacements = true;
    set_maintenance_of_three(&mut world, true);
    world.run_for(minutes(10));
    assert_eq!(marked(&world), ["m-1"]);
    assert!(world.machine("m-1").is(REPLACEMENT_REQUESTED));
    for waiting in [world.machine("m-2"), world.machine("m-3")] {
        waiting.assert_not(REPLACEMENT_REQUESTED, reason::WAITING_FOR_TURN, &["\"m-1\""]);
        assert!(waiting.is(READY));
    }

    world.health_check().defers_replacements = false;
    world.run_for(minutes(10));
    assert!(
        (1..=3).all(|number| world.remediation_result(number) == RemediationResult::Reused),
        "{world}"
    );
    assert!(world.journal.reboots.is_empty());
}

#[test]
fn the_next_waits_until_the_successor_has_joined() {
    let mut world = pool();
    set_maintenance_of_three(&mut world, true);
    world.run_until(|world| !world.exists::<Machine>("m-1"));
    // A MachineSet creates the replacement only after the old Machine is gone.
    world.run_for(seconds(30));
    world.add_machine("successor");
    world.run_for(minutes(30));
    assert_eq!(marked(&world), [""; 0]);
    world.machine("m-2").assert_not(
        REPLACEMENT_REQUESTED,
        reason::WAITING_FOR_TURN,
        &["successor"],
    );

    world.add_pool([6]);
    world.run_for(minutes(10));
    assert_eq!(world.remediation_result(2), RemediationResult::Reused);
}

#[test]
fn each_pool_has_a_turn_of_its_own() {
    let mut world = pool();
    world.health_check().defers_replacements = true;
    let other = json!({ "metadata": { "labels": { label::MACHINE_DEPLOYMENT: "other" } } });
    world.patch::<Machine>("m-3", other);
    set_maintenance_of_three(&mut world, true);
    world.run_for(minutes(1));
    assert_eq!(marked(&world), ["m-1", "m-3"]);
}

#[test]
fn maintenance_that_ends_before_the_replacement_has_begun_costs_no_machine() {
    // The MachineSet postpones the replacement, or the health check is over its threshold.
    for max_unhealthy in [2, 0] {
        let mut world = pool();
        world.health_check().defers_replacements = true;
        world.health_check().max_unhealthy = max_unhealthy;
        set_maintenance_of_three(&mut world, true);
        world.run_for(minutes(10));
        let is_queued = world.get::<Machine>("m-1").condition(OWNER_REMEDIATED).is_some();
        assert_eq!(is_queued, max_unhealthy > 0);

        // The machine must survive even if the health check is slow to delete the remediation.
        world.health_check().is_stuck = true;
        set_maintenance_of_three(&mut world, false);
        world.run_for(seconds(1));
        world.health_check().defers_replacements = false;
        world.run_for(minutes(5));
        world.health_check().is_stuck = false;
        world.run_for(minutes(5));

        assert_eq!(marked(&world), [""; 0]);
        assert!(world.get::<Machine>("m-1").is(HEALTH_CHECK_SUCCEEDED));
        assert!((1..=5).all(|number| world.remediation_result(number) == RemediationResult::Kept));
        world.machine("m-2").assert_all_well();
    }
}

#[test]
fn a_replacement_for_maintenance_waits_for_other_remediations() {
    let mut world = pool();
    world.health_check().defers_replacements = true;
    set_maintenance_of_three(&mut world, true);
    world.run_for(minutes(10));
    [4, 5].into_iter().for_each(|server| world.server_mut(server).panic());
    world.run_for(minutes(4));
    assert_eq!(marked(&world), [""; 0]);
    world.run_for(minutes(10));
    assert_eq!((world.reboots("m-4"), world.reboots("m-5")), (vec![RESET], vec![RESET]));
    assert_eq!(marked(&world), ["m-1"]);
}

#[test]
fn a_users_remediate_annotation_stays_when_maintenance_ends() {
    let mut world = World::with_running_machine();
    world.annotate::<Machine>("m-1", annotation::REMEDIATE_MACHINE, Some("please"));
    for on in [true, false] {
        world.set_maintenance("h-1", on);
        world.settle();
        assert_eq!(
            world.machine_annotation("m-1", annotation::REMEDIATE_MACHINE).unwrap(),
            "please"
        );
    }
}

#[test]
fn a_remediate_annotation_from_before_the_install_is_removed_when_maintenance_ends() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.holder("h-1").is_some());
    world.set_maintenance("h-1", true);
    world.settle();
    assert_eq!(marked(&world), ["m-1"]);
    world.set_maintenance("h-1", false);
    world.settle();
    assert!(marked(&world).is_empty() && world.is_provisioned("m-1"));
}

#[test]
fn a_remediation_for_maintenance_does_not_hide_a_later_fault() {
    let mut world = World::with_health_check(by_cause(1));
    world.health_check().defers_replacements = true;
    world.set_maintenance("h-1", true);
    world.run_for(minutes(1));
    world.break_node("m-1", BAD_DISKS, FixedBy::Nothing);
    world.set_maintenance("h-1", false);
    world.run_for(minutes(1));
    world.health_check().defers_replacements = false;
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Retired);
}
