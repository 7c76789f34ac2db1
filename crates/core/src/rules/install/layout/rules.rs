//! What installimage asks of a layout on any host.
//!
//! The disks are wiped before installimage reads its configuration, so check these rules first.

use std::collections::BTreeSet;

use ironherd_api::remote::{Layout, Partition, Word};

use super::distribution::Distribution;
use super::size::mebibytes;

// In MiB.
pub(super) const SMALLEST_ROOT: u64 = 1500;
const SMALLEST_BOOT: u64 = 200;
const SMALLEST_ESP: u64 = 256;

/// The error completes a sentence that starts with "partitions".
type Checked = Result<(), &'static str>;

pub(super) fn check(layout: &Layout) -> Checked {
    mounts(layout)?;
    groups(layout)?;
    subvolumes(layout)?;
    boot(layout)?;
    Distribution::of(layout.image.as_str()).check(layout)?;
    layout.partitions.iter().try_for_each(partition)?;
    layout.volumes.iter().try_for_each(|volume| logical_volume(&volume.content))
}

/// Whether installimage would mistake the volume group `existing` for `wanted`, and so not create
/// `wanted`. It searches the list of groups with that name as a pattern.
pub(crate) fn is_mistaken_for(existing: &str, wanted: &str) -> bool {
    let matches = |part: &[u8]| wanted.bytes().zip(part).all(|(a, b)| a == b'.' || a == *b);
    existing.as_bytes().windows(wanted.len().max(1)).any(matches)
}

fn place_of(layout: &Layout, mount: &str) -> Option<usize> {
    layout.partitions.iter().position(|it| it.mount.as_str() == mount)
}

/// The partition that holds the kernel.
pub(super) fn place_of_boot(layout: &Layout) -> Option<usize> {
    place_of(layout, "/boot").or(place_of(layout, "/"))
}

/// Checks that `/` is mounted, and that no mount point repeats. Only partitions may repeat `swap`.
fn mounts(layout: &Layout) -> Checked {
    let partitions = layout.partitions.iter().map(|it| it.mount.as_str());
    let mounts: Vec<_> = (partitions.filter(|mount| !["lvm", "swap"].contains(mount)))
        .chain(layout.volumes.iter().map(|it| it.content.mount.as_str()))
        .chain(layout.subvolumes.iter().map(|it| it.mount.as_str()))
        .filter(|mount| *mount != "none")
        .collect();
    require(mounts.contains(&"/"), "must mount something at /")?;
    let distinct: BTreeSet<_> = mounts.iter().collect();
    require(distinct.len() == mounts.len(), "must not use a mount point twice")
}

fn groups(layout: &Layout) -> Checked {
    let physical = layout.partitions.iter().filter(|it| it.mount.as_str() == "lvm");
    let mut created = BTreeSet::new();
    for group in physical.map(|it| it.file_system.as_str()) {
        require(
            created.contains(group) || !created.iter().any(|it: &&str| is_mistaken_for(it, group)),
            "must list a volume group before any whose name contains its own",
        )?;
        created.insert(group);
        require(has_room(layout, group), "must give a volume group room for all of its volumes")?;
    }
    require(
        created == layout.volumes.iter().map(|it| it.group.as_str()).collect(),
        "must have an lvm partition for each group in logicalVolumeDefinitions, and no other",
    )
}

fn has_room(layout: &Layout, group: &str) -> bool {
    let is_member =
        |it: &&Partition| it.mount.as_str() == "lvm" && it.file_system.as_str() == group;
    let members = layout.partitions.iter().filter(is_member);
    let room: Option<u128> = members.map(|it| mebibytes(&it.size).map(u128::from)).sum();
    let volumes = layout.volumes.iter().filter(|it| it.group.as_str() == group);
    let need: u128 = volumes.filter_map(|it| mebibytes(&it.content.size)).map(u128::from).sum();
    room.is_none_or(|room| need <= room)
}

fn subvolumes(layout: &Layout) -> Checked {
    let mounts = layout.partitions.iter().map(|it| &it.mount);
    let volumes: BTreeSet<_> = mounts.filter(|it| is_btrfs(it)).map(Word::as_str).collect();
    require(
        volumes == layout.subvolumes.iter().map(|it| it.volume.as_str()).collect(),
        "must have a btrfs.<name> partition for each volume in btrfsDefinitions, and no other",
    )?;
    let are_absolute = layout.subvolumes.iter().all(|it| it.mount.as_str().starts_with('/'));
    require(are_absolute, "must have each of btrfsDefinitions mounted at an absolute path")
}

fn boot(layout: &Layout) -> Checked {
    let boot = place_of_boot(layout);
    require(layout.volumes.is_empty() || boot.is_some(), "must have /boot or / outside LVM")?;
    let needs_boot = layout.raid_level.is_some_and(|level| level != 1);
    let has_boot = place_of(layout, "/boot").is_some();
    require(has_boot || !needs_boot, "must have /boot for any RAID level but 1")?;
    require(boot.is_none_or(|place| place < 3), "must have /boot, or else /, among the first three")
}

fn partition(it: &Partition) -> Checked {
    let size = mebibytes(&it.size);
    match (it.mount.as_str(), it.file_system.as_str()) {
        ("none", "none") => Ok(()),
        (_, "none") => Err("must have the mount none where the file system is none"),
        (mount, "esp") => require(
            mount == "/boot/efi" && size.is_some_and(|size| size >= SMALLEST_ESP),
            "must have an esp at /boot/efi only, with a fixed size of 256M or more",
        ),
        ("/boot", _) => {
            require(size.is_none_or(|size| size >= SMALLEST_BOOT), "must give /boot 200M or more")
        }
        (_, file_system) if is_btrfs(&it.mount) => {
            require(file_system == "btrfs", "must have the file system btrfs on btrfs.<name>")
        }
        _ => root(it),
    }
}

fn logical_volume(it: &Partition) -> Checked {
    let is_allowed = it.file_system.as_str() != "esp" && !is_btrfs(&it.mount);
    require(is_allowed, "must hold any esp or btrfs.<name> itself, outside LVM")?;
    root(it)
}

fn root(it: &Partition) -> Checked {
    let is_small = mebibytes(&it.size).is_some_and(|size| size < SMALLEST_ROOT);
    require(!(it.mount.as_str() == "/" && is_small), "must give / 1500M or more")
}

fn is_btrfs(mount: &Word) -> bool {
    mount.as_str().starts_with("btrfs.")
}

fn require(holds: bool, fault: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(fault) }
}
