//! Errors, sorted by what the caller should do next.

use jiff::Timestamp;

/// Why a call failed. Only after [`Error::OutcomeUnknown`] or [`Error::ActionFailed`] can a write
/// have been applied.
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
    /// The token may read, and the call is a write.
    #[error("the Hetzner Cloud token may only read; use one with the permission Read & Write")]
    ReadOnly,
    /// The project's rate limit is spent, by this client or by someone else.
    #[error("Hetzner Cloud's rate limit is spent until {until}")]
    RateLimited {
        /// When to try again.
        until: Timestamp,
    },
    /// The API itself says that there is no such thing.
    #[error("Hetzner Cloud answered {0}")]
    NotFound(ApiError),
    /// Something else has that name.
    #[error("Hetzner Cloud answered {0}")]
    NameTaken(ApiError),
    /// The resource changed during the call. Try again.
    #[error("Hetzner Cloud answered {0}")]
    Conflict(ApiError),
    /// An action is running on the resource. Try again.
    #[error("Hetzner Cloud answered {0}")]
    Locked(ApiError),
    /// The API is down, or out of what was asked for. Try again later.
    #[error("Hetzner Cloud answered {0}")]
    Unavailable(ApiError),
    /// The API turned the call down for another reason.
    #[error("Hetzner Cloud answered {0}")]
    Refused(ApiError),
    /// The call was accepted, but its action failed.
    #[error("the action in Hetzner Cloud failed with {0}")]
    ActionFailed(ApiError),
    /// A read got no answer, or a write was never sent. It is safe to try again.
    #[error("cannot reach Hetzner Cloud: {0}")]
    Transport(String),
    /// The reply is not one of the API's: a proxy's error page, a redirect, or a body that is
    /// malformed or too large. It says nothing about the resource, even with status 404.
    #[error("the reply with HTTP status {status} is not one that Hetzner Cloud gives")]
    UnexpectedReply {
        /// The HTTP status.
        status: u16,
    },
    /// A list is too long to be read.
    #[error("a list in Hetzner Cloud has more than {limit} entries")]
    TooManyEntries {
        /// How many a list may have.
        limit: u32,
    },
    /// The write was not sent, because [`Cloud::permit_changes`](crate::Cloud::permit_changes)
    /// said no.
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
    /// The API's wording, which changes: match on the code.
    pub message: String,
}
