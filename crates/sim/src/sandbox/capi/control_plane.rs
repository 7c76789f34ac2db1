//! A stand-in for the KubeadmControlPlane controller. It scales one Machine at a time, and does no
//! rollouts.
//!
//! It never deletes a failed Machine, like the real controller with an external etcd.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Pass,
    owner::{self, Action, controlled_by, replicas},
    write::{Draft, add_cluster_owner, ensure_deleting, finalizer_patch, update},
};
use crate::sandbox::{
    Kind, Object,
    kind::{CLUSTER_NAME_LABEL, CONTROL_PLANE_LABEL},
};

const KIND: Kind = Kind::KubeadmControlPlane;
const FINALIZER: &str = "kubeadm.controlplane.cluster.x-k8s.io";
const API_SERVER_HEALTHY: &str = "APIServerPodHealthy";

pub(super) async fn reconcile(pass: &Pass<'_>, cluster: &Object, owner: &Object) -> Result<()> {
    let machines = controlled_by(owner, pass.seen.all(Kind::Machine));
    if owner.is_deleting() {
        return delete(pass, cluster, owner, &machines).await;
    }
    let owner = &update(pass.api, KIND, owner, finalizer_patch(owner, FINALIZER, true)).await?;
    let template = &owner["spec"]["machineTemplate"]["spec"]["infrastructureRef"];
    if let Some(template) = pass.resolve(template) {
        add_cluster_owner(pass.api, template, cluster).await?;
    }
    if !cluster.is_provisioned() {
        return Ok(());
    }

    if machines.iter().any(|machine| machine.node_name().is_some()) {
        let mut draft = Draft::of(owner);
        draft.status()["initialization"]["controlPlaneInitialized"] = true.into();
        draft.save(pass.api, KIND).await?;
    }
    for machine in machines {
        let mut draft = Draft::of(machine);
        match machine.condition("NodeReady").reason {
            "NodeReady" | "NodeNotReady" => draft.set(API_SERVER_HEALTHY, "True", "Running", ""),
            _ => draft.set(API_SERVER_HEALTHY, "Unknown", "InspectionFailed", ""),
        }
        draft.save(pass.api, Kind::Machine).await?;
    }
    owner::act(pass, owner, |machines| plan(cluster, owner, machines)).await
}

/// Plans the next scaling step. Plans nothing while a Machine is unhealthy or being deleted, so a
/// replacement is created only after the old Machine is gone.
fn plan<'m>(cluster: &Object, owner: &Object, machines: &[&'m Object]) -> Vec<Action<'m>> {
    let is_deleting = machines.iter().any(|machine| machine.is_deleting());
    let is_stable = machines.iter().all(|it| it.condition(API_SERVER_HEALTHY).is_true());
    let oldest = machines.iter().min_by_key(|machine| machine.text("/metadata/creationTimestamp"));
    match oldest {
        _ if is_deleting || !is_stable => vec![],
        _ if machines.len() < replicas(owner) => {
            vec![Action::Create(next(cluster, owner, machines))]
        }
        Some(oldest) if machines.len() > replicas(owner) => vec![Action::Delete(oldest)],
        _ => vec![],
    }
}

/// The manifest of the next Machine, in the failure domain that has the fewest Machines.
fn next(cluster: &Object, owner: &Object, machines: &[&Object]) -> Value {
    let mut machine = json!({
        "metadata": {"labels": {
            CLUSTER_NAME_LABEL: cluster.name(),
            CONTROL_PLANE_LABEL: "",
            "cluster.x-k8s.io/control-plane-name": owner.name(),
        }},
        "spec": {
            "clusterName": cluster.name(),
            "version": owner["spec"]["version"],
            "infrastructureRef": owner["spec"]["machineTemplate"]["spec"]["infrastructureRef"],
        },
    });
    let domains = cluster.items("/status/failureDomains").iter();
    let domains = domains.filter(|it| it["controlPlane"] == true).map(|it| &it["name"]);
    let usage =
        |name: &&Value| machines.iter().filter(|it| it["spec"]["failureDomain"] == **name).count();
    if let Some(domain) = domains.min_by_key(usage) {
        machine["spec"]["failureDomain"] = domain.clone();
    }
    machine
}

/// Deletes the control plane's Machines, then removes its finalizer. Waits for the workers to be
/// gone first, even if the Cluster is not being deleted.
async fn delete(
    pass: &Pass<'_>,
    cluster: &Object,
    owner: &Object,
    machines: &[&Object],
) -> Result<()> {
    if machines.is_empty() {
        update(pass.api, KIND, owner, finalizer_patch(owner, FINALIZER, false)).await?;
    } else if pass.seen.of_cluster(Kind::Machine, cluster.name()).len() == machines.len() {
        for machine in machines {
            ensure_deleting(pass.api, Kind::Machine, machine).await?;
        }
    }
    Ok(())
}
