//! The validating webhook. Its rules are the core's, and every replica serves it.

mod tls;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use ironherd_core::admission::{self, Request, Verdict};
use ironherd_core::lookup::Topic;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde_json::json;

use self::tls::TlsListener;
use crate::endpoints::bind;
use crate::flags::Flags;
use crate::watch::Caches;

/// A review holds two objects, and the API server takes 3 MiB for each.
const LARGEST_REVIEW: usize = 8 << 20;

pub(crate) async fn serve(flags: &Flags, caches: &Arc<Caches>) -> Result<()> {
    let address = &flags.webhook_bind_address;
    let listener = bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let listener = TlsListener::new(listener, &flags.webhook_cert_dir)
        .context("the webhook has no certificate; outside a cluster, pass --skip-webhooks")?;
    let routes = Router::new()
        .route("/validate", post(review))
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(caches.clone());
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

async fn review(
    State(caches): State<Arc<Caches>>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Json<AdmissionReview<DynamicObject>> {
    let response = match review.try_into() {
        Ok(request) => {
            let Verdict { denials, warnings, .. } = judge(&request, &caches);
            let mut response = AdmissionResponse::from(&request);
            response.warnings = Some(warnings);
            if denials.is_empty() { response } else { response.deny(denials.join(" ")) }
        }
        Err(error) => AdmissionResponse::invalid(error),
    };
    Json(response.into_review())
}

fn judge(asked: &AdmissionRequest<DynamicObject>, caches: &Caches) -> Verdict {
    // A deletion has no object.
    let Some(object) = &asked.object else { return Verdict::default() };
    let (object, stored) = (json!(object), asked.old_object.as_ref().map(|stored| json!(stored)));
    let hosts = caches.hosts.is_synced().then(|| caches.hosts.glance(&Topic::All));
    let mut request = Request::new(&object);
    request.stored = stored.as_ref();
    request.dry_run = asked.dry_run;
    request.hosts = hosts.as_deref();
    admission::review(&request)
}
