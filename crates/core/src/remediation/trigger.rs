//! Which of the health check's findings belong to a request.
//!
//! The health check creates its request first and writes its verdict afterwards, and the time of a
//! verdict that was `False` already does not move. So one that is older than the request may be
//! left over from an earlier fault, and counts only as far as the Node confirms it.

use ironherd_api::remediation::Trigger;

use super::created;
use crate::prelude::*;
use crate::rules::health_check::finding::{self, NODE_DELETED, still_true, with_reason};
use crate::rules::health_check::strategy::Remediation;

const UNREADABLE: &str = "Unreadable";

/// For the health check to write its verdict, and for that to reach our cache.
const WAIT: SignedDuration = SignedDuration::from_secs(10);

/// Stores a verdict that is as new as the request, or waits a moment for one.
pub(super) fn record(request: &mut Draft<'_, impl Remediation>, owner: &Machine) -> Flow {
    if recorded(request).is_some() {
        return Ok(());
    }
    let reading = finding::read(owner).filter(|_| is_current(request, owner));
    // The creation time is rounded down to a whole second.
    let deadline = later(created(request), WAIT + SignedDuration::from_secs(1));
    if reading.is_none() && request.now < deadline {
        let message = "Waiting for the Machine's condition HealthCheckSucceeded.";
        return wait_until(deadline, reason::WAITING_FOR_TRIGGER, message);
    }
    request.status_mut().trigger = Some(reading.unwrap_or_else(|| with_reason(UNREADABLE)));
    Ok(())
}

/// The stored reading and the current one, as far as they can be read, each without the conditions
/// that do not count. Stores an older verdict that the Node confirms.
pub(super) fn readings(
    request: &mut Draft<'_, impl Remediation>,
    owner: &Machine,
    node: Option<&Node>,
) -> Vec<Trigger> {
    let current = finding::read(owner);
    if recorded(request).is_none()
        && let Some(confirmed) = current.as_ref().and_then(|it| still_true(it, owner, node))
    {
        request.status_mut().trigger = Some(confirmed);
    }
    let has_recovered = request.status().has_recovered;
    let counted = |reading: Trigger, is_own: bool| match is_own && !has_recovered {
        true => reading,
        false => still_true(&reading, owner, node).unwrap_or_else(|| with_reason(&reading.reason)),
    };
    let first = recorded(request).map(|it| counted(it.clone(), true));
    first.into_iter().chain(current.map(|it| counted(it, is_current(request, owner)))).collect()
}

/// The first reading that was known to belong to the request.
pub(super) fn recorded<'r>(request: &'r Draft<'_, impl Remediation>) -> Option<&'r Trigger> {
    request.status().trigger.as_ref().filter(|it| it.reason != UNREADABLE)
}

/// Whether the trigger proves that the Machine has had a Node, whatever its status says now.
pub(super) fn names_a_node(request: &Draft<'_, impl Remediation>) -> bool {
    recorded(request).is_some_and(|it| !it.node_conditions.is_empty() || it.reason == NODE_DELETED)
}

fn is_current(request: &Draft<'_, impl Remediation>, owner: &Machine) -> bool {
    finding::failed_check(owner).is_some_and(|it| created(request) <= it.last_transition_time.0)
}
