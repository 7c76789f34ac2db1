//! The API server: resource versions, the status subresource, finalizers, and caches that lag.
//!
//! There is no garbage collector, so whatever the core leaves behind stays visible.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::sync::Arc;

use ironherd_core::SecretData;
use ironherd_core::effect::Fault;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{
    CloudMachine, CloudRemediation, CloudTemplate, Cluster, HetznerCluster, Host, Machine, Owner,
    Random, Remediation,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Key {
    pub(super) fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap(), name: object.name_any() }
    }

    pub(super) fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }
}

/// `namespace/name`, or a name in `default`.
impl From<&str> for Key {
    fn from(path: &str) -> Self {
        let (namespace, name) = path.split_once('/').unwrap_or(("default", path));
        Self { namespace: namespace.into(), name: name.into() }
    }
}

pub(crate) trait Object:
    Resource<DynamicType = ()> + Clone + Debug + PartialEq + Serialize + DeserializeOwned + 'static
{
    fn store(api: &Api) -> &Store<Self>;
    fn store_mut(api: &mut Api) -> &mut Store<Self>;
    fn stored_conditions(&self) -> &[Condition];
    fn has_spec_of(&self, other: &Self) -> bool;
    fn with_status_of(&self, other: Option<&Self>) -> Self;
}

macro_rules! api {
    ($($store:ident: $kind:ty $([$conditions:ident])?),*) => {
        #[derive(Clone)]
        pub(crate) struct Api {
            $($store: Store<$kind>,)*
            pub(crate) secrets: BTreeMap<Key, SecretData>,
            /// Each change reaches the caches after a random time up to this.
            pub(crate) max_lag: SignedDuration,
            pub(super) now: Timestamp,
            pub(super) version: u64,
            random: Random,
        }

        impl Api {
            pub(super) fn new(now: Timestamp, random: Random) -> Self {
                let (secrets, max_lag) = Default::default();
                Self { $($store: Store::default(),)* secrets, max_lag, now, version: 0, random }
            }

            /// Hands the changes that are due by `time` to the caches, and says if there were any.
            pub(super) fn deliver(&mut self, time: Timestamp) -> bool {
                false $(| self.$store.deliver(time))*
            }

            pub(super) fn next_delivery(&self) -> Option<Timestamp> {
                [$(self.$store.watch.front().map(|change| change.due)),*].into_iter().flatten().min()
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
                let status = other.and_then(|other| other.status.clone());
                Self { metadata: self.metadata.clone(), spec: self.spec.clone(), status }
            }
        })*
    };
}
api!(
    clusters: Cluster,
    hetzner: HetznerCluster [conditions],
    owners: Owner [conditions],
    machines: Machine [conditions],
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

impl<K> Store<K> {
    fn deliver(&mut self, time: Timestamp) -> bool {
        let waiting = self.watch.len();
        while let Some(change) = self.watch.pop_front_if(|change| change.due <= time) {
            match change.object {
                Some(object) => self.cache.insert(change.key, object),
                None => self.cache.remove(&change.key),
            };
        }
        self.watch.len() < waiting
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
        Ok(self.commit(new))
    }

    pub(super) fn update_status<K: Object>(&mut self, object: &K) -> Result<Arc<K>, Fault> {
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

    /// The stored object, unless it has changed since `seen` was read.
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
