//! What the answers to all requests share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::wire::{Fields, Refusal};
use super::{Contents, Resource, render};
use crate::hetzner::fleet::Fleet;
use crate::hetzner::projects::state::{Action, State, Work};
use crate::hetzner::site::Site;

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
            (begins + project.action_time, project.take_doom(work.command))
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
