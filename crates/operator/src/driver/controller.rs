//! What the driver needs to know of a controller.

use std::borrow::Cow;
use std::future::pending;
use std::marker::PhantomData;

use ironherd_core::Observed;
use ironherd_core::effect::{Effect, Outcome};
use ironherd_core::lookup::StepFn;

use super::Kind;
use crate::watch::View;

/// Reconciles the objects of one kind, each in a task of its own. A value of this type is the state
/// that such a task keeps between reconciles.
///
/// Two controllers may share a kind. They cannot undo each other's writes, which are guarded by the
/// resource version. But each write wakes the other, so they must not write the same field.
pub(crate) trait Controller: Default + Send + Sync + 'static {
    type Object: Kind;

    const STEP: StepFn<Self::Object>;

    /// Its `kind` in logs and metrics.
    fn name() -> Cow<'static, str>;

    /// Fills in the objects that [`STEP`](Self::STEP) needs.
    fn observe(object: &Self::Object, known: &View<'_>, seen: &mut Observed);

    /// Answers an effect from the task's own state. `None` leaves it to the executors.
    fn answer(&mut self, _effect: &Effect) -> Option<Outcome> {
        None
    }

    /// Drops the state that the reconcile which has just ended did not use.
    fn drop_unused(&mut self) {}

    /// Waits until [`answer`](Self::answer) has news.
    fn changed(&self) -> impl Future<Output = ()> + Send {
        pending()
    }
}

/// The main controller of a kind, which runs its lifecycle.
pub(super) struct Lifecycle<K>(PhantomData<K>);

impl<K> Default for Lifecycle<K> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Kind> Controller for Lifecycle<K> {
    type Object = K;

    const STEP: StepFn<K> = K::STEP;

    fn name() -> Cow<'static, str> {
        K::kind(&())
    }

    fn observe(object: &K, known: &View<'_>, seen: &mut Observed) {
        object.observe(known, seen);
    }
}
