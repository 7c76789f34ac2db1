/// A simulated disk. Its device name depends on its position in the server's list of disks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    /// Its serial number.
    pub serial: String,
    /// Its WWN as lsblk prints it, if it has one.
    pub wwn: Option<String>,
    /// Its size in bytes.
    pub size: u64,
    /// Whether it is an NVMe drive. If not, it is a rotating SATA drive.
    pub nvme: bool,
    /// What smartctl says about it.
    pub health: DiskHealth,
}

/// What smartctl says about a disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskHealth {
    /// The self-assessment passes.
    Passed,
    /// The self-assessment fails, but only because the rated write endurance is used up.
    Worn,
    /// The self-assessment fails.
    Failing,
    /// smartctl cannot open the device.
    Unreadable,
}

impl Disk {
    /// A healthy 512 GB NVMe drive, distinct for each server number and index.
    pub fn nvme(server: u32, index: u8) -> Self {
        Self {
            serial: format!("NVME{server}N{index}"),
            wwn: Some(format!("eui.002538{server:08x}{index:02x}")),
            size: 512_110_190_592,
            nvme: true,
            health: DiskHealth::Passed,
        }
    }

    /// A healthy 4 TB SATA drive, distinct for each server number and index.
    pub fn sata(server: u32, index: u8) -> Self {
        Self {
            serial: format!("SATA{server}N{index}"),
            wwn: Some(format!("0x5000c5{server:08x}{index:02x}")),
            size: 4_000_787_030_016,
            nvme: false,
            health: DiskHealth::Passed,
        }
    }

    /// With this serial number.
    pub fn serial(self, serial: &str) -> Self {
        Self { serial: serial.into(), ..self }
    }

    /// With no WWN.
    pub fn without_wwn(self) -> Self {
        Self { wwn: None, ..self }
    }

    /// With this size in bytes.
    pub fn size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    /// With this verdict from smartctl.
    pub fn health(self, health: DiskHealth) -> Self {
        Self { health, ..self }
    }
}

/// Assigns device names (`nvme0n1`, `sda` and so on) as a kernel that finds the disks in this
/// order.
pub(super) fn name_in_order<'a>(disks: impl Iterator<Item = &'a Disk>) -> Vec<(String, Disk)> {
    let mut nvme_names = (0..).map(|controller| format!("nvme{controller}n1"));
    let mut sata_names = ('a'..='z').map(|letter| format!("sd{letter}"));
    disks
        .filter_map(|disk| {
            let name = if disk.nvme { nvme_names.next() } else { sata_names.next() };
            Some((name?, disk.clone()))
        })
        .collect()
}
