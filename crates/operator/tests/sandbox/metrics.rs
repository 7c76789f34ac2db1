//! The output of `/metrics` after a host has been inspected, provisioned, remediated and retired.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use ironherd_sim::sandbox::{HealthCheck, Kind, ROBOT_USER, eventually, workspace_root};
use serde_json::json;

use crate::scene::{self, CLUSTER, HOST, MACHINE, builder};

/// The names of ironherd's metrics in a text.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("ironherd_")).collect()
}

#[tokio::test]
async fn every_metric_has_its_value_and_the_alerts_and_docs_name_no_other() -> Result<()> {
    let sandbox = scene::with_machine(builder().flag("--settling-time=1s")).await?;
    let nodes = sandbox.start_workload(CLUSTER);
    sandbox.wait_for_condition(Kind::Machine, MACHINE, "NodeReady", true).await?;
    nodes.kill_kubelet(MACHINE)?;
    let check = HealthCheck::new(json!({"timeout": "1h", "onExhaustion": "Retire"}));
    sandbox.create_health_check(CLUSTER, check).await?;
    sandbox.wait_for_state(HOST, "retired").await?;
    // The operator's cache lags a moment behind its own write to the API server.
    let metrics = eventually("the host counts as retired", async || {
        let metrics = sandbox.operator().metrics().await?;
        Ok(metrics.contains(r#"ironherd_hosts{state="retired"} 1"#).then_some(metrics))
    });
    let metrics = metrics.await?;

    let calls = sandbox.hetzner().calls();
    let resets =
        calls.iter().filter(|it| it.method == "POST" && it.path.starts_with("/reset")).count();
    assert!(resets > 0);
    for (series, value) in [
        ("leader", 1),
        (r#"hosts{state="provisioned"}"#, 0),
        (r#"host_step_duration_seconds_count{state="inspecting"}"#, 1),
        (r#"host_step_duration_seconds_count{state="image-installing"}"#, 1),
        (r#"host_step_longest_seconds{state="preparing"}"#, 0),
        (r#"remediations_total{outcome="retired",cause="Ready"}"#, 1),
        (r#"robot_calls_total{call="Reset",result="success"}"#, resets),
        (r#"robot_requests_last_hour{quota="reset-write"}"#, resets),
        (r#"robot_quota_remaining{quota="reset-write"}"#, 50 - resets),
        (r#"robot_quota_limit{quota="reset-write"}"#, 50),
    ] {
        let line = format!("ironherd_{series} {value}");
        assert!(metrics.lines().any(|it| it == line), "{line} is not in {metrics}");
    }
    for private in [ROBOT_USER, HOST, MACHINE, sandbox.namespace()] {
        assert!(!metrics.contains(private), "{private}");
    }

    let read = |path| fs::read_to_string(workspace_root().join(path));
    let (alerts, docs) = (read("deploy/alerts.yaml")?, read("docs/operator.md")?);
    let samples = Vec::from_iter(metrics.lines().filter(|line| !line.starts_with('#'))).join("\n");
    let (alerted, sampled) = (names(&alerts), names(&samples));
    assert!(!alerted.is_empty() && alerted.is_subset(&sampled), "{alerted:?}");
    let is_part = |name: &&str| name.ends_with("_sum") || name.ends_with("_count");
    let shown =
        sampled.into_iter().filter(|it| !is_part(it)).map(|it| it.trim_end_matches("_bucket"));
    assert_eq!(names(&docs), shown.collect());
    Ok(())
}
