//! Parsing the cause of a remediation from the Machine's `HealthCheckSucceeded` condition.

use ironherd_api::capi::condition::HEALTH_CHECK_SUCCEEDED;
use ironherd_api::remediation::UnhealthyCondition;

use super::*;

fn bullet(type_: &str, on: &str, status: &str, reason: &str) -> String {
    format!(
        "\n  * Condition {type_} on {on} is reporting status {status} with reason {reason} for \
         more than 5m0s"
    )
}

fn listed(conditions: &[UnhealthyCondition]) -> String {
    let pairs: Vec<_> = conditions.iter().map(|it| format!("{}={}", it.type_, it.status)).collect();
    pairs.join(" ")
}

#[test]
fn every_wording_is_read_and_only_a_whole_node_condition_type_retires() {
    let (node, machine) = ("UnhealthyNode", "UnhealthyMachine");
    let v1_11 = |type_, status| {
        format!(" Condition {type_} on Node is reporting status {status} for more than 5m0s")
    };
    let not_ready = |reason| bullet("Ready", "Node", "False", reason);
    let unknown = bullet("Ready", "Node", "Unknown", "NodeStatusUnknown");
    let true_on = |on, type_| bullet(type_, on, "True", "SmartFailed");
    let custom = bullet("Custom", "Machine", "False", "Broken");
    let quoting = "Condition DisksFailure on Node is reporting status True for more than 0s";
    let annotated = " marked for remediation via cluster.x-k8s.io/remediate-machine annotation";
    let table = [
        (node, v1_11("Ready", "False"), "Ready=False", "", false),
        (node, v1_11("DisksFailure", "True"), "DisksFailure=True", "", true),
        (node, not_ready("KubeletNotReady"), "Ready=False", "", false),
        (node, not_ready(""), "Ready=False", "", false),
        (node, not_ready("DisksFailure"), "Ready=False", "", false),
        (node, not_ready(quoting), "Ready=False", "", false),
        (node, not_ready("two\nlines, * and ü"), "Ready=False", "", false),
        (
            node,
            unknown + &true_on("Node", "DisksFailure"),
            "Ready=Unknown DisksFailure=True",
            "",
            true,
        ),
        (node, true_on("Node", "CperHardwareErrorFatal"), "CperHardwareErrorFatal=True", "", true),
        (node, true_on("Node", "DisksFailureSoon"), "DisksFailureSoon=True", "", false),
        (node, true_on("Node", "x.io/DisksFailure"), "x.io/DisksFailure=True", "", false),
        (node, true_on("Node", "Disks"), "Disks=True", "", false),
        (machine, custom.clone(), "", "Custom=False", false),
        (machine, true_on("Machine", "DisksFailure"), "", "DisksFailure=True", false),
        (machine, custom + &not_ready("KubeletNotReady"), "Ready=False", "Custom=False", false),
        ("NodeDeleted", " Node m-1 has been deleted".into(), "", "", false),
        ("NodeDeleted", "\n  * Node m-1 has been deleted".into(), "", "", false),
        ("NodeStartupTimeout", " Node failed to report startup in 1m0s".into(), "", "", false),
        ("NodeStartupTimeout", "\n  * Node failed to report startup in 1m0s".into(), "", "", false),
        ("HasRemediateAnnotation", annotated.into(), "", "", false),
    ];
    let start = with_node_fault(by_cause(0), NodeFault::RuntimeStopped, FixedBy::Nothing);
    for (reason, words, on_node, on_machine, retires) in table {
        let mut world = start.clone();
        world.health_check().condition_override =
            Some((reason, format!("Health check failed:{words}")));
        world.run_until(|world| world.request("m-1").trigger.is_some());

        let read = world.request("m-1").trigger.unwrap();
        assert_eq!(read.reason, reason, "{words}");
        assert_eq!(listed(&read.node_conditions), on_node, "{words}");
        assert_eq!(listed(&read.machine_conditions), on_machine, "{words}");
        world.run_until(|world| !world.exists::<Machine>("m-1"));
        assert_eq!((world.is_retired("h-1"), world.warnings("m-1")), (retires, vec![]), "{words}");
    }
}

#[test]
fn the_condition_is_awaited_for_ten_seconds_and_no_longer() {
    let mut in_time = with_node_fault(by_cause(0), BAD_DISKS, FixedBy::Nothing);
    let mut late = in_time.clone();
    in_time.health_check().delay = seconds(10);
    assert_ends(&mut in_time, &[], RemediationResult::Retired);

    late.health_check().delay = minutes(1);
    late.run_until(is_requested);
    late.run_for(seconds(9));
    late.get::<Remediation>("m-1").assert_not(READY, reason::WAITING_FOR_TRIGGER, &[]);
    late.run_for(seconds(3));
    assert_eq!(late.warnings("m-1"), [reason::TRIGGER_UNREADABLE]);
    assert_ends(&mut late, &[], RemediationResult::Reused);
}

#[test]
fn a_condition_that_comes_during_the_reboots_still_counts() {
    let mut world = with_node_fault(by_cause(1), BAD_DISKS, FixedBy::Nothing);
    world.health_check().delay = minutes(2);
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Retired);
    assert_eq!(world.warnings("m-1"), [""; 0]);
}

fn reword(world: &mut World, bullet: &str) {
    let message = format!("Health check failed:{bullet}");
    world.set_owner_condition("m-1", [HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode", &message]);
}

#[test]
fn a_retire_condition_in_the_first_or_the_updated_message_retires_the_host() {
    for (first, second) in [
        (BAD_DISKS, bullet("Ready", "Node", "Unknown", "")),
        (NodeFault::KubeletSilent, bullet("DisksFailure", "Node", "True", "")),
    ] {
        let mut world = with_node_fault(by_cause(1), first, FixedBy::Nothing);
        world.run_until(is_rebooted);
        reword(&mut world, &second);
        assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Retired);
    }
}

#[test]
fn a_machine_is_not_healthy_while_a_condition_in_the_updated_message_holds() {
    let mut world = with_node_fault(by_cause(1), NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_until(is_rebooted);
    world.break_node("m-1", BAD_DISKS, FixedBy::Nothing);
    reword(&mut world, &bullet("DisksFailure", "Node", "True", ""));
    assert_ends(&mut world, &[RebootMethod::Ssh], RemediationResult::Retired);
}

#[test]
fn a_machine_is_replaced_even_if_the_condition_never_comes() {
    let mut world = with_node_fault(by_cause(0), BAD_DISKS, FixedBy::Nothing);
    world.health_check().delay = minutes(10_000);
    assert_ends(&mut world, &[], RemediationResult::Reused);
}

#[test]
fn a_machine_that_is_annotated_to_skip_remediation_is_left_alone_from_then_on() {
    let mut world = with_node_fault(always_retire(2), BAD_DISKS, FixedBy::Nothing);
    world.run_until(is_rebooted);
    world.annotate::<Machine>("m-1", annotation::SKIP_REMEDIATION, Some(""));
    world.run_past_remediation();
    world.get::<Remediation>("m-1").assert_not(READY, reason::PAUSED, &["skip"]);
    assert_eq!((world.reboots("m-1").len(), world.is_retired("h-1")), (1, false));
}
