//! The demo's scenes. Three hosts are inspected, and two are claimed by machines that then fail.
//! One of those hosts is reused, and the other is retired.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use ironherd_sim::{
    hetzner::{Disk, Running, ServerSpec, Timing},
    sandbox::{HealthCheck, Kind, Object, ROBOT_PASSWORD, ROBOT_USER, Snapshot},
};
use serde_json::{Value, json};

use super::stage::{Scene, Stage};

pub(super) const SCENES: &[Scene] = &[
    Scene { title: "Three hosts, and no cluster yet", play: |it| add_hosts(it).boxed_local() },
    Scene { title: "A cluster with a wrong password", play: |it| add_cluster(it).boxed_local() },
    Scene { title: "The password is corrected", play: |it| fix_password(it).boxed_local() },
    Scene { title: "Two hosts get their hints", play: |it| paste_hints(it).boxed_local() },
    Scene { title: "Two machines claim them", play: |it| add_machines(it).boxed_local() },
    Scene { title: "A kubelet dies: host reused", play: |it| reuse_host(it).boxed_local() },
    Scene { title: "A disk fails: host retired", play: |it| retire_host(it).boxed_local() },
    Scene { title: "What the servers went through", play: |it| audit(it).boxed_local() },
];

pub(super) const CLUSTER: &str = "prod";
const DEAD_KUBELET: &str = "worker-1";
const FAILING_DISK: &str = "worker-2";
const SUCCESSOR: &str = "worker-3";
const CREDENTIALS: &str = "RobotCredentialsAvailable";
const HINTS_VALIDATED: &str = "RootDeviceHintsValidated";

pub(super) struct Host {
    pub(super) name: &'static str,
    server_id: u32,
}

const HINTED: [Host; 2] =
    [Host { name: "rack-1", server_id: 101 }, Host { name: "rack-2", server_id: 102 }];
/// A host that never gets root device hints, so no machine can claim it.
pub(super) const SPARE: Host = Host { name: "rack-3", server_id: 103 };

fn hosts() -> impl Iterator<Item = &'static Host> {
    HINTED.iter().chain([&SPARE])
}

/// Simulated delays that are slow enough to watch.
pub(super) fn timing() -> Timing {
    Timing {
        reboot: Duration::from_millis(1200),
        install: Duration::from_secs(1),
        cloud_init: Duration::from_millis(500),
    }
}

async fn add_hosts(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    stage.say("Each HetznerBareMetalHost has nothing but spec.serverID.").await?;
    for &Host { name, server_id: id } in hosts() {
        let disks = [Disk::nvme(id, 0), Disk::nvme(id, 1), Disk::sata(id, 2)];
        sandbox.hetzner().add_server(ROBOT_USER, ServerSpec::new(id).disks(disks))?;
        sandbox.create_host(name, id).await?;
    }
    let is_alone = |host: &Object| host.condition("ClusterAssociated").is_false();
    let all_alone = |seen: &Snapshot| seen.all(Kind::Host).iter().all(is_alone);
    let seen = sandbox.wait_until("every host asks for a cluster", all_alone).await?;
    ensure!(sandbox.hetzner().calls().is_empty(), "Robot was called with no cluster's credentials");
    quote(stage, seen.host(HINTED[0].name), "ClusterAssociated").await
}

async fn add_cluster(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    sandbox.create_cluster(CLUSTER).with_login(ROBOT_USER, "a typo").await?;
    let all_stopped = |seen: &Snapshot| {
        seen.all(Kind::Host).iter().all(|host| host.condition(CREDENTIALS).is_false())
    };
    let seen = sandbox.wait_until("every host says why it waits", all_stopped).await?;
    quote(stage, seen.host(HINTED[0].name), CREDENTIALS).await?;
    let failures = sandbox.hetzner().failed_logins();
    stage.say(&format!("Failed logins: {failures}. Three would get our address blocked.")).await
}

async fn fix_password(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    let correction = json!({"stringData": {"robot-password": ROBOT_PASSWORD}});
    let began = Instant::now();
    sandbox.patch(Kind::Secret, &format!("{CLUSTER}-robot"), correction).await?;
    sandbox.wait_for_condition(Kind::Host, HINTED[0].name, CREDENTIALS, true).await?;
    let woke = began.elapsed().as_millis();
    stage.say(&format!("The hosts wake within {woke} ms, and are booted into rescue.")).await?;
    let all_invalid = |seen: &Snapshot| seen.hosts_in("invalid").len() == hosts().count();
    let seen = sandbox.wait_until("every host is inspected", all_invalid).await?;
    stage.say("No machine can claim a host until its disks are chosen.").await?;
    quote(stage, seen.host(HINTED[0].name), HINTS_VALIDATED).await
}

async fn paste_hints(stage: &Stage) -> Result<()> {
    for Host { name, .. } in HINTED {
        let host = stage.sandbox.paste_suggested_hints(name).await?;
        stage.say(&format!("Pasted into {name}: {}", host["spec"]["rootDeviceHints"])).await?;
        stage.sandbox.wait_for_state(name, "available").await?;
    }
    stage.say(&format!("That took no reboot. {} stays without hints.", SPARE.name)).await
}

async fn add_machines(stage: &Stage) -> Result<()> {
    stage.say("The servers are still in rescue, so the installs start at once.").await?;
    for machine in [DEAD_KUBELET, FAILING_DISK] {
        stage.sandbox.create_machine(machine, CLUSTER).await?;
    }
    joined(stage, DEAD_KUBELET).await?;
    joined(stage, FAILING_DISK).await.map(drop)
}

async fn reuse_host(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    stage
        .say("A health check allows one reboot, and has retireConditions: [DisksFailure].")
        .await?;
    let check = HealthCheck::new(json!({
        "type": "Reboot",
        "retryLimit": 1,
        "timeout": "3s",
        "onExhaustion": "RetireIfUnhealthyCondition",
        "retireConditions": ["DisksFailure"],
    }));
    let check = check.unhealthy_if("DisksFailure", "True", Duration::ZERO);
    sandbox.create_health_check(CLUSTER, check).await?;
    let host = host_of(stage, DEAD_KUBELET).await?;
    stage.nodes.kill_kubelet(DEAD_KUBELET)?;
    stage.say(&format!("The Node of {DEAD_KUBELET} turns Ready=Unknown.")).await?;
    follow_remediation(stage, DEAD_KUBELET, "HostReused").await?;

    sandbox.wait_until_gone(Kind::Machine, DEAD_KUBELET).await?;
    sandbox.create_machine(SUCCESSOR, CLUSTER).await?;
    ensure!(joined(stage, SUCCESSOR).await? == host, "{host} was not reused");
    Ok(())
}

async fn retire_host(stage: &Stage) -> Result<()> {
    let host = host_of(stage, FAILING_DISK).await?;
    stage.nodes.raise_condition(FAILING_DISK, "DisksFailure")?;
    stage.say(&format!("The Node of {FAILING_DISK} is Ready, but has DisksFailure=True.")).await?;
    follow_remediation(stage, FAILING_DISK, "HostRetired").await?;
    let retired = stage.sandbox.wait_for_state(host, "retired").await?;
    ensure!(retired.condition("Ready").message.contains("DisksFailure"), "{host} names no cause");
    quote(stage, &retired, "Ready").await
}

/// Waits for a machine's Node, and returns its host.
async fn joined(stage: &Stage, machine: &str) -> Result<&'static str> {
    let ready = stage.sandbox.wait_for_condition(Kind::Machine, machine, "NodeReady", true).await?;
    let (host, provider_id) = (host_of(stage, machine).await?, ready.text("/spec/providerID"));
    stage.say(&format!("{machine} runs on {host} as {provider_id}.")).await?;
    Ok(host)
}

async fn host_of(stage: &Stage, machine: &str) -> Result<&'static str> {
    let seen = stage.sandbox.snapshot().await?;
    let host = HINTED.iter().find(|host| seen.host(host.name).consumer() == Some(machine));
    Ok(host.with_context(|| format!("{machine} holds none of the available hosts"))?.name)
}

/// Prints the events of a remediation. They remain after the remediation object is deleted.
async fn follow_remediation(stage: &Stage, machine: &str, verdict: &str) -> Result<()> {
    for reason in ["Rebooted", verdict] {
        let find = |seen: &Snapshot| {
            seen.events(Kind::Remediation, machine).into_iter().find(|it| it.reason == reason)
        };
        let seen = stage.sandbox.wait_until(reason, |seen| find(seen).is_some()).await?;
        stage.say(&find(&seen).context("the event is gone")?.message).await?;
    }
    Ok(())
}

/// Checks the outcome against the simulator's records, rather than the operator's own status.
async fn audit(stage: &Stage) -> Result<()> {
    let (sandbox, hetzner) = (&stage.sandbox, stage.sandbox.hetzner());
    let no_keys = |_: &Snapshot| hetzner.keys(ROBOT_USER).is_empty();
    let seen = sandbox.wait_until("no key is left in Robot", no_keys).await?;

    for &Host { name, server_id } in hosts() {
        let (host, server) = (seen.host(name), hetzner.server(server_id));
        let (resets, reboots) = (server.resets.len(), server.ssh_reboots);
        let installs = server.installs.len();
        stage
            .say(&format!("{name}: resets {resets}, reboots {reboots}, installs {installs}"))
            .await?;

        // Inspection takes one boot, and each install another. A failed machine adds a remediation
        // reboot, and a boot into the rescue system so that its kubelet cannot rejoin.
        let expected = match host.state() {
            "provisioned" => (5, 2, Running::Installed),
            "retired" => (4, 1, Running::Rescue),
            _ => (1, 0, Running::Rescue),
        };
        let found = (resets + reboots, installs, server.running);
        ensure!(
            found == expected,
            "{name} has boots, installs, system {found:?}, not {expected:?}"
        );
        let hinted = hinted_serials(host, &server.disks);
        for install in &server.installs {
            let erased: BTreeSet<_> = install.disks_written.iter().collect();
            ensure!(erased == hinted, "{name} had {erased:?} erased, not {hinted:?}");
        }
    }
    ensure!(hetzner.refused_calls().is_empty(), "Robot refused calls");
    ensure!(hetzner.failed_logins() == 1, "one wrong password should cost one failed login");
    stage.say("Checked: no needless boot, only hinted disks erased, no key left in Robot.").await
}

/// The serial numbers of the disks that a host's hints name, in whichever form.
fn hinted_serials<'a>(host: &Object, disks: &'a [Disk]) -> BTreeSet<&'a String> {
    let hints = &host["spec"]["rootDeviceHints"];
    let names: Vec<_> = [&hints["wwn"], &hints["serialNumber"]]
        .into_iter()
        .chain(host.items("/spec/rootDeviceHints/raid/wwn"))
        .chain(host.items("/spec/rootDeviceHints/raid/serialNumbers"))
        .filter_map(Value::as_str)
        .collect();
    let is_named = |disk: &&Disk| {
        disk.wwn.iter().chain([&disk.serial]).any(|name| names.contains(&name.as_str()))
    };
    disks.iter().filter(is_named).map(|disk| &disk.serial).collect()
}

async fn quote(stage: &Stage, host: &Object, condition: &str) -> Result<()> {
    let found = host.condition(condition);
    let message: String = found.message.lines().map(|line| format!("\n  {line}")).collect();
    stage.say(&format!("{} says {condition}={}:{message}", host.name(), found.status)).await
}
