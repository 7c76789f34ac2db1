//! The operator's tasks, one for each object. A task sleeps until its alarm, or until its object or
//! something that its last step has read changes.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_core::lookup::{Key, Part, Source, Sources, Topic};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;

use super::api::{Api, News, Object};

/// A kind's place in the driver's list, and the object. A `TypeId` has no stable order.
pub(super) type TaskId = (usize, Key);

type Interest = (TypeId, Topic, Part);

/// All that the operator remembers, and forgets in a crash.
#[derive(Clone, Default)]
pub(super) struct Tasks(BTreeMap<TaskId, Task>);

#[derive(Clone, Default)]
pub(super) struct Task {
    pub(super) alarm: Option<Timestamp>,
    pub(super) is_woken: bool,
    pub(super) uid: Option<String>,
    /// Of its object, as it was last read or saved.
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

    /// `kind` is the place of the object's kind, if that is driven.
    pub(super) fn tell(&mut self, news: &News, kind: Option<usize>) {
        let concerns = |(kind, topic, part): &Interest| {
            *kind == news.kind && news.parts.contains(part) && news.topics.contains(topic)
        };
        for task in self.0.values_mut().filter(|task| task.uid != news.uid) {
            task.is_woken |= task.interests.iter().any(concerns);
        }
        if let Some(kind) = kind {
            let own = self.get(&(kind, news.key.clone()));
            own.is_woken |= own.version != news.version;
        }
    }

    pub(super) fn tell_of_secret(&mut self, secret: &Key) {
        self.0.values_mut().for_each(|task| task.is_woken |= task.secrets.contains(secret));
    }
}

/// One look at the caches, which notes what it has read.
pub(super) struct Look<'a> {
    api: &'a Api,
    interests: RefCell<Vec<Interest>>,
}

impl<'a> Look<'a> {
    pub(super) fn new(api: &'a Api) -> Self {
        Self { api, interests: RefCell::default() }
    }

    pub(super) fn interests(self) -> Vec<Interest> {
        self.interests.into_inner()
    }
}

impl<K: Object> Source<K> for Look<'_> {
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
impl Source<Namespace> for Look<'_> {
    fn find(&self, _: Topic, _: Option<Part>) -> Vec<Arc<Namespace>> {
        Vec::new()
    }
}

impl Sources for Look<'_> {}
