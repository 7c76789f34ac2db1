//! What Cluster API does for a Cluster.

use anyhow::Result;
use serde_json::json;

use super::{
    CLUSTER_NAME_LABEL, ensure_deleting, finalizers, is_paused, owners_with, set_status, update,
};
use crate::sandbox::{Kind, Namespace, Object, Snapshot};

const FINALIZER: &str = "cluster.cluster.x-k8s.io";

pub(super) async fn reconcile(api: &Namespace, seen: &Snapshot, cluster: &Object) -> Result<()> {
    if is_paused(cluster, cluster) {
        return Ok(());
    }
    let infra = seen.get(Kind::HetznerCluster, cluster.text("/spec/infrastructureRef/name"));
    if cluster.is_deleting() {
        return delete(api, seen, cluster, infra).await;
    }

    let mut patch = json!({"metadata": {"finalizers": finalizers(cluster, FINALIZER, true)}});
    let mut status = json!({"phase": "Provisioning"});
    if infra.is_provisioned() {
        if cluster.text("/spec/controlPlaneEndpoint/host").is_empty() {
            patch["spec"] = json!({"controlPlaneEndpoint": infra["spec"]["controlPlaneEndpoint"]});
        }
        status["initialization"] = json!({"infrastructureProvisioned": true});
        status["failureDomains"] = infra["status"]["failureDomains"].clone();
    }
    if infra.is_provisioned() || cluster.is_provisioned() {
        status["phase"] = "Provisioned".into();
    }
    update(api, Kind::Cluster, cluster, patch).await?;
    set_status(api, Kind::Cluster, cluster, status).await?;

    if infra.exists() {
        let adoption = json!({"metadata": {
            "labels": {CLUSTER_NAME_LABEL: cluster.name()},
            "ownerReferences": owners_with(infra, cluster, false),
        }});
        update(api, Kind::HetznerCluster, infra, adoption).await?;
    }
    Ok(())
}

/// Workers go first, then the control plane, then the infrastructure, then the Cluster.
async fn delete(api: &Namespace, seen: &Snapshot, cluster: &Object, infra: &Object) -> Result<()> {
    let (control_plane, workers): (Vec<_>, Vec<_>) = seen
        .all(Kind::Machine)
        .iter()
        .filter(|machine| machine["spec"]["clusterName"] == cluster.name())
        .partition(|machine| machine.label("cluster.x-k8s.io/control-plane").is_some());

    set_status(api, Kind::Cluster, cluster, json!({"phase": "Deleting"})).await?;
    if let Some(machines) = [workers, control_plane].into_iter().find(|group| !group.is_empty()) {
        for machine in machines {
            ensure_deleting(api, Kind::Machine, machine).await?;
        }
        Ok(())
    } else if infra.exists() {
        ensure_deleting(api, Kind::HetznerCluster, infra).await
    } else {
        let patch = json!({"metadata": {"finalizers": finalizers(cluster, FINALIZER, false)}});
        update(api, Kind::Cluster, cluster, patch).await
    }
}
