//! What a step returns.

use crate::prelude::*;

/// The step function of a kind.
pub type StepFn<K> = fn(&K, &Observed, &Settings, Timestamp) -> Step<K>;

/// The result of one step. Save `object`, publish `events`, then do `next`. With
/// [`is_last`](Self::is_last), publish the events first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<K> {
    /// The object as it should be stored, status included.
    pub object: K,
    /// The events to publish.
    pub events: Vec<Event>,
    /// What to do once the object is saved.
    pub next: Next,
    /// A host that the effect depends on. Read it from the API server just before the effect. If
    /// its version differs, skip the effect and report [`Fault::Conflict`](crate::effect::Fault).
    pub premise: Option<Box<HetznerBareMetalHost>>,
    /// Whether the step removes the finalizer. The object may be gone after the save, so the
    /// events are published before it.
    pub is_last: bool,
}

impl<K> Step<K> {
    pub(crate) fn new(object: K, events: Vec<Event>, next: Next) -> Self {
        Self { object, events, next, premise: None, is_last: false }
    }
}

/// What follows a step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Next {
    /// Carry this out, add its outcome to [`Observed::outcomes`](crate::Observed), and step again.
    Perform(Box<Effect>),
    /// Add this Secret to [`Observed::secrets`](crate::Observed) and step again. The step has
    /// changed nothing.
    ReadSecret(String),
    /// Clear [`Observed::outcomes`](crate::Observed), and step again. A new stage has begun.
    Again,
    /// Step again at this time, or when something observed changes.
    WakeAt(Timestamp),
    /// Step again when something observed changes.
    Idle,
}

/// A Kubernetes event about the object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Whether it is a `Warning` rather than `Normal`.
    pub warning: bool,
    /// One of [`ironherd_api::conditions::reason`].
    pub reason: String,
    /// The text.
    pub message: String,
    /// Whether it only goes into the log, since it is routine and a condition says the same.
    pub log_only: bool,
}

impl Event {
    pub(crate) fn normal(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.into(), message: message.into(), log_only: false }
    }
}
