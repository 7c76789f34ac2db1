//! The failures whose outcomes are documented in the manual.

use super::*;

#[test]
fn a_stopped_container_runtime_is_rebooted_and_kept() {
    let mut world = with_node_fault(by_cause(2), NodeFault::RuntimeStopped, FixedBy::Reboot);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
    assert_eq!(world.warnings("m-1"), [""; 0]);
}

#[test]
fn a_kubelet_that_stays_dead_is_replaced_on_the_same_host() {
    let mut world = with_node_fault(by_cause(2), NodeFault::KubeletSilent, FixedBy::Nothing);
    assert_ends(&mut world, &[RebootMethod::Ssh; 2], RemediationResult::Reused);
    world.add_machine("m-2");
    world.run_for(minutes(5));
    assert_eq!(world.holder("h-1").as_deref(), Some("m-2"));
    world.machine("m-2").assert_all_well();
}

#[test]
fn a_server_that_is_off_is_powered_on_and_kept() {
    let mut world = World::with_health_check(by_cause(2));
    world.server_mut(1).power_off();
    assert_ends(&mut world, &[RebootMethod::Robot(ResetType::Power)], RemediationResult::Kept);
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_STOPPED]);
}

#[test]
fn a_kernel_panic_is_reset_and_kept() {
    let mut world = World::with_health_check(by_cause(2));
    world.server_mut(1).panic();
    assert_ends(&mut world, &[RESET], RemediationResult::Kept);
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_CRASHED]);
}

#[test]
fn a_server_that_has_left_the_account_is_replaced_with_no_reboot() {
    let mut world = World::with_health_check(by_cause(2));
    world.server_mut(1).account = "other";
    world.server_mut(1).power_off();
    world.run_for(minutes(6));
    assert!(
        !world.exists::<BareMetalMachine>("m-1"),
        "it waits for a rescue system that cannot come"
    );
    assert_ends(&mut world, &[], RemediationResult::Reused);
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_NOT_FOUND]);
}

#[test]
fn a_secret_of_another_account_is_reported_and_ready_nodes_stay_ready() {
    let mut world = World::with_health_check(always_retire(2));
    world.set_login("prod", "other", PASSWORD);
    assert_ends(&mut world, &[], RemediationResult::Kept);
    assert_eq!(world.warnings("m-1"), [""; 0]);
    assert_eq!(world.warnings("h-1"), [reason::SERVER_NOT_FOUND]);
}

#[test]
fn a_worker_that_is_cut_off_is_kept_if_it_returns_before_the_reboots_run_out() {
    let mut world = with_node_fault(by_cause(2), NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_for(minutes(14));
    world.fix_node("m-1");
    assert_ends(&mut world, &[RebootMethod::Ssh; 2], RemediationResult::Kept);
}

#[test]
fn workers_that_return_one_after_another_are_neither_rebooted_nor_replaced() {
    let names = ["m-1", "m-2", "m-3", "m-4", "m-5"];
    let start = World::with_nodes(0, 5);
    for limit in [0, 2] {
        let mut world = start.clone();
        world.add_health_check(always_retire(limit)).max_unhealthy = 2;
        names
            .iter()
            .for_each(|name| world.break_node(name, NodeFault::KubeletSilent, FixedBy::Nothing));
        world.run_for(minutes(20));
        for name in names {
            assert_eq!(world.exists::<Remediation>(name), name >= "m-4");
            world.fix_node(name);
            world.run_for(seconds(90));
        }
        world.run_for(minutes(10));
        assert!(world.journal.reboots.is_empty());
        assert!((1..=5).all(|number| world.remediation_result(number) == RemediationResult::Kept));
    }
}

#[test]
fn nothing_happens_while_the_workload_cluster_cannot_be_reached() {
    let mut world = World::with_health_check(always_retire(1));
    let effects = world.journal.effects.len();
    world.cut_off_workload(true);
    assert_ends(&mut world, &[], RemediationResult::Kept);
    assert_eq!(world.journal.effects.len(), effects);

    let mut world = with_node_fault(always_retire(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_until(is_rebooted);
    world.cut_off_workload(true);
    world.run_past_remediation();
    world.get::<Remediation>("m-1").assert_not(READY, reason::WORKLOAD_CLUSTER_UNREACHABLE, &[]);
    world.cut_off_workload(false);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
}
