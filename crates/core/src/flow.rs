//! How a state function stops early.
//!
//! A state function reads from top to bottom like ordinary code. Where it needs an outcome that it
//! does not have, `?` ends the step with the effect, and the next step runs it again from the top
//! with the outcome at hand. A crash merely loses the outcomes.

use std::borrow::Cow;
use std::fmt::Display;

use ironherd_api::conditions::reason;
use jiff::Timestamp;

use crate::effect::Effect;

pub(crate) type Flow<T = ()> = Result<T, Halt>;

#[derive(Debug)]
pub(crate) enum Halt {
    Perform(Box<Effect>),
    ReadSecret(String),
    Again,
    Stall(Stall),
}

impl Halt {
    pub(crate) fn is_effect(&self) -> bool {
        matches!(self, Self::Perform(_))
    }
}

/// Why an object is not ready, and when to look again.
///
/// The message must not depend on the current time: each new message is a write.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stall {
    pub(crate) reason: Cow<'static, str>,
    pub(crate) message: String,
    /// `None` waits for a change.
    pub(crate) until: Option<Timestamp>,
}

impl Stall {
    pub(crate) fn new(reason: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), until: None }
    }

    pub(crate) fn until(self, time: Timestamp) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Whether the operator itself is at fault. Such a stall must use up no deadline.
    pub(crate) fn is_operators(&self) -> bool {
        self.reason == reason::OPERATOR_ERROR
    }

    /// Adds a sentence to the message.
    pub(crate) fn with_notice(mut self, notice: Option<&str>) -> Self {
        self.message.extend(notice.map(|notice| format!(" {notice}")));
        self
    }
}

impl From<Stall> for Halt {
    fn from(stall: Stall) -> Self {
        Self::Stall(stall)
    }
}

impl From<Effect> for Halt {
    fn from(effect: Effect) -> Self {
        Self::Perform(Box::new(effect))
    }
}

/// Stalls until something changes.
pub(crate) fn stall<T>(reason: &'static str, message: impl Into<String>) -> Flow<T> {
    Err(Stall::new(reason, message).into())
}

/// Blames a field of the spec. `fault` completes a sentence about it.
pub(crate) fn invalid(field: impl Display, fault: impl Display) -> Stall {
    Stall::new(reason::INVALID_SPEC, format!("spec.{field} {fault}."))
}

/// Hands a stall to the caller instead of ending the step with it.
pub(crate) fn catch<T>(flow: Flow<T>) -> Flow<Result<T, Stall>> {
    match flow {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Stall(stall)) => Ok(Err(stall)),
        Err(halt) => Err(halt),
    }
}

/// Keeps the first trouble of changes that do not depend on each other.
#[derive(Default)]
pub(crate) struct Attempts(Option<Stall>);

impl Attempts {
    /// Whether it has succeeded.
    pub(crate) fn make(&mut self, change: Flow) -> Flow<bool> {
        let Err(trouble) = catch(change)? else { return Ok(true) };
        self.0.get_or_insert(trouble);
        Ok(false)
    }

    pub(crate) fn end(self) -> Flow {
        self.0.map_or(Ok(()), |trouble| Err(trouble.into()))
    }
}
