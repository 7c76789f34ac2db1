//! Stale verdicts: a Machine's `HealthCheckSucceeded` condition no longer matches its Node.

use ironherd_api::capi::condition::HEALTH_CHECK_SUCCEEDED;

use super::*;

fn verdict(world: &World, machine: &str) -> String {
    world.get::<Machine>(machine).condition(HEALTH_CHECK_SUCCEEDED).unwrap().status
}

fn writes_to_machines(world: &World) -> usize {
    let is_one = |it: &&Effect| matches!(it, Effect::Kubernetes(KubernetesCall::UpdateMachine(_)));
    world.journal.effects.iter().filter(is_one).count()
}

/// `m-1` has `HealthCheckSucceeded=False` but no remediation, because the health check is over its
/// threshold.
fn failed_over_threshold(node_fault: NodeFault) -> World {
    let mut world = with_node_fault(by_cause(1), node_fault, FixedBy::Nothing);
    world.health_check().max_unhealthy = 0;
    world.run_for(minutes(6));
    assert_eq!((verdict(&world, "m-1"), is_requested(&world)), ("False".into(), false));
    world
}

#[test]
fn machines_that_recover_together_from_over_the_threshold_pass_again() {
    let mut world = World::with_nodes(0, 8);
    world.add_health_check(by_cause(2)).max_unhealthy = 3;
    let six = ["m-1", "m-2", "m-3", "m-4", "m-5", "m-6"];
    six.iter().for_each(|name| world.break_node(name, NodeFault::KubeletSilent, FixedBy::Nothing));
    world.run_for(minutes(10));
    assert!(six.iter().all(|name| verdict(&world, name) == "False"));

    six.iter().for_each(|name| world.fix_node(name));
    world.run_for(minutes(6));
    assert!(six.iter().all(|name| verdict(&world, name) == "True"));
    world.run_for(minutes(30));
    assert_eq!((writes_to_machines(&world), world.journal.reboots.len()), (6, 0));
}

#[test]
fn a_verdict_stands_until_all_that_it_names_has_cleared() {
    for node_fault in [BAD_DISKS, NodeFault::RuntimeStopped, NodeFault::NodeDeleted] {
        let mut world = failed_over_threshold(node_fault);
        world.run_for(minutes(30));
        assert_eq!(writes_to_machines(&world), 0, "{node_fault:?}");

        world.fix_node("m-1");
        world.run_for(minutes(6));
        assert_eq!((&*verdict(&world, "m-1"), writes_to_machines(&world)), ("True", 1));
    }
}

#[test]
fn a_cloud_machines_verdict_is_taken_back_too() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({}))).max_unhealthy = 0;
    let name = world.api.list::<CloudMachine>()[0].name_any();
    world.break_node(&name, NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_for(minutes(6));
    assert_eq!(verdict(&world, &name), "False");
    world.fix_node(&name);
    world.run_for(minutes(6));
    assert_eq!(verdict(&world, &name), "True");
}

#[test]
fn nothing_is_written_where_the_health_check_corrects_itself() {
    let mut healed = with_node_fault(by_cause(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
    assert_ends(&mut healed, &[RebootMethod::Ssh], RemediationResult::Kept);
    assert_eq!(writes_to_machines(&healed), 0);

    // The health check runs up to 15 s after the Node changes.
    let mut late = failed_over_threshold(NodeFault::KubeletSilent);
    late.fix_node("m-1");
    late.run_for(seconds(15));
    late.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "True", HEALTH_CHECK_SUCCEEDED, ""]);
    late.run_for(minutes(30));
    assert_eq!(writes_to_machines(&late), 0);
}

#[test]
fn a_verdict_stays_while_the_node_cannot_be_read_or_a_person_has_marked_the_machine() {
    let mut cut_off = failed_over_threshold(NodeFault::KubeletSilent);
    let mut marked = cut_off.clone();
    cut_off.stop_mirroring_nodes_for(minutes(60));
    cut_off.set_owner_condition("m-1", ["NodeReady", "True", "NodeReady", ""]);
    cut_off.cut_off_workload(true);
    marked.annotate::<Machine>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
    for mut world in [cut_off, marked] {
        world.fix_node("m-1");
        world.run_for(minutes(30));
        assert_eq!((&*verdict(&world, "m-1"), writes_to_machines(&world)), ("False", 0));
    }
}

/// Replaces the Node's fault with a silent kubelet, and runs until a remediation is created.
/// `HealthCheckSucceeded` still describes the old fault at that point.
fn fall_silent(world: &mut World, delay: jiff::SignedDuration) {
    world.fix_node("m-1");
    world.stop_mirroring_nodes_for(seconds(6));
    world.run_for(seconds(5));
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.health_check().max_unhealthy = 1;
    world.health_check().delay = delay;
    world.run_until(is_requested);
    assert_eq!(verdict(world, "m-1"), "False");
}

#[test]
fn a_fault_that_has_cleared_retires_no_host_however_late_the_new_verdict_is() {
    for delay in [seconds(1), seconds(30), minutes(10_000)] {
        let mut world = failed_over_threshold(BAD_DISKS);
        fall_silent(&mut world, delay);
        world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
        assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Reused);
    }
}

#[test]
fn a_removed_remediate_annotation_does_not_skip_the_reboot() {
    for delay in [seconds(1), minutes(10_000)] {
        let mut world = World::with_health_check(by_cause(1));
        world.health_check().max_unhealthy = 0;
        world.annotate::<Machine>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
        world.run_for(minutes(1));
        world.annotate::<Machine>("m-1", annotation::REMEDIATE_MACHINE, None);
        world.set_owner_condition("m-1", ["NodeReady", "Unknown", "ConnectionDown", ""]);
        fall_silent(&mut world, delay);
        assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Kept);
    }
}

#[test]
fn an_old_verdict_that_the_node_confirms_still_retires() {
    let mut world = failed_over_threshold(BAD_DISKS);
    world.health_check().max_unhealthy = 1;
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Retired);
}

#[test]
fn a_trigger_that_has_cleared_does_not_count_when_a_lingering_request_meets_another_fault() {
    let mut world = with_node_fault(by_cause(1), BAD_DISKS, FixedBy::Reboot);
    world.health_check().is_stuck = true;
    world.run_for(minutes(10));
    assert!(world.get::<Remediation>("m-1").is(READY), "{world}");
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Reused);
}

#[test]
fn a_stale_healthy_verdict_does_not_keep_a_dead_node_from_being_repaired() {
    let mut world = with_node_fault(by_cause(2), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.health_check().is_stuck = true;
    world.run_for(minutes(10));
    world.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "True", HEALTH_CHECK_SUCCEEDED, ""]);
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.health_check().is_stuck = false;
    assert_ends(&mut world, &[RebootMethod::Ssh; 2], RemediationResult::Kept);
}

#[test]
fn a_control_plane_reboot_waits_for_a_down_peer_that_cluster_api_still_calls_ready() {
    for node_fault in [NodeFault::KubeletSilent, NodeFault::NodeDeleted] {
        let mut world = World::with_nodes(0, 3);
        ["m-1", "m-2", "m-3"].into_iter().for_each(|name| world.join_control_plane(name));
        world.add_health_check(reboot_up_to(1, json!({})));
        world.stop_mirroring_nodes_for(minutes(60));
        world.annotate::<Machine>("m-1", annotation::SKIP_REMEDIATION, Some(""));
        world.break_node("m-1", node_fault, FixedBy::Nothing);
        world.break_node("m-2", BAD_DISKS, FixedBy::Reboot);
        world.run_for(minutes(30));
        world.get::<Remediation>("m-2").assert_not(READY, reason::WAITING_FOR_TURN, &["m-1"]);
    }
}
