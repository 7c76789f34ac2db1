//! The HTTP server for both APIs, which also applies the injected faults.

use std::io;

use axum::body::{Body, Bytes};
use axum::handler::HandlerWithoutStateExt;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures::stream;
use tokio::net::TcpListener;

use super::faults::Fault;
use super::site::Site;
use super::world::World;

/// A request to one of the APIs.
pub(super) trait ApiRequest: Send + Sync + 'static {
    fn read(head: &Parts, body: &Bytes) -> Self;
    fn take_fault(&self, world: &mut World) -> Option<Fault>;
    fn apply(&self, site: &Site) -> Response;
    /// Answers with an error, and applies nothing.
    fn fail(&self, world: &mut World, status: u16, code: Option<&str>) -> Response;
}

pub(super) async fn serve<R: ApiRequest>(listener: TcpListener, site: Site) -> io::Result<()> {
    let stopped = site.stop.clone().cancelled_owned();
    let handler = move |head: Parts, body: Bytes| async move {
        let name = format!("{} {}", head.method, head.uri.path());
        // Run the call on its own task: Hetzner applies a call even if its client disconnects.
        let call =
            site.stop.clone().run_until_cancelled_owned(deliver(site, name, R::read(&head, &body)));
        match tokio::spawn(call).await {
            Ok(Some(Some(reply))) => reply,
            _ => cut_connection(),
        }
    };
    axum::serve(listener, handler.into_make_service()).with_graceful_shutdown(stopped).await
}

/// Handles a request, with any fault that matches it. `None` means that the reply is lost.
async fn deliver(site: Site, name: String, request: impl ApiRequest) -> Option<Response> {
    let fault = request.take_fault(&mut site.world.lock());
    let apply = || request.apply(&site);
    let fail = |status, code| request.fail(&mut site.world.lock(), status, code);
    match fault {
        None => site.world.pass(&name, apply),
        Some(Fault::Status { status, .. }) => Some(fail(status, None)),
        Some(Fault::Error { status, ref code }) => Some(fail(status, Some(code))),
        Some(Fault::LoseReply) => {
            apply();
            None
        }
        Some(Fault::HoldCall(held)) => {
            held.released().await;
            Some(apply())
        }
        Some(Fault::HoldReply(held)) => {
            let reply = apply();
            held.released().await;
            Some(reply)
        }
    }
}

/// A response that closes the connection without sending anything: when a body fails, hyper closes
/// the connection before it flushes the headers.
fn cut_connection() -> Response {
    let failure = Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
    Body::from_stream(stream::iter([failure])).into_response()
}
