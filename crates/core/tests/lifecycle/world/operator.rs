//! The simulated operator's reconcile loop: read the caches, run one step, save the object, publish
//! the events, perform the effect.

use std::any::{Any, TypeId};
use std::sync::Arc;

use futures::FutureExt;
use ironherd_core::driver::{self, Driver, End, Version};
use ironherd_core::effect::{Effect, Fault, Outcome};
use ironherd_core::lookup::{Driven, Key};
use ironherd_core::{Next, Observed, SecretData, Step};
use jiff::Timestamp;
use kube::ResourceExt;

use super::api::{Api, Object};
use super::tasks::{CacheReader, TaskId, Tasks};
use super::{
    BareMetalMachine, CloudMachine, CloudRemediation, CloudTemplate, HetznerCluster, Host,
    Remediation, World, promises,
};

const KINDS: [Kind; 7] = [
    Kind::of::<HetznerCluster>(),
    Kind::of::<BareMetalMachine>(),
    Kind::of::<Host>(),
    Kind::of::<Remediation>(),
    Kind::of::<CloudMachine>(),
    Kind::of::<CloudTemplate>(),
    Kind::of::<CloudRemediation>(),
];

struct Kind {
    id: TypeId,
    keys: fn(&Api) -> Vec<Key>,
    reconcile: fn(&mut World, &TaskId) -> Result<(), Interruption>,
}

impl Kind {
    const fn of<K: Object + Driven>() -> Self {
        Self {
            id: TypeId::of::<K>(),
            keys: |api| api.cached::<K>().keys().cloned().collect(),
            reconcile: World::reconcile::<K>,
        }
    }
}

/// Why a reconcile was interrupted.
pub(super) enum Interruption {
    /// The object has changed or gone since it was read.
    Outdated,
    LostReply,
    Crash,
}

impl World {
    pub(crate) fn restart_operator(&mut self) {
        self.api.deliver(Timestamp::MAX);
        self.api.cache_events.clear();
        self.tasks = Tasks::default();
        for (place, kind) in KINDS.iter().enumerate() {
            for key in (kind.keys)(&self.api) {
                self.tasks.get(&(place, key)).is_woken = true;
            }
        }
    }

    /// Writes or deletes a Secret, and wakes the tasks that read it. Secrets have no cache lag.
    pub(super) fn store_secret(&mut self, key: Key, data: Option<SecretData>) {
        if self.api.secrets.get(&key) != data.as_ref() {
            self.tasks.notify_of_secret(&key);
        }
        match data {
            Some(data) => self.api.secrets.insert(key, data),
            None => self.api.secrets.remove(&key),
        };
    }

    /// Reconciles one of the objects that are due, at random. False if there is none.
    pub(super) fn reconcile_next(&mut self) -> bool {
        self.dispatch_cache_events();
        let due = self.tasks.due(self.now);
        if due.is_empty() {
            return false;
        }
        let id = self.random.pick(&due).clone();
        if (KINDS[id.0].reconcile)(self, &id).is_err() {
            self.tasks.get(&id).is_woken = true;
        }
        true
    }

    fn dispatch_cache_events(&mut self) {
        self.api.deliver(self.now);
        for event in self.api.cache_events.drain(..) {
            self.tasks.notify(&event, KINDS.iter().position(|kind| kind.id == event.kind));
        }
    }

    fn reconcile<K: Object + Driven>(&mut self, id: &TaskId) -> Result<(), Interruption> {
        let Some(object) = self.api.cached::<K>().get(&id.1).cloned() else {
            self.tasks.end(id);
            return Ok(());
        };
        let mut seen = Observed::default();
        seen.seed = self.random.number();
        let mut run = Reconcile { world: self, id, object };
        let end = driver::reconcile(&mut run, &mut seen).now_or_never().unwrap()?;
        let Reconcile { object, .. } = run;
        let End::Sleep(alarm) = end else {
            panic!("the reconcile of {id:?} does not end:\n{self}")
        };
        self.sleep(id, &*object, alarm);
        Ok(())
    }

    fn observe_for(&mut self, id: &TaskId, object: &(impl Object + Driven), seen: &mut Observed) {
        self.dispatch_cache_events();
        let reader = CacheReader::new(&self.api);
        object.observe(&reader, seen);
        seen.namespace_terminating = self.api.is_terminating;
        let task = self.tasks.get(id);
        (task.is_woken, task.alarm, task.uid) = (false, None, object.uid());
        task.interests = reader.interests();
        task.secrets = seen.secrets.keys().map(|name| id.1.sibling(name)).collect();
        for (data, key) in seen.secrets.values_mut().zip(&task.secrets) {
            *data = self.api.secrets.get(key).cloned();
        }
    }

    fn sleep<K: Object>(&mut self, id: &TaskId, held: &K, alarm: Option<Timestamp>) {
        assert!(alarm.is_none_or(|it| it > self.now), "{id:?} wants to wake in the past:\n{self}");
        let cached = self.api.cached::<K>().get(&id.1).and_then(|it| it.resource_version());
        let task = self.tasks.get(id);
        (task.alarm, task.version) = (alarm, held.resource_version());
        task.is_woken |= cached != task.version;
    }

    /// Saves a step's object and publishes its events. The step's effect may run only if this
    /// succeeds.
    fn commit<K: Object>(
        &mut self,
        before: &Arc<K>,
        step: &Step<K>,
    ) -> Result<Arc<K>, Interruption> {
        let events = || step.events.iter().map(|it| (Key::of(&**before), it.clone()));
        self.journal.events.extend(events().filter(|_| step.is_last));
        let saved = self.save(before.clone(), &step.object)?;
        let saved = self.api.refresh(saved);
        self.journal.events.extend(events().filter(|_| !step.is_last));
        if let Next::Perform(effect) = &step.next {
            self.fault_point("before an effect")?;
            if !effect.only_reads() {
                self.api.current(&*saved).map_err(outdated)?;
            }
        }
        Ok(saved)
    }

    /// Writes the metadata and spec, and then the status. The operator can crash between the two.
    fn save<K: Object>(&mut self, mut stored: Arc<K>, wanted: &K) -> Result<Arc<K>, Interruption> {
        if wanted.meta() != stored.meta() || !wanted.has_spec_of(&stored) {
            self.fault_point("before a write")?;
            stored = self.api.update(wanted).map_err(outdated)?;
            self.after_write()?;
        }
        let with_status = stored.with_status_of(Some(wanted));
        if with_status != *stored {
            self.fault_point("before a write of status")?;
            let after = self.api.update_status(&with_status).map_err(outdated)?;
            let before = std::mem::replace(&mut stored, after);
            self.note_transition(&*before, &*stored);
            self.after_write()?;
        }
        Ok(stored)
    }

    fn after_write(&mut self) -> Result<(), Interruption> {
        self.journal.writes += 1;
        promises::check_objects(self);
        self.crash_point();
        self.fault_point("after a write")?;
        if self.loses_reply() {
            return Err(Interruption::LostReply);
        }
        Ok(())
    }

    fn note_transition(&mut self, before: &dyn Any, after: &dyn Any) {
        let (Some(before), Some(after)) = (before.downcast_ref::<Host>(), after.downcast_ref())
        else {
            return;
        };
        let states = [before, after].map(|host| host.status.as_ref()?.provisioning_state);
        if states[0] != states[1] {
            self.journal.transitions.push(states);
            self.trace(format_args!("{} is {:?}", after.name_any(), states[1]));
        }
    }
}

/// One reconcile of one object.
struct Reconcile<'a, K> {
    world: &'a mut World,
    id: &'a TaskId,
    object: Arc<K>,
}

impl<K: Object + Driven> Driver for Reconcile<'_, K> {
    type Object = K;
    type Error = Interruption;

    async fn step(&mut self, seen: &mut Observed) -> Result<Step<K>, Interruption> {
        self.world.observe_for(self.id, &*self.object, seen);
        let step = K::STEP(&self.object, seen, &self.world.settings, self.world.now);
        promises::check_step(self.world, &*self.object, &step);
        Ok(step)
    }

    async fn commit(&mut self, step: &Step<K>) -> Result<Version, Interruption> {
        let (object, version) = match self.world.commit(&self.object, step) {
            Ok(saved) => (saved, Version::Current),
            Err(Interruption::Outdated) => {
                match self.world.api.get::<K>(&self.id.1).filter(|it| it.uid() == self.object.uid())
                {
                    Some(newer) => (self.world.api.refresh(newer), Version::Outdated),
                    None => return Ok(Version::Gone),
                }
            }
            Err(interruption) => return Err(interruption),
        };
        self.object = object;
        Ok(version)
    }

    async fn perform(
        &mut self,
        effect: &Effect,
        premise: Option<&Host>,
    ) -> Result<Outcome, Interruption> {
        let confirmed = premise.map_or(Ok(()), |host| self.world.confirm(host));
        let outcome = confirmed.and_then(|()| self.world.attempt(&self.id.1, effect));
        self.world.fault_point("after an effect")?;
        Ok(outcome)
    }
}

fn outdated(fault: Fault) -> Interruption {
    assert_eq!(fault, Fault::Conflict, "the API server refuses a write");
    Interruption::Outdated
}
