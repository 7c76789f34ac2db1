//! What all kinds do alike: being ignored or paused, the finalizer, and the `Ready` summary.

use ironherd_api::conditions::{PAUSED, READY, reason};
use ironherd_api::names::{annotation as key, label};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Draft, later};
use crate::flow::{Flow, Halt, Stall};
use crate::kind::Kind;
use crate::observed::{annotation, find, is_deleting};
use crate::{Next, Step, oversize};

impl<K: Kind> Draft<'_, K> {
    /// Runs one step of `lifecycle`, which returns `Ok` when the object is ready, unless the
    /// object or `cluster` is paused or the object is not ours to touch.
    pub(crate) fn run(
        mut self,
        cluster: Option<&str>,
        lifecycle: impl FnOnce(&mut Self) -> Flow,
    ) -> Step<K> {
        if self.is_ignored() {
            return self.discard(Next::Idle);
        }
        // CAPH's conditions name no generation, and nothing would bring them up to date.
        if self.before.meta().generation.is_some() && !self.object.conditions().is_empty() {
            self.object.conditions_mut().retain(|it| it.observed_generation.is_some());
        }
        if annotation(self.before, key::PAUSED).is_some()
            || self.seen.is_paused(self.before, cluster)
        {
            self.set_true(PAUSED);
            return self.finish(Next::Idle);
        }
        if let Some(why) = self.oversize(cluster).filter(|_| !self.is_ending) {
            return self.leave_alone(&why);
        }
        self.show_unpaused();

        let next = match lifecycle(&mut self) {
            Ok(()) => {
                self.set_true(READY);
                self.sleep(None)
            }
            // Cluster API is about to adopt a new object, which is not worth a write.
            Err(Halt::Stall(stall))
                if stall.reason == reason::WAITING_FOR_OWNER
                    && let Some(until) = self.end_of_infancy() =>
            {
                return self.discard(Next::WakeAt(until));
            }
            Err(Halt::Stall(stall)) => {
                self.set_false(READY, &stall);
                self.sleep(stall.until)
            }
            // The next step comes to the same point again. Only an intent must be stored first, and
            // what came of a change.
            Err(Halt::Perform(effect)) if effect.only_reads() && !self.follows_a_change() => {
                return self.discard(Next::Perform(effect));
            }
            Err(Halt::Perform(effect)) => Next::Perform(effect),
            Err(Halt::Again) => Next::Again,
            Err(Halt::ReadSecret(name)) => return self.discard(Next::ReadSecret(name)),
        };
        self.show_unpaused();
        self.finish(next)
    }

    fn oversize(&self, cluster: Option<&str>) -> Option<Stall> {
        oversize::complaint(self.before).or_else(|| {
            let cluster = find(&self.seen.clusters, self.before, cluster?)?;
            let name = &cluster.spec.infrastructure_ref.name;
            oversize::complaint(find(&self.seen.hetzner_clusters, self.before, name)?)
        })
    }

    /// Like a pause, so what is ready stays ready.
    fn leave_alone(mut self, why: &Stall) -> Step<K> {
        if self.condition(PAUSED).is_none_or(|known| known.reason != why.reason) {
            self.warn(why);
        }
        // Conditions are written as one list, which would lose those that were not read.
        if oversize::left_out(self.before).any(|field| field == "status.conditions") {
            return Step::new(self.before.clone(), self.events, Next::Idle);
        }
        self.set(PAUSED, "True", why);
        if !self.is_true(READY) {
            self.set_false(READY, why);
        }
        self.finish(Next::Idle)
    }

    /// As an object's only condition, this would cost a write of its own.
    fn show_unpaused(&mut self) {
        if !self.object.conditions().is_empty() {
            self.set_false(PAUSED, &Stall::new(reason::NOT_PAUSED, ""));
        }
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

    /// Lets the deletion of the object go ahead.
    pub(crate) fn let_go(&mut self) -> Flow {
        self.object.finalizers_mut().retain(|name| !is_ours::<K>(name));
        self.is_last = true;
        Err(Stall::new(reason::DELETING, "Nothing is left to clean up.").into())
    }

    pub(crate) fn discard(self, next: Next) -> Step<K> {
        Step::new(self.before.clone(), Vec::new(), next)
    }

    fn follows_a_change(&self) -> bool {
        self.seen.outcomes.last().is_some_and(|(effect, _)| !effect.only_reads())
    }

    fn end_of_infancy(&self) -> Option<Timestamp> {
        let end = later(self.before.creation_timestamp()?.0, self.settings.poll_interval * 2);
        let is_new =
            self.before.owner_references().is_empty() && self.before.conditions().is_empty();
        (is_new && self.now < end).then_some(end)
    }

    fn sleep(&self, until: Option<Timestamp>) -> Next {
        until.into_iter().chain(self.reminder).min().map_or(Next::Idle, Next::WakeAt)
    }

    fn finish(self, next: Next) -> Step<K> {
        let Self { object, events, premise, is_last, .. } = self;
        Step { object, events, next, premise, is_last }
    }

    fn is_ignored(&self) -> bool {
        let object = self.before;
        let filter = self.settings.watch_filter.as_ref();
        self.seen.namespace_skipped
            || filter.is_some_and(|value| object.labels().get(label::WATCH_FILTER) != Some(value))
            || annotation(object, key::DELETE_FOR_MOVE).is_some()
            || is_deleting(object) && !object.finalizers().iter().any(|name| is_ours::<K>(name))
    }
}

fn is_ours<K: Kind>(finalizer: &str) -> bool {
    K::FINALIZER.is_some_and(|ours| finalizer == ours.name || finalizer == ours.deprecated)
}
