//! The rules for a strategy, as the CRDs hold them and as the webhook does.

use std::fs;
use std::net::TcpListener;

use anyhow::Result;
use ironherd_sim::sandbox::{ControlPlane, Sandbox, eventually, workspace_root};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use serde_json::{Value, from_value, json};

use crate::scene::builder;

const BY_CONDITION: Option<&str> = Some("RetireIfUnhealthyCondition");

/// `onExhaustion`, `retireConditions`, and what a refusal says of that list.
type Case = (Option<&'static str>, Option<&'static [&'static str]>, Option<&'static str>);

const CASES: &[Case] = &[
    (BY_CONDITION, Some(&["DisksFailure"]), None),
    (BY_CONDITION, Some(&[]), Some("must name")),
    (BY_CONDITION, None, Some("must name")),
    (Some("Reuse"), Some(&["DisksFailure"]), Some("may be given only")),
    (Some("Retire"), Some(&["DisksFailure"]), Some("may be given only")),
    (None, Some(&["DisksFailure"]), Some("may be given only")),
    (Some("Reuse"), None, None),
    (Some("Retire"), Some(&[]), None),
    (None, None, None),
];

/// Each kind, with the path to its strategy.
const KINDS: [(&str, &str); 2] = [
    ("HetznerBareMetalRemediation", "spec.strategy"),
    ("HetznerBareMetalRemediationTemplate", "spec.template.spec.strategy"),
];

#[tokio::test]
async fn the_crds_and_the_webhook_each_hold_the_rules() -> Result<()> {
    let sandbox = builder().control_plane(ControlPlane::start().await?).operator_stopped();
    let sandbox = sandbox.start().await?;
    check_all_cases(&sandbox, "is invalid").await?;

    // The API server asks a webhook only about what the CRD has let through.
    for (kind, path) in KINDS {
        let crd = format!("{}s.infrastructure.cluster.x-k8s.io", kind.to_lowercase());
        let schema = path.replace('.', "/properties/");
        let rules = format!(
            "/spec/versions/0/schema/openAPIV3Schema/properties/{schema}/x-kubernetes-validations"
        );
        let patch = json!([{"op": "remove", "path": rules}]).to_string();
        sandbox.kubectl(&["patch", "crd", &crd, "--type=json", "-p", &patch]).await?;
    }
    start_webhook(&sandbox).await?;
    for kind in KINDS {
        eventually("only the webhook refuses", async || {
            let [refusal, _] = try_case(&sandbox, kind, &CASES[1]).await?;
            Ok(refusal.filter(|refusal| refusal.contains("denied the request")))
        })
        .await?;
    }
    check_all_cases(&sandbox, "denied the request").await
}

async fn check_all_cases(sandbox: &Sandbox, refuser: &str) -> Result<()> {
    for kind @ (_, path) in KINDS {
        for case @ (.., fault) in CASES {
            for refusal in try_case(sandbox, kind, case).await? {
                let expected = fault.map(|fault| {
                    [refuser, &format!("{path}.retireConditions"), fault].map(String::from)
                });
                let is_right = match (&refusal, &expected) {
                    (Some(refusal), Some(words)) => words.iter().all(|word| refusal.contains(word)),
                    _ => refusal.is_none() && expected.is_none(),
                };
                assert!(is_right, "{kind:?} {case:?}: {refusal:?}");
            }
        }
    }
    Ok(())
}

/// The refusals, if any, of a create and of an update.
async fn try_case(
    sandbox: &Sandbox,
    (kind, path): (&str, &str),
    (mode, list, _): &Case,
) -> Result<[Option<String>; 2]> {
    let gvk = GroupVersionKind::gvk("infrastructure.cluster.x-k8s.io", "v1beta1", kind);
    let resource = ApiResource::from_gvk(&gvk);
    let api = Api::namespaced_with(sandbox.client().clone(), sandbox.namespace(), &resource);
    let object = |strategy: Value| {
        let data = path.rsplit('.').fold(strategy, |inner, field| json!({field: inner}));
        DynamicObject::new(&format!("case-{:x}", rand::random::<u64>()), &resource).data(data)
    };
    let case = object(json!({"timeout": "5m", "onExhaustion": mode, "retireConditions": list}));
    let params = PostParams::default();

    let created = api.create(&params, &case).await;
    let mut sound: DynamicObject = api.create(&params, &object(json!({"timeout": "1m"}))).await?;
    sound.data = case.data;
    let updated = api.replace(sound.metadata.name.as_ref().unwrap(), &params, &sound).await;
    Ok([created, updated].map(|result| result.err().map(|error| error.to_string())))
}

/// Registers the shipped configuration, with a URL in place of its Service.
async fn start_webhook(sandbox: &Sandbox) -> Result<()> {
    let folder = sandbox.operator().temp_dir();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    fs::write(folder.join("tls.crt"), identity.cert.pem())?;
    fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem())?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    sandbox.operator().restart_with(&[
        "--skip-webhooks=false",
        "--watch-filter=nothing",
        &format!("--webhook-bind-address={address}"),
        &format!("--webhook-cert-dir={}", folder.display()),
    ])?;
    sandbox.operator().wait_until_ready().await?;

    let shipped = workspace_root().join("deploy/webhooks.yaml");
    let read = ["create", "--dry-run=client", "-o", "json", "-f", shipped.to_str().unwrap()];
    let mut configuration: Value = serde_json::from_str(&sandbox.kubectl(&read).await?)?;
    let client = &mut configuration["webhooks"][0]["clientConfig"];
    let url = format!("https://{address}{}", client["service"]["path"].as_str().unwrap());
    *client = json!({"url": url, "caBundle": ByteString(identity.cert.pem().into())});
    let configuration: ValidatingWebhookConfiguration = from_value(configuration)?;
    Api::all(sandbox.client().clone()).create(&PostParams::default(), &configuration).await?;
    Ok(())
}
