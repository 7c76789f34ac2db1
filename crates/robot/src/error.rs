//! Errors, sorted by what the caller should do next.

mod code;

use std::fmt::{self, Write};
use std::iter::successors;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

pub use self::code::ErrorCode;
use crate::{quota::Quota, wire::lenient};

const MAX_CHARACTERS: usize = 400;

/// Why a call failed. A write can have been applied only if the error is [`Error::OutcomeUnknown`].
///
/// The retry times are whole seconds, and do not change during a wait.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Robot rejected these credentials, in this call or an earlier one. Correct them.
    #[error("Robot rejected the credentials; unless they change, the next try is at {probe_at}")]
    Unauthorized {
        /// When the same credentials may be sent once more.
        probe_at: Timestamp,
    },
    /// Nothing was sent, because of recent failed logins. The credentials may well be right.
    #[error(
        "the login is held back until {until}, as Robot blocks an address after three failed logins"
    )]
    LoginHeldBack {
        /// When to try again.
        until: Timestamp,
    },
    /// The quota is exhausted, by this process or by another client.
    #[error("the Robot quota {quota} is spent until {until}")]
    RateLimited {
        /// The quota that the call counts against.
        quota: Quota,
        /// When to try again.
        until: Timestamp,
    },
    /// The object does not exist, or the server lacks the feature. The error code says which.
    #[error("{0}")]
    NotFound(ApiError),
    /// The object's state does not allow the call.
    #[error("{0}")]
    Conflict(ApiError),
    /// A parameter is missing or wrong. The same call will fail again.
    #[error("{0}")]
    InvalidInput(ApiError),
    /// Robot returned any other error, such as an internal error on a read.
    #[error("{0}")]
    Failed(ApiError),
    /// Robot is down for maintenance. Try again later.
    #[error("Robot is down for maintenance")]
    Maintenance,
    /// A read got no response, or a write was never sent. It is safe to try again.
    #[error("cannot reach Robot")]
    Transport(#[source] Cause),
    /// The response is not a valid Robot response: a proxy's error page, a redirect, or a malformed
    /// or oversized body. It says nothing about the object, even with status 404.
    #[error("the reply with HTTP status {status} is not one that Robot gives")]
    UnexpectedReply {
        /// The HTTP status.
        status: u16,
    },
    /// A write may or may not have been applied. Read the state before repeating it.
    #[error("it is unknown whether Robot applied the change")]
    OutcomeUnknown(#[source] Cause),
    /// A write was not sent, because the callback of
    /// [`Builder::permit_writes`](crate::Builder::permit_writes) returned `false`.
    #[error("the change is not permitted at present")]
    NotPermitted,
}

impl Error {
    /// The earliest time at which the same call can succeed, where that is known.
    pub fn retry_at(&self) -> Option<Timestamp> {
        match self {
            Self::Unauthorized { probe_at: at }
            | Self::LoginHeldBack { until: at }
            | Self::RateLimited { until: at, .. } => Some(*at),
            _ => None,
        }
    }

    /// The code with which Robot turned the call down.
    pub fn code(&self) -> Option<&ErrorCode> {
        match self {
            Self::NotFound(error)
            | Self::Conflict(error)
            | Self::InvalidInput(error)
            | Self::Failed(error) => Some(&error.code),
            _ => None,
        }
    }

    /// Whether this error from an attempted request means that Robot is down, unreachable or
    /// sending invalid responses.
    pub(crate) fn is_outage(&self) -> bool {
        self.is_transient()
            || matches!(
                self,
                Self::Transport(_) | Self::OutcomeUnknown(_) | Self::UnexpectedReply { .. }
            )
    }

    /// The message of the innermost cause, which says what to fix.
    pub(crate) fn root_cause(&self) -> String {
        let chain = successors(Some(self as &dyn std::error::Error), |&error| error.source());
        chain.last().map(ToString::to_string).unwrap_or_default()
    }

    /// Whether the error is a 5xx response, so that a retry may succeed.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Maintenance
                | Self::Failed(ApiError { status: 500.., .. })
                | Self::UnexpectedReply { status: 500.. }
        )
    }
}

/// The underlying reason for an [`Error`].
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl Cause {
    /// Wraps an error or a message.
    pub fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(cause.into().into())
    }

    /// The error that Robot returned for a failed write, such as
    /// [`ErrorCode::FailoverNotComplete`].
    pub fn api_error(&self) -> Option<&ApiError> {
        self.0.downcast_ref()
    }

    /// The HTTP status, if a write got a response that leaves its outcome unknown.
    pub fn status(&self) -> Option<u16> {
        match self.0.downcast_ref() {
            Some(Error::UnexpectedReply { status }) => Some(*status),
            _ => self.api_error().map(|error| error.status),
        }
    }
}

/// An error as Robot reports it. It is displayed as one line of at most 400 characters.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// What went wrong.
    pub code: ErrorCode,
    /// Robot's message. Its wording can change, so match on `code` instead.
    #[serde(default, deserialize_with = "lenient")]
    pub message: String,
    /// Required parameters that were absent.
    #[serde(default, deserialize_with = "lenient")]
    pub missing: Box<[String]>,
    /// Parameters with a wrong value.
    #[serde(default, deserialize_with = "lenient")]
    pub invalid: Box<[String]>,
}

impl ApiError {
    /// An error without details, for a mock to return.
    pub fn new(status: u16, code: ErrorCode) -> Self {
        Self { status, code, message: String::new(), missing: [].into(), invalid: [].into() }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("Robot answered {} {}", self.status, self.code);
        if !self.message.is_empty() {
            write!(text, ": {}", self.message)?;
        }
        for (fault, names) in [("missing", &self.missing), ("invalid", &self.invalid)] {
            if !names.is_empty() {
                write!(text, " ({fault}: {})", names.join(", "))?;
            }
        }
        write!(f, "{:.MAX_CHARACTERS$}", text.replace(char::is_control, " "))
    }
}

impl std::error::Error for ApiError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_wording_is_shown_as_one_short_line() {
        let mut error = ApiError::new(409, ErrorCode::NotFound);
        error.message = "a\n\x1b".repeat(1000);
        let shown = error.to_string();
        assert!(shown.starts_with("Robot answered 409 NOT_FOUND: a  a"), "{shown}");
        assert_eq!(shown.len(), 400);
    }
}
