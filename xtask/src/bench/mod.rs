//! `cargo xtask bench`: benchmarks the release build in the sandbox. See `docs/performance.md`.

mod caph;
mod caph_fleet;
mod figure;
mod fleet;
mod process;
mod proxy;
mod rollout;
mod takeover;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use ironherd_sim::hetzner::Timing;
use ironherd_sim::sandbox::{Builder, ControlPlane, Kind, Object, ROBOT_USER, Sandbox};
use tokio::time::sleep;

use self::figure::{Figure, MIB};
use crate::command::{build_released_operator, require_ssh};

const CLUSTER: &str = "prod";

#[derive(Args)]
pub(crate) struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Fail if a target is missed
    #[arg(long)]
    check: bool,
    /// Run this operator instead of building one
    #[arg(long, value_name = "FILE")]
    operator: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Binary,
    OneHost,
    FiftyHosts,
    HangingServers,
    Crowd,
    Growth,
    Takeover,
    Running,
    Free,
    Secrets,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    require_ssh()?;
    let operator = options.operator.map_or_else(build_released_operator, Ok)?;
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let (mut missed, mut one_host_seconds) = (0, None);
    for part in parts {
        for figure in part.measure(&operator, &mut one_host_seconds).await? {
            println!("{figure}");
            missed += usize::from(figure.is_missed());
        }
    }
    ensure!(!options.check || missed == 0, "{missed} of the targets are missed");
    Ok(())
}

impl Part {
    /// `one_host_seconds` passes the time of one host on to the part that is compared with it.
    async fn measure(
        self,
        operator: &Path,
        one_host_seconds: &mut Option<f64>,
    ) -> Result<Vec<Figure>> {
        match self {
            Self::Binary => {
                let size = fs::metadata(operator)?.len() as f64 / MIB;
                Ok(vec![Figure::new("Stripped binary, MiB", size).at_most(25)])
            }
            Self::OneHost => {
                let (figures, seconds) = rollout::one_host(operator).await?;
                *one_host_seconds = Some(seconds);
                Ok(figures)
            }
            Self::FiftyHosts => {
                let seconds = match *one_host_seconds {
                    Some(seconds) => seconds,
                    None => rollout::one_host(operator).await?.1,
                };
                rollout::fifty_hosts(operator, seconds).await
            }
            Self::Crowd => rollout::crowd(operator).await,
            Self::Takeover => takeover::measure(operator).await,
            Self::HangingServers => rollout::beside_hanging_servers(operator).await,
            Self::Running => fleet::running(operator).await,
            Self::Free => fleet::free(operator).await,
            Self::Secrets => fleet::beside_secrets(operator).await,
            Self::Growth => fleet::growth(operator).await,
        }
    }
}

/// Prepares an operator with its default intervals, on a control plane of its own.
async fn builder(operator: &Path) -> Result<Builder> {
    Ok(Sandbox::builder(operator)
        .control_plane(ControlPlane::start().await?)
        .patience(Duration::from_mins(30))
        .flag("--poll-interval=2s")
        .flag("--log-level=info"))
}

/// Starts an operator, and creates a cluster. Robot's quotas are raised so that they delay no host.
async fn sandbox(operator: &Path, timing: Timing) -> Result<Sandbox> {
    const CALLS: usize = 10_000;
    const FAMILIES: [&str; 4] = ["server", "reset", "boot", "key"];
    let quotas = FAMILIES.map(|it| format!("{it}-read={CALLS},{it}-write={CALLS}")).join(",");
    let sandbox = builder(operator).await?.timing(timing).flag(format!("--robot-quota={quotas}"));
    let sandbox = sandbox.start().await?;
    for family in FAMILIES {
        for method in ["GET", "POST", "DELETE"] {
            sandbox.hetzner().set_quota(ROBOT_USER, method, family, CALLS);
        }
    }
    sandbox.create_cluster(CLUSTER).await?;
    // Let the cluster settle, so that its writes do not count as a host's.
    sandbox.wait_for(Kind::Cluster, CLUSTER, "is provisioned", Object::is_provisioned).await?;
    sleep(rollout::GRACE_PERIOD).await;
    Ok(sandbox)
}
