//! Checks that the webhooks are registered, and that the API server can call them.

use ironherd_api::cloud_machine::HCloudMachineTemplate;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingWebhook, ValidatingWebhookConfiguration,
};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use serde_json::json;

use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;
use crate::kubernetes::{FIELD_MANAGER, Kubernetes, ask};

const SPECS: &str = "specs.infrastructure.cluster.x-k8s.io";
const REPAIRS: &str = "repairs.infrastructure.cluster.x-k8s.io";

pub(super) async fn check(kubernetes: &Kubernetes, findings: &Findings) {
    let api = Api::<ValidatingWebhookConfiguration>::all(kubernetes.client.clone());
    match ask(api.list(&ListParams::default())).await {
        Ok(all) => {
            let all: Vec<_> = all.into_iter().flat_map(|it| it.webhooks).flatten().collect();
            for name in [SPECS, REPAIRS] {
                findings.note(Check::Webhook, name, judge_registration(name, &all));
            }
        }
        Err(error) => findings.note(Check::Webhook, "", Err(Finding::unanswered(&error))),
    }
    findings.note(Check::Webhook, "", judge_dry_run(dry_run(kubernetes).await.err().as_ref()));
}

/// Creates a template without an image as a dry run. The CRD allows it; the webhook must deny it.
async fn dry_run(kubernetes: &Kubernetes) -> anyhow::Result<DynamicObject> {
    let resource = ApiResource::erase::<HCloudMachineTemplate>(&());
    let spec = json!({"spec": {"template": {"spec": {"type": "none"}}}});
    let template = DynamicObject::new("kubectl-herd-doctor", &resource).data(spec);
    let params = PostParams { dry_run: true, field_manager: Some(FIELD_MANAGER.into()) };
    let api = kubernetes.raw::<HCloudMachineTemplate>(Some(kubernetes.namespace()));
    ask(api.create(&params, &template)).await
}

/// Checks that the webhook is registered with a `caBundle`. A webhook with a URL needs none, since
/// the API server may already trust its certificate.
fn judge_registration(name: &str, all: &[ValidatingWebhook]) -> Verdict {
    let client =
        &all.iter().find(|it| it.name == name).ok_or(Problem::WebhookMissing)?.client_config;
    let has_bundle = client.ca_bundle.as_ref().is_some_and(|bundle| !bundle.0.is_empty());
    if has_bundle || client.url.is_some() { Ok(()) } else { Err(Problem::WebhookUntrusted.into()) }
}

/// Classifies the dry run's error by its message: nothing else says which webhook denied or failed.
fn judge_dry_run(refusal: Option<&anyhow::Error>) -> Verdict {
    let refusal = refusal.ok_or(Problem::WebhookBypassed)?;
    let message = refusal.to_string();
    let problem = if message.contains(&format!("admission webhook {SPECS:?} denied")) {
        return Ok(());
    } else if message.contains(&format!("failed calling webhook {SPECS:?}")) {
        Problem::WebhookUnreachable
    } else if message.contains("failed calling webhook") {
        Problem::OtherWebhookFails
    } else {
        Problem::DryRunRefused
    };
    Err(problem.because(message))
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;
    use crate::doctor::findings::problem;

    #[test]
    fn a_service_needs_its_issuer() {
        let verdict = |name, client| {
            let webhook = json!({"name": name, "clientConfig": client, "admissionReviewVersions": [], "sideEffects": "None"});
            problem(judge_registration(SPECS, &[from_value(webhook).unwrap()]))
        };
        let service = json!({"namespace": "a", "name": "b"});
        assert_eq!(verdict(SPECS, json!({"service": service, "caBundle": "YQ=="})), None);
        assert_eq!(verdict(SPECS, json!({"service": service})), Some(Problem::WebhookUntrusted));
        assert_eq!(verdict(REPAIRS, json!({"service": service})), Some(Problem::WebhookMissing));
    }

    #[test]
    fn only_the_webhooks_own_denial_passes() {
        let verdict = |message: &str| problem(judge_dry_run(Some(&anyhow::anyhow!("{message}"))));
        assert_eq!(verdict(&format!("admission webhook \"{SPECS}\" denied the request: a")), None);
        assert_eq!(verdict("admission webhook \"policy\" denied it"), Some(Problem::DryRunRefused));
        assert_eq!(verdict("failed calling webhook \"caph\": a"), Some(Problem::OtherWebhookFails));
        assert_eq!(problem(judge_dry_run(None)), Some(Problem::WebhookBypassed));
    }
}
