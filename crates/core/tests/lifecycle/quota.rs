//! Waiting for Robot's quota.

use crate::prelude::*;

#[test]
fn a_queued_host_says_until_when_and_has_its_whole_boot_time_afterwards() {
    let mut world = World::with_new_host();
    world.server_mut(1).boot_time = minutes(9);
    world.robot.quota_spent_until = Some(world.now + minutes(120));
    world.run_for(minutes(119));
    world.host("h-1").assert_not(READY, reason::WAITING_FOR_QUOTA, &["2026-01-01T02:00:00Z"]);
    world.assert_untouched(1);

    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn a_quota_that_closes_during_a_boot_costs_no_second_reset() {
    let mut world = World::with_new_host();
    let is_record = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::LastRescue(_)));
    world.faults.refuse(is_record, Fault::Throttled(world.now + minutes(60)));
    world.run_for(minutes(59));
    world.host("h-1").assert_not(READY, reason::WAITING_FOR_QUOTA, &[]);

    world.faults.clear();
    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn a_reset_that_never_reaches_robot_uses_up_no_try() {
    let mut world = World::with_new_host();
    let is_reset = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Unavailable("maintenance".into()));
    world.run_for(minutes(60));
    world.faults.clear();
    world.settle();

    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).resets, [ResetType::Software]);
}

#[test]
fn a_wait_in_the_queue_does_not_use_up_the_time_for_arming() {
    let mut world = World::with_new_host();
    let is_arming = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::ArmRescue(..)));
    world.faults.refuse(is_arming, Fault::Refused("busy".into()));
    world.run_for(minutes(1));
    world.robot.quota_spent_until = Some(world.now + minutes(60));
    world.run_for(minutes(61));
    world.faults.clear();
    world.settle();

    world.assert_state("h-1", State::Available);
}

#[test]
fn a_corrected_login_that_is_rate_limited_is_not_reported_as_rejected() {
    let mut world = World::with_new_host();
    world.set_login("prod", ACCOUNT, "typo");
    world.run_for(minutes(1));
    world
        .faults
        .refuse(|it| matches!(it, Effect::Robot(..)), Fault::Throttled(world.now + minutes(9)));
    world.set_login("prod", ACCOUNT, PASSWORD);
    world.run_for(minutes(1));

    let credentials = world.host("h-1").condition(ROBOT_CREDENTIALS_AVAILABLE).unwrap();
    assert_eq!(
        (&*credentials.status, &*credentials.reason),
        ("Unknown", reason::WAITING_FOR_QUOTA)
    );
}
