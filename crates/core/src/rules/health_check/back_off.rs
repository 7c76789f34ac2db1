//! Exponential back-off for installs from a template that keeps failing.
//!
//! Each failed machine is replaced, so the count is kept in the HetznerCluster's status.
//! `clusterctl move` resets it, which costs one more try.

use ironherd_api::cluster::FailingTemplate;
use serde_json::Value;

use crate::prelude::*;
use crate::rules::health_check::finding;
use crate::rules::health_check::marks::{
    self, KEPT_NOTICE, Mark, OUR_MARK, is_kept_on_failure, peers,
};
use crate::rules::health_check::remediation_record::RemediationView;

/// The pause after the second failure. A single failure may be the host's fault.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_mins(2);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);
/// Shorter, because correcting a control plane's bootstrap data does not reset its back-off.
const LONGEST_CONTROL_PLANE_PAUSE: SignedDuration = SignedDuration::from_mins(5);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(6);
const OVER_THRESHOLD_NOTICE: &str =
    "Its health check is over its threshold. If that lasts, delete the Machine yourself.";
const MAX_HOSTS: usize = 16;
const MAX_MESSAGE: usize = 2_000;

/// The machines of one cluster that install the same thing, with the same bootstrap data.
pub(crate) struct InstallTemplate<'a> {
    id: String,
    is_control_plane: bool,
    cluster: &'a HetznerCluster,
}

impl<'a> InstallTemplate<'a> {
    /// `image` is the part of the machine's spec that says what is installed.
    pub(crate) fn of(
        machine: &impl Resource,
        image: &Value,
        cluster: &'a HetznerCluster,
        seen: &Observed,
    ) -> Self {
        let is_control_plane = seen.is_in_control_plane(machine);
        let labels = seen.owner_of(machine).map(|owner| owner.labels()).into_iter();
        let set = labels.chain([machine.labels()]).find_map(|it| it.get(label::MACHINE_SET));
        let role = if is_control_plane { "control-plane" } else { "workers" };
        let digest = crc32fast::hash(image.to_string().as_bytes());
        let id = format!("{}/{digest:08x}", set.map_or(role, String::as_str));
        Self { id, is_control_plane, cluster }
    }

    /// Returns `NotReady` while the template is backing off.
    pub(crate) fn await_next_try(&self, now: Timestamp) -> Result<(), NotReady> {
        let Some(record) = self.record(now).filter(|it| it.failures > 1) else { return Ok(()) };
        let longest =
            if self.is_control_plane { LONGEST_CONTROL_PLANE_PAUSE } else { LONGEST_PAUSE };
        let pause = FIRST_PAUSE.saturating_mul(1 << (record.failures - 2).min(8)).min(longest);
        let until = later(record.last_failure.0, pause);
        if until <= now {
            return Ok(());
        }
        let message = format!(
            "{} installs in a row from this template have failed, so the next waits until {until}. \
             The latest, of machine {:?}: {}",
            record.failures, record.machine, record.message
        );
        Err(NotReady::new(reason::INSTALL_BACK_OFF, message).until(until))
    }

    /// A sort key for hosts: `None` if the template never failed there, higher if more recently.
    pub(crate) fn place_of_failure(&self, host: &str, now: Timestamp) -> Option<usize> {
        self.record(now)?.hosts.iter().position(|failed| failed == host)
    }

    fn record(&self, now: Timestamp) -> Option<&'a FailingTemplate> {
        let mut records = self.cluster.status().failing_templates.iter();
        records.find(|it| it.template == self.id && is_recent(it, now))
    }
}

/// Counts a failure and has the Machine replaced, unless `keep-on-failure` is set. Returns a
/// sentence to add to the machine's message.
pub(crate) fn handle_failure(
    machine: &mut Draft<'_, impl Kind>,
    owner: &Machine,
    template: &InstallTemplate<'_>,
    failure: &Failure,
    host: Option<&str>,
) -> Flow<Option<&'static str>> {
    if is_kept_on_failure(machine.before, machine.seen) {
        return marks::set(machine, owner, Mark::Skip).map(|()| Some(KEPT_NOTICE));
    }
    let record = template.record(machine.now);
    let is_counted = has_annotation(owner, key::REMEDIATE_MACHINE)
        || finding::names_annotation(owner)
        || record.is_some_and(|it| it.machine == name(machine.before));
    let counts = [reason::INSTALL_FAILED, reason::FIRST_BOOT_FAILED, reason::CREATION_FAILED];
    if !is_counted && counts.contains(&&*failure.reason) {
        let fresh = FailingTemplate::new(template.id.clone(), api_time(machine.now));
        let mut record = record.cloned().unwrap_or(fresh);
        record.failures = record.failures.saturating_add(1);
        record.last_failure = api_time(machine.now);
        record.machine = name(machine.before).into();
        record.message = truncate(&failure.message, MAX_MESSAGE).into();
        record.hosts.retain(|it| Some(it.as_str()) != host);
        record.hosts.extend(host.map(Into::into));
        record.hosts.drain(..record.hosts.len().saturating_sub(MAX_HOSTS));
        store_record(machine, template, Some(record))?;
    }
    // A health check that saw the annotation but created no remediation is over its threshold.
    if !finding::names_annotation(owner) || RemediationView::of(owner, machine.seen).is_some() {
        return marks::set(machine, owner, Mark::Replace).map(|()| None);
    }
    // Skip this Machine if another should go first. That can bring the check under its threshold.
    let goes_first = |peer: &Machine| match annotation(peer, key::REMEDIATE_MACHINE) {
        Some(mark) => mark == OUR_MARK && name(peer) < name(owner),
        None => node_ref(peer).is_some() && finding::failed_check(peer).is_some(),
    };
    let mark = if peers(owner, machine.seen).any(goes_first) { Mark::Skip } else { Mark::Replace };
    marks::set(machine, owner, mark).map(|()| Some(OVER_THRESHOLD_NOTICE))
}

/// Ends the template's back-off after a successful install.
pub(crate) fn note_success(machine: &Draft<'_, impl Kind>, template: &InstallTemplate<'_>) -> Flow {
    template.record(machine.now).map_or(Ok(()), |_| store_record(machine, template, None))
}

/// Stores the record, and retries after a conflict. Other errors are ignored, and lose the count.
fn store_record(
    machine: &Draft<'_, impl Kind>,
    template: &InstallTemplate<'_>,
    record: Option<FailingTemplate>,
) -> Flow {
    let update = Update::new(template.cluster, |cluster| {
        let records = &mut cluster.status_mut().failing_templates;
        records.retain(|it| it.template != template.id && is_recent(it, machine.now));
        records.extend(record);
    });
    let wait = machine.update(KubernetesCall::UpdateCluster(update))?;
    if wait.reason == reason::SAVING { Err(wait.into()) } else { Ok(()) }
}

fn is_recent(record: &FailingTemplate, now: Timestamp) -> bool {
    now < later(record.last_failure.0, FORGOTTEN_AFTER)
}
