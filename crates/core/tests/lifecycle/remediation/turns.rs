//! Many unhealthy machines at once. The world's promises check the limits at each reboot.

use std::num::NonZeroU16;

use super::*;

/// The first machines are the control plane.
fn epidemic(seed: u64, control_plane: u32, all: u32, cure: Cure) -> World {
    let mut world = World::with_nodes(seed, all);
    world.add_health_check(by_cause(2));
    for number in 1..=all {
        let name = format!("m-{number}");
        if number <= control_plane {
            world.join_control_plane(&name);
        }
        world.server_mut(number).boot_time = minutes(3);
        world.afflict(&name, Ailment::RuntimeStopped, cure);
    }
    world
}

#[test]
fn one_control_plane_machine_and_by_default_two_workers_are_rebooted_at_once() {
    let mut world = epidemic(0, 2, 6, Cure::Reboot);
    let mut generous = world.clone();
    world.run_for(minutes(7));
    assert_eq!(world.journal.reboots.len(), 1 + 2);

    generous.settings.max_worker_reboots = NonZeroU16::new(3).unwrap();
    generous.run_for(minutes(7));
    assert_eq!(generous.journal.reboots.len(), 1 + 3);
}

#[test]
fn everyone_gets_a_turn_however_the_caches_lag() {
    for (seed, lag) in [0, 2, 5, 10, 20, 40].into_iter().enumerate() {
        let (cure, reboots, fate) =
            [(Cure::Reboot, 1, Fate::Kept), (Cure::None, 2, Fate::Reused)][seed % 2];
        let mut world = epidemic(seed as u64, 2, 5, cure);
        world.api.max_lag = seconds(lag);
        world.run_for(minutes(60));
        for number in 1..=5 {
            let outcome = (world.reboots(&format!("m-{number}")).len(), world.fate(number));
            assert_eq!(outcome, (reboots, fate), "seed {seed}:\n{world}");
        }
    }
}

#[test]
fn a_reboot_waits_while_a_neighbour_has_just_come_back_but_not_for_ever() {
    let mut world = World::with_nodes(0, 3);
    world.add_health_check(by_cause(1));
    world.afflict("m-1", Ailment::RuntimeStopped, Cure::Reboot);
    world.run_for(seconds(30));
    let flap = |world: &mut World| {
        for neighbour in ["m-2", "m-3"] {
            world.afflict(neighbour, Ailment::Silent, Cure::None);
            world.run_for(seconds(10));
            world.cure(neighbour);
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
    world.annotate::<Owner>("m-1", annotation::PAUSED, Some(""));
    world.afflict("m-1", Ailment::Silent, Cure::None);
    world.afflict("m-2", Ailment::Reports("DisksFailure"), Cure::Reboot);
    world.run_for(minutes(30));
    world.get::<Remediation>("m-2").assert_not(READY, reason::WAITING_FOR_TURN, &["m-1"]);

    world.cure("m-1");
    world.run_for(minutes(5));
    assert_eq!(world.reboots("m-2").len(), 1);
}
