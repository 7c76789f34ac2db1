//! Measures the takeover of a fleet from CAPH and, with `CAPH_BIN`, CAPH on the same objects.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::{Kind, Object, Sandbox};
use tokio::time::{sleep, timeout};

use super::caph::{self, Caph};
use super::caph_fleet::{self, CLUSTERS, HOSTS, RUNNING};
use super::figure::Figure;
use super::process::Process;
use super::usage::Usage;

/// A provider has settled once it has written nothing for this long.
const QUIET: Duration = Duration::from_secs(15);
/// A slow list lets the hosts that wait for it pile up in memory.
const TIME_TO_LIST_SERVERS: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_mins(15);

/// What one provider needs for the fleet.
struct Costs {
    first_peak: f64,
    first_writes: f64,
    restart_peak: f64,
    restart_writes: f64,
    idle: Usage,
}

pub(super) async fn measure(operator: &Path) -> Result<Vec<Figure>> {
    let caph_folder = caph::folder()?;
    let sandbox = super::builder(operator).await?.flag("--inspect=annotated");
    let sandbox = sandbox.operator_stopped().start().await?;
    sandbox.stop_controllers();
    let _workload = caph_fleet::create(&sandbox).await?;
    let theirs = match caph_folder {
        Some(folder) => Some(under_caph(&sandbox, &folder).await?),
        None => None,
    };
    let ours = under_ironherd(&sandbox).await?;

    // The limits in MiB stand in for the ratios where CAPH does not run.
    let mut figures =
        ours.figures("ironherd", [Some(51), Some(4_000), Some(42), Some(0), Some(0), None]);
    if let Some(theirs) = theirs {
        figures.extend(theirs.figures("CAPH", [None; 6]));
        let ratio = |name, of: fn(&Costs) -> f64| {
            Figure::new(format!("ironherd over CAPH: {name}"), of(&ours) / of(&theirs))
        };
        figures.extend([
            ratio("peak memory at the first start", |it| it.first_peak).at_most(0.5),
            ratio("peak memory after a restart", |it| it.restart_peak).at_most(0.4),
            ratio("idle CPU, in percent", |it| it.idle.cpu_seconds).times(100).at_most(1.5),
        ]);
    }
    Ok(figures)
}

async fn under_caph(sandbox: &Sandbox, folder: &Path) -> Result<Costs> {
    let mut caph = Caph::install(sandbox, folder).await?;
    let is_done = async || {
        let has_seen_node = |it: &Object| !it.text("/spec/status/nodeBootID").is_empty();
        require(sandbox, Kind::Host, RUNNING, "have seen their Node", has_seen_node).await?;
        require_connected(sandbox).await
    };
    let costs = Costs::of(sandbox, async || caph.restart().await, is_done).await;
    let costs = costs.with_context(|| caph.log_tail())?;
    caph.uninstall().await?;
    Ok(costs)
}

async fn under_ironherd(sandbox: &Sandbox) -> Result<Costs> {
    let restart = async || {
        let list = sandbox.hetzner().hold_next("GET", "/server");
        sandbox.operator().restart()?;
        timeout(TIMEOUT, list.reached()).await.context("the servers are not listed")?;
        sleep(TIME_TO_LIST_SERVERS).await;
        Process::operator(sandbox)
    };
    let is_done = async || {
        let is_ready = |it: &Object| it.condition("Ready").is_true();
        let is_provisioned = |it: &Object| it.state() == "provisioned";
        require(sandbox, Kind::Host, HOSTS, "are ready", is_ready).await?;
        require(sandbox, Kind::Host, RUNNING, "are provisioned", is_provisioned).await?;
        require(sandbox, Kind::BareMetalMachine, RUNNING, "are ready", is_ready).await?;
        require_connected(sandbox).await
    };
    let costs = Costs::of(sandbox, restart, is_done).await?;
    let calls = sandbox.hetzner().calls();
    ensure!(calls.iter().all(|call| call.method == "GET"), "a server was disturbed");
    Ok(costs)
}

impl Costs {
    /// Starts a provider twice. `is_done` must fail unless the first start has done all its work.
    async fn of(
        sandbox: &Sandbox,
        mut restart: impl AsyncFnMut() -> Result<Process>,
        is_done: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<Self> {
        let earlier = writes(sandbox)?;
        let provider = restart().await?;
        let settled = settle(sandbox).await?;
        is_done().await?;
        let first_peak = provider.peak_mebibytes()?;

        let provider = restart().await?;
        let idle = Usage::while_idle(sandbox, provider).await?;
        Ok(Self {
            first_peak,
            first_writes: (settled - earlier) as f64,
            restart_peak: provider.peak_mebibytes()?,
            restart_writes: (writes(sandbox)? - settled) as f64,
            idle,
        })
    }

    fn figures(&self, provider: &str, limits: [Option<u32>; 6]) -> Vec<Figure> {
        let values = [
            ("peak memory at the first start, MiB", self.first_peak),
            ("Kubernetes writes at the first start", self.first_writes),
            ("peak memory after a restart, MiB", self.restart_peak),
            ("Kubernetes writes after a restart", self.restart_writes),
            (
                "idle requests in 3 minutes",
                self.idle.reads + self.idle.writes + self.idle.robot_calls,
            ),
            ("idle CPU-seconds a minute", self.idle.cpu_seconds_a_minute()),
        ];
        let figures =
            values.map(|(name, it)| Figure::new(format!("CAPH's fleet, {provider}: {name}"), it));
        figures
            .into_iter()
            .zip(limits)
            .map(|(figure, limit)| figure.at_most_if_any(limit))
            .collect()
    }
}

fn writes(sandbox: &Sandbox) -> Result<usize> {
    Ok(sandbox.control_plane().operator_requests()?.iter().filter(|it| it.is_write()).count())
}

/// Waits until the provider has stopped writing, and returns the total of writes.
async fn settle(sandbox: &Sandbox) -> Result<usize> {
    let (began, mut total) = (Instant::now(), None);
    loop {
        sleep(QUIET).await;
        let now = writes(sandbox)?;
        if total.replace(now) == Some(now) {
            return Ok(now);
        }
        ensure!(began.elapsed() < TIMEOUT, "the fleet does not settle");
    }
}

async fn require_connected(sandbox: &Sandbox) -> Result<()> {
    let is_connected = |it: &Object| it.condition("TargetClusterSecretReady").is_true();
    require(sandbox, Kind::HetznerCluster, CLUSTERS, "reach their workload", is_connected).await
}

async fn require(
    sandbox: &Sandbox,
    kind: Kind,
    wanted: u32,
    what: &str,
    holds: fn(&Object) -> bool,
) -> Result<()> {
    let count = sandbox.list(kind).await?.iter().filter(|it| holds(it)).count();
    ensure!(count == wanted as usize, "{count} objects of kind {kind} {what}, not {wanted}");
    Ok(())
}
