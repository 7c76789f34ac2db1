//! Sends a request, and maps the response to the caller's result and the login guard's outcome.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use jiff::SignedDuration;
use serde::Deserialize;

use crate::endpoint::Permit;
use crate::gate::{Pass, Slow};
use crate::{ApiError, Cause, Error, ErrorCode, guard::Outcome, wire};

/// A list of ten thousand servers takes about 4 MiB.
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
struct Envelope {
    #[serde(flatten)]
    error: ApiError,
    /// The length of the quota's window, in seconds.
    #[serde(default, deserialize_with = "wire::lenient")]
    interval: Option<i64>,
}

/// Sends the request, and returns the status and body on success. `permit` is set only for writes.
pub(crate) async fn exchange(
    http: reqwest::Client,
    request: reqwest::Request,
    mut pass: Pass,
    slow: Option<Slow>,
    permit: Option<Permit>,
) -> Result<(u16, Vec<u8>), Error> {
    let (url, is_write) = (request.url().clone(), permit.is_some());
    let is_permitted = || permit.as_ref().is_none_or(|permit| permit());
    if !is_permitted() {
        pass.unsent();
        return Err(Error::NotPermitted);
    }
    // Check the permit on every poll, because it can be lost while the connection is set up.
    let mut sending = pin!(http.execute(request));
    let sending = poll_fn(|context| match is_permitted() {
        true => sending.as_mut().poll(context).map(Some),
        false => Poll::Ready(None),
    });
    let response = match pass.await_response(sending, slow).await {
        Some(Ok(response)) => response,
        // A connect error proves that nothing was sent, unless it came after a redirect.
        Some(Err(error)) if error.is_connect() && error.url().is_none_or(|it| *it == url) => {
            pass.unsent();
            return Err(Error::Transport(Cause::new(error)));
        }
        Some(Err(error)) => {
            pass.finish(Outcome::Unanswered);
            return Err(lost(Cause::new(error), is_write));
        }
        None => {
            pass.finish(Outcome::Unanswered);
            return Err(Error::OutcomeUnknown(Cause::new(Error::NotPermitted)));
        }
    };
    let status = response.status().as_u16();
    tracing::debug!(status, "Robot answered");
    if *response.url() != url {
        pass.finish(if matches!(status, 401 | 403) {
            Outcome::Suspect
        } else {
            Outcome::Unanswered
        });
        return Err(lost(Cause::new("the HTTP client followed a redirect"), is_write));
    }

    if !response.status().is_success() {
        // An error status still counts if the body cannot be read.
        let body = read_body(response).await.ok().flatten().unwrap_or_default();
        return Err(refusal(status, &body, pass, is_write));
    }
    pass.finish(Outcome::Accepted);
    match read_body(response).await {
        Ok(Some(body)) => Ok((status, body)),
        Ok(None) => Err(unexpected(status, is_write)),
        Err(error) => Err(lost(Cause::new(error), is_write)),
    }
}

/// `None` if the body is too large.
async fn read_body(mut response: reqwest::Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

fn refusal(status: u16, body: &[u8], pass: Pass, is_write: bool) -> Error {
    let envelope = wire::object::<Envelope>(body, "error").filter(|it| it.error.status == status);
    let window = envelope.as_ref().and_then(|it| it.interval).map(SignedDuration::from_secs);
    let (outcome, error) = match (status, envelope.map(|it| it.error)) {
        (401, _) => return pass.rejected(),
        (403, Some(error)) if error.code == ErrorCode::RateLimitExceeded => {
            return pass.rate_limited(window, Outcome::Accepted);
        }
        // A bare 403 is handled as both a rate limit and a possible failed login, because Robot has
        // been reported to send it for a wrong password too.
        (403, None) => return pass.rate_limited(None, Outcome::Suspect),
        (403, Some(error)) => (Outcome::Suspect, Error::Failed(error)),
        (429, _) => return pass.rate_limited(window, Outcome::Unchecked),
        (400, Some(error)) => (Outcome::Accepted, Error::InvalidInput(error)),
        (404, Some(error)) => (Outcome::Accepted, Error::NotFound(error)),
        (409, Some(error)) => (Outcome::Accepted, Error::Conflict(error)),
        (503, _) => (Outcome::Unchecked, Error::Maintenance),
        (500.., Some(error)) if is_write => {
            (Outcome::Unchecked, Error::OutcomeUnknown(Cause::new(error)))
        }
        (_, Some(error)) => (Outcome::Unchecked, Error::Failed(error)),
        (_, None) => (Outcome::Unchecked, unexpected(status, is_write)),
    };
    pass.finish(outcome);
    error
}

/// The error for a request that may have reached Robot, but got no response.
pub(crate) fn lost(cause: Cause, is_write: bool) -> Error {
    if is_write { Error::OutcomeUnknown(cause) } else { Error::Transport(cause) }
}

/// The error for a response that is not a valid Robot response. It never quotes the body, which may
/// hold a password.
pub(crate) fn unexpected(status: u16, is_write: bool) -> Error {
    let error = Error::UnexpectedReply { status };
    let turned_away = (400..500).contains(&status);
    if is_write && !turned_away { Error::OutcomeUnknown(Cause::new(error)) } else { error }
}
