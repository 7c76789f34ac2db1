//! The operator as a process: start-up, probes, watch filters, and leader election.

use std::process::{Command, Stdio};

use anyhow::Result;
use ironherd_api::names::{annotation, label};
use ironherd_sim::sandbox::{ControlPlane, Kind, eventually};
use serde_json::{Value, json};

use crate::failover::allow_lease;
use crate::scene::{self, HOST, SERVER, builder};

#[tokio::test]
async fn the_operator_becomes_ready_and_logs_json() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.operator().wait_until_ready().await?;
    let log = sandbox.operator().log();
    let lines: Vec<Value> = log.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    assert!(
        lines.iter().any(|line| line["span"]["name"] == "object" && line["span"]["object"] == HOST)
    );
    Ok(())
}

#[tokio::test]
async fn the_operator_does_not_start_without_ssh() -> Result<()> {
    let control_plane = ControlPlane::shared().await?;
    let mut operator = Command::new(env!("CARGO_BIN_EXE_ironherd"));
    operator
        .env_clear()
        .env("PATH", "/nonexistent")
        .arg("--kubeconfig")
        .arg(control_plane.kubeconfig());
    let ended = operator.args(["--robot-url=http://127.0.0.1:1", "--namespace=none"]).output()?;
    assert!(!ended.status.success());
    assert!(String::from_utf8(ended.stderr)?.contains("cannot run ssh"));
    Ok(())
}

#[tokio::test]
async fn the_operator_waits_for_caphs_lease_and_exits_on_losing_it() -> Result<()> {
    const LEASE: &str = "hetzner.cluster.x-k8s.io";
    let sandbox = builder().flag("--leader-elect=true").operator_stopped();
    let sandbox =
        scene::with_cluster(sandbox.flag("--leader-elect-namespace=ironherd-system")).await?;
    let hand_to = async |holder: &str| {
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 3600});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"namespace": "ironherd-system", "name": LEASE}, "spec": spec});
        let file = sandbox.operator().temp_dir().join("lease.json");
        std::fs::write(&file, lease.to_string())?;
        let apply = ["apply", "--server-side", "--force-conflicts", "-f", file.to_str().unwrap()];
        sandbox.control_plane().kubectl(apply).await
    };
    hand_to("caph").await?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.operator().restart()?;
    let looked_twice = |_: &_| {
        let requests = sandbox.control_plane().operator_requests().unwrap_or_default();
        requests.iter().filter(|it| it.namespace == "ironherd-system" && it.name == LEASE).count()
            >= 2
    };
    sandbox.wait_until("it has looked at the Lease twice", looked_twice).await?;
    assert_eq!(sandbox.get(Kind::Host, HOST).await?["status"], Value::Null);

    hand_to("").await?;
    sandbox.wait_for_state(HOST, "invalid").await?;

    hand_to("caph").await?;
    eventually("it stops", async || Ok(sandbox.operator().ensure_not_crashed().err())).await?;
    assert!(sandbox.operator().log().contains("is lost"));
    Ok(())
}

#[tokio::test]
async fn a_filtered_host_and_a_skipped_namespace_are_left_alone() -> Result<()> {
    let sandbox = builder().flag("--watch-filter=blue").operator_stopped().start().await?;
    let skip = async |value: &str| {
        let annotation = format!("{}={value}", annotation::SKIP_NAMESPACE);
        let namespace = sandbox.namespace();
        sandbox.kubectl(&["annotate", "--overwrite", "namespace", namespace, &annotation]).await
    };
    skip("true").await?;
    let blue = json!({"metadata": {"labels": {label::WATCH_FILTER: "blue"}}});
    sandbox.create_host("blue", 1).with(blue).await?;
    let plain = sandbox.create_host("plain", 2).await?;
    scene::restart(&sandbox, 2, 0).await?;
    assert_eq!(sandbox.get(Kind::Host, "blue").await?["status"], Value::Null);

    skip("false").await?;
    sandbox.wait_for_reason(Kind::Host, "blue", "Ready", "NoCluster").await?;
    assert_eq!(sandbox.get(Kind::Host, "plain").await?, plain);
    Ok(())
}

#[tokio::test]
async fn the_operator_is_healthy_and_releases_the_lease_on_sigterm() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let lease = allow_lease(&sandbox).await?;
    let probes = ironherd_sim::sandbox::free_address()?;
    let mut operator = tokio::process::Command::new(env!("CARGO_BIN_EXE_ironherd"));
    operator.env_clear().env("PATH", std::env::var("PATH")?);
    operator.env("KUBECONFIG", sandbox.control_plane().operator_kubeconfig());
    operator.args(["--robot-url=http://127.0.0.1:1", "--hcloud-url=http://127.0.0.1:1", &lease]);
    operator.args([
        "--skip-webhooks",
        "--metrics-bind-address=0",
        "--namespace",
        sandbox.namespace(),
    ]);
    operator.arg(format!("--health-probe-bind-address={probes}"));
    let mut operator = operator.stdout(Stdio::null()).kill_on_drop(true).spawn()?;
    let holder = async || {
        sandbox.kubectl(&["get", "leases", "-o=jsonpath={.items[*].spec.holderIdentity}"]).await
    };
    eventually("it leads", async || Ok((!holder().await?.is_empty()).then_some(()))).await?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    client.get(format!("http://{probes}/healthz")).send().await?.error_for_status()?;

    let id = operator.id().unwrap().to_string();
    assert!(Command::new("sh").args(["-c", r#"kill -s TERM "$0""#, &id]).status()?.success());
    assert!(eventually("it ends", async || Ok(operator.try_wait()?)).await?.success());
    assert_eq!(holder().await?, "");
    Ok(())
}
