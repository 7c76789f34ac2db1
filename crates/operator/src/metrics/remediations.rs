use std::collections::BTreeSet;
use std::sync::Mutex;

use ironherd_api::names::annotation::DELETE_FOR_MOVE;
use ironherd_api::remediation::{
    HCloudRemediation, HetznerBareMetalRemediation, Phase, RemediationStatus, Trigger,
};
use kube::{Resource, ResourceExt};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use super::{By, add};
use crate::lock::lock;

/// The most values of the label `cause`; further ones become `other`. Causes are condition types
/// that users choose, so they are unbounded.
pub(super) const MAX_CAUSES: usize = 32;

pub(super) trait Request: Resource {
    fn status(&self) -> Option<&RemediationStatus>;
}

impl Request for HetznerBareMetalRemediation {
    fn status(&self) -> Option<&RemediationStatus> {
        self.status.as_ref()
    }
}

impl Request for HCloudRemediation {
    fn status(&self) -> Option<&RemediationStatus> {
        self.status.as_ref()
    }
}

pub(super) struct Remediations {
    ended: By<2, Counter>,
    causes: Mutex<BTreeSet<String>>,
}

impl Remediations {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let help = "Remediations that have ended, by outcome and cause";
        Self { ended: add(registry, "remediations", help), causes: Mutex::default() }
    }

    /// Counts a remediation when it ends: when it has its machine replaced, or else when the
    /// MachineHealthCheck deletes it.
    pub(super) fn count_change<R: Request>(&self, before: Option<&R>, after: Option<&R>) {
        let gives_up = |it: &R| it.status().and_then(|it| it.phase) == Some(Phase::DeletingMachine);
        let Some(before) = before.filter(|before| !gives_up(before)) else { return };
        let status = after.unwrap_or(before).status().cloned().unwrap_or_default();
        let outcome = match after {
            Some(after) if !gives_up(after) => return,
            Some(_) if status.retirement_cause.is_some() => "retired",
            Some(_) => "replaced",
            None if before.annotations().contains_key(DELETE_FOR_MOVE) => return,
            None if status.retry_count > 0 => "healed",
            None => "withdrawn",
        };
        let cause = self.bounded(status.trigger.as_ref().map_or("unknown", cause));
        self.ended.get_or_create(&[("outcome", outcome.into()), ("cause", cause)]).inc();
    }

    fn bounded(&self, cause: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "./_-".contains(c);
        let mut causes = lock(&self.causes);
        if causes.len() < MAX_CAUSES && cause.len() <= 316 && cause.chars().all(is_plain) {
            causes.insert(cause.into());
        }
        causes.get(cause).map_or("other", String::as_str).into()
    }
}

/// The condition type that triggered a remediation. `Ready` is the last choice, because a Node with
/// any fault soon stops being Ready too.
fn cause(trigger: &Trigger) -> &str {
    let conditions = trigger.node_conditions.iter().chain(&trigger.machine_conditions);
    conditions.min_by_key(|it| it.type_ == "Ready").map_or(&trigger.reason, |it| &it.type_)
}
