//! First boots that fail, or whose success can be seen only from the Node.

use anyhow::Result;
use ironherd_api::names::annotation::{KEEP_ON_FAILURE, REMEDIATE_MACHINE};
use ironherd_sim::hetzner::{Running, ServerSpec};
use ironherd_sim::sandbox::{Kind, Servers, Snapshot, free_address};
use serde_json::json;

use crate::fleet::{Fleet, POOL, builder, host, short_timeout_check};
use crate::scene::{self, CLUSTER, MACHINE};

#[tokio::test]
async fn a_template_whose_first_boot_keeps_failing_backs_off() -> Result<()> {
    let fleet = Fleet::with_hosts(builder(), 2).await?;
    let sandbox = &fleet.sandbox;
    (1..=2).for_each(|server| sandbox.hetzner().change(server, ServerSpec::cloud_init_fails));
    sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;
    fleet.create_health_check(short_timeout_check(1).of_pool(POOL)).await?;

    let backs_off = |seen: &Snapshot| {
        let mut machines = seen.all(Kind::BareMetalMachine).iter();
        machines.any(|machine| machine.condition("Ready").reason == "InstallBackOff")
    };
    sandbox.wait_until("the third machine backs off", backs_off).await?;
    assert_eq!([1, 2].map(|server| fleet.installs(server)), [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_server_whose_first_boot_has_failed_can_be_kept_for_debugging() -> Result<()> {
    let fleet = Fleet::with_hosts(builder(), 1).await?;
    let sandbox = &fleet.sandbox;
    sandbox.hetzner().change(1, ServerSpec::cloud_init_fails);
    fleet.create_health_check(short_timeout_check(1)).await?;
    let kept = json!({"metadata": {"annotations": {KEEP_ON_FAILURE: "true"}}});
    sandbox.create_machine(MACHINE, CLUSTER).with(kept).await?;
    sandbox.wait_for_reason(Kind::Host, &host(1), "ProvisionSucceeded", "FirstBootFailed").await?;
    scene::restart(sandbox, 1, 1).await?;
    let owner = sandbox.get(Kind::Machine, MACHINE).await?;
    assert_eq!(owner.annotation(REMEDIATE_MACHINE), None);
    assert_eq!(sandbox.hetzner().server(1).running, Running::Installed);

    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    sandbox.wait_for_state(&host(1), "available").await.map(drop)
}

#[tokio::test]
async fn a_ready_node_proves_the_first_boot_of_a_server_whose_ssh_port_is_closed() -> Result<()> {
    let mut fleet = Fleet::with_hosts(builder(), 1).await?;
    let closed = json!({"spec": {"sshSpec": {"portAfterInstallImage": free_address()?.port()}}});
    fleet.sandbox.create_machine(MACHINE, CLUSTER).with(closed).await?;
    fleet.await_ready(1).await?;
    // One reset for the inspection, and one reboot into the installed system.
    let server = fleet.sandbox.hetzner().server(1);
    assert_eq!((server.resets.len(), server.ssh_reboots, server.installs.len()), (1, 1, 1));
    Ok(())
}
