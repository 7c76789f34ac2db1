//! Checks an image spec against a host's hardware, and adapts it to that.

use ironherd_api::hardware::{Cpu, Disk, Firmware, HardwareDetails};
use ironherd_api::remote::{Installer, Layout, Partition};

use super::rules::{self, SMALLEST_ROOT};
use super::size::mebibytes;
use super::{ImageSpec, Mismatch, OTHER_ARCHITECTURE, disk_image, image};

impl ImageSpec {
    /// Whether the image is for this processor, as far as its name tells.
    pub(crate) fn runs_on(&self, cpu: &Cpu) -> bool {
        match &self.installer {
            Installer::Installimage(it) => image::for_processor(&it.image, &cpu.arch).is_ok(),
            Installer::DiskImage(_) => {
                self.download.iter().all(|it| disk_image::may_run_on(&it.url, &cpu.arch))
            }
            _ => true,
        }
    }

    /// The installer for these disks of this hardware.
    pub(crate) fn fit(
        &self,
        hardware: &HardwareDetails,
        disks: &[&Disk],
    ) -> Result<Installer, Mismatch> {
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
            Installer::DiskImage(_) if count != 1 => {
                Err("with hints for RAID, which a whole-disk image cannot use")
            }
            Installer::DiskImage(_) if !self.runs_on(&hardware.cpu) => Err(OTHER_ARCHITECTURE),
            _ if data_disks == 0 => Err("with hints that do not suit swraid and swraidLevel"),
            Installer::Command(command)
                if command.wants_wwns && disks.iter().any(|disk| disk.wwn.is_empty()) =>
            {
                Err("whose disks have no WWN")
            }
            Installer::Installimage(layout) => {
                let mut layout = layout.clone();
                layout.image = image::for_processor(&layout.image, &hardware.cpu.arch)?;
                if hardware.firmware == Firmware::Uefi {
                    layout = with_esp(layout)
                        .ok_or("with UEFI, for whose esp at /boot/efi the layout has no place")?;
                }
                check_sizes(&layout, disks, data_disks)?;
                Ok(Installer::Installimage(layout))
            }
            other => Ok(other.clone()),
        }
    }
}

fn check_sizes(layout: &Layout, disks: &[&Disk], data_disks: u64) -> Result<(), Mismatch> {
    let need = need_per_disk(layout, data_disks);
    let root = layout.partitions.iter().find(|it| it.mount.as_str() == "/");
    let root = root.and_then(|root| mebibytes(&root.size));
    if disks.iter().any(|disk| disk.size_bytes.unsigned_abs() >> 20 <= need) {
        Err("with disks that are too small")
    } else if root.is_some_and(|size| size / data_disks < SMALLEST_ROOT) {
        // installimage compares each disk's share, not the total, with the minimum size.
        Err("on whose RAID each disk would hold less than 1500M of /")
    } else {
        Ok(())
    }
}

/// The MiB that each disk needs. Sizes mean usable space, and boot partitions are always mirrored.
fn need_per_disk(layout: &Layout, data_disks: u64) -> u64 {
    let least = |it: &Partition| mebibytes(&it.size).unwrap_or(SMALLEST_ROOT);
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
fn with_esp(mut layout: Layout) -> Option<Layout> {
    if layout.partitions.iter().any(|it| it.file_system.as_str() == "esp") {
        return Some(layout);
    }
    // The usual 256M is too small for FAT32 on a disk with 4K sectors.
    let [mount, file_system, size] = ["/boot/efi", "esp", "512M"].map(|text| text.parse().ok());
    // The partition that boots must stay among the first three, and `all` must stay last.
    let is_third = rules::place_of_boot(&layout) == Some(2);
    let can_follow = layout.partitions.get(2).is_some_and(|it| mebibytes(&it.size).is_some());
    let place = if is_third && can_follow { 3 } else { 0 };
    layout.partitions.insert(place, Partition::new(mount?, file_system?, size?));
    rules::check(&layout).is_ok().then_some(layout)
}
