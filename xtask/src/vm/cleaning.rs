//! The scenario `cleaning`: what is left on the disks after a release.

use std::fs;

use anyhow::{Result, ensure};
use ironherd_sim::sandbox::{Kind, Object};
use serde_json::{Value, json};

use super::{
    bench::{Bench, HOST, SECRET},
    guest_file,
    scenarios::IMAGES,
    systems::IMAGE,
};

const MACHINE: &str = "worker";
const PLANTED: &str = "planted-label-of-the-cluster";

/// Puts an `nvme` on the path that reports success for a format, and does nothing.
const LYING_NVME: &str = r#"
printf '%s\n' '#!/bin/sh' '[ "$1" = format ] || exec /usr/sbin/nvme "$@"' >/usr/local/sbin/nvme
chmod +x /usr/local/sbin/nvme"#;

pub(super) async fn play(bench: &mut Bench) -> Result<()> {
    let host = bench.add_host(json!({"rule": {"transport": "nvme"}})).await?;
    ensure!(host["status"]["rootDisks"] == json!(["NVME1"]), "the rule has selected other disks");
    erase_an_installed_system(bench).await?;

    release_with_old_volumes(bench, "Quick").await?;
    hint_both_disks(bench).await?;
    expect_cleaned(bench, "nvme1n1 by clearing signatures", PLANTED).await?;

    release_with_old_volumes(bench, "Erase").await?;
    bench.in_rescue(LYING_NVME, &[]).await?;
    hint_both_disks(bench).await?;
    bench.await_host(|host| host.condition("Ready").message.starts_with("Erasing")).await?;
    bench.sandbox.operator().restart()?;
    expect_cleaned(bench, "nvme1n1 by overwrite", PLANTED).await
}

/// The key to look for is the join token in the system's bootstrap data.
async fn erase_an_installed_system(bench: &mut Bench) -> Result<()> {
    bench.add_machine(MACHINE, &image("image-url-command-guest.sh")).await?;
    bench.await_machine(MACHINE).await?;
    ensure!(bench.nvme_disks_hold(SECRET)?, "the install has left no key to look for");
    bench.sandbox.patch(Kind::Host, HOST, json!({"spec": {"cleaning": "Erase"}})).await?;
    bench.sandbox.delete(Kind::Machine, MACHINE).await?;
    bench.await_state("cleaning").await?;
    expect_cleaned(bench, "by nvme-secure-erase", SECRET).await
}

/// Releases the host, and fills its disks while the cleaning waits for hints.
async fn release_with_old_volumes(bench: &mut Bench, mode: &str) -> Result<()> {
    let machine = mode.to_lowercase();
    let one_disk = json!({"spec": {"rootDeviceHints": {"rule": {"count": 1}}}});
    bench.sandbox.patch(Kind::Host, HOST, one_disk).await?;
    bench.add_machine(&machine, &image("image-url-command-missing")).await?;
    bench.expect_failure(&machine, "InstallFailed", "cannot read imageURLCommand").await?;

    let no_hints = json!({"spec": {"cleaning": mode, "rootDeviceHints": null}});
    bench.sandbox.patch(Kind::Host, HOST, no_hints).await?;
    bench.sandbox.delete(Kind::Machine, &machine).await?;
    bench.await_state("cleaning").await?;
    bench.in_rescue(&fs::read_to_string(guest_file("old-cluster.sh"))?, &[PLANTED]).await?;
    ensure!(bench.nvme_disks_hold(PLANTED)?, "nothing is planted");
    Ok(())
}

async fn hint_both_disks(bench: &Bench) -> Result<()> {
    let hints = json!({"spec": {"rootDeviceHints": {"rule": {"transport": "nvme", "count": 2}}}});
    bench.sandbox.patch(Kind::Host, HOST, hints).await.map(drop)
}

/// Checks that the cleaning ends with `summary`, and leaves no `text`, partition or signature.
async fn expect_cleaned(bench: &mut Bench, summary: &str, text: &str) -> Result<()> {
    let has_ended = |it: &Object| it.state() != "cleaning" || it["status"]["failure"].is_object();
    let host = bench.await_host(has_ended).await?;
    ensure!(host.state() == "available", "{}", host.condition("Ready").message);
    let done = bench.in_rescue("cat /root/.ironherd-clean/summary", &[]).await?;
    ensure!(done.contains(summary), "the job has done {done:?}, not {summary:?}");
    ensure!(!bench.nvme_disks_hold(text)?, "{text} is still on a disk after {done:?}");
    let script = "wipefs /dev/nvme[01]n1; lsblk --noheadings --raw -o NAME /dev/nvme[01]n1 | sort";
    let left = bench.in_rescue(script, &[]).await?;
    ensure!(left == "nvme0n1\nnvme1n1\n", "{left:?} is left after {done:?}");
    Ok(())
}

fn image(command: &str) -> Value {
    json!({
        "image": {"path": null, "url": format!("file://{IMAGES}/{IMAGE}")},
        "imageURLCommand": command,
    })
}
