//! What every kind does around its lifecycle: ignoring and pausing, the finalizer, and `Ready`.

use super::oversize;
use crate::prelude::*;

impl<K: Kind> Draft<'_, K> {
    /// Runs one step of `lifecycle`, unless the object is ignored, paused or too large.
    pub(crate) fn run(
        mut self,
        cluster: Option<&str>,
        lifecycle: impl FnOnce(&mut Self) -> Flow<Progress>,
    ) -> Step<K> {
        if self.is_ignored() {
            return self.discard(Next::Idle);
        }
        // Drop CAPH's conditions, which have no generation. Nothing would keep them up to date.
        if self.before.meta().generation.is_some() && !self.object.conditions().is_empty() {
            self.object.conditions_mut().retain(|it| it.observed_generation.is_some());
        }
        if self.is_paused(cluster) {
            self.stop_timer(Timer::Deleting);
            self.set_true(PAUSED);
            return self.finish(Next::Idle);
        } else if let Some(why) = self.oversize_error(cluster) {
            return self.pause_for_size(&why);
        }
        self.set_unpaused();

        let flow = lifecycle(&mut self);
        let is_last = matches!(flow, Ok(Progress::Finalized));
        let next = match flow {
            Ok(Progress::Ready) => {
                self.set_true(READY);
                self.sleep(None)
            }
            Ok(Progress::Finalized) => {
                self.object.finalizers_mut().retain(|name| !is_ours::<K>(name));
                let done = NotReady::new(reason::DELETING, "Nothing is left to clean up.");
                self.set_false(READY, &done);
                self.sleep(None)
            }
            Ok(Progress::Advanced) | Err(Halt::StartOver) => Next::Again,
            // Skip the write: Cluster API is about to set the owner of this new object.
            Err(Halt::NotReady(why))
                if why.reason == reason::WAITING_FOR_OWNER
                    && let Some(until) = self.adoption_deadline() =>
            {
                return self.discard(Next::WakeAt(until));
            }
            Err(Halt::NotReady(why)) => {
                self.set_false(READY, &why);
                self.sleep(why.until)
            }
            // A read needs no save, since the next step redoes the same edits. But the result of
            // a change is saved at once.
            Err(Halt::Perform(effect))
                if self.skips_save
                    || effect.only_reads()
                        && self.seen.last_effect().is_none_or(Effect::only_reads) =>
            {
                return self.discard(Next::Perform(effect));
            }
            Err(Halt::Perform(effect)) => Next::Perform(effect),
            Err(Halt::ReadSecret(name)) => return self.discard(Next::ReadSecret(name)),
        };
        if self.object.is_true(READY) {
            self.stop_timer(Timer::Deleting);
        } else if is_deleting(self.before) && !is_last {
            self.start_timer(Timer::Deleting);
        }
        self.set_unpaused();
        Step { is_last, ..self.finish(next) }
    }

    /// Whether [`run`](Self::run) would run a lifecycle.
    pub(crate) fn may_run(&self, cluster: Option<&str>) -> bool {
        !self.is_ignored() && !self.is_paused(cluster) && self.oversize_error(cluster).is_none()
    }

    pub(crate) fn add_finalizer(&mut self) {
        // The API server refuses a new finalizer on an object that is being deleted.
        let Some(ours) = K::FINALIZER.filter(|_| !is_deleting(self.before)) else { return };
        let finalizers = self.object.finalizers_mut();
        finalizers.retain(|name| name != ours.deprecated);
        if !finalizers.iter().any(|name| name == ours.name) {
            finalizers.push(ours.name.into());
        }
    }

    /// Ends the step without its edits and events.
    pub(crate) fn discard(self, next: Next) -> Step<K> {
        Step::new(self.before.clone(), Vec::new(), next)
    }

    pub(crate) fn finish(self, next: Next) -> Step<K> {
        Step { premise: self.premise, ..Step::new(self.object, self.events, next) }
    }

    pub(crate) fn sleep(&self, until: Option<Timestamp>) -> Next {
        until.into_iter().chain(self.requeue).min().map_or(Next::Idle, Next::WakeAt)
    }

    fn is_ignored(&self) -> bool {
        let object = self.before;
        self.seen.namespace_skipped
            || self.settings.filters_out(object)
            || has_annotation(object, key::DELETE_FOR_MOVE)
            || is_deleting(object) && !object.finalizers().iter().any(|name| is_ours::<K>(name))
    }

    fn is_paused(&self, cluster: Option<&str>) -> bool {
        has_annotation(self.before, key::PAUSED) || self.seen.is_paused(self.before, cluster)
    }

    /// Sets `Paused=False`, except as the only condition, where it would cost a write of its own.
    fn set_unpaused(&mut self) {
        if !self.object.conditions().is_empty() {
            self.set_false(PAUSED, &NotReady::new(reason::NOT_PAUSED, ""));
        }
    }

    /// The error if the object or its HetznerCluster is too large to act on.
    fn oversize_error(&self, cluster: Option<&str>) -> Option<NotReady> {
        let error = oversize::error(self.before).or_else(|| {
            let cluster = find(&self.seen.clusters, self.before, cluster?)?;
            let name = &cluster.spec.infrastructure_ref.name;
            oversize::error(find(&self.seen.hetzner_clusters, self.before, name)?)
        });
        error.filter(|_| !self.is_ending)
    }

    /// Reports an object that is too large as paused. If it is ready, it stays ready.
    fn pause_for_size(mut self, why: &NotReady) -> Step<K> {
        if !self.object.has_reason(PAUSED, &why.reason) {
            self.warn(why);
        }
        // Conditions are written as one list, so a write would lose those that were not read.
        if oversize::left_out(self.before).any(|field| field == "status.conditions") {
            return Step::new(self.before.clone(), self.events, Next::Idle);
        }
        self.set(PAUSED, "True", why);
        if !self.object.is_true(READY) {
            self.set_false(READY, why);
        }
        self.finish(Next::Idle)
    }

    /// Until when a new object waits for its owner without reporting it. `None` once that is over.
    fn adoption_deadline(&self) -> Option<Timestamp> {
        let end = later(self.before.creation_timestamp()?.0, self.settings.poll_interval * 2);
        let is_new =
            self.before.owner_references().is_empty() && self.before.conditions().is_empty();
        (is_new && self.now < end).then_some(end)
    }
}

fn is_ours<K: Kind>(finalizer: &str) -> bool {
    K::FINALIZER.is_some_and(|ours| finalizer == ours.name || finalizer == ours.deprecated)
}
