//! Checks the Node directly. The health check does not update its finding during a remediation.

use ironherd_api::remediation::{Trigger, UnhealthyCondition};

use super::target::Target;
use super::trigger;
use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;
use crate::rules::nodes;

/// The most settling times to wait, or one flapping Node would block every other remediation.
const MAX_SETTLINGS: i32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Recovered,
    Unhealthy {
        /// Only a kubelet that runs can say whether its Node is ready.
        kubelet_runs: bool,
    },
    NodeDeleted,
    /// The Machine has the annotation `remediate-machine`.
    Marked,
}

/// The result of one check of the Node.
pub(super) struct NodeCheck {
    pub(super) health: Health,
    /// The health check's findings that belong to this remediation.
    pub(super) findings: Vec<Trigger>,
    pub(super) has_had_node: bool,
    other_nodes: Vec<Node>,
}

pub(super) fn check(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<NodeCheck> {
    let by_name = node_ref(target.owner).map(|name| WorkloadCall::ReadNode(name.into()));
    check_with(remediation, target, by_name.unwrap_or(WorkloadCall::ListNodes), |_| false)
}

/// Checks the Node just before acting. Waits if others have just recovered, since it may be next.
pub(super) fn final_check(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
) -> Flow<NodeCheck> {
    // List the Nodes again after any other call, which may have taken long.
    let found = check_with(remediation, target, WorkloadCall::ListNodes, |_| true)?;
    let latest_return = found.other_nodes.iter().filter_map(Node::ready_since).max();

    let settling = remediation.settings.settling_time;
    let began = remediation.status().settling_since.clone().unwrap_or(api_time(remediation.now));
    let at_most = later(began.0, settling.saturating_mul(MAX_SETTLINGS));
    match latest_return.map(|since| later(since, settling).min(at_most)) {
        Some(until)
            if remediation.now < until && matches!(found.health, Health::Unhealthy { .. }) =>
        {
            remediation.status_mut().settling_since = Some(began);
            let message = format!("Other Nodes are just coming back. Waiting until {until}.");
            wait_until(until, reason::SETTLING, message)
        }
        _ => Ok(found),
    }
}

/// Whether `node` is the Machine's. After a move there is no `nodeRef`, so it uses the provider ID.
pub(super) fn is_node_of(owner: &Machine, node: &Node) -> bool {
    match node_ref(owner) {
        Some(name) => node.name == name,
        None => non_blank(&owner.spec.provider_id)
            .is_some_and(|id| non_blank(&node.provider_id) == Some(id)),
    }
}

fn check_with(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
    call: WorkloadCall,
    outdates: fn(&Effect) -> bool,
) -> Flow<NodeCheck> {
    let owner = target.owner;
    let is_marked = has_annotation(owner, key::REMEDIATE_MACHINE);
    let is_known_node = node_ref(owner).is_some() || trigger::names_a_node(remediation);
    let needs_answer = is_known_node || target.was_moved();
    let mut other_nodes = Vec::new();
    if !is_marked && (needs_answer || non_blank(&owner.spec.provider_id).is_some()) {
        match catch(nodes::read_since(outdates, remediation, owner, call))? {
            Ok(nodes) => other_nodes = nodes,
            Err(unreachable) if needs_answer => {
                remediation.status_mut().settling_since = None;
                return Err(unreachable.into());
            }
            Err(own) if own.class() == Class::OperatorFault => return Err(own.into()),
            // Go on without the Nodes: a first control plane machine that is down leaves no API.
            Err(_) => {}
        }
    }
    let node = other_nodes.extract_if(.., |node| is_node_of(owner, node)).next();
    let has_had_node = is_known_node || node.is_some();
    if !has_had_node {
        // Do not wait for other Nodes to recover: this one has never existed.
        other_nodes.clear();
    }

    let findings = trigger::findings(remediation, owner, node.as_ref());
    let health = match &node {
        _ if is_marked => Health::Marked,
        None if node_ref(owner).is_some() => Health::NodeDeleted,
        None => Health::Unhealthy { kubelet_runs: false },
        Some(node) if has_recovered(&findings, node, owner) => Health::Recovered,
        Some(node) => Health::Unhealthy {
            kubelet_runs: matches!(node.status("Ready"), Some("True" | "False")),
        },
    };
    Ok(NodeCheck { health, findings, has_had_node, other_nodes })
}

/// Whether the Node is Ready and all findings have cleared. A Node with a bad disk is often Ready.
fn has_recovered(findings: &[Trigger], node: &Node, owner: &Machine) -> bool {
    let on_machine = |type_| machine_condition(owner, type_).map(|it| it.status.as_str());
    let mut of_node = findings.iter().flat_map(|finding| &finding.node_conditions);
    let mut of_machine = findings.iter().flat_map(|finding| &finding.machine_conditions);
    !findings.is_empty()
        && node.status("Ready") == Some("True")
        && of_node.all(|it| has_cleared(it, node.status(&it.type_)))
        && of_machine.all(|it| has_cleared(it, on_machine(&it.type_)))
}

/// Whether an unhealthy condition has cleared. A missing or `Unknown` one has not.
fn has_cleared(unhealthy: &UnhealthyCondition, current: Option<&str>) -> bool {
    current.is_some_and(|current| current != "Unknown" && current != unhealthy.status)
}
