//! The output of `lsblk --json --bytes`.

use ironherd_api::hardware::Disk;
use ironherd_api::remote::RemoteError;
use serde::Deserialize;

use super::smart;
use crate::answer::{self, Answer, unreadable};

/// Name prefixes of devices that lsblk reports as disks, but that are in memory or on the network.
const VIRTUAL: [&str; 3] = ["zram", "ram", "nbd"];

#[derive(Deserialize)]
struct Listing {
    blockdevices: Vec<Device>,
}

/// A top-level block device. Its `children` (partitions and RAID arrays) are not read.
#[derive(Deserialize)]
struct Device {
    name: String,
    r#type: String,
    size: Option<i64>,
    rota: Option<bool>,
    wwn: Option<String>,
    serial: Option<String>,
    vendor: Option<String>,
    model: Option<String>,
    tran: Option<String>,
    pttype: Option<String>,
    fstype: Option<String>,
}

pub(super) fn parse(answer: &Answer) -> Result<Vec<Disk>, RemoteError> {
    let listing: Listing =
        serde_json::from_str(answer.text("lsblk")).map_err(|_| unreadable("lsblk"))?;
    let disks = answer::at_most(listing.blockdevices.into_iter().filter(is_whole_disk), "disks")?;
    Ok(disks.into_iter().map(|device| disk(device, answer)).collect())
}

/// Whether the device is a physical disk. An empty card reader or virtual drive has no size.
fn is_whole_disk(device: &Device) -> bool {
    device.r#type == "disk"
        && device.size.is_some_and(|size| size > 0)
        && !VIRTUAL.iter().any(|prefix| device.name.starts_with(prefix))
}

fn disk(device: Device, answer: &Answer) -> Disk {
    let trimmed = |field: Option<String>| field.unwrap_or_default().trim().to_owned();
    let mut disk = Disk::default();
    (disk.health, disk.smart) = smart::parse(answer.text(&format!("smartctl {}", device.name)));
    disk.name = device.name;
    disk.wwn = trimmed(device.wwn);
    disk.serial_number = trimmed(device.serial);
    disk.vendor = trimmed(device.vendor);
    disk.model = trimmed(device.model);
    disk.transport = trimmed(device.tran);
    disk.size_bytes = device.size.unwrap_or_default();
    disk.size_gb = disk.size_bytes / 1_000_000_000;
    disk.rota = device.rota.unwrap_or_default();
    disk.formatted = device.pttype.or(device.fstype).is_some();
    disk
}
