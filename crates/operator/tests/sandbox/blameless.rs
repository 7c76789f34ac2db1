//! Failures of the operator's own environment, of Robot or of Kubernetes must not cause extra
//! server resets or installs.

use std::fs;

use anyhow::Result;
use ironherd_sim::hetzner::ServerSpec;
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, Snapshot, eventually};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::{from_value, json};

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder, hosts_with, warnings};

#[tokio::test]
async fn an_unwritable_tmpdir_delays_the_inspection_with_no_extra_reset() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--boot-timeout=5s")).await?;
    sandbox.operator().wait_until_ready().await?;
    fs::remove_dir_all(sandbox.operator().temp_dir())?;
    sandbox.create_host(HOST, SERVER).await?;
    let host = sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "OperatorError").await?;
    assert!(host.condition("Ready").message.contains("TMPDIR"));

    // The operator retries every three seconds, so four attempts take longer than the boot timeout.
    let tries = || sandbox.operator().log().matches("cannot write to TMPDIR").count();
    sandbox.wait_until("it has tried again and again", |_| tries() >= 4).await?;
    let unchanged = sandbox.get(Kind::Host, HOST).await?;
    assert_eq!(unchanged["status"], host["status"]);

    fs::create_dir(sandbox.operator().temp_dir())?;
    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "HintsMissing").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).resets.len(), 1);
    Ok(())
}

#[tokio::test]
async fn hosts_share_one_backoff_while_robot_is_down_and_then_resume() -> Result<()> {
    const HOSTS: usize = 10;
    const FAILURES: usize = 12;
    let sandbox = scene::with_cluster(builder()).await?;
    let hetzner = sandbox.hetzner();
    hetzner.fail_next("GET", "/boot", FAILURES, 503);
    scene::add_hosts(&sandbox, 1..=10).await?;
    let is_paused = |host: &&Object| host.condition("Ready").message.contains("calls are paused");
    let most_wait = |seen: &Snapshot| seen.all(Kind::Host).iter().filter(is_paused).count() > 5;
    sandbox.wait_until("most hosts wait without a call of their own", most_wait).await?;

    let all_done = |seen: &Snapshot| hosts_with(seen, "Ready", "HintsMissing") == HOSTS;
    sandbox.wait_until("all are inspected", all_done).await?;
    assert!((1..=10).all(|server| hetzner.server(server).resets.len() == 1));
    Ok(())
}

#[tokio::test]
async fn a_host_that_is_deleted_in_the_foreground_finishes_its_install() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    let (hetzner, secret) = (sandbox.hetzner(), format!("{HOST}-rescue-{SERVER}"));
    hetzner.change(SERVER, ServerSpec::install_hangs);
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    sandbox.wait_until("it installs", |_| !hetzner.server(SERVER).installs.is_empty()).await?;

    sandbox.kubectl(&["delete", "hbmh", HOST, "--cascade=foreground", "--wait=false"]).await?;
    let is_collected = |it: &Object| it.is_deleting() || !it.exists();
    sandbox.wait_for(Kind::Secret, &secret, "is collected", is_collected).await?;
    sandbox.operator().restart()?;
    hetzner.release_install(SERVER);
    scene::provisioned(&sandbox, MACHINE).await?;
    assert!(!sandbox.get(Kind::Secret, &secret).await?.exists());

    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Host, HOST).await?;
    sandbox.wait_until_gone(Kind::Secret, &secret).await?;
    let server = hetzner.server(SERVER);
    assert_eq!((server.installs.len(), server.resets.len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn force_deleting_a_host_also_deletes_its_rescue_secret() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.operator().kill();
    sandbox.patch(Kind::Host, HOST, json!({"metadata": {"finalizers": null}})).await?;
    sandbox.delete(Kind::Host, HOST).await?;
    sandbox.operator().restart()?;
    sandbox.wait_until_gone(Kind::Secret, &format!("{HOST}-rescue-{SERVER}")).await
}

#[tokio::test]
async fn a_refused_save_raises_one_event_and_resets_nothing() -> Result<()> {
    let sandbox = scene::with_cluster(builder().operator_stopped()).await?;
    let name = sandbox.namespace();
    let hosts = json!({
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"],
        "resources": ["hetznerbaremetalhosts/status"],
    });
    let policy = json!({
        "matchConstraints": {
            "resourceRules": [hosts],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        },
        "validations": [{"expression": "false", "message": "not today", "reason": "Forbidden"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    let [policy, binding] =
        [policy, binding].map(|spec| json!({"metadata": {"name": name}, "spec": spec}));
    let policies = Api::<ValidatingAdmissionPolicy>::all(sandbox.client().clone());
    let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(sandbox.client().clone());
    policies.create(&PostParams::default(), &from_value(policy)?).await?;
    bindings.create(&PostParams::default(), &from_value(binding)?).await?;
    sandbox.create_host(HOST, SERVER).await?;
    eventually("the policy is in force", async || {
        Ok(sandbox.patch_status(Kind::Host, HOST, json!({})).await.err())
    })
    .await?;

    sandbox.operator().restart()?;
    let failures = || sandbox.operator().log().matches("cannot save").count();
    sandbox.wait_until("the save has failed thrice", |_| failures() >= 3).await?;
    assert_eq!(warnings(&sandbox, Kind::Host, HOST).await?, ["SaveRefused"]);
    assert!(sandbox.events(Kind::Host, HOST).await?[0].message.contains("not today"));
    assert_eq!(sandbox.hetzner().server(SERVER).resets, []);

    bindings.delete(name, &DeleteParams::default()).await?;
    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "HintsMissing").await.map(drop)
}

#[tokio::test]
async fn a_crd_that_lacks_a_status_field_is_reported_and_resets_nothing() -> Result<()> {
    let control_plane = ControlPlane::start().await?;
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/rescueBoot";
    let patch = json!([{"op": "remove", "path": path}]).to_string();
    let crd = "crd/hetznerbaremetalhosts.infrastructure.cluster.x-k8s.io";
    control_plane.kubectl(["patch", crd, "--type=json", "--patch", &patch]).await?;
    let sandbox = scene::with_cluster(builder().control_plane(control_plane)).await?;
    sandbox.create_host(HOST, SERVER).await?;

    let refusal = async || {
        let events = sandbox.events(Kind::Host, HOST).await?;
        Ok(events.into_iter().find(|event| event.reason == "SaveRefused"))
    };
    let refusal = sandbox.wait("the save is refused", refusal).await?;
    let advice = r#"unknown field "status.rescueBoot". Apply the CRDs"#;
    assert!(refusal.message.contains(advice), "{}", refusal.message);
    assert!(!sandbox.operator().log().contains("serverID"), "the object is quoted");
    assert_eq!(sandbox.hetzner().server(SERVER).resets, []);
    Ok(())
}
