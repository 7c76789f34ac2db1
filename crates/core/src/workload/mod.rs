//! What ironherd does inside a workload cluster: it keeps the credentials there, and answers the
//! kubelets' requests for serving certificates.
//!
//! This is a second controller for a HetznerCluster, with its own [`step`], so that the cluster's
//! [lifecycle](crate::cluster) never waits for the workload cluster's API.

mod approval;
mod credentials;
mod machines;
mod pkcs10;

use std::sync::Arc;

use crate::prelude::*;
use crate::rules::cluster_spec::is_managed_by_others;
use crate::rules::nodes;

type ClusterDraft<'a> = Draft<'a, HetznerCluster>;

/// A workload cluster that answers.
struct Workload<'a> {
    owner: &'a Cluster,
    kubeconfig: Redacted<String>,
    view: Arc<WorkloadView>,
}

/// Decides what happens next inside the workload cluster of a HetznerCluster. Of the object, it
/// changes only the conditions `TargetClusterReady` and `TargetClusterSecretReady`.
///
/// `seen` must hold the Cluster that owns it and, once an outcome shows requests for certificates,
/// the Machines, the machines of both kinds and the hosts of its namespace.
pub fn step(
    cluster: &HetznerCluster,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerCluster> {
    let mut draft = Draft::new(cluster, seen, settings, now);
    let Some(owner) = owner_in_service(&draft) else { return draft.discard(Next::Idle) };
    // Save only the last step of a reconcile, so that no condition flickers and no event repeats.
    match sync(&mut draft, owner) {
        Ok(()) => {}
        Err(Halt::NotReady(why)) => report_no_contact(&mut draft, owner, why),
        Err(Halt::Perform(effect)) => return draft.discard(Next::Perform(effect)),
        Err(Halt::ReadSecret(name)) => return draft.discard(Next::ReadSecret(name)),
        Err(Halt::StartOver) => return draft.discard(Next::Again),
    }
    let next = draft.sleep(None);
    draft.finish(next)
}

/// The Cluster, unless it is being deleted, paused, ignored or externally managed.
fn owner_in_service<'a>(draft: &ClusterDraft<'a>) -> Option<&'a Cluster> {
    let cluster = draft.before;
    let owner = find(&draft.seen.clusters, cluster, owner_name(cluster, "Cluster")?)?;
    let (may_run, is_ours) = (draft.may_run(Some(name(owner))), !is_managed_by_others(cluster));
    (may_run && is_ours && !is_deleting(cluster) && !is_deleting(owner)).then_some(owner)
}

/// Copies the credentials and answers certificate requests. Fails if the API is unreachable.
///
/// It does not wait for the control plane to be initialized: that can need a Node, which needs the
/// cloud controller manager, which needs the credentials.
fn sync<'a>(draft: &mut ClusterDraft<'a>, owner: &'a Cluster) -> Flow {
    let signer = draft.settings.approves_certificates.then_some(approval::SIGNER);
    if !copies_credentials(draft) {
        draft.unset(TARGET_CLUSTER_SECRET_READY);
        if signer.is_none() {
            draft.unset(TARGET_CLUSTER_READY);
            return Ok(());
        }
    }
    let kubeconfig = nodes::kubeconfig(draft, name(owner))?;
    let secrets = copies_credentials(draft).then(|| credentials::copy_names(draft.before));
    let secrets = secrets.unwrap_or_default();
    let follow = WorkloadCall::Follow(Interest { secrets, signer });
    let view = draft.call(Effect::Workload(kubeconfig.clone(), follow))?.map_err(|fault| {
        let message = format!("The workload cluster cannot be watched: {fault}.");
        NotReady::new(reason::WORKLOAD_CLUSTER_UNREACHABLE, message)
    })?;
    // Keep the conditions while connecting, so that a restart of the operator writes nothing.
    let Some(view) = view else { return Ok(()) };
    let workload = Workload { owner, kubeconfig, view };

    if copies_credentials(draft) {
        let copied = catch(credentials::copy(draft, &workload))?;
        report(draft, TARGET_CLUSTER_SECRET_READY, copied);
    }
    let answered =
        if signer.is_some() { catch(approval::answer(draft, &workload))? } else { Ok(()) };
    report(draft, TARGET_CLUSTER_READY, answered);
    Ok(())
}

fn copies_credentials(draft: &ClusterDraft<'_>) -> bool {
    draft.before.spec.skip_creating_hetzner_secret_in_workload_cluster != Some(true)
}

fn report(draft: &mut ClusterDraft<'_>, type_: &'static str, result: Result<(), NotReady>) {
    let Err(why) = result else { return draft.set_true(type_) };
    draft.requeue_for(&why);
    match &*why.reason {
        // The watch is about to show what has changed. Until then, nothing new is known.
        reason::SAVING => {}
        reason::CREATING => draft.set_false(type_, &why),
        _ => drop(draft.set_false_and_warn(type_, why)),
    }
}

/// Reports an unreachable workload cluster. It warns only once the control plane has been up.
fn report_no_contact(draft: &mut ClusterDraft<'_>, owner: &Cluster, mut why: NotReady) {
    if owner.status.as_ref().is_some_and(|it| it.initialization.control_plane_initialized) {
        report(draft, TARGET_CLUSTER_READY, Err(why.clone()));
    } else {
        why.reason = reason::WAITING_FOR_CONTROL_PLANE.into();
        draft.set_false(TARGET_CLUSTER_READY, &why);
    }
    if copies_credentials(draft) {
        draft.set(TARGET_CLUSTER_SECRET_READY, "Unknown", &why);
    }
}

impl Workload<'_> {
    fn write(&self, draft: &ClusterDraft<'_>, call: WorkloadCall) -> Flow<Result<(), Fault>> {
        draft.send_once(Effect::Workload(self.kubeconfig.clone(), call))
    }
}
