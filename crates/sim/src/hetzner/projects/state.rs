//! One project, and the actions that change it over time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::Outage;
use super::catalog::{Image, system_images};
use super::model::{Contents, Target};
use super::rate_limit::RateLimit;
use crate::hetzner::faults::Faults;
use crate::hetzner::fleet::Fleet;
use crate::hetzner::{Key, Running, fleet};

pub(crate) struct State {
    pub(crate) contents: Contents,
    pub(crate) keys: BTreeMap<u64, Key>,
    pub(crate) images: Vec<Image>,
    pub(crate) actions: BTreeMap<u64, Action>,
    pub(crate) action_time: Duration,
    /// The actions that are to fail: a command, or `*` for any, and the error code.
    pub(crate) failing_actions: Vec<(String, String)>,
    /// The current outage, with the HTTP method that it affects, or `*` for all.
    pub(crate) outage: Option<(String, Outage)>,
    pub(crate) target_history: BTreeMap<u64, Vec<Vec<Target>>>,
    pub(crate) rate_limit: RateLimit,
    pub(crate) faults: Faults,
    /// The running actions, keyed by end time and action ID.
    pub(crate) running: BTreeMap<(Timestamp, u64), Work>,
    last_id: u64,
}

pub(crate) struct Action {
    pub(crate) id: u64,
    pub(crate) command: &'static str,
    pub(crate) resource: (&'static str, u64),
    pub(crate) started: Timestamp,
    pub(crate) ends: Timestamp,
    pub(crate) error: Option<String>,
}

type Effect = dyn FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send;

/// The change that an action makes to a resource. The resource is locked while the action runs.
pub(crate) struct Work {
    pub(crate) command: &'static str,
    pub(crate) resource: (&'static str, u64),
    /// The status that a server reports while the action runs.
    status: Option<&'static str>,
    effect: Box<Effect>,
    /// Runs if the action fails, to revert what the API call changed before the action started.
    undo: Option<Box<Effect>>,
}

impl Work {
    pub(crate) fn new(
        command: &'static str,
        resource: (&'static str, u64),
        effect: impl FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send + 'static,
    ) -> Self {
        Self { command, resource, status: None, effect: Box::new(effect), undo: None }
    }

    pub(crate) fn or_else(
        self,
        undo: impl FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send + 'static,
    ) -> Self {
        Self { undo: Some(Box::new(undo)), ..self }
    }

    pub(crate) fn showing(self, status: Option<&'static str>) -> Self {
        Self { status, ..self }
    }
}

impl State {
    /// An empty project. Its IDs start far above the numbers of dedicated servers, in a range that
    /// no other project uses.
    pub(crate) fn new(index: usize) -> Self {
        Self {
            contents: Contents::default(),
            keys: BTreeMap::new(),
            images: system_images(),
            actions: BTreeMap::new(),
            action_time: Duration::from_millis(100),
            failing_actions: Vec::new(),
            outage: None,
            target_history: BTreeMap::new(),
            rate_limit: RateLimit::default(),
            faults: Faults::default(),
            running: BTreeMap::new(),
            last_id: (100 + index as u64) * 1_000_000,
        }
    }

    pub(crate) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn is_locked(&self, id: u64) -> bool {
        self.running.values().any(|work| work.resource.1 == id)
    }

    /// Whether an `attach_to_network` action is still running on the server.
    pub(crate) fn is_joining(&self, id: u64, now: Timestamp) -> bool {
        let mut pending = self.running.iter().filter(|((end, _), _)| now < *end);
        pending.any(|(_, work)| work.resource.1 == id && work.command == "attach_to_network")
    }

    /// Removes the first injected failure that matches `command`, and returns its error code.
    pub(crate) fn take_failure(&mut self, command: &str) -> Option<String> {
        let index = self.failing_actions.iter().position(|(it, _)| it == "*" || it == command)?;
        Some(self.failing_actions.remove(index).1)
    }

    /// Finishes the actions that are due, and updates each server's status from its machine.
    pub(crate) fn catch_up(&mut self, now: Timestamp, fleet: &mut Fleet) {
        self.note_targets();
        while let Some(due) = self.running.first_entry().filter(|it| it.key().0 <= now) {
            let ((end, action), work) = due.remove_entry();
            let has_failed = self.actions[&action].error.is_some();
            if let Some(effect) = if has_failed { work.undo } else { Some(work.effect) } {
                effect(&mut self.contents, fleet, end);
                self.note_targets();
            }
        }
        for server in self.contents.servers.values_mut() {
            let machine = machine(fleet, server.id, now);
            let work = self.running.values().find(|work| work.resource.1 == server.id);
            let settled = if machine.running() == Running::Off { "off" } else { "running" };
            let status = work.and_then(|work| work.status).unwrap_or(settled);
            server.status = server.forced_status.as_deref().unwrap_or(status).into();
            server.rescue_enabled = machine.rescue.armed.is_some();
        }
    }

    fn note_targets(&mut self) {
        for balancer in self.contents.balancers.values() {
            let history = self.target_history.entry(balancer.id).or_default();
            if history.last() != Some(&balancer.targets) {
                history.push(balancer.targets.clone());
            }
        }
    }
}

/// The simulated machine of a cloud server, advanced to the time `at`.
pub(crate) fn machine(fleet: &mut Fleet, id: u64, at: Timestamp) -> &mut fleet::Server {
    let machine = fleet.get_mut(&(id as u32)).expect("a cloud server has a machine");
    machine.catch_up(at, &[]);
    machine
}
