//! Getting a cluster's Secrets ready for `clusterctl move`, and for a deletion of the namespace.

use super::ClusterDraft;
use crate::effect::{KubernetesCall, Update};
use crate::flow::Flow;
use crate::observed::{beside, owner_name};
use crate::used_secrets;

/// The cluster does this for its machines too, so that a thousand do not race for one Secret.
pub(super) fn prepare(cluster: &mut ClusterDraft<'_>) -> Flow {
    let seen = cluster.seen;
    let machines = beside(&seen.machines, cluster.before)
        .filter(|it| seen.cluster_name_of(*it) == owner_name(cluster.before, "Cluster"));
    for name in used_secrets::named_by(cluster.before, machines) {
        cluster.secret(name)?;
        let Some(secret) = seen.secret_metadata.get(name) else { continue };
        let update = Update::new(&**secret, used_secrets::adopt);
        if update.before != update.after {
            let _ =
                cluster.tolerate(|it| it.kubernetes::<()>(KubernetesCall::UpdateSecret(update)))?;
        }
    }
    Ok(())
}
