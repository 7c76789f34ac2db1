//! The operator's resource use with a huge object, a flood of admission reviews, or too few file
//! descriptors.

use std::fs;
use std::process::Stdio;

use anyhow::Result;
use axum::body::Bytes;
use futures::future::{join_all, try_join_all};
use ironherd_sim::sandbox::{Kind, Sandbox, eventually, free_address};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::admission::serve_webhook;
use crate::failover::allow_lease;
use crate::scene::{CLUSTER, HOST, SERVER, builder};

/// The memory request of the operator's Pod in `deploy/operator.yaml`.
const MAX_MEBIBYTES: f64 = 128.0;

fn junk(objects: usize) -> String {
    format!(r#"{{"junk":[{}]}}"#, vec![r#"{"a":1}"#; objects].join(","))
}

fn assert_low_peak_memory(sandbox: &Sandbox) -> Result<()> {
    let peak = sandbox.operator().peak_mebibytes()?;
    println!("the operator's peak is {peak:.0} MiB");
    assert!(peak < MAX_MEBIBYTES, "{peak} MiB");
    Ok(())
}

/// Runs kubectl, and repeats it after a timeout. The API server needs seconds of CPU time to write
/// the huge host, and on a busy machine it gives up first.
async fn write_huge(sandbox: &Sandbox, args: &[&str]) -> Result<()> {
    const RETRIES: usize = 5;
    for _ in 0..RETRIES {
        match sandbox.kubectl(args).await {
            Err(error) if error.to_string().contains("(Timeout)") => {}
            result => return result.map(drop),
        }
    }
    sandbox.kubectl(args).await.map(drop)
}

/// The test handles the huge host only as text, which keeps the test's own memory use low.
#[tokio::test]
async fn a_huge_host_takes_little_memory_keeps_its_content_and_can_be_deleted() -> Result<()> {
    let sandbox = builder().start().await?;
    sandbox.stop_controllers();
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "NoCluster").await?;
    let row_is = async |what: &str, holds: fn(&str) -> bool| {
        let row = ["get", "hbmh", HOST, "--ignore-not-found"];
        eventually(what, async || Ok(holds(&sandbox.kubectl(&row).await?).then_some(()))).await
    };

    let (file, junk) = (sandbox.operator().temp_dir().join("patch.json"), junk(170_000));
    fs::write(&file, format!(r#"{{"spec": {{"status": {junk}}}}}"#))?;
    let file = format!("--patch-file={}", file.display());
    write_huge(&sandbox, &["patch", "hbmh", HOST, "--type=merge", &file]).await?;
    row_is("it says why", |row| row.contains("TooLarge")).await?;
    assert_low_peak_memory(&sandbox)?;

    sandbox.operator().restart()?;
    sandbox.add_server(SERVER)?;
    sandbox.create_cluster(CLUSTER).await?;
    // "twin" sorts after `HOST`, so it is the duplicate even if both were created in the same
    // second.
    sandbox.create_host("twin", SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, "twin", "Ready", "DuplicateServerID").await?;
    let fields = "-o=jsonpath={.metadata.annotations}{.spec.status}";
    assert!(sandbox.kubectl(&["get", "hbmh", HOST, fields]).await? == junk);
    assert!(sandbox.hetzner().server(SERVER).resets.is_empty());

    write_huge(&sandbox, &["delete", "hbmh", HOST, "--wait=false", "--ignore-not-found"]).await?;
    row_is("it is gone", str::is_empty).await?;
    assert_low_peak_memory(&sandbox)
}

#[tokio::test]
async fn a_huge_review_and_many_large_ones_at_once_take_little_memory() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let (address, certificate) = serve_webhook(&sandbox).await?;
    let trusted = reqwest::Certificate::from_pem(certificate.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build()?;
    let host = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "HetznerBareMetalHost",
        "metadata": {"name": HOST}, "spec": {"serverID": SERVER, "status": "JUNK"},
    });
    let send =
        |review: Bytes| client.post(format!("https://{address}/validate")).body(review).send();

    let review = json!({"request": {"uid": "1", "object": host}}).to_string();
    let reply = send(review.replace(r#""JUNK""#, &junk(1_000_000)).into()).await?.text().await?;
    assert!(reply.contains("spec.status is too large"), "{reply}");

    let review = json!({"request": {"uid": "1", "padding": " ".repeat(8_000_000)}});
    let review = Bytes::from(review.to_string());
    // On a slow machine, some of these requests time out.
    let replies = join_all((0..24).map(|_| send(review.clone()))).await;
    assert!(replies.iter().flatten().any(|reply| reply.status().is_success()));
    assert_low_peak_memory(&sandbox)
}

#[tokio::test]
async fn running_out_of_file_descriptors_is_logged_and_the_lease_is_kept() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let (probes, metrics) = (free_address()?, free_address()?);
    let log = sandbox.operator().temp_dir().join("log");
    let mut operator = Command::new("/bin/sh");
    operator.args(["-c", r#"ulimit -Sn 20 && ulimit -Hn 64 && exec "$0" "$@""#]);
    operator.args([env!("CARGO_BIN_EXE_ironherd"), "--skip-webhooks"]);
    operator.args(["--robot-url=http://127.0.0.1:1", "--hcloud-url=http://127.0.0.1:1"]);
    operator.args([
        allow_lease(&sandbox).await?,
        format!("--namespace={}", sandbox.namespace()),
        format!("--health-probe-bind-address={probes}"),
        format!("--metrics-bind-address={metrics}"),
    ]);
    operator.env_clear().env("PATH", std::env::var("PATH")?);
    operator.env("KUBECONFIG", sandbox.control_plane().operator_kubeconfig());
    operator.stdin(Stdio::null()).stdout(fs::File::create(&log)?);
    let _operator = operator.kill_on_drop(true).spawn()?;
    let logs = async |text: &str| {
        eventually(text, async || Ok(fs::read_to_string(&log)?.contains(text).then_some(()))).await
    };
    logs(r#""started""#).await?;

    let addresses = [probes, metrics].repeat(30);
    let _silent = try_join_all(addresses.into_iter().map(TcpStream::connect)).await?;
    logs(r#"running out of open files; raise their hard limit","limit":64"#).await?;
    let renewed = async || {
        sandbox.kubectl(&["get", "leases", "-o=jsonpath={.items[*].spec.renewTime}"]).await
    };
    let before = renewed().await?;
    eventually("it renews", async || Ok((renewed().await? != before).then_some(()))).await
}
