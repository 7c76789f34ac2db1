//! Getting a cluster's Secrets ready for `clusterctl move`, and for a deletion of the namespace.

use super::ClusterDraft;
use crate::prelude::*;
use crate::rules::secret_metadata;

/// Labels the Secrets and adds finalizers. It covers the machines' too, so that they do not race.
pub(super) fn prepare(cluster: &mut ClusterDraft<'_>) -> Flow {
    let seen = cluster.seen;
    let machines = in_namespace(&seen.machines, cluster.before)
        .filter(|it| seen.cluster_name_of(*it) == owner_name(cluster.before, "Cluster"));
    for name in secret_metadata::named_by(cluster.before, machines) {
        cluster.secret(name)?;
        let Some(secret) = seen.secret_metadata.get(name) else { continue };
        let update = Update::new(&**secret, secret_metadata::adopt);
        if update.before != update.after {
            let _ = cluster
                .best_effort(|it| it.kubernetes::<()>(KubernetesCall::UpdateSecret(update)))?;
        }
    }
    Ok(())
}
