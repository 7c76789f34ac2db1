use ironherd_api::host::HetznerBareMetalHost;
use jiff::Timestamp;

use crate::effect::Effect;

/// The answer of a state machine. Save `object`, publish `events`, then do `next`, in that order
/// unless [`is_last`](Self::is_last).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<K> {
    /// The object as it should be stored, status included.
    pub object: K,
    /// What to tell the user.
    pub events: Vec<Event>,
    /// What to do once the object is saved.
    pub next: Next,
    /// Another object that the effect was decided on. Read it from the API server just before the
    /// effect. If its version differs, the outcome is [`Fault::Conflict`](crate::effect::Fault).
    pub premise: Option<Box<HetznerBareMetalHost>>,
    /// Whether the step lets a deletion go ahead. No later step could repeat its events, so they
    /// are published before the save.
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
    /// Forget the outcomes, which belong to the stage just left, and step again.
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
}
