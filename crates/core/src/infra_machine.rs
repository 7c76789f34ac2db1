//! How a machine deals with its Machine, whatever server it runs on.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::NODE_READY;
use ironherd_api::conditions::reason;
use ironherd_api::names::annotation as key;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;

use crate::Observed;
use crate::draft::{Draft, stored};
use crate::effect::{KubernetesCall, Update};
use crate::flow::{Flow, Stall, stall};
use crate::kind::Kind;
use crate::observed::{WorkloadCluster, annotation, given, machine_condition, name};

/// The value of `remediate-machine` where ironherd has set it, for a fault that is not the host's.
pub(crate) const OUR_MARK: &str = "ironherd";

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

    pub(crate) fn ask_for_replacement(&self, owner: &Machine) -> Flow {
        if annotation(owner, key::REMEDIATE_MACHINE).is_some() {
            return Ok(());
        }
        self.kubernetes(KubernetesCall::UpdateMachine(Update::new(owner, |owner| {
            owner.annotations_mut().insert(key::REMEDIATE_MACHINE.into(), OUR_MARK.into());
        })))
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
    if owner.status.as_ref().is_none_or(|status| status.node_ref.is_none()) {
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

/// The health check deletes a request when the machine is healthy, so the machine keeps the time
/// from which the cooldown runs.
pub(crate) fn note_healing(
    seen: &Observed,
    owner: &Machine,
    now: Timestamp,
    rebooted_by: &mut Option<String>,
    last_remediated_at: &mut Option<Time>,
) {
    let (request, status) = seen.request_of(owner, name(owner)).unwrap_or_default();
    if rebooted_by.is_some() && *rebooted_by != request {
        *last_remediated_at = Some(stored(now));
    }
    *rebooted_by = request.filter(|_| status.is_some_and(|status| status.retry_count > 0));
}
