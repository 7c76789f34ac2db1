//! Helpers for both kinds of machine (HetznerBareMetalMachine and HCloudMachine) and their Machine.

use crate::prelude::*;

/// The Machine that owns the machine.
pub(crate) fn owner<'a>(machine: &Draft<'a, impl Kind>) -> Result<&'a Machine, NotReady> {
    let missing = || NotReady::new(reason::WAITING_FOR_OWNER, "No Machine owns this object yet.");
    machine.seen.owner_of(machine.before).ok_or_else(missing)
}

/// The cluster that the machine belongs to.
pub(crate) fn cluster<'a>(machine: &Draft<'a, impl Kind>) -> Result<WorkloadCluster<'a>, NotReady> {
    machine.seen.cluster_of(machine.before).ok_or_else(|| {
        let name = machine.seen.cluster_name_of(machine.before).unwrap_or_default();
        let message = format!("Cluster {name:?} or its HetznerCluster is missing.");
        NotReady::new(reason::CLUSTER_NOT_FOUND, message)
    })
}

/// The Machine's copy of the provider ID. It remains when a re-applied manifest drops the original.
pub(crate) fn provider_id_on_owner<'a>(machine: &Draft<'a, impl Kind>) -> Option<&'a str> {
    non_blank(&owner(machine).ok()?.spec.provider_id)
}

/// Sets the condition that says that the server is provisioned, and records since when.
pub(crate) fn set_provisioned(draft: &mut Draft<'_, impl Kind>, type_: &'static str) {
    if !draft.before.is_true(type_) {
        draft.restart_timer(Timer::Provisioned);
    }
    draft.set_true(type_);
}

/// The time that [`set_provisioned`] has recorded. An object from ironherd 0.1 has no timer, and
/// keeps that time in the condition.
pub(crate) fn provisioned_at(object: &impl Kind, type_: &str) -> Option<Timestamp> {
    let from_condition = || Some(object.condition(type_)?.last_transition_time.0);
    Timer::Provisioned.start_in(object.timers()).or_else(from_condition)
}

/// The name of the Secret with the bootstrap data, once the machine may be provisioned.
pub(crate) fn await_bootstrap<'a>(
    owner: &'a Machine,
    cluster: WorkloadCluster<'_>,
) -> Flow<&'a str> {
    let status = cluster.capi.status.as_ref();
    if !status.is_some_and(|it| it.initialization.infrastructure_provisioned) {
        let message = "The Cluster's infrastructure is not provisioned yet.";
        return not_ready(reason::WAITING_FOR_CLUSTER, message);
    }
    let message = "The Machine has no bootstrap data yet.";
    let secret = owner.spec.bootstrap.data_secret_name.as_deref();
    secret.ok_or_else(|| NotReady::new(reason::WAITING_FOR_BOOTSTRAP_DATA, message).into())
}

/// Whether the Machine's kubelet runs. `None` if Cluster API cannot reach the workload cluster.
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
