//! The operator's work queue, with one task for each object. A task sleeps until its wake-up time,
//! or until its object or something that its last step read changes.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_core::lookup::{Key, Part, Source, Sources, Topic};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;

use super::api::{Api, CacheEvent, Object};

/// The kind's index in `KINDS`, and the object's key. An index is used because `TypeId`s have no
/// stable order.
pub(super) type TaskId = (usize, Key);

type Interest = (TypeId, Topic, Part);

/// The operator's in-memory state, which a crash loses.
#[derive(Clone, Default)]
pub(super) struct Tasks(BTreeMap<TaskId, Task>);

#[derive(Clone, Default)]
pub(super) struct Task {
    pub(super) alarm: Option<Timestamp>,
    pub(super) is_woken: bool,
    pub(super) uid: Option<String>,
    /// The object's resource version when it was last read or saved.
    pub(super) version: Option<String>,
    pub(super) interests: Vec<Interest>,
    pub(super) secrets: Vec<Key>,
}

impl Tasks {
    pub(super) fn get(&mut self, id: &TaskId) -> &mut Task {
        self.0.entry(id.clone()).or_default()
    }

    pub(super) fn end(&mut self, id: &TaskId) {
        self.0.remove(id);
    }

    pub(super) fn next_alarm(&self) -> Option<Timestamp> {
        self.0.values().filter_map(|task| task.alarm).min()
    }

    pub(super) fn due(&self, now: Timestamp) -> Vec<&TaskId> {
        let is_due = |task: &Task| task.is_woken || task.alarm.is_some_and(|alarm| alarm <= now);
        self.0.iter().filter(|(_, task)| is_due(task)).map(|(id, _)| id).collect()
    }

    /// Wakes the tasks that depend on the changed object. `kind` is the index of the object's kind
    /// in `KINDS`, if the operator reconciles that kind.
    pub(super) fn notify(&mut self, event: &CacheEvent, kind: Option<usize>) {
        let concerns = |(kind, topic, part): &Interest| {
            *kind == event.kind && event.parts.contains(part) && event.topics.contains(topic)
        };
        for task in self.0.values_mut().filter(|task| task.uid != event.uid) {
            task.is_woken |= task.interests.iter().any(concerns);
        }
        if let Some(kind) = kind {
            let own = self.get(&(kind, event.key.clone()));
            own.is_woken |= own.version != event.version;
        }
    }

    pub(super) fn notify_of_secret(&mut self, secret: &Key) {
        self.0.values_mut().for_each(|task| task.is_woken |= task.secrets.contains(secret));
    }
}

/// Reads the caches for one step, and records which changes should wake the task again.
pub(super) struct CacheReader<'a> {
    api: &'a Api,
    interests: RefCell<Vec<Interest>>,
}

impl<'a> CacheReader<'a> {
    pub(super) fn new(api: &'a Api) -> Self {
        Self { api, interests: RefCell::default() }
    }

    pub(super) fn interests(self) -> Vec<Interest> {
        self.interests.into_inner()
    }
}

impl<K: Object> Source<K> for CacheReader<'_> {
    fn find(&self, topic: Topic, watched: Option<Part>) -> Vec<Arc<K>> {
        let is_found = |key: &Key, object: &K| match &topic {
            Topic::All => true,
            Topic::Namespace(namespace) => key.namespace == *namespace,
            Topic::Named(named) => key == named,
            _ => object.content_topics().any(|it| it == topic),
        };
        let found = self.api.cached::<K>().iter().filter(|(key, object)| is_found(key, object));
        let found = found.map(|(_, object)| object.clone()).collect();
        self.interests.borrow_mut().extend(watched.map(|part| (TypeId::of::<K>(), topic, part)));
        found
    }
}

/// Namespaces are not modelled.
impl Source<Namespace> for CacheReader<'_> {
    fn find(&self, _: Topic, _: Option<Part>) -> Vec<Arc<Namespace>> {
        Vec::new()
    }
}

impl Sources for CacheReader<'_> {}
