//! How stories of unhealthy machines begin, and what came of them.

use ironherd_api::host::ProvisioningState as State;
use ironherd_api::names::{annotation, label};
use ironherd_api::remediation::RemediationStatus;
use ironherd_core::effect::{Effect, ResetType, RobotCall, SshCall};
use ironherd_core::lookup::Key;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::api::key;
use super::user::{ACCOUNT, merge};
use super::view::Conditions;
use super::{Owner, Remediation, World, minutes};

/// A reboot that a remediation has sent.
#[derive(Clone)]
pub(crate) struct Reboot {
    pub(crate) at: Timestamp,
    pub(super) machine: Key,
    /// Its UID.
    pub(super) request: Option<String>,
    means: Means,
    has_returned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Means {
    Ssh,
    Robot(ResetType),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    /// The machine is ready, and no request is left.
    Kept,
    /// The machine is gone, and its host is not retired.
    Reused,
    Retired,
}

const TIMEOUT_MINUTES: i64 = 5;

/// A strategy that gives each reboot five minutes, with `more` fields.
pub(crate) fn reboot_up_to(limit: i32, more: Value) -> Value {
    let timeout = format!("{TIMEOUT_MINUTES}m");
    let mut strategy = json!({ "type": "Reboot", "retryLimit": limit, "timeout": timeout });
    merge(&mut strategy, more);
    strategy
}

impl Reboot {
    /// It is within its timeout, the Machine stays, and the Node has not been Ready since.
    pub(super) fn is_under_way(&self, world: &World) -> bool {
        let owner = world.api.get::<Owner>(&self.machine);
        world.now < self.at + minutes(TIMEOUT_MINUTES)
            && owner.is_some_and(|owner| owner.metadata.deletion_timestamp.is_none())
            && world.node_condition(&self.machine.name, "Ready").is_some()
            && !self.has_returned
    }
}

impl World {
    /// Machine `m-1` runs on `h-1`, and has a Node and a health check.
    pub(crate) fn with_health_check(strategy: Value) -> Self {
        let mut world = Self::with_nodes(0, 1);
        world.add_health_check(strategy);
        world
    }

    /// Machine `m-N` runs on `h-N`, and its Node has long been Ready.
    pub(crate) fn with_nodes(seed: u64, count: u32) -> Self {
        let mut world = Self::seeded(seed);
        world.add_cluster("prod", ACCOUNT);
        for number in 1..=count {
            world.add_pool([number]);
            world.settle();
            world.add_machine(&format!("m-{number}"));
            world.settle();
        }
        world.start_nodes();
        world.run_for(minutes(10));
        world
    }

    pub(crate) fn join_control_plane(&mut self, machine: &str) {
        self.patch::<Owner>(
            machine,
            json!({ "metadata": { "labels": { label::CONTROL_PLANE: "" } } }),
        );
    }

    pub(crate) fn request(&self, machine: &str) -> RemediationStatus {
        let request = self.api.get::<Remediation>(&key(machine));
        request.and_then(|request| request.status.clone()).unwrap_or_default()
    }

    pub(crate) fn reboots(&self, machine: &str) -> Vec<Means> {
        let own = self.journal.reboots.iter().filter(|reboot| reboot.machine == key(machine));
        own.map(|reboot| reboot.means).collect()
    }

    /// The value of an annotation on a Machine.
    pub(crate) fn mark(&self, machine: &str, key: &str) -> Option<String> {
        self.get::<Owner>(machine).annotations().get(key).cloned()
    }

    pub(crate) fn is_retired(&self, host: &str) -> bool {
        self.host(host).annotations().contains_key(annotation::PERMANENT_ERROR)
    }

    /// Lets any remediation run its course.
    #[track_caller]
    pub(crate) fn run_out(&mut self) {
        self.run_for(minutes(45));
    }

    /// What has become of `m-N` and `h-N`.
    #[track_caller]
    pub(crate) fn fate(&self, number: u32) -> Fate {
        let (machine, host) = (&format!("m-{number}"), &format!("h-{number}"));
        assert!(!self.exists::<Remediation>(machine), "still being remediated:\n{self}");
        match (self.exists::<Owner>(machine), self.is_retired(host)) {
            (true, is_retired) => {
                assert!(!is_retired && self.machine(machine).is("Ready"), "{self}");
                Fate::Kept
            }
            (false, false) => Fate::Reused,
            (false, true) => {
                self.assert_state(host, State::Retired);
                Fate::Retired
            }
        }
    }

    pub(super) fn record_reboot(&mut self, actor: &Key, effect: &Effect) {
        let Some(request) = self.api.get::<Remediation>(actor) else { return };
        let means = match effect {
            Effect::Ssh(SshCall::RebootSystem(..)) => Means::Ssh,
            Effect::Robot(_, RobotCall::Reset(_, type_)) => Means::Robot(*type_),
            _ => return,
        };
        let (at, machine, request) = (self.now, actor.clone(), request.uid());
        self.journal.reboots.push(Reboot { at, machine, request, means, has_returned: false });
    }

    /// A Node that falls ill again after it was Ready is no longer being rebooted.
    pub(super) fn note_returns(&mut self) {
        let mut reboots = std::mem::take(&mut self.journal.reboots);
        for reboot in &mut reboots {
            let ready = self.node_condition(&reboot.machine.name, "Ready");
            reboot.has_returned |=
                ready.is_some_and(|(is, since)| is == "True" && since >= reboot.at);
        }
        self.journal.reboots = reboots;
    }
}
