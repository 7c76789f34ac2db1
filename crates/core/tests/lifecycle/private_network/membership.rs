//! Servers join and leave the vSwitch.

use super::{add_machine_on, delete_cluster, running};
use crate::prelude::*;
use crate::world::vswitch::{VSWITCH, vswitch_spec};

/// With the default poll interval, which the pause between two changes follows.
fn with_hosts(count: u32) -> World {
    let mut world = World::with_vswitch(count);
    world.settings.poll_interval = seconds(2);
    world
}

#[test]
fn a_server_joins_before_its_first_boot_and_leaves_at_its_release_whenever_the_operator_crashes() {
    let mut start = World::with_vswitch(1);
    start.add_machine("m-1");
    let boots = start.server(1).boots;
    for mut world in start.at_every_crash_during(World::sync) {
        world.run_until(|world| world.server(1).boots > boots);
        assert!(world.is_on_vswitch(1), "\n{world}");
    }

    let mut start = running();
    start.delete_machine("m-1");
    for mut world in start.at_every_crash_during(World::sync) {
        world.run_for(minutes(12));
        assert_eq!(world.vswitch_members(), [0; 0], "\n{world}");
        assert!(!world.cloud_cluster().annotations().contains_key(annotation::VSWITCH_MEMBERS));
        world.cloud_cluster().assert_all_well();
    }
}

#[test]
fn fifty_machines_cost_at_most_ten_writes_and_an_idle_cluster_none() {
    let mut world = with_hosts(50);
    for number in 1..=50 {
        world.add_machine(&format!("m-{number}"));
        world.run_for(seconds(3));
    }
    world.sync();
    assert!((1..=50).all(|it| world.is_provisioned(&format!("m-{it}")) && world.is_on_vswitch(it)));
    assert!(world.vswitch_writes().len() <= 10, "{:?}", world.vswitch_writes());

    world.journal = Default::default();
    world.restart_operator();
    world.run_for(minutes(60));
    assert_eq!((world.vswitch_writes().len(), world.journal.writes), (0, 0));
    let is_check = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::CheckVSwitch(_)));
    assert!(world.journal.effects.len() <= 13 && world.journal.effects.iter().all(is_check));
}

#[test]
fn members_that_the_user_has_added_stay_even_over_a_move_and_the_deletion_of_the_cluster() {
    let mut world = World::with_vswitch(2);
    [1, 9].into_iter().for_each(|server| world.robot.vswitch.set_member(server, true));
    ["m-1", "m-2"].into_iter().for_each(|machine| world.add_machine(machine));
    world.run_for(minutes(12));
    world.move_at_once();
    world.sync();
    ["m-1", "m-2"].into_iter().for_each(|machine| world.delete_machine(machine));
    delete_cluster(&mut world);
    assert_eq!(world.vswitch_members(), [1, 9]);
    let expected =
        [RobotCall::JoinVSwitch(VSWITCH, vec![2]), RobotCall::LeaveVSwitch(VSWITCH, vec![2])];
    assert_eq!(world.vswitch_writes(), Vec::from_iter(&expected));
}

#[test]
fn a_running_server_that_was_removed_joins_again_and_one_whose_host_is_replaced_stays() {
    let mut world = running();
    world.replace_host("h-1", true);
    world.run_for(minutes(12));
    assert_eq!(world.vswitch_writes().len(), 1);
    world.robot.vswitch.set_member(1, false);
    world.sync();
    assert!(world.is_on_vswitch(1));
}

#[test]
fn a_server_that_robot_refuses_or_fails_waits_in_rescue_and_holds_up_no_other() {
    for (is_refused, words) in [(true, "VLAN_NOT_UNIQUE"), (false, "shows it as failed")] {
        let mut world = with_hosts(6);
        let vswitch = &mut world.robot.vswitch;
        if is_refused { &mut vswitch.refused } else { &mut vswitch.failing }.push(3);
        (1..=6).for_each(|it| add_machine_on(&mut world, &format!("m-{it}"), &format!("h-{it}")));
        world.run_for(minutes(60));
        assert!(
            (1..=6).all(|it| world.is_provisioned(&format!("m-{it}")) == (it != 3)),
            "\n{world}"
        );
        world.host("h-3").assert_not(READY, reason::VSWITCH_FAILED, &[words]);
        world.cloud_cluster().assert_not(
            VSWITCH_READY,
            reason::VSWITCH_FAILED,
            &["Server 3", words],
        );
        assert!(world.server(3).is_in_rescue() && world.vswitch_writes().len() < 20);

        (world.robot.vswitch.refused, world.robot.vswitch.failing) = (Vec::new(), Vec::new());
        world.run_for(minutes(17));
        assert!(world.is_provisioned("m-3"), "\n{world}");
    }
}

#[test]
fn a_missing_vswitch_stops_a_host_before_its_disks_and_a_cancelled_one_is_reported() {
    let mut world = World::with_available_host();
    world.patch_cluster(json!({ "vSwitch": { "id": 4001, "cidrBlock": "10.0.1.0/24" } }));
    world.set_private_address("h-1", "10.0.1.5");
    world.add_machine("m-1");
    world.sync();
    world.host("h-1").assert_not(
        READY,
        reason::VSWITCH_FAILED,
        &["no vSwitch 4001", "not its VLAN"],
    );
    assert!(world.server(1).installs.is_empty());

    world.robot.vswitch.is_cancelled = true;
    world.patch_cluster(json!({ "vSwitch": { "id": VSWITCH } }));
    world.sync();
    assert!(world.is_provisioned("m-1"));
    world.cloud_cluster().assert_not(VSWITCH_READY, reason::VSWITCH_FAILED, &["cancelled"]);
}

#[test]
fn a_deleted_cluster_leaves_its_servers_on_the_vswitch_if_robot_stays_away() {
    let mut world = running();
    let is_leaving = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::LeaveVSwitch(..)));
    world.faults.refuse(is_leaving, Fault::Unavailable("down".into()));
    world.delete_machine("m-1");
    delete_cluster(&mut world);
    assert!(world.warnings("prod").contains(&reason::VSWITCH_FAILED));
}

#[test]
fn robot_refusing_every_server_does_not_spend_the_quota() {
    let mut world = with_hosts(32);
    world.robot.vswitch.refused = (1..=32).collect();
    (1..=32).for_each(|it| world.add_machine(&format!("m-{it}")));
    world.run_for(minutes(60));
    assert!(world.vswitch_writes().len() <= 66, "{}", world.vswitch_writes().len());
}

#[test]
fn a_vswitch_that_stays_in_process_is_reported_on_the_host() {
    let mut world = with_hosts(1);
    world.robot.vswitch.jam(9);
    world.add_machine("m-1");
    world.run_for(minutes(9));
    world.host("h-1").assert_not(READY, reason::WAITING_FOR_VSWITCH, &["add the server"]);
    world.run_for(minutes(3));
    world.host("h-1").assert_not(READY, reason::VSWITCH_FAILED, &["Refresh it in Robot"]);
}

#[test]
fn a_server_that_another_cluster_has_taken_over_is_not_removed() {
    let mut world = running();
    world.add_cluster("other", ACCOUNT);
    world.patch::<HetznerCluster>("other", json!({ "spec": { "vSwitch": vswitch_spec() } }));
    world.annotate::<HetznerCluster>("other", annotation::VSWITCH_MEMBERS, Some("1"));
    world.sync();
    world.replace_host("h-1", true);
    world.sync();
    assert_eq!(world.vswitch_writes().len(), 1);
}

#[test]
fn a_server_whose_machine_is_missing_stays_until_its_host_is_released() {
    let mut world = running();
    world.force_delete::<BareMetalMachine>("m-1");
    world.run_for(minutes(12));
    world.host("h-1").assert_not(READY, reason::MACHINE_NOT_FOUND, &[]);
    assert!(world.is_on_vswitch(1));

    world.patch::<Host>("h-1", json!({ "spec": { "consumerRef": null } }));
    world.run_for(minutes(12));
    assert_eq!(world.vswitch_members(), [0; 0]);
}

#[test]
fn a_system_that_was_installed_for_another_vlan_or_vswitch_never_boots() {
    let changes: [fn(&mut World); 3] = [
        |world| world.robot.vswitch.vlan = Some(4002),
        |world| world.patch_cluster(json!({ "vSwitch": { "id": VSWITCH + 1 } })),
        |world| world.patch_cluster(json!({ "vSwitch": null })),
    ];
    for change in changes {
        let mut world = with_hosts(1);
        world.robot.vswitch.refused.push(1);
        world.add_machine("m-1");
        world.run_for(minutes(15));
        change(&mut world);
        world.robot.vswitch.refused.clear();
        world.run_for(minutes(20));
        world.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["VLAN ID has changed"]);
        assert!(world.server(1).is_in_rescue());
    }
}

#[test]
fn a_change_that_robot_keeps_turning_down_is_reported() {
    for fault in [Fault::Conflict, Fault::ServerNotFound] {
        let mut world = running();
        world.settings.poll_interval = seconds(2);
        let is_leaving = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::LeaveVSwitch(..)));
        world.faults.refuse(is_leaving, fault);
        world.delete_machine("m-1");
        world.run_for(minutes(20));
        world.cloud_cluster().assert_not(VSWITCH_READY, reason::VSWITCH_FAILED, &["turns every"]);

        world.faults.clear();
        world.run_for(minutes(5));
        world.cloud_cluster().assert_all_well();
    }
}

#[test]
fn a_server_that_the_user_adds_after_robot_has_turned_the_operator_down_stays() {
    let mut world = with_hosts(1);
    let is_joining = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::JoinVSwitch(..)));
    world.faults.refuse(is_joining, Fault::Conflict);
    world.add_machine("m-1");
    world.run_for(minutes(5));
    world.robot.vswitch.set_member(1, true);
    world.run_for(minutes(12));
    assert!(world.is_provisioned("m-1"));

    world.delete_machine("m-1");
    world.run_for(minutes(20));
    assert_eq!(world.vswitch_members(), [1]);
}
