//! `cargo xtask vm-test`: the real operator, with a real Linux guest as its server.

mod bench;
mod cleaning;
mod disk_image;
mod record;
mod registry;
mod scenarios;
mod systems;
mod vswitch;

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use futures::{StreamExt, stream};
use ironherd_sim::sandbox::{path_variable, workspace_root};
use tokio::signal::ctrl_c;

pub(crate) use self::record::run as record;
use self::{bench::Bench, scenarios::Scenario};
use crate::command::{build_operator, program, require, require_ssh};

#[derive(Args)]
pub(crate) struct Options {
    /// The scenarios to run [default: all that can run here]
    scenarios: Vec<Scenario>,
    /// How many guests run side by side. Each takes a core and 2 GiB of memory
    #[arg(long, default_value = "2")]
    jobs: NonZeroUsize,
    /// Leave the guest of a failed scenario running until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// Run this operator instead of building one
    #[arg(long, value_name = "FILE")]
    operator: Option<PathBuf>,
}

/// What the guests of a run have in common.
struct Parts {
    operator: PathBuf,
    systems: PathBuf,
    installimage: Option<PathBuf>,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let installimage = path_variable("INSTALLIMAGE_DIR");
    let (chosen, left_out) = choose(&options.scenarios, installimage.is_some())?;
    for scenario in left_out {
        println!("{scenario}: left out, since INSTALLIMAGE_DIR is not set");
    }
    require_tools()?;
    let systems = systems::provide()?;
    // A copy, so that a build during the run changes nothing.
    let folder = tempfile::tempdir()?;
    let operator = folder.path().join("ironherd");
    let built = options.operator.map_or_else(build_operator, Ok)?;
    fs::copy(&built, &operator).with_context(|| format!("cannot copy {}", built.display()))?;

    let parts = Parts { operator, systems, installimage };
    let runs = stream::iter(chosen).map(async |scenario| {
        let started = Instant::now();
        let outcome = attempt(scenario, &parts, options.keep).await;
        let verdict = if outcome.is_ok() { "passed" } else { "FAILED" };
        println!("{scenario}: {verdict} after {} s", started.elapsed().as_secs());
        outcome.err().map(|error| format!("{scenario}: {error:#}"))
    });
    let outcomes: Vec<_> = runs.buffer_unordered(options.jobs.get()).collect().await;
    let failures: Vec<_> = outcomes.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

/// The scenarios to run, and those that are left out.
fn choose(named: &[Scenario], has_installimage: bool) -> Result<(Vec<Scenario>, Vec<Scenario>)> {
    let can_run = |scenario: &Scenario| has_installimage || !scenario.needs_installimage();
    let wanted = |scenario: &Scenario| named.is_empty() || named.contains(scenario);
    for scenario in named {
        ensure!(can_run(scenario), "{scenario} needs INSTALLIMAGE_DIR, a checkout of installimage");
    }
    Ok(Scenario::value_variants().iter().copied().filter(wanted).partition(can_run))
}

async fn attempt(scenario: Scenario, parts: &Parts, keep: bool) -> Result<()> {
    let mut bench = Bench::start(&scenario.to_string(), scenario.hardware(), parts).await?;
    let outcome = scenario.play(&mut bench).await;
    bench.save_logs().await?;
    if keep && let Err(error) = &outcome {
        println!("{scenario}: {error:#}\n{}", bench.access_instructions());
        ctrl_c().await?;
    }
    outcome.with_context(|| format!("the logs are in {}", bench.logs().display()))
}

fn require_tools() -> Result<()> {
    let mut qemu = program("qemu-system-x86_64");
    require("QEMU", qemu.arg("--version"), "install it (Debian: qemu-system-x86 ovmf)")?;
    require_ssh()
}

/// A file or folder in `xtask/guest`.
fn guest_file(name: impl AsRef<Path>) -> PathBuf {
    workspace_root().join("xtask/guest").join(name)
}

#[cfg(test)]
mod tests {
    use super::{Scenario::*, *};

    #[test]
    fn without_installimage_its_scenarios_are_left_out_or_refused() {
        let left_out = vec![BiosRaidLvm, BtrfsRaid0, DiskImage, FaultyTemplates, Uefi, Vswitch];
        assert_eq!(
            choose(&[], false).unwrap(),
            (vec![Cleaning, DiskImageFaults, DiskImageUefi, ImageCommand], left_out)
        );
        assert_eq!(choose(&[], true).unwrap(), (Scenario::value_variants().to_vec(), vec![]));
        assert_eq!(choose(&[Uefi, Uefi], true).unwrap(), (vec![Uefi], vec![]));
        assert!(choose(&[Uefi], false).unwrap_err().to_string().contains("INSTALLIMAGE_DIR"));
    }
}
