//! The HTTP server, and the faults on the way to and from Robot.

use std::io;

use axum::body::{Body, Bytes};
use axum::handler::HandlerWithoutStateExt;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures::stream;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::wire::{Reply, Request};
use super::{Fault, apply};
use crate::hetzner::world::SharedWorld;

pub(crate) async fn serve(
    listener: TcpListener,
    world: SharedWorld,
    stop: CancellationToken,
) -> io::Result<()> {
    let stopped = stop.clone().cancelled_owned();
    let handler = move |head: Parts, body: Bytes| async move {
        // On its own task, because Robot applies a call whose client has hung up.
        let call = stop.run_until_cancelled_owned(deliver(world, Request::new(&head, &body)));
        match tokio::spawn(call).await {
            Ok(Some(Some(reply))) => reply.into_response(),
            _ => cut_connection(),
        }
    };
    axum::serve(listener, handler.into_make_service()).with_graceful_shutdown(stopped).await
}

/// The reply, unless it is lost.
async fn deliver(world: SharedWorld, request: Request) -> Option<Reply> {
    let fault = world.lock().faults.take(&request);
    let apply = || apply(&mut world.lock(), &request);
    match fault {
        None => Some(apply()),
        Some(Fault::Status { status, .. }) => {
            world.lock().calls.push(request.logged(status, false));
            Some(Reply::injected(status))
        }
        Some(Fault::Error { status, code }) => {
            world.lock().calls.push(request.logged(status, false));
            Some(Reply::error(status, &code))
        }
        Some(Fault::LoseReply) => {
            apply();
            None
        }
        Some(Fault::HoldCall(held)) => held.released().await.map(|()| apply()),
        Some(Fault::HoldReply(held)) => {
            let reply = apply();
            held.released().await.map(|()| reply)
        }
    }
}

/// hyper closes the connection when a body fails, before it has flushed the head.
fn cut_connection() -> Response {
    let failure = Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
    Body::from_stream(stream::iter([failure])).into_response()
}
