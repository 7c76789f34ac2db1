//! `cargo xtask vm-record`: runs `inspect.sh` in a guest, and saves the output for the simulator.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use ironherd_sim::sandbox::{Firmware, workspace_root};
use serde_json::Value;

use super::{
    Parts,
    bench::{Bench, Hardware},
    guest_file, require_tools, systems,
};

pub(crate) async fn run() -> Result<()> {
    require_tools()?;
    // The operator is never started.
    let parts =
        Parts { operator: PathBuf::new(), systems: systems::provide()?, installimage: None };
    let hardware =
        Hardware { firmware: Firmware::Bios, cores: 1, has_failing_disk: true, has_tap: false };
    let bench = Bench::start("record", hardware, &parts).await?;

    let blank = inspect(&bench).await?;
    let missing = bench.in_rescue("smartctl --json -a /dev/sdz || true", &[]).await?;
    bench.in_rescue(&fs::read_to_string(guest_file("raid-layout.sh"))?, &[]).await?;
    let installed = inspect(&bench).await?;

    let folder = workspace_root().join("crates/sim/recorded");
    for (file, text) in [
        ("lscpu.json", json_section(&blank, "lscpu")?),
        ("ip-addr.json", json_section(&blank, "ip-addr")?),
        ("lsblk-blank.json", json_section(&blank, "lsblk")?),
        ("lsblk-installed.json", json_section(&installed, "lsblk")?),
        ("smartctl-nvme.json", json_section(&blank, "smartctl nvme0n1")?),
        ("smartctl-nvme-failing.json", json_section(&blank, "smartctl nvme1n1")?),
        ("smartctl-sata.json", json_section(&blank, "smartctl sda")?),
        ("smartctl-missing.json", missing.trim()),
    ] {
        fs::write(folder.join(file), format!("{text}\n"))?;
    }
    println!("Wrote {}. Run `cargo xtask test` before you commit it.", folder.display());
    Ok(())
}

async fn inspect(bench: &Bench) -> Result<String> {
    let read = |name| fs::read_to_string(workspace_root().join("crates/rescue/scripts").join(name));
    let boot = bench.in_rescue("cat /proc/sys/kernel/random/boot_id", &[]).await?;
    bench.in_rescue(&(read("prelude.sh")? + &read("inspect.sh")?), &[boot.trim()]).await
}

fn json_section<'a>(output: &'a str, name: &str) -> Result<&'a str> {
    let heading = format!("{name}\n");
    let text = output.split("\n### ").find_map(|section| section.strip_prefix(&heading));
    let text = text.with_context(|| format!("the inspection has no section {name}"))?;
    serde_json::from_str::<Value>(text).with_context(|| format!("{name} is not JSON"))?;
    Ok(text.trim())
}
