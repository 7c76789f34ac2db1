//! Partitions, logical volumes and subvolumes, each field in installimage's spelling.

use ironherd_api::machine::InstallImage;
use ironherd_api::remote::{Layout, Partition, Subvolume, Volume, Word};

use super::size::split_size;
use super::{invalid, rules, word};
use crate::reconcile::NotReady;

const FILE_SYSTEMS: [&str; 9] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "reiserfs", "swap", "esp", "none"];

pub(super) fn layout(
    spec: &InstallImage,
    image: Word,
    raid_level: Option<u8>,
) -> Result<Layout, NotReady> {
    let partitions = spec.partitions.iter().enumerate().map(|(index, it)| {
        let field = |name| format!("partitions[{index}].{name}");
        let size = size(field("size"), &it.size, index + 1 == spec.partitions.len())?;
        if it.mount.trim() == "lvm" {
            let group = lvm_name(field("fileSystem"), &it.file_system)?;
            return Ok(Partition::new(word(field("mount"), "lvm")?, group, size));
        }
        let mount = mount(field("mount"), &it.mount)?;
        Ok(Partition::new(mount, file_system(field("fileSystem"), &it.file_system)?, size))
    });
    let definitions = &spec.logical_volume_definitions;
    let volumes = definitions.iter().enumerate().map(|(index, it)| {
        let field = |name| format!("logicalVolumeDefinitions[{index}].{name}");
        let is_last =
            definitions.iter().rposition(|other| other.vg.trim() == it.vg.trim()) == Some(index);
        let content = Partition::new(
            mount(field("mount"), &it.mount)?,
            file_system(field("filesystem"), &it.filesystem)?,
            size(field("size"), &it.size, is_last)?,
        );
        Ok(Volume::new(lvm_name(field("vg"), &it.vg)?, lvm_name(field("name"), &it.name)?, content))
    });
    let subvolumes = spec.btrfs_definitions.iter().enumerate().map(|(index, it)| {
        let field = |name| format!("btrfsDefinitions[{index}].{name}");
        let volume = word(field("volume"), &it.volume)?;
        let subvolume = word(field("subvolume"), &it.subvolume)?;
        Ok(Subvolume::new(volume, subvolume, word(field("mount"), &it.mount)?))
    });

    let mut layout = Layout::new(image, partitions.collect::<Result<_, NotReady>>()?);
    layout.volumes = volumes.collect::<Result<_, NotReady>>()?;
    layout.subvolumes = subvolumes.collect::<Result<_, NotReady>>()?;
    layout.raid_level = raid_level;
    rules::check(&layout).map_err(|fault| invalid("partitions", fault))?;
    Ok(layout)
}

fn mount(field: String, text: &str) -> Result<Word, NotReady> {
    let mount = word(&field, text)?;
    let text = mount.as_str();
    let starts_a_name = |name: &str| name.starts_with(|c: char| c.is_ascii_alphanumeric());
    let is_btrfs = text.strip_prefix("btrfs.").is_some_and(starts_a_name);
    if text.starts_with('/') || is_btrfs || ["swap", "none"].contains(&text) {
        return Ok(mount);
    }
    Err(invalid(field, "must be an absolute path, swap, none, lvm or btrfs.<name>"))
}

fn file_system(field: String, text: &str) -> Result<Word, NotReady> {
    match FILE_SYSTEMS.iter().find(|known| known.eq_ignore_ascii_case(text.trim())) {
        Some(known) => word(field, known),
        None => Err(invalid(field, format!("must be one of {}", FILE_SYSTEMS.join(", ")))),
    }
}

fn lvm_name(field: String, text: &str) -> Result<Word, NotReady> {
    let name = word(&field, text)?;
    match name.as_str().contains(['/', '@']) {
        true => Err(invalid(field, "must hold no / and no @")),
        false => Ok(name),
    }
}

/// Parses a size and formats it again, because installimage puts it into shell arithmetic.
fn size(field: String, text: &str, is_last: bool) -> Result<Word, NotReady> {
    match split_size(text.trim()) {
        Some((number, (unit, _))) => word(field, &format!("{number}{unit}")),
        None if !text.trim().eq_ignore_ascii_case("all") => {
            Err(invalid(field, "must be all, or a whole number with M, G, T, MiB, GiB or TiB"))
        }
        None if is_last => word(field, "all"),
        None => {
            Err(invalid(field, "may be all only on the last partition, or a group's last volume"))
        }
    }
}
