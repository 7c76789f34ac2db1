//! The responses that the API sends during a simulated outage.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use futures::stream;

use super::wire::{self, Answer, Refusal};
use super::{Outage, Request};

/// Builds the response to `request` during `outage`. `apply` executes the request.
pub(super) fn response(
    outage: Outage,
    request: &Request,
    apply: impl FnOnce() -> Answer,
) -> Response {
    let text = |answer: Answer| answer.map(|(_, body)| body.to_string()).unwrap_or_default();
    match outage {
        Outage::Error(status) => wire::response(Err(Refusal::injected(status, None))),
        Outage::Html(status) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
            (status, Html("<html><body>We will be back soon.</body></html>")).into_response()
        }
        Outage::EmptyLists => wire::response(apply().and_then(|(status, body)| {
            let key = request.path.rsplit('/').next().unwrap_or_default();
            if body["meta"].is_null() {
                Ok((status, body))
            } else {
                request.page(key, [].into_iter())
            }
        })),
        Outage::Truncated => {
            let whole = Bytes::from(text(apply()));
            whole.slice(..whole.len() / 2).into_response()
        }
        Outage::Huge => {
            let whole = text(apply());
            let rest = whole.strip_prefix('{').unwrap_or("}");
            format!(r#"{{"padding":[{}0],{rest}"#, r#"{"a":1},"#.repeat(400_000)).into_response()
        }
        Outage::Endless => {
            drop(apply());
            let blanks = Bytes::from(vec![b' '; 1 << 16]);
            Body::from_stream(stream::repeat_with(move || io::Result::Ok(blanks.clone())))
                .into_response()
        }
        Outage::Silence => {
            Body::from_stream(stream::pending::<io::Result<Bytes>>()).into_response()
        }
    }
}
