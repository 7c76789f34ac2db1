//! `cargo xtask cluster-test`: tests the operator's image with real Cluster API and real nodes,
//! against the simulated Hetzner.
//!
//! This process fills the cache, and runs itself again in new network, mount and PID namespaces.
//! Everything else runs in those, so the kernel kills it all when that second process ends.

mod cache;
mod census;
mod cert_manager;
mod cgroups;
mod checks;
mod datacenter;
mod forwarder;
mod images;
mod kubectl;
mod management;
mod memory;
mod mirror;
mod network;
mod node;
mod private;
mod progress;
mod repairs;
mod scenarios;
mod stage;
mod template;
mod workload;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, future};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use futures::future::join_all;
use ironherd_sim::sandbox::{cache_folder, path_variable, workspace_root};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use self::cgroups::Cgroups;
use self::management::Management;
use self::progress::Progress;
use self::scenarios::Scenario;
use self::stage::{Inputs, Stage};
use crate::command::{self, build_operator, program, require};

/// The version of Kubernetes in all clusters.
const KUBERNETES: &str = "1.34.3";

#[derive(Args)]
pub(crate) struct Options {
    /// The scenarios to run, side by side [default: baremetal-only mixed]
    scenarios: Vec<Scenario>,
    /// Leave everything running until Ctrl-C, after a failure or before the clusters are deleted
    #[arg(long)]
    keep: bool,
    /// Put this operator into the image instead of building one
    #[arg(long, value_name = "FILE")]
    operator: Option<PathBuf>,
    /// Run as the second process, inside the namespaces, with the inputs in this folder
    #[arg(long, hide = true, value_name = "FOLDER")]
    inside: Option<PathBuf>,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let scenarios = Scenario::choose(&options.scenarios);
    if let Some(folder) = options.inside {
        return inside(Inputs(folder), &scenarios, options.keep).await;
    }

    let capi = capi_folder(path_variable("CAPI_BIN"), &scenarios)?;
    require_tools()?;
    let cgroups = Cgroups::of_run()?;
    let _lock = lock()?;
    let memory = memory::allowance(&scenarios)?;
    let cached = cache::provide()?;
    let operator = options.operator.map_or_else(build_operator, Ok)?;
    let inputs = Inputs::gather(&capi, &cached, &operator)?;
    let mut dist = program(&env::current_exe()?.to_string_lossy());
    dist.args(["dist", "--image", images::OPERATOR, "--output"]).arg(inputs.repository());
    command::run("writing the release", dist.stdout(Stdio::null()))?;

    // Remove any cgroups left by a run that was killed.
    cgroups.remove().await?;
    let outcome = supervise(&inputs, &cgroups, memory).await;
    cgroups.remove().await?;
    outcome.map_err(|error| anyhow!("{error:#}; the logs are in {}", inputs.logs().display()))
}

fn capi_folder(folder: Option<PathBuf>, scenarios: &[Scenario]) -> Result<PathBuf> {
    let folder =
        folder.context("set CAPI_BIN to Cluster API's programs: see docs/cluster-test.md")?;
    let needs_controller = scenarios.iter().any(|it| it.has_cloud());
    let controller = needs_controller.then_some(images::CLOUD_CONTROLLER_PROGRAM);
    for name in management::needed_files().chain(controller) {
        ensure!(folder.join(name).is_file(), "CAPI_BIN={} has no {name}", folder.display());
    }
    Ok(fs::canonicalize(folder)?)
}

fn require_tools() -> Result<()> {
    ensure!(env::consts::ARCH == "x86_64", "the nodes are built for x86-64 only");
    let mut unshare = program("unshare");
    unshare.args(["--net", "--mount", "--pid", "--fork", "true"]);
    require("Permission to create namespaces", &mut unshare, "run this as root")?;
    require("ip", program("ip").arg("-V"), "install it (Debian: iproute2)")?;
    command::require_ssh()
}

/// Allows one run at a time, since runs share the cache and the names of their cgroups.
fn lock() -> Result<File> {
    let cache = cache_folder()?;
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("cluster-lock"))?;
    lock.try_lock().context("another cluster-test is running")?;
    Ok(lock)
}

/// Runs the second process until it ends, or a signal arrives.
async fn supervise(inputs: &Inputs, cgroups: &Cgroups, memory_mib: u64) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    cgroups.create_for_run(memory_mib)?;
    let mut child = Command::new("setpriv")
        .args(["--pdeathsig=KILL", "unshare", "--net", "--mount", "--pid", "--mount-proc"])
        .args(["--fork", "--kill-child"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg("--inside")
        .arg(&inputs.0)
        .stdin(Stdio::null())
        // Keep the terminal's Ctrl-C from the nodes: systemd treats SIGINT as Ctrl+Alt+Del.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .context("cannot start setpriv")?;
    inputs.note_process(child.id().context("setpriv has ended")?)?;
    tokio::select! {
        status = child.wait() => return status?.success().then_some(()).context("cluster-test failed"),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    child.kill().await?;
    bail!("interrupted")
}

async fn inside(inputs: Inputs, scenarios: &[Scenario], keep: bool) -> Result<()> {
    ensure!(std::process::id() == 1, "--inside needs a new PID namespace");
    let progress = Progress::new("cluster-test");
    let stage = Stage::set(inputs).await?;
    let mut node = management::boot(&stage)?;
    let outcome = async {
        let management = Management::install(&stage, &mut node, progress.of("management")).await?;
        let plays = scenarios.iter().map(|it| it.run(&stage, &management, progress, keep));
        let failures = join_all(plays).await.into_iter().filter(|passed| !passed).count();
        (failures == 0).then_some(()).ok_or_else(|| anyhow!("{failures} of the scenarios failed"))
    };
    let outcome = outcome.await;
    match &outcome {
        Ok(()) => progress.say("all passed"),
        Err(error) if keep => {
            progress.say(format!("{error:#}\n{}", stage.access_instructions("management")));
            future::pending().await
        }
        Err(_) => {}
    }
    outcome
}

/// A file or folder in `xtask/node`.
fn node_file(name: impl AsRef<Path>) -> PathBuf {
    workspace_root().join("xtask/node").join(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_named_if_a_chosen_scenario_needs_it() {
        let folder = tempfile::tempdir().unwrap();
        let check = |scenario| capi_folder(Some(folder.path().into()), &[scenario]);
        assert!(capi_folder(None, &[]).unwrap_err().to_string().contains("set CAPI_BIN"));
        assert!(check(Scenario::BaremetalOnly).is_err());

        for name in management::needed_files() {
            fs::write(folder.path().join(name), "").unwrap();
        }
        check(Scenario::BaremetalOnly).unwrap();
        let error = check(Scenario::Mixed).unwrap_err().to_string();
        assert!(error.ends_with("has no hcloud-cloud-controller-manager"), "{error}");
    }
}
