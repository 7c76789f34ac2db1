//! The Cloud API accepts a call, but one of the call's asynchronous actions fails later.

use super::prelude::*;
use crate::world::actions::ACTION_ERROR;

fn new_machine(spec: Value, failing_command: &'static str) -> World {
    let mut world = World::with_cloud_cluster(json!({}));
    world.project.failing_commands.push(failing_command);
    world.add_cloud_machine("c-1", spec);
    world
}

/// Runs until the condition shows the action's error. The message alternates between that error and
/// the next attempt.
#[track_caller]
fn await_error<K: crate::world::api::Object>(world: &mut World, name: &str, type_: &str) {
    world.run_until(|world| {
        world.get::<K>(name).condition(type_).is_some_and(|it| it.message.contains(ACTION_ERROR))
    });
}

#[test]
fn a_new_machine_shows_the_error_until_it_is_repaired() {
    for (spec, failing_command) in [
        (json!({}), "attach_to_network"),
        (json!({}), "start_server"),
        (with_image_url(), "attach_to_network"),
        (with_image_url(), "enable_rescue"),
        (with_image_url(), "start_server"),
    ] {
        let mut world = new_machine(spec, failing_command);
        world.run_for(minutes(60));
        await_error::<CloudMachine>(&mut world, "c-1", READY);
        assert!(world.get::<Machine>("c-1").spec.provider_id.is_none(), "{failing_command}");
        assert!(world.cloud_changes().len() < 45, "{failing_command}");

        world.project.failing_commands.clear();
        world.run_for(minutes(15));
        world.get::<CloudMachine>("c-1").assert_all_well();
        assert_eq!(
            (world.cloud_server("c-1").private_ips.len(), world.project.orders.len()),
            (1, 1)
        );
        world.assert_only_reads();
    }
}

#[test]
fn no_crash_lets_a_server_pass_without_its_network() {
    for mut world in new_machine(json!({}), "attach_to_network").at_every_crash_during(World::sync)
    {
        world.sync();
        assert!(!world.get::<CloudMachine>("c-1").is(READY));
    }
}

#[test]
fn a_control_plane_becomes_a_target_only_inside_the_network() {
    let mut world = new_machine(json!({}), "attach_to_network");
    world.join_control_plane("c-1");
    world.sync();
    assert_eq!(world.targets(), NONE);

    world.project.failing_commands.clear();
    world.sync();
    assert_eq!(world.targets(), ["c-1"]);
}

#[test]
fn a_running_server_is_put_back_into_the_network_and_stays_ready() {
    let mut world = World::with_cloud_machine();
    world.cloud_server("c-1").private_ips.clear();
    world.project.failing_commands.push("attach_to_network");
    await_error::<CloudMachine>(&mut world, "c-1", NETWORK_READY);
    assert!(world.get::<CloudMachine>("c-1").is(READY));

    world.project.failing_commands.clear();
    world.sync();
    assert_eq!(world.cloud_server("c-1").private_ips.len(), 1);
    assert_eq!(world.get::<CloudMachine>("c-1").condition(NETWORK_READY), None);
}

#[test]
fn a_failed_creation_fails_the_machine_across_a_restart_and_its_successors_back_off() {
    for spec in [json!({}), with_image_url()] {
        let mut world = World::with_cloud_cluster(json!({}));
        world.project.failing_commands.push("create_server");
        for name in ["c-1", "c-2"] {
            world.add_cloud_machine(name, spec.clone());
            world.run_for(seconds(0));
            world.stop_operator_for(minutes(1));
            world.run_for(seconds(1));
            let machine = world.get::<CloudMachine>(name);
            machine.assert_not(READY, reason::CREATION_FAILED, &[ACTION_ERROR]);
            assert!(world.machine_annotation(name, annotation::REMEDIATE_MACHINE).is_some());
        }
        world.add_cloud_machine("c-3", spec);
        world.run_for(seconds(1));
        world.get::<CloudMachine>("c-3").assert_not(READY, reason::INSTALL_BACK_OFF, &[]);
    }
}

#[test]
fn each_part_of_a_cluster_shows_the_error_until_it_is_repaired() {
    for (failing_command, part) in [
        ("create_load_balancer", LOAD_BALANCER_READY),
        ("add_service", LOAD_BALANCER_READY),
        ("add_subnet", NETWORK_READY),
        ("create_server", BASTION_READY),
        ("start_server", BASTION_READY),
        ("attach_to_network", BASTION_READY),
    ] {
        let bastion = json!({ "bastion": { "allowedCIDRs": ["::/0"] } });
        let mut world = World::with_new_cloud_cluster(bastion);
        world.project.failing_commands.push(failing_command);
        world.run_for(seconds(0));
        world.restart_operator();
        await_error::<HetznerCluster>(&mut world, "prod", part);

        world.project.failing_commands.clear();
        world.run_for(minutes(15));
        world.cloud_cluster().assert_all_well();
        assert_eq!(world.cloud_server("prod-bastion").private_ips.len(), 1, "{failing_command}");
        let endpoint = json!(world.cloud_cluster().spec.control_plane_endpoint);
        assert_eq!(endpoint["host"], json!(world.project.balancer().ipv4));
    }
}

#[test]
fn a_deletion_that_fails_keeps_its_object_and_is_repeated() {
    let mut world = World::with_cloud_machine();
    world.project.failing_commands = vec!["delete_server", "delete_load_balancer"];
    world.delete_machine("c-1");
    world.delete::<HetznerCluster>("prod");
    await_error::<CloudMachine>(&mut world, "c-1", READY);

    world.project.failing_commands.remove(0);
    await_error::<HetznerCluster>(&mut world, "prod", READY);

    world.project.failing_commands.clear();
    world.sync();
    assert!(world.project.names().is_empty() && !world.exists::<HetznerCluster>("prod"));
}

#[test]
fn a_reboot_that_fails_is_shown_and_counts_only_the_second_time() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.project.failing_commands.push("reboot_server");
    world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_until(|world| !power_actions(world).is_empty());
    world.restart_operator();
    await_error::<CloudRemediation>(&mut world, "c-1", REBOOT_SENT);

    let mut lasting = world.clone();
    lasting.run_past_remediation();
    assert_eq!((power_actions(&lasting).len(), lasting.exists::<Machine>("c-1")), (2, false));

    world.project.failing_commands.clear();
    world.run_past_remediation();
    world.get::<CloudMachine>("c-1").assert_all_well();
}
