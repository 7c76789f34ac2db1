//! What a lifecycle function returns.
//!
//! Such a function reads from top to bottom. Where it needs the outcome of an effect that has not
//! run yet, `?` ends the step. The next step runs the function again, with the outcome available.

use std::borrow::Cow;
use std::fmt::Display;

use ironherd_api::conditions::table::Reason;

use crate::prelude::*;

pub(crate) type Flow<T = ()> = Result<T, Halt>;

/// How a lifecycle has succeeded in this step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Progress {
    /// The object is ready, and can sleep.
    Ready,
    /// The object has entered a new stage. It is saved, and the lifecycle runs again.
    Advanced,
    /// Nothing is left to clean up, so the finalizer is removed.
    Finalized,
}

/// Why a lifecycle cannot get any further in this step.
#[derive(Debug)]
pub(crate) enum Halt {
    /// It needs the outcome of this effect.
    Perform(Box<Effect>),
    /// It needs this Secret.
    ReadSecret(String),
    /// The object has recorded a failed attempt or an intent. It is saved, and the lifecycle runs
    /// again.
    StartOver,
    /// It has to wait.
    NotReady(NotReady),
}

/// Why an object is not ready, and when to requeue it. It becomes the `Ready` condition.
///
/// The message must not depend on the current time, because each new message costs a write.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NotReady {
    pub(crate) reason: Cow<'static, str>,
    pub(crate) message: String,
    /// When to step again. With `None`, only a change to an observed object does that.
    pub(crate) until: Option<Timestamp>,
}

impl NotReady {
    pub(crate) fn new(reason: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), until: None }
    }

    pub(crate) fn until(self, time: Timestamp) -> Self {
        Self { until: Some(time), ..self }
    }

    pub(crate) fn class(&self) -> Class {
        class_of(&self.reason)
    }

    /// Appends a sentence to the message.
    pub(crate) fn with_notice(mut self, notice: Option<&str>) -> Self {
        self.message.extend(notice.map(|notice| format!(" {notice}")));
        self
    }
}

impl From<&Condition> for NotReady {
    fn from(condition: &Condition) -> Self {
        Self::new(condition.reason.clone(), &condition.message)
    }
}

impl From<Failure> for NotReady {
    fn from(failure: Failure) -> Self {
        Self::new(failure.reason, failure.message)
    }
}

impl From<NotReady> for Halt {
    fn from(why: NotReady) -> Self {
        Self::NotReady(why)
    }
}

/// The class of a reason. An unknown one, stored by a newer version, counts as `NeedsAction`.
pub(crate) fn class_of(reason: &str) -> Class {
    Reason::named(reason).map_or(Class::NeedsAction, |known| known.class)
}

/// Ends the step, and waits for an observed object to change.
pub(crate) fn not_ready<T>(reason: &'static str, message: impl Into<String>) -> Flow<T> {
    Err(NotReady::new(reason, message).into())
}

/// Ends the step, and waits until `time` at the latest.
pub(crate) fn wait_until<T>(
    time: Timestamp,
    reason: &'static str,
    message: impl Into<String>,
) -> Flow<T> {
    Err(NotReady::new(reason, message).until(time).into())
}

/// Reports a wrong field. `fault` completes the sentence that starts with the field's path.
pub(crate) fn invalid(field: impl Display, fault: impl Display) -> NotReady {
    NotReady::new(reason::INVALID_SPEC, format!("spec.{field} {fault}."))
}

/// Hands a [`NotReady`] to the caller as a value. Any other halt still ends the step.
pub(crate) fn catch<T>(flow: Flow<T>) -> Flow<Result<T, NotReady>> {
    match flow {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::NotReady(why)) => Ok(Err(why)),
        Err(halt) => Err(halt),
    }
}

/// Runs independent changes, continues after a failure, and remembers the first one.
#[derive(Default)]
pub(crate) struct Attempts(Option<NotReady>);

impl Attempts {
    /// Returns whether the change has succeeded.
    pub(crate) fn make(&mut self, change: Flow) -> Flow<bool> {
        let Err(why) = catch(change)? else { return Ok(true) };
        self.0.get_or_insert(why);
        Ok(false)
    }

    pub(crate) fn end(self) -> Flow {
        self.0.map_or(Ok(()), |why| Err(why.into()))
    }
}
