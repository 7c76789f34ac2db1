//! A host that a remediation has retired.

use super::*;

fn retired() -> World {
    let mut world = with_node_fault(by_cause(0), BAD_DISKS, FixedBy::Nothing);
    assert_ends(&mut world, &[], RemediationResult::Retired);
    world
}

#[test]
fn a_retired_host_says_why_keeps_its_disks_and_is_not_claimed() {
    let mut world = retired();
    let boots = world.server(1).boots;
    world.add_machine("m-2");
    world.request_inspection("h-1");
    world.run_for(minutes(5));

    let words = ["DisksFailure", annotation::PERMANENT_ERROR];
    world.host("h-1").assert_not(READY, reason::RETIRED, &words);
    world.machine("m-2").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 retired"]);
    assert_eq!(world.warnings("h-1"), [reason::RETIRED]);
    assert_eq!((world.server(1).installs.len(), world.server(1).boots), (1, boots));
    assert!(world.kept_keys().is_empty());
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_crash_during_the_release_of_a_retired_host_costs_no_boot_and_leaves_no_key() {
    let mut start = with_node_fault(by_cause(0), BAD_DISKS, FixedBy::Nothing);
    start.run_until(|world| world.is_retired("h-1"));
    for mut snapshot in start.at_every_crash_during(|world| world.run_for(minutes(2))) {
        snapshot.run_for(minutes(15));
        assert_eq!(snapshot.remediation_result(1), RemediationResult::Retired);
        assert_eq!(snapshot.server(1).boots, start.server(1).boots + 1);
        assert!(snapshot.kept_keys().is_empty());
        snapshot.assert_nothing_left_in_robot();
    }
}

#[test]
fn a_retirement_outlives_the_status() {
    let mut world = retired();
    let boots = world.server(1).boots;
    world.lose_all_status();
    world.add_machine("m-2");
    world.run_for(minutes(5));
    world.assert_state("h-1", State::Retired);
    world.host("h-1").assert_not(READY, reason::RETIRED, &["DisksFailure"]);
    assert_eq!((world.holder("h-1"), world.server(1).boots), (None, boots));
}

#[test]
fn a_dead_server_is_retired_too() {
    let mut world = World::with_health_check(always_retire(1));
    world.server_mut(1).flaws.dead = true;
    world.run_past_remediation();
    assert_ends(&mut world, &[RESET], RemediationResult::Retired);
    world.assert_nothing_left_in_robot();
}

#[test]
fn removing_the_annotation_returns_the_host_through_a_new_inspection() {
    let mut start = retired();
    start.server_mut(1).hardware.storage[0].serial_number = "REPLACED".into();
    start.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
    let mut without_status = start.clone();
    without_status.lose_all_status();
    let crash_snapshots = start.at_every_crash_during(|world| world.run_for(minutes(5)));
    for mut world in crash_snapshots.chain([without_status]) {
        world.run_for(minutes(15));
        world.assert_state("h-1", State::Available);
        let disks = world.status("h-1").hardware_details.unwrap().storage;
        assert!(disks.iter().any(|disk| disk.serial_number == "REPLACED"), "{world}");
        assert!(!world.host("h-1").annotations().contains_key(annotation::RETIREMENT_CAUSE));
    }
}
