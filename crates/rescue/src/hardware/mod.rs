//! Parses the output of the inspection tools into [`HardwareDetails`].
//!
//! An install depends on disks, addresses and firmware, so failing to parse them is an error. The
//! other fields are informational, and stay empty if they cannot be parsed.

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
