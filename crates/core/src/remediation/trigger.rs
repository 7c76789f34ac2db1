//! What a health check has found. Cluster API says that only in the words of a condition.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::HEALTH_CHECK_SUCCEEDED;
use ironherd_api::conditions::reason;
use ironherd_api::remediation::{Trigger, UnhealthyCondition};
use jiff::SignedDuration;

use super::RequestDraft;
use crate::draft::later;
use crate::flow::{Flow, Stall};
use crate::observed::machine_condition;

// The reasons of `HealthCheckSucceeded` that name no condition.
pub(super) const ANNOTATED: &str = "HasRemediateAnnotation";
const STARTUP_TIMEOUT: &str = "NodeStartupTimeout";
const NODE_DELETED: &str = "NodeDeleted";

const UNREADABLE: &str = "Unreadable";

/// The health check creates its request first, and writes the condition afterwards.
const WAIT: SignedDuration = SignedDuration::from_secs(10);

/// Stores the first reading that succeeds.
pub(super) fn record(request: &mut RequestDraft<'_>, owner: &Machine) -> Flow {
    if request.status().trigger.as_ref().is_some_and(|trigger| trigger.reason != UNREADABLE) {
        return Ok(());
    }
    let reading = read(owner);
    // The creation time is rounded down to a whole second.
    let deadline = later(request.created(), WAIT + SignedDuration::from_secs(1));
    if reading.is_none() && request.now < deadline {
        let message = "Waiting for the Machine's condition HealthCheckSucceeded.";
        return Err(Stall::new(reason::WAITING_FOR_TRIGGER, message).until(deadline).into());
    }
    request.status().trigger = Some(reading.unwrap_or_else(|| with_reason(UNREADABLE)));
    Ok(())
}

/// The stored reading and the current one, as far as they can be read.
pub(super) fn readings(request: &RequestDraft<'_>, owner: &Machine) -> Vec<Trigger> {
    let first = request.object.status.as_ref().and_then(|status| status.trigger.clone());
    first.filter(|first| first.reason != UNREADABLE).into_iter().chain(read(owner)).collect()
}

fn read(owner: &Machine) -> Option<Trigger> {
    let found = machine_condition(owner, HEALTH_CHECK_SUCCEEDED)?;
    (found.status == "False").then(|| parse(&found.reason, &found.message))?
}

fn parse(reason: &str, message: &str) -> Option<Trigger> {
    let mut trigger = with_reason(reason);
    for line in message.lines() {
        let line = line.trim_start_matches("Health check failed:").trim_start_matches([' ', '*']);
        // A Node's reason is free text, and follows all of this.
        let words: Vec<_> = line.split_whitespace().take(8).collect();
        if let ["Condition", type_, "on", kind, "is", "reporting", "status", status] = words[..] {
            match kind {
                "Node" => trigger.node_conditions.push(UnhealthyCondition::new(type_, status)),
                "Machine" => {
                    trigger.machine_conditions.push(UnhealthyCondition::new(type_, status))
                }
                _ => {}
            }
        }
    }
    let names_any = trigger != with_reason(reason);
    (names_any || [ANNOTATED, STARTUP_TIMEOUT, NODE_DELETED].contains(&reason)).then_some(trigger)
}

fn with_reason(reason: &str) -> Trigger {
    let mut trigger = Trigger::default();
    trigger.reason = reason.into();
    trigger
}

#[cfg(test)]
mod tests {
    #[test]
    fn mutants_of_the_health_checks_message() {
        let samples = [
            "Health check failed: Condition Ready on Node is reporting status False for more than 5m0s",
            "Health check failed:\n  * Condition A on Machine is reporting status True with reason B\n  \
             * Condition DisksFailure on Node is reporting status True with reason Smart for more than 1s",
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
