//! When a remediation stops rebooting and replaces the machine, and what happens to the host.

use ironherd_api::remediation::Phase;

use super::*;

#[test]
fn on_exhaustion_decides_after_the_reboots_without_any_and_inside_the_cooldown() {
    type Strategy = fn(i32) -> Value;
    let reuse: Strategy = |limit| reboot_up_to(limit, json!({ "onExhaustion": "Reuse" }));
    let unset: Strategy = |limit| reboot_up_to(limit, json!({}));
    let (readable, garbled) = (true, false);
    let table: [(Strategy, _, _, _, _); 11] = [
        (by_cause, BAD_DISKS, readable, RemediationResult::Retired, 0),
        (by_cause, NodeFault::RuntimeStopped, readable, RemediationResult::Reused, 0),
        (by_cause, NodeFault::Reports("KernelDeadlock"), readable, RemediationResult::Reused, 0),
        (by_cause, BAD_DISKS, garbled, RemediationResult::Reused, 1),
        (always_retire, BAD_DISKS, readable, RemediationResult::Retired, 0),
        (always_retire, NodeFault::KubeletSilent, readable, RemediationResult::Retired, 0),
        (always_retire, NodeFault::KubeletSilent, garbled, RemediationResult::Retired, 0),
        (reuse, BAD_DISKS, readable, RemediationResult::Reused, 0),
        (reuse, BAD_DISKS, garbled, RemediationResult::Reused, 0),
        (unset, BAD_DISKS, readable, RemediationResult::Reused, 0),
        (unset, NodeFault::KubeletSilent, readable, RemediationResult::Reused, 0),
    ];
    let (healthy, healed) = (World::with_nodes(0, 1), just_healed(by_cause(2)));
    for (row, (strategy, node_fault, is_readable, result, warnings)) in
        table.into_iter().enumerate()
    {
        for (start, limit, reboots) in [(&healthy, 2, 2), (&healthy, 0, 0), (&healed, 2, 1)] {
            let mut world = start.clone();
            world.add_health_check(strategy(limit)).condition_override =
                (!is_readable).then(|| ("UnhealthyNode", "Something is wrong".into()));
            world.break_node("m-1", node_fault, FixedBy::Nothing);
            world.run_past_remediation();

            let outcome =
                (world.remediation_result(1), world.reboots("m-1").len(), world.warnings("m-1"));
            let wanted = (result, reboots, vec![reason::TRIGGER_UNREADABLE; warnings]);
            assert_eq!(outcome, wanted, "row {row}, retryLimit {limit}");
        }
    }
}

fn just_healed(strategy: Value) -> World {
    let mut world = with_node_fault(strategy, NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_until(|world| is_rebooted(world) && !is_requested(world));
    world
}

#[test]
fn the_cooldown_outlives_the_request_and_a_restart_and_then_ends() {
    for (cooldown, healthy_for, reboots, result) in [
        (Value::Null, 20, 1, RemediationResult::Reused),
        (Value::Null, 30, 2, RemediationResult::Kept),
        (json!("2h"), 100, 1, RemediationResult::Reused),
        (json!("0s"), 0, 2, RemediationResult::Kept),
    ] {
        let mut world = just_healed(reboot_up_to(1, json!({ "cooldown": cooldown })));
        world.run_for(minutes(healthy_for));
        world.restart_operator();
        world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
        assert_ends(&mut world, &vec![RebootMethod::Ssh; reboots], result);
    }
}

#[test]
fn a_machine_that_healed_without_a_reboot_has_no_cooldown() {
    let mut world = with_node_fault(by_cause(1), NodeFault::RuntimeStopped, FixedBy::Nothing);
    world.run_until(is_requested);
    world.fix_node("m-1");
    world.run_for(minutes(1));
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
}

#[test]
fn a_ready_node_is_healthy_only_once_every_triggering_condition_has_cleared() {
    let mut world = with_node_fault(by_cause(1), BAD_DISKS, FixedBy::Reboot);
    world.health_check().is_stuck = true;
    let mut half_healed = world.clone();
    world.run_past_remediation();
    assert_eq!(world.request("m-1").phase, Some(Phase::Succeeded));
    assert_eq!(world.reboots("m-1"), [RebootMethod::Ssh]);
    assert!(!world.is_retired("h-1") && world.exists::<Machine>("m-1"));

    half_healed.break_node("m-1", NodeFault::Reports("KernelDeadlock"), FixedBy::Nothing);
    assert_ends(&mut half_healed, &[RebootMethod::Ssh], RemediationResult::Retired);
}

#[test]
fn a_host_in_maintenance_is_neither_rebooted_nor_retired() {
    let mut world = with_node_fault(always_retire(2), BAD_DISKS, FixedBy::Nothing);
    let mut between_reboots = world.clone();
    world.set_maintenance("h-1", true);
    assert_ends(&mut world, &[], RemediationResult::Reused);

    between_reboots.run_until(is_rebooted);
    between_reboots.set_maintenance("h-1", true);
    assert_ends(&mut between_reboots, &[RebootMethod::Ssh], RemediationResult::Reused);
}

#[test]
fn maintenance_that_the_cache_has_yet_to_show_prevents_a_reboot() {
    let mut world = with_node_fault(always_retire(2), BAD_DISKS, FixedBy::Nothing);
    world.run_until(|world| world.exists::<Remediation>("m-1"));
    world.api.max_lag = seconds(600);
    world.set_maintenance("h-1", true);
    world.api.max_lag = seconds(0);
    assert_ends(&mut world, &[], RemediationResult::Reused);
}

#[test]
fn maintenance_that_begins_once_the_reboot_is_counted_still_prevents_it() {
    let mut world = with_node_fault(always_retire(2), BAD_DISKS, FixedBy::Nothing);
    world.faults.one_shot_hook = Some((
        |world| world.request("m-1").retry_count == 1,
        |world| world.set_maintenance("h-1", true),
    ));
    assert_ends(&mut world, &[], RemediationResult::Reused);
}

fn about_to_provision() -> World {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.add_health_check(always_retire(2));
    world.add_machine("m-1");
    world
}

#[test]
fn a_host_that_never_finished_provisioning_is_neither_rebooted_nor_retired() {
    for startup_timeout in [minutes(10), minutes(600)] {
        let mut world = about_to_provision();
        world.health_check().startup_timeout = startup_timeout;
        world.server_mut(1).flaws.boots_old_system = true;
        assert_ends(&mut world, &[], RemediationResult::Reused);
        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn the_operators_remediate_annotation_replaces_a_machine_with_no_reboot_or_retirement() {
    let mut world = World::with_health_check(always_retire(2));
    world.set_maintenance("h-1", true);
    world.run_until(|world| {
        world.machine_annotation("m-1", annotation::REMEDIATE_MACHINE).is_some()
    });
    assert_eq!(world.machine_annotation("m-1", annotation::REMEDIATE_MACHINE).unwrap(), "ironherd");
    assert_ends(&mut world, &[], RemediationResult::Reused);
}

#[test]
fn an_image_whose_node_never_joins_retires_nothing() {
    let mut world = about_to_provision();
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    assert_ends(&mut world, &[RebootMethod::Ssh; 2], RemediationResult::Reused);
}

#[test]
fn a_deleted_node_is_replaced_with_no_reboot() {
    assert_ends(
        &mut with_node_fault(by_cause(2), NodeFault::NodeDeleted, FixedBy::Nothing),
        &[],
        RemediationResult::Reused,
    );
}

/// Provisioning will exceed the health check's startup timeout, but not the operator's timeouts.
fn about_to_provision_slowly() -> World {
    let mut world = about_to_provision();
    world.settings.boot_timeout = minutes(20);
    world.server_mut(1).boot_time = minutes(15);
    world
}

#[test]
fn the_startup_timeout_interrupts_no_install_that_is_within_its_deadlines() {
    let mut world = about_to_provision_slowly();
    world.run_for(minutes(12));
    world.get::<Remediation>("m-1").assert_not(READY, reason::WAITING_FOR_PROVISIONING, &[]);
    assert_ends(&mut world, &[], RemediationResult::Kept);
    assert_eq!(world.server(1).installs.len(), 1);
}

#[test]
fn after_a_slow_install_the_node_has_time_to_join_and_to_become_ready() {
    for node_fault in [NodeFault::KubeletSilent, NodeFault::RuntimeStopped] {
        let mut world = about_to_provision_slowly();
        world.break_node("m-1", node_fault, FixedBy::Nothing);
        world.run_until(|world| world.is_provisioned("m-1"));
        world.run_for(minutes(3));
        world.fix_node("m-1");
        assert_ends(&mut world, &[], RemediationResult::Kept);
    }
}

#[test]
fn a_machine_that_is_paused_or_being_deleted_is_left_alone() {
    let mut paused = with_node_fault(always_retire(2), BAD_DISKS, FixedBy::Nothing);
    paused.run_until(is_requested);
    let mut deleted = paused.clone();
    paused.pause_cluster("prod", true);
    paused.run_past_remediation();
    assert!(!is_rebooted(&paused) && !paused.is_retired("h-1"));

    deleted.delete_machine("m-1");
    assert_ends(&mut deleted, &[], RemediationResult::Reused);
}
