//! A health check's finding: why it has set a Machine's `HealthCheckSucceeded` to `False`.
//!
//! Cluster API reports the finding only in that condition's reason and message, and can leave it
//! there long after it has stopped being true.

use ironherd_api::remediation::{Trigger, UnhealthyCondition};

use crate::prelude::*;

// The reasons whose message names no unhealthy condition.
const ANNOTATED: &str = "HasRemediateAnnotation";
const STARTUP_TIMEOUT: &str = "NodeStartupTimeout";
pub(crate) const NODE_DELETED: &str = "NodeDeleted";

/// The condition, if it says that the Machine is unhealthy.
pub(crate) fn failed_check(owner: &Machine) -> Option<&Condition> {
    machine_condition(owner, HEALTH_CHECK_SUCCEEDED).filter(|it| it.status == "False")
}

/// Whether the health check has failed the Machine for the annotation `remediate-machine`.
pub(crate) fn names_annotation(owner: &Machine) -> bool {
    failed_check(owner).is_some_and(|it| it.reason == ANNOTATED)
}

/// The current finding, if its message can be parsed.
pub(crate) fn read(owner: &Machine) -> Option<Trigger> {
    failed_check(owner).and_then(|it| parse(&it.reason, &it.message))
}

/// The part of a finding that is still true, if any. `node` is the Machine's Node.
pub(crate) fn still_true(found: &Trigger, owner: &Machine, node: Option<&Node>) -> Option<Trigger> {
    let mut left = found.clone();
    let on_node = |type_: &str| node?.status(type_);
    left.node_conditions.retain(|it| on_node(&it.type_) == Some(&it.status));
    left.machine_conditions.retain(|it| machine_is(owner, &it.type_, &it.status));
    let is_true = match found.reason.as_str() {
        ANNOTATED => has_annotation(owner, key::REMEDIATE_MACHINE),
        STARTUP_TIMEOUT | NODE_DELETED => node.is_none(),
        _ => left != with_reason(&found.reason),
    };
    is_true.then_some(left)
}

fn parse(reason: &str, message: &str) -> Option<Trigger> {
    let mut trigger = with_reason(reason);
    for line in message.lines() {
        let line = line.trim_start_matches("Health check failed:").trim_start_matches([' ', '*']);
        // Only the first eight words are fixed. Free text from the Node follows them.
        let words: Vec<_> = line.split_whitespace().take(8).collect();
        if let ["Condition", type_, "on", kind, "is", "reporting", "status", status] = words[..] {
            let condition = UnhealthyCondition::new(type_, status);
            match kind {
                "Node" => trigger.node_conditions.push(condition),
                "Machine" => trigger.machine_conditions.push(condition),
                _ => {}
            }
        }
    }
    let names_any = trigger != with_reason(reason);
    (names_any || [ANNOTATED, STARTUP_TIMEOUT, NODE_DELETED].contains(&reason)).then_some(trigger)
}

pub(crate) fn with_reason(reason: &str) -> Trigger {
    let mut trigger = Trigger::default();
    trigger.reason = reason.into();
    trigger
}

#[cfg(test)]
mod tests {
    #[test]
    fn mutants_of_the_health_checks_message() {
        let samples = [
            "Health check failed: Condition Ready on Node is reporting status False for more than \
             5m0s",
            "Health check failed:\n  \
             * Condition A on Machine is reporting status True with reason B\n  \
             * Condition DisksFailure on Node is reporting status True with reason Smart \
             for more than 1s",
        ];
        ironherd_mutants::check(&samples, |message| {
            let message = String::from_utf8_lossy(message);
            let Some(read) = super::parse("UnhealthyNode", &message) else { return };
            let words = message.split_whitespace().collect::<Vec<_>>().join(" ");
            let count = read.node_conditions.len() + read.machine_conditions.len();
            assert!((1..=message.lines().count()).contains(&count));
            for it in read.node_conditions {
                let claim =
                    format!("Condition {} on Node is reporting status {}", it.type_, it.status);
                assert!(words.contains(&claim), "{claim} is made up");
            }
        });
    }
}
