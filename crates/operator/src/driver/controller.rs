//! The trait that the driver runs each controller through.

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
/// Two controllers may reconcile the same kind. Writes are conditional on the resource version, so
/// neither overwrites the other unseen. But each write triggers a reconcile of the other, so they
/// must not write the same field.
pub(crate) trait Controller: Default + Send + Sync + 'static {
    type Object: Kind;

    const STEP: StepFn<Self::Object>;

    /// The controller's name, used as `kind` in logs and metrics.
    fn name() -> Cow<'static, str>;

    /// Copies the cached objects that [`STEP`](Self::STEP) needs into `seen`.
    fn observe(object: &Self::Object, known: &View<'_>, seen: &mut Observed);

    /// Handles an effect from the controller's own state. Returns `None` to have it performed as
    /// usual.
    fn answer(&mut self, _effect: &Effect) -> Option<Outcome> {
        None
    }

    /// Called before the first step of each reconcile.
    fn begin_reconcile(&mut self) {}

    /// Drops the state that the reconcile which has just ended did not use.
    fn drop_unused(&mut self) {}

    /// Waits until [`answer`](Self::answer) may return something different.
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
