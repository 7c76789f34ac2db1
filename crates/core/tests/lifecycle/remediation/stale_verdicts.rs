//! What the health check has said of a Machine, and has not taken back.

use ironherd_api::capi::condition::HEALTH_CHECK_SUCCEEDED;

use super::*;

fn verdict(world: &World, machine: &str) -> String {
    world.get::<Owner>(machine).condition(HEALTH_CHECK_SUCCEEDED).unwrap().status
}

fn writes_to_machines(world: &World) -> usize {
    let is_one = |it: &&Effect| matches!(it, Effect::Kubernetes(KubernetesCall::UpdateMachine(_)));
    world.journal.effects.iter().filter(is_one).count()
}

/// A pool of one is always over its threshold, so `m-1` has a verdict and no request.
fn failed_over_threshold(ailment: Ailment) -> World {
    let mut world = ill(by_cause(1), ailment, Cure::None);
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
    six.iter().for_each(|name| world.afflict(name, Ailment::Silent, Cure::None));
    world.run_for(minutes(10));
    assert!(six.iter().all(|name| verdict(&world, name) == "False"));

    six.iter().for_each(|name| world.cure(name));
    world.run_for(minutes(6));
    assert!(six.iter().all(|name| verdict(&world, name) == "True"));
    world.run_for(minutes(30));
    assert_eq!((writes_to_machines(&world), world.journal.reboots.len()), (6, 0));
}

#[test]
fn a_verdict_stands_until_all_that_it_names_has_cleared() {
    for ailment in [BAD_DISKS, Ailment::RuntimeStopped, Ailment::NodeDeleted] {
        let mut world = failed_over_threshold(ailment);
        world.run_for(minutes(30));
        assert_eq!(writes_to_machines(&world), 0, "{ailment:?}");

        world.cure("m-1");
        world.run_for(minutes(6));
        assert_eq!((&*verdict(&world, "m-1"), writes_to_machines(&world)), ("True", 1));
    }
}

#[test]
fn a_cloud_machines_verdict_is_taken_back_too() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({}))).max_unhealthy = 0;
    let name = world.api.list::<CloudMachine>()[0].name_any();
    world.afflict(&name, Ailment::Silent, Cure::None);
    world.run_for(minutes(6));
    assert_eq!(verdict(&world, &name), "False");
    world.cure(&name);
    world.run_for(minutes(6));
    assert_eq!(verdict(&world, &name), "True");
}

#[test]
fn nothing_is_written_where_the_health_check_corrects_itself() {
    let mut healed = ill(by_cause(1), Ailment::RuntimeStopped, Cure::Reboot);
    assert_ends(&mut healed, &[Means::Ssh], Fate::Kept);
    assert_eq!(writes_to_machines(&healed), 0);

    // Its pass comes up to 15 s after the Node's change.
    let mut late = failed_over_threshold(Ailment::Silent);
    late.cure("m-1");
    late.run_for(seconds(15));
    late.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "True", HEALTH_CHECK_SUCCEEDED, ""]);
    late.run_for(minutes(30));
    assert_eq!(writes_to_machines(&late), 0);
}

#[test]
fn a_verdict_stays_while_the_node_cannot_be_read_or_a_person_has_marked_the_machine() {
    let mut cut_off = failed_over_threshold(Ailment::Silent);
    let mut marked = cut_off.clone();
    cut_off.stop_mirroring_nodes_for(minutes(60));
    cut_off.set_owner_condition("m-1", ["NodeReady", "True", "NodeReady", ""]);
    cut_off.cut_off_workload(true);
    marked.annotate::<Owner>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
    for mut world in [cut_off, marked] {
        world.cure("m-1");
        world.run_for(minutes(30));
        assert_eq!((&*verdict(&world, "m-1"), writes_to_machines(&world)), ("False", 0));
    }
}

/// The old verdict is still there when a request comes for a kubelet that is merely silent.
fn fall_silent(world: &mut World, delay: jiff::SignedDuration) {
    world.cure("m-1");
    world.stop_mirroring_nodes_for(seconds(6));
    world.run_for(seconds(5));
    world.afflict("m-1", Ailment::Silent, Cure::Reboot);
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
        world.afflict("m-1", Ailment::Silent, Cure::None);
        assert_ends(&mut world, &[Means::Ssh], Fate::Reused);
    }
}

#[test]
fn an_annotation_that_is_long_gone_does_not_spare_the_reboot() {
    for delay in [seconds(1), minutes(10_000)] {
        let mut world = World::with_health_check(by_cause(1));
        world.health_check().max_unhealthy = 0;
        world.annotate::<Owner>("m-1", annotation::REMEDIATE_MACHINE, Some(""));
        world.run_for(minutes(1));
        world.annotate::<Owner>("m-1", annotation::REMEDIATE_MACHINE, None);
        world.set_owner_condition("m-1", ["NodeReady", "Unknown", "ConnectionDown", ""]);
        fall_silent(&mut world, delay);
        assert_ends(&mut world, &[Means::Ssh], Fate::Kept);
    }
}

#[test]
fn an_old_verdict_that_the_node_confirms_still_retires() {
    let mut world = failed_over_threshold(BAD_DISKS);
    world.health_check().max_unhealthy = 1;
    assert_ends(&mut world, &[Means::Ssh], Fate::Retired);
}

#[test]
fn a_trigger_that_has_cleared_does_not_count_when_a_lingering_request_meets_another_fault() {
    let mut world = ill(by_cause(1), BAD_DISKS, Cure::Reboot);
    world.health_check().is_stuck = true;
    world.run_for(minutes(10));
    assert!(world.get::<Remediation>("m-1").is(READY), "{world}");
    world.afflict("m-1", Ailment::Silent, Cure::None);
    assert_ends(&mut world, &[Means::Ssh], Fate::Reused);
}

#[test]
fn a_pass_that_is_frozen_does_not_keep_a_dead_node_from_being_repaired() {
    let mut world = ill(by_cause(2), Ailment::RuntimeStopped, Cure::Reboot);
    world.health_check().is_stuck = true;
    world.run_for(minutes(10));
    world.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "True", HEALTH_CHECK_SUCCEEDED, ""]);
    world.afflict("m-1", Ailment::Silent, Cure::Reboot);
    world.health_check().is_stuck = false;
    assert_ends(&mut world, &[Means::Ssh; 2], Fate::Kept);
}

#[test]
fn a_control_plane_machine_is_spared_for_a_peer_that_cluster_api_still_calls_ready() {
    for ailment in [Ailment::Silent, Ailment::NodeDeleted] {
        let mut world = World::with_nodes(0, 3);
        ["m-1", "m-2", "m-3"].into_iter().for_each(|name| world.join_control_plane(name));
        world.add_health_check(reboot_up_to(1, json!({})));
        world.stop_mirroring_nodes_for(minutes(60));
        world.annotate::<Owner>("m-1", annotation::SKIP_REMEDIATION, Some(""));
        world.afflict("m-1", ailment, Cure::None);
        world.afflict("m-2", BAD_DISKS, Cure::Reboot);
        world.run_for(minutes(30));
        world.get::<Remediation>("m-2").assert_not(READY, reason::WAITING_FOR_TURN, &["m-1"]);
    }
}
