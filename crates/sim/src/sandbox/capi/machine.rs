//! A stand-in for Cluster API's Machine controller.

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    CONTROL_PLANE_INITIALIZED, HEALTH_CHECK_SUCCEEDED, INFRASTRUCTURE_READY, Pass,
    write::{Draft, as_controller, ensure_deleting, finalizer_patch, owners_with, update},
};
use crate::sandbox::{Condition, Kind, Object, kind::CLUSTER_NAME_LABEL};

const FINALIZER: &str = "machine.cluster.x-k8s.io";
const HOOK_PREFIX: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io";
const NODE_READY: &str = "NodeReady";

pub(super) async fn reconcile(pass: &Pass<'_>, cluster: &Object, machine: &Object) -> Result<()> {
    let infra = pass.resolve(&machine["spec"]["infrastructureRef"]);
    let (kind, infra) = infra.context("a Machine names an unknown kind")?;
    if machine.is_deleting() {
        let machine = save_status(pass, cluster, machine, infra).await?;
        return delete(pass, &machine, kind).await;
    }

    let labels = json!({CLUSTER_NAME_LABEL: cluster.name()});
    let mut patch = finalizer_patch(machine, FINALIZER, true);
    patch["metadata"]["labels"] = labels.clone();
    if machine.controller().is_none() {
        patch["metadata"]["ownerReferences"] = owners_with(machine, cluster.as_owner()).into();
    }
    if has_results(machine, infra) {
        patch["spec"] = json!({"providerID": infra["spec"]["providerID"]});
    }
    let machine = &update(pass.api, Kind::Machine, machine, patch).await?;
    save_status(pass, cluster, machine, infra).await?;

    if infra.exists() {
        let mut owners = owners_with(infra, as_controller(machine));
        owners.retain(|it| {
            !matches!(Kind::of(it), Some(Kind::MachineSet | Kind::KubeadmControlPlane))
        });
        let adoption = json!({"metadata": {"labels": labels, "ownerReferences": owners}});
        update(pass.api, kind, infra, adoption).await?;
    }
    Ok(())
}

fn has_results(machine: &Object, infra: &Object) -> bool {
    (infra.is_provisioned() || machine.is_provisioned())
        && !infra.text("/spec/providerID").is_empty()
}

async fn save_status(
    pass: &Pass<'_>,
    cluster: &Object,
    machine: &Object,
    infra: &Object,
) -> Result<Object> {
    let mut draft = Draft::of(machine);
    let has_data = !machine.text("/spec/bootstrap/dataSecretName").is_empty();
    if has_data {
        draft.status()["initialization"]["bootstrapDataSecretCreated"] = true.into();
    }
    if has_results(machine, infra) {
        draft.status()["initialization"]["infrastructureProvisioned"] = true.into();
        for field in ["addresses", "failureDomain"] {
            draft.status()[field] = infra["status"][field].clone();
        }
    }
    draft.mirror_ready(INFRASTRUCTURE_READY, infra);
    mirror_node(pass, cluster, &mut draft);

    let parts = [INFRASTRUCTURE_READY, NODE_READY, HEALTH_CHECK_SUCCEEDED];
    let any_is = |status| parts.iter().any(|part| draft.object.condition(part).status == status);
    let (status, reason) = if machine.is_deleting() || any_is("False") {
        ("False", "NotReady")
    } else if any_is("Unknown") {
        ("Unknown", "ReadyUnknown")
    } else {
        ("True", "Ready")
    };
    draft.set("Ready", status, reason, "");
    let phase = match &draft.object {
        it if it.is_deleting() => "Deleting",
        it if it.node_name().is_some() => "Running",
        it if it.is_provisioned() => "Provisioned",
        _ if has_data => "Provisioning",
        _ => "Pending",
    };
    draft.status()["phase"] = phase.into();
    draft.save(pass.api, Kind::Machine).await
}

/// Sets the Machine's `nodeRef` and `NodeReady` condition from the Node with the same provider ID.
fn mirror_node(pass: &Pass<'_>, cluster: &Object, machine: &mut Draft<'_>) {
    let nodes = pass.nodes.get(cluster.name());
    let provider_id = machine.object.text("/spec/providerID");
    let node = nodes.into_iter().flatten().find(|node| node.provider_id == provider_id);
    if let Some(node) = node {
        machine.status()["nodeRef"] = json!({"name": node.name});
    }
    let ready = node.and_then(|node| node.conditions.get("Ready"));
    let is_initialized = cluster.condition(CONTROL_PLANE_INITIALIZED).is_true();
    let (status, reason) = match ready.map(|ready| ready.status) {
        _ if !cluster.is_provisioned() || !is_initialized => ("Unknown", "InspectionFailed"),
        _ if nodes.is_none() => ("Unknown", "ConnectionDown"),
        Some("True") => ("True", "NodeReady"),
        Some("False") => ("False", "NodeNotReady"),
        Some(_) => ("Unknown", "NodeReadyUnknown"),
        None if machine.object.node_name().is_some() => ("False", "NodeDeleted"),
        None if machine.object.is_deleting() => ("Unknown", "NodeDoesNotExist"),
        None => ("Unknown", "InspectionFailed"),
    };
    let since = ready.map(|ready| ready.since);
    machine.put(NODE_READY, Condition { status, reason, message: "", since });
}

/// Waits until no pre-terminate hook is left. Then deletes the infrastructure machine, the Node and
/// the Machine, in that order.
async fn delete(pass: &Pass<'_>, machine: &Object, kind: Kind) -> Result<()> {
    let mut annotations = machine["metadata"]["annotations"].as_object().into_iter().flatten();
    if annotations.any(|(key, _)| key.starts_with(HOOK_PREFIX)) {
        return Ok(());
    }
    let infra = pass.api.get(kind, machine.text("/spec/infrastructureRef/name")).await?;
    if infra.exists() {
        return ensure_deleting(pass.api, kind, &infra).await;
    }
    if let Some(workload) = pass.workloads.get(machine.cluster_name()) {
        // Ignore the error, which only means that there is no Node.
        let _ = workload.delete_node(machine.name());
    }
    let patch = finalizer_patch(machine, FINALIZER, false);
    update(pass.api, Kind::Machine, machine, patch).await.map(drop)
}
