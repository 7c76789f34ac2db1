//! The controller that works inside a workload cluster, and the connection that it keeps.

use std::borrow::Cow;
use std::future::pending;

use ironherd_api::cluster::HetznerCluster;
use ironherd_core::effect::{Effect, Outcome, WorkloadCall};
use ironherd_core::lookup::{StepFn, observe_for_workload};
use ironherd_core::{Observed, workload};

use crate::driver::Controller;
use crate::effects::Connection;
use crate::watch::View;

#[derive(Default)]
pub(crate) struct InsideWorkload {
    connection: Option<Connection>,
    /// Whether the current reconcile has read from the connection.
    is_used: bool,
}

impl Controller for InsideWorkload {
    type Object = HetznerCluster;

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
        self.is_used = true;
        self.connection.take_if(|connection| !connection.serves(kubeconfig, interest));
        Some(self.connection.get_or_insert_with(|| Connection::open(kubeconfig, interest)).latest())
    }

    fn begin_reconcile(&mut self) {
        self.is_used = false;
    }

    fn drop_unused(&mut self) {
        self.connection.take_if(|_| !self.is_used);
    }

    async fn changed(&self) {
        match &self.connection {
            Some(connection) => connection.changed().await,
            None => pending().await,
        }
    }
}
