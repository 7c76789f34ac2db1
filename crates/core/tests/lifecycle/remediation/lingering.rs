//! Requests that the health check does not withdraw, and waits that must not go wrong with age.

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};

use crate::prelude::*;

/// `m-1` was healed by one of two reboots, and its request stays.
fn healed() -> World {
    let mut world = World::with_nodes(0, 1);
    world.add_health_check(reboot_up_to(2, json!({ "onExhaustion": "Retire" }))).is_stuck = true;
    world.afflict("m-1", Ailment::RuntimeStopped, Cure::Reboot);
    world.run_for(minutes(10));
    assert!(world.get::<Remediation>("m-1").is(READY), "{world}");
    world
}

#[test]
fn a_request_that_outlasts_its_trigger_warns_once() {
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
    world.afflict("m-1", Ailment::RuntimeStopped, Cure::None);
    world.run_for(minutes(4));

    assert_eq!(world.server(1).boots, boots);
    assert_eq!(world.get::<Owner>("m-1").condition(OWNER_REMEDIATED), None);
}

#[test]
fn an_annotation_counts_although_the_health_checks_words_are_frozen() {
    let mut world = healed();
    world.annotate::<Owner>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
    world.run_until(|world| !world.exists::<Owner>("m-1"));
}

#[test]
fn nodes_that_return_after_a_long_outage_still_get_their_settling_time() {
    let mut world = World::with_nodes(0, 2);
    world.add_health_check(reboot_up_to(1, json!({})));
    world.afflict("m-1", Ailment::Silent, Cure::None);
    world.run_until(|world| world.exists::<Remediation>("m-1"));
    let boots = [1, 2].map(|server| world.server(server).boots);
    world.cut_off_workload(true);
    world.afflict("m-2", Ailment::Silent, Cure::None);
    world.run_for(minutes(60));

    world.cure("m-2");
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
    world.run_until(|world| !world.exists::<Owner>("m-1"));
    assert!(!world.is_retired("h-1"));
}
