//! The scenarios: the cluster that each creates, and the checks that it runs.

use std::future;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::management::Management;
use super::progress::Progress;
use super::stage::Stage;
use super::template::Change;
use super::workload::{Plan, Workload};
use super::{census, private, repairs};

/// The smallest pool in which the templates' threshold of 40% allows a repair.
const WORKERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    /// Four dedicated servers. A reboot heals a killed kubelet
    BaremetalOnly,
    /// Dedicated and cloud servers, with the cloud controller manager. Failing disks retire a host
    Mixed,
    /// Cloud servers alone, with a control plane that grows to three
    Cloud,
    /// Two dedicated servers on a vSwitch
    Private,
    /// Cloud servers behind a firewall, and a dedicated server on a vSwitch that is coupled to them
    MixedPrivate,
}

impl Scenario {
    /// The named scenarios or the default ones, without duplicates, in declaration order.
    pub(super) fn choose(named: &[Self]) -> Vec<Self> {
        let wanted = if named.is_empty() { &[Self::BaremetalOnly, Self::Mixed] } else { named };
        Self::value_variants().iter().copied().filter(|it| wanted.contains(it)).collect()
    }

    pub(super) fn has_cloud(self) -> bool {
        !matches!(self, Self::BaremetalOnly | Self::Private)
    }

    pub(super) fn plan(self) -> Plan {
        match self {
            Self::BaremetalOnly => Plan {
                name: "baremetal-only",
                flavor: "baremetal-only",
                control_planes: 1,
                workers: WORKERS,
                nodes: 1 + WORKERS,
                dedicated: &[101, 102, 103, 104],
                changes: &[Change::HealthTimeout {
                    condition: "Ready",
                    status: "Unknown",
                    seconds: 10,
                }],
            },
            Self::Mixed => Plan {
                name: "mixed",
                flavor: "hetzner-baremetal-control-planes-remediation",
                control_planes: 1,
                workers: WORKERS,
                nodes: 1 + WORKERS + 1,
                dedicated: &[201, 202, 203, 204, 205],
                changes: &[
                    Change::HealthTimeout { condition: "DisksFailure", status: "True", seconds: 5 },
                    Change::RebootTimeout(25),
                    Change::CloudWorkers(1),
                ],
            },
            Self::Cloud => Plan {
                name: "cloud",
                flavor: "hcloud",
                control_planes: 3,
                workers: 1,
                nodes: 3 + 1,
                dedicated: &[],
                changes: &[],
            },
            Self::Private => Plan {
                name: "private",
                flavor: "baremetal-only-private",
                control_planes: 1,
                workers: 1,
                nodes: 1 + 1,
                dedicated: &[311, 312],
                changes: &[],
            },
            Self::MixedPrivate => Plan {
                name: "mixed-private",
                flavor: "mixed-private",
                control_planes: 1,
                workers: 1,
                nodes: 1 + 1 + 1,
                dedicated: &[421],
                changes: &[],
            },
        }
    }

    /// Runs the scenario, prints the result, and returns whether it passed.
    pub(super) async fn run(
        self,
        stage: &Stage,
        management: &Management,
        progress: Progress,
        keep: bool,
    ) -> bool {
        let progress = progress.of(self.plan().name);
        let outcome = async {
            let cluster = Workload::new(self.plan(), stage, management, progress)?;
            let _endpoint =
                if self.has_cloud() { None } else { Some(cluster.open_endpoint().await?) };
            let story =
                async { handle_failure(&cluster, self.play(&cluster, keep).await, keep).await };
            let outcome = tokio::select! {
                outcome = story => outcome,
                fault = cluster.datacenter.follow() => handle_failure(&cluster, fault, keep).await,
            };
            outcome.and(cluster.datacenter.erase_all().await)
        };
        let outcome = outcome.await;
        match &outcome {
            Ok(()) => progress.say("passed"),
            Err(error) => progress.say(format!("FAILED: {error:#}")),
        }
        outcome.is_ok()
    }

    async fn play(self, cluster: &Workload<'_>, keep: bool) -> Result<()> {
        cluster.create().await?;
        cluster.connect().await?;
        if self.has_cloud() {
            cluster.install_cloud_controller().await?;
        }
        cluster.prove_available().await?;
        census::prove_first_boots(cluster).await?;
        match self {
            Self::BaremetalOnly => repairs::heal_killed_kubelet(cluster).await?,
            Self::Mixed => repairs::retire_failing_host(cluster).await?,
            Self::Cloud => {}
            Self::Private | Self::MixedPrivate => private::prove(cluster).await?,
        }
        if keep {
            return keep_running(cluster).await;
        }
        cluster.prove_deletion().await?;
        let hetzner = &cluster.stage.hetzner;
        ensure!(hetzner.failed_logins() == 0, "a login to Robot has failed");
        ensure!(hetzner.refused_calls().is_empty(), "a quota of Robot was spent");
        Ok(())
    }
}

async fn handle_failure(cluster: &Workload<'_>, outcome: Result<()>, keep: bool) -> Result<()> {
    if let Err(error) = &outcome {
        cluster.save_state().await?;
        if keep {
            cluster.progress.say(format!("FAILED: {error:#}"));
            return keep_running(cluster).await;
        }
    }
    outcome
}

async fn keep_running(cluster: &Workload<'_>) -> Result<()> {
    cluster.progress.say(cluster.stage.access_instructions(cluster.name));
    future::pending().await
}

#[cfg(test)]
mod tests {
    use std::fs;

    use ironherd_sim::sandbox::workspace_root;
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_scenario_that_is_named_twice_runs_once() {
        use Scenario::*;
        assert_eq!(Scenario::choose(&[Cloud, Mixed, Cloud]), [Mixed, Cloud]);
        assert_eq!(Scenario::choose(&[]), [BaremetalOnly, Mixed]);
    }

    #[test]
    fn the_shipped_templates_have_each_value_that_a_scenario_changes() {
        for Plan { flavor, changes, .. } in Scenario::value_variants().iter().map(|it| it.plan()) {
            let file = format!("deploy/templates/cluster-template-{flavor}.yaml");
            let template = fs::read_to_string(workspace_root().join(file)).unwrap();
            let mut objects: Vec<Value> = serde_saphyr::from_multiple(&template).unwrap();
            for change in changes {
                change.apply(&mut objects).unwrap();
            }
        }
    }
}
