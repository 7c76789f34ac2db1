//! The probes and the metrics.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::{FutureExt, future};

use crate::driver::Context;
use crate::flags::Flags;
use crate::server;
use crate::watch::Caches;

const MAX_CONNECTIONS: usize = 32;

pub(crate) async fn serve(flags: &Flags, context: &Arc<Context>) -> Result<()> {
    let probes = Router::new().route("/healthz", get(healthy)).route("/readyz", get(ready));
    let probes = probes.with_state(context.caches.clone());
    let metrics = Router::new().route("/metrics", get(metrics)).with_state(context.clone());
    for (address, routes) in
        [(&flags.health_probe_bind_address, probes), (&flags.metrics_bind_address, metrics)]
    {
        if !matches!(address.as_str(), "" | "0") {
            let listener = server::bind(address).await;
            let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(server::serve(listener, MAX_CONNECTIONS, future::ok, routes));
        }
    }
    Ok(())
}

async fn healthy(State(caches): State<Arc<Caches>>) -> (StatusCode, String) {
    match caches.stuck().as_slice() {
        [] => (StatusCode::OK, "ok".into()),
        stuck => (StatusCode::SERVICE_UNAVAILABLE, format!("stuck watches: {}", stuck.join(", "))),
    }
}

async fn ready(State(caches): State<Arc<Caches>>) -> (StatusCode, &'static str) {
    match caches.synced().now_or_never() {
        Some(()) => (StatusCode::OK, "ok"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the objects are not listed yet"),
    }
}

async fn metrics(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    context.metrics.update_gauges(&context.caches, &context.effects.robot_usage());
    ([(header::CONTENT_TYPE, format)], context.metrics.to_string())
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::future::pending;
    use std::time::Duration;

    use axum::response::Response;

    use super::*;
    use crate::kubernetes::Kubernetes;

    #[tokio::test(start_paused = true)]
    async fn without_an_api_server_it_is_never_ready_and_not_healthy_for_long() {
        let silence = tower::service_fn(|_| pending::<Result<Response, Infallible>>());
        let caches = Caches::start(&Kubernetes::new(kube::Client::new(silence, "default")), None);
        assert_eq!(healthy(State(caches.clone())).await.0, StatusCode::OK);

        tokio::time::sleep(Duration::from_mins(13)).await;
        let (status, text) = healthy(State(caches.clone())).await;
        assert_eq!(status, StatusCode::SERVICE_UNAVAILABLE);
        assert!(text.contains("HetznerBareMetalHost") && text.contains("Secret"), "{text}");
        assert_eq!(ready(State(caches)).await.0, StatusCode::SERVICE_UNAVAILABLE);
    }
}
