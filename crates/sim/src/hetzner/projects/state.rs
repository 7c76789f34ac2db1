//! One project, and the actions that change it over time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::catalog::{Image, system_images};
use super::rate_limit::RateLimit;
use super::wire::{Fields, Refusal};
use super::{Contents, Resource, Target, render};
use crate::hetzner::faults::Faults;
use crate::hetzner::site::{Fleet, Site};
use crate::hetzner::{Key, Running, fleet};

pub(super) struct State {
    pub(super) contents: Contents,
    pub(super) keys: BTreeMap<u64, Key>,
    pub(super) images: Vec<Image>,
    pub(super) actions: BTreeMap<u64, Action>,
    pub(super) action_time: Duration,
    /// The error code with which the next action fails.
    pub(super) next_action_error: Option<String>,
    pub(super) target_history: BTreeMap<u64, Vec<Vec<Target>>>,
    pub(super) rate_limit: RateLimit,
    pub(super) faults: Faults,
    /// By their end, and the ID of their action.
    running: BTreeMap<(Timestamp, u64), Work>,
    last_id: u64,
}

pub(super) struct Action {
    pub(super) id: u64,
    pub(super) command: &'static str,
    pub(super) resource: (&'static str, u64),
    pub(super) started: Timestamp,
    pub(super) ends: Timestamp,
    pub(super) error: Option<String>,
}

type Effect = dyn FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send;

/// What an action does to a resource, which is locked meanwhile.
pub(super) struct Work {
    command: &'static str,
    resource: (&'static str, u64),
    /// A server's status meanwhile.
    status: Option<&'static str>,
    effect: Box<Effect>,
}

impl Work {
    pub(super) fn new(
        command: &'static str,
        resource: (&'static str, u64),
        effect: impl FnOnce(&mut Contents, &mut Fleet, Timestamp) + Send + 'static,
    ) -> Self {
        Self { command, resource, status: None, effect: Box::new(effect) }
    }

    pub(super) fn showing(self, status: Option<&'static str>) -> Self {
        Self { status, ..self }
    }
}

impl State {
    /// Its IDs lie far above the numbers of dedicated servers, and apart from other projects'.
    pub(super) fn new(index: usize) -> Self {
        Self {
            contents: Contents::default(),
            keys: BTreeMap::new(),
            images: system_images(),
            actions: BTreeMap::new(),
            action_time: Duration::from_millis(100),
            next_action_error: None,
            target_history: BTreeMap::new(),
            rate_limit: RateLimit::default(),
            faults: Faults::default(),
            running: BTreeMap::new(),
            last_id: (100 + index as u64) * 1_000_000,
        }
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn is_locked(&self, id: u64) -> bool {
        self.running.values().any(|work| work.resource.1 == id)
    }

    /// Ends the actions that have fallen due, and has each server's status follow its machine.
    pub(super) fn catch_up(&mut self, now: Timestamp, fleet: &mut Fleet) {
        self.note_targets();
        while let Some(due) = self.running.first_entry().filter(|it| it.key().0 <= now) {
            let ((end, action), work) = due.remove_entry();
            if self.actions[&action].error.is_none() {
                (work.effect)(&mut self.contents, fleet, end);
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

/// The machine behind a cloud server, as it is at that time.
pub(super) fn machine(fleet: &mut Fleet, id: u64, at: Timestamp) -> &mut fleet::Server {
    let machine = fleet.get_mut(&(id as u32)).expect("a cloud server has a machine");
    machine.catch_up(at, &[]);
    machine
}

/// One request's view of the world.
pub(super) struct Session<'a> {
    pub(super) project: &'a mut State,
    pub(super) fleet: &'a mut Fleet,
    pub(super) site: &'a Site,
    pub(super) now: Timestamp,
    /// The request is the test's own. It passes locks, and its actions take no time.
    pub(super) is_backstage: bool,
}

impl Session<'_> {
    /// Starts an action, after those that are running on its resource, and returns its JSON.
    pub(super) fn start(&mut self, work: Work) -> Value {
        let project = &mut *self.project;
        let (ends, error) = if self.is_backstage {
            (self.now, None)
        } else {
            let earlier = project.running.iter().rfind(|(_, it)| it.resource == work.resource);
            let begins = earlier.map_or(self.now, |((end, _), _)| *end);
            (begins + project.action_time, project.next_action_error.take())
        };
        let (id, Work { command, resource, .. }) = (project.new_id(), &work);
        let action = Action { id, command, resource: *resource, started: self.now, ends, error };
        let json = render::action(&action, self.now);
        project.actions.insert(id, action);
        project.running.insert((ends, id), work);
        json
    }

    pub(super) fn ensure_unlocked(&self, id: u64) -> Result<(), Refusal> {
        if self.project.is_locked(id) && !self.is_backstage {
            return Err(Refusal::new(423, "locked", "an action is already running"));
        }
        Ok(())
    }

    /// A resource with the name and labels of the request. It is not in the project yet.
    pub(super) fn draft<T>(
        &mut self,
        family: fn(&Contents) -> &BTreeMap<u64, Resource<T>>,
        fields: Fields<'_>,
        body: T,
    ) -> Result<Resource<T>, Refusal> {
        let (name, labels) = (fields.text("name")?, fields.labels()?.unwrap_or_default());
        ensure_unique(family(&self.project.contents), name, None)?;
        let id = self.project.new_id();
        Ok(Resource { id, name: name.into(), labels, is_protected: false, body })
    }
}

pub(super) fn ensure_unique<T>(
    family: &BTreeMap<u64, Resource<T>>,
    name: &str,
    apart_from: Option<u64>,
) -> Result<(), Refusal> {
    if family.values().any(|it| it.name == name && Some(it.id) != apart_from) {
        return Err(Refusal::new(409, "uniqueness_error", "the name is already used"));
    }
    Ok(())
}

pub(super) fn find<T>(family: &BTreeMap<u64, T>, id: u64) -> Result<&T, Refusal> {
    family.get(&id).ok_or_else(|| Refusal::new(404, "not_found", format!("ID {id} is not found")))
}
