//! From the tools' output to [`HardwareDetails`].
//!
//! Disks, addresses and firmware decide an install, so they must be readable. The rest is
//! cosmetic, and is left empty where it is not.

mod cpu;
mod disks;
mod nics;
mod smart;
#[cfg(test)]
mod tests;

use ironherd_api::hardware::{Firmware, HardwareDetails};
use ironherd_api::remote::RemoteError;

use crate::answer::{Answer, unreadable};

const KIB_PER_GIB: i64 = 1 << 20;

pub(crate) fn details(answer: &Answer) -> Result<HardwareDetails, RemoteError> {
    let mut details = HardwareDetails::default();
    details.cpu = cpu::parse(answer.text("lscpu"));
    details.ram_gb = memory_gib(answer.text("meminfo")).unwrap_or_default();
    details.nics = nics::parse(answer)?;
    details.storage = disks::parse(answer)?;
    details.firmware = match answer.text("firmware") {
        "bios" => Firmware::Bios,
        "uefi" => Firmware::Uefi,
        _ => return Err(unreadable("firmware")),
    };
    Ok(details)
}

fn memory_gib(meminfo: &str) -> Option<i64> {
    let kib: i64 = meminfo.split_whitespace().nth(1)?.parse().ok()?;
    Some(kib.checked_add(KIB_PER_GIB / 2)? / KIB_PER_GIB)
}
