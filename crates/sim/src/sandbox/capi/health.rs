//! What Cluster API v1.13 does about Nodes: it mirrors them on their Machines, checks their health
//! with external remediation, and deletes a Machine that its provider has given up.
//!
//! There is no start-up timeout and no `maxInFlight`, and a deleted Machine gets no successor.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{CLUSTER_NAME_LABEL, is_changed_by, owners_with};
use crate::sandbox::{
    Kind, Namespace, Object, Workload,
    workload::{HealthCheck, Node, Verdict},
};

const SUCCEEDED: &str = "HealthCheckSucceeded";
const OWNER_REMEDIATED: &str = "OwnerRemediated";

/// One pass. A conflict ends it, and the next pass starts from what is stored.
pub(super) async fn reconcile(api: &Namespace, workload: &Workload) -> Result<()> {
    let seen = api.snapshot_of(&[Kind::Machine, Kind::Remediation]).await?;
    for request in seen.all(Kind::Remediation) {
        if !seen.get(Kind::Machine, request.name()).exists() {
            api.delete(Kind::Remediation, request.name()).await?;
        }
    }
    let (machines, state) = workload.follow(seen.all(Kind::Machine));
    let node_of = |machine: &Object| state.nodes.get(machine.name());
    let check = state.health_check.as_ref().filter(|_| !state.is_disconnected);
    let check = check.map(|check| {
        let is_in_doubt = |it: &&&Object| !matches!(check.judge(node_of(it)), Verdict::Healthy);
        let limit = machines.len() * check.max_unhealthy_percent / 100;
        (check, machines.iter().filter(is_in_doubt).count() <= limit)
    });

    for machine in machines.into_iter().filter(|machine| !machine.is_deleting()) {
        let node = node_of(machine);
        let machine = mirror(api, machine, node, state.is_disconnected).await?;
        if [SUCCEEDED, OWNER_REMEDIATED].iter().all(|type_| machine.condition(type_).is_false()) {
            api.delete(Kind::Machine, machine.name()).await?;
        } else if let Some((check, is_allowed)) = check {
            let has_request = seen.get(Kind::Remediation, machine.name()).exists();
            act(api, check, &machine, node, has_request, is_allowed).await?;
        }
    }
    Ok(())
}

async fn mirror(
    api: &Namespace,
    machine: &Object,
    node: Option<&Node>,
    is_disconnected: bool,
) -> Result<Object> {
    let ready = node.and_then(|node| node.conditions.get("Ready"));
    let (status, reason, since) = match ready {
        _ if is_disconnected => ("Unknown", "ConnectionDown", None),
        _ if node.is_some_and(|node| node.is_deleted) => ("False", "NodeDeleted", None),
        None => ("Unknown", "InspectionFailed", None),
        Some(it) if it.status == "True" => (it.status, "NodeReady", Some(it.since)),
        Some(it) if it.status == "False" => (it.status, "NodeNotReady", Some(it.since)),
        Some(it) => (it.status, "NodeReadyUnknown", Some(it.since)),
    };
    let condition = json!({"type": "NodeReady", "status": status, "reason": reason, "message": ""});
    let mut status = json!({"conditions": conditions_with(machine, condition, since)});
    if let Some(node) = node.filter(|_| !is_disconnected) {
        status["nodeRef"] = json!({"name": node.name});
    }
    update_status(api, machine, status).await
}

async fn act(
    api: &Namespace,
    check: &HealthCheck,
    machine: &Object,
    node: Option<&Node>,
    has_request: bool,
    is_allowed: bool,
) -> Result<()> {
    let (status, reason, message) = match check.judge(node) {
        Verdict::Healthy
            if has_request || !is_allowed || machine.condition(SUCCEEDED).is_false() =>
        {
            if has_request && is_allowed {
                api.delete(Kind::Remediation, machine.name()).await?;
            }
            ("True", SUCCEEDED, String::new())
        }
        // The words are frozen while the request exists.
        Verdict::Unhealthy { .. }
            if has_request && is_allowed && machine.condition(SUCCEEDED).is_false() =>
        {
            return Ok(());
        }
        Verdict::Unhealthy { reason, message } => {
            if !has_request && is_allowed {
                let request = json!({
                    "metadata": {
                        "labels": {CLUSTER_NAME_LABEL: machine["spec"]["clusterName"]},
                        "ownerReferences": owners_with(&Object::default(), machine, false),
                    },
                    "spec": {"strategy": check.strategy},
                });
                api.apply(Kind::Remediation, machine.name(), request).await?;
            }
            ("False", reason, message)
        }
        Verdict::Healthy | Verdict::Pending => return Ok(()),
    };
    let condition =
        json!({"type": SUCCEEDED, "status": status, "reason": reason, "message": message});
    let conditions = conditions_with(machine, condition, None);
    update_status(api, machine, json!({"conditions": conditions})).await.map(drop)
}

/// The Machine's conditions with `new` among them. It is dated `since`, or from its last change.
fn conditions_with(machine: &Object, mut new: Value, since: Option<Timestamp>) -> Vec<Value> {
    let mut conditions = machine.items("/status/conditions").to_vec();
    let old = conditions.iter_mut().find(|old| old["type"] == new["type"]);
    new["lastTransitionTime"] = match (&old, since) {
        (Some(old), None) if old["status"] == new["status"] => old["lastTransitionTime"].clone(),
        _ => format!("{:.0}", since.unwrap_or_else(Timestamp::now)).into(),
    };
    match old {
        Some(old) => *old = new,
        None => conditions.push(new),
    }
    conditions
}

/// A patch replaces the whole list of conditions, so it must fail if somebody else has written.
async fn update_status(api: &Namespace, machine: &Object, status: Value) -> Result<Object> {
    if !is_changed_by(&machine["status"], &status) {
        return Ok(machine.clone());
    }
    let (name, version) = (machine.name(), machine.text("/metadata/resourceVersion"));
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
    let params = PatchParams::default().validation_strict();
    let patched = api.api(Kind::Machine).patch_status(name, &params, &patch).await;
    let patched = patched.with_context(|| format!("cannot set the status of Machine {name}"))?;
    Ok(Object(serde_json::to_value(patched)?))
}
