//! A HetznerCluster's second duty, and the connection that its task keeps.

use std::borrow::Cow;
use std::future::pending;

use ironherd_api::cluster::HetznerCluster;
use ironherd_core::effect::{Effect, Outcome, WorkloadCall};
use ironherd_core::lookup::{StepFn, observe_for_workload};
use ironherd_core::{Observed, workload};

use crate::driver::Duty;
use crate::effects::Connection;
use crate::watch::View;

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

    fn observe(cluster: &HetznerCluster, known: &View<'_>, seen: &mut Observed) {
        observe_for_workload(cluster, known, seen);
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
