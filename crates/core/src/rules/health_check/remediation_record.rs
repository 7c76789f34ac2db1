//! Copies remediation state into annotations, since `clusterctl move` drops the status: a
//! remediation's trigger and reboots, and a machine's cooldown.

use ironherd_api::remediation::{RemediationHistory, RemediationStatus};
use serde_json::json;

use crate::prelude::*;
use crate::rules::health_check::strategy::Remediation;

/// A remediation of either kind, with its status rebuilt if that was lost.
pub(crate) struct RemediationView {
    pub(crate) uid: Option<String>,
    pub(crate) status: RemediationStatus,
}

impl RemediationView {
    pub(crate) fn of(owner: &Machine, seen: &Observed) -> Option<Self> {
        Self::named(name(owner), owner, seen)
    }

    /// Finds a remediation by its name, which is that of its Machine.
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
        set_annotation(remediation, key::REMEDIATION_RECORD, json!(record));
    }
}

/// The annotation's copy, if the status is lost. Any stored status has a trigger.
fn record_for_lost_status(remediation: &impl Remediation) -> Option<RemediationStatus> {
    let record = annotation(remediation, key::REMEDIATION_RECORD)?;
    remediation.status().trigger.is_none().then(|| serde_json::from_str(record).ok())?
}

/// Copies the recorded fields. Without the phase, a replacement is decided again from the Node.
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

/// Starts the cooldown once the remediation that has rebooted the server is deleted.
pub(crate) fn track_cooldown(machine: &mut Draft<'_, impl Remediated>, owner: &Machine) {
    let mut history = machine.object.history();
    let remediation = RemediationView::of(owner, machine.seen);
    // A move gives the same remediation another UID.
    let is_other = |it: &RemediationView| it.uid != history.rebooted_by;
    let is_withdrawn = remediation.iter().all(|it| is_other(it) && it.status.retry_count == 0);
    if history.rebooted_by.is_some() && is_withdrawn {
        history.last_remediated_at = Some(api_time(machine.now));
    }
    history.rebooted_by = remediation.filter(|it| it.status.retry_count > 0).and_then(|it| it.uid);

    if history != RemediationHistory::default() {
        set_annotation(&mut machine.object, key::REMEDIATION_HISTORY, json!(history));
    } else {
        remove_annotation(&mut machine.object, key::REMEDIATION_HISTORY);
    }
    machine.object.set_history_in_status(history);
}
