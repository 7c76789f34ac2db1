//! Getting a cluster's Secrets ready for `clusterctl move`.

use std::collections::BTreeSet;

use ironherd_api::names::{Finalizer, label};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::ClusterDraft;
use crate::effect::{KubernetesCall, Update};
use crate::flow::Flow;
use crate::observed::{beside, owner_name};

/// The cluster does this for its machines too, so that a thousand do not race for one Secret.
pub(super) fn prepare(cluster: &mut ClusterDraft<'_>) -> Flow {
    let (seen, spec) = (cluster.seen, &cluster.before.spec);
    let machines = beside(&seen.machines, cluster.before)
        .filter(|it| seen.cluster_name_of(*it) == owner_name(cluster.before, "Cluster"));
    let os_keys = machines.filter_map(|it| Some(&it.spec.ssh_spec.as_ref()?.secret_ref));
    let rescue_key = spec.ssh_keys.as_ref().and_then(|it| it.robot_rescue_secret_ref.as_ref());
    let keys = os_keys.chain(rescue_key).map(|key| &key.name);
    for name in keys.chain([&spec.hetzner_secret_ref.name]).collect::<BTreeSet<_>>() {
        cluster.secret(name)?;
        let Some(secret) = seen.secret_metadata.get(name) else { continue };
        let update = Update::new(&**secret, make_movable);
        if update.before != update.after {
            let _ =
                cluster.tolerate(|it| it.kubernetes::<()>(KubernetesCall::UpdateSecret(update)))?;
        }
    }
    Ok(())
}

/// CAPH's owner references would have the Secret collected with its cluster, while free hosts still
/// need it, and nobody would remove CAPH's finalizer.
fn make_movable(secret: &mut Secret) {
    secret.labels_mut().entry(label::MOVE.into()).or_default();
    if let Some(finalizers) = &mut secret.metadata.finalizers {
        finalizers.retain(|it| it != Finalizer::SECRET.name && it != Finalizer::SECRET.deprecated);
    }
    if let Some(owners) = &mut secret.metadata.owner_references {
        owners.retain(|owner| owner.kind != "HetznerCluster");
    }
}
