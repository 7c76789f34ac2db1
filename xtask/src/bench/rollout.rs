//! Measures inspecting, provisioning and releasing hosts, on servers with simulated delays.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use futures::future::try_join_all;
use ironherd_api::host::{HetznerBareMetalHost as Host, ProvisioningState as State};
use ironherd_sim::hetzner::{Disk, ServerSpec, Timing};
use ironherd_sim::sandbox::{Kind, Object, ROBOT_USER, Sandbox, Snapshot};
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::figure::Figure;
use super::process::Process;
use super::usage::Usage;
use super::{CLUSTER, sandbox};

const TIMING: Timing = Timing {
    // Includes the half second that the script waits before it reboots.
    reboot: Duration::from_millis(20_500),
    install: Duration::from_secs(15),
    cloud_init: Duration::from_secs(5),
};
/// How long after a stage ends its activity is still counted.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// The pause between stages, after which no SSH connection or cached server list is reused.
const STAGE_PAUSE: Duration = Duration::from_secs(61);
const TIMEOUT: Duration = Duration::from_mins(10);

/// Also returns the seconds from claim to provisioned.
pub(super) async fn one_host(operator: &Path) -> Result<(Vec<Figure>, f64)> {
    let sandbox = sandbox(operator, TIMING).await?;
    let inspection = inspect(&sandbox, 1).await?;
    sleep(STAGE_PAUSE).await;
    let claim = provision(&sandbox, 1).await?;
    sleep(STAGE_PAUSE).await;
    let release =
        stage(&sandbox, 1, State::Available, sandbox.delete(Kind::Machine, "m-1")).await?;

    let (seconds, few_writes) = (claim.seconds, [None, None, None, None, Some(16)]);
    let figures = (inspection.figures("Inspection", few_writes))
        .chain(claim.figures("Claim to provisioned", [43, 1, 2, 4, 14].map(Some)))
        .chain(release.figures("Release", few_writes));
    Ok((figures.collect(), seconds))
}

pub(super) async fn fifty_hosts(operator: &Path, one_host_seconds: f64) -> Result<Vec<Figure>> {
    let sandbox = sandbox(operator, TIMING).await?;
    inspect(&sandbox, 50).await?;
    sleep(STAGE_PAUSE).await;
    // One host's time begins after Cluster API has adopted its machine. So the operator waits until
    // all 50 are adopted, and then claims them at once.
    let before = Usage { cpu_seconds: 0.0, ..Usage::of(&sandbox, 1..=50)? };
    sandbox.operator().kill();
    create_machines(&sandbox, 50).await?;
    let is_adopted = |machine: &Object| !machine.items("/metadata/ownerReferences").is_empty();
    let all_adopted = |seen: &Snapshot| {
        seen.all(Kind::BareMetalMachine).iter().filter(|it| is_adopted(it)).count() == 50
    };
    sandbox.wait_until("the machines are adopted", all_adopted).await?;
    let start = async { sandbox.operator().restart() };
    let Stage { seconds, used } = finish(&sandbox, 50, State::Provisioned, before, start).await?;
    Ok(vec![
        Figure::new("50 at once: the last is provisioned, s", seconds),
        Figure::new("50 at once: that time over one host's", seconds / one_host_seconds)
            .at_most(1.1),
        Figure::new("50 at once: Robot calls for each", used.robot_calls / 50.0).at_most(2),
        Figure::new("50 at once: SSH logins for each", used.logins / 50.0).at_most(4),
        Figure::new("50 at once: Kubernetes writes for each", used.writes / 50.0).at_most(16),
        Figure::new("50 at once: CPU-seconds, ssh included", used.cpu_seconds),
    ])
}

/// Installs 300 hosts at once, with leader election and a hard limit of 1,024 open files.
pub(super) async fn crowd(operator: &Path) -> Result<Vec<Figure>> {
    const COUNT: u32 = 300;
    let folder = tempfile::tempdir()?;
    let limited = folder.path().join("ironherd");
    let program = std::path::absolute(operator)?;
    let program = shlex::try_quote(program.to_str().context("the operator's path is not UTF-8")?)?;
    fs::write(&limited, format!("#!/bin/sh\nulimit -n 1024 && exec {program} \"$@\"\n"))?;
    fs::set_permissions(&limited, Permissions::from_mode(0o755))?;
    let sandbox = sandbox(&limited, TIMING).await?;
    let flags = ["--leader-elect=true", "--leader-elect-namespace=ironherd-system"];
    sandbox.operator().restart_with(&flags)?;
    inspect(&sandbox, COUNT).await?;

    let mut peak = 0.0_f64;
    let sample = async {
        loop {
            // An operator that has lost its Lease exits.
            sandbox.operator().ensure_not_crashed()?;
            peak = peak.max(Process::operator(&sandbox)?.mebibytes_with_children()?);
            sleep(Duration::from_millis(500)).await;
        }
    };
    let Stage { seconds, used } = tokio::select! {
        stage = provision(&sandbox, COUNT) => stage,
        failure = sample => failure,
    }?;
    Ok(vec![
        Figure::new("300 at once: the last is provisioned, s", seconds),
        Figure::new("300 at once: reboots", used.reboots).at_most(COUNT),
        Figure::new("300 at once: peak memory with ssh, MiB", peak).at_most(400),
    ])
}

pub(super) async fn beside_hanging_servers(operator: &Path) -> Result<Vec<Figure>> {
    let sandbox = sandbox(operator, TIMING).await?;
    for number in 101..=200 {
        sandbox.hetzner().add_server(ROBOT_USER, ServerSpec::new(number).ssh_hangs())?;
        sandbox.create_host(&format!("hanging-{number}"), number).await?;
    }
    inspect(&sandbox, 1).await?;
    let seconds = provision(&sandbox, 1).await?.seconds;
    let is_dialled =
        |host: &&Object| host.condition("Ready").message.contains("Reset 1 of 3 is sent");
    let dialled = sandbox.list(Kind::Host).await?.iter().filter(is_dialled).count();
    ensure!(dialled == 100, "only {dialled} hosts wait for their servers");
    Ok(vec![Figure::new("Claim to provisioned beside 100 hanging servers, s", seconds).at_most(43)])
}

/// Creates hosts `h-1` to `h-{count}`, and waits until they are available.
pub(super) async fn inspect(sandbox: &Sandbox, count: u32) -> Result<Stage> {
    let create = async |number| {
        sandbox.add_server(number)?;
        let hints = json!({"spec": {"rootDeviceHints": {"wwn": Disk::nvme(number, 0).wwn}}});
        sandbox.create_host(&format!("h-{number}"), number).with(hints).await
    };
    let before = Usage::of(sandbox, [])?;
    finish(sandbox, count, State::Available, before, try_join_all((1..=count).map(create))).await
}

/// Creates machines `m-1` to `m-{count}`, and waits until their hosts are provisioned.
pub(super) async fn provision(sandbox: &Sandbox, count: u32) -> Result<Stage> {
    stage(sandbox, count, State::Provisioned, create_machines(sandbox, count)).await
}

async fn create_machines(sandbox: &Sandbox, count: u32) -> Result<()> {
    let create = async |number| sandbox.create_machine(&format!("m-{number}"), CLUSTER).await;
    try_join_all((1..=count).map(create)).await.map(drop)
}

pub(super) struct Stage {
    seconds: f64,
    used: Usage,
}

impl Stage {
    fn figures(self, name: &str, limits: [Option<u32>; 5]) -> impl Iterator<Item = Figure> {
        let Self { seconds, used } = self;
        let values = [
            ("seconds", seconds),
            ("reboots", used.reboots),
            ("Robot calls", used.robot_calls),
            ("SSH logins", used.logins),
            ("Kubernetes writes", used.writes),
        ];
        values.into_iter().zip(limits).map(move |((what, value), limit)| {
            Figure::new(format!("{name}: {what}"), value).at_most_if_any(limit)
        })
    }
}

async fn stage<T>(
    sandbox: &Sandbox,
    count: u32,
    goal: State,
    start: impl Future<Output = Result<T>>,
) -> Result<Stage> {
    finish(sandbox, count, goal, Usage::of(sandbox, 1..=count)?, start).await
}

async fn finish<T>(
    sandbox: &Sandbox,
    count: u32,
    goal: State,
    before: Usage,
    start: impl Future<Output = Result<T>>,
) -> Result<Stage> {
    let arrival = async { timeout(TIMEOUT, time_to(sandbox, count, goal)).await? };
    let (seconds, _) = tokio::try_join!(arrival, start)?;
    sleep(GRACE_PERIOD).await;
    Ok(Stage { seconds, used: Usage::of(sandbox, 1..=count)?.since(before) })
}

/// The seconds until `count` hosts reach `goal`. For `provisioned`, timing starts at the first
/// claim.
async fn time_to(sandbox: &Sandbox, count: u32, goal: State) -> Result<f64> {
    let api = Api::<Host>::namespaced(sandbox.client().clone(), sandbox.namespace());
    let mut hosts = pin!(watcher(api, watcher::Config::default()).applied_objects());
    let (mut began, mut arrived) =
        ((goal != State::Provisioned).then(Instant::now), BTreeSet::new());
    while arrived.len() < count as usize {
        let host = hosts.try_next().await?.context("the watch has ended")?;
        began = began.or(host.spec.consumer_ref.map(|_| Instant::now()));
        if host.status.and_then(|status| status.provisioning_state) == Some(goal) {
            arrived.insert(host.spec.server_id);
        }
    }
    Ok(began.context("no host was claimed")?.elapsed().as_secs_f64())
}
