//! What each kind observes.

use ironherd_api::host::phase::{Install, Phase};
use k8s_openapi::api::core::v1::{Namespace, Secret};

use super::{Indexed, Key, Source, Sources, Topic};
use crate::prelude::*;
use crate::rules::hosts::holders::{chosen_host, consumer, holder};
use crate::rules::hosts::{has_failed, in_maintenance};
use crate::rules::{cluster_spec, secret_metadata};
use crate::{cloud_machine, cluster, host, machine, remediation, secret};

/// A kind that has a lifecycle.
pub trait Driven: Sized {
    /// Its step function.
    const STEP: StepFn<Self>;

    /// Fills in the objects that [`STEP`](Self::STEP) needs.
    fn observe(&self, known: &impl Sources, seen: &mut Observed);
}

impl Driven for HetznerCluster {
    const STEP: StepFn<Self> = cluster::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        seen.clusters = known.read_specs(namespace_of(self));
        seen.machines = known.read_specs(namespace_of(self));
        seen.cloud_machines = known.read_specs(namespace_of(self));
        seen.owners = known.read_specs(namespace_of(self));
        seen.hosts.clear();
        let has_balancer = cluster_spec::balancer(self).is_some();
        let cluster = owner_name(self, "Cluster").filter(|_| has_balancer);
        for owner in &mut seen.owners {
            if is_control_plane(owner) && Some(owner.spec.cluster_name.as_str()) == cluster {
                // Watch the status of control plane Machines too.
                *owner = known.read(Topic::Named(Key::of(&**owner))).pop().unwrap_or(owner.clone());
                seen.hosts.append(&mut known.read(Topic::BoundTo(machine_of(owner))));
            }
        }
        if self.spec.v_switch.is_some() || self.spec.hcloud_firewall.is_some() {
            seen.hosts.append(&mut known.read_specs(namespace_of(self)));
        }
        // A cluster of another namespace may share the vSwitch, and have one of these servers now.
        for server in cluster::own_vswitch_members(self) {
            seen.hosts.append(&mut known.read_specs(Topic::Server(server)));
        }
    }
}

impl Driven for HetznerBareMetalMachine {
    const STEP: StepFn<Self> = machine::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        seen.clusters = known.read(namespace_of(self));
        seen.hetzner_clusters = known.read_specs(namespace_of(self));
        if let Some(owner) = owner_of(self) {
            seen.owners = known.read(owner.clone());
            seen.remediations = known.read(owner);
        }
        seen.hosts = known.read(Topic::BoundTo(Key::of(self)));
        match seen.hosts.iter().find(|host| host.metadata.name.as_deref() == chosen_host(self)) {
            None => {
                seen.hosts = known.read(Topic::All);
                seen.machines = known.read_specs(Topic::All);
                seen.deployments = known.read_specs(namespace_of(self));
                seen.owners = known.read_specs(namespace_of(self));
            }
            Some(host) if in_maintenance(host) => {
                seen.hosts = known.read_specs(namespace_of(self));
                seen.machines = known.read_specs(namespace_of(self));
                seen.owners = known.read(namespace_of(self));
                seen.remediations = known.read_specs(namespace_of(self));
            }
            Some(host) if has_failed(host) => seen.owners = known.read(namespace_of(self)),
            Some(_) => {}
        }
    }
}

impl Driven for HetznerBareMetalHost {
    const STEP: StepFn<Self> = host::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        let (key, server) = (Key::of(self), Topic::Server(self.spec.server_id));
        seen.clusters = known.read_specs(namespace_of(self));
        seen.hetzner_clusters = known.read_specs(namespace_of(self));
        seen.hosts = known.read(server.clone());

        let named = consumer(self).into_iter().chain(holder(self).map(|holder| &*holder.name));
        let named = named.map(|name| Topic::Named(key.sibling(name)));
        let topics = named.chain([Topic::BoundTo(key.clone()), server]);
        seen.machines = topics
            .flat_map(|topic| Source::<HetznerBareMetalMachine>::read_specs(known, topic))
            .collect();
        let owners = seen.machines.iter().filter_map(|machine| owner_of(&**machine));
        seen.owners =
            owners.flat_map(|owner| Source::<Machine>::read_specs(known, owner)).collect();

        if has_annotation(self, key::RESERVATION) {
            seen.clusters = known.read(namespace_of(self));
            seen.deployments = known.read_specs(namespace_of(self));
            seen.owners.append(&mut known.read(namespace_of(self)));
            seen.hosts.append(&mut known.read_specs(namespace_of(self)));
        }
        let phase = Phase::of(self);
        let has_vswitch = seen.hetzner_clusters.iter().any(|it| it.spec.v_switch.is_some());
        if has_vswitch && consumer(self).is_some() && phase != Phase::Provisioned {
            seen.hetzner_clusters = known.read(namespace_of(self));
            for address in self.private_addresses().into_iter().flatten() {
                seen.hosts.append(&mut known.read(Topic::Address(address)));
                seen.machines.append(&mut known.read_specs(Topic::Address(address)));
            }
        }
        if matches!(phase, Phase::Provisioning(Install::FirstBoot { .. })) {
            // They matter only at the deadline, so their changes need not wake the host.
            seen.machines.append(&mut known.get_untracked(namespace_of(self)));
        }
    }
}

impl Driven for HetznerBareMetalRemediation {
    const STEP: StepFn<Self> = remediation::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        observe_remediation(self, known, seen);
    }
}

impl Driven for HCloudRemediation {
    const STEP: StepFn<Self> = remediation::cloud_step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        observe_remediation(self, known, seen);
    }
}

impl Driven for HCloudMachine {
    const STEP: StepFn<Self> = cloud_machine::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        seen.clusters = known.read(namespace_of(self));
        seen.hetzner_clusters = match self.metadata.deletion_timestamp {
            Some(_) => known.read(namespace_of(self)),
            None => known.read_specs(namespace_of(self)),
        };
        if let Some(owner) = owner_of(self) {
            seen.owners = known.read(owner.clone());
            seen.cloud_remediations = known.read(owner);
        }
        if self.status().failure.is_some() {
            seen.owners = known.read(namespace_of(self));
        }
    }
}

impl Driven for HCloudMachineTemplate {
    const STEP: StepFn<Self> = cloud_machine::template_step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        seen.clusters = known.read_specs(namespace_of(self));
        seen.hetzner_clusters = known.read_specs(namespace_of(self));
    }
}

impl Driven for MachineTemplateWithStatus {
    const STEP: StepFn<Self> = machine::template_step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        seen.clusters = known.read_specs(namespace_of(self));
        seen.hosts = known.read(namespace_of(self));
    }
}

/// Covers only the metadata of Secrets for which [`has_lifecycle`](super::has_lifecycle) holds.
impl Driven for Secret {
    const STEP: StepFn<Self> = secret::step;

    fn observe(&self, known: &impl Sources, seen: &mut Observed) {
        if let Some(host) = secret::rescue_key::host_of(self) {
            seen.hosts = known.read_specs(Topic::Named(Key::of(self).sibling(&host.name)));
            return;
        } else if !secret_metadata::is_held(self) {
            return;
        }
        seen.clusters = known.read_specs(namespace_of(self));
        seen.hetzner_clusters = known.read_specs(namespace_of(self));
        let mut logins = seen.hetzner_clusters.iter().map(|it| &it.spec.hetzner_secret_ref.name);
        if !logins.any(|login| login == name(self)) {
            seen.machines = known.read_specs(namespace_of(self));
            if !seen.machines.iter().any(|it| secret_metadata::os_key(&it.spec) == Some(name(self)))
            {
                seen.hosts = known.read(namespace_of(self));
            }
        }
    }
}

/// Fills in the objects that [`workload::step`](crate::workload::step) needs.
pub fn observe_for_workload(cluster: &HetznerCluster, known: &impl Sources, seen: &mut Observed) {
    let owner = owner_name(cluster, "Cluster").map(|owner| Key::of(cluster).sibling(owner));
    seen.clusters = owner.map_or(Vec::new(), |owner| known.read(Topic::Named(owner)));

    let watch = seen.latest(|it| matches!(it, Effect::Workload(_, WorkloadCall::Follow(_))));
    if matches!(watch, Some((_, Ok(Reply::WorkloadView(Some(view))))) if !view.requests.is_empty())
    {
        seen.owners = known.read_specs(namespace_of(cluster));
        seen.machines = known.read(namespace_of(cluster));
        seen.cloud_machines = known.read(namespace_of(cluster));
        seen.hosts = known.read_specs(namespace_of(cluster));
    }
}

/// Fills in what every kind needs to know of its namespace.
pub fn observe_namespace(
    object: &impl ResourceExt,
    known: &impl Source<Namespace>,
    seen: &mut Observed,
) {
    let own = known.read(Topic::Named(Key::new("", namespace(object))));
    let mut values = own.iter().filter_map(|it| it.annotations().get(key::SKIP_NAMESPACE));
    seen.namespace_skipped = values.any(|value| value == "true");
    seen.namespace_terminating = own.iter().any(|it| is_deleting(&**it));
}

/// Whether an annotation on the object's namespace tells ironherd to ignore all objects in it.
pub fn is_namespace_skipped(object: &impl ResourceExt, known: &impl Source<Namespace>) -> bool {
    let mut seen = Observed::default();
    observe_namespace(object, known, &mut seen);
    seen.namespace_skipped
}

fn observe_remediation(remediation: &impl ResourceExt, known: &impl Sources, seen: &mut Observed) {
    seen.clusters = known.read_specs(namespace_of(remediation));
    seen.hetzner_clusters = known.read(namespace_of(remediation));
    seen.remediations = known.read(namespace_of(remediation));
    seen.cloud_remediations = known.read(namespace_of(remediation));
    seen.owners = owner_of(remediation).map_or(Vec::new(), |owner| known.read(owner));
    if let Some(owner) = seen.owners.first() {
        let machine = machine_of(owner);
        seen.machines = known.read(Topic::Named(machine.clone()));
        seen.cloud_machines = known.read(Topic::Named(machine.clone()));
        seen.hosts = known.read(Topic::BoundTo(machine));
        // Do not watch the other Machines: only their roles and their Nodes' names matter.
        seen.owners = known.get_untracked(namespace_of(remediation));
    }
}

fn machine_of(owner: &Machine) -> Key {
    Key::of(owner).sibling(&owner.spec.infrastructure_ref.name)
}

fn namespace_of(object: &impl ResourceExt) -> Topic {
    Topic::Namespace(namespace(object).into())
}

fn owner_of(object: &impl ResourceExt) -> Option<Topic> {
    Some(Topic::Named(Key::of(object).sibling(owner_name(object, "Machine")?)))
}
