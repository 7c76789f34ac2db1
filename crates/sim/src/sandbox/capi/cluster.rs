//! A stand-in for Cluster API's Cluster controller.

use anyhow::Result;
use serde_json::json;

use super::{
    CONTROL_PLANE_INITIALIZED, INFRASTRUCTURE_READY, Pass,
    write::{Draft, ensure_deleting, finalizer_patch, owners_with, update},
};
use crate::sandbox::{Kind, Object, kind::CLUSTER_NAME_LABEL};

const FINALIZER: &str = "cluster.cluster.x-k8s.io";

pub(super) async fn reconcile(pass: &Pass<'_>, cluster: &Object) -> Result<()> {
    let infra = pass.seen.get(Kind::HetznerCluster, cluster.text("/spec/infrastructureRef/name"));
    let control_plane = pass.resolve(&cluster["spec"]["controlPlaneRef"]);
    if cluster.is_deleting() {
        return delete(pass, cluster, control_plane).await;
    }

    let mut patch = finalizer_patch(cluster, FINALIZER, true);
    if infra.is_provisioned() && cluster.text("/spec/controlPlaneEndpoint/host").is_empty() {
        patch["spec"] = json!({"controlPlaneEndpoint": infra["spec"]["controlPlaneEndpoint"]});
    }
    let cluster = &update(pass.api, Kind::Cluster, cluster, patch).await?;

    let mut draft = Draft::of(cluster);
    if infra.is_provisioned() {
        draft.status()["initialization"]["infrastructureProvisioned"] = true.into();
        draft.status()["failureDomains"] = infra["status"]["failureDomains"].clone();
    }
    let phase = if draft.object.is_provisioned() { "Provisioned" } else { "Provisioning" };
    draft.status()["phase"] = phase.into();
    draft.mirror_ready(INFRASTRUCTURE_READY, infra);
    let is_initialized =
        |it: &Object| it["status"]["initialization"]["controlPlaneInitialized"] == true;
    if is_initialized(cluster) || control_plane.is_some_and(|(_, it)| is_initialized(it)) {
        draft.status()["initialization"]["controlPlaneInitialized"] = true.into();
        draft.set(CONTROL_PLANE_INITIALIZED, "True", "Initialized", "");
    } else {
        draft.set(CONTROL_PLANE_INITIALIZED, "False", "NotInitialized", "");
    }
    draft.save(pass.api, Kind::Cluster).await?;

    let parts = [(Kind::HetznerCluster, infra)].into_iter().chain(control_plane);
    for (kind, part) in parts.filter(|(_, part)| part.exists()) {
        let adoption = json!({"metadata": {
            "labels": {CLUSTER_NAME_LABEL: cluster.name()},
            "ownerReferences": owners_with(part, cluster.as_owner()),
        }});
        update(pass.api, kind, part, adoption).await?;
    }
    Ok(())
}

/// Deletes the workers, then the control plane, then the infrastructure, then the Cluster.
async fn delete(
    pass: &Pass<'_>,
    cluster: &Object,
    control_plane: Option<(Kind, &Object)>,
) -> Result<()> {
    let mut draft = Draft::of(cluster);
    draft.status()["phase"] = "Deleting".into();
    let cluster = &draft.save(pass.api, Kind::Cluster).await?;

    let of_kind =
        |kind| pass.seen.of_cluster(kind, cluster.name()).into_iter().map(move |it| (kind, it));
    let (control_plane_objects, mut workers): (Vec<_>, Vec<_>) =
        of_kind(Kind::Machine).partition(|(_, machine)| machine.is_control_plane());
    workers.extend(of_kind(Kind::MachineDeployment).chain(of_kind(Kind::MachineSet)));
    // With a `controlPlaneRef`, leave the control plane Machines to that object, even if it is
    // gone.
    let mut control_plane_objects =
        control_plane.map_or(control_plane_objects, |control_plane| vec![control_plane]);
    control_plane_objects.retain(|(_, object)| object.exists());
    if let Some(group) =
        [workers, control_plane_objects].into_iter().find(|group| !group.is_empty())
    {
        for (kind, object) in group {
            ensure_deleting(pass.api, kind, object).await?;
        }
        return Ok(());
    }

    let name = cluster.text("/spec/infrastructureRef/name");
    let infra = pass.api.get(Kind::HetznerCluster, name).await?;
    if infra.exists() {
        return ensure_deleting(pass.api, Kind::HetznerCluster, &infra).await;
    }
    let patch = finalizer_patch(cluster, FINALIZER, false);
    update(pass.api, Kind::Cluster, cluster, patch).await.map(drop)
}
