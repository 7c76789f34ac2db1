use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;
use ironherd_api::names::annotation;
use ironherd_sim::hetzner::{Disk, InstallOutcome, Running, ServerSpec};
use ironherd_sim::sandbox::{Kind, ROBOT_PASSWORD, ROBOT_USER, Snapshot, bootstrap_data};
use serde_json::{Value, json};

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder, provisioned};

#[tokio::test]
async fn a_claimed_host_is_provisioned_with_one_reboot() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;

    let server = sandbox.hetzner().server(SERVER);
    assert_eq!((server.resets.len(), server.ssh_reboots), (1, 1));
    assert_eq!((server.running, server.bootstrapped), (Running::Installed, true));
    assert_eq!(server.name, "bm-worker");
    let [install] = server.installs.as_slice() else { panic!("{:?}", server.installs) };
    assert_eq!(install.disks_written, [Disk::nvme(SERVER, 0).serial]);
    assert_eq!(install.user_data, bootstrap_data(MACHINE).as_bytes());

    let seen = sandbox.snapshot().await?;
    let machine = seen.get(Kind::Machine, MACHINE);
    assert_eq!(machine.text("/spec/providerID"), "hcloud://bm-101");
    let address = json!({"type": "ExternalIP", "address": server.nic_address});
    assert!(machine.items("/status/addresses").contains(&address), "{machine:?}");
    assert_eq!(seen.host(HOST).consumer(), Some(MACHINE));
    assert!(!seen.get(Kind::Secret, &format!("{HOST}-rescue-{SERVER}")).exists());

    let commands: String = server.commands.iter().map(|command| command.line.as_str()).collect();
    let exposed = format!("{seen}{}{commands}", sandbox.operator().log());
    for secret in [ROBOT_PASSWORD, "join-token-of", "PRIVATE KEY"] {
        assert!(!exposed.contains(secret), "{secret}");
    }
    // The folder of the last SSH connection stays for a moment, but its private key is already
    // gone.
    let files = || std::fs::read_dir(sandbox.operator().temp_dir()).unwrap();
    assert!(files().all(|login| !login.unwrap().path().join("key").exists()));
    sandbox.wait_until("no file is left", |_| files().count() == 0).await.map(drop)
}

#[tokio::test]
async fn twenty_machines_racing_for_ten_hosts_make_ten_claims() -> Result<()> {
    let sandbox = builder().flag("--poll-interval=1s").start().await?;
    sandbox.create_cluster(CLUSTER).await?;
    for server in 1..=10 {
        sandbox.add_server(server)?;
        let hints = json!({"spec": {"rootDeviceHints": {"wwn": Disk::nvme(server, 0).wwn}}});
        sandbox.create_host(&format!("rack-{server}"), server).with(hints).await?;
    }
    sandbox.wait_until("all are available", |seen| seen.hosts_in("available").len() == 10).await?;

    // Create the machines while the operator is down, so that all compete for the same ten hosts.
    sandbox.operator().kill();
    let machines =
        (1..=20).map(|n| sandbox.create_machine(&format!("m-{n}"), CLUSTER).into_future());
    try_join_all(machines).await?;
    sandbox.operator().restart()?;

    let count = |seen: &Snapshot, reason: &str| {
        let machines = seen.all(Kind::BareMetalMachine).iter();
        machines.filter(|machine| machine.condition("Ready").reason == reason).count()
    };
    let settled =
        |seen: &Snapshot| count(seen, "Ready") == 10 && count(seen, "NoHostAvailable") == 10;
    let seen = sandbox.wait_until("ten run and ten wait", settled).await?;
    let holders: BTreeSet<_> = seen.all(Kind::Host).iter().filter_map(|it| it.consumer()).collect();
    assert_eq!(holders.len(), 10);
    for server in 1..=10 {
        let holder = seen.host(&format!("rack-{server}")).consumer().unwrap();
        let installs = sandbox.hetzner().server(server).installs;
        let data: Vec<_> = installs.iter().map(|install| install.user_data.as_slice()).collect();
        assert_eq!(data, [bootstrap_data(holder).as_bytes()]);
    }
    Ok(())
}

#[tokio::test]
async fn a_waiting_machine_is_provisioned_when_a_host_becomes_available() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    let says_why = |it: &ironherd_sim::sandbox::Object| {
        it.condition("Ready").message.ends_with("1 passed over: 1 invalid.")
    };
    sandbox.wait_for(Kind::BareMetalMachine, MACHINE, "says why", says_why).await?;

    sandbox.paste_suggested_hints(HOST).await?;
    provisioned(&sandbox, MACHINE).await.map(drop)
}

#[tokio::test]
async fn a_restart_during_the_install_starts_no_second_one() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    let hetzner = sandbox.hetzner();
    hetzner.change(SERVER, ServerSpec::install_hangs);
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    sandbox.wait_until("it installs", |_| !hetzner.server(SERVER).installs.is_empty()).await?;

    sandbox.operator().kill();
    sandbox.patch_status(Kind::Host, HOST, Value::Null).await?;
    sandbox.operator().restart()?;
    hetzner.release_install(SERVER);
    provisioned(&sandbox, MACHINE).await?;
    assert_eq!(hetzner.server(SERVER).installs.len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_install_uses_the_hinted_disk_after_a_reboot_swaps_disk_names() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    let hetzner = sandbox.hetzner();
    hetzner.change(SERVER, ServerSpec::swaps_disk_names);
    hetzner.reboot(SERVER);
    let rescue_key = sandbox.get(Kind::Secret, "prod-rescue-key").await?;
    hetzner.add_key(ROBOT_USER, "ops-2024", &rescue_key.secret_text("ssh-publickey"))?;

    sandbox.create_machine(MACHINE, CLUSTER).await?;
    provisioned(&sandbox, MACHINE).await?;
    let install = &hetzner.server(SERVER).installs[0];
    assert!(install.autosetup.contains("DRIVE1 /dev/nvme1n1"), "{}", install.autosetup);
    assert_eq!(install.disks_written, [Disk::nvme(SERVER, 0).serial]);
    assert_eq!(scene::keys_in_robot(&sandbox), ["ops-2024"]);
    Ok(())
}

#[tokio::test]
async fn a_failed_install_marks_the_machine_for_remediation() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.hetzner().change(SERVER, |server| server.install_fails("image is corrupt"));
    sandbox.create_machine(MACHINE, CLUSTER).await?;

    let is_marked = |seen: &Snapshot| {
        seen.get(Kind::Machine, MACHINE).annotation(annotation::REMEDIATE_MACHINE).is_some()
            && seen.host(HOST).condition("ProvisionSucceeded").message.contains("image is corrupt")
    };
    sandbox.wait_until("the Machine is marked", is_marked).await?;
    let installs = sandbox.hetzner().server(SERVER).installs;
    assert!(
        matches!(installs[..], [ref only] if matches!(only.outcome, InstallOutcome::Failed(_)))
    );
    Ok(())
}

#[tokio::test]
async fn a_failed_first_boot_shows_the_end_of_its_log() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.hetzner().change(SERVER, |server| server.cloud_init_fails());
    sandbox.create_machine(MACHINE, CLUSTER).await?;

    let is_marked = |seen: &Snapshot| {
        let failure = seen.host(HOST).condition("ProvisionSucceeded");
        seen.get(Kind::Machine, MACHINE).annotation(annotation::REMEDIATE_MACHINE).is_some()
            && failure.message.contains("apt-gte: not found")
    };
    sandbox.wait_until("the Machine is marked", is_marked).await.map(drop)
}

#[tokio::test]
async fn nothing_happens_while_the_cluster_is_paused() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.patch(Kind::Cluster, CLUSTER, json!({"spec": {"paused": true}})).await?;
    sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, "Paused", true).await?;
    let label = json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": CLUSTER}}});
    sandbox.create_machine(MACHINE, CLUSTER).with(label).await?;
    sandbox.wait_for_condition(Kind::BareMetalMachine, MACHINE, "Paused", true).await?;
    assert_eq!(sandbox.get(Kind::Host, HOST).await?.consumer(), None);

    sandbox.patch(Kind::Cluster, CLUSTER, json!({"spec": {"paused": false}})).await?;
    provisioned(&sandbox, MACHINE).await.map(drop)
}

#[tokio::test]
async fn a_restart_over_settled_objects_writes_nothing_and_touches_no_server() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    scene::restart(&sandbox, 1, 1).await?;
    let writes =
        || anyhow::Ok(sandbox.operator_requests()?.iter().filter(|it| it.is_write()).count());
    let before = (writes()?, sandbox.hetzner().server(SERVER));

    scene::restart(&sandbox, 1, 1).await?;
    assert_eq!((writes()?, sandbox.hetzner().server(SERVER)), before);
    Ok(())
}

#[tokio::test]
async fn a_running_machine_that_loses_every_status_is_left_alone() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    let before = sandbox.hetzner().server(SERVER);
    sandbox.operator().kill();
    sandbox.patch_status(Kind::Host, HOST, Value::Null).await?;
    sandbox.patch_status(Kind::BareMetalMachine, MACHINE, Value::Null).await?;
    sandbox.operator().restart()?;

    let host = sandbox.wait_for_state(HOST, "provisioned").await?;
    sandbox.wait_for_condition(Kind::BareMetalMachine, MACHINE, "Ready", true).await?;
    assert_eq!(host.items("/status/hardwareDetails/storage").len(), 2);
    assert_eq!(sandbox.hetzner().server(SERVER), before);
    Ok(())
}
