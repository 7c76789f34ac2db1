//! Many unhealthy machines at once. `world::promises` checks the concurrency limits at each reboot.

use std::num::NonZeroU16;

use super::*;

/// A world with `all` unhealthy machines, of which the first `control_plane` are the control plane.
fn with_unhealthy_machines(seed: u64, control_plane: u32, all: u32, fixed_by: FixedBy) -> World {
    let mut world = World::with_nodes(seed, all);
    world.add_health_check(by_cause(2));
    for number in 1..=all {
        let name = format!("m-{number}");
        if number <= control_plane {
            world.join_control_plane(&name);
        }
        world.server_mut(number).boot_time = minutes(3);
        world.break_node(&name, NodeFault::RuntimeStopped, fixed_by);
    }
    world
}

#[test]
fn one_control_plane_machine_and_by_default_two_workers_are_rebooted_at_once() {
    let mut world = with_unhealthy_machines(0, 2, 6, FixedBy::Reboot);
    let mut generous = world.clone();
    world.run_for(minutes(7));
    assert_eq!(world.journal.reboots.len(), 1 + 2);

    generous.settings.max_worker_reboots = NonZeroU16::new(3).unwrap();
    generous.run_for(minutes(7));
    assert_eq!(generous.journal.reboots.len(), 1 + 3);
}

#[test]
fn every_machine_is_remediated_however_the_caches_lag() {
    for (seed, lag) in [0, 2, 5, 10, 20, 40].into_iter().enumerate() {
        let (fixed_by, reboots, result) = [
            (FixedBy::Reboot, 1, RemediationResult::Kept),
            (FixedBy::Nothing, 2, RemediationResult::Reused),
        ][seed % 2];
        let mut world = with_unhealthy_machines(seed as u64, 2, 5, fixed_by);
        world.api.max_lag = seconds(lag);
        world.run_for(minutes(60));
        for number in 1..=5 {
            let outcome =
                (world.reboots(&format!("m-{number}")).len(), world.remediation_result(number));
            assert_eq!(outcome, (reboots, result), "seed {seed}:\n{world}");
        }
    }
}

#[test]
fn a_reboot_waits_while_a_neighbour_has_just_come_back_but_not_for_ever() {
    let mut world = World::with_nodes(0, 3);
    world.add_health_check(by_cause(1));
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_for(seconds(30));
    let flap = |world: &mut World| {
        for neighbour in ["m-2", "m-3"] {
            world.break_node(neighbour, NodeFault::KubeletSilent, FixedBy::Nothing);
            world.run_for(seconds(10));
            world.fix_node(neighbour);
            world.run_for(seconds(20));
        }
    };
    (0..8).for_each(|_| flap(&mut world));
    world.get::<Remediation>("m-1").assert_not(READY, reason::SETTLING, &[]);
    assert!(!is_rebooted(&world));

    let mut calm = world.clone();
    calm.run_for(minutes(2));
    assert!(is_rebooted(&calm));
    (0..8).for_each(|_| flap(&mut world));
    assert!(is_rebooted(&world));
}

#[test]
fn a_working_control_plane_machine_is_not_rebooted_while_another_is_down() {
    let mut world = World::with_nodes(0, 3);
    ["m-1", "m-2", "m-3"].into_iter().for_each(|name| world.join_control_plane(name));
    world.add_health_check(reboot_up_to(1, json!({})));
    world.annotate::<Machine>("m-1", annotation::PAUSED, Some(""));
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.break_node("m-2", NodeFault::Reports("DisksFailure"), FixedBy::Reboot);
    world.run_for(minutes(30));
    world.get::<Remediation>("m-2").assert_not(READY, reason::WAITING_FOR_TURN, &["m-1"]);

    world.fix_node("m-1");
    world.run_for(minutes(5));
    assert_eq!(world.reboots("m-2").len(), 1);
}
