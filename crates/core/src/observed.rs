use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_api::capi::{self, Cluster, Machine};
use ironherd_api::cloud_machine::HCloudMachine;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::{self, label};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt};

use crate::SecretData;
use crate::effect::{Effect, Outcome};

/// The world around one object.
///
/// Each `step` says which objects it needs. More do no harm, since it picks out its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observed {
    /// Cluster API's Clusters.
    pub clusters: Vec<Arc<Cluster>>,
    /// Their infrastructure objects.
    pub hetzner_clusters: Vec<Arc<HetznerCluster>>,
    /// Cluster API's Machines.
    pub owners: Vec<Arc<Machine>>,
    /// Their infrastructure objects on dedicated servers.
    pub machines: Vec<Arc<HetznerBareMetalMachine>>,
    /// Their infrastructure objects on cloud servers.
    pub cloud_machines: Vec<Arc<HCloudMachine>>,
    /// Hosts.
    pub hosts: Vec<Arc<HetznerBareMetalHost>>,
    /// Requests to repair machines on dedicated servers.
    pub remediations: Vec<Arc<HetznerBareMetalRemediation>>,
    /// Requests to repair machines on cloud servers.
    pub cloud_remediations: Vec<Arc<HCloudRemediation>>,
    /// The Secrets of the object's namespace that were read, with `None` for one that is missing.
    /// Once an effect has written or deleted one, the next step must not see its old content.
    pub secrets: BTreeMap<String, Option<SecretData>>,
    /// The same Secrets, as far as they exist, without their data and annotations.
    pub secret_metadata: BTreeMap<String, Arc<Secret>>,
    /// Whether the object's namespace is annotated to be left alone.
    pub namespace_skipped: bool,
    /// Whether that namespace is being deleted. Nothing can be created in it then.
    pub namespace_terminating: bool,
    /// The effects carried out since the object woke or last answered [`Again`](crate::Next).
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
    /// The clusters in the namespace of `neighbour` that run on Hetzner, by name.
    pub(crate) fn workload_clusters(&self, neighbour: &impl Resource) -> Vec<WorkloadCluster<'_>> {
        let mut clusters: Vec<_> = beside(&self.clusters, neighbour)
            .filter_map(|capi| {
                let reference = &capi.spec.infrastructure_ref;
                let ours =
                    reference.api_group == names::GROUP && reference.kind == "HetznerCluster";
                let hetzner = find(&self.hetzner_clusters, neighbour, &reference.name)?;
                ours.then_some(WorkloadCluster { name: name(capi), capi, hetzner })
            })
            .collect();
        clusters.sort_by_key(|cluster| cluster.name);
        clusters
    }

    pub(crate) fn owner_of(&self, machine: &impl Resource) -> Option<&Machine> {
        find(&self.owners, machine, owner_name(machine, "Machine")?)
    }

    /// A request has the name of its Machine.
    pub(crate) fn remediation_of(
        &self,
        neighbour: &impl Resource,
        owner: &str,
    ) -> Option<&HetznerBareMetalRemediation> {
        find(&self.remediations, neighbour, owner)
    }

    pub(crate) fn cluster_name_of<'a>(&'a self, machine: &'a impl Resource) -> Option<&'a str> {
        let from_owner = self.owner_of(machine).map(|owner| owner.spec.cluster_name.as_str());
        from_owner.or_else(|| machine.labels().get(label::CLUSTER_NAME).map(String::as_str))
    }

    pub(crate) fn cluster_of(&self, machine: &impl Resource) -> Option<WorkloadCluster<'_>> {
        let name = self.cluster_name_of(machine)?;
        self.workload_clusters(machine).into_iter().find(|cluster| cluster.name == name)
    }

    pub(crate) fn is_paused(&self, neighbour: &impl Resource, cluster: Option<&str>) -> bool {
        cluster
            .and_then(|name| find(&self.clusters, neighbour, name))
            .is_some_and(|cluster| cluster.spec.paused)
    }

    /// Whether a machine of either kind, or its Machine, is labelled as part of a control plane.
    pub(crate) fn is_in_control_plane(&self, machine: &impl Resource) -> bool {
        machine.labels().contains_key(label::CONTROL_PLANE)
            || self.owner_of(machine).is_some_and(is_control_plane)
    }

    /// Puts `items` in an order that starts at a random one.
    pub(crate) fn rotate<T>(&self, items: &mut [T]) {
        if let Some(start) = self.seed.checked_rem(items.len() as u64) {
            items.rotate_left(start as usize);
        }
    }
}

/// The name of the owner of `object` that is of this Cluster API kind.
pub fn owner_name<'a>(object: &'a impl Resource, kind: &str) -> Option<&'a str> {
    let owners = object.meta().owner_references.as_deref()?;
    owners
        .iter()
        .find(|owner| {
            owner.kind == kind && owner.api_version.split('/').next() == Some(capi::GROUP)
        })
        .map(|owner| owner.name.as_str())
}

pub(crate) fn machine_condition<'a>(owner: &'a Machine, type_: &str) -> Option<&'a Condition> {
    owner.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
}

/// The name of the Machine's Node. Cluster API loses it in a move, until it finds the Node again.
pub(crate) fn node_ref(owner: &Machine) -> Option<&str> {
    Some(owner.status.as_ref()?.node_ref.as_ref()?.name.as_str()).filter(|name| !name.is_empty())
}

/// Whether a Machine is part of its cluster's control plane.
pub fn is_control_plane(owner: &Machine) -> bool {
    owner.labels().contains_key(label::CONTROL_PLANE)
}

/// A time as Go writes it, such as `5m` or `300s`.
pub(crate) fn go_duration(text: &str) -> Option<SignedDuration> {
    let parsed = text.parse::<kube::core::Duration>().ok();
    let parsed = parsed.filter(|duration| !text.is_empty() && !duration.is_negative())?;
    std::time::Duration::from(parsed).try_into().ok()
}

/// Whether an annotation says `true`.
pub(crate) fn is_on(object: &impl Resource, key: &str) -> bool {
    annotation(object, key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// An optional field that is not blank.
pub(crate) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(crate) fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub(crate) fn namespace(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

pub(crate) fn annotation<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    Some(object.meta().annotations.as_ref()?.get(key)?.trim())
}

pub(crate) fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The objects in the namespace of `neighbour`.
pub(crate) fn beside<'a, K: Resource, N: Resource>(
    objects: &'a [Arc<K>],
    neighbour: &N,
) -> impl Iterator<Item = &'a K> + use<'a, K, N> {
    let wanted = namespace(neighbour).to_owned();
    objects.iter().map(Arc::as_ref).filter(move |object| namespace(*object) == wanted)
}

pub(crate) fn find<'a, K: Resource>(
    objects: &'a [Arc<K>],
    neighbour: &impl Resource,
    wanted: &str,
) -> Option<&'a K> {
    beside(objects, neighbour).find(|object| name(*object) == wanted)
}
