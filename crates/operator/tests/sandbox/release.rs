use anyhow::Result;
use ironherd_sim::hetzner::{InstallOutcome, Running, ServerSpec};
use ironherd_sim::sandbox::{Kind, Object};
use serde_json::json;

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder, provisioned};

#[tokio::test]
async fn a_deleted_machine_hands_its_host_to_the_next() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;

    let host = sandbox.wait_for_state(HOST, "available").await?;
    assert_eq!((host.consumer(), host.condition("ProvisionSucceeded").status), (None, ""));
    let server = sandbox.hetzner().server(SERVER);
    assert_eq!((server.kubeadm_resets, server.running), (1, Running::Rescue));
    assert!(scene::keys_in_robot(&sandbox).is_empty());

    sandbox.create_machine("next", CLUSTER).await?;
    provisioned(&sandbox, "next").await?;
    // One reset for the inspection. Both installs and the release reboot the server over SSH.
    let server = sandbox.hetzner().server(SERVER);
    assert_eq!((server.resets.len(), server.ssh_reboots), (1, 3));
    Ok(())
}

#[tokio::test]
async fn a_deletion_during_the_install_stops_the_installer() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    let hetzner = sandbox.hetzner();
    hetzner.change(SERVER, ServerSpec::install_hangs);
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    sandbox.wait_until("it installs", |_| !hetzner.server(SERVER).installs.is_empty()).await?;

    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    sandbox.wait_for_state(HOST, "available").await?;
    assert_eq!(hetzner.server(SERVER).installs[0].outcome, InstallOutcome::Interrupted);
    Ok(())
}

#[tokio::test]
async fn a_dead_server_holds_up_its_machine_only_until_the_deadline() -> Result<()> {
    let sandbox = scene::with_machine(builder().flag("--release-timeout=2s")).await?;
    sandbox.hetzner().kill(SERVER);
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;

    let host = sandbox.get(Kind::Host, HOST).await?;
    assert_eq!((host.state(), host.consumer()), ("deprovisioning", None));
    Ok(())
}

#[tokio::test]
async fn deleting_the_cluster_returns_its_hosts_and_leaves_nothing() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.wait_until_gone(Kind::Cluster, CLUSTER).await?;

    let seen = sandbox.snapshot().await?;
    assert_eq!(seen.all(Kind::BareMetalMachine), []);
    assert_eq!(seen.all(Kind::HetznerCluster), []);
    assert_eq!(seen.host(HOST).state(), "available");
    Ok(())
}

#[tokio::test]
async fn an_erase_outlasts_its_machine_and_a_restart_and_spares_the_other_disk() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    sandbox.patch(Kind::Host, HOST, json!({"spec": {"cleaning": "Erase"}})).await?;
    sandbox.hetzner().change(SERVER, ServerSpec::install_hangs);
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    let is_erasing = |host: &Object| host.condition("Ready").message.starts_with("Erasing");
    sandbox.wait_for(Kind::Host, HOST, "is being erased", is_erasing).await?;

    scene::restart(&sandbox, 1, 0).await?;
    assert_eq!(sandbox.get(Kind::Host, HOST).await?.state(), "cleaning");
    sandbox.hetzner().release_install(SERVER);
    sandbox.wait_for_state(HOST, "available").await?;
    let server = sandbox.hetzner().server(SERVER);
    let [cleaning] = &server.cleanings[..] else { panic!("{:?}", server.cleanings) };
    assert_eq!(
        (cleaning.erases, &cleaning.disks),
        (true, &Ok(vec![server.disks[0].serial.clone()]))
    );
    Ok(())
}
