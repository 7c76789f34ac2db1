//! The story: three servers go from a bare ID into the pool, and one to a machine and back.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use ironherd_sim::{
    hetzner::{Disk, Running, ServerSpec, Timing},
    sandbox::{Kind, Object, ROBOT_PASSWORD, ROBOT_USER, Snapshot},
};
use serde_json::{Value, json};

use super::stage::{Scene, Stage};

pub(super) const SCENES: &[Scene] = &[
    Scene { title: "Three hosts, and no cluster yet", play: |it| add_hosts(it).boxed_local() },
    Scene { title: "A cluster with a wrong password", play: |it| add_cluster(it).boxed_local() },
    Scene { title: "The password is corrected", play: |it| fix_password(it).boxed_local() },
    Scene { title: "Two hosts get their hints", play: |it| paste_hints(it).boxed_local() },
    Scene { title: "A machine claims a host", play: |it| add_machine(it).boxed_local() },
    Scene { title: "The machine is deleted", play: |it| delete_machine(it).boxed_local() },
    Scene { title: "What the servers went through", play: |it| audit(it).boxed_local() },
];

const CLUSTER: &str = "prod";
const MACHINE: &str = "worker-1";
const CREDENTIALS: &str = "RobotCredentialsAvailable";
const HINTS_VALIDATED: &str = "RootDeviceHintsValidated";

pub(super) struct Host {
    pub(super) name: &'static str,
    server_id: u32,
}

const HINTED: [Host; 2] =
    [Host { name: "rack-1", server_id: 101 }, Host { name: "rack-2", server_id: 102 }];
/// Never gets hints, so no machine may take it.
pub(super) const SPARE: Host = Host { name: "rack-3", server_id: 103 };

fn hosts() -> impl Iterator<Item = &'static Host> {
    HINTED.iter().chain([&SPARE])
}

/// Slow enough to watch.
pub(super) fn timing() -> Timing {
    Timing {
        reboot: Duration::from_secs(2),
        install: Duration::from_secs(2),
        cloud_init: Duration::from_secs(1),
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

async fn add_machine(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    stage.say("The server is still in rescue, so the install starts at once.").await?;
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    let machine =
        sandbox.wait_for(Kind::Machine, MACHINE, "is provisioned", Object::is_provisioned).await?;

    let seen = sandbox.snapshot().await?;
    let host = HINTED.iter().find(|host| seen.host(host.name).consumer() == Some(MACHINE));
    let host = host.context("the machine holds none of the available hosts")?;
    sandbox.wait_for_state(host.name, "provisioned").await?;
    let server = sandbox.hetzner().server(host.server_id);
    ensure!(server.bootstrapped, "{} has not run its bootstrap data", host.name);

    let provider_id = machine.text("/spec/providerID");
    stage.say(&format!("{MACHINE} runs on {} as {provider_id}.", host.name)).await
}

async fn delete_machine(stage: &Stage) -> Result<()> {
    let sandbox = &stage.sandbox;
    stage.say("kubeadm is reset and rescue booted, so the old kubelet cannot rejoin.").await?;
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    let is_free = |host: &Object| host.state() == "available" && host.consumer().is_none();
    for Host { name, .. } in HINTED {
        sandbox.wait_for(Kind::Host, name, "is in the pool", is_free).await?;
    }
    stage.say("The host is back in the pool.").await
}

/// Checks the outcome by the simulator's record, and not by what the operator says of itself.
async fn audit(stage: &Stage) -> Result<()> {
    let (sandbox, hetzner) = (&stage.sandbox, stage.sandbox.hetzner());
    let no_keys = |_: &Snapshot| hetzner.keys(ROBOT_USER).is_empty();
    let seen = sandbox.wait_until("no key is left in Robot", no_keys).await?;

    let mut installs = 0;
    for &Host { name, server_id } in hosts() {
        let server = hetzner.server(server_id);
        let (resets, reboots) = (server.resets.len(), server.ssh_reboots);
        let mut erased: Vec<_> = server.installs.iter().flat_map(|it| &it.disks_written).collect();
        erased.sort();
        let facts = format!("{name}: resets {resets}, reboots {reboots}, disks erased {erased:?}");
        stage.say(&facts).await?;

        // One boot to inspect; then, for a machine, one into its system and one back to rescue.
        let (boots, mut hinted) = match server.installs.len() {
            0 => (1, Vec::new()),
            _ => (3, hinted_serials(seen.host(name), &server.disks)),
        };
        hinted.sort();
        ensure!(resets + reboots == boots, "{name} should have booted {boots} times");
        ensure!(erased == hinted, "{name} should have had {hinted:?} erased");
        ensure!(server.running == Running::Rescue, "{name} is not in the rescue system");
        installs += server.installs.len();
    }
    ensure!(installs == 1, "one machine took {installs} installs");
    ensure!(hetzner.refused_calls().is_empty(), "Robot refused calls");
    ensure!(hetzner.failed_logins() == 1, "one wrong password should cost one failed login");
    stage.say("Checked: no needless boot, only hinted disks erased, no key left in Robot.").await
}

/// The serial numbers of the disks that a host's hints name, in whichever form.
fn hinted_serials<'a>(host: &Object, disks: &'a [Disk]) -> Vec<&'a String> {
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
