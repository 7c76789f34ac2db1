//! Booting the rescue system and reading the hardware.

use ironherd_api::remote::RemoteError;

use crate::prelude::*;

#[test]
fn a_bare_server_id_is_inspected_with_one_reset() {
    let mut world = World::with_cluster();
    world.add_host("h-1", 1);
    world.settle();

    let status = world.status("h-1");
    assert_eq!(status.hardware_details.as_ref(), Some(&world.server(1).hardware));
    assert_eq!(status.ipv4.unwrap(), "203.0.113.1");
    assert_eq!(status.ipv6.unwrap(), "2001:db8:0:1::2");
    assert!(world.host("h-1").is(HARDWARE_INSPECTED));
    assert_eq!(world.server(1).resets, [ResetType::Software]);
    assert!(world.server(1).is_in_rescue());
    world.assert_at_rest();
}

#[test]
fn the_annotation_has_a_swapped_disk_read_and_is_then_removed() {
    let mut world = World::with_available_host();
    world.server_mut(1).hardware.storage[0] = disk("nvme0n1", "eui.00aa000000000009", "NEW09", 512);
    world.request_inspection("h-1");
    world.settle();

    let host = world.host("h-1");
    host.assert_not(ROOT_DEVICE_HINTS_VALIDATED, reason::HINTS_INVALID, &[OS_WWN, "NEW09"]);
    assert!(!host.annotations().contains_key(annotation::INSPECT));
    assert_eq!(world.server(1).boots, 2);
    world.assert_state("h-1", State::Invalid);
}

#[test]
fn blank_wwns_just_after_the_boot_are_never_stored() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.slow_udev = seconds(25);
    world.run_until(|world| world.status("h-1").hardware_details.is_some());

    assert_eq!(world.status("h-1").hardware_details.unwrap(), world.server(1).hardware);
    assert!(world.warnings("h-1").is_empty());
}

#[test]
fn a_disk_that_has_no_wwn_is_waited_for_only_once() {
    let mut world = World::with_new_host();
    world.server_mut(1).hardware.storage[1].wwn.clear();
    world.settle();
    world.assert_state("h-1", State::Available);

    world.add_machine("m-1");
    world.run_for(seconds(0));
    world.assert_state("h-1", State::ImageInstalling);
}

#[test]
fn a_slow_boot_gets_one_reset_across_a_restart() {
    let mut world = World::with_new_host();
    world.server_mut(1).boot_time = seconds(400);
    world.run_for(seconds(200));
    let wait = world.status("h-1").wait.unwrap();
    world.stop_operator_for(seconds(30));
    world.run_for(seconds(30));
    assert_eq!(world.status("h-1").wait.unwrap(), wait);

    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn a_deadline_that_passes_while_the_operator_is_down_costs_no_reset() {
    let mut world = World::with_new_host();
    world.run_until(|world| world.server(1).boots == 1);
    world.stop_operator_for(minutes(120));
    world.settle();

    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn the_boot_deadline_can_be_raised() {
    let mut world = World::with_new_host();
    world.settings.boot_timeout = minutes(20);
    world.server_mut(1).boot_time = minutes(15);
    world.settle();

    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn a_server_that_boots_its_old_system_is_armed_and_reset_again() {
    for accepts_any_key in [false, true] {
        let mut world = World::with_new_host();
        world.server_mut(1).flaws.missed_network_boots = 1;
        world.server_mut(1).flaws.accepts_any_key = accepts_any_key;
        world.run_for(minutes(9));
        let is_greeting = |effect: &&Effect| matches!(effect, Effect::Ssh(SshCall::Greet(_)));
        let mut ssh = world.journal.effects.iter().filter(|it| matches!(it, Effect::Ssh(_)));
        assert!(ssh.all(|effect| is_greeting(&effect)), "a command ran in the old system");

        world.settle();
        world.assert_state("h-1", State::Available);
        assert_eq!(world.server(1).resets, [ResetType::Software, ResetType::Hardware]);
    }
}

#[test]
fn a_server_that_never_reaches_rescue_gets_three_resets_until_the_next_request() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.missed_network_boots = 3;
    world.request_inspection("h-1");
    world.settle();

    let words = ["3 resets", "booted from its disks", annotation::INSPECT];
    world.host("h-1").assert_not(HARDWARE_INSPECTED, reason::RESCUE_NOT_REACHED, &words);
    world.assert_state("h-1", State::Invalid);
    world.assert_at_rest();
    world.lose_all_status();
    world.settle();
    assert_eq!(world.server(1).resets.len(), 3);

    world.request_inspection("h-1");
    world.settle();
    world.host("h-1").assert_all_well();
}

#[test]
fn a_host_key_that_robot_has_not_recorded_is_never_trusted() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.impostor = true;
    world.settle();

    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &["host key"]);
    assert_eq!(world.status("h-1").hardware_details, None);
}

#[test]
fn where_robot_records_no_host_key_the_first_one_is_pinned() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.unrecorded_host_keys = true;
    world.run_for(minutes(1));

    world.assert_state("h-1", State::Available);
}

#[test]
fn hardware_that_cannot_be_read_ends_in_a_condition() {
    let mut world = World::with_new_host();
    let failure = Fault::Remote(RemoteError::Failed("lsblk is missing".into()));
    world.faults.refuse(|effect| matches!(effect, Effect::Ssh(SshCall::Inspect(_))), failure);
    world.settle();

    world.host("h-1").assert_not(READY, reason::INSPECTION_FAILED, &["lsblk is missing"]);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn the_reset_is_one_that_the_server_offers_and_that_starts_it() {
    use ResetType::{Hardware, Power, Software};
    let cases = [
        (vec![Power, Hardware], false, Hardware),
        (vec![Hardware, Software], false, Software),
        (vec![Software, Hardware, Power], true, Power),
    ];
    for (offered, is_off, chosen) in cases {
        let mut world = World::with_new_host();
        world.server_mut(1).reset_types = offered;
        if is_off {
            world.server_mut(1).power_off();
        }
        world.settle();

        assert_eq!(world.server(1).resets, [chosen]);
        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn the_power_button_of_a_running_server_is_never_pressed() {
    let mut world = World::with_new_host();
    world.server_mut(1).reset_types = vec![ResetType::Power];
    world.settle();

    world.host("h-1").assert_not(READY, reason::NO_RESET, &[]);
    assert_eq!(world.server(1).resets, []);
    world.assert_untouched(1);
}

#[test]
fn a_server_without_ipv4_is_refused_before_any_reboot() {
    let mut world = World::with_new_host();
    world.server_mut(1).ipv4 = None;
    world.server_mut(1).ipv6_net = None;
    world.settle();

    world.host("h-1").assert_not(READY, reason::NO_ADDRESS, &["IPv4", "not rebooted"]);
    world.assert_untouched(1);
    world.assert_at_rest();
}

#[test]
fn waiting_for_quota_leaves_nothing_armed_and_uses_up_no_try() {
    let mut world = World::with_new_host();
    world.robot.quota_spent_until = Some(world.now + minutes(50));
    world.run_for(minutes(49));
    world.host("h-1").assert_not(READY, reason::WAITING_FOR_QUOTA, &["00:50:00"]);
    world.assert_untouched(1);

    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets, [ResetType::Software]);
}

#[test]
fn a_reset_that_is_throttled_after_its_reservation_is_not_repeated_at_once() {
    let mut world = World::with_new_host();
    let is_reset = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Throttled(world.now + minutes(50)));
    world.run_for(minutes(49));
    let tries = world.journal.effects.iter().filter(|effect| is_reset(effect)).count();
    assert_eq!(tries, 1);
    world.assert_untouched(1);

    world.faults.clear();
    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets, [ResetType::Software]);
}

#[test]
fn resets_that_robot_refuses_are_bounded_and_the_refusal_is_quoted() {
    let mut world = World::with_new_host();
    let is_reset = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Refused("RESET_MANUAL_ACTIVE".into()));
    world.settle();

    assert_eq!(world.journal.effects.iter().filter(|effect| is_reset(effect)).count(), 3);
    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &[]);
    let mut events = world.journal.events.iter();
    assert!(events.any(|(_, event)| event.message.contains("RESET_MANUAL_ACTIVE")));
    world.assert_untouched(1);
}

#[test]
fn a_rescue_system_that_robot_will_not_arm_ends_in_a_condition() {
    let mut world = World::with_new_host();
    let arming = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::ArmRescue(..)));
    world.faults.refuse(arming, Fault::Refused("BOOT_ACTIVATION_FAILED".into()));
    world.settle();

    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &["BOOT_ACTIVATION_FAILED"]);
    assert!(world.kept_keys().is_empty());
    world.assert_untouched(1);
}
