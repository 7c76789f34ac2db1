use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Hetzner's installimage installs on the disks in the host's `rootDeviceHints`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstallImage {
    /// The root file system to unpack, which must contain cloud-init, or a whole disk.
    pub image: Image,
    /// The partitions, in order. A UEFI server gets an EFI system partition if none is listed.
    #[serde(default)]
    pub partitions: Vec<Partition>,
    /// 1 for software RAID over the disks of the host's `raid` hints, 0 for a single disk.
    #[serde(default)]
    #[schemars(extend("enum" = [0, 1]))]
    pub swraid: i32,
    /// The RAID level, if `swraid` is 1.
    #[serde(default = "mirror")]
    #[schemars(extend("enum" = [0, 1, 5, 6, 10]))]
    pub swraid_level: i32,
    /// Subvolumes of the btrfs partitions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub btrfs_definitions: Vec<BtrfsDefinition>,
    /// A Bash script that runs inside the new system. If it exits early with an error, the install
    /// fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post_install_script: Option<String>,
    /// Logical volumes on the `lvm` partitions. Volume groups on other disks are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logical_volume_definitions: Vec<LogicalVolume>,
    /// A program that installs `image.url` instead of installimage: a file name in the operator's
    /// `--image-url-command-dir`.
    #[serde(rename = "imageURLCommand", default, skip_serializing_if = "Option::is_none")]
    pub image_url_command: Option<String>,
    /// How disks are passed to `imageURLCommand`: `short` for kernel names (the default), or `wwn`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_string_type: Option<String>,
}

fn mirror() -> i32 {
    1
}

/// Where an image is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Image {
    /// The image's absolute path in the rescue system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The URL to download the image from: `https://`, `http://` or `oci://`. Together with `name`,
    /// it takes precedence over `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The file name for the download, without its suffix. installimage detects the distribution
    /// from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The SHA-256 digest that the download must have, as `sha256:<hex>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// `raw` if `url` is a whole disk, plain or compressed. That needs a checksum or a registry's
    /// digest, and no name or partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

/// A partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Partition {
    /// A path, `swap`, `none`, `lvm` or `btrfs.<name>`.
    pub mount: String,
    /// `ext2`, `ext3`, `ext4`, `xfs`, `btrfs`, `reiserfs`, `swap`, `esp` or `none`. For
    /// `lvm`, the name of the volume group.
    pub file_system: String,
    /// A whole number with `M`, `G`, `T`, `MiB`, `GiB` or `TiB`, or `all` for the last partition.
    pub size: String,
}

/// A btrfs subvolume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BtrfsDefinition {
    /// The partition's `btrfs.<name>`.
    pub volume: String,
    /// The subvolume's name.
    pub subvolume: String,
    /// Where it is mounted.
    pub mount: String,
}

/// A logical volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LogicalVolume {
    /// The name of the volume group.
    pub vg: String,
    /// The name of the logical volume.
    pub name: String,
    /// The mount point.
    pub mount: String,
    /// The file system.
    pub filesystem: String,
    /// The size of the volume.
    pub size: String,
}
