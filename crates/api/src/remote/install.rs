use std::net::Ipv4Addr;

use derive_new::new;

use super::{PublicKey, Url, Word};
use crate::Redacted;

/// Everything that one run of the installer needs.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct InstallRequest {
    /// The install's ID, which is written to the installed system as a marker.
    pub id: Word,
    /// The host name of the installed system.
    pub hostname: Word,
    /// The disks to erase, by their kernel names in the current boot of the rescue system.
    pub disks: Vec<TargetDisk>,
    /// The installer to run.
    pub installer: Installer,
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
    /// Further disks that a person has asked to have wiped.
    #[new(default)]
    pub wipe: Vec<TargetDisk>,
    /// Where to get the image, if the rescue system does not have it.
    #[new(default)]
    pub download: Option<Download>,
    /// The installed system's interface on a vSwitch.
    #[new(default)]
    pub vlan: Option<Vlan>,
}

/// An interface on a vSwitch.
#[derive(Clone, Copy, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Vlan {
    /// The VLAN ID.
    pub id: u16,
    /// The server's address.
    pub address: Ipv4Addr,
    /// The prefix length of the vSwitch's range.
    pub prefix_len: u8,
    /// The route to a Hetzner Cloud network that the vSwitch is coupled to.
    #[new(default)]
    pub route: Option<Route>,
}

impl Vlan {
    /// The largest packet that a vSwitch carries.
    pub const MTU: u16 = 1400;
}

/// A route to an IPv4 network.
#[derive(Clone, Copy, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Route {
    /// The network's first address.
    pub network: Ipv4Addr,
    /// Its prefix length.
    pub prefix_len: u8,
    /// The gateway.
    pub via: Ipv4Addr,
}

/// What puts a system on the disks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Installer {
    /// Hetzner's installimage.
    Installimage(Layout),
    /// A program of the user's.
    Command(ImageCommand),
    /// The request's download is a whole disk.
    DiskImage(DiskImage),
}

/// How the system in a whole-disk image is configured.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DiskImage {
    /// The version of the bootstrap data, if that is for Ignition and not for cloud-init.
    pub ignition: Option<Word>,
    /// Whether ports besides the uplink get an address by DHCP, as in a cloud network.
    pub has_dhcp: bool,
}

/// A program that installs an image in its own way.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct ImageCommand {
    /// The name of its file, in the operator's folder of such programs.
    pub name: Word,
    /// The image.
    pub url: Url,
    /// Whether it wants the disks' WWNs and not their kernel names.
    pub wants_wwns: bool,
}

/// An image to fetch, before any disk is touched.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Download {
    /// Where it is.
    pub url: Url,
    /// Its SHA-256 digest in hex, if that is known.
    pub sha256: Option<Word>,
    /// A registry's bearer token.
    #[new(default)]
    pub token: Option<Redacted<String>>,
}

impl Download {
    /// The folder of the rescue system in which a downloaded image lies.
    pub const FOLDER: &str = "/root/.ironherd-install/image";
}

/// A disk to erase. Its WWN and serial number are checked again just before the first write.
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
    /// Logical volumes on the `lvm` partitions.
    #[new(default)]
    pub volumes: Vec<Volume>,
}

/// A logical volume: one `LV` line of installimage's configuration.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Volume {
    /// Its volume group.
    pub group: Word,
    /// Its name.
    pub name: Word,
    /// Its mount point, file system and size.
    pub content: Partition,
}

/// A partition: one `PART` line of installimage's configuration.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Partition {
    /// A path, `swap`, `none`, `lvm` or `btrfs.<name>`.
    pub mount: Word,
    /// The file system, or for `lvm` the volume group.
    pub file_system: Word,
    /// A size with its unit, or `all`.
    pub size: Word,
}

/// A btrfs subvolume: one `SUBVOL` line of installimage's configuration.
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
