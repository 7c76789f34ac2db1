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
