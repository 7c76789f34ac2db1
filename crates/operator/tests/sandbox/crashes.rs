//! Kills the operator at every Robot request and SSH command of a host's lifecycle, and restarts
//! the API server during a rollout.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use ironherd_sim::hetzner::{Disk, Moment, Running, ServerSpec};
use ironherd_sim::sandbox::{ControlPlane, Kind};
use serde_json::json;

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder, provisioned};
use crate::watches::relay;

#[tokio::test]
async fn a_kill_just_before_each_request_causes_no_extra_reboot_or_install() -> Result<()> {
    run_lifecycle_with_kills(Moment::Before).await
}

#[tokio::test]
async fn a_kill_just_after_each_request_causes_no_extra_reboot_or_install() -> Result<()> {
    run_lifecycle_with_kills(Moment::After).await
}

/// Inspects, provisions, releases and deletes a host, and kills the operator at each request. A
/// request repeated in the same stage and boot is let through, so that the host makes progress.
async fn run_lifecycle_with_kills(at: Moment) -> Result<()> {
    let sandbox = Arc::new(scene::with_cluster(builder().flag("--boot-timeout=5s")).await?);
    let (killed_at, stage) =
        (Arc::new(Mutex::new(BTreeSet::new())), Arc::new(Mutex::new("inspection")));
    let (weak_sandbox, known, current) =
        (Arc::downgrade(&sandbox), killed_at.clone(), stage.clone());
    sandbox.hetzner().intercept(move |moment, request| {
        let Some(sandbox) = weak_sandbox.upgrade().filter(|_| moment == at) else { return false };
        let server = sandbox.hetzner().server(SERVER);
        let boots = server.resets.len() + server.ssh_reboots;
        let is_new =
            known.lock().unwrap().insert((request.to_owned(), boots, *current.lock().unwrap()));
        if is_new {
            sandbox.operator().restart().unwrap();
        }
        is_new
    });
    let server = || sandbox.hetzner().server(SERVER);

    sandbox.create_host(HOST, SERVER).await?;
    sandbox.paste_suggested_hints(HOST).await?;
    sandbox.wait_for_state(HOST, "available").await?;
    *stage.lock().unwrap() = "install";
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    provisioned(&sandbox, MACHINE).await?;
    scene::restart(&sandbox, 1, 1).await?;
    let running = server();
    assert_eq!((running.running, running.bootstrapped), (Running::Installed, true));
    assert_eq!((running.resets.len(), running.ssh_reboots), (1, 1));

    *stage.lock().unwrap() = "release";
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    sandbox.wait_for_state(HOST, "available").await?;
    sandbox.delete(Kind::Host, HOST).await?;
    sandbox.wait_until_gone(Kind::Host, HOST).await?;

    let end = server();
    assert_eq!((end.installs.len(), end.resets.len() + end.ssh_reboots), (1, 3));
    assert!(!end.rescue_armed && scene::keys_in_robot(&sandbox).is_empty());
    assert!(!sandbox.get(Kind::Secret, &format!("{HOST}-rescue-{SERVER}")).await?.exists());
    let files = || std::fs::read_dir(sandbox.operator().temp_dir()).unwrap().count();
    sandbox.wait_until("no login has left a file", |_| files() == 0).await?;
    let killed_at = killed_at.lock().unwrap();
    for request in ["POST /reset/101", "POST /key", "install", "reboot", "reset-node"] {
        assert!(
            killed_at.iter().any(|(it, ..)| it == request),
            "no kill at {request}: {killed_at:?}"
        );
    }
    assert!(killed_at.len() > 20, "{killed_at:?}");
    Ok(())
}

#[tokio::test]
async fn a_rollout_outlasts_a_restart_of_the_api_server_and_cut_watches() -> Result<()> {
    let control_plane = ControlPlane::start().await?;
    let cut = relay(&control_plane).await?;
    let sandbox = scene::with_machine(builder().control_plane(control_plane)).await?;
    let (hetzner, running) = (sandbox.hetzner(), sandbox.hetzner().server(SERVER));
    for number in 1..=3 {
        sandbox.add_server(number)?;
        hetzner.change(number, ServerSpec::install_hangs);
        let hints = json!({"spec": {"rootDeviceHints": {"wwn": Disk::nvme(number, 0).wwn}}});
        sandbox.create_host(&format!("new-{number}"), number).with(hints).await?;
        sandbox.create_machine(&format!("m-{number}"), CLUSTER).await?;
        cut.send_replace(false);
    }
    let installing = || (1..=3).filter(|&it| !hetzner.server(it).installs.is_empty()).count();
    sandbox.wait_until("the installs run", |_| installing() == 3).await?;

    (1..=3).for_each(|number| hetzner.release_install(number));
    sandbox.control_plane().restart_apiserver().await?;
    for number in 1..=3 {
        cut.send_replace(false);
        provisioned(&sandbox, &format!("m-{number}")).await?;
    }
    for server in (1..=3).map(|number| hetzner.server(number)) {
        assert_eq!((server.installs.len(), server.resets.len(), server.ssh_reboots), (1, 1, 1));
    }
    assert_eq!(hetzner.server(SERVER), running);
    assert!(scene::keys_in_robot(&sandbox).is_empty());
    Ok(())
}
