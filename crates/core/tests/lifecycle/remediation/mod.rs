//! Unhealthy machines: reboot, then reuse or retire.

mod exhaustion;
mod failures;
mod lingering;
mod maintenance;
mod moves;
mod reboots;
mod retirement;
mod stale_verdicts;
mod strategy;
mod trigger;
mod turns;
mod waiting;

use crate::prelude::*;

const BAD_DISKS: NodeFault = NodeFault::Reports("DisksFailure");
const RESET: RebootMethod = RebootMethod::Robot(ResetType::Hardware);

fn by_cause(limit: i32) -> Value {
    let listed = ["DisksFailure", "CperHardwareErrorFatal"];
    let mode = "RetireIfUnhealthyCondition";
    reboot_up_to(limit, json!({ "onExhaustion": mode, "retireConditions": listed }))
}

fn always_retire(limit: i32) -> Value {
    reboot_up_to(limit, json!({ "onExhaustion": "Retire" }))
}

/// A world with a health check, in which the Node of `m-1` has just got this fault.
fn with_node_fault(strategy: Value, node_fault: NodeFault, fixed_by: FixedBy) -> World {
    let mut world = World::with_health_check(strategy);
    world.break_node("m-1", node_fault, fixed_by);
    world
}

fn is_requested(world: &World) -> bool {
    world.exists::<Remediation>("m-1")
}

fn is_rebooted(world: &World) -> bool {
    !world.reboots("m-1").is_empty()
}

#[track_caller]
fn assert_ends(world: &mut World, reboots: &[RebootMethod], result: RemediationResult) {
    world.run_past_remediation();
    assert_eq!(
        (&world.reboots("m-1")[..], world.remediation_result(1)),
        (reboots, result),
        "\n{world}"
    );
}
