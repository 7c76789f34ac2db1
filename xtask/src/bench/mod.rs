//! `cargo xtask bench`: benchmarks the release build in the sandbox. See `docs/performance.md`.

mod figure;
mod fleet;
mod rollout;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use ironherd_sim::hetzner::Timing;
use ironherd_sim::sandbox::{ControlPlane, ROBOT_USER, Sandbox};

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
    Running,
    Free,
    Secrets,
    Growth,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    require_ssh()?;
    let operator = options.operator.map_or_else(build_released_operator, Ok)?;
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let mut missed = 0;
    for part in parts {
        for figure in part.measure(&operator).await? {
            println!("{figure}");
            missed += usize::from(figure.is_missed());
        }
    }
    ensure!(!options.check || missed == 0, "{missed} of the targets are missed");
    Ok(())
}

impl Part {
    async fn measure(self, operator: &Path) -> Result<Vec<Figure>> {
        match self {
            Self::Binary => {
                let size = fs::metadata(operator)?.len() as f64 / MIB;
                Ok(vec![Figure::new("Stripped binary, MiB", size).at_most(25)])
            }
            Self::OneHost => rollout::one_host(operator).await,
            Self::FiftyHosts => rollout::fifty_hosts(operator).await,
            Self::HangingServers => rollout::beside_hanging_servers(operator).await,
            Self::Running => fleet::running(operator).await,
            Self::Free => fleet::free(operator).await,
            Self::Secrets => fleet::beside_secrets(operator).await,
            Self::Growth => fleet::growth(operator).await,
        }
    }
}

/// Starts an operator with its default intervals, and creates a cluster. The reset quota is raised
/// so that all servers can be reset at once.
async fn sandbox(operator: &Path, timing: Timing) -> Result<Sandbox> {
    let sandbox = Sandbox::builder(operator)
        .control_plane(ControlPlane::start().await?)
        .timing(timing)
        .patience(Duration::from_mins(30))
        .flag("--poll-interval=2s")
        .flag("--log-level=info")
        .flag("--robot-quota=reset-write=200");
    let sandbox = sandbox.start().await?;
    sandbox.hetzner().set_quota(ROBOT_USER, "POST", "reset", 200);
    sandbox.create_cluster(CLUSTER).await?;
    Ok(sandbox)
}
