//! A stand-in for Cluster API's Cluster and Machine controllers, under the v1beta2 contract.
//!
//! It does what a provider can notice of them: ownership, the copying of results, pausing and the
//! order of deletion. It drains nothing, and knows Nodes only in a cluster that has a [`Workload`].

mod cluster;
mod health;
mod machine;
#[cfg(test)]
mod tests;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ApiResource, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::{Kind, Namespace, Object, Workload, wait::POLL_INTERVAL, workload};

const KINDS: [Kind; 5] = [
    Kind::Cluster,
    Kind::Machine,
    Kind::HetznerCluster,
    Kind::BareMetalMachine,
    Kind::CloudMachine,
];
pub(super) const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// Schemaless CRDs for the kinds that tests use, for when the real ones are not given.
pub(super) fn stand_in_crds() -> Result<Vec<CustomResourceDefinition>> {
    let crd = |(group, kind)| {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1beta2", kind));
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        Ok(serde_json::from_value(json!({
            "metadata": {"name": format!("{}.{}", resource.plural, resource.group)},
            "spec": {
                "group": resource.group,
                "scope": "Namespaced",
                "names": {"kind": resource.kind, "plural": resource.plural},
                "versions": [{
                    "name": resource.version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        }))?)
    };
    let core = ["Cluster", "ClusterClass", "Machine", "MachineDeployment", "MachineHealthCheck"];
    let kubeadm = [
        ("bootstrap.cluster.x-k8s.io", "KubeadmConfigTemplate"),
        ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane"),
        ("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate"),
    ];
    core.into_iter().map(|kind| ("cluster.x-k8s.io", kind)).chain(kubeadm).map(crd).collect()
}

/// The controllers of one namespace, which run until this is dropped.
pub(super) struct Controllers {
    task: JoinHandle<()>,
    errors: Arc<Mutex<Vec<anyhow::Error>>>,
}

impl Controllers {
    pub(super) fn start(namespace: Namespace) -> Self {
        const RETRY: Duration = Duration::from_secs(1);
        const DEBOUNCE: Duration = Duration::from_millis(50);

        let errors = Arc::new(Mutex::new(Vec::new()));
        let latest = Arc::clone(&errors);
        let task = tokio::spawn(async move {
            let watches = KINDS.map(|kind| {
                watcher(namespace.api(kind), watcher::Config::default()).default_backoff().boxed()
            });
            let mut changes = stream::select_all(watches).ready_chunks(1024);
            loop {
                let errors = reconcile(&namespace).await;
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = errors;
                let _ = timeout(RETRY, changes.next()).await;
                sleep(DEBOUNCE).await;
            }
        });
        Self { task, errors }
    }

    /// Serves a workload cluster's API, and looks after its Nodes.
    pub(super) fn for_nodes(namespace: Namespace, workload: Workload, api: TcpListener) -> Self {
        let errors = Arc::new(Mutex::new(Vec::new()));
        let latest = Arc::clone(&errors);
        let task = tokio::spawn(async move {
            let passes = async {
                loop {
                    let errors =
                        Vec::from_iter(health::reconcile(&namespace, &workload).await.err());
                    *latest.lock().unwrap_or_else(PoisonError::into_inner) = errors;
                    sleep(POLL_INTERVAL * 2).await;
                }
            };
            tokio::select! {
                _ = workload::serve(api, workload.clone()) => {}
                () = passes => {}
            }
        });
        Self { task, errors }
    }

    /// What went wrong in the latest pass.
    pub(super) fn errors(&self) -> Vec<String> {
        let errors = self.errors.lock().unwrap_or_else(PoisonError::into_inner);
        errors.iter().map(|error| format!("{error:#}")).collect()
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Takes every Cluster and Machine a step further. One's failure does not hold up the others.
async fn reconcile(namespace: &Namespace) -> Vec<anyhow::Error> {
    let seen = match namespace.snapshot_of(&KINDS).await {
        Ok(seen) => seen,
        Err(error) => return vec![error],
    };
    let mut errors = Vec::new();
    for cluster in seen.all(Kind::Cluster) {
        errors.extend(cluster::reconcile(namespace, &seen, cluster).await.err());
    }
    for machine in seen.all(Kind::Machine) {
        errors.extend(machine::reconcile(namespace, &seen, machine).await.err());
    }
    errors
}

fn is_paused(cluster: &Object, object: &Object) -> bool {
    cluster["spec"]["paused"] == true || object.annotation("cluster.x-k8s.io/paused").is_some()
}

/// The owner references of `object`, with one to `owner` among them.
fn owners_with(object: &Object, owner: &Object, is_controller: bool) -> Vec<Value> {
    let mut reference = json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner.name(),
        "uid": owner["metadata"]["uid"],
    });
    if is_controller {
        json_patch::merge(&mut reference, &json!({"controller": true, "blockOwnerDeletion": true}));
    }
    let mut owners = object.items("/metadata/ownerReferences").to_vec();
    match owners.iter_mut().find(|old| old["kind"] == owner["kind"] && old["name"] == owner.name())
    {
        Some(old) => *old = reference,
        None => owners.push(reference),
    }
    owners
}

/// The finalizers of `object`, with or without `finalizer`.
fn finalizers(object: &Object, finalizer: &str, is_wanted: bool) -> Vec<Value> {
    let mut finalizers = object.items("/metadata/finalizers").to_vec();
    if !is_wanted {
        finalizers.retain(|other| other != finalizer);
    } else if !finalizers.contains(&finalizer.into()) {
        finalizers.push(finalizer.into());
    }
    finalizers
}

fn is_changed_by(value: &Value, patch: &Value) -> bool {
    let mut patched = value.clone();
    json_patch::merge(&mut patched, patch);
    patched != *value
}

/// Patches `object` if that changes it, and only if nobody else has changed it.
async fn update(
    namespace: &Namespace,
    kind: Kind,
    object: &Object,
    mut patch: Value,
) -> Result<()> {
    if is_changed_by(object, &patch) {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        namespace.patch(kind, object.name(), patch).await?;
    }
    Ok(())
}

async fn set_status(
    namespace: &Namespace,
    kind: Kind,
    object: &Object,
    status: Value,
) -> Result<()> {
    if is_changed_by(&object["status"], &status) {
        namespace.patch_status(kind, object.name(), status).await?;
    }
    Ok(())
}

async fn ensure_deleting(namespace: &Namespace, kind: Kind, object: &Object) -> Result<()> {
    if !object.is_deleting() {
        namespace.delete(kind, object.name()).await?;
    }
    Ok(())
}
