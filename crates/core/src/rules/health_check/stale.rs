//! Clears a finding that the health check has left on a Machine that has recovered.
//!
//! Above its threshold, a health check fails Machines but creates no remediation. With a
//! remediation template it later skips healthy Machines that have none, so they stay unready.

use ironherd_api::remediation::Trigger;

use crate::prelude::*;
use crate::rules::health_check::finding;
use crate::rules::health_check::remediation_record::RemediationView;
use crate::rules::nodes;

/// Sets `HealthCheckSucceeded` to `True` once its finding has cleared. Errors only requeue.
pub(crate) fn clear_if_stale(machine: &mut Draft<'_, impl Kind>, owner: &Machine) -> Flow {
    // A change to any of these wakes the machine, so only the other conditions are polled.
    let may_be_stale = machine_is(owner, NODE_READY, "True")
        && RemediationView::of(owner, machine.seen).is_none()
        && [key::PAUSED, key::REMEDIATE_MACHINE].iter().all(|it| annotation(owner, it).is_none())
        && !is_deleting(owner);
    if !may_be_stale {
        return Ok(());
    }
    machine.best_effort(|machine| clear(machine, owner)).map(drop)
}

fn clear(machine: &mut Draft<'_, impl Kind>, owner: &Machine) -> Flow {
    let (Some(finding), Some(node)) = (finding::read(owner), node_ref(owner)) else {
        return Ok(());
    };
    let grace = machine.settings.retry_interval();
    let next_poll = later(machine.now, grace);
    let nodes = nodes::read(machine, owner, WorkloadCall::ReadNode(node.into()))?;
    let recovered = nodes.first().and_then(|node| recovered_since(&finding, owner, node));
    // Give the health check time to clear it first. A future time means a Node's clock is wrong.
    let is_recent = |since: Timestamp| since <= next_poll && machine.now < later(since, grace);
    if recovered.is_none_or(is_recent) {
        machine.requeue_at(next_poll);
        return Ok(());
    }

    let now = api_time(machine.now);
    let update = Update::new(owner, |owner| {
        let conditions = owner.status.iter_mut().flat_map(|status| &mut status.conditions);
        for passed in conditions.filter(|it| it.type_ == HEALTH_CHECK_SUCCEEDED) {
            (passed.status, passed.reason) = ("True".into(), HEALTH_CHECK_SUCCEEDED.into());
            (passed.message, passed.last_transition_time) = (String::new(), now.clone());
        }
    });
    let wait = machine.update(KubernetesCall::UpdateMachine(update)).inspect_err(|_| {
        machine.event(reason::RECOVERED, "The health check's finding has cleared.");
    })?;
    Err(wait.into())
}

/// Since when the Node has been Ready and free of the finding's conditions, if it is.
fn recovered_since(finding: &Trigger, owner: &Machine, node: &Node) -> Option<Timestamp> {
    let is_ready = node.status("Ready") == Some("True");
    if !is_ready || finding::still_true(finding, owner, Some(node)).is_some() {
        return None;
    }
    let on_node = finding.node_conditions.iter().filter_map(|it| node.conditions.get(&it.type_)?.1);
    let on_machine = (finding.machine_conditions.iter())
        .filter_map(|it| Some(machine_condition(owner, &it.type_)?.last_transition_time.0));
    Some(on_node.chain(on_machine).chain(node.ready_since()).max().unwrap_or(Timestamp::MIN))
}
