//! Simulates a cleaning: runs the checks of its script, and records which disks it would write.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::install;
use super::output::section;
use super::upload::{Upload, check_disks};
use crate::hetzner::fleet::{Cleaning, Server};

pub(super) fn start(
    server: &mut Server,
    boot_id: &str,
    archive: &[u8],
    now: Timestamp,
) -> Result<()> {
    ensure!(
        install::of_boot(server, boot_id).is_none(),
        "an install has been started in this boot"
    );
    let upload = Upload::unpack(archive)?;
    if of_boot(server, boot_id).is_none() {
        let disks = check_disks(server, &upload.text("disks")?).map_err(|error| error.to_string());
        disks.iter().for_each(|disks| server.clean(disks));
        let (erases, ends) = (upload.bytes("erase").is_ok(), now + server.timing.install);
        server.history.cleanings.push(Cleaning { boot_id: boot_id.into(), disks, erases, ends });
    }
    Ok(())
}

pub(super) fn status(server: &Server, boot_id: &str, now: Timestamp) -> String {
    let (state, detail) = match of_boot(server, boot_id).map(|cleaning| &cleaning.disks) {
        None => ("absent", String::new()),
        Some(Err(error)) => ("failed", section("error", error)),
        Some(Ok(_)) if is_running(server, boot_id, now) => {
            ("running", section("percent", "100\n0"))
        }
        Some(Ok(disks)) => ("finished", section("summary", disks.join("\n"))),
    };
    section("state", state) + &detail
}

pub(super) fn is_running(server: &Server, boot_id: &str, now: Timestamp) -> bool {
    let started = of_boot(server, boot_id).filter(|cleaning| cleaning.disks.is_ok());
    started.is_some_and(|cleaning| now < cleaning.ends || server.spec.install_hangs)
}

fn of_boot<'a>(server: &'a Server, boot_id: &str) -> Option<&'a Cleaning> {
    server.history.cleanings.last().filter(|cleaning| cleaning.boot_id == boot_id)
}
