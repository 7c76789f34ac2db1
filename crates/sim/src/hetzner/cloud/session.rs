//! The state and helpers that all request handlers share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::wire::{Fields, Refusal};
use super::{Contents, Resource, render};
use crate::hetzner::fleet::Fleet;
use crate::hetzner::projects::state::{Action, State, Work};
use crate::hetzner::site::Site;

/// The simulator state that one request works on.
pub(super) struct Session<'a> {
    pub(super) project: &'a mut State,
    pub(super) fleet: &'a mut Fleet,
    pub(super) site: &'a Site,
    pub(super) now: Timestamp,
    /// Whether the test made the request through its `Project` handle. Such a request ignores
    /// resource locks, and its actions finish at once.
    pub(super) is_from_test: bool,
}

impl Session<'_> {
    /// Queues an action behind those that are running on its resource, and returns its JSON.
    pub(super) fn start(&mut self, work: Work) -> Value {
        let project = &mut *self.project;
        let (ends, error) = if self.is_from_test {
            (self.now, None)
        } else {
            let earlier = project.running.iter().rfind(|(_, it)| it.resource == work.resource);
            let begins = earlier.map_or(self.now, |((end, _), _)| *end);
            (begins + project.action_time, project.take_failure(work.command))
        };
        let (id, Work { command, resource, .. }) = (project.new_id(), &work);
        let action = Action { id, command, resource: *resource, started: self.now, ends, error };
        let json = render::action(&action, self.now);
        project.actions.insert(id, action);
        project.running.insert((ends, id), work);
        json
    }

    pub(super) fn ensure_unlocked(&self, id: u64) -> Result<(), Refusal> {
        if self.project.is_locked(id) && !self.is_from_test {
            return Err(Refusal::new(423, "locked", "an action is already running"));
        }
        Ok(())
    }

    /// Builds a resource with the request's name and labels, without adding it to the project.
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
