//! The informer cache of one kind.
//!
//! kube's `Store` is not used: it has no indexes, and cannot be updated with the result of a write.
//! Without that, every write would be followed by a reconcile of the stale object.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use ironherd_core::lookup::{Indexed, Key, Part, Topic};
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use tokio::sync::{SetOnce, mpsc};

use super::reader::{Reader, Subscribers};
use super::revision;
use crate::kubernetes::{Object, is_finalized};
use crate::lock::lock;

pub(crate) struct Cache<K> {
    state: Mutex<State<K>>,
    synced: SetOnce<()>,
}

struct State<K> {
    objects: BTreeMap<Key, Arc<K>>,
    /// The objects under each topic of their content, sorted by key. Most topics have one.
    index: HashMap<Topic, Vec<Arc<K>>>,
    /// The readers of each topic and part, by a hash of those. That takes a third of the memory,
    /// and a collision only wakes a reader for nothing.
    subscribers: HashMap<u64, Subscribers>,
    /// During a relist, the cached objects that it has not returned yet.
    unconfirmed: BTreeSet<Key>,
    arrivals: Option<mpsc::UnboundedSender<Arc<K>>>,
    on_change: Option<OnChange<K>>,
}

type OnChange<K> = Box<dyn Fn(Option<&K>, Option<&K>) + Send>;

impl<K> Default for Cache<K> {
    fn default() -> Self {
        let state = State {
            objects: BTreeMap::new(),
            index: HashMap::new(),
            subscribers: HashMap::new(),
            unconfirmed: BTreeSet::new(),
            arrivals: None,
            on_change: None,
        };
        Self { state: Mutex::new(state), synced: SetOnce::new() }
    }
}

impl<K: Object + Indexed> Cache<K> {
    /// Returns the objects that match `topic`, and subscribes `reader` to changes of their `part`.
    pub(crate) fn read(&self, reader: &Reader, topic: Topic, part: Part) -> Vec<Arc<K>> {
        let mut state = lock(&self.state);
        let found = state.find(&topic);
        state.subscribers(&topic, part).join(reader);
        found
    }

    pub(crate) fn get(&self, reader: &Reader, key: &Key) -> Option<Arc<K>> {
        self.read(reader, Topic::Named(key.clone()), Part::Whole).pop()
    }

    pub(crate) fn get_untracked(&self, topic: &Topic) -> Vec<Arc<K>> {
        lock(&self.state).find(topic)
    }

    /// Updates the cache with an object from an API reply, without waiting for the watch event.
    pub(crate) fn refresh(&self, object: K) -> Arc<K> {
        let (object, mut state) = (compact(object), lock(&self.state));
        // If the watch has reported the object's deletion already, it must not come back.
        match state.objects.get(&Key::of(&*object)).filter(|known| known.uid() == object.uid()) {
            Some(known) if is_newer(&*object, known) => state.insert(object.clone()),
            // The watch was first. Share its copy, since the caller keeps the result.
            Some(known) if *known == object => return known.clone(),
            // The write that removes the last finalizer gets no new version. Cache its result, or
            // the last step would be repeated until the watch reports the deletion.
            Some(_) if is_finalized(&*object) => state.insert(object.clone()),
            Some(_) | None => {}
        }
        object
    }

    /// Returns a channel that yields each object once: those already cached, then each new one.
    pub(crate) fn arrivals(&self) -> mpsc::UnboundedReceiver<Arc<K>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut state = lock(&self.state);
        state.arrivals = Some(sender);
        state.objects.values().for_each(|object| state.announce(object));
        receiver
    }

    /// Registers a callback that gets the old and the new object for every later change. It runs
    /// under the cache's lock, so it must not read this cache.
    pub(crate) fn on_change(&self, on_change: impl Fn(Option<&K>, Option<&K>) + Send + 'static) {
        lock(&self.state).on_change = Some(Box::new(on_change));
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.synced.initialized()
    }

    pub(super) async fn synced(&self) {
        self.synced.wait().await;
    }

    /// Applies a watch event. An object that cannot be decoded keeps its last cached version, so
    /// that its server still counts as in use.
    pub(super) fn apply(&self, event: Event<DeserializeGuard<K>>) {
        let mut state = lock(&self.state);
        match event {
            Event::Apply(DeserializeGuard(Ok(object))) => {
                if state.objects.get(&Key::of(&object)).is_none_or(|old| is_newer(&object, old)) {
                    state.insert(compact(object));
                }
            }
            Event::Apply(_) => {}
            Event::Delete(object) => state.remove(&Key::of(&object)),
            Event::Init => state.unconfirmed = state.objects.keys().cloned().collect(),
            // Versions are not compared, because a restored etcd starts from older ones.
            Event::InitApply(object) => {
                state.unconfirmed.remove(&Key::of(&object));
                if let Ok(object) = object.0 {
                    state.insert(compact(object));
                }
            }
            Event::InitDone => {
                std::mem::take(&mut state.unconfirmed).iter().for_each(|key| state.remove(key));
                let _ = self.synced.set(());
            }
        }
    }
}

impl<K: Object + Indexed> State<K> {
    fn find(&self, topic: &Topic) -> Vec<Arc<K>> {
        match topic {
            Topic::All => self.objects.values().cloned().collect(),
            Topic::Namespace(namespace) => {
                let from_first = self.objects.range(Key::new(namespace, "")..);
                let within = from_first.take_while(|(key, _)| key.namespace == *namespace);
                within.map(|(_, object)| object.clone()).collect()
            }
            Topic::Named(key) => self.objects.get(key).cloned().into_iter().collect(),
            Topic::Server(_) | Topic::BoundTo(_) | Topic::Address(_) => {
                self.index.get(topic).cloned().unwrap_or_default()
            }
        }
    }

    fn subscribers(&mut self, topic: &Topic, part: Part) -> &mut Subscribers {
        if self.subscribers.len() == self.subscribers.capacity() {
            self.subscribers.retain(|_, subscribers| !subscribers.is_empty());
            self.subscribers.reserve(self.subscribers.len());
        }
        self.subscribers.entry(self.subscription(topic, part)).or_default()
    }

    fn subscription(&self, topic: &Topic, part: Part) -> u64 {
        self.index.hasher().hash_one((topic, part))
    }

    fn insert(&mut self, new: Arc<K>) {
        let old = self.objects.insert(Key::of(&*new), new.clone());
        if let Some(old) = &old {
            self.unindex(old);
        }
        for topic in new.content_topics() {
            let objects = self.index.entry(topic).or_insert_with(|| Vec::with_capacity(1));
            let place = objects.partition_point(|other| sort_key(&**other) < sort_key(&*new));
            objects.insert(place, new.clone());
        }
        if old.as_ref().is_none_or(|old| old.uid() != new.uid()) {
            old.iter().for_each(|old| self.call_on_change(Some(old), None));
            self.call_on_change(None, Some(&new));
            self.announce(&new);
        } else {
            self.call_on_change(old.as_deref(), Some(&new));
        }
        let parts = Part::changed(old.as_deref(), Some(&new));
        old.iter().chain([&new]).for_each(|object| self.wake(object, parts));
    }

    fn remove(&mut self, key: &Key) {
        if let Some(old) = self.objects.remove(key) {
            self.unindex(&old);
            self.call_on_change(Some(&old), None);
            self.wake(&old, Part::changed(Some(&*old), None));
        }
    }

    fn unindex(&mut self, object: &Arc<K>) {
        for topic in object.content_topics() {
            let Entry::Occupied(mut objects) = self.index.entry(topic) else { continue };
            objects.get_mut().retain(|other| !Arc::ptr_eq(other, object));
            if objects.get().is_empty() {
                objects.remove();
            }
        }
    }

    fn wake(&self, object: &K, parts: &[Part]) {
        for topic in object.topics() {
            let subscribers = parts
                .iter()
                .filter_map(|&part| self.subscribers.get(&self.subscription(&topic, part)));
            subscribers.for_each(|subscribers| subscribers.wake(object.meta().uid.as_deref()));
        }
    }

    fn call_on_change(&self, before: Option<&K>, after: Option<&K>) {
        self.on_change.iter().for_each(|on_change| on_change(before, after));
    }

    fn announce(&self, object: &Arc<K>) {
        if let Some(arrivals) = &self.arrivals {
            // The receiver is dropped only when the process exits.
            let _ = arrivals.send(object.clone());
        }
    }
}

/// Prepares a decoded object for a long stay in memory. A clone has no spare capacity in its lists.
fn compact<K: Object + Indexed>(mut object: K) -> Arc<K> {
    object.trim();
    Arc::new(object.clone())
}

fn sort_key(object: &impl Resource) -> (&Option<String>, &Option<String>) {
    (&object.meta().namespace, &object.meta().name)
}

/// Whether `object` has a higher resource version than `known`. True if either is not a number.
fn is_newer<K: Resource>(object: &K, known: &K) -> bool {
    revision(object).zip(revision(known)).is_none_or(|(version, known)| version > known)
}

#[cfg(test)]
mod tests;
