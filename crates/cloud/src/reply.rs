//! Turns HTTP responses and transport failures into actions and errors.

use std::iter;

use serde::Deserialize;
use serde_json::Value;

use crate::{Action, ApiError, Error, Token, wire};

/// A page of fifty servers takes about 300 KiB.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_TEXT_CHARS: usize = 300;
/// The most actions accepted in one response: a full page. A write starts three or four.
const MAX_ACTIONS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Read,
    Write,
}

/// The API's JSON error object.
#[derive(Deserialize)]
struct Report {
    code: String,
    #[serde(default)]
    message: String,
    #[serde(default)]
    details: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FieldReport {
    name: String,
    messages: Vec<String>,
}

/// Reads the response body. Returns `None` if it is too large.
pub(crate) async fn read_body(mut response: reqwest::Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Parses the `error` field of a response or an action, and makes its text safe to display.
pub(crate) fn api_error(holder: &Value, token: &Token) -> Option<ApiError> {
    let Report { code, mut message, details } = wire::at(holder, "/error")?;
    let fields: Vec<FieldReport> = wire::at(&details, "/fields").unwrap_or_default();
    for field in fields {
        message += &format!("; {}: {}", field.name, field.messages.join(", "));
    }
    // A validation error may quote the user data, which is secret.
    if message.contains("user_data") {
        message = "the user data is not accepted; it may have up to 32 KiB".into();
    }
    Some(ApiError { code: sanitize(&code, token), message: sanitize(&message, token) })
}

fn sanitize(text: &str, token: &Token) -> String {
    let text = token.hide_in(text);
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_TEXT_CHARS).collect()
}

/// Parses an action. An unknown status counts as running.
pub(crate) fn action(action: &Value, token: &Token) -> Option<Action> {
    let outcome = match action["status"].as_str()? {
        "success" => Some(Ok(())),
        "error" => Some(Err(api_error(action, token).unwrap_or_else(|| ApiError {
            code: "action_failed".into(),
            message: "no reason is given".into(),
        }))),
        _ => None,
    };
    Some(Action {
        id: action["id"].as_u64()?,
        command: sanitize(action["command"].as_str().unwrap_or_default(), token),
        started: wire::at(action, "/started"),
        outcome,
    })
}

/// Parses all actions of a response: `action` or `actions` if present, then `next_actions`.
pub(crate) fn actions(body: &Value, token: &Token) -> Option<Vec<Action>> {
    let several = ["actions", "next_actions"].into_iter().filter_map(|key| body[key].as_array());
    let all = body.as_object()?.get("action").into_iter().chain(several.flatten());
    let all: Vec<_> = all.map(|it| action(it, token)).collect::<Option<_>>()?;
    (all.len() <= MAX_ACTIONS).then_some(all)
}

/// Maps an error response to an [`Error`]. The caller handles rejected tokens and rate limits.
pub(crate) fn refusal(status: u16, error: Option<ApiError>, kind: Kind) -> Error {
    let Some(error) = error else { return unexpected(status, kind) };
    match (status, error.code.as_str()) {
        (_, "token_readonly") => Error::ReadOnly,
        (404, "not_found") => Error::NotFound(error),
        (_, "uniqueness_error") => Error::NameTaken(error),
        (_, "conflict") => Error::Conflict(error),
        (_, "locked") => Error::Locked(error),
        (502 | 503, _) | (_, "maintenance" | "robot_unavailable") => Error::Unavailable(error),
        (500.., _) if kind == Kind::Write => Error::OutcomeUnknown(error.to_string()),
        (500.., _) => Error::Unavailable(error),
        _ => Error::Refused(error),
    }
}

/// The error for a response that is not a valid API response. It never quotes the body. A write's
/// outcome is unknown after a proxy's 502 or 504, since the request may have reached the API.
pub(crate) fn unexpected(status: u16, kind: Kind) -> Error {
    let error = Error::UnexpectedReply { status };
    let is_turned_away = matches!(status, 300..500 | 503);
    if kind == Kind::Write && !is_turned_away {
        Error::OutcomeUnknown(error.to_string())
    } else {
        error
    }
}

/// The error for a request that got no response.
pub(crate) fn lost(error: &reqwest::Error, kind: Kind) -> Error {
    let causes = iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let reason = causes.last().map(ToString::to_string).unwrap_or_default();
    if kind == Kind::Read || error.is_connect() || error.is_builder() {
        Error::Transport(reason)
    } else {
        Error::OutcomeUnknown(reason)
    }
}
