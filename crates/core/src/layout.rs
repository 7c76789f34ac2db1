//! From a machine's `installImage` to a layout that is safe to hand to installimage.

use std::fmt::Display;

use ironherd_api::conditions::reason;
use ironherd_api::hardware::{Firmware, HardwareDetails};
use ironherd_api::machine::{self, InstallImage};
use ironherd_api::remote::{Layout, Partition, Subvolume, Word};

use crate::flow::Stall;

const FILE_SYSTEMS: [&str; 9] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "reiserfs", "swap", "esp", "none"];
const UNITS: [&str; 7] = ["", "M", "G", "T", "MiB", "GiB", "TiB"];

/// Checks what can be checked before a host is chosen.
pub(crate) fn validate(spec: &InstallImage) -> Result<Layout, Stall> {
    refuse_unsupported(spec)?;
    let image = word("image.path", spec.image.path.as_deref().unwrap_or_default())?;
    if !image.as_str().starts_with('/') {
        return Err(invalid("image.path", "must be an absolute path"));
    }
    let partitions = spec.partitions.iter().enumerate().map(|(index, spec_partition)| {
        let last = index + 1 == spec.partitions.len();
        partition(&format!("partitions[{index}]"), spec_partition, last)
    });
    let subvolumes = spec.btrfs_definitions.iter().enumerate().map(|(index, subvolume)| {
        let field = |name| format!("btrfsDefinitions[{index}].{name}");
        Ok(Subvolume::new(
            word(field("volume"), &subvolume.volume)?,
            word(field("subvolume"), &subvolume.subvolume)?,
            word(field("mount"), &subvolume.mount)?,
        ))
    });

    let mut layout = Layout::new(image, partitions.collect::<Result<_, _>>()?);
    layout.subvolumes = subvolumes.collect::<Result<_, Stall>>()?;
    layout.raid_level = match (spec.swraid, spec.swraid_level) {
        (0, _) => None,
        (1, level @ (0 | 1 | 5 | 6 | 10)) => Some(level as u8),
        _ => return Err(invalid("swraid", "must be 0 or 1, with swraidLevel 0, 1, 5, 6 or 10")),
    };
    let partition_mounts = layout.partitions.iter().map(|partition| &partition.mount);
    let mut mounts = partition_mounts.chain(layout.subvolumes.iter().map(|volume| &volume.mount));
    if !mounts.any(|mount| mount.as_str() == "/") {
        return Err(invalid("partitions", "must mount something at /"));
    }
    Ok(layout)
}

/// Why `layout` cannot go on `disks` disks of this hardware, as words that follow "the host".
pub(crate) fn misfit(
    layout: &Layout,
    hardware: &HardwareDetails,
    disks: usize,
) -> Option<&'static str> {
    let enough = match layout.raid_level {
        None => disks == 1,
        Some(5) => disks >= 3,
        Some(6) => disks >= 4,
        Some(_) => disks >= 2,
    };
    // installimage, too, goes by the image's name.
    let image = layout.image.as_str().rsplit('/').next().unwrap_or_default();
    let foreign = match hardware.cpu.arch.as_str() {
        "x86_64" => image.contains("-arm64-"),
        "aarch64" => image.contains("-amd64-"),
        _ => false,
    };
    match (enough, foreign) {
        (false, _) => Some("with hints that do not suit swraid and swraidLevel"),
        (_, true) => Some("of another architecture than the image"),
        _ => None,
    }
}

/// Adds the EFI system partition that a UEFI server needs, so that one template serves all.
pub(crate) fn for_firmware(mut layout: Layout, firmware: Firmware) -> Result<Layout, Stall> {
    let has_esp = layout.partitions.iter().any(|partition| partition.file_system.as_str() == "esp");
    if firmware == Firmware::Uefi && !has_esp {
        // The usual 256M is too small for FAT32 on a disk with 4K sectors.
        let [mount, file_system, size] = ["/boot/efi", "esp", "512M"].map(|text| word("esp", text));
        layout.partitions.insert(0, Partition::new(mount?, file_system?, size?));
    }
    Ok(layout)
}

fn refuse_unsupported(spec: &InstallImage) -> Result<(), Stall> {
    let given = |value: &Option<String>| value.as_ref().is_some_and(|text| !text.trim().is_empty());
    let lvm = spec.partitions.iter().any(|partition| partition.mount.trim() == "lvm");
    let refusal = if given(&spec.image_url_command) {
        "imageURLCommand is not supported. Give image.path."
    } else if given(&spec.image.url) {
        "image.url is not supported. Give image.path, an image in the rescue system."
    } else if lvm || !spec.logical_volume_definitions.is_empty() {
        "logicalVolumeDefinitions and lvm partitions are not supported: with them, installimage \
         removes the volume groups on every disk of the server."
    } else {
        return Ok(());
    };
    Err(Stall::new(reason::UNSUPPORTED, format!("spec.installImage.{refusal}")))
}

fn partition(field: &str, spec: &machine::Partition, last: bool) -> Result<Partition, Stall> {
    let mount = word(format!("{field}.mount"), &spec.mount)?;
    let path = mount.as_str();
    if !(path.starts_with('/') || path.starts_with("btrfs.") || ["swap", "none"].contains(&path)) {
        let fault = "must be an absolute path, swap, none or btrfs.<name>";
        return Err(invalid(format!("{field}.mount"), fault));
    }
    let file_system = spec.file_system.trim().to_ascii_lowercase();
    if !FILE_SYSTEMS.contains(&file_system.as_str()) {
        let fault = format!("must be one of {}", FILE_SYSTEMS.join(", "));
        return Err(invalid(format!("{field}.fileSystem"), fault));
    }
    let size = size(&spec.size, last).map_err(|fault| invalid(format!("{field}.size"), fault))?;
    Ok(Partition::new(mount, word(field, &file_system)?, word(field, &size)?))
}

/// installimage puts sizes into shell arithmetic, so one is written anew from its number.
fn size(text: &str, last: bool) -> Result<String, &'static str> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("all") {
        return if last { Ok("all".into()) } else { Err("may be all only on the last partition") };
    }
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse::<u32>().ok().filter(|number| *number > 0);
    let unit = UNITS.iter().find(|known| known.eq_ignore_ascii_case(unit.trim_start()));
    match (number, unit) {
        (Some(number), Some(unit)) => Ok(format!("{number}{unit}")),
        _ => Err("must be all, or a whole number with M, G, T, MiB, GiB or TiB"),
    }
}

fn word(field: impl Display, text: &str) -> Result<Word, Stall> {
    text.trim().parse().map_err(|fault| invalid(field, fault))
}

fn invalid(field: impl Display, fault: impl Display) -> Stall {
    Stall::new(reason::INVALID_SPEC, format!("spec.installImage.{field} {fault}."))
}
