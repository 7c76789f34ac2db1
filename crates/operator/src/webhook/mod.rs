//! The validating webhook. Its rules are the core's.

mod tls;

use anyhow::{Context, Result};
use axum::routing::post;
use axum::{Json, Router};
use ironherd_api::remediation::Strategy;
use ironherd_core::remediation;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde::Deserialize;
use serde_json::Value;

use self::tls::TlsListener;
use crate::endpoints::bind;
use crate::flags::Flags;

pub(crate) async fn serve(flags: &Flags) -> Result<()> {
    let address = &flags.webhook_bind_address;
    let listener = bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let listener = TlsListener::new(listener, &flags.webhook_cert_dir)
        .context("the webhook has no certificate; outside a cluster, pass --skip-webhooks")?;
    tokio::spawn(
        axum::serve(listener, Router::new().route("/validate", post(review))).into_future(),
    );
    Ok(())
}

async fn review(
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Json<AdmissionReview<DynamicObject>> {
    let response = match review.try_into() {
        Ok(request) => match judge(&request) {
            Ok(()) => AdmissionResponse::from(&request),
            Err(fault) => AdmissionResponse::from(&request).deny(fault),
        },
        Err(error) => AdmissionResponse::invalid(error),
    };
    Json(response.into_review())
}

fn judge(request: &AdmissionRequest<DynamicObject>) -> Result<(), String> {
    let path = match request.kind.kind.as_str() {
        "HetznerBareMetalRemediation" | "HCloudRemediation" => "spec.strategy",
        "HetznerBareMetalRemediationTemplate" | "HCloudRemediationTemplate" => {
            "spec.template.spec.strategy"
        }
        _ => return Ok(()),
    };
    let [new, old] = [&request.object, &request.old_object].map(|object| {
        let data = object.as_ref().map_or(&Value::Null, |object| &object.data);
        path.split('.').fold(data, |value, field| &value[field])
    });
    // An object that was stored before a rule existed can still be labelled, and deleted.
    if new.is_null() || new == old {
        return Ok(());
    }
    let strategy = Strategy::deserialize(new).map_err(|error| format!("{path}: {error}"))?;
    remediation::validate(&strategy).map_err(|error| format!("{path}.{error}"))
}
