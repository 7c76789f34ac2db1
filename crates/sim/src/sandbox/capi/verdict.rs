//! How a MachineHealthCheck judges one Machine.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{CONTROL_PLANE_INITIALIZED, INFRASTRUCTURE_READY, REMEDIATE_MACHINE};
use crate::sandbox::{Object, workload::Node};

const DEFAULT_STARTUP_SECONDS: u64 = 600;

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Healthy,
    /// The Machine has no Node yet, is within a timeout, or is being deleted. It is not remediated,
    /// but counts as unhealthy for the threshold.
    Pending,
    Unhealthy {
        reason: &'static str,
        message: String,
    },
}

pub(super) fn judge(check: &Object, cluster: &Object, machine: &Object, nodes: &[Node]) -> Verdict {
    if machine.annotation(REMEDIATE_MACHINE).is_some() {
        let message = format!(
            "Health check failed: marked for remediation via {REMEDIATE_MACHINE} annotation"
        );
        return Verdict::Unhealthy { reason: "HasRemediateAnnotation", message };
    }
    let node = nodes.iter().find(|node| Some(&*node.name) == machine.node_name());
    let is_initialized = cluster.condition(CONTROL_PLANE_INITIALIZED).is_true();
    let is_judged = cluster.condition(INFRASTRUCTURE_READY).is_true()
        && (is_initialized || machine.is_control_plane());
    let verdict = match (node, machine.node_name().filter(|_| is_initialized)) {
        (Some(_), _) if !is_judged => Verdict::Healthy,
        (None, _) if !is_judged => Verdict::Pending,
        (Some(node), _) => judge_node(check, node),
        (None, Some(name)) => failed("NodeDeleted", &[format!("Node {name} has been deleted")]),
        (None, None) => judge_startup(check, cluster, machine),
    };
    if verdict == Verdict::Healthy && machine.is_deleting() { Verdict::Pending } else { verdict }
}

fn judge_node(check: &Object, node: &Node) -> Verdict {
    let (mut verdict, mut bullets) = (Verdict::Healthy, Vec::new());
    for entry in check.items("/spec/checks/unhealthyNodeConditions") {
        let (type_, timeout) =
            (entry["type"].as_str().unwrap_or_default(), seconds(&entry["timeoutSeconds"]));
        match node.conditions.get(type_).filter(|found| entry["status"] == found.status) {
            Some(found) if found.since + timeout <= Timestamp::now() => bullets.push(format!(
                "Condition {type_} on Node is reporting status {} with reason {} for more than {}",
                found.status,
                found.reason,
                go_duration(timeout)
            )),
            Some(_) => verdict = Verdict::Pending,
            None => {}
        }
    }
    if bullets.is_empty() { verdict } else { failed("UnhealthyNode", &bullets) }
}

/// Checks the Node startup timeout. It also runs while the server is being provisioned, and
/// restarts when the Machine's infrastructure becomes ready.
fn judge_startup(check: &Object, cluster: &Object, machine: &Object) -> Verdict {
    let timeout = check["spec"]["checks"]["nodeStartupTimeoutSeconds"].as_u64();
    let timeout = Duration::from_secs(timeout.unwrap_or(DEFAULT_STARTUP_SECONDS));
    let milestones = [
        cluster.condition(CONTROL_PLANE_INITIALIZED),
        cluster.condition(INFRASTRUCTURE_READY),
        machine.condition(INFRASTRUCTURE_READY),
    ];
    let reached = milestones.into_iter().filter(|it| it.is_true()).filter_map(|it| it.since);
    let start = reached.chain(machine.text("/metadata/creationTimestamp").parse().ok()).max();
    if timeout.is_zero() || start.is_none_or(|start| Timestamp::now() <= start + timeout) {
        return Verdict::Pending;
    }
    let bullet = format!("Node failed to report startup in {}", go_duration(timeout));
    failed("NodeStartupTimeout", &[bullet])
}

fn failed(reason: &'static str, bullets: &[String]) -> Verdict {
    let message = format!("Health check failed:\n  * {}", bullets.join("\n  * "));
    Verdict::Unhealthy { reason, message }
}

fn seconds(count: &Value) -> Duration {
    Duration::from_secs(count.as_u64().unwrap_or_default())
}

fn go_duration(duration: Duration) -> String {
    let all = duration.as_secs();
    match (all / 3600, all / 60 % 60, all % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
