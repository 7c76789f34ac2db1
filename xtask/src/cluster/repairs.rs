//! Faults on a worker, and the repairs that must follow.

use anyhow::{Context, Result, bail, ensure};
use ironherd_sim::hetzner::ServerSnapshot;
use serde_json::json;

use super::checks;
use super::datacenter::RunningNode;
use super::kubectl::{name, text};
use super::workload::{HOSTS, Workload, host_name};

pub(super) async fn heal_killed_kubelet(cluster: &Workload<'_>) -> Result<()> {
    let before = Census::take(cluster).await?;
    let (victim, _) = dedicated_worker(cluster).await?;
    // systemd would start it again. The mask lasts until the next boot.
    let kill = "systemctl mask --runtime kubelet; systemctl kill --signal=KILL kubelet";
    cluster.datacenter.run(victim.number, kill).await?;
    cluster.progress.say(format!("server {}: its kubelet is killed", victim.number));

    let is_rebooted = async || {
        let boot_id = cluster.stage.hetzner.server(victim.number).boot_id;
        ensure!(boot_id.is_some_and(|it| it != victim.boot_id), "it is in the same boot");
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
    let spare = before.work.iter().find(|(_, work)| work.installs == 0).context("no spare")?.0;
    // As node-problem-detector does. A reboot does not clear it.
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

    // The victim's last reboot leads into the rescue system, and the spare's only one out of it.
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
        let role = &node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"];
        if role.is_null() && cluster.datacenter.dedicated.contains(&real.number) {
            return Ok((real, name(node).into()));
        }
    }
    bail!("the cluster has no dedicated worker")
}

/// The cluster's Machines, and what has been done to each of its servers so far.
struct Census {
    machines: Vec<String>,
    work: Vec<(u32, Work)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Work {
    reboots: usize,
    installs: usize,
}

impl Census {
    async fn take(cluster: &Workload<'_>) -> Result<Self> {
        let machines = cluster.outside.list("machines").await?;
        let in_cloud =
            cluster.datacenter.project.contents().servers.into_keys().map(|id| id as u32);
        let work = cluster.datacenter.dedicated.iter().copied().chain(in_cloud).map(|number| {
            let ServerSnapshot { resets, ssh_reboots, installs, .. } =
                cluster.stage.hetzner.server(number);
            (number, Work { reboots: resets.len() + ssh_reboots, installs: installs.len() })
        });
        Ok(Self {
            machines: machines.iter().map(|it| name(it).into()).collect(),
            work: work.collect(),
        })
    }

    /// Exactly this was done since `before`, and nothing to any other server.
    fn ensure_changes(&self, before: &Self, expected: &[(u32, Work)]) -> Result<()> {
        let of = |all: &[(u32, Work)], number| all.iter().find(|it| it.0 == number).map(|it| it.1);
        for &(number, now) in &self.work {
            let then =
                of(&before.work, number).with_context(|| format!("server {number} is new"))?;
            let done = Work {
                reboots: now.reboots - then.reboots,
                installs: now.installs - then.installs,
            };
            let expected = of(expected, number).unwrap_or_default();
            ensure!(done == expected, "server {number} has had {done:?} in place of {expected:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reboot_too_many_or_of_a_bystander_is_noticed() {
        let census = |reboots: [usize; 2]| Census {
            machines: Vec::new(),
            work: (1..).zip(reboots.map(|reboots| Work { reboots, installs: 1 })).collect(),
        };
        let expected = [(1, Work { reboots: 1, installs: 0 })];
        let check = |after| census(after).ensure_changes(&census([3, 3]), &expected);
        check([4, 3]).unwrap();
        for wrong in [[3, 3], [5, 3], [4, 4]] {
            assert!(check(wrong).is_err(), "{wrong:?}");
        }
    }
}
