//! The API server: resource versions, the status subresource, finalizers, and caches that lag.
//!
//! There is no garbage collector, so whatever the core leaves behind stays visible.

use std::any::TypeId;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::sync::Arc;

use ironherd_core::SecretData;
use ironherd_core::effect::Fault;
use ironherd_core::lookup::{Indexed, Key, Part, Topic};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{
    BareMetalMachine, CloudMachine, CloudRemediation, CloudTemplate, Cluster, HetznerCluster, Host,
    Machine, MachineDeployment, Random, Remediation,
};

/// Parses `namespace/name`. A bare name is in the `default` namespace.
pub(crate) fn key(path: &str) -> Key {
    let (namespace, name) = path.split_once('/').unwrap_or(("default", path));
    Key::new(namespace, name)
}

pub(crate) trait Object:
    Resource<DynamicType = ()>
    + Indexed
    + Clone
    + Debug
    + PartialEq
    + Serialize
    + DeserializeOwned
    + 'static
{
    fn store(api: &Api) -> &Store<Self>;
    fn store_mut(api: &mut Api) -> &mut Store<Self>;
    fn stored_conditions(&self) -> &[Condition];
    fn has_spec_of(&self, other: &Self) -> bool;
    fn with_status_of(&self, other: Option<&Self>) -> Self;
}

macro_rules! with_status_of {
    ($object:ident, $other:ident) => {{
        let status = $other.and_then(|other| other.status.clone());
        Self { metadata: $object.metadata.clone(), spec: $object.spec.clone(), status }
    }};
    ($object:ident, $other:ident, no_status) => {{
        let _ = $other;
        $object.clone()
    }};
}

macro_rules! api {
    ($($store:ident: $kind:ty $([$conditions:ident])? $({$no_status:ident})?),*) => {
        #[derive(Clone)]
        pub(crate) struct Api {
            $($store: Store<$kind>,)*
            pub(crate) secrets: BTreeMap<Key, SecretData>,
            /// Whether the namespace is being deleted, and so accepts no new Secret.
            pub(super) is_terminating: bool,
            /// The longest delay before a change reaches the caches. Each delay is random.
            pub(crate) max_lag: SignedDuration,
            pub(super) now: Timestamp,
            pub(super) version: u64,
            /// Cache changes that have not yet been dispatched to the operator's tasks.
            pub(super) cache_events: Vec<CacheEvent>,
            random: Random,
        }

        impl Api {
            pub(super) fn new(now: Timestamp, random: Random) -> Self {
                let (secrets, is_terminating, max_lag, cache_events) = Default::default();
                Self {
                    $($store: Store::default(),)*
                    secrets, is_terminating, max_lag, now, version: 0, cache_events, random,
                }
            }

            /// Applies the watch events that are due by `time` to the caches.
            pub(super) fn deliver(&mut self, time: Timestamp) {
                $(self.$store.deliver(time, &mut self.cache_events);)*
            }

            pub(super) fn next_delivery(&self) -> Option<Timestamp> {
                [$(self.$store.watch.front().map(|change| change.due)),*]
                    .into_iter().flatten().min()
            }
        }

        $(impl Object for $kind {
            fn store(api: &Api) -> &Store<Self> {
                &api.$store
            }

            fn store_mut(api: &mut Api) -> &mut Store<Self> {
                &mut api.$store
            }

            fn stored_conditions(&self) -> &[Condition] {
                $(if let Some(status) = &self.status {
                    return &status.$conditions;
                })?
                &[]
            }

            fn has_spec_of(&self, other: &Self) -> bool {
                self.spec == other.spec
            }

            fn with_status_of(&self, other: Option<&Self>) -> Self {
                with_status_of!(self, other $(, $no_status)?)
            }
        })*
    };
}
api!(
    clusters: Cluster,
    hetzner: HetznerCluster [conditions],
    owners: Machine [conditions],
    deployments: MachineDeployment {no_status},
    machines: BareMetalMachine [conditions],
    hosts: Host [conditions],
    remediations: Remediation [conditions],
    cloud_machines: CloudMachine [conditions],
    cloud_templates: CloudTemplate [conditions],
    cloud_remediations: CloudRemediation [conditions]
);

#[derive(Clone)]
pub(crate) struct Store<K> {
    live: BTreeMap<Key, Arc<K>>,
    cache: BTreeMap<Key, Arc<K>>,
    watch: VecDeque<Change<K>>,
}

#[derive(Clone)]
struct Change<K> {
    due: Timestamp,
    key: Key,
    object: Option<Arc<K>>,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        Self { live: BTreeMap::new(), cache: BTreeMap::new(), watch: VecDeque::new() }
    }
}

/// A change to a cache.
#[derive(Clone)]
pub(super) struct CacheEvent {
    pub(super) kind: TypeId,
    pub(super) key: Key,
    pub(super) uid: Option<String>,
    /// `None` for an object that is gone.
    pub(super) version: Option<String>,
    pub(super) topics: Vec<Topic>,
    pub(super) parts: &'static [Part],
}

impl<K: Object> Store<K> {
    fn deliver(&mut self, time: Timestamp, cache_events: &mut Vec<CacheEvent>) {
        while let Some(change) = self.watch.pop_front_if(|change| change.due <= time) {
            cache_events.extend(self.learn(change.key, change.object));
        }
    }

    fn learn(&mut self, key: Key, new: Option<Arc<K>>) -> Option<CacheEvent> {
        let number = |object: &Arc<K>| object.resource_version()?.parse::<u64>().ok();
        let old = match &new {
            Some(new) if number(new) <= self.cache.get(&key).and_then(number) => return None,
            Some(new) => self.cache.insert(key.clone(), new.clone()),
            None => self.cache.remove(&key),
        };
        let versions = || old.iter().chain(&new);
        Some(CacheEvent {
            kind: TypeId::of::<K>(),
            key,
            uid: versions().next()?.uid(),
            version: new.as_ref().and_then(|new| new.resource_version()),
            topics: versions().flat_map(|object| object.topics()).collect(),
            parts: Part::changed(old.as_deref(), new.as_deref()),
        })
    }
}

impl Api {
    pub(super) fn get<K: Object>(&self, key: &Key) -> Option<Arc<K>> {
        K::store(self).live.get(key).cloned()
    }

    pub(crate) fn list<K: Object>(&self) -> Vec<Arc<K>> {
        K::store(self).live.values().cloned().collect()
    }

    pub(super) fn cached<K: Object>(&self) -> &BTreeMap<Key, Arc<K>> {
        &K::store(self).cache
    }

    /// Updates the cache from an API server response, without waiting for the watch event.
    pub(super) fn refresh<K: Object>(&mut self, object: Arc<K>) -> Arc<K> {
        let (key, store) = (Key::of(&*object), K::store_mut(self));
        if store.cache.get(&key).is_some_and(|known| known.uid() == object.uid()) {
            let event = store.learn(key, Some(object.clone()));
            self.cache_events.extend(event);
        }
        object
    }

    pub(super) fn create<K: Object>(&mut self, object: &K) {
        assert!(self.get::<K>(&Key::of(object)).is_none(), "{} exists", object.name_any());
        let mut object = object.with_status_of(None);
        let meta = object.meta_mut();
        meta.uid = Some(format!("{:x}", self.random.number()));
        meta.generation = Some(1);
        meta.creation_timestamp = Some(self.whole_second());
        self.commit(object);
    }

    /// Writes the metadata and the spec.
    pub(super) fn update<K: Object>(&mut self, object: &K) -> Result<Arc<K>, Fault> {
        let old = self.current(object)?;
        let mut new = object.with_status_of(Some(&old));
        if !new.has_spec_of(&old) {
            new.meta_mut().generation = old.meta().generation.map(|generation| generation + 1);
        }
        let adds_finalizer = new.finalizers().iter().any(|name| !old.finalizers().contains(name));
        if adds_finalizer && old.meta().deletion_timestamp.is_some() {
            return Err(Fault::Refused("no new finalizers during a deletion".into()));
        }
        if new.annotations().iter().map(|(key, value)| key.len() + value.len()).sum::<usize>()
            > 256 << 10
        {
            return Err(Fault::Refused("the annotations are too long".into()));
        }
        Ok(self.commit(new))
    }

    pub(crate) fn update_status<K: Object>(&mut self, object: &K) -> Result<Arc<K>, Fault> {
        let old = self.current(object)?;
        Ok(self.commit(old.with_status_of(Some(object))))
    }

    /// Writes all of an object, as two requests.
    pub(super) fn replace<K: Object>(&mut self, object: &K) -> Result<Arc<K>, Fault> {
        let stored = self.update(object)?;
        self.update_status(&stored.with_status_of(Some(object)))
    }

    pub(super) fn delete<K: Object>(&mut self, key: &Key) {
        let mut object = K::clone(&self.get(key).unwrap());
        if object.meta().deletion_timestamp.is_none() {
            object.meta_mut().deletion_timestamp = Some(self.whole_second());
            self.commit(object);
        }
    }

    /// Returns the stored object, or a conflict if it has changed since `seen` was read.
    pub(super) fn current<K: Object>(&self, seen: &K) -> Result<Arc<K>, Fault> {
        let stored = self.get::<K>(&Key::of(seen));
        stored.filter(|it| it.resource_version() == seen.resource_version()).ok_or(Fault::Conflict)
    }

    fn commit<K: Object>(&mut self, object: K) -> Arc<K> {
        // Only what survives JSON is stored, and the API server drops empty metadata fields.
        let mut object: K = serde_json::from_str(&serde_json::to_string(&object).unwrap()).unwrap();
        let meta = object.meta_mut();
        meta.labels.take_if(|labels| labels.is_empty());
        meta.annotations.take_if(|annotations| annotations.is_empty());
        meta.finalizers.take_if(|finalizers| finalizers.is_empty());
        let is_gone = meta.deletion_timestamp.is_some() && meta.finalizers.is_none();
        let key = Key::of(&object);
        if let Some(unchanged) = self.get::<K>(&key).filter(|old| **old == object) {
            return unchanged;
        }

        self.version += 1;
        object.meta_mut().resource_version = Some(self.version.to_string());
        let object = Arc::new(object);
        let lag = self.random.below(self.max_lag.as_secs() as usize + 1);
        let due = self.now + super::seconds(lag as i64);
        let store = K::store_mut(self);
        match is_gone {
            true => store.live.remove(&key),
            false => store.live.insert(key.clone(), object.clone()),
        };
        store.watch.push_back(Change { due, key, object: (!is_gone).then(|| object.clone()) });
        object
    }

    pub(super) fn whole_second(&self) -> Time {
        Time(Timestamp::from_second(self.now.as_second()).unwrap())
    }
}
