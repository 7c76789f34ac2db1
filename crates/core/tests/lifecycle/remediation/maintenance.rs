//! Machines whose hosts are in maintenance, beside the repairs of their pool.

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
    let names = world.api.list::<Owner>().into_iter().map(|it| it.name_any());
    names.filter(|name| world.mark(name, annotation::REMEDIATE_MACHINE).is_some()).collect()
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
    assert!((1..=3).all(|number| world.fate(number) == Fate::Reused), "{world}");
    assert!(world.journal.reboots.is_empty());
}

#[test]
fn the_next_waits_until_the_successor_has_joined() {
    let mut world = pool();
    set_maintenance_of_three(&mut world, true);
    world.run_until(|world| !world.exists::<Owner>("m-1"));
    // Its owner creates it only afterwards.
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
    assert_eq!(world.fate(2), Fate::Reused);
}

#[test]
fn each_pool_has_a_turn_of_its_own() {
    let mut world = pool();
    world.health_check().defers_replacements = true;
    let other = json!({ "metadata": { "labels": { label::MACHINE_DEPLOYMENT: "other" } } });
    world.patch::<Owner>("m-3", other);
    set_maintenance_of_three(&mut world, true);
    world.run_for(minutes(1));
    assert_eq!(marked(&world), ["m-1", "m-3"]);
}

#[test]
fn maintenance_that_ends_before_the_replacement_has_begun_costs_no_machine() {
    // The owner defers the replacement, or the health check is over its threshold.
    for max_unhealthy in [2, 0] {
        let mut world = pool();
        world.health_check().defers_replacements = true;
        world.health_check().max_unhealthy = max_unhealthy;
        set_maintenance_of_three(&mut world, true);
        world.run_for(minutes(10));
        let is_queued = world.get::<Owner>("m-1").condition(OWNER_REMEDIATED).is_some();
        assert_eq!(is_queued, max_unhealthy > 0);

        // Even a health check that is slow to notice must not have it erased.
        world.health_check().is_stuck = true;
        set_maintenance_of_three(&mut world, false);
        world.run_for(seconds(1));
        world.health_check().defers_replacements = false;
        world.run_for(minutes(5));
        world.health_check().is_stuck = false;
        world.run_for(minutes(5));

        assert_eq!(marked(&world), [""; 0]);
        assert!(world.get::<Owner>("m-1").is(HEALTH_CHECK_SUCCEEDED));
        assert!((1..=5).all(|number| world.fate(number) == Fate::Kept));
        world.machine("m-2").assert_all_well();
    }
}

#[test]
fn a_mark_gives_way_to_repairs() {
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
fn a_persons_mark_stays_when_maintenance_ends() {
    let mut world = World::with_running_machine();
    world.annotate::<Owner>("m-1", annotation::REMEDIATE_MACHINE, Some("please"));
    for on in [true, false] {
        world.set_maintenance("h-1", on);
        world.settle();
        assert_eq!(world.mark("m-1", annotation::REMEDIATE_MACHINE).unwrap(), "please");
    }
}

#[test]
fn a_mark_from_before_the_install_is_taken_back_too() {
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
fn a_request_that_was_made_for_the_mark_does_not_hide_a_later_fault() {
    let mut world = World::with_health_check(by_cause(1));
    world.health_check().defers_replacements = true;
    world.set_maintenance("h-1", true);
    world.run_for(minutes(1));
    world.afflict("m-1", BAD_DISKS, Cure::None);
    world.set_maintenance("h-1", false);
    world.run_for(minutes(1));
    world.health_check().defers_replacements = false;
    assert_ends(&mut world, &[Means::Ssh], Fate::Retired);
}
