//! The temporary SSH key that is generated for one boot of the rescue system.

use crate::prelude::*;

fn booting() -> World {
    let mut world = World::with_new_host();
    world.run_until(|world| world.server(1).boots == 1);
    world
}

#[test]
fn the_key_survives_a_restart_and_is_removed_from_robot_after_the_login() {
    let mut world = booting();
    let key = world.kept_keys();
    assert_eq!((key.len(), world.temporary_keys().len()), (1, 1));

    world.restart_operator();
    world.run_until(|world| world.temporary_keys().is_empty());
    world.assert_state("h-1", State::Available);
    assert_eq!(world.kept_keys(), key);
    assert_eq!(world.server(1).boots, 1);
}

#[test]
fn each_inspection_has_its_own_key() {
    let mut world = World::with_available_host();
    let first = world.kept_keys();
    world.request_inspection("h-1");
    world.settle();

    assert_eq!(world.kept_keys().len(), 1);
    assert_ne!(world.kept_keys(), first);
}

#[test]
fn the_key_is_deleted_when_the_server_leaves_the_rescue_system() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).boots == 2);

    assert!(world.kept_keys().is_empty());
}

#[test]
fn a_failed_inspection_leaves_no_key() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.dead = true;
    world.settle();

    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &["SSH does not answer"]);
    world.assert_nothing_left_in_robot();
    assert!(world.kept_keys().is_empty());
}

#[test]
fn deleting_the_host_at_any_point_leaves_no_key() {
    for mut world in World::with_new_host().at_every_crash() {
        world.delete::<Host>("h-1");
        world.settle();

        assert!(!world.exists::<Host>("h-1"));
        world.assert_nothing_left_in_robot();
        assert!(world.kept_keys().is_empty());
    }
}

#[test]
fn an_inspection_cancelled_at_any_point_leaves_no_key_even_with_the_status_lost() {
    let obstacles: [fn(&mut World); 2] = [
        |world| world.set_maintenance("h-1", true),
        |world| world.annotate::<Host>("h-1", annotation::INSPECT, None),
    ];
    let mut again = World::with_available_host();
    again.request_inspection("h-1");
    for snapshot in World::with_new_host().at_every_crash().chain(again.at_every_crash()) {
        for (obstacle, lose_status) in
            obstacles.into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let mut world = snapshot.clone();
            obstacle(&mut world);
            if lose_status {
                world.lose_all_status();
            }
            world.settle();
            world.assert_nothing_left_in_robot();
        }
    }
}

#[test]
fn deleting_the_only_cluster_at_any_point_leaves_no_key_in_robot() {
    for mut world in World::with_new_host().at_every_crash() {
        world.delete_cluster("prod");
        world.settle();

        world.assert_nothing_left_in_robot();
    }
}

#[test]
fn a_machine_that_vanishes_during_its_boot_leaves_no_key_in_robot() {
    let mut world = World::with_available_host();
    let now = world.now;
    world.server_mut(1).boot(now);
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).resets.len() == 2);
    world.force_delete::<BareMetalMachine>("m-1");
    world.settle();

    world.host("h-1").assert_not(READY, reason::MACHINE_NOT_FOUND, &[]);
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_deleted_secret_costs_a_reset_and_leaves_no_key_behind() {
    let mut world = booting();
    world.delete_secret("h-1-rescue-1");
    world.settle();

    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 2);
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_deletion_waits_for_robot_to_take_the_key_back() {
    let mut world = booting();
    world.set_login("prod", ACCOUNT, "typo");
    world.delete::<Host>("h-1");
    world.run_for(minutes(4));
    assert!(world.exists::<Host>("h-1"));

    world.set_login("prod", ACCOUNT, PASSWORD);
    world.settle();
    assert!(!world.exists::<Host>("h-1"));
    world.assert_nothing_left_in_robot();
}

#[test]
fn past_its_deadline_a_deletion_goes_ahead_and_names_the_key() {
    let mut world = booting();
    world.set_login("prod", ACCOUNT, "typo");
    world.delete::<Host>("h-1");
    let past_the_deadline = |world: &mut World| world.run_for(minutes(5));

    for mut world in world.at_every_crash_during(past_the_deadline).chain([world]) {
        past_the_deadline(&mut world);
        assert!(!world.exists::<Host>("h-1"));
        let (_, warning) = world.journal.events.last().unwrap();
        let (_, fingerprint) = world.robot.keys.keys().next().unwrap();
        assert_eq!(warning.reason, reason::KEY_LEFT_IN_ROBOT);
        assert!(warning.message.contains(fingerprint));
    }
}

#[test]
fn a_login_to_an_earlier_boot_leaves_no_rescue_armed() {
    // The first boot is slow, so rescue is activated again. The second reset never arrives.
    let mut world = World::with_new_host();
    world.server_mut(1).boot_time = minutes(11);
    world.run_until(|world| world.server(1).boots == 1);
    let is_reset = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Unknown("no answer".into()));
    world.settle();

    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).boots, 1);
    world.assert_nothing_left_in_robot();
}
