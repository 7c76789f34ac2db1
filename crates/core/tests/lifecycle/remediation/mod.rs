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

const BAD_DISKS: Ailment = Ailment::Reports("DisksFailure");
const RESET: Means = Means::Robot(ResetType::Hardware);

fn by_cause(limit: i32) -> Value {
    let listed = ["DisksFailure", "CperHardwareErrorFatal"];
    let mode = "RetireIfUnhealthyCondition";
    reboot_up_to(limit, json!({ "onExhaustion": mode, "retireConditions": listed }))
}

fn always_retire(limit: i32) -> Value {
    reboot_up_to(limit, json!({ "onExhaustion": "Retire" }))
}

/// `m-1` has just fallen ill.
fn ill(strategy: Value, ailment: Ailment, cure: Cure) -> World {
    let mut world = World::with_health_check(strategy);
    world.afflict("m-1", ailment, cure);
    world
}

fn is_requested(world: &World) -> bool {
    world.exists::<Remediation>("m-1")
}

fn is_rebooted(world: &World) -> bool {
    !world.reboots("m-1").is_empty()
}

#[track_caller]
fn assert_ends(world: &mut World, reboots: &[Means], fate: Fate) {
    world.run_out();
    assert_eq!((&world.reboots("m-1")[..], world.fate(1)), (reboots, fate), "\n{world}");
}
