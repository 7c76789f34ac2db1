//! Remediation of cloud machines.

use super::prelude::*;

fn watched(reboots: i32) -> World {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(reboots, json!({})));
    world
}

#[test]
fn the_power_action_suits_the_fault_and_a_recovered_machine_is_kept() {
    let stop = |world: &mut World| world.set_server_status(world.cloud_id("c-1").unwrap(), "off");
    let hang = |world: &mut World| {
        let server = world.server_mut(world.cloud_id("c-1").unwrap() as u32);
        server.flaws.ignores_reboot = true;
        server.panic();
    };
    let faults: [(InjectFault, i32, &[Power]); 4] = [
        (
            |world| world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Reboot),
            1,
            &[Power::Reboot],
        ),
        (stop, 1, &[Power::On]),
        (hang, 1, &[Power::Reset]),
        (hang, 2, &[Power::Reboot, Power::Reset]),
    ];
    for (fault, reboots, expected) in faults {
        let mut world = watched(reboots);
        fault(&mut world);
        world.run_past_remediation();

        assert_eq!(power_actions(&world), expected);
        world.get::<CloudMachine>("c-1").assert_all_well();
        assert!(!world.exists::<CloudRemediation>("c-1"));
    }
}

#[test]
fn a_machine_that_stays_unhealthy_is_replaced_and_no_crash_adds_a_reboot() {
    let mut world = watched(2);
    world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Nothing);
    for mut world in world.at_every_crash_during(|world| world.run_for(minutes(20))) {
        world.run_for(minutes(25));
        assert!(power_actions(&world).len() <= 2);
        assert!(world.project.servers.is_empty() && !world.exists::<Machine>("c-1"));
        assert!(world.journal.events.iter().all(|(_, it)| it.reason != reason::HOST_REUSED));
    }
}

#[test]
fn a_second_fault_within_the_cooldown_gets_no_reboot() {
    let mut world = watched(2);
    for _ in 0..2 {
        world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
        world.run_for(minutes(15));
    }

    assert_eq!(power_actions(&world), [Power::Reboot]);
    assert!(!world.exists::<Machine>("c-1"));
}

#[test]
fn a_server_that_is_gone_is_replaced_without_a_reboot() {
    let mut world = watched(2);
    world.set_server_status(world.cloud_id("c-1").unwrap(), "gone");
    world.run_past_remediation();

    assert_eq!(power_actions(&world), []);
    assert!(!world.exists::<Machine>("c-1"));
}

#[test]
fn no_fault_of_the_api_or_the_token_costs_a_machine() {
    let faults: [InjectFault; 2] =
        [|world| world.faults.refuse(is_cloud, outage()), |world| world.set_token(OTHER_TOKEN)];
    for fault in faults {
        let mut world = watched(1);
        fault(&mut world);
        world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
        world.run_past_remediation();

        world.faults.clear();
        world.set_token(TOKEN);
        world.run_past_remediation();
        world.get::<CloudMachine>("c-1").assert_all_well();
    }
}

#[test]
fn control_planes_are_rebooted_one_at_a_time() {
    let mut world = watched(1);
    world.join_control_plane("c-1");
    world.add_cloud_control_plane("c-2");
    world.sync();
    for name in ["c-1", "c-2"] {
        world.break_node(name, NodeFault::RuntimeStopped, FixedBy::Reboot);
    }
    world.run_until(|world| !power_actions(world).is_empty());
    world.run_for(minutes(1));
    assert_eq!(power_actions(&world).len(), 1);

    world.run_past_remediation();
    assert_eq!(power_actions(&world).len(), 2);
}
