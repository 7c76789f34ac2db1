//! Which of the health check's findings belong to a remediation. The first is its trigger.
//!
//! The health check creates the remediation first and writes its finding afterwards, and a
//! condition that was already `False` keeps its transition time. So a finding that is older than
//! the remediation may be from an earlier fault, and counts only as far as the Node confirms it.

use ironherd_api::remediation::Trigger;

use super::created;
use crate::prelude::*;
use crate::rules::health_check::finding::{self, NODE_DELETED, still_true, with_reason};
use crate::rules::health_check::strategy::Remediation;

const UNREADABLE: &str = "Unreadable";

/// How long to wait for the health check to write its finding, and for our cache to show it.
const WAIT: SignedDuration = SignedDuration::from_secs(10);

/// Stores the trigger: a finding that is as new as the remediation. Waits a moment for one.
pub(super) fn record(remediation: &mut Draft<'_, impl Remediation>, owner: &Machine) -> Flow {
    if recorded(remediation).is_some() {
        return Ok(());
    }
    let finding = finding::read(owner).filter(|_| is_current(remediation, owner));
    // The creation time is rounded down to a whole second.
    let deadline = later(created(remediation), WAIT + SignedDuration::from_secs(1));
    if finding.is_none() && remediation.now < deadline {
        let message = "Waiting for the Machine's condition HealthCheckSucceeded.";
        return wait_until(deadline, reason::WAITING_FOR_TRIGGER, message);
    }
    remediation.status_mut().trigger = Some(finding.unwrap_or_else(|| with_reason(UNREADABLE)));
    Ok(())
}

/// The trigger and the current finding, without the conditions that do not count. If there is no
/// trigger, stores an older finding that the Node confirms.
pub(super) fn findings(
    remediation: &mut Draft<'_, impl Remediation>,
    owner: &Machine,
    node: Option<&Node>,
) -> Vec<Trigger> {
    let current = finding::read(owner);
    if recorded(remediation).is_none()
        && let Some(confirmed) = current.as_ref().and_then(|it| still_true(it, owner, node))
    {
        remediation.status_mut().trigger = Some(confirmed);
    }
    let has_recovered = remediation.status().has_recovered;
    let counted = |finding: Trigger, is_own: bool| match is_own && !has_recovered {
        true => finding,
        false => still_true(&finding, owner, node).unwrap_or_else(|| with_reason(&finding.reason)),
    };
    let first = recorded(remediation).map(|it| counted(it.clone(), true));
    first.into_iter().chain(current.map(|it| counted(it, is_current(remediation, owner)))).collect()
}

/// The stored trigger, unless it could not be read.
pub(super) fn recorded<'r>(remediation: &'r Draft<'_, impl Remediation>) -> Option<&'r Trigger> {
    remediation.status().trigger.as_ref().filter(|it| it.reason != UNREADABLE)
}

/// Whether the trigger proves that the Machine has had a Node, whatever its status says now.
pub(super) fn names_a_node(remediation: &Draft<'_, impl Remediation>) -> bool {
    recorded(remediation)
        .is_some_and(|it| !it.node_conditions.is_empty() || it.reason == NODE_DELETED)
}

fn is_current(remediation: &Draft<'_, impl Remediation>, owner: &Machine) -> bool {
    finding::failed_check(owner).is_some_and(|it| created(remediation) <= it.last_transition_time.0)
}
