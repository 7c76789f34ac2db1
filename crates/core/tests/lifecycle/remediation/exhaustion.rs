//! When a machine is given up, and what becomes of its host.

use ironherd_api::remediation::Phase;

use super::*;

#[test]
fn on_exhaustion_decides_after_the_reboots_without_any_and_inside_the_cooldown() {
    type Strategy = fn(i32) -> Value;
    let reuse: Strategy = |limit| reboot_up_to(limit, json!({ "onExhaustion": "Reuse" }));
    let unset: Strategy = |limit| reboot_up_to(limit, json!({}));
    let (readable, garbled) = (true, false);
    let table: [(Strategy, _, _, _, _); 11] = [
        (by_cause, BAD_DISKS, readable, Fate::Retired, 0),
        (by_cause, Ailment::RuntimeStopped, readable, Fate::Reused, 0),
        (by_cause, Ailment::Reports("KernelDeadlock"), readable, Fate::Reused, 0),
        (by_cause, BAD_DISKS, garbled, Fate::Reused, 1),
        (always_retire, BAD_DISKS, readable, Fate::Retired, 0),
        (always_retire, Ailment::Silent, readable, Fate::Retired, 0),
        (always_retire, Ailment::Silent, garbled, Fate::Retired, 0),
        (reuse, BAD_DISKS, readable, Fate::Reused, 0),
        (reuse, BAD_DISKS, garbled, Fate::Reused, 0),
        (unset, BAD_DISKS, readable, Fate::Reused, 0),
        (unset, Ailment::Silent, readable, Fate::Reused, 0),
    ];
    let (healthy, healed) = (World::with_nodes(0, 1), just_healed(by_cause(2)));
    for (row, (strategy, ailment, is_readable, fate, warnings)) in table.into_iter().enumerate() {
        for (start, limit, reboots) in [(&healthy, 2, 2), (&healthy, 0, 0), (&healed, 2, 1)] {
            let mut world = start.clone();
            world.add_health_check(strategy(limit)).words =
                (!is_readable).then(|| ("UnhealthyNode", "Something is wrong".into()));
            world.afflict("m-1", ailment, Cure::None);
            world.run_out();

            let outcome = (world.fate(1), world.reboots("m-1").len(), world.warnings("m-1"));
            let wanted = (fate, reboots, vec![reason::TRIGGER_UNREADABLE; warnings]);
            assert_eq!(outcome, wanted, "row {row}, retryLimit {limit}");
        }
    }
}

fn just_healed(strategy: Value) -> World {
    let mut world = ill(strategy, Ailment::RuntimeStopped, Cure::Reboot);
    world.run_until(|world| is_rebooted(world) && !is_requested(world));
    world
}

#[test]
fn the_cooldown_outlives_the_request_and_a_restart_and_then_ends() {
    for (cooldown, healthy_for, reboots, fate) in [
        (Value::Null, 20, 1, Fate::Reused),
        (Value::Null, 30, 2, Fate::Kept),
        (json!("2h"), 100, 1, Fate::Reused),
        (json!("0s"), 0, 2, Fate::Kept),
    ] {
        let mut world = just_healed(reboot_up_to(1, json!({ "cooldown": cooldown })));
        world.run_for(minutes(healthy_for));
        world.restart_operator();
        world.afflict("m-1", Ailment::RuntimeStopped, Cure::Reboot);
        assert_ends(&mut world, &vec![Means::Ssh; reboots], fate);
    }
}

#[test]
fn a_machine_that_healed_without_a_reboot_has_no_cooldown() {
    let mut world = ill(by_cause(1), Ailment::RuntimeStopped, Cure::None);
    world.run_until(is_requested);
    world.cure("m-1");
    world.run_for(minutes(1));
    world.afflict("m-1", Ailment::RuntimeStopped, Cure::Reboot);
    assert_ends(&mut world, &[Means::Ssh], Fate::Kept);
}

#[test]
fn a_ready_node_is_healthy_only_once_every_triggering_condition_has_cleared() {
    let mut world = ill(by_cause(1), BAD_DISKS, Cure::Reboot);
    world.health_check().is_stuck = true;
    let mut half_healed = world.clone();
    world.run_out();
    assert_eq!(world.request("m-1").phase, Some(Phase::Succeeded));
    assert_eq!(world.reboots("m-1"), [Means::Ssh]);
    assert!(!world.is_retired("h-1") && world.exists::<Owner>("m-1"));

    half_healed.afflict("m-1", Ailment::Reports("KernelDeadlock"), Cure::None);
    assert_ends(&mut half_healed, &[Means::Ssh], Fate::Retired);
}

#[test]
fn a_host_in_maintenance_is_neither_rebooted_nor_retired() {
    let mut world = ill(always_retire(2), BAD_DISKS, Cure::None);
    let mut between_reboots = world.clone();
    world.set_maintenance("h-1", true);
    assert_ends(&mut world, &[], Fate::Reused);

    between_reboots.run_until(is_rebooted);
    between_reboots.set_maintenance("h-1", true);
    assert_ends(&mut between_reboots, &[Means::Ssh], Fate::Reused);
}

#[test]
fn maintenance_that_the_cache_has_yet_to_show_prevents_a_reboot() {
    let mut world = ill(always_retire(2), BAD_DISKS, Cure::None);
    world.run_until(|world| world.exists::<Remediation>("m-1"));
    world.api.max_lag = seconds(600);
    world.set_maintenance("h-1", true);
    world.api.max_lag = seconds(0);
    assert_ends(&mut world, &[], Fate::Reused);
}

#[test]
fn maintenance_that_begins_once_the_reboot_is_counted_still_prevents_it() {
    let mut world = ill(always_retire(2), BAD_DISKS, Cure::None);
    world.faults.ambush = Some((
        |world| world.request("m-1").retry_count == 1,
        |world| world.set_maintenance("h-1", true),
    ));
    assert_ends(&mut world, &[], Fate::Reused);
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
        assert_ends(&mut world, &[], Fate::Reused);
        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn our_own_mark_replaces_a_running_machine_with_no_reboot_and_retires_nothing() {
    let mut world = World::with_health_check(always_retire(2));
    world.set_maintenance("h-1", true);
    world.run_until(|world| world.mark("m-1", annotation::REMEDIATE_MACHINE).is_some());
    assert_eq!(world.mark("m-1", annotation::REMEDIATE_MACHINE).unwrap(), "ironherd");
    assert_ends(&mut world, &[], Fate::Reused);
}

#[test]
fn an_image_whose_node_never_joins_retires_nothing() {
    let mut world = about_to_provision();
    world.afflict("m-1", Ailment::Silent, Cure::None);
    assert_ends(&mut world, &[Means::Ssh; 2], Fate::Reused);
}

#[test]
fn a_deleted_node_is_replaced_with_no_reboot() {
    assert_ends(&mut ill(by_cause(2), Ailment::NodeDeleted, Cure::None), &[], Fate::Reused);
}

/// Slower than the health check allows, but within the operator's deadline.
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
    assert_ends(&mut world, &[], Fate::Kept);
    assert_eq!(world.server(1).installs.len(), 1);
}

#[test]
fn after_a_slow_install_the_node_has_time_to_join_and_to_become_ready() {
    for ailment in [Ailment::Silent, Ailment::RuntimeStopped] {
        let mut world = about_to_provision_slowly();
        world.afflict("m-1", ailment, Cure::None);
        world.run_until(|world| world.is_provisioned("m-1"));
        world.run_for(minutes(3));
        world.cure("m-1");
        assert_ends(&mut world, &[], Fate::Kept);
    }
}

#[test]
fn a_machine_that_is_paused_or_being_deleted_is_left_alone() {
    let mut paused = ill(always_retire(2), BAD_DISKS, Cure::None);
    paused.run_until(is_requested);
    let mut deleted = paused.clone();
    paused.pause_cluster("prod", true);
    paused.run_out();
    assert!(!is_rebooted(&paused) && !paused.is_retired("h-1"));

    deleted.delete_machine("m-1");
    assert_ends(&mut deleted, &[], Fate::Reused);
}
