//! How a server is rebooted, and that it never is once too often.

use ironherd_api::remote::RemoteError;
use ironherd_core::{Next, Observed, remediation};

use super::*;

fn is_reset(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(_, RobotCall::Reset(..)))
}

#[test]
fn reboots_are_a_timeout_apart_and_the_last_gets_its_time() {
    let mut world = ill(by_cause(3), Ailment::Silent, Cure::None);
    world.run_until(|world| world.get::<Owner>("m-1").condition("OwnerRemediated").is_some());
    let times: Vec<_> = world.journal.reboots.iter().map(|it| it.at).chain([world.now]).collect();
    let gaps: Vec<_> = times.windows(2).map(|it| it[0].duration_until(it[1]).as_mins()).collect();
    assert_eq!(gaps, [5, 5, 5]);
    world.get::<Owner>("m-1").assert_not("OwnerRemediated", "WaitingForRemediation", &[]);
}

#[test]
fn a_node_that_returns_late_in_the_timeout_keeps_its_machine() {
    let mut world = ill(always_retire(1), Ailment::RuntimeStopped, Cure::Reboot);
    world.server_mut(1).boot_time = seconds(200);
    assert_ends(&mut world, &[Means::Ssh], Fate::Kept);
    assert!(world.machine("m-1").status.as_ref().unwrap().last_remediated_at.is_some());
    assert_eq!(world.warnings("m-1"), [""; 0]);
}

#[test]
fn a_system_that_ignores_the_command_is_reset_next() {
    let mut world = ill(by_cause(2), Ailment::RuntimeStopped, Cure::Reboot);
    world.server_mut(1).flaws.ignores_reboot = true;
    assert_ends(&mut world, &[Means::Ssh, RESET], Fate::Kept);
}

#[test]
fn a_server_that_refuses_our_key_is_reset() {
    let mut world = ill(by_cause(1), Ailment::RuntimeStopped, Cure::Reboot);
    world.set_os_key(2);
    assert_ends(&mut world, &[RESET], Fate::Kept);
}

#[test]
fn trouble_with_robot_does_not_stop_a_reboot_over_ssh() {
    for (account, password) in [(ACCOUNT, "wrong"), ("other", PASSWORD)] {
        for ailment in [BAD_DISKS, Ailment::RuntimeStopped] {
            let mut world = ill(always_retire(1), ailment, Cure::Reboot);
            world.set_login("prod", account, password);
            assert_ends(&mut world, &[Means::Ssh], Fate::Kept);
        }
    }
}

#[test]
fn a_reset_that_was_not_sent_is_not_counted() {
    let mut world = World::with_health_check(always_retire(1));
    world.server_mut(1).panic();
    let mut throttled = world.clone();
    throttled.robot.quota_spent_until = Some(world.now + minutes(30));
    assert_ends(&mut throttled, &[RESET], Fate::Kept);

    world.faults.refuse(is_reset, Fault::Unavailable("maintenance".into()));
    world.api.max_lag = seconds(5);
    world.run_out();
    let tries = world.journal.effects.iter().filter(|effect| is_reset(effect)).count();
    assert!(tries < 45, "{tries} tries in 45 minutes");
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_CRASHED]);
    world.faults.clear();
    assert_ends(&mut world, &[RESET], Fate::Kept);
}

#[test]
fn the_node_gets_a_last_look_before_each_reboot_and_before_giving_up() {
    let mut start = ill(always_retire(2), Ailment::RuntimeStopped, Cure::None);
    start.health_check().is_stuck = true;
    let mut story = start.clone();
    story.run_out();
    let moments: Vec<_> = story.journal.reboots.iter().map(|reboot| reboot.at).collect();
    for (sent, moment) in [moments[0], moments[1], moments[1] + minutes(5)].into_iter().enumerate()
    {
        let mut world = start.clone();
        world.run_until(|world| world.now >= moment);
        world.faults.ambush =
            Some((|world| world.request("m-1").trigger.is_some(), |world| world.cure("m-1")));
        world.run_out();
        assert_eq!(world.reboots("m-1").len(), sent);
        assert!(world.exists::<Owner>("m-1") && !world.is_retired("h-1"), "{world}");
    }

    let pairs = story.journal.effects.windows(2);
    let reboots = pairs.filter(|it| matches!(it[1], Effect::Ssh(SshCall::RebootSystem(..))));
    // The one after these belongs to the release.
    for pair in reboots.take(moments.len()) {
        assert!(matches!(pair[0], Effect::Workload(..)), "{pair:?}");
    }
}

/// A machine that no reboot heals, with one reboot over SSH and one reset ahead of it.
fn doomed() -> World {
    let mut world = ill(by_cause(2), BAD_DISKS, Cure::None);
    world.run_until(is_requested);
    world.server_mut(1).flaws.ignores_reboot = true;
    world
}

fn await_deletion(world: &mut World) {
    world.run_until(|world| !world.exists::<Owner>("m-1"));
}

#[test]
fn a_crash_at_any_point_adds_no_reboot_and_loses_no_retirement() {
    for mut wreck in doomed().at_every_crash_during(await_deletion) {
        await_deletion(&mut wreck);
        assert!((1..=2).contains(&wreck.reboots("m-1").len()), "{wreck}");
        assert!(wreck.is_retired("h-1"), "{wreck}");
    }
}

#[test]
fn a_lost_reply_adds_no_reboot() {
    let (start, mut story) = (doomed(), doomed());
    await_deletion(&mut story);
    let effects = story.journal.effects.iter().enumerate().skip(start.journal.effects.len());
    for (number, _) in effects.filter(|(_, effect)| !effect.only_reads()) {
        for loss in [RemoteError::Unreachable, RemoteError::Failed("no exit status".into())] {
            let mut world = start.clone();
            (world.faults.lost_reply, world.faults.ssh_loss) = (Some(number), Some(loss));
            await_deletion(&mut world);
            assert_eq!(world.reboots("m-1"), [Means::Ssh, RESET]);
            assert!(world.is_retired("h-1"), "{world}");
        }
    }
}

#[test]
fn stale_objects_add_no_reboot() {
    let start = doomed();
    for lag in [1, 3, 8, 20, 40] {
        let mut world = start.clone();
        world.api.max_lag = seconds(lag);
        assert_ends(&mut world, &[Means::Ssh, RESET], Fate::Retired);
    }
}

#[test]
fn a_request_whose_machine_is_not_seen_does_nothing() {
    let world = doomed();
    let request = world.get::<Remediation>("m-1");
    let step = remediation::step(&request, &Observed::default(), &world.settings, world.now);
    assert_eq!(step.next, Next::Idle);
    step.object.assert_not(READY, reason::WAITING_FOR_OWNER, &[]);
}
