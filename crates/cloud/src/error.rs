//! Errors, sorted by what the caller should do next.

use jiff::Timestamp;

/// Why a call failed. A write can have been applied only if the error is [`Error::OutcomeUnknown`]
/// or [`Error::ActionFailed`].
///
/// Its text is one line, without the token or user data. Times are whole seconds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The API rejected the token, in this call or an earlier one.
    #[error("Hetzner Cloud rejected the token; unless it changes, the next try is at {retry_at}")]
    Unauthorized {
        /// When the same token may be sent once more.
        retry_at: Timestamp,
    },
    /// The token is read-only, and the call is a write.
    #[error("the Hetzner Cloud token may only read; use one with the permission Read & Write")]
    ReadOnly,
    /// The project's rate limit is exhausted, by this client or by another.
    #[error("Hetzner Cloud's rate limit is spent until {until}")]
    RateLimited {
        /// When to try again.
        until: Timestamp,
    },
    /// The API itself, not a proxy, reports that the resource does not exist.
    #[error("Hetzner Cloud answered {0}")]
    NotFound(ApiError),
    /// Another resource already has the name.
    #[error("Hetzner Cloud answered {0}")]
    NameTaken(ApiError),
    /// The resource changed during the call. Try again.
    #[error("Hetzner Cloud answered {0}")]
    Conflict(ApiError),
    /// An action is running on the resource. Try again.
    #[error("Hetzner Cloud answered {0}")]
    Locked(ApiError),
    /// The API is down, or the requested resource is out of stock. Try again later.
    #[error("Hetzner Cloud answered {0}")]
    Unavailable(ApiError),
    /// The API turned the call down for another reason.
    #[error("Hetzner Cloud answered {0}")]
    Refused(ApiError),
    /// The call was accepted, but its action failed.
    #[error("the action in Hetzner Cloud failed with {0}")]
    ActionFailed(ApiError),
    /// A read got no response, or a write was never sent. It is safe to try again.
    #[error("cannot reach Hetzner Cloud: {0}")]
    Transport(String),
    /// The response is not a valid API response: a proxy's error page, a redirect, or a malformed
    /// or oversized body. It says nothing about the resource, even with status 404.
    #[error("the reply with HTTP status {status} is not one that Hetzner Cloud gives")]
    UnexpectedReply {
        /// The HTTP status.
        status: u16,
    },
    /// A list is too long to be read.
    #[error("a list in Hetzner Cloud has more than {limit} entries")]
    TooManyEntries {
        /// The maximum number of entries in a list.
        limit: u32,
    },
    /// The write was not sent, because the callback of
    /// [`Cloud::permit_changes`](crate::Cloud::permit_changes) returned `false`.
    #[error(
        "the change was not sent to Hetzner Cloud, because this process may no longer make any"
    )]
    NotPermitted,
    /// A write may or may not have been applied. Read the state before repeating it.
    #[error("it is unknown whether Hetzner Cloud applied the change: {0}")]
    OutcomeUnknown(String),
}

/// An error as the API reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct ApiError {
    /// What went wrong, such as `invalid_input`.
    pub code: String,
    /// The API's message. Its wording can change, so match on `code` instead.
    pub message: String,
}
