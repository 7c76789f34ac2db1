//! The pieces of work that an object has a task for.

use std::borrow::Cow;
use std::future::pending;
use std::marker::PhantomData;

use ironherd_core::Observed;
use ironherd_core::effect::{Effect, Outcome};
use ironherd_core::lookup::StepFn;

use super::Kind;
use crate::watch::View;

/// One such piece of work. A value of it is what the task keeps while it sleeps.
///
/// Duties of one object cannot undo each other's writes, since each write is guarded by the
/// object's version. Each write wakes the other duties, so a duty must write only what differs,
/// and no field that another writes.
pub(crate) trait Duty: Default + Send + Sync + 'static {
    type Of: Kind;

    const STEP: StepFn<Self::Of>;

    /// Its `kind` in logs and metrics.
    fn name() -> Cow<'static, str>;

    /// Fills in the objects that [`STEP`](Self::STEP) needs.
    fn observe(object: &Self::Of, known: &View<'_>, seen: &mut Observed);

    /// The outcome of an effect that is answered from what the task keeps.
    fn answer(&mut self, _effect: &Effect) -> Option<Outcome> {
        None
    }

    /// The task is going to sleep, and lets go of what these effects have not used.
    fn rest(&mut self, _outcomes: &[(Effect, Outcome)]) {}

    /// Waits until [`answer`](Self::answer) has news.
    fn changed(&self) -> impl Future<Output = ()> + Send {
        pending()
    }
}

/// The duty that every kind has.
pub(super) struct Lifecycle<K>(PhantomData<K>);

impl<K> Default for Lifecycle<K> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Kind> Duty for Lifecycle<K> {
    type Of = K;

    const STEP: StepFn<K> = K::STEP;

    fn name() -> Cow<'static, str> {
        K::kind(&())
    }

    fn observe(object: &K, known: &View<'_>, seen: &mut Observed) {
        object.observe(known, seen);
    }
}
