//! Measures the cost of a large idle fleet. The operator sets up one host; the rest are copies.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use ironherd_api::names::annotation::HOST;
use ironherd_sim::hetzner::{ServerSpec, Timing};
use ironherd_sim::sandbox::{Kind, Object, ROBOT_USER, Sandbox};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::figure::{Figure, MIB};
use super::process::Process;
use super::usage::Usage;
use super::{rollout, sandbox};

const TIMEOUT: Duration = Duration::from_mins(10);
pub(super) const AT_ONCE: usize = 16;
/// Each scrape of the metrics costs the operator CPU time in proportion to the fleet.
const SCRAPE_INTERVAL: Duration = Duration::from_secs(1);

/// Conditions that give a Machine about the size that it has under Cluster API.
const MACHINE_CONDITIONS: [&str; 10] = [
    "Available",
    "Ready",
    "UpToDate",
    "BootstrapConfigReady",
    "InfrastructureReady",
    "NodeHealthy",
    "NodeReady",
    "HealthCheckSucceeded",
    "Paused",
    "Deleting",
];

pub(super) fn status_of_running_machine(node: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    let condition = |it| json!({"type": it, "status": "True", "reason": it, "message": "", "lastTransitionTime": time});
    json!({"nodeRef": {"name": node}, "conditions": MACHINE_CONDITIONS.map(condition)})
}

pub(super) async fn running(operator: &Path) -> Result<Vec<Figure>> {
    let mut fleet = Fleet::begin(operator, true).await?;
    fleet.grow_to(1_000).await?;
    let calls = fleet.sandbox.hetzner().calls().len();
    fleet.start().await?;
    let idle = fleet.idle().await?;
    let calls = fleet.sandbox.hetzner().calls().len() - calls;
    let (memory, cpu) = (fleet.sandbox.operator().peak_mebibytes()?, idle.cpu_seconds_a_minute());
    Ok(vec![
        Figure::new("1,000 provisioned hosts: peak memory, MiB", memory).at_most(40),
        Figure::new("1,000 provisioned hosts: idle CPU-seconds a minute", cpu).at_most(0.3),
        Figure::new("1,000 provisioned hosts: Robot calls to start up", calls as f64).at_most(10),
    ])
}

pub(super) async fn free(operator: &Path) -> Result<Vec<Figure>> {
    let mut fleet = Fleet::begin(operator, false).await?;
    fleet.grow_to(1_000).await?;
    fleet.start().await?;
    let idle = fleet.idle().await?;
    Ok(vec![
        Figure::new("1,000 free hosts: idle reads in 3 minutes", idle.reads).at_most(0),
        Figure::new("1,000 free hosts: idle writes in 3 minutes", idle.writes).at_most(0),
    ])
}

pub(super) async fn growth(operator: &Path) -> Result<Vec<Figure>> {
    let (mut fleet, mut costs) = (Fleet::begin(operator, true).await?, Vec::new());
    for size in [1_000, 10_000] {
        fleet.grow_to(size).await?;
        let seconds = fleet.start().await?;
        let operator = Process::operator(&fleet.sandbox)?;
        costs.push([seconds, operator.cpu_seconds()?, operator.peak_mebibytes()?]);
    }
    // The time to start has no target, since most of it is the API server's.
    let rows = [
        ("Start-up in s", None),
        ("CPU-seconds to start", Some(11)),
        ("Peak memory in MiB", Some(10)),
    ];
    let figures = |(index, (name, limit)): (usize, (&str, Option<u32>))| {
        let (small, large) = (costs[0][index], costs[1][index]);
        let ratio = Figure::new(format!("{name}, the ratio"), large / small);
        [
            Figure::new(format!("{name}, 1,000 provisioned hosts"), small),
            Figure::new(format!("{name}, 10,000"), large),
            ratio.at_most_if_any(limit),
        ]
    };
    Ok(rows.into_iter().enumerate().flat_map(figures).collect())
}

pub(super) async fn beside_secrets(operator: &Path) -> Result<Vec<Figure>> {
    const COUNT: u32 = 5_000;
    const METADATA_BYTES: u32 = 1_000;
    let fleet = Fleet::begin(operator, true).await?;
    let lists = || {
        let mut requests = fleet.sandbox.control_plane().operator_requests()?;
        requests.retain(|it| it.resource == "secrets" && it.verb == "list" && it.code == 200);
        anyhow::Ok(requests.len())
    };
    let peak = async || {
        let earlier = lists()?;
        fleet.start().await?;
        // The operator starts reconciling before it has listed the Secrets, so wait for the list.
        sleep(Duration::from_secs(20)).await;
        ensure!(lists()? > earlier, "the operator has not listed the Secrets");
        fleet.sandbox.operator().peak_mebibytes()
    };
    let before = peak().await?;
    let secret = json!({"stringData": {"value": "x".repeat(50_000)}});
    let create = async |number| {
        fleet
            .sandbox
            .apply(Kind::Secret, &format!("other-{number}"), secret.clone())
            .await
            .map(drop)
    };
    stream::iter(0..COUNT).map(create).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    let added = Figure::new("5,000 unrelated Secrets of 50 kB add, MiB", peak().await? - before);
    Ok(vec![added.at_most((f64::from(COUNT * METADATA_BYTES) / MIB).floor())])
}

struct Fleet {
    sandbox: Sandbox,
    /// The objects of server 1, which are copied. Owners come before the objects that they own.
    originals: Vec<(Kind, Object)>,
    size: u32,
    is_running: bool,
}

impl Fleet {
    async fn begin(operator: &Path, is_running: bool) -> Result<Self> {
        let sandbox = sandbox(operator, Timing::default()).await?;
        rollout::inspect(&sandbox, 1).await?;
        let mut names = vec![(Kind::Secret, "h-1-rescue-1")];
        if is_running {
            rollout::provision(&sandbox, 1).await?;
            let machines = [(Kind::Machine, "m-1"), (Kind::BareMetalMachine, "m-1")];
            names = [(Kind::Secret, "m-1-bootstrap")].into_iter().chain(machines).collect();
        }
        sandbox.stop_controllers();
        if is_running {
            sandbox.patch_status(Kind::Machine, "m-1", status_of_running_machine("m-1")).await?;
        }
        let mut originals = Vec::new();
        for (kind, name) in names.into_iter().chain([(Kind::Host, "h-1")]) {
            originals.push((kind, sandbox.get(kind, name).await?));
        }
        Ok(Self { sandbox, originals, size: 1, is_running })
    }

    async fn grow_to(&mut self, size: u32) -> Result<()> {
        self.sandbox.operator().kill();
        let copies = stream::iter(self.size + 1..=size).map(|number| self.copy(number));
        copies.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        self.size = size;
        Ok(())
    }

    async fn copy(&self, number: u32) -> Result<()> {
        let name = format!("bm-m-{number}");
        self.sandbox.hetzner().register(ROBOT_USER, ServerSpec::new(number).name(&name))?;
        let mut new_uids = Vec::<(&str, String)>::new();
        for (kind, original) in &self.originals {
            let mut text = original.to_string();
            for stem in ["\"m-", "-m-", "\"h-", "/h-", "rescue-", "//bm-", r#"serverID\":"#] {
                text = text.replace(&format!("{stem}1"), &format!("{stem}{number}"));
            }
            text = new_uids.iter().fold(text, |text, (old, new)| text.replace(old, new));
            let mut copy: Value = serde_json::from_str(&text)?;
            if *kind == Kind::Host {
                copy["spec"]["serverID"] = number.into();
            } else if *kind == Kind::BareMetalMachine {
                ensure!(
                    copy["metadata"]["annotations"][HOST]
                        != original["metadata"]["annotations"][HOST]
                );
            }
            let stored = self.store(*kind, copy).await?;
            new_uids.push((original.text("/metadata/uid"), stored.text("/metadata/uid").into()));
        }
        Ok(())
    }

    async fn store(&self, kind: Kind, mut copy: Value) -> Result<Object> {
        for field in ["uid", "resourceVersion", "creationTimestamp", "generation"] {
            copy["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
        }
        let mut status = copy.as_object_mut().and_then(|copy| copy.remove("status"));
        let conditions = status.as_mut().and_then(|it| it["conditions"].as_array_mut());
        conditions.into_iter().flatten().for_each(|it| it["observedGeneration"] = 1.into());
        let name = copy["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let stored = self.sandbox.apply(kind, &name, copy).await?;
        match status {
            Some(status) => self.sandbox.patch_status(kind, &name, status).await,
            None => Ok(stored),
        }
    }

    /// Restarts the operator, and returns the seconds until it has reconciled all hosts and
    /// machines.
    async fn start(&self) -> Result<f64> {
        let began = Instant::now();
        self.sandbox.operator().restart()?;
        let state = if self.is_running { "provisioned" } else { "available" };
        let reconciled =
            |kind| format!(r#"ironherd_reconciles_total{{kind="{kind}",result="success"}}"#);
        let wanted = [
            (format!(r#"ironherd_hosts{{state="{state}"}}"#), self.size),
            (reconciled(Kind::Host), self.size),
            (reconciled(Kind::BareMetalMachine), if self.is_running { self.size } else { 0 }),
        ];
        loop {
            let metrics = self.sandbox.operator().metrics().await?;
            let value = |series: &str| {
                let mut values = metrics.lines().filter_map(|line| line.strip_prefix(series));
                values.find_map(|value| value.trim().parse().ok()).unwrap_or(0_u32)
            };
            if wanted.iter().all(|(series, count)| value(series) >= *count) {
                return Ok(began.elapsed().as_secs_f64());
            }
            ensure!(began.elapsed() < TIMEOUT, "the fleet has not settled:\n{metrics}");
            sleep(SCRAPE_INTERVAL).await;
        }
    }

    async fn idle(&self) -> Result<Usage> {
        Usage::while_idle(&self.sandbox, Process::operator(&self.sandbox)?).await
    }
}
