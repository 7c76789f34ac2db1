//! Machines that cannot be remediated yet must not block the remediation of others.

use ironherd_api::remote::CloudInit;

use super::*;

/// `a-waiting` has had no host for far longer than the start-up timeout.
fn with_waiting_machine() -> World {
    let mut world = World::with_health_check(by_cause(2));
    world.health_check().has_fixed_order = true;
    world.add_machine("a-waiting");
    world.run_past_remediation();
    world
}

#[test]
fn a_machine_that_waits_for_a_host_is_not_replaced_and_joins_once_there_is_one() {
    let mut world = with_waiting_machine();
    world.machine("a-waiting").assert_not(READY, reason::NO_HOST_AVAILABLE, &[]);
    world.get::<Remediation>("a-waiting").assert_not(READY, reason::WAITING_FOR_PROVISIONING, &[]);

    world.add_pool([2]);
    world.run_past_remediation();
    world.machine("a-waiting").assert_all_well();
    assert_eq!(world.machine_annotation("a-waiting", annotation::SKIP_REMEDIATION), None);
    assert!(!world.exists::<Remediation>("a-waiting") && world.journal.reboots.is_empty());
}

#[test]
fn a_waiting_machine_does_not_block_the_health_check_of_other_machines() {
    let mut world = with_waiting_machine();
    world.health_check().max_unhealthy = 1;
    world.server_mut(1).panic();
    assert_ends(&mut world, &[RESET], RemediationResult::Kept);
}

#[test]
fn a_user_can_still_have_a_waiting_machine_replaced() {
    let mut world = with_waiting_machine();
    world.annotate::<Machine>("a-waiting", annotation::REMEDIATE_MACHINE, Some(""));
    world.run_until(|world| !world.exists::<Machine>("a-waiting"));
    let mut reasons = world.journal.events.iter().map(|(_, event)| &*event.reason);
    assert!(reasons.any(|reason| reason == reason::MACHINE_REPLACED));
}

#[test]
fn a_machine_whose_spec_is_wrong_is_replaced_since_its_template_may_be_corrected() {
    let mut world = World::with_health_check(by_cause(2));
    world.add_machine_with("wrong", json!({ "sshSpec": { "portAfterInstallImage": 0 } }));
    world.add_machine("no-data");
    world.patch::<Machine>(
        "no-data",
        json!({ "spec": { "bootstrap": { "dataSecretName": null } } }),
    );
    world.run_until(|world| {
        !world.exists::<Machine>("wrong") && !world.exists::<Machine>("no-data")
    });
}

#[test]
fn a_machine_that_skips_remediation_gets_its_health_check_condition_back_after_a_move() {
    let mut world = World::with_health_check(by_cause(2));
    world.health_check().max_unhealthy = 0;
    world.add_machine("waiting");
    world.run_past_remediation();
    assert!(world.machine_annotation("waiting", annotation::SKIP_REMEDIATION).is_some());
    world.move_at_once();
    world.run_for(minutes(11));
    assert!(world.get::<Machine>("waiting").condition("HealthCheckSucceeded").is_some());
}

/// A world with `running` healthy machines, and `failing` new ones whose first boot will fail.
fn scaled_up_with_a_typo(running: u32, failing: u32) -> World {
    let mut world = World::with_nodes(0, running);
    world.add_health_check(by_cause(2)).max_unhealthy_percent = 40;
    world.add_pool(running + 1..=running + failing);
    world.run_for(minutes(5));
    for number in running + 1..=running + failing {
        world.server_mut(number).flaws.cloud_init = Some((CloudInit::Failed, false));
        world.add_machine(&format!("broken-{number}"));
    }
    world
}

#[test]
fn failed_installs_step_aside_for_a_repair_and_are_then_replaced_one_at_a_time() {
    let mut world = scaled_up_with_a_typo(3, 3);
    world.server_mut(1).panic();
    assert_ends(&mut world, &[RESET], RemediationResult::Kept);
    assert_eq!(world.api.list::<Machine>().len(), 3, "{world}");
    let cluster = world.get::<HetznerCluster>("prod");
    assert_eq!(cluster.status.as_ref().unwrap().failing_templates[0].failures, 3);
}

#[test]
fn a_failed_install_that_the_threshold_keeps_from_being_replaced_says_so() {
    let mut world = scaled_up_with_a_typo(1, 2);
    world.run_past_remediation();
    for name in ["broken-2", "broken-3"] {
        world.machine(name).assert_not(READY, reason::FIRST_BOOT_FAILED, &["over its threshold"]);
    }
}

#[test]
fn a_reset_that_cannot_be_sent_does_not_hold_the_control_planes_turn() {
    let mut world = World::with_nodes(0, 2);
    world.add_health_check(by_cause(2));
    ["m-1", "m-2"].into_iter().for_each(|name| world.join_control_plane(name));
    let is_reset = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Unavailable("maintenance".into()));
    world.server_mut(1).panic();
    world.run_for(minutes(1));
    world.break_node("m-2", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.run_for(minutes(12));
    assert_eq!(world.reboots("m-2"), [RebootMethod::Ssh]);
}

#[test]
fn repairs_and_control_planes_are_served_first_when_resets_are_scarce() {
    use ironherd_core::effect::Urgency;
    let urgencies = |world: &mut World| {
        let mut asked: Vec<_> = (world.journal.effects.drain(..))
            .filter_map(|effect| match effect {
                Effect::Robot(_, RobotCall::ReserveReset(_, urgency)) => Some(urgency),
                _ => None,
            })
            .collect();
        asked.dedup();
        asked
    };
    let mut worker = World::with_health_check(by_cause(1));
    let mut control_plane = worker.clone();
    control_plane.join_control_plane("m-1");
    for (world, expected) in [
        (&mut worker, &[Urgency::Machine, Urgency::Provisioning][..]),
        (&mut control_plane, &[Urgency::ControlPlane]),
    ] {
        urgencies(world);
        world.server_mut(1).flaws.dead = true;
        world.run_until(|world| world.server(1).resets.len() == 3);
        assert_eq!(urgencies(world), expected);
    }
}
