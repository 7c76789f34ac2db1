//! The request and reply formats that all Robot endpoints share.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::hetzner::fleet::Server;
use crate::hetzner::gate::{Call, WINDOW};
use crate::hetzner::world::in_berlin;

pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) credentials: Option<(String, String)>,
    pub(super) form: Form,
    pub(super) query: Form,
}

/// A URL-encoded form, parsed by PHP's rules.
pub(super) struct Form(Vec<(String, String)>);

pub(super) struct Reply {
    pub(super) status: u16,
    body: Option<Value>,
}

/// A handler's reply. Error replies are `Err`, so that handlers can use `?`.
pub(super) type Answer = Result<Reply, Reply>;

impl Request {
    pub(super) fn new(head: &Parts, body: &[u8]) -> Self {
        let text_of = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let is_form = text_of(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
        let form = if is_form { body } else { &[] };
        Self {
            method: head.method.to_string(),
            path: head.uri.path().into(),
            credentials: text_of(header::AUTHORIZATION).and_then(basic_credentials),
            form: Form::new(form),
            query: Form::new(head.uri.query().unwrap_or_default().as_bytes()),
        }
    }

    pub(super) fn logged(&self, status: u16, refused: bool) -> Call {
        let user = self.credentials.as_ref().map(|(user, _)| user.clone());
        Call { user, method: self.method.clone(), path: self.path.clone(), status, refused }
    }
}

fn basic_credentials(header: &str) -> Option<(String, String)> {
    let decoded = BASE64_STANDARD.decode(header.strip_prefix("Basic ")?).ok()?;
    let (user, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    Some((user.into(), password.into()))
}

impl Form {
    fn new(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// The value of a field. If the field is repeated, the last value wins.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Reply> {
        self.get(name).filter(|value| !value.is_empty()).ok_or_else(|| Reply::missing(name))
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str) -> Result<T, Reply> {
        self.required(name)?.parse().map_err(|_| Reply::invalid(name))
    }

    pub(super) fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Reply> {
        self.get(name).map(|value| value.parse().map_err(|_| Reply::invalid(name))).transpose()
    }

    pub(super) fn one_of(&self, name: &str, choices: &[&str]) -> Result<&str, Reply> {
        let value = self.required(name)?;
        if choices.contains(&value) { Ok(value) } else { Err(Reply::invalid(name)) }
    }

    /// The entries whose key starts with `name`, with the rest of that key.
    pub(super) fn below(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter_map(move |(key, value)| Some((key.strip_prefix(name)?, value.as_str())))
    }

    /// The values of `name[]` or `name[0]`, or else the one value of `name`.
    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        let prefix = format!("{name}[");
        let items = self.0.iter().filter(|(key, _)| key.starts_with(&prefix));
        let items: Vec<_> = items.map(|(_, value)| value.as_str()).collect();
        if items.is_empty() { self.get(name).into_iter().collect() } else { items }
    }
}

impl Reply {
    pub(super) fn ok(body: Value) -> Self {
        Self { status: 200, body: Some(body) }
    }

    pub(super) fn created(body: Value) -> Self {
        Self { status: 201, body: Some(body) }
    }

    pub(super) fn empty() -> Self {
        Self { status: 200, body: None }
    }

    pub(super) fn empty_created() -> Self {
        Self { status: 201, body: None }
    }

    /// A reply with a list. For an empty list, Robot returns a 404 instead.
    pub(super) fn list(items: impl Iterator<Item = Value>, code_if_empty: &str) -> Answer {
        let items: Vec<_> = items.collect();
        if items.is_empty() {
            Err(Self::error(404, code_if_empty))
        } else {
            Ok(Self::ok(items.into()))
        }
    }

    pub(super) fn error(status: u16, code: &str) -> Self {
        Self::error_with(status, code, json!({}))
    }

    pub(super) fn not_found() -> Self {
        Self::error(404, "NOT_FOUND")
    }

    pub(super) fn missing(name: &str) -> Self {
        Self::error_with(400, "INVALID_INPUT", json!({ "missing": [name], "invalid": null }))
    }

    pub(super) fn invalid(name: &str) -> Self {
        Self::error_with(400, "INVALID_INPUT", json!({ "missing": null, "invalid": [name] }))
    }

    pub(super) fn rate_limited(limit: usize, window: Duration) -> Self {
        let quota = json!({ "max_requests": limit, "interval": window.as_secs() });
        Self::error_with(403, "RATE_LIMIT_EXCEEDED", quota)
    }

    /// A generic error with this status, for an injected fault. The body is empty where Robot's is
    /// unknown, as for a 503 or a gateway error.
    pub(super) fn injected(status: u16) -> Self {
        match status {
            401 => Self::error(status, "UNAUTHORIZED"),
            403 => Self::rate_limited(200, WINDOW),
            404 => Self::not_found(),
            409 => Self::error(status, "CONFLICT"),
            500 => Self::error(status, "INTERNAL_ERROR"),
            _ => Self { status, body: None },
        }
    }

    fn error_with(status: u16, code: &str, details: Value) -> Self {
        let message = code.to_lowercase().replace('_', " ");
        let error = merged(json!({ "status": status, "code": code, "message": message }), details);
        Self { status, body: Some(json!({ "error": error })) }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let Some(body) = self.body else { return status.into_response() };
        let content_type = [(header::CONTENT_TYPE, "application/json; charset=utf-8")];
        (status, content_type, body.to_string().replace('/', r"\/")).into_response()
    }
}

/// Adds the fields of `more` to `object`.
pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// Adds `server_ip`, `server_ipv6_net` and `server_number` to `fields`, as most replies do.
pub(super) fn identified(server: &Server, fields: Value) -> Value {
    let ipv6_net = server.spec.has_address.then(|| server.ipv6_net());
    located(server, merged(json!({ "server_ipv6_net": ipv6_net }), fields))
}

/// Like [`identified`], for the objects that lack `server_ipv6_net`.
pub(super) fn located(server: &Server, fields: Value) -> Value {
    let ip = server.spec.has_address.then_some(server.address);
    merged(json!({ "server_ip": ip, "server_number": server.spec.number }), fields)
}

/// The address in a path segment.
pub(super) fn address(segment: &str) -> Option<IpAddr> {
    percent_encoding::percent_decode_str(segment).decode_utf8().ok()?.parse().ok()
}

/// Formats a time as Robot does: in Berlin time, without a time zone.
pub(super) fn local_time(time: Timestamp) -> String {
    in_berlin(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
