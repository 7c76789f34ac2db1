//! What a step can see around its object.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_api::names;
use k8s_openapi::api::core::v1::Secret;

use crate::SecretData;
use crate::prelude::*;

/// The related objects, Secrets and effect outcomes that a step can read.
///
/// Each `step` documents which objects it needs. It ignores any others.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observed {
    /// Cluster API's Clusters.
    pub clusters: Vec<Arc<Cluster>>,
    /// The HetznerClusters of those Clusters.
    pub hetzner_clusters: Vec<Arc<HetznerCluster>>,
    /// Cluster API's Machines.
    pub owners: Vec<Arc<Machine>>,
    /// Cluster API's MachineDeployments.
    pub deployments: Vec<Arc<MachineDeployment>>,
    /// HetznerBareMetalMachines. In lower case, a "machine" is one of these or an HCloudMachine.
    pub machines: Vec<Arc<HetznerBareMetalMachine>>,
    /// HCloudMachines.
    pub cloud_machines: Vec<Arc<HCloudMachine>>,
    /// HetznerBareMetalHosts.
    pub hosts: Vec<Arc<HetznerBareMetalHost>>,
    /// Remediations of machines on dedicated servers.
    pub remediations: Vec<Arc<HetznerBareMetalRemediation>>,
    /// Remediations of machines on cloud servers.
    pub cloud_remediations: Vec<Arc<HCloudRemediation>>,
    /// The Secrets of the object's namespace that were read, with `None` for one that is missing.
    /// Once an effect has written or deleted one, the next step must not see its old content.
    pub secrets: BTreeMap<String, Option<SecretData>>,
    /// The metadata of those Secrets that exist, without annotations.
    pub secret_metadata: BTreeMap<String, Arc<Secret>>,
    /// Whether the object's namespace has the annotation that makes ironherd skip it.
    pub namespace_skipped: bool,
    /// Whether that namespace is being deleted. Nothing can be created in it then.
    pub namespace_terminating: bool,
    /// The effects carried out since the object woke or a step last returned
    /// [`Again`](crate::Next).
    pub outcomes: Vec<(Effect, Outcome)>,
    /// A random number, which stays the same until the object sleeps.
    pub seed: u64,
}

/// A Cluster with its HetznerCluster.
#[derive(Clone, Copy)]
pub(crate) struct WorkloadCluster<'a> {
    pub(crate) name: &'a str,
    pub(crate) capi: &'a Cluster,
    pub(crate) hetzner: &'a HetznerCluster,
}

impl Observed {
    /// The clusters in the namespace of `sibling` that run on Hetzner, by name.
    pub(crate) fn workload_clusters(&self, sibling: &impl Resource) -> Vec<WorkloadCluster<'_>> {
        let mut clusters: Vec<_> = in_namespace(&self.clusters, sibling)
            .filter_map(|capi| {
                let reference = &capi.spec.infrastructure_ref;
                let ours =
                    reference.api_group == names::GROUP && reference.kind == "HetznerCluster";
                let hetzner = find(&self.hetzner_clusters, sibling, &reference.name)?;
                ours.then_some(WorkloadCluster { name: name(capi), capi, hetzner })
            })
            .collect();
        clusters.sort_by_key(|cluster| cluster.name);
        clusters
    }

    pub(crate) fn owner_of(&self, machine: &impl Resource) -> Option<&Machine> {
        find(&self.owners, machine, owner_name(machine, "Machine")?)
    }

    pub(crate) fn cluster_name_of<'a>(&'a self, machine: &'a impl Resource) -> Option<&'a str> {
        let from_owner = self.owner_of(machine).map(|owner| owner.spec.cluster_name.as_str());
        from_owner.or_else(|| label_of(machine, label::CLUSTER_NAME))
    }

    pub(crate) fn cluster_of(&self, machine: &impl Resource) -> Option<WorkloadCluster<'_>> {
        self.cluster_named(machine, self.cluster_name_of(machine)?)
    }

    pub(crate) fn cluster_named(
        &self,
        sibling: &impl Resource,
        name: &str,
    ) -> Option<WorkloadCluster<'_>> {
        self.workload_clusters(sibling).into_iter().find(|cluster| cluster.name == name)
    }

    pub(crate) fn is_paused(&self, sibling: &impl Resource, cluster: Option<&str>) -> bool {
        let cluster = cluster.and_then(|name| find(&self.clusters, sibling, name));
        cluster.is_some_and(|cluster| cluster.spec.paused)
    }

    /// Whether a machine of either kind, or its Machine, is labelled as part of a control plane.
    pub(crate) fn is_in_control_plane(&self, machine: &impl Resource) -> bool {
        machine.labels().contains_key(label::CONTROL_PLANE)
            || self.owner_of(machine).is_some_and(is_control_plane)
    }

    /// Rotates `items` so that a random one comes first.
    pub(crate) fn rotate<T>(&self, items: &mut [T]) {
        if let Some(start) = self.seed.checked_rem(items.len() as u64) {
            items.rotate_left(start as usize);
        }
    }
}
