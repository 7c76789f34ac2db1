//! How a remediation reboots a server, and that it never exceeds `retryLimit`.

use ironherd_api::remote::RemoteError;
use ironherd_core::{Next, Observed, remediation};

use super::*;

fn is_reset(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(_, RobotCall::Reset(..)))
}

#[test]
fn reboots_are_a_timeout_apart_and_the_last_gets_its_time() {
    let mut world = with_node_fault(by_cause(3), NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_until(|world| world.get::<Machine>("m-1").condition("OwnerRemediated").is_some());
    let times: Vec<_> = world.journal.reboots.iter().map(|it| it.at).chain([world.now]).collect();
    let gaps: Vec<_> = times.windows(2).map(|it| it[0].duration_until(it[1]).as_mins()).collect();
    assert_eq!(gaps, [5, 5, 5]);
    world.get::<Machine>("m-1").assert_not("OwnerRemediated", "WaitingForRemediation", &[]);
}

#[test]
fn a_node_that_returns_late_in_the_timeout_keeps_its_machine() {
    let mut world = with_node_fault(always_retire(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.server_mut(1).boot_time = seconds(200);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
    assert!(world.machine("m-1").status.as_ref().unwrap().last_remediated_at.is_some());
    assert_eq!(world.warnings("m-1"), [""; 0]);
}

#[test]
fn a_system_that_ignores_the_command_is_reset_next() {
    let mut world = with_node_fault(by_cause(2), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.server_mut(1).flaws.ignores_reboot = true;
    assert_ends(&mut world, &[RebootMethod::Ssh, RESET], RemediationResult::Kept);
}

#[test]
fn a_server_that_refuses_our_key_is_reset() {
    let mut world = with_node_fault(by_cause(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.set_os_key(2);
    assert_ends(&mut world, &[RESET], RemediationResult::Kept);
}

#[test]
fn trouble_with_robot_does_not_stop_a_reboot_over_ssh() {
    for (account, password) in [(ACCOUNT, "wrong"), ("other", PASSWORD)] {
        for node_fault in [BAD_DISKS, NodeFault::RuntimeStopped] {
            let mut world = with_node_fault(always_retire(1), node_fault, FixedBy::Reboot);
            world.set_login("prod", account, password);
            assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
        }
    }
}

#[test]
fn a_reset_that_was_not_sent_is_not_counted() {
    let mut world = World::with_health_check(always_retire(1));
    world.server_mut(1).panic();
    let mut throttled = world.clone();
    throttled.robot.quota_spent_until = Some(world.now + minutes(30));
    assert_ends(&mut throttled, &[RESET], RemediationResult::Kept);

    world.faults.refuse(is_reset, Fault::Unavailable("maintenance".into()));
    world.api.max_lag = seconds(5);
    world.run_past_remediation();
    let tries = world.journal.effects.iter().filter(|effect| is_reset(effect)).count();
    assert!(tries < 45, "{tries} tries in 45 minutes");
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_CRASHED]);
    world.faults.clear();
    assert_ends(&mut world, &[RESET], RemediationResult::Kept);
}

#[test]
fn the_node_is_read_again_before_each_reboot_and_before_giving_up() {
    let mut start = with_node_fault(always_retire(2), NodeFault::RuntimeStopped, FixedBy::Nothing);
    start.health_check().is_stuck = true;
    let mut baseline = start.clone();
    baseline.run_past_remediation();
    let moments: Vec<_> = baseline.journal.reboots.iter().map(|reboot| reboot.at).collect();
    for (sent, moment) in [moments[0], moments[1], moments[1] + minutes(5)].into_iter().enumerate()
    {
        let mut world = start.clone();
        world.run_until(|world| world.now >= moment);
        world.faults.one_shot_hook =
            Some((|world| world.request("m-1").trigger.is_some(), |world| world.fix_node("m-1")));
        world.run_past_remediation();
        assert_eq!(world.reboots("m-1").len(), sent);
        assert!(world.exists::<Machine>("m-1") && !world.is_retired("h-1"), "{world}");
    }

    let pairs = baseline.journal.effects.windows(2);
    let reboots = pairs.filter(|it| matches!(it[1], Effect::Ssh(SshCall::RebootSystem(..))));
    // Skips the last reboot, which belongs to the host's release.
    for pair in reboots.take(moments.len()) {
        assert!(matches!(pair[0], Effect::Workload(..)), "{pair:?}");
    }
}

/// A machine that no reboot fixes. Its remediation will try one reboot over SSH and one reset.
fn unfixable() -> World {
    let mut world = with_node_fault(by_cause(2), BAD_DISKS, FixedBy::Nothing);
    world.run_until(is_requested);
    world.server_mut(1).flaws.ignores_reboot = true;
    world
}

fn await_deletion(world: &mut World) {
    world.run_until(|world| !world.exists::<Machine>("m-1"));
}

#[test]
fn a_crash_at_any_point_adds_no_reboot_and_loses_no_retirement() {
    for mut snapshot in unfixable().at_every_crash_during(await_deletion) {
        await_deletion(&mut snapshot);
        assert!((1..=2).contains(&snapshot.reboots("m-1").len()), "{snapshot}");
        assert!(snapshot.is_retired("h-1"), "{snapshot}");
    }
}

#[test]
fn a_lost_reply_adds_no_reboot() {
    let (start, mut baseline) = (unfixable(), unfixable());
    await_deletion(&mut baseline);
    let effects = baseline.journal.effects.iter().enumerate().skip(start.journal.effects.len());
    for (number, _) in effects.filter(|(_, effect)| !effect.only_reads()) {
        for loss in [RemoteError::Unreachable, RemoteError::Failed("no exit status".into())] {
            let mut world = start.clone();
            (world.faults.lost_reply, world.faults.ssh_loss) = (Some(number), Some(loss));
            await_deletion(&mut world);
            assert_eq!(world.reboots("m-1"), [RebootMethod::Ssh, RESET]);
            assert!(world.is_retired("h-1"), "{world}");
        }
    }
}

#[test]
fn stale_objects_add_no_reboot() {
    let start = unfixable();
    for lag in [1, 3, 8, 20, 40] {
        let mut world = start.clone();
        world.api.max_lag = seconds(lag);
        assert_ends(&mut world, &[RebootMethod::Ssh, RESET], RemediationResult::Retired);
    }
}

#[test]
fn a_request_whose_machine_is_not_seen_does_nothing() {
    let world = unfixable();
    let request = world.get::<Remediation>("m-1");
    let step = remediation::step(&request, &Observed::default(), &world.settings, world.now);
    assert_eq!(step.next, Next::Idle);
    step.object.assert_not(READY, reason::WAITING_FOR_OWNER, &[]);
}
