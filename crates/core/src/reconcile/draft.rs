//! The working copy of an object during one step.

use crate::SecretData;
use crate::prelude::*;

/// The object as a step changes it, together with everything that the step may read.
pub(crate) struct Draft<'a, K> {
    /// The object as it is stored.
    pub(crate) before: &'a K,
    /// The object as it will be saved.
    pub(crate) object: K,
    pub(crate) seen: &'a Observed,
    pub(crate) settings: &'a Settings,
    pub(crate) now: Timestamp,
    pub(crate) events: Vec<Event>,
    /// See [`Step::premise`].
    pub(crate) premise: Option<Box<HetznerBareMetalHost>>,
    /// When to step again at the latest, even if the object is ready.
    pub(crate) requeue: Option<Timestamp>,
    /// Whether the lifecycle only cleans up, which it does even if the object is too large to read.
    pub(crate) is_ending: bool,
    /// Whether the step's effect comes from [`without_saving`](Self::without_saving).
    pub(super) skips_save: bool,
}

impl<'a, K: Kind> Draft<'a, K> {
    pub(crate) fn new(
        object: &'a K,
        seen: &'a Observed,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let (events, premise, requeue, skips_save) = Default::default();
        let (before, object, is_ending) = (object, object.clone(), is_deleting(object));
        Self {
            before,
            object,
            seen,
            settings,
            now,
            events,
            premise,
            requeue,
            is_ending,
            skips_save,
        }
    }

    pub(crate) fn status(&self) -> &K::Status {
        self.object.status()
    }

    pub(crate) fn status_mut(&mut self) -> &mut K::Status {
        self.object.status_mut()
    }

    /// A Secret of the object's namespace, or `None` if it does not exist.
    pub(crate) fn secret(&self, name: &str) -> Flow<Option<&'a SecretData>> {
        let secret = self.seen.secrets.get(name).ok_or_else(|| Halt::ReadSecret(name.into()))?;
        Ok(secret.as_ref())
    }

    /// Runs `work`. A `NotReady` is returned and requeues the object, but does not end the step.
    pub(crate) fn best_effort<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<Result<T, NotReady>> {
        Ok(catch(work(self))?.inspect_err(|why| self.requeue_for(why)))
    }

    /// Runs `work`, whose effects are sent with no save before them. The next step redoes the
    /// edits. Use it only where the intent of each change is stored already.
    pub(crate) fn without_saving<T>(&mut self, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let flow = work(self);
        self.skips_save = matches!(flow, Err(Halt::Perform(_)));
        flow
    }

    pub(crate) fn requeue_for(&mut self, why: &NotReady) {
        why.until.into_iter().for_each(|time| self.requeue_at(time));
    }

    pub(crate) fn requeue_at(&mut self, time: Timestamp) {
        self.requeue = Some(self.requeue.map_or(time, |earlier| earlier.min(time)));
    }
}
