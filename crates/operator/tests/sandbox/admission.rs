//! The webhooks behind a real API server. Their rules are tested in `ironherd-core`.

use std::fs;
use std::net::SocketAddr;

use anyhow::Result;
use ironherd_sim::sandbox::{ControlPlane, Kind, Sandbox, eventually, workspace_root};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use serde_json::{Value, from_value, json};

use crate::scene::{CLUSTER, HOST, MACHINE, SERVER, builder};

const BY_CONDITION: Option<&str> = Some("RetireIfUnhealthyCondition");

/// `onExhaustion`, `retireConditions`, and the expected error text (`None` if the spec is valid).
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
async fn the_crds_and_the_webhook_each_validate_retire_conditions() -> Result<()> {
    let sandbox = builder().control_plane(ControlPlane::start().await?).operator_stopped();
    let sandbox = sandbox.start().await?;
    check_all_cases(&sandbox, "is invalid").await?;

    // Remove the CRDs' validation rules: the API server calls a webhook only for objects that pass
    // them.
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

async fn check_all_cases(sandbox: &Sandbox, rejection_text: &str) -> Result<()> {
    for kind @ (_, path) in KINDS {
        for case @ (.., fault) in CASES {
            for refusal in try_case(sandbox, kind, case).await? {
                let expected = fault.map(|fault| {
                    [rejection_text, &format!("{path}.retireConditions"), fault].map(String::from)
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

/// Tries the case as a create and as an update, and returns the error of each, if any.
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
    let mut valid: DynamicObject = api.create(&params, &object(json!({"timeout": "1m"}))).await?;
    valid.data = case.data;
    let updated = api.replace(valid.metadata.name.as_ref().unwrap(), &params, &valid).await;
    Ok([created, updated].map(|result| result.err().map(|error| error.to_string())))
}

#[tokio::test]
async fn a_standby_replica_validates_and_a_webhook_outage_blocks_only_new_specs() -> Result<()> {
    let sandbox = builder().control_plane(ControlPlane::start().await?).operator_stopped();
    // The operator may not access Leases in `default`, so it never becomes the leader.
    let sandbox = sandbox.flag("--leader-elect=true").flag("--leader-elect-namespace=default");
    let sandbox = sandbox.start().await?;
    sandbox.create_host(HOST, SERVER).await?;
    start_webhook(&sandbox).await?;
    let duplicate = eventually("a twin is refused", async || {
        let refusal = sandbox.create_host("twin", SERVER).await.err();
        if refusal.is_none() {
            sandbox.delete(Kind::Host, "twin").await?;
        }
        Ok(refusal)
    });
    let duplicate_error =
        format!("spec.serverID is that of the host {}/{HOST}", sandbox.namespace());
    assert_says(duplicate.await?, &duplicate_error);
    sandbox.create_host(HOST, SERVER).with(json!({"spec": {"description": "again"}})).await?;

    sandbox.create_cluster(CLUSTER).await?;
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    let change = async |patch: Value| sandbox.patch(Kind::BareMetalMachine, MACHINE, patch).await;
    change(json!({"spec": {"providerID": "hcloud://bm-101"}})).await?;
    let raid = change(json!({"spec": {"installImage": {"swraid": 1}}})).await;
    assert_says(raid.unwrap_err(), "spec.installImage.swraid cannot be changed");

    let template =
        |type_: &str| json!({"spec": {"template": {"spec": {"type": type_, "imageName": "a"}}}});
    sandbox.apply(Kind::CloudTemplate, "pool", template("cx23")).await?;
    let mut trial = template("cx33");
    trial["metadata"] = json!({"annotations": {"topology.cluster.x-k8s.io/dry-run": ""}});
    let patch = async |kind: &str, name: &str, patch: &Value, flags: &[&str]| {
        let patch = ["patch", kind, name, "--type=merge", "-p", &patch.to_string()];
        sandbox.kubectl(&[&patch, flags].concat()).await
    };
    patch("hcloudmachinetemplate", "pool", &trial, &["--dry-run=server"]).await?;
    let for_real = patch("hcloudmachinetemplate", "pool", &trial, &[]).await;
    assert_says(for_real.unwrap_err(), "spec.template.spec.type cannot be changed");

    let balanced =
        json!({"spec": {"controlPlaneLoadBalancer": {"enabled": true, "region": "fsn1"}}});
    sandbox.create_cluster("cloudy").with(balanced).await?;
    let unknown_family =
        json!({"spec": {"controlPlaneLoadBalancer": {"targetAddressFamily": "ipv5"}}});
    let warned =
        patch("hetznercluster", "cloudy", &unknown_family, &["--warnings-as-errors"]).await;
    assert_says(warned.unwrap_err(), "Warning: spec.controlPlaneLoadBalancer.targetAddressFamily");
    assert!(sandbox.operator().metrics().await?.contains("ironherd_leader 0"));

    sandbox.operator().kill();
    let during_outage = change(json!({"spec": {"skipCheckDisk": true}})).await;
    assert_says(during_outage.unwrap_err(), "failed calling webhook");
    change(json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["example.com/a"]}})).await?;
    sandbox.delete(Kind::BareMetalMachine, MACHINE).await?;
    change(json!({"metadata": {"finalizers": null}})).await?;
    let as_operator = ["--as=system:serviceaccount:ironherd-system:ironherd"];
    let endpoint = json!({"spec": {"controlPlaneEndpoint": {"host": "192.0.2.1"}}});
    patch("hetznercluster", "cloudy", &endpoint, &as_operator).await?;
    sandbox.patch(Kind::Host, HOST, json!({"spec": {"maintenanceMode": true}})).await?;
    let remediation = json!({"spec": {"strategy": {"timeout": "5m"}}});
    sandbox.apply(Kind::Remediation, MACHINE, remediation).await.map(drop)
}

#[tokio::test]
async fn a_renewed_certificate_is_served_only_once_its_key_is_written_too() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let (address, first) = serve_webhook(&sandbox).await?;
    let is_served = async |certificate: &str| {
        let trusted = reqwest::Certificate::from_pem(certificate.as_bytes())?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build()?;
        anyhow::Ok(client.get(format!("https://{address}/validate")).send().await.is_ok())
    };
    assert!(is_served(&first).await?);

    let folder = sandbox.operator().temp_dir();
    let renewed = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    fs::write(folder.join("tls.crt"), renewed.cert.pem())?;
    assert!(is_served(&first).await?);
    fs::write(folder.join("tls.key"), renewed.signing_key.serialize_pem())?;
    assert!(is_served(&renewed.cert.pem()).await? && !is_served(&first).await?);
    Ok(())
}

#[tokio::test]
async fn a_review_that_is_too_large_or_too_deep_is_refused() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let (address, certificate) = serve_webhook(&sandbox).await?;
    let trusted = reqwest::Certificate::from_pem(certificate.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build()?;
    let deep = format!(r#"{{"request": {{"object": {{"spec": {}"#, "[".repeat(100_000));
    for (body, why) in [(" ".repeat((8 << 20) + 1), "length limit"), (deep, "recursion limit")] {
        let request = client.post(format!("https://{address}/validate"));
        let reply = request.header("content-type", "application/json").body(body).send().await?;
        assert!(reply.status().is_client_error());
        let text = reply.text().await?;
        assert!(text.contains(why), "{text:.200}");
    }
    Ok(())
}

#[track_caller]
fn assert_says(refusal: anyhow::Error, words: &str) {
    assert!(format!("{refusal:#}").contains(words), "{refusal:#}");
}

/// Starts an operator that handles no object. Returns its webhook's address and certificate.
pub(crate) async fn serve_webhook(sandbox: &Sandbox) -> Result<(SocketAddr, String)> {
    let folder = sandbox.operator().temp_dir();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    fs::write(folder.join("tls.crt"), identity.cert.pem())?;
    fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem())?;
    let address = ironherd_sim::sandbox::free_address()?;
    sandbox.operator().restart_with(&[
        "--skip-webhooks=false",
        "--watch-filter=nothing",
        &format!("--webhook-bind-address={address}"),
        &format!("--webhook-cert-dir={}", folder.display()),
    ])?;
    sandbox.operator().wait_until_ready().await?;
    Ok((address, identity.cert.pem()))
}

/// Starts the webhook and registers `deploy/webhooks.yaml`, with a URL in place of the Service.
async fn start_webhook(sandbox: &Sandbox) -> Result<()> {
    let (address, certificate) = serve_webhook(sandbox).await?;
    let shipped = workspace_root().join("deploy/webhooks.yaml");
    let read = ["create", "--dry-run=client", "-o", "json", "-f", shipped.to_str().unwrap()];
    let mut configuration: Value = serde_json::from_str(&sandbox.kubectl(&read).await?)?;
    for webhook in configuration["webhooks"].as_array_mut().unwrap() {
        let client = &mut webhook["clientConfig"];
        let url = format!("https://{address}{}", client["service"]["path"].as_str().unwrap());
        *client = json!({"url": url, "caBundle": ByteString(certificate.clone().into())});
        // A long timeout keeps a slow test machine from looking like a webhook outage.
        webhook["timeoutSeconds"] = json!(30);
    }
    let configuration: ValidatingWebhookConfiguration = from_value(configuration)?;
    Api::all(sandbox.client().clone()).create(&PostParams::default(), &configuration).await?;
    Ok(())
}
