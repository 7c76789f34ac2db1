//! How a machine deals with its Machine, whatever server it runs on.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::NODE_READY;
use ironherd_api::conditions::reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::draft::Draft;
use crate::flow::{Flow, Stall, stall};
use crate::kind::Kind;
use crate::observed::{WorkloadCluster, given, machine_condition, node_ref};

impl<'a, K: Kind> Draft<'a, K> {
    pub(crate) fn owner(&self) -> Result<&'a Machine, Stall> {
        let missing = || Stall::new(reason::WAITING_FOR_OWNER, "No Machine owns this object yet.");
        self.seen.owner_of(self.before).ok_or_else(missing)
    }

    pub(crate) fn cluster(&self) -> Result<WorkloadCluster<'a>, Stall> {
        self.seen.cluster_of(self.before).ok_or_else(|| {
            let name = self.seen.cluster_name_of(self.before).unwrap_or_default();
            let message = format!("Cluster {name:?} or its HetznerCluster is missing.");
            Stall::new(reason::CLUSTER_NOT_FOUND, message)
        })
    }

    /// Cluster API keeps its copy when a re-applied manifest drops the machine's.
    pub(crate) fn provider_id_on_owner(&self) -> Option<&'a str> {
        given(&self.owner().ok()?.spec.provider_id)
    }
}

/// The name of the Secret with the bootstrap data, once the machine may be provisioned.
pub(crate) fn await_bootstrap<'a>(
    owner: &'a Machine,
    cluster: WorkloadCluster<'_>,
) -> Flow<&'a str> {
    if !cluster.capi.status.as_ref().is_some_and(|it| it.initialization.infrastructure_provisioned)
    {
        let message = "The Cluster's infrastructure is not provisioned yet.";
        return stall(reason::WAITING_FOR_CLUSTER, message);
    }
    match &owner.spec.bootstrap.data_secret_name {
        Some(secret) => Ok(secret),
        None => stall(reason::WAITING_FOR_BOOTSTRAP_DATA, "The Machine has no bootstrap data yet."),
    }
}

/// `None` if Cluster API cannot reach the workload cluster, which says nothing about the server.
pub(crate) fn kubelet_runs(owner: &Machine) -> Option<bool> {
    if node_ref(owner).is_none() {
        return Some(false);
    }
    kubelet_state(machine_condition(owner, NODE_READY)?)
}

/// Whether the kubelet runs, by a Machine's condition `NodeReady`.
pub(crate) fn kubelet_state(node: &Condition) -> Option<bool> {
    match (node.status.as_str(), node.reason.as_str()) {
        // Only a kubelet that runs can say that it is not ready.
        ("True", _) | (_, "NodeNotReady") => Some(true),
        (_, "NodeReadyUnknown" | "NodeDeleted") => Some(false),
        _ => None,
    }
}
