//! What Cluster API does for a Machine.

use anyhow::Result;
use serde_json::json;

use super::{
    CLUSTER_NAME_LABEL, ensure_deleting, finalizers, is_paused, owners_with, set_status, update,
};
use crate::sandbox::{Kind, Namespace, Object, Snapshot};

const FINALIZER: &str = "machine.cluster.x-k8s.io";

pub(super) async fn reconcile(api: &Namespace, seen: &Snapshot, machine: &Object) -> Result<()> {
    let cluster = seen.get(Kind::Cluster, machine.text("/spec/clusterName"));
    if !cluster.exists() || is_paused(cluster, machine) {
        return Ok(());
    }
    let kind = match machine.text("/spec/infrastructureRef/kind") {
        "HCloudMachine" => Kind::CloudMachine,
        _ => Kind::BareMetalMachine,
    };
    let infra = seen.get(kind, machine.text("/spec/infrastructureRef/name"));
    if machine.is_deleting() {
        return delete(api, machine, kind, infra).await;
    }

    let labels = json!({CLUSTER_NAME_LABEL: cluster.name()});
    let mut patch = json!({"metadata": {
        "finalizers": finalizers(machine, FINALIZER, true),
        "labels": labels,
        "ownerReferences": owners_with(machine, cluster, false),
    }});
    let mut status = json!({"phase": "Pending"});
    if !machine.text("/spec/bootstrap/dataSecretName").is_empty() {
        status["phase"] = "Provisioning".into();
        status["initialization"]["bootstrapDataSecretCreated"] = true.into();
    }
    let provider_id = infra.text("/spec/providerID");
    let has_results =
        (infra.is_provisioned() || machine.is_provisioned()) && !provider_id.is_empty();
    if has_results {
        patch["spec"] = json!({"providerID": provider_id});
        status["initialization"]["infrastructureProvisioned"] = true.into();
        status["addresses"] = infra["status"]["addresses"].clone();
        status["failureDomain"] = infra["status"]["failureDomain"].clone();
    }
    if has_results || machine.is_provisioned() {
        status["phase"] = "Provisioned".into();
    }
    update(api, Kind::Machine, machine, patch).await?;
    set_status(api, Kind::Machine, machine, status).await?;

    if infra.exists() {
        let owners = owners_with(infra, machine, true);
        let adoption = json!({"metadata": {"labels": labels, "ownerReferences": owners}});
        update(api, kind, infra, adoption).await?;
    }
    Ok(())
}

async fn delete(api: &Namespace, machine: &Object, kind: Kind, infra: &Object) -> Result<()> {
    set_status(api, Kind::Machine, machine, json!({"phase": "Deleting"})).await?;
    if infra.exists() {
        return ensure_deleting(api, kind, infra).await;
    }
    let patch = json!({"metadata": {"finalizers": finalizers(machine, FINALIZER, false)}});
    update(api, Kind::Machine, machine, patch).await
}
