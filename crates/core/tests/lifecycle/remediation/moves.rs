//! `clusterctl move` during a remediation. The move loses the Machine's `HealthCheckSucceeded`
//! condition, and the health check does not set it again.

use super::*;

#[test]
fn the_trigger_and_the_count_survive_however_late_cluster_api_finds_the_node_again() {
    for delay in [seconds(0), minutes(3), minutes(60)] {
        let mut world = with_node_fault(by_cause(2), BAD_DISKS, FixedBy::Nothing);
        world.run_until(is_rebooted);
        world.move_at_once();
        world.stop_mirroring_nodes_for(delay);
        world.run_for(minutes(4));
        assert_eq!((world.reboots("m-1").len(), world.request("m-1").retry_count), (1, 1));
        world.run_for(minutes(2));
        assert_eq!(world.reboots("m-1").len(), 2, "\n{world}");
        assert_ends(&mut world, &[RebootMethod::Ssh; 2], RemediationResult::Retired);
        assert_eq!(world.warnings("m-1"), [""; 0]);
    }
}

#[test]
fn a_cloud_request_keeps_its_count_too() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(2, json!({})));
    let name = world.api.list::<CloudMachine>()[0].name_any();
    let count = |world: &World| {
        let request = world.api.list::<CloudRemediation>().pop();
        request.and_then(|it| Some(it.status.as_ref()?.retry_count))
    };
    world.break_node(&name, NodeFault::RuntimeStopped, FixedBy::Nothing);
    world.run_until(|world| count(world) == Some(2));
    world.move_at_once();
    world.run_for(minutes(1));
    assert_eq!(count(&world), Some(2));
}

#[test]
fn the_cooldown_survives_whether_it_has_begun_or_not() {
    let has_healed = |world: &World| is_rebooted(world) && !is_requested(world);
    for moment in [is_rebooted, has_healed] {
        let mut world = with_node_fault(by_cause(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
        world.run_until(moment);
        world.run_for(seconds(1));
        world.move_at_once();
        world.run_for(minutes(10));
        world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
        assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Reused);
    }
}

#[test]
fn a_node_that_has_recovered_is_not_rebooted_while_its_machine_has_no_node_ref() {
    let mut world = with_node_fault(by_cause(2), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_until(is_rebooted);
    world.move_at_once();
    world.stop_mirroring_nodes_for(minutes(30));
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
}

#[test]
fn a_startup_timeout_after_a_move_reboots_nothing_while_the_node_cannot_be_read() {
    let mut world = World::with_health_check(by_cause(2));
    world.move_at_once();
    world.stop_mirroring_nodes_for(minutes(600));
    world.run_until(is_requested);
    world.cut_off_workload(true);
    world.run_past_remediation();
    world.get::<Remediation>("m-1").assert_not(READY, reason::WORKLOAD_CLUSTER_UNREACHABLE, &[]);
    assert!(!is_rebooted(&world));
}

#[test]
fn a_control_plane_is_still_rebooted_one_machine_at_a_time() {
    let mut world = World::with_nodes(0, 2);
    world.add_health_check(by_cause(1));
    for name in ["m-1", "m-2"] {
        world.join_control_plane(name);
        world.break_node(name, NodeFault::KubeletSilent, FixedBy::Nothing);
    }
    world.run_until(|world| !world.journal.reboots.is_empty());
    world.move_at_once();
    world.run_for(minutes(4));
    assert_eq!(world.journal.reboots.len(), 1);
}
