//! The probes and the metrics.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::FutureExt;
use tokio::net::TcpListener;

use crate::driver::Context;
use crate::flags::Flags;

pub(crate) async fn serve(flags: &Flags, context: &Arc<Context>) -> Result<()> {
    let probes = Router::new().route("/healthz", get("ok")).route("/readyz", get(ready));
    let metrics = Router::new().route("/metrics", get(metrics));
    for (address, routes) in
        [(&flags.health_probe_bind_address, probes), (&flags.metrics_bind_address, metrics)]
    {
        if !matches!(address.as_str(), "" | "0") {
            let listener = bind(address).await;
            let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(axum::serve(listener, routes.with_state(context.clone())).into_future());
        }
    }
    Ok(())
}

/// As in Go, `:9440` means every address, with IPv6 if the machine has it.
pub(crate) async fn bind(address: &str) -> Result<TcpListener> {
    Ok(match address.strip_prefix(':') {
        Some(_) => {
            let everywhere =
                [format!("[::]{address}").parse()?, format!("0.0.0.0{address}").parse()?];
            TcpListener::bind(everywhere.as_slice()).await?
        }
        None => TcpListener::bind(address).await?,
    })
}

async fn ready(State(context): State<Arc<Context>>) -> impl IntoResponse {
    match context.caches.synced().now_or_never() {
        Some(()) => (StatusCode::OK, "ok"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the objects are not listed yet"),
    }
}

async fn metrics(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], context.metrics.to_string())
}
