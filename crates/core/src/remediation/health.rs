//! Looking at the Node itself. The health check's words are frozen while its request exists.

use ironherd_api::conditions::reason;
use ironherd_api::names::annotation as key;
use ironherd_api::remediation::{Trigger, UnhealthyCondition};

use super::patient::Patient;
use super::{RequestDraft, trigger};
use crate::draft::{later, stored};
use crate::effect::{Node, WorkloadCall};
use crate::flow::{Flow, Stall, catch};
use crate::observed::{annotation, machine_condition};
use crate::workload;

/// So many settling times at most, or one Node that flaps would keep all others from being healed.
const MAX_SETTLINGS: i32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Recovered,
    Unhealthy {
        /// Only a kubelet that runs can say whether its Node is ready.
        kubelet_runs: bool,
    },
    NodeDeleted,
    /// It is annotated for replacement, which Cluster API never takes back.
    Condemned,
}

pub(super) fn look(request: &mut RequestDraft<'_>, patient: &Patient<'_>) -> Flow<Health> {
    Ok(examine(request, patient, |node| WorkloadCall::ReadNode(node.into()))?.0)
}

/// The last look before acting. After an outage, this Node may be the next to come back by itself.
pub(super) fn look_around(request: &mut RequestDraft<'_>, patient: &Patient<'_>) -> Flow<Health> {
    let (health, nodes) = examine(request, patient, |_| WorkloadCall::ListNodes)?;
    let others = nodes.iter().filter(|node| Some(node.name.as_str()) != patient.node_name());
    let latest_return = others.filter_map(Node::ready_since).max();

    let settling = request.settings.settling_time;
    let began = request.status().settling_since.clone().unwrap_or(stored(request.now));
    let at_most = later(began.0, settling.saturating_mul(MAX_SETTLINGS));
    match latest_return.map(|since| later(since, settling).min(at_most)) {
        Some(until) if request.now < until && matches!(health, Health::Unhealthy { .. }) => {
            request.status().settling_since = Some(began);
            let message = format!("Other Nodes are just coming back. Waiting until {until}.");
            Err(Stall::new(reason::SETTLING, message).until(until).into())
        }
        _ => Ok(health),
    }
}

fn examine(
    request: &mut RequestDraft<'_>,
    patient: &Patient<'_>,
    call: impl FnOnce(&str) -> WorkloadCall,
) -> Flow<(Health, Vec<Node>)> {
    let readings = trigger::readings(request, patient.owner);
    if annotation(patient.owner, key::REMEDIATE_MACHINE).is_some()
        || readings.iter().any(|reading| reading.reason == trigger::ANNOTATED)
    {
        return Ok((Health::Condemned, Vec::new()));
    }
    let Some(name) = patient.node_name() else {
        return Ok((Health::Unhealthy { kubelet_runs: false }, Vec::new()));
    };
    let nodes = catch(workload::nodes(request, patient.owner, call(name)))?
        .inspect_err(|_| request.status().settling_since = None)?;
    let health = match nodes.iter().find(|node| node.name == name) {
        None => Health::NodeDeleted,
        Some(node) if has_recovered(&readings, node, patient) => Health::Recovered,
        Some(node) => Health::Unhealthy {
            kubelet_runs: matches!(node.status("Ready"), Some("True" | "False")),
        },
    };
    Ok((health, nodes))
}

/// Being Ready is needed, but not enough: a node with a failing disk often is.
fn has_recovered(readings: &[Trigger], node: &Node, patient: &Patient<'_>) -> bool {
    let on_machine = |type_| machine_condition(patient.owner, type_).map(|it| it.status.as_str());
    let mut of_node = readings.iter().flat_map(|reading| &reading.node_conditions);
    let mut of_machine = readings.iter().flat_map(|reading| &reading.machine_conditions);
    !readings.is_empty()
        && node.status("Ready") == Some("True")
        && of_node.all(|it| has_cleared(it, node.status(&it.type_)))
        && of_machine.all(|it| has_cleared(it, on_machine(&it.type_)))
}

/// A condition that nobody reports any more has not cleared.
fn has_cleared(unhealthy: &UnhealthyCondition, current: Option<&str>) -> bool {
    current.is_some_and(|current| current != "Unknown" && current != unhealthy.status)
}
