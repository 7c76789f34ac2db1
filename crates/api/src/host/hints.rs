//! Root device hints: which disks of a host may be erased.

use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The disks to install on. Give exactly one of the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RootDeviceHints {
    /// The WWN of one disk. Case, surrounding spaces and a `wwn-` or `naa.` prefix do not matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(ONE_WORD))]
    pub wwn: Option<String>,
    /// The serial number of one disk, for a disk whose WWN is missing or shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial_number: Option<String>,
    /// Two or more disks, for software RAID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raid: Option<RaidHints>,
    /// Selects disks by their properties, so that one manifest serves a whole model of server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<DiskRule>,
}

/// The disks of a software RAID. Give exactly one of the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RaidHints {
    /// The WWNs of the disks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(ONE_WORD)))]
    pub wwn: Vec<String>,
    /// The serial numbers of the disks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub serial_numbers: Vec<String>,
}

/// Selects the `count` smallest healthy disks that match all given fields. The rule is resolved
/// once, and the host keeps those disks. It replaces a missing one only with a new disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DiskRule {
    /// How the disk is attached, such as `nvme` or `sata`. By default, any way but `usb`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// `true` for a hard disk, `false` for an SSD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotational: Option<bool>,
    /// The smallest size that matches, in units of 10^9 bytes.
    #[serde(rename = "minSizeGB", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub min_size_gb: Option<i64>,
    /// The largest size that matches, in units of 10^9 bytes.
    #[serde(rename = "maxSizeGB", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_size_gb: Option<i64>,
    /// Text that the disk's model must contain, in any case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How many disks to select. The default is 1, and software RAID needs more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 256))]
    pub count: Option<i32>,
}

/// What a rule has been resolved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResolvedRule {
    /// The rule, as it was then.
    pub rule: DiskRule,
    /// The serial numbers of the disks that it has selected.
    pub disks: Vec<String>,
    /// The serial numbers of all disks that the host has had since. Any other disk is new.
    pub known_disks: Vec<String>,
}

/// Allows spaces around a WWN, which come from pasting, but not inside it.
const ONE_WORD: &str = r"^\s*\S*\s*$";
