//! A stand-in for a MachineHealthCheck with a remediation template, and for the MachineSet that
//! replaces unhealthy Machines.

use std::collections::BTreeSet;

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use ironherd_api::names::annotation;
use ironherd_core::lookup::Key;
use jiff::SignedDuration;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::api::{Object, key};
use super::view::Conditions;
use super::{CloudRemediation, Cluster, Machine, Remediation, World, minutes, seconds};

/// The unhealthy node conditions, with their timeouts in minutes.
const CHECKS: [(&str, &str, i64); 4] = [
    ("Ready", "False", 5),
    ("Ready", "Unknown", 5),
    ("DisksFailure", "True", 5),
    ("KernelDeadlock", "True", 5),
];

#[derive(Clone)]
pub(crate) struct HealthCheck {
    pub(crate) strategy: Value,
    pub(crate) startup_timeout: SignedDuration,
    /// With more unhealthy Machines than this, the health check still sets `HealthCheckSucceeded`,
    /// but creates and deletes no remediation.
    pub(crate) max_unhealthy: usize,
    /// Like `max_unhealthy`, as a percentage of the checked Machines, rounded down.
    pub(crate) max_unhealthy_percent: usize,
    /// The time between creating a remediation and setting `HealthCheckSucceeded=False`.
    pub(crate) delay: SignedDuration,
    /// Overrides the reason and message of `HealthCheckSucceeded=False`. The defaults are those of
    /// Cluster API v1.13.
    pub(crate) condition_override: Option<(&'static str, String)>,
    /// Whether a remediation is left in place after its Machine has become healthy.
    pub(crate) is_stuck: bool,
    /// Whether Machines are always checked in the same order. Cluster API stops at the first
    /// unhealthy Machine that has a remediation, so a fixed order starves the unhealthy Machines
    /// after it.
    pub(crate) has_fixed_order: bool,
    /// Whether the MachineSet postpones deleting Machines, as when `maxInFlight` is reached.
    pub(crate) defers_replacements: bool,
    /// The Machines that have a remediation, but whose `HealthCheckSucceeded` is not yet updated.
    unwritten: BTreeSet<String>,
}

enum Finding {
    Healthy,
    /// The Machine is not healthy, but no timeout has expired yet.
    Pending,
    Unhealthy(&'static str, String),
}

impl World {
    pub(crate) fn add_health_check(&mut self, strategy: Value) -> &mut HealthCheck {
        self.health_check.insert(HealthCheck {
            strategy,
            startup_timeout: minutes(10),
            max_unhealthy: usize::MAX,
            max_unhealthy_percent: 100,
            delay: seconds(1),
            condition_override: None,
            is_stuck: false,
            has_fixed_order: false,
            defers_replacements: false,
            unwritten: BTreeSet::new(),
        })
    }

    pub(crate) fn health_check(&mut self) -> &mut HealthCheck {
        self.health_check.as_mut().expect("this world has no health check")
    }

    pub(super) fn check_health(&mut self) {
        let Some(check) = self.health_check.clone() else { return };
        self.collect_orphans::<Remediation>();
        self.collect_orphans::<CloudRemediation>();
        if self.api.get::<Cluster>(&key("prod")).is_none_or(|cluster| cluster.spec.paused) {
            return;
        }
        for owner in self.api.list::<Machine>() {
            self.replace_if_asked(&check, &owner);
        }
        if self.workload.as_ref().is_none_or(|workload| workload.is_unreachable) {
            return;
        }
        let mut targets = self.api.list::<Machine>();
        let exemptions = [annotation::SKIP_REMEDIATION, annotation::PAUSED];
        targets.retain(|owner| exemptions.iter().all(|it| !owner.annotations().contains_key(*it)));
        let findings: Vec<_> = targets.iter().map(|owner| self.judge(&check, owner)).collect();
        let unhealthy = findings.iter().filter(|it| !matches!(it, Finding::Healthy)).count();
        let limit = check.max_unhealthy.min(targets.len() * check.max_unhealthy_percent / 100);
        let mut has_stopped = false;
        for (owner, found) in targets.iter().zip(findings) {
            let (name, is_unhealthy) = (owner.name_any(), matches!(found, Finding::Unhealthy(..)));
            if unhealthy > limit {
                self.write_verdict(&check, &name, found);
            } else if !(has_stopped && is_unhealthy) {
                has_stopped |=
                    check.has_fixed_order && is_unhealthy && self.exists::<Remediation>(&name);
                match owner.spec.infrastructure_ref.kind.as_str() {
                    "HCloudMachine" => self.act::<CloudRemediation>(&check, owner, found),
                    _ => self.act::<Remediation>(&check, owner, found),
                }
            }
        }
    }

    /// Deletes a Machine that has `OwnerRemediated=False`, as a MachineSet does. Removes the
    /// condition instead if the Machine has become healthy.
    fn replace_if_asked(&mut self, check: &HealthCheck, owner: &Machine) {
        if !is_false(owner, OWNER_REMEDIATED) {
            return;
        }
        if owner.is(HEALTH_CHECK_SUCCEEDED) {
            let mut owner = owner.clone();
            owner
                .status
                .get_or_insert_default()
                .conditions
                .retain(|it| it.type_ != OWNER_REMEDIATED);
            self.api.update_status(&owner).unwrap();
        } else if is_false(owner, HEALTH_CHECK_SUCCEEDED) && !check.defers_replacements {
            self.delete_machine(&owner.name_any());
        }
    }

    fn collect_orphans<K: Object>(&mut self) {
        for request in self.api.list::<K>() {
            if !self.exists::<Machine>(&request.name_any()) {
                self.delete::<K>(&request.name_any());
            }
        }
    }

    fn judge(&self, check: &HealthCheck, owner: &Machine) -> Finding {
        let name = owner.name_any();
        let failed = |reason, bullets: &str| {
            Finding::Unhealthy(reason, format!("Health check failed:\n  * {bullets}"))
        };
        if owner.annotations().contains_key(annotation::REMEDIATE_MACHINE) {
            let message = "Health check failed: marked for remediation via \
                           cluster.x-k8s.io/remediate-machine annotation";
            return Finding::Unhealthy("HasRemediateAnnotation", message.into());
        }
        if owner.status.as_ref().is_none_or(|status| status.node_ref.is_none()) {
            let created = owner.metadata.creation_timestamp.as_ref().unwrap().0;
            return match self.now < created + check.startup_timeout {
                true => Finding::Pending,
                false => failed("NodeStartupTimeout", "Node failed to report startup in 10m0s"),
            };
        }
        if self.node_condition(&name, "Ready").is_none() {
            return failed("NodeDeleted", &format!("Node {name} has been deleted"));
        }
        let (mut is_doubtful, mut bullets) =
            (owner.metadata.deletion_timestamp.is_some(), Vec::new());
        for (type_, status, timeout) in CHECKS {
            let found = self.node_condition(&name, type_).filter(|found| found.0 == status);
            is_doubtful |= found.is_some();
            if found.is_some_and(|(_, since)| since + minutes(timeout) <= self.now) {
                bullets.push(format!(
                    "Condition {type_} on Node is reporting status {status} with reason Broken \
                     for more than {timeout}m0s"
                ));
            }
        }
        match (is_doubtful, bullets.is_empty()) {
            (false, _) => Finding::Healthy,
            (true, true) => Finding::Pending,
            (true, false) => failed("UnhealthyNode", &bullets.join("\n  * ")),
        }
    }

    /// Creates or deletes the Machine's remediation, and then sets `HealthCheckSucceeded` once. A
    /// healthy Machine without a remediation is skipped, even if its condition is still `False`.
    fn act<K: Object>(&mut self, check: &HealthCheck, owner: &Machine, finding: Finding) {
        let name = owner.name_any();
        match (&finding, self.api.get::<K>(&Key::of(owner))) {
            (Finding::Healthy, Some(_)) if !check.is_stuck => {
                self.delete::<K>(&name);
                self.write_verdict(check, &name, finding);
            }
            (Finding::Unhealthy(..), None) => {
                let metadata = json!({ "ownerReferences": [owner.owner_ref(&())] });
                let spec = json!({ "strategy": check.strategy });
                self.create::<K>(&name, json!({ "metadata": metadata, "spec": spec }));
                self.health_check().unwritten.insert(name);
            }
            (Finding::Unhealthy(..), Some(request))
                if request.creation_timestamp().unwrap().0 + check.delay <= self.now
                    && self.health_check().unwritten.remove(&name) =>
            {
                self.write_verdict(check, &name, finding);
            }
            _ => {}
        }
    }

    fn write_verdict(&mut self, check: &HealthCheck, name: &str, finding: Finding) {
        let type_ = HEALTH_CHECK_SUCCEEDED;
        match finding {
            Finding::Healthy => self.set_owner_condition(name, [type_, "True", type_, ""]),
            Finding::Pending => {}
            Finding::Unhealthy(reason, message) => {
                let (reason, message) =
                    check.condition_override.clone().unwrap_or((reason, message));
                self.set_owner_condition(name, [type_, "False", reason, &message]);
            }
        }
    }
}

fn is_false(owner: &Machine, type_: &str) -> bool {
    let mut conditions = owner.status.iter().flat_map(|status| &status.conditions);
    conditions.any(|condition| condition.type_ == type_ && condition.status == "False")
}
