//! Whether a recipe suits a host.

use ironherd_api::hardware::{Disk, Firmware, HardwareDetails};
use ironherd_api::remote::{Installer, Layout, Partition};

use super::partitions::mebibytes;
use super::{Recipe, word};
use crate::flow::Stall;

/// The least that `all` must come to, in MiB. installimage asks this of the root.
const SMALLEST_REST: u64 = 1500;

impl Recipe {
    /// Why it cannot go on these disks of this hardware, as words that follow "a host".
    pub(crate) fn misfit(
        &self,
        hardware: &HardwareDetails,
        disks: &[&Disk],
    ) -> Option<&'static str> {
        let count = disks.len() as u64;
        let data_disks = match self.raid_level {
            None => u64::from(count == 1),
            Some(_) if count < 2 => 0,
            Some(0) => count,
            Some(1) => 1,
            Some(5) if count >= 3 => count - 1,
            Some(6) if count >= 4 => count - 2,
            Some(10) => count / 2,
            Some(_) => 0,
        };
        match &self.installer {
            _ if data_disks == 0 => Some("with hints that do not suit swraid and swraidLevel"),
            Installer::Command(command) if command.wants_wwns => {
                disks.iter().any(|disk| disk.wwn.is_empty()).then_some("whose disks have no WWN")
            }
            Installer::Installimage(layout) if is_foreign(layout, hardware) => {
                Some("of another architecture than the image")
            }
            Installer::Installimage(layout) => {
                let layout = for_firmware(layout.clone(), hardware.firmware).ok()?;
                let smallest =
                    disks.iter().map(|disk| disk.size_bytes.unsigned_abs() >> 20).min()?;
                (smallest <= need_per_disk(&layout, data_disks))
                    .then_some("with disks that are too small")
            }
            _ => None,
        }
    }
}

/// installimage, too, goes by the image's name.
fn is_foreign(layout: &Layout, hardware: &HardwareDetails) -> bool {
    let image = layout.image.as_str().rsplit('/').next().unwrap_or_default();
    match hardware.cpu.arch.as_str() {
        "x86_64" => image.contains("-arm64-"),
        "aarch64" => image.contains("-amd64-"),
        _ => false,
    }
}

/// In MiB. Sizes mean usable space, and what the firmware reads is mirrored at every level.
fn need_per_disk(layout: &Layout, data_disks: u64) -> u64 {
    let least = |it: &Partition| mebibytes(&it.size).unwrap_or(SMALLEST_REST);
    let need = |partition: &Partition| match partition.mount.as_str() {
        "/boot" | "/boot/efi" => least(partition),
        "swap" if layout.raid_level != Some(0) => least(partition),
        "lvm" if mebibytes(&partition.size).is_none() => {
            let volumes = layout.volumes.iter().filter(|it| it.group == partition.file_system);
            volumes.map(|it| least(&it.content)).fold(0, u64::saturating_add).div_ceil(data_disks)
        }
        _ => least(partition).div_ceil(data_disks),
    };
    layout.partitions.iter().map(need).fold(0, u64::saturating_add)
}

/// Adds the EFI system partition that a UEFI server needs, so that one template serves all.
pub(crate) fn for_firmware(mut layout: Layout, firmware: Firmware) -> Result<Layout, Stall> {
    let has_esp = layout.partitions.iter().any(|partition| partition.file_system.as_str() == "esp");
    if firmware == Firmware::Uefi && !has_esp {
        // The usual 256M is too small for FAT32 on a disk with 4K sectors.
        let [mount, file_system, size] = ["/boot/efi", "esp", "512M"].map(|text| word("esp", text));
        // The partition that boots must stay among the first three.
        let place_of = |mount| layout.partitions.iter().position(|it| it.mount.as_str() == mount);
        let is_third = place_of("/boot").or(place_of("/")) == Some(2);
        let can_follow = layout.partitions.get(2).is_some_and(|it| mebibytes(&it.size).is_some());
        let place = if is_third && can_follow { 3 } else { 0 };
        layout.partitions.insert(place, Partition::new(mount?, file_system?, size?));
    }
    Ok(layout)
}
