//! Remediations that the health check does not delete, and remediations that wait for a long time.

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};

use crate::prelude::*;

/// `m-1` has recovered after one of two allowed reboots, and its remediation still exists.
fn healed() -> World {
    let mut world = World::with_nodes(0, 1);
    world.add_health_check(reboot_up_to(2, json!({ "onExhaustion": "Retire" }))).is_stuck = true;
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_for(minutes(10));
    assert!(world.get::<Remediation>("m-1").is(READY), "{world}");
    world
}

#[test]
fn a_remediation_that_remains_after_recovery_warns_once() {
    let mut world = healed();
    world.run_for(minutes(60));

    world.get::<Remediation>("m-1").assert_not(READY, reason::NOT_WITHDRAWN, &["Delete"]);
    assert_eq!(world.warnings("m-1"), [reason::NOT_WITHDRAWN]);
}

#[test]
fn a_machine_that_the_health_check_calls_healthy_is_left_alone() {
    let mut world = healed();
    let boots = world.server(1).boots;
    world.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "True", HEALTH_CHECK_SUCCEEDED, ""]);
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Nothing);
    world.run_for(minutes(4));

    assert_eq!(world.server(1).boots, boots);
    assert_eq!(world.get::<Machine>("m-1").condition(OWNER_REMEDIATED), None);
}

#[test]
fn the_remediate_annotation_works_although_the_health_check_condition_is_stale() {
    let mut world = healed();
    world.annotate::<Machine>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
    world.run_until(|world| !world.exists::<Machine>("m-1"));
}

#[test]
fn nodes_that_return_after_a_long_outage_still_get_their_settling_time() {
    let mut world = World::with_nodes(0, 2);
    world.add_health_check(reboot_up_to(1, json!({})));
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_until(|world| world.exists::<Remediation>("m-1"));
    let boots = [1, 2].map(|server| world.server(server).boots);
    world.cut_off_workload(true);
    world.break_node("m-2", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_for(minutes(60));

    world.fix_node("m-2");
    world.cut_off_workload(false);
    world.run_for(seconds(110));
    assert_eq!([1, 2].map(|server| world.server(server).boots), boots);
}

#[test]
fn a_machine_whose_server_vanishes_before_the_install_is_replaced() {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.add_machine("m-1");
    world.run_until(|world| world.holder("h-1").is_some());
    world.server_mut(1).account = "gone";
    world.run_until(|world| !world.exists::<Machine>("m-1"));
    assert!(!world.is_retired("h-1"));
}
