//! Helpers that set up remediation tests and read their results.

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
use super::{Machine, Remediation, World, minutes};

/// A reboot that a remediation has sent.
#[derive(Clone)]
pub(crate) struct Reboot {
    pub(crate) at: Timestamp,
    pub(super) machine: Key,
    /// The UID of the remediation that sent the reboot.
    pub(super) request: Option<String>,
    method: RebootMethod,
    has_returned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RebootMethod {
    Ssh,
    Robot(ResetType),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RemediationResult {
    /// The machine is ready, and its remediation is gone.
    Kept,
    /// The machine is gone, and its host is not retired.
    Reused,
    Retired,
}

const TIMEOUT_MINUTES: i64 = 5;

/// A remediation strategy with up to `limit` reboots of five minutes each. `more` is merged in.
pub(crate) fn reboot_up_to(limit: i32, more: Value) -> Value {
    let timeout = format!("{TIMEOUT_MINUTES}m");
    let mut strategy = json!({ "type": "Reboot", "retryLimit": limit, "timeout": timeout });
    merge(&mut strategy, more);
    strategy
}

impl Reboot {
    /// Whether the reboot is in progress: its timeout has not passed, the Machine is not being
    /// deleted, and the Node exists but has not been Ready since.
    pub(super) fn is_under_way(&self, world: &World) -> bool {
        let owner = world.api.get::<Machine>(&self.machine);
        world.now < self.at + minutes(TIMEOUT_MINUTES)
            && owner.is_some_and(|owner| owner.metadata.deletion_timestamp.is_none())
            && world.node_condition(&self.machine.name, "Ready").is_some()
            && !self.has_returned
    }
}

impl World {
    /// A world in which machine `m-1` runs on `h-1`, with a Node and a MachineHealthCheck.
    pub(crate) fn with_health_check(strategy: Value) -> Self {
        let mut world = Self::with_nodes(0, 1);
        world.add_health_check(strategy);
        world
    }

    /// A world with `count` machines. `m-N` runs on `h-N`, and its Node has been Ready for ten
    /// minutes.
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
        self.patch::<Machine>(
            machine,
            json!({ "metadata": { "labels": { label::CONTROL_PLANE: "" } } }),
        );
    }

    pub(crate) fn request(&self, machine: &str) -> RemediationStatus {
        let request = self.api.get::<Remediation>(&key(machine));
        request.and_then(|request| request.status.clone()).unwrap_or_default()
    }

    pub(crate) fn reboots(&self, machine: &str) -> Vec<RebootMethod> {
        let own = self.journal.reboots.iter().filter(|reboot| reboot.machine == key(machine));
        own.map(|reboot| reboot.method).collect()
    }

    /// The value of an annotation on a Machine.
    pub(crate) fn machine_annotation(&self, machine: &str, key: &str) -> Option<String> {
        self.get::<Machine>(machine).annotations().get(key).cloned()
    }

    pub(crate) fn is_retired(&self, host: &str) -> bool {
        self.host(host).annotations().contains_key(annotation::PERMANENT_ERROR)
    }

    /// Runs long enough for any remediation to finish.
    #[track_caller]
    pub(crate) fn run_past_remediation(&mut self) {
        self.run_for(minutes(45));
    }

    /// How the remediation of machine `m-N` on host `h-N` ended.
    #[track_caller]
    pub(crate) fn remediation_result(&self, number: u32) -> RemediationResult {
        let (machine, host) = (&format!("m-{number}"), &format!("h-{number}"));
        assert!(!self.exists::<Remediation>(machine), "still being remediated:\n{self}");
        match (self.exists::<Machine>(machine), self.is_retired(host)) {
            (true, is_retired) => {
                assert!(!is_retired && self.machine(machine).is("Ready"), "{self}");
                RemediationResult::Kept
            }
            (false, false) => RemediationResult::Reused,
            (false, true) => {
                self.assert_state(host, State::Retired);
                RemediationResult::Retired
            }
        }
    }

    pub(super) fn record_reboot(&mut self, actor: &Key, effect: &Effect) {
        let Some(request) = self.api.get::<Remediation>(actor) else { return };
        let method = match effect {
            Effect::Ssh(SshCall::RebootSystem(..)) => RebootMethod::Ssh,
            Effect::Robot(_, RobotCall::Reset(_, type_)) => RebootMethod::Robot(*type_),
            _ => return,
        };
        let (at, machine, request) = (self.now, actor.clone(), request.uid());
        self.journal.reboots.push(Reboot { at, machine, request, method, has_returned: false });
    }

    /// Marks a reboot as finished once its Node is Ready, so that a later fault does not make it
    /// count as in progress again.
    pub(super) fn mark_finished_reboots(&mut self) {
        let mut reboots = std::mem::take(&mut self.journal.reboots);
        for reboot in &mut reboots {
            let ready = self.node_condition(&reboot.machine.name, "Ready");
            reboot.has_returned |=
                ready.is_some_and(|(is, since)| is == "True" && since >= reboot.at);
        }
        self.journal.reboots = reboots;
    }
}
