//! The parts of a HetznerCluster's spec that its machines read too.

use std::collections::BTreeSet;

use ironherd_api::cluster::{LoadBalancer, Network};
use ironherd_api::secret_ref::SshSecretRef;

use crate::prelude::*;

/// Whether another system manages the cluster's infrastructure.
pub(crate) fn is_managed_by_others(cluster: &HetznerCluster) -> bool {
    has_annotation(cluster, key::MANAGED_BY)
}

/// The locations of the control plane, sorted and without duplicates.
pub(crate) fn locations(cluster: &HetznerCluster) -> Vec<String> {
    let regions = cluster.spec.control_plane_regions.iter().map(|it| it.trim().to_lowercase());
    regions.filter(|it| !it.is_empty()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The private network, if it is enabled.
pub(crate) fn network(cluster: &HetznerCluster) -> Option<&Network> {
    cluster.spec.hcloud_network.as_ref().filter(|network| network.enabled)
}

/// The ID of the user's own network, if the cluster uses one.
pub(crate) fn existing_network(cluster: &HetznerCluster) -> Option<u64> {
    network(cluster)?.id
}

/// The control plane's load balancer, if it is enabled.
pub(crate) fn balancer(cluster: &HetznerCluster) -> Option<&LoadBalancer> {
    cluster.spec.control_plane_load_balancer.as_ref().filter(|balancer| balancer.enabled)
}

/// The Secret with the key that the user logs in to rescue systems with.
pub(crate) fn rescue_key_ref(cluster: &HetznerCluster) -> Option<&SshSecretRef> {
    let reference = cluster.spec.ssh_keys.as_ref()?.robot_rescue_secret_ref.as_ref();
    reference.filter(|reference| !reference.name.is_empty())
}
