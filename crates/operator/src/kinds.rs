//! What each kind observes. The `step` functions of the core say what they need.

use std::sync::Arc;

use ironherd_api::capi::Machine;
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use ironherd_core::{
    Observed, chosen_host, cloud_machine, cluster, consumer, holder, host, is_control_plane,
    machine, owner_name, remediation,
};
use kube::ResourceExt;

use crate::driver::{self, Context, Kind, StepFn};
use crate::flags::Flags;
use crate::kubernetes::Key;
use crate::watch::{Cache, Caches, Reader, Topic};

pub(crate) fn drive_all(context: &Arc<Context>, flags: &Flags) {
    driver::start::<HetznerCluster>(context, flags.concurrency.clusters);
    driver::start::<HetznerBareMetalMachine>(context, flags.concurrency.machines);
    driver::start::<HetznerBareMetalHost>(context, flags.concurrency.hosts);
    driver::start::<HetznerBareMetalRemediation>(context, None);
    driver::start::<HCloudMachine>(context, flags.concurrency.cloud_machines);
    driver::start::<HCloudMachineTemplate>(context, None);
    driver::start::<HCloudRemediation>(context, None);
}

impl Kind for HetznerCluster {
    const STEP: StepFn<Self> = cluster::step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.hetzner_clusters
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        seen.clusters = caches.clusters.read_specs(reader, namespace_of(self));
        seen.machines = caches.machines.read_specs(reader, namespace_of(self));
        seen.cloud_machines = caches.cloud_machines.read_specs(reader, namespace_of(self));
        seen.owners = caches.owners.read_specs(reader, namespace_of(self));
        seen.hosts.clear();
        let has_balancer =
            self.spec.control_plane_load_balancer.as_ref().is_some_and(|it| it.enabled);
        let cluster = owner_name(self, "Cluster").filter(|_| has_balancer);
        for owner in &mut seen.owners {
            if is_control_plane(owner) && Some(owner.spec.cluster_name.as_str()) == cluster {
                // The status of these matters too.
                *owner = caches.owners.get(reader, &Key::of(&**owner)).unwrap_or(owner.clone());
                seen.hosts.extend(caches.hosts.read(reader, Topic::Naming(machine_of(owner))));
            }
        }
    }
}

impl Kind for HetznerBareMetalMachine {
    const STEP: StepFn<Self> = machine::step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.machines
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        seen.clusters = caches.clusters.read(reader, namespace_of(self));
        seen.hetzner_clusters = caches.hetzner_clusters.read_specs(reader, namespace_of(self));
        if let Some(owner) = owner_of(self) {
            seen.owners = caches.owners.read(reader, owner.clone());
            seen.remediations = caches.remediations.read(reader, owner);
        }
        seen.hosts = caches.hosts.read(reader, Topic::Naming(Key::of(self)));
        if !seen.hosts.iter().any(|host| host.metadata.name.as_deref() == chosen_host(self)) {
            seen.hosts = caches.hosts.read(reader, Topic::All);
            seen.machines = caches.machines.read_specs(reader, Topic::All);
        }
    }
}

impl Kind for HetznerBareMetalHost {
    const STEP: StepFn<Self> = host::step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.hosts
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        let (key, server) = (Key::of(self), Topic::Server(self.spec.server_id));
        seen.clusters = caches.clusters.read_specs(reader, namespace_of(self));
        seen.hetzner_clusters = caches.hetzner_clusters.read_specs(reader, namespace_of(self));
        seen.hosts = caches.hosts.read(reader, server.clone());

        let named = consumer(self).into_iter().chain(holder(self).map(|holder| &*holder.name));
        let named = named.map(|name| Topic::Named(key.sibling(name)));
        let topics = named.chain([Topic::Naming(key.clone()), server]);
        seen.machines =
            topics.flat_map(|topic| caches.machines.read_specs(reader, topic)).collect();
        let owners = seen.machines.iter().filter_map(|machine| owner_of(&**machine));
        seen.owners = owners.flat_map(|owner| caches.owners.read_specs(reader, owner)).collect();

        let state = self.status.as_ref().and_then(|status| status.provisioning_state);
        if state == Some(ProvisioningState::EnsureProvisioned) {
            // They matter only at the deadline, so their changes need not wake the host.
            seen.machines.extend(caches.machines.read(&Reader::default(), namespace_of(self)));
        }
    }
}

impl Kind for HetznerBareMetalRemediation {
    const STEP: StepFn<Self> = remediation::step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.remediations
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        observe_request(self, caches, reader, seen);
    }
}

impl Kind for HCloudRemediation {
    const STEP: StepFn<Self> = remediation::cloud_step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.cloud_remediations
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        observe_request(self, caches, reader, seen);
    }
}

impl Kind for HCloudMachine {
    const STEP: StepFn<Self> = cloud_machine::step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.cloud_machines
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        seen.clusters = caches.clusters.read(reader, namespace_of(self));
        seen.hetzner_clusters = match self.metadata.deletion_timestamp {
            Some(_) => caches.hetzner_clusters.read(reader, namespace_of(self)),
            None => caches.hetzner_clusters.read_specs(reader, namespace_of(self)),
        };
        if let Some(owner) = owner_of(self) {
            seen.owners = caches.owners.read(reader, owner.clone());
            seen.cloud_remediations = caches.cloud_remediations.read(reader, owner);
        }
    }
}

impl Kind for HCloudMachineTemplate {
    const STEP: StepFn<Self> = cloud_machine::template_step;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.cloud_templates
    }

    fn observe(&self, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        seen.clusters = caches.clusters.read_specs(reader, namespace_of(self));
        seen.hetzner_clusters = caches.hetzner_clusters.read_specs(reader, namespace_of(self));
    }
}

fn observe_request(
    request: &impl ResourceExt,
    caches: &Caches,
    reader: &Reader,
    seen: &mut Observed,
) {
    seen.clusters = caches.clusters.read_specs(reader, namespace_of(request));
    seen.hetzner_clusters = caches.hetzner_clusters.read(reader, namespace_of(request));
    seen.remediations = caches.remediations.read(reader, namespace_of(request));
    seen.cloud_remediations = caches.cloud_remediations.read(reader, namespace_of(request));
    seen.owners = owner_of(request).map_or(Vec::new(), |owner| caches.owners.read(reader, owner));
    if let Some(owner) = seen.owners.first() {
        let machine = machine_of(owner);
        seen.machines = caches.machines.read(reader, Topic::Named(machine.clone()));
        seen.cloud_machines = caches.cloud_machines.read(reader, Topic::Named(machine.clone()));
        seen.hosts = caches.hosts.read(reader, Topic::Naming(machine));
        if is_control_plane(owner) {
            seen.owners = caches.owners.read(reader, namespace_of(request));
        }
    }
}

fn machine_of(owner: &Machine) -> Key {
    Key::of(owner).sibling(&owner.spec.infrastructure_ref.name)
}

fn namespace_of(object: &impl ResourceExt) -> Topic {
    Topic::Namespace(object.namespace().unwrap_or_default())
}

fn owner_of(object: &impl ResourceExt) -> Option<Topic> {
    Some(Topic::Named(Key::of(object).sibling(owner_name(object, "Machine")?)))
}
