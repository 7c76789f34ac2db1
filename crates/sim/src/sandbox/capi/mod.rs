//! Stand-ins for the controllers of Cluster API v1.13, and for those of Kubernetes that it relies
//! on.
//!
//! They do only what a provider can observe: they have no webhooks and drain no Nodes. They act at
//! once where the real controllers take seconds. Running the same tests with `CAPI_BIN` checks that
//! they match the real controllers.

mod cluster;
mod control_plane;
mod deployment;
mod garbage;
mod health;
mod machine;
mod machine_set;
mod owner;
mod termination;
#[cfg(test)]
mod tests;
mod verdict;
mod write;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Error;
use serde_json::Value;

use super::{
    Kind, Namespace, Object, Snapshot, Workload, mirror::Mirror, task::Errors, wait::POLL_INTERVAL,
    workload::Node,
};

const RETRY: Duration = Duration::from_secs(1);
const HEALTH_CHECK_SUCCEEDED: &str = "HealthCheckSucceeded";
const OWNER_REMEDIATED: &str = "OwnerRemediated";
const INFRASTRUCTURE_READY: &str = "InfrastructureReady";
const CONTROL_PLANE_INITIALIZED: &str = "ControlPlaneInitialized";
const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
const PAUSED: &str = "cluster.x-k8s.io/paused";

/// The workload clusters that the stand-ins can reach, by the name of their Cluster.
pub(super) type Workloads = Arc<Mutex<BTreeMap<String, Workload>>>;

/// Runs the stand-ins for one namespace. Never returns.
pub(super) async fn run(api: Namespace, mut mirror: Mirror, workloads: Workloads, errors: Errors) {
    let passes = async {
        let mut pause = RETRY;
        loop {
            let seen = mirror.next(pause).await;
            let workloads = workloads.lock().unwrap_or_else(PoisonError::into_inner).clone();
            errors.set(Pass::new(&api, &seen, &workloads).reconcile().await);
            // Nodes are not watched, so poll more often if there is a workload cluster.
            pause = if workloads.is_empty() { RETRY } else { POLL_INTERVAL };
        }
    };
    tokio::join!(passes, termination::await_and_empty(&api));
}

/// The inputs of one reconcile pass. The cached objects may be stale, so updates are conditional on
/// `resourceVersion`.
struct Pass<'a> {
    api: &'a Namespace,
    seen: &'a Snapshot,
    workloads: &'a BTreeMap<String, Workload>,
    /// The Nodes of each reachable workload cluster.
    nodes: BTreeMap<&'a str, Vec<Node>>,
}

impl<'a> Pass<'a> {
    fn new(
        api: &'a Namespace,
        seen: &'a Snapshot,
        workloads: &'a BTreeMap<String, Workload>,
    ) -> Self {
        let nodes = workloads.values().filter_map(|it| Some((it.cluster(), it.visible_nodes()?)));
        Self { api, seen, workloads, nodes: nodes.collect() }
    }

    /// Reconciles every object once. An error on one object does not block the others.
    async fn reconcile(&self) -> Vec<Error> {
        let mut errors = garbage::collect(self).await;
        for (kind, object) in self.seen.objects() {
            let Some(cluster) = self.cluster_of(kind, object) else { continue };
            let is_paused =
                cluster["spec"]["paused"] == true || object.annotation(PAUSED).is_some();
            let outcome = match kind {
                Kind::MachineHealthCheck if is_paused => health::report_pause(self, object).await,
                _ if is_paused => Ok(()),
                Kind::Cluster => cluster::reconcile(self, object).await,
                Kind::Machine => machine::reconcile(self, cluster, object).await,
                Kind::MachineDeployment => deployment::reconcile(self, cluster, object).await,
                Kind::MachineSet => machine_set::reconcile(self, cluster, object).await,
                Kind::MachineHealthCheck => health::reconcile(self, cluster, object).await,
                Kind::KubeadmControlPlane => control_plane::reconcile(self, cluster, object).await,
                _ => Ok(()),
            };
            errors.extend(outcome.err());
        }
        errors
    }

    fn cluster_of(&self, kind: Kind, object: &Object) -> Option<&'a Object> {
        self.seen.all(Kind::Cluster).iter().find(|cluster| match kind {
            Kind::Cluster => cluster.name() == object.name(),
            Kind::KubeadmControlPlane => {
                cluster["spec"]["controlPlaneRef"] == kind.reference(object.name())
            }
            _ => cluster.name() == object.cluster_name(),
        })
    }

    /// The object that a reference such as `infrastructureRef` names, if its kind is known.
    fn resolve(&self, reference: &Value) -> Option<(Kind, &'a Object)> {
        let kind = Kind::of(reference)?;
        Some((kind, self.seen.get(kind, reference["name"].as_str()?)))
    }
}
