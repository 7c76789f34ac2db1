//! A load balancer that exists, and what the spec asks of it.

use ironherd_api::cluster::LoadBalancerStatus;

use super::ClusterDraft;
use crate::effect::project::{Balancer, Entry};
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::project::Project;

/// A load balancer as it was listed, with its project.
pub(super) struct ListedBalancer<'a> {
    pub(super) project: &'a Project<'a>,
    pub(super) balancer: Balancer,
}

impl ListedBalancer<'_> {
    /// Changes the load balancer. `what` completes "have the load balancer".
    pub(super) fn change(
        &self,
        cluster: &mut ClusterDraft<'_>,
        change: BalancerChange,
        what: &str,
    ) -> Flow {
        let Entry { id, name, .. } = &self.balancer.entry;
        let what = format!("have load balancer {name:?} {what}");
        self.project.change(cluster, CloudCall::ChangeBalancer(*id, change), &what)
    }

    pub(super) fn status<'d>(
        &self,
        cluster: &'d mut ClusterDraft<'_>,
    ) -> &'d mut LoadBalancerStatus {
        cluster.status_mut().control_plane_load_balancer.get_or_insert_default()
    }

    pub(super) fn is_adopted(&self) -> bool {
        is_adopted(&self.balancer.entry, self.project.cluster)
    }
}

/// Whether the user has created the load balancer. Under CAPH, only the spec's name shows that.
pub(super) fn is_adopted(entry: &Entry, cluster: &HetznerCluster) -> bool {
    let is_named =
        cluster_spec::balancer(cluster).is_some_and(|spec| non_blank(&spec.name).is_some());
    entry.labels.contains_key(cloud_label::ADOPTED)
        || is_named && !entry.labels.contains_key(cloud_label::NAMESPACE)
}

pub(super) fn normalize(text: &str) -> String {
    text.trim().to_ascii_lowercase()
}
