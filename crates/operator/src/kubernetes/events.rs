//! Publishes events. kube's `Recorder` is not used, because it merges an event into an earlier one
//! even if the message differs.

use jiff::Timestamp;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Resource, ResourceExt};
use tracing::{info, warn};

use super::{Kubernetes, MANAGER};

/// The API server refuses a longer note.
const NOTE_BYTES: usize = 1024;

impl Kubernetes {
    /// Logs an event and publishes it. A failure is only logged, since conditions carry the same
    /// information.
    pub(crate) async fn publish(
        &self,
        about: &(impl Resource<DynamicType = ()> + Sync),
        warning: bool,
        reason: &str,
        message: &str,
    ) {
        match warning {
            true => warn!(reason, "{message}"),
            false => info!(reason, "{message}"),
        }
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", about.name_any())),
                ..ObjectMeta::default()
            },
            regarding: Some(about.object_ref(&())),
            type_: Some(if warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.into()),
            note: Some(message[..message.floor_char_boundary(NOTE_BYTES)].into()),
            action: Some("Reconcile".into()),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some(MANAGER.into()),
            reporting_instance: Some(MANAGER.into()),
            ..Event::default()
        };
        let (namespace, params) = (about.namespace().unwrap_or_default(), PostParams::default());
        let events = self.api(&namespace);
        if let Err(error) = self.limited(&namespace, events.create(&params, &event)).await {
            warn!(error = format!("{error:#}"), "cannot publish an event");
        }
    }
}
