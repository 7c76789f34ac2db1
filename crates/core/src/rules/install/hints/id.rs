//! The IDs by which people name a disk.

use ironherd_api::hardware::Disk;

/// A way to tell disks apart.
#[derive(Clone, Copy)]
pub(super) enum Id {
    Wwn,
    Serial,
}

impl Id {
    pub(super) fn field(self, raid: bool) -> &'static str {
        match (self, raid) {
            (Self::Wwn, false) => "wwn",
            (Self::Serial, false) => "serialNumber",
            (Self::Wwn, true) => "raid.wwn",
            (Self::Serial, true) => "raid.serialNumbers",
        }
    }

    pub(super) fn other(self) -> Self {
        match self {
            Self::Wwn => Self::Serial,
            Self::Serial => Self::Wwn,
        }
    }

    pub(super) fn of(self, disk: &Disk) -> &str {
        match self {
            Self::Wwn => &disk.wwn,
            Self::Serial => &disk.serial_number,
        }
    }

    pub(super) fn matches<'a>(self, value: &str, disks: &'a [Disk]) -> Vec<&'a Disk> {
        let wanted = self.canonical(value);
        let matches = |disk: &&Disk| !wanted.is_empty() && self.canonical(self.of(disk)) == wanted;
        disks.iter().filter(matches).collect()
    }

    /// Normalises an ID. lsblk, sysfs and `/dev/disk/by-id` each put their own prefix before a WWN.
    fn canonical(self, value: &str) -> String {
        let value = value.trim().to_ascii_lowercase();
        let prefixes: &[&str] = match self {
            Self::Wwn => &["/dev/disk/by-id/", "wwn-", "nvme-", "naa.", "eui.", "0x"],
            Self::Serial => &[],
        };
        let strip = |rest, prefix: &&str| str::strip_prefix(rest, prefix).unwrap_or(rest);
        prefixes.iter().fold(value.as_str(), strip).to_owned()
    }
}
