//! Leader election and failover between operator replicas.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ironherd_sim::hetzner::ServerSpec;
use ironherd_sim::sandbox::{Sandbox, eventually};

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder};

/// Lets the operator manage Leases in the sandbox's namespace, and returns the flag that puts its
/// Lease there. Another test uses the Lease in `ironherd-system`.
pub(crate) async fn allow_lease(sandbox: &Sandbox) -> Result<String> {
    let (verbs, account) =
        ("--verb=get,create,update", "--serviceaccount=ironherd-system:ironherd");
    sandbox.kubectl(&["create", "role", "leader", verbs, "--resource=leases"]).await?;
    sandbox.kubectl(&["create", "rolebinding", "leader", "--role=leader", account]).await?;
    Ok(format!("--leader-elect-namespace={}", sandbox.namespace()))
}

/// Starts a second operator that uses the same namespace and simulated Hetzner as `first`.
async fn second_replica(first: &Sandbox) -> Result<Sandbox> {
    let (namespace, hetzner) = (first.namespace(), first.hetzner());
    let second = builder()
        .flag("--leader-elect=true")
        .flag(format!("--leader-elect-namespace={namespace}"))
        .flag(format!("--namespace={namespace}"))
        .flag(format!("--robot-url={}", hetzner.robot_url()))
        .flag(format!("--rescue-ssh-port={}", hetzner.ssh_port()));
    let second = second.start().await?;
    second.operator().wait_until_ready().await?;
    Ok(second)
}

#[tokio::test]
async fn killing_the_leader_during_an_install_hands_over_with_no_second_install() -> Result<()> {
    let sandbox = scene::with_cluster(builder().operator_stopped()).await?;
    sandbox.operator().restart_with(&["--leader-elect=true", &allow_lease(&sandbox).await?])?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.paste_suggested_hints(HOST).await?;
    let second = second_replica(&sandbox).await?;

    let hetzner = sandbox.hetzner();
    hetzner.change(SERVER, ServerSpec::install_hangs);
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    sandbox.wait_until("it installs", |_| !hetzner.server(SERVER).installs.is_empty()).await?;
    let waiting = second.operator().metrics().await?;
    assert!(waiting.contains("ironherd_leader 0") && !waiting.contains("reconciles_total{"));

    sandbox.operator().kill();
    eventually("the second replica has met the running install", async || {
        let seen = r#"reconciles_total{kind="HetznerBareMetalHost",result="success"}"#;
        Ok(second.operator().metrics().await?.contains(seen).then_some(()))
    })
    .await?;
    hetzner.release_install(SERVER);
    scene::provisioned(&sandbox, MACHINE).await?;
    let server = hetzner.server(SERVER);
    assert_eq!((server.installs.len(), server.resets.len(), server.ssh_reboots), (1, 1, 1));
    Ok(())
}

fn operator_id(sandbox: &Sandbox) -> Result<String> {
    Ok(sandbox.operator().process_id().context("the operator does not run")?.to_string())
}

fn signal_operator(sandbox: &Sandbox, signal: &str) -> Result<()> {
    let id = operator_id(sandbox)?;
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &id]).status()?;
    ensure!(sent.success(), "cannot send SIG{signal}");
    Ok(())
}

/// Stops the operator, and waits until it has stopped: on a busy machine, the signal takes a while.
async fn freeze_operator(sandbox: &Sandbox) -> Result<()> {
    signal_operator(sandbox, "STOP")?;
    eventually("it has stopped", async || {
        let ps = Command::new("ps").args(["-o", "stat=", "-p", &operator_id(sandbox)?]).output()?;
        Ok(ps.stdout.contains(&b'T').then_some(()))
    })
    .await
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_sends_no_queued_change() -> Result<()> {
    let sandbox = scene::with_cluster(builder().operator_stopped()).await?;
    let hetzner = sandbox.hetzner();
    scene::add_hosts(&sandbox, 1..=6).await?;
    let first_reset = hetzner.hold_next_reply("POST", "/reset");
    sandbox.operator().restart_with(&["--leader-elect=true", &allow_lease(&sandbox).await?])?;
    first_reset.reached().await;

    // Give the other hosts time to queue their calls behind that one, then stop the operator until
    // its Lease has expired. The Lease uses wall-clock time, so the test must sleep.
    tokio::time::sleep(Duration::from_secs(1)).await;
    freeze_operator(&sandbox).await?;
    first_reset.release();
    tokio::time::sleep(Duration::from_secs(11)).await;
    let sent_before = hetzner.calls().len();
    signal_operator(&sandbox, "CONT")?;

    eventually("it has ended", async || Ok(sandbox.operator().ensure_not_crashed().err())).await?;
    sandbox.operator().kill();
    let late = hetzner.calls().split_off(sent_before);
    assert!(late.iter().all(|call| call.method == "GET"), "{late:?}");
    Ok(())
}
