use std::process::Stdio;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::{Disk, DiskHealth, ResetType, Running, ServerSpec, Simulator, Timing};
use ironherd_sim::sandbox::{ROBOT_PASSWORD, ROBOT_USER};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::herd::{Run, command};

const SERVER: u32 = 301;

async fn hetzner(server: ServerSpec) -> Result<Simulator> {
    let hetzner = Simulator::start(Timing::default()).await?;
    hetzner.add_account(ROBOT_USER, ROBOT_PASSWORD);
    hetzner.add_server(ROBOT_USER, server)?;
    Ok(hetzner)
}

fn inspect(hetzner: &Simulator) -> Command {
    let (url, port) = (hetzner.robot_url(), hetzner.ssh_port());
    let flags = format!("--robot-url={url} --rescue-ssh-port={port} --poll-interval=50ms");
    let mut command = command(&format!("inspect {SERVER} {flags}"));
    command.env("HETZNER_ROBOT_USER", ROBOT_USER).env("HETZNER_ROBOT_PASSWORD", ROBOT_PASSWORD);
    command
}

#[track_caller]
fn assert_nothing_is_left(hetzner: &Simulator) {
    assert!(hetzner.keys(ROBOT_USER).is_empty());
    assert!(!hetzner.server(SERVER).rescue_armed);
}

#[tokio::test]
async fn a_confirmed_inspection_reads_the_hardware_with_one_reset() -> Result<()> {
    let disks = [Disk::nvme(SERVER, 0).health(DiskHealth::Failing), Disk::sata(SERVER, 1)];
    let server = ServerSpec::new(SERVER).name("bm-worker").disks(disks.clone()).blank_wwns_for(1);
    let hetzner = hetzner(server).await?;
    Run::of(&mut inspect(&hetzner)).await?.exits(4).says("--yes");
    assert!(hetzner.calls().is_empty());

    let run = Run::of(inspect(&hetzner).args(["--yes", "-o", "json"])).await?.exits(0);
    let found = run.says("name of a provisioned node").says("Resetting the server").json()?;
    assert_eq!(found["hardware"]["storage"][0]["health"], "Failed");
    assert_eq!(found["suggestedHints"], json!({"wwn": disks[1].wwn}));
    let server = hetzner.server(SERVER);
    assert_eq!((server.resets, server.running), (vec![ResetType::Sw], Running::Rescue));
    assert_nothing_is_left(&hetzner);
    Ok(())
}

#[tokio::test]
async fn a_host_key_that_robot_has_not_recorded_is_not_trusted() -> Result<()> {
    let hetzner = hetzner(ServerSpec::new(SERVER).wrong_host_keys()).await?;
    let run = Run::of(inspect(&hetzner).args(["--yes", "--boot-timeout=1s"])).await?.exits(1);
    let run = run.says("in 3 resets").says("not the one that Robot has recorded");
    assert!(run.stdout.is_empty() && !run.stderr.contains("kubectl"), "{run:?}");
    assert!(hetzner.server(SERVER).commands.iter().all(|command| command.name == "greet"));
    assert_nothing_is_left(&hetzner);
    Ok(())
}

#[tokio::test]
async fn an_interruption_takes_back_what_is_still_on_its_way_to_robot() -> Result<()> {
    for (path, signal) in [("/key", "-INT"), ("/boot", "-TERM"), ("/reset", "-HUP")] {
        let hetzner = hetzner(ServerSpec::new(SERVER).never_boots()).await?;
        let call = hetzner.hold_next("POST", path);
        let mut child = inspect(&hetzner).arg("--yes").stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().context("no output")?).lines();
        call.reached().await;
        let id = child.id().context("it has ended")?.to_string();
        Run::of(Command::new("sh").args(["-c", r#"kill "$0" "$1""#, signal, &id])).await?.exits(0);
        while !lines.next_line().await?.context("it has ended")?.contains("Removing") {}
        // Cleanup must also finish when standard error is closed.
        drop(lines);
        call.release();

        assert_eq!(child.wait().await?.code(), Some(130), "{path}");
        assert_nothing_is_left(&hetzner);
    }
    Ok(())
}
