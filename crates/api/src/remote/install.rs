use derive_new::new;

use super::{PublicKey, Word};
use crate::Redacted;

/// Everything that one run of the installer needs.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct InstallRequest {
    /// Names this install. The installed system keeps it as a marker.
    pub id: Word,
    /// The host name of the installed system.
    pub hostname: Word,
    /// The disks to erase, resolved in the boot that this request goes to.
    pub disks: Vec<TargetDisk>,
    /// What to put on them.
    pub layout: Layout,
    /// The key with which root logs in to the installed system.
    pub os_key: PublicKey,
    /// The user data for cloud-init.
    pub bootstrap_data: Redacted<Vec<u8>>,
    /// The user's script, run inside the new system. It may hold secrets.
    #[new(default)]
    pub post_install_script: Option<Redacted<String>>,
    /// A key that lets a person in to the rescue system during the install.
    #[new(default)]
    pub rescue_key: Option<PublicKey>,
}

/// A disk to erase, with what it must still report just before the write.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct TargetDisk {
    /// The kernel's name, such as `nvme0n1`.
    pub name: Word,
    /// Its WWN as lsblk prints it, trimmed; empty if it has none.
    pub wwn: String,
    /// Its serial number as lsblk prints it, trimmed; empty if it has none.
    pub serial_number: String,
}

/// An image and the way to lay it out.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Layout {
    /// The absolute path of the image in the rescue system.
    pub image: Word,
    /// The partitions, in order.
    pub partitions: Vec<Partition>,
    /// The software RAID level, if there is RAID.
    #[new(default)]
    pub raid_level: Option<u8>,
    /// Subvolumes of the btrfs partitions.
    #[new(default)]
    pub subvolumes: Vec<Subvolume>,
}

/// One `PART` line.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Partition {
    /// A path, `swap`, `none` or `btrfs.<name>`.
    pub mount: Word,
    /// The file system.
    pub file_system: Word,
    /// A size with its unit, or `all`.
    pub size: Word,
}

/// One `SUBVOL` line.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Subvolume {
    /// The partition's `btrfs.<name>`.
    pub volume: Word,
    /// The subvolume's name.
    pub name: Word,
    /// Where it is mounted.
    pub mount: Word,
}
