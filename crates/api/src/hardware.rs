//! What an inspection finds in a server.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The hardware of a server, as seen from the rescue system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HardwareDetails {
    /// The processors.
    pub cpu: Cpu,
    /// Memory in GiB, rounded to the nearest.
    #[serde(rename = "ramGB")]
    pub ram_gb: i64,
    /// Network interfaces, with one entry for each global address, or one with none.
    pub nics: Vec<Nic>,
    /// Whole disks.
    pub storage: Vec<Disk>,
    /// How the server boots: `BIOS` or `UEFI`.
    #[schemars(with = "String")]
    pub firmware: Firmware,
}

/// The processors of a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cpu {
    /// The kernel's name for the architecture, such as `x86_64` or `aarch64`.
    pub arch: String,
    /// The model name, if the processor reports one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// The highest clock rate, as a decimal number, if the processor reports one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub clock_gigahertz: String,
    /// Physical cores.
    pub cores: i64,
    /// Logical processors.
    pub threads: i64,
}

/// A network interface and one of its addresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Nic {
    /// The name in the rescue system, such as `eth0`.
    pub name: String,
    /// The hardware address.
    pub mac: String,
    /// A global address, without its prefix length.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ip: String,
    /// The link speed. A port that is down has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed_mbps: Option<i64>,
}

/// A whole disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Disk {
    /// The kernel's name during the inspection, such as `nvme0n1`. It can differ on the next boot.
    pub name: String,
    /// The World Wide Name. Some disks have none, and some share one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub wwn: String,
    /// The serial number.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub serial_number: String,
    /// The vendor.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vendor: String,
    /// The model.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// The size in bytes.
    pub size_bytes: i64,
    /// The size in units of 10^9 bytes, rounded down.
    #[serde(rename = "sizeGB")]
    pub size_gb: i64,
    /// How it is attached, such as `nvme`, `sata` or `usb`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub transport: String,
    /// Whether the disk rotates.
    pub rota: bool,
    /// Whether the disk had a partition table or a signature, such as a file system's or Ceph's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub formatted: bool,
    /// The disk's SMART status: `Passed`, `Worn` (working, but past its rated life), `Failed`, or
    /// `Unknown` if it reports none.
    #[schemars(with = "String")]
    pub health: DiskHealth,
    /// The SMART values that `health` is based on, if the disk reports any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smart: Option<SmartFigures>,
}

/// What a disk reports of its wear and its errors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SmartFigures {
    /// How much of its rated life is used, in percent. It can pass 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentage_used: Option<i64>,
    /// How many of its spare blocks are left, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_spare: Option<i64>,
    /// The number of unrecovered data errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_errors: Option<i64>,
    /// The bits of an NVMe disk's critical warning, if any is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical_warning: Option<i64>,
    /// The attributes of a SATA disk that are at their threshold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_attributes: Vec<String>,
}

/// Formats as `117% used, 100% spare, 0 media errors, critical warning 0x04`.
impl fmt::Display for SmartFigures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = [
            self.percentage_used.map(|it| format!("{it}% used")),
            self.available_spare.map(|it| format!("{it}% spare")),
            self.media_errors.map(|it| format!("{it} media errors")),
            self.critical_warning.map(|it| format!("critical warning {it:#04x}")),
        ];
        let attributes = self.failing_attributes.iter().map(|it| format!("{it} at its threshold"));
        f.write_str(&Vec::from_iter(numbers.into_iter().flatten().chain(attributes)).join(", "))
    }
}

/// A disk's own SMART verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DiskHealth {
    /// The disk finds itself healthy.
    Passed,
    /// The disk finds itself failing.
    Failed,
    /// The disk is past its rated life, and has no other fault. Hetzner does not replace it.
    Worn = 3,
    /// The disk gives no verdict.
    #[default]
    #[serde(other)]
    Unknown = 2,
}

/// How a server boots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Firmware {
    /// Legacy boot.
    #[serde(rename = "BIOS")]
    Bios,
    /// UEFI boot, which needs an EFI system partition.
    #[serde(rename = "UEFI")]
    Uefi,
    /// Not recorded.
    #[default]
    #[serde(other)]
    Unknown,
}
