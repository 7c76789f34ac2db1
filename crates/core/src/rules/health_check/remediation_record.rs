//! Keeps what a move must not take from a remediation in annotations: the request's trigger and
//! reboots, and the machine's cooldown.

use ironherd_api::remediation::{RemediationHistory, RemediationStatus};
use serde_json::json;

use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;

/// A request of either kind, with its status rebuilt if that was lost.
pub(crate) struct Request {
    pub(crate) uid: Option<String>,
    pub(crate) status: RemediationStatus,
}

impl Request {
    pub(crate) fn of(owner: &Machine, seen: &Observed) -> Option<Self> {
        Self::named(name(owner), owner, seen)
    }

    /// A request has the name of its Machine.
    pub(crate) fn named(name: &str, sibling: &impl Resource, seen: &Observed) -> Option<Self> {
        let dedicated = find(&seen.remediations, sibling, name);
        let cloud = find(&seen.cloud_remediations, sibling, name);
        dedicated.map(Self::new).or_else(|| cloud.map(Self::new))
    }

    fn new(remediation: &impl Remediation) -> Self {
        let mut status = remediation.status().clone();
        if let Some(record) = record_for_lost_status(remediation) {
            copy_recorded(&record, &mut status);
        }
        Self { uid: remediation.uid(), status }
    }
}

/// Rebuilds a remediation's lost status from its annotation.
pub(crate) fn restore(remediation: &mut impl Remediation) {
    if let Some(record) = record_for_lost_status(remediation) {
        copy_recorded(&record, remediation.status_mut());
    }
}

/// Copies the status into the annotation.
pub(crate) fn mirror(remediation: &mut impl Remediation) {
    if remediation.status().trigger.is_some() {
        let mut record = RemediationStatus::default();
        copy_recorded(remediation.status(), &mut record);
        remediation
            .annotations_mut()
            .insert(key::REMEDIATION_RECORD.into(), json!(record).to_string());
    }
}

/// The trigger is the first thing that a request stores, so a status without one is new or lost.
fn record_for_lost_status(remediation: &impl Remediation) -> Option<RemediationStatus> {
    let record = annotation(remediation, key::REMEDIATION_RECORD)?;
    remediation.status().trigger.is_none().then(|| serde_json::from_str(record).ok())?
}

/// The phase is left out: a replacement is decided anew, after another look at the Node.
fn copy_recorded(from: &RemediationStatus, to: &mut RemediationStatus) {
    to.trigger.clone_from(&from.trigger);
    to.has_recovered = from.has_recovered;
    to.retry_count = from.retry_count;
    to.last_remediated.clone_from(&from.last_remediated);
    to.boot_id.clone_from(&from.boot_id);
}

/// A kind of machine, whose status has a [`RemediationHistory`].
pub(crate) trait Remediated: Kind {
    fn history_in_status(&self) -> Option<RemediationHistory>;
    fn set_history_in_status(&mut self, history: RemediationHistory);

    fn history(&self) -> RemediationHistory {
        let recorded = || serde_json::from_str(annotation(self, key::REMEDIATION_HISTORY)?).ok();
        let shown = self.history_in_status().filter(|it| *it != RemediationHistory::default());
        shown.or_else(recorded).unwrap_or_default()
    }
}

macro_rules! remediated {
    ($($kind:ty),*) => {$(
        impl Remediated for $kind {
            fn history_in_status(&self) -> Option<RemediationHistory> {
                let it = self.status.as_ref()?;
                Some(RemediationHistory::new(it.rebooted_by.clone(), it.last_remediated_at.clone()))
            }

            fn set_history_in_status(&mut self, history: RemediationHistory) {
                let status = self.status_mut();
                status.rebooted_by = history.rebooted_by;
                status.last_remediated_at = history.last_remediated_at;
            }
        }
    )*};
}
remediated!(HetznerBareMetalMachine, HCloudMachine);

/// Starts the cooldown when the request that has rebooted the server is withdrawn.
pub(crate) fn note_healing(machine: &mut Draft<'_, impl Remediated>, owner: &Machine) {
    let mut history = machine.object.history();
    let request = Request::of(owner, machine.seen);
    // A move gives the same request another UID.
    let is_withdrawn = request
        .as_ref()
        .is_none_or(|it| it.uid != history.rebooted_by && it.status.retry_count == 0);
    if history.rebooted_by.is_some() && is_withdrawn {
        history.last_remediated_at = Some(api_time(machine.now));
    }
    history.rebooted_by = request.filter(|it| it.status.retry_count > 0).and_then(|it| it.uid);

    if history != RemediationHistory::default() {
        let recorded = json!(history).to_string();
        machine.object.annotations_mut().insert(key::REMEDIATION_HISTORY.into(), recorded);
    } else {
        remove_annotation(&mut machine.object, key::REMEDIATION_HISTORY);
    }
    machine.object.set_history_in_status(history);
}
