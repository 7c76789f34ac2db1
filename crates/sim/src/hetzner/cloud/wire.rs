//! The request and response formats that are common to all resource types.

use std::fmt::Display;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Labels, Request};

/// An HTTP status and a body, which is null for an empty response, or else an API error.
pub(super) type Answer = Result<(u16, Value), Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    status: u16,
    pub(super) code: String,
    pub(super) message: String,
    details: Value,
}

impl Refusal {
    pub(super) fn new(status: u16, code: &str, message: impl Display) -> Self {
        Self { status, code: code.into(), message: message.to_string(), details: Value::Null }
    }

    pub(super) fn invalid(field: &str, why: impl Display) -> Self {
        let details = json!({"fields": [{"name": field, "messages": [why.to_string()]}]});
        let message = format!("invalid input in field '{field}'");
        Self { details, ..Self::new(422, "invalid_input", message) }
    }

    pub(super) fn injected(status: u16, code: Option<&str>) -> Self {
        let code = code.unwrap_or(match status {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not_found",
            409 => "conflict",
            412 => "resource_unavailable",
            422 => "invalid_input",
            423 => "locked",
            429 => "rate_limit_exceeded",
            502 => "bad_gateway",
            503 => "unavailable",
            504 => "timeout",
            _ => "server_error",
        });
        Self::new(status, code, "the simulator was told to fail")
    }
}

pub(super) fn response(answer: Answer) -> Response {
    let (status, body) = answer.unwrap_or_else(|Refusal { status, code, message, details }| {
        (status, json!({"error": {"code": code, "message": message, "details": details}}))
    });
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if body.is_null() { status.into_response() } else { (status, Json(body)).into_response() }
}

/// The error for an unknown path. Its code differs from the API's `not_found`, so that a client
/// cannot mistake a wrong path for a deleted resource.
pub(super) fn no_route() -> Refusal {
    Refusal::new(404, "no_such_route", "the simulator does not know this call")
}

impl Request {
    pub(super) fn from_http(head: &Parts, body: &[u8]) -> Self {
        let text =
            |name| head.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let is_json = text(header::CONTENT_TYPE).starts_with("application/json");
        let query = head.uri.query().unwrap_or_default();
        Self {
            token: text(header::AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default().into(),
            method: head.method.to_string(),
            path: head.uri.path().strip_prefix("/v1").unwrap_or_default().into(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body: serde_json::from_slice(body).ok().filter(|_| is_json).unwrap_or_default(),
            status: 0,
        }
    }

    /// The value of a query parameter. An empty value counts as absent, as in the real API.
    fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, it)| key == name && !it.is_empty()).map(|(_, it)| it.as_str())
    }

    /// Filters `entries` by the request's query, and returns the requested page.
    pub(super) fn page(&self, key: &str, entries: impl Iterator<Item = Value>) -> Answer {
        let number = |name, default| match self.parameter(name).map(str::parse::<usize>) {
            None => Ok(default),
            Some(Ok(number @ 1..)) => Ok(number),
            Some(_) => Err(Refusal::invalid(name, "must be a positive number")),
        };
        let (page, size) = (number("page", 1)?, number("per_page", 25)?.min(50));
        let mut entries: Vec<_> = entries.filter(|entry| self.admits(entry)).collect();
        if self.parameter("sort") == Some("id:desc") {
            entries.reverse();
        }
        let last = entries.len().div_ceil(size).max(1);
        let pagination = json!({
            "page": page,
            "per_page": size,
            "previous_page": (page > 1).then(|| page - 1),
            "next_page": (page < last).then(|| page + 1),
            "last_page": last,
            "total_entries": entries.len(),
        });
        let entries = entries.chunks(size).nth(page - 1).unwrap_or_default();
        Ok((200, json!({key: entries, "meta": {"pagination": pagination}})))
    }

    fn admits(&self, entry: &Value) -> bool {
        let equals = |name: &&str| self.parameter(name).is_none_or(|wanted| entry[*name] == wanted);
        let has_label = |term: &str| match term.split_once('=') {
            Some((key, value)) => entry["labels"][key] == value.trim_start_matches('='),
            None => entry["labels"].get(term).is_some(),
        };
        ["name", "architecture", "status"].iter().all(equals)
            && (entry["deprecation"].is_null() || self.parameter("include_deprecated").is_some())
            && self.parameter("label_selector").is_none_or(|it| it.split(',').all(has_label))
    }
}

/// The fields of a request's body.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a Value);

impl<'a> Fields<'a> {
    pub(super) fn text(self, name: &str) -> Result<&'a str, Refusal> {
        let text = self.0[name].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| Refusal::invalid(name, "must be text"))
    }

    pub(super) fn one_of(self, name: &str, choices: &[&str]) -> Result<&'a str, Refusal> {
        let text = self.0[name].as_str().filter(|text| choices.contains(text));
        text.ok_or_else(|| Refusal::invalid(name, format!("must be one of {}", choices.join(", "))))
    }

    pub(super) fn id(self, name: &str) -> Result<u64, Refusal> {
        id(&self.0[name], name)
    }

    pub(super) fn between(self, name: &str, least: u16, most: u16) -> Result<u16, Refusal> {
        let number = self.0[name].as_u64().and_then(|number| u16::try_from(number).ok());
        let number = number.filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| Refusal::invalid(name, format!("must be from {least} to {most}")))
    }

    pub(super) fn items(self, name: &str) -> &'a [Value] {
        self.0[name].as_array().map_or(&[], Vec::as_slice)
    }

    pub(super) fn labels(self) -> Result<Option<Labels>, Refusal> {
        let label = |(key, value): (&String, &Value)| {
            let name = key.split_once('/').map_or(key.as_str(), |(_prefix, name)| name);
            let value = value.as_str().filter(|it| it.is_empty() || is_word(it, "-_."));
            let value = value.filter(|_| is_word(name, "-_."));
            let invalid = || Refusal::invalid("labels", format!("{key} is not a valid label"));
            Ok((key.clone(), value.ok_or_else(invalid)?.into()))
        };
        self.0["labels"].as_object().map(|labels| labels.iter().map(label).collect()).transpose()
    }
}

/// Whether `value` is this ID (as a number) or this name (as a string).
pub(super) fn names(value: &Value, id: u64, name: Option<&str>) -> bool {
    *value == id || name.is_some_and(|name| value == name)
}

pub(super) fn id(value: &Value, field: &str) -> Result<u64, Refusal> {
    value.as_u64().ok_or_else(|| Refusal::invalid(field, "must be an ID"))
}

pub(super) fn range(value: &Value, field: &str) -> Result<IpNet, Refusal> {
    let range = value.as_str().and_then(|text| text.parse::<IpNet>().ok());
    let range = range.filter(|range| *range == range.trunc());
    range.ok_or_else(|| Refusal::invalid(field, "must be a range without host bits"))
}

/// Whether `text` has 1 to 63 letters, digits or `marks`, and starts and ends with a letter or
/// digit.
pub(super) fn is_word(text: &str, marks: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|c| is_letter(c) || marks.contains(c))
}
