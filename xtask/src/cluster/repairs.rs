//! Injects faults on a worker, and checks the remediation.

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::census::{Census, Work};
use super::checks;
use super::datacenter::RunningNode;
use super::kubectl::{name, text};
use super::workload::{HOSTS, Workload, host_name};

pub(super) async fn heal_killed_kubelet(cluster: &Workload<'_>) -> Result<()> {
    let before = Census::take(cluster).await?;
    let (victim, _) = dedicated_worker(cluster).await?;
    // Mask the unit until the next boot, or systemd would restart the kubelet.
    let kill = "systemctl mask --runtime kubelet; systemctl kill --signal=KILL kubelet";
    cluster.datacenter.run(victim.number, kill).await?;
    cluster.progress.say(format!("server {}: its kubelet is killed", victim.number));

    let is_rebooted = async || {
        let boot_id = cluster.stage.hetzner.server(victim.number).boot_id;
        ensure!(boot_id.is_some_and(|it| it != victim.boot_id), "it has not rebooted yet");
        Ok(())
    };
    cluster.progress.until("ironherd has rebooted that server", is_rebooted).await?;
    cluster.prove_available().await?;
    let is_withdrawn = async || {
        let requests = cluster.outside.list("hetznerbaremetalremediations").await?;
        ensure!(requests.is_empty(), "it exists");
        Ok(())
    };
    cluster.progress.until("the request for a repair is withdrawn", is_withdrawn).await?;

    let after = Census::take(cluster).await?;
    ensure!(after.machines == before.machines, "a Machine was replaced");
    after.ensure_changes(&before, &[(victim.number, Work { reboots: 1, installs: 0 })])
}

pub(super) async fn retire_failing_host(cluster: &Workload<'_>) -> Result<()> {
    let before = Census::take(cluster).await?;
    let (victim, node) = dedicated_worker(cluster).await?;
    let spare = before.spare(cluster.datacenter.dedicated).context("no spare")?;
    // Set the condition as node-problem-detector would. A reboot does not clear it.
    let since = cluster.datacenter.run(victim.number, "date --utc +%FT%TZ").await?;
    let condition = json!({
        "type": "DisksFailure", "status": "True", "reason": "SmartHealthFailed",
        "lastTransitionTime": since.trim(),
    });
    let patch = json!({"status": {"conditions": [condition]}}).to_string();
    cluster
        .inside
        .run(&["patch", "node", &node, "--subresource=status", "--patch", &patch])
        .await?;
    cluster.progress.say(format!("server {}: its Node reports DisksFailure", victim.number));

    let is_retired = async || {
        let host = cluster.outside.get(HOSTS, &host_name(victim.number)).await?;
        let state = text(&host, "/status/provisioningState");
        ensure!(state == "retired", "it is {state}");
        let status = host["status"].to_string();
        ensure!(status.contains("DisksFailure"), "it does not say why: {status}");
        Ok(())
    };
    cluster.progress.until("that host is retired", is_retired).await?;
    cluster.prove_available().await?;

    // The failing server has two remediation reboots and one into the rescue system. The spare has
    // one, into its installed system.
    let expected = [
        (victim.number, Work { reboots: 2 + 1, installs: 0 }),
        (spare, Work { reboots: 1, installs: 1 }),
    ];
    Census::take(cluster).await?.ensure_changes(&before, &expected)?;
    cluster.progress.say(format!("the spare server {spare} has taken over"));
    Ok(())
}

/// A worker on a dedicated server, and the name of its Node.
async fn dedicated_worker(cluster: &Workload<'_>) -> Result<(RunningNode, String)> {
    let nodes = cluster.inside.list("nodes").await?;
    for real in cluster.datacenter.running().await {
        let node = checks::node_of(&real, &nodes)?;
        if !checks::is_control_plane(node) && cluster.datacenter.dedicated.contains(&real.number) {
            return Ok((real, name(node).into()));
        }
    }
    bail!("the cluster has no dedicated worker")
}
