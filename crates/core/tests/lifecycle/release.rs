//! Deleting a machine, or a host that a machine holds.

use crate::prelude::*;

#[track_caller]
fn assert_back_in_pool(world: &mut World) {
    assert!(!world.exists::<BareMetalMachine>("m-1"), "{world}");
    world.assert_state("h-1", State::Available);
    let host = world.host("h-1");
    host.assert_all_well();
    assert_eq!((host.condition(PROVISION_SUCCEEDED), world.holder("h-1")), (None, None));
    assert!(!host.labels().contains_key(label::CLUSTER_NAME));
    assert!(world.server(1).is_in_rescue() && !world.server(1).name.starts_with("bm-"));
    world.assert_nothing_left_in_robot();
    world.assert_at_rest();
}

/// Deletes `m-1`. Asserts that it is gone only at the release timeout, and that the next machine
/// cannot claim its host.
#[track_caller]
fn assert_held_up_until_the_deadline(world: &mut World) {
    world.delete_machine("m-1");
    world.run_for(minutes(4));
    world.machine("m-1").assert_not(READY, reason::DELETING, &["h-1", "at the latest"]);
    world.run_for(minutes(1));
    assert!(!world.exists::<BareMetalMachine>("m-1"), "{world}");

    world.add_machine("m-2");
    world.run_for(minutes(40));
    world.assert_state("h-1", State::Deprovisioning);
    world.machine("m-2").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 being released"]);
    world.delete_machine("m-2");
}

#[test]
fn kubeadm_is_reset_and_rescue_reached_before_the_machine_goes() {
    let mut world = World::with_running_machine();
    world.delete_machine("m-1");
    world.run_until(|world| world.server(1).boots == 3);
    assert!(world.server(1).kubeadm_reset.unwrap() + seconds(5) <= world.now);
    world.run_until(|world| !world.exists::<BareMetalMachine>("m-1"));
    world.assert_state("h-1", State::Available);

    world.settle();
    assert_back_in_pool(&mut world);
    assert_eq!(world.server(1).boots, 3);
}

#[test]
fn a_released_host_serves_the_next_machine_with_one_reboot() {
    let mut world = World::with_running_machine();
    world.add_machine("m-2");
    world.delete_machine("m-1");
    world.settle();

    assert!(world.is_provisioned("m-2"));
    assert_eq!((world.server(1).installs.len(), world.server(1).boots), (2, 4));
}

#[test]
fn a_kubeadm_reset_that_hangs_or_cannot_be_started_does_not_stop_the_release() {
    let troubles: [fn(&mut World); 4] = [
        |world| world.server_mut(1).flaws.kubeadm_hangs = true,
        |world| world.server_mut(1).power_off(),
        |world| world.set_os_key(2),
        |world| world.delete_secret("os-key"),
    ];
    for trouble in troubles {
        let mut world = World::with_running_machine();
        trouble(&mut world);
        world.delete_machine("m-1");
        world.run_for(minutes(3));

        assert_back_in_pool(&mut world);
    }
}

#[test]
fn dead_hardware_holds_the_machine_up_only_until_the_deadline() {
    let mut world = World::with_running_machine();
    world.server_mut(1).flaws.dead = true;
    assert_held_up_until_the_deadline(&mut world);
    world.settle();
    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &[annotation::INSPECT]);
    world.assert_nothing_left_in_robot();
    world.lose_all_status();
    world.settle();
    world.assert_state("h-1", State::Deprovisioning);
    assert_eq!(world.server(1).resets.len(), 4);

    world.server_mut(1).flaws.dead = false;
    world.request_inspection("h-1");
    world.settle();
    assert_back_in_pool(&mut world);
}

#[test]
fn a_request_to_try_a_failed_release_again_survives_a_crash() {
    let mut world = World::with_running_machine();
    world.server_mut(1).flaws.dead = true;
    world.delete_machine("m-1");
    world.settle();
    world.server_mut(1).flaws.dead = false;
    world.request_inspection("h-1");

    for mut world in world.at_every_crash() {
        world.settle();
        assert_back_in_pool(&mut world);
    }
}

#[test]
fn an_inspection_request_gives_a_dead_server_three_more_resets() {
    let mut world = World::with_running_machine();
    world.server_mut(1).flaws.dead = true;
    world.request_inspection("h-1");
    world.delete_machine("m-1");
    world.settle();
    assert_eq!(world.server(1).resets.len(), 1 + 3);

    world.request_inspection("h-1");
    world.settle();
    assert_eq!(world.server(1).resets.len(), 1 + 3 + 3);
}

#[test]
fn bad_credentials_hold_the_machine_up_only_until_the_deadline() {
    let troubles: [fn(&mut World); 3] = [
        |world| world.set_login("prod", ACCOUNT, "typo"),
        |world| world.set_login("prod", "other", PASSWORD),
        |world| world.delete_secret("prod-robot"),
    ];
    for trouble in troubles {
        let mut world = World::with_running_machine();
        trouble(&mut world);
        assert_held_up_until_the_deadline(&mut world);

        world.set_login("prod", ACCOUNT, PASSWORD);
        world.run_for(minutes(1));
        assert_back_in_pool(&mut world);
    }
}

#[test]
fn a_spent_quota_holds_the_machine_up_only_until_the_deadline() {
    let mut world = World::with_running_machine();
    world.server_mut(1).panic();
    world.robot.quota_spent_until = Some(world.now + minutes(55));
    assert_held_up_until_the_deadline(&mut world);
    world.host("h-1").assert_not(READY, reason::WAITING_FOR_QUOTA, &[]);

    world.settle();
    assert_back_in_pool(&mut world);
}

#[test]
fn a_host_in_maintenance_lets_its_machine_go_and_is_rebooted_afterwards() {
    let mut world = World::with_running_machine();
    world.set_maintenance("h-1", true);
    world.delete_machine("m-1");
    world.run_for(minutes(1));
    assert!(!world.exists::<BareMetalMachine>("m-1"));
    world.settle();
    world.host("h-1").assert_not(READY, reason::IN_MAINTENANCE, &[]);
    assert_eq!(world.server(1).boots, 2);

    world.set_maintenance("h-1", false);
    world.settle();
    assert_back_in_pool(&mut world);
}

#[test]
fn a_deletion_during_the_install_stops_the_installer_with_a_reset() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).installs.len() == 1);
    world.delete_machine("m-1");
    world.run_for(minutes(1));

    assert_back_in_pool(&mut world);
    assert_eq!((world.server(1).resets.len(), world.server(1).kubeadm_reset), (2, None));
}

#[test]
fn a_deletion_at_any_point_of_the_provisioning_returns_the_host() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    for snapshot in world.at_every_crash() {
        for lose_status in [false, true] {
            let mut world = snapshot.clone();
            world.delete::<BareMetalMachine>("m-1");
            if lose_status {
                world.lose_all_status();
            }
            world.settle();

            assert_back_in_pool(&mut world);
            let server = world.server(1);
            let is_reboot = |it: &&Effect| matches!(it, Effect::Ssh(SshCall::RebootSystem(..)));
            let restarts =
                server.resets.len() + world.journal.effects.iter().filter(is_reboot).count();
            assert!(server.installs.is_empty() || restarts == 2, "{world}");
        }
    }
}

#[test]
fn a_failed_machine_costs_no_host() {
    let mut world = World::with_available_host();
    world.server_mut(1).flaws.boots_old_system = true;
    world.add_machine("m-1");
    world.settle();
    world.delete_machine("m-1");
    world.settle();

    assert_back_in_pool(&mut world);
}

#[test]
fn a_held_host_is_deleted_only_after_its_machine() {
    let mut world = World::with_running_machine();
    world.delete::<Host>("h-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::DELETING, &["m-1"]);
    world.machine("m-1").assert_all_well();

    world.delete_machine("m-1");
    world.settle();
    assert!(!world.exists::<Host>("h-1") && world.kept_keys().is_empty());
    assert!(world.server(1).is_in_rescue());
}

#[test]
fn a_machine_that_vanishes_releases_its_host_only_when_a_person_says_so() {
    let mut world = World::with_running_machine();
    world.force_delete::<BareMetalMachine>("m-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::MACHINE_NOT_FOUND, &["spec.consumerRef"]);
    assert_eq!(world.server(1).boots, 2);

    world.patch::<Host>("h-1", json!({ "spec": { "consumerRef": null } }));
    world.settle();
    assert_back_in_pool(&mut world);
}

#[test]
fn the_time_of_a_pause_or_an_outage_does_not_use_up_the_release() {
    for paused in [true, false] {
        let mut world = World::with_running_machine();
        world.pause_cluster("prod", paused);
        world.settle();
        world.delete::<BareMetalMachine>("m-1");
        world.stop_operator_for(minutes(60));
        world.pause_cluster("prod", false);
        world.settle();

        assert!(world.server(1).kubeadm_reset.is_some());
    }
}

#[test]
fn a_name_that_robot_refuses_fails_the_machine_and_costs_no_host() {
    let refuse_names = |world: &mut World| {
        let is_rename = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::Rename(..)));
        world.faults.refuse(is_rename, Fault::Refused("bad name".into()));
    };
    let mut world = World::with_available_host();
    refuse_names(&mut world);
    world.add_machine("m-1");
    world.settle();
    world.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["bad name"]);
    assert!(world.server(1).installs.is_empty());

    let mut world = World::with_running_machine();
    refuse_names(&mut world);
    world.delete_machine("m-1");
    world.settle();
    world.assert_state("h-1", State::Available);
}

#[test]
fn a_host_that_lost_its_record_is_released_without_confirmation() {
    let mut world = World::with_running_machine();
    world.force_delete::<Host>("h-1");
    world.add_hinted_host("h-1", 1);
    world.settle();
    world.delete_machine("m-1");
    world.settle();

    world.assert_state("h-1", State::Available);
}
