//! A HetznerCluster's second duty: what it observes, and the connection that its task keeps.

use std::borrow::Cow;
use std::future::pending;

use ironherd_api::cluster::HetznerCluster;
use ironherd_core::effect::{Effect, Outcome, Reply, WorkloadCall};
use ironherd_core::{Observed, owner_name, workload};

use crate::driver::{Duty, StepFn};
use crate::effects::Connection;
use crate::kubernetes::Key;
use crate::watch::{Caches, Reader, Topic};

#[derive(Default)]
pub(crate) struct InsideWorkload {
    connection: Option<Connection>,
}

impl Duty for InsideWorkload {
    type Of = HetznerCluster;

    const STEP: StepFn<HetznerCluster> = workload::step;

    fn name() -> Cow<'static, str> {
        "WorkloadCluster".into()
    }

    fn observe(cluster: &HetznerCluster, caches: &Caches, reader: &Reader, seen: &mut Observed) {
        let key = Key::of(cluster);
        let owner = owner_name(cluster, "Cluster").map(|owner| key.sibling(owner));
        seen.clusters = Vec::from_iter(owner.and_then(|it| caches.clusters.get(reader, &it)));

        let has_requests = seen.outcomes.iter().any(|(_, outcome)| {
            matches!(outcome, Ok(Reply::WorkloadView(Some(view))) if !view.requests.is_empty())
        });
        if has_requests {
            let namespace = || Topic::Namespace(key.namespace.clone());
            seen.owners = caches.owners.read_specs(reader, namespace());
            seen.machines = caches.machines.read(reader, namespace());
            seen.cloud_machines = caches.cloud_machines.read(reader, namespace());
            seen.hosts = caches.hosts.read_specs(reader, namespace());
        }
    }

    fn answer(&mut self, effect: &Effect) -> Option<Outcome> {
        let Effect::Workload(kubeconfig, WorkloadCall::Follow(interest)) = effect else {
            return None;
        };
        self.connection.take_if(|connection| !connection.serves(kubeconfig, interest));
        Some(self.connection.get_or_insert_with(|| Connection::open(kubeconfig, interest)).latest())
    }

    fn rest(&mut self, outcomes: &[(Effect, Outcome)]) {
        let follows =
            |effect: &Effect| matches!(effect, Effect::Workload(_, WorkloadCall::Follow(_)));
        if !outcomes.iter().any(|(effect, _)| follows(effect)) {
            self.connection = None;
        }
    }

    async fn changed(&self) {
        match &self.connection {
            Some(connection) => connection.changed().await,
            None => pending().await,
        }
    }
}
