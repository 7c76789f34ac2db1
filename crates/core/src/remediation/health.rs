//! Looking at the Node itself. The health check's words are frozen while its request exists.

use ironherd_api::conditions::table::Class;
use ironherd_api::remediation::{Trigger, UnhealthyCondition};

use super::target::Target;
use super::trigger;
use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;
use crate::rules::nodes;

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
    /// It is annotated for replacement.
    Marked,
}

/// What one look has shown.
pub(super) struct Examination {
    pub(super) health: Health,
    /// What the health check has found, as far as that belongs to the request.
    pub(super) readings: Vec<Trigger>,
    pub(super) has_had_node: bool,
    other_nodes: Vec<Node>,
}

pub(super) fn look(
    request: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<Examination> {
    let by_name = node_ref(target.owner).map(|name| WorkloadCall::ReadNode(name.into()));
    examine(request, target, by_name.unwrap_or(WorkloadCall::ListNodes), |_| false)
}

/// The last look before acting. After an outage, this Node may be the next to come back by itself.
pub(super) fn last_look(
    request: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<Examination> {
    // Any other call may have taken long, so the list must be the very latest.
    let found = examine(request, target, WorkloadCall::ListNodes, |_| true)?;
    let latest_return = found.other_nodes.iter().filter_map(Node::ready_since).max();

    let settling = request.settings.settling_time;
    let began = request.status().settling_since.clone().unwrap_or(api_time(request.now));
    let at_most = later(began.0, settling.saturating_mul(MAX_SETTLINGS));
    match latest_return.map(|since| later(since, settling).min(at_most)) {
        Some(until) if request.now < until && matches!(found.health, Health::Unhealthy { .. }) => {
            request.status_mut().settling_since = Some(began);
            let message = format!("Other Nodes are just coming back. Waiting until {until}.");
            wait_until(until, reason::SETTLING, message)
        }
        _ => Ok(found),
    }
}

/// Whether `node` is the Machine's. The provider ID tells while a move has left no `nodeRef`.
pub(super) fn is_node_of(owner: &Machine, node: &Node) -> bool {
    match node_ref(owner) {
        Some(name) => node.name == name,
        None => non_blank(&owner.spec.provider_id)
            .is_some_and(|id| non_blank(&node.provider_id) == Some(id)),
    }
}

fn examine(
    request: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
    call: WorkloadCall,
    outdates: fn(&Effect) -> bool,
) -> Flow<Examination> {
    let owner = target.owner;
    let is_marked = has_annotation(owner, key::REMEDIATE_MACHINE);
    let is_known_node = node_ref(owner).is_some() || trigger::names_a_node(request);
    let needs_answer = is_known_node || target.was_moved();
    let mut other_nodes = Vec::new();
    if !is_marked && (needs_answer || non_blank(&owner.spec.provider_id).is_some()) {
        match catch(nodes::read_since(outdates, request, owner, call))? {
            Ok(nodes) => other_nodes = nodes,
            Err(unreachable) if needs_answer => {
                request.status_mut().settling_since = None;
                return Err(unreachable.into());
            }
            Err(own) if own.class() == Class::OperatorFault => return Err(own.into()),
            // A first control plane machine that never came up leaves nobody to ask.
            Err(_) => {}
        }
    }
    let node = other_nodes.extract_if(.., |node| is_node_of(owner, node)).next();
    let has_had_node = is_known_node || node.is_some();
    if !has_had_node {
        // It waits for no return of others, since it has never been there.
        other_nodes.clear();
    }

    let readings = trigger::readings(request, owner, node.as_ref());
    let health = match &node {
        _ if is_marked => Health::Marked,
        None if node_ref(owner).is_some() => Health::NodeDeleted,
        None => Health::Unhealthy { kubelet_runs: false },
        Some(node) if has_recovered(&readings, node, owner) => Health::Recovered,
        Some(node) => Health::Unhealthy {
            kubelet_runs: matches!(node.status("Ready"), Some("True" | "False")),
        },
    };
    Ok(Examination { health, readings, has_had_node, other_nodes })
}

/// Being Ready is needed, but not enough: a node with a failing disk often is.
fn has_recovered(readings: &[Trigger], node: &Node, owner: &Machine) -> bool {
    let on_machine = |type_| machine_condition(owner, type_).map(|it| it.status.as_str());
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
