use super::Disk;

/// The end of cloud-init's output after a misspelled command.
const TYPO_IN_RUNCMD: &str = include_str!("../../../recorded/cloud-init-failed.log");

/// A simulated server's hardware and faults.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerSpec {
    pub(crate) number: u32,
    pub(crate) name: String,
    pub(crate) product: String,
    pub(crate) datacenter: String,
    pub(crate) disks: Vec<Disk>,
    pub(crate) reset_types: Vec<ResetType>,
    pub(crate) has_address: bool,
    pub(crate) uefi: bool,
    pub(crate) arm: bool,
    pub(crate) powered_off: bool,
    pub(crate) never_boots: bool,
    pub(crate) ignores_rescue: bool,
    pub(crate) host_keys: PublishedHostKeys,
    pub(crate) blank_wwn_inspections: u32,
    pub(crate) swaps_disk_names: bool,
    /// The end of the log, if cloud-init fails.
    pub(crate) cloud_init_error: Option<String>,
    pub(crate) cloud_init_hangs: bool,
    pub(crate) install_hangs: bool,
    pub(crate) install_error: Option<String>,
    pub(crate) ssh_hangs: bool,
}

/// A way in which Robot resets a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetType {
    /// Ctrl+Alt+Del. Only a running system reacts.
    Sw,
    /// The reset button. A server that is off stays off.
    Hw,
    /// A short press of the power button, which toggles the power.
    Power,
    /// A long press of the power button, which forces the server off.
    PowerLong,
    /// A technician unplugs the server and plugs it in again.
    Man,
}

/// What Robot's record says about the host keys of a rescue boot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PublishedHostKeys {
    Right,
    Wrong,
    None,
}

impl ResetType {
    /// Robot's name for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sw => "sw",
            Self::Hw => "hw",
            Self::Power => "power",
            Self::PowerLong => "power_long",
            Self::Man => "man",
        }
    }
}

impl ServerSpec {
    /// A healthy, unnamed amd64 server with a BIOS, the disks `Disk::nvme(number, 0)` and
    /// `Disk::nvme(number, 1)`, and the reset types `sw`, `hw` and `man`. It runs a preinstalled
    /// system that accepts no SSH login.
    pub fn new(number: u32) -> Self {
        Self {
            number,
            name: String::new(),
            product: "AX41-NVMe".into(),
            datacenter: "FSN1-DC14".into(),
            disks: vec![Disk::nvme(number, 0), Disk::nvme(number, 1)],
            reset_types: vec![ResetType::Sw, ResetType::Hw, ResetType::Man],
            has_address: true,
            uefi: false,
            arm: false,
            powered_off: false,
            never_boots: false,
            ignores_rescue: false,
            host_keys: PublishedHostKeys::Right,
            blank_wwn_inspections: 0,
            swaps_disk_names: false,
            cloud_init_error: None,
            cloud_init_hangs: false,
            install_hangs: false,
            install_error: None,
            ssh_hangs: false,
        }
    }

    /// With this name in Robot.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// With this name for its model in Robot.
    pub fn product(self, product: &str) -> Self {
        Self { product: product.into(), ..self }
    }

    /// In this datacenter, as Robot spells it.
    pub fn datacenter(self, datacenter: &str) -> Self {
        Self { datacenter: datacenter.into(), ..self }
    }

    /// With these disks.
    pub fn disks(self, disks: impl IntoIterator<Item = Disk>) -> Self {
        Self { disks: disks.into_iter().collect(), ..self }
    }

    /// With these reset types. With none, Robot offers no reset.
    pub fn reset_types(self, types: impl IntoIterator<Item = ResetType>) -> Self {
        Self { reset_types: types.into_iter().collect(), ..self }
    }

    /// Robot lists no IPv4 address. It lists no IPv6 network either, because a client that fell
    /// back on IPv6 would connect to an address outside loopback.
    pub fn without_ipv4(self) -> Self {
        Self { has_address: false, ..self }
    }

    /// With UEFI firmware.
    pub fn uefi(self) -> Self {
        Self { uefi: true, ..self }
    }

    /// With an arm64 processor.
    pub fn arm(self) -> Self {
        Self { arm: true, ..self }.product("RX170")
    }

    /// The server is powered off when it is added.
    pub fn powered_off(self) -> Self {
        Self { powered_off: true, ..self }
    }

    /// The server accepts resets and powers on, but never finishes booting.
    pub fn never_boots(self) -> Self {
        Self { never_boots: true, ..self }
    }

    /// The server boots from its disks even while the rescue system is activated.
    pub fn ignores_rescue(self) -> Self {
        Self { ignores_rescue: true, ..self }
    }

    /// Robot records the time of a rescue boot, but no host keys.
    pub fn without_host_keys(self) -> Self {
        Self { host_keys: PublishedHostKeys::None, ..self }
    }

    /// Robot records host keys that differ from the one that the rescue system presents.
    pub fn wrong_host_keys(self) -> Self {
        Self { host_keys: PublishedHostKeys::Wrong, ..self }
    }

    /// lsblk shows no WWNs in this many inspections at the start of each rescue boot.
    pub fn blank_wwns_for(self, inspections: u32) -> Self {
        Self { blank_wwn_inspections: inspections, ..self }
    }

    /// In every other rescue boot, from the second on, the kernel finds the disks in reverse order.
    pub fn swaps_disk_names(self) -> Self {
        Self { swaps_disk_names: true, ..self }
    }

    /// cloud-init reports an error, and the bootstrap data does not succeed.
    pub fn cloud_init_fails(self) -> Self {
        self.cloud_init_fails_with(TYPO_IN_RUNCMD)
    }

    /// cloud-init reports an error, with these lines at the end of its log.
    pub fn cloud_init_fails_with(self, log: &str) -> Self {
        Self { cloud_init_error: Some(log.into()), ..self }
    }

    /// In each boot, cloud-init runs until
    /// [`end_cloud_init`](crate::hetzner::Simulator::end_cloud_init).
    pub fn cloud_init_hangs(self) -> Self {
        Self { cloud_init_hangs: true, ..self }
    }

    /// Installs and cleanings run until [`release_install`](crate::hetzner::Simulator::release_install).
    pub fn install_hangs(self) -> Self {
        Self { install_hangs: true, ..self }
    }

    /// Installs fail with this error after they have erased the disks.
    pub fn install_fails(self, error: &str) -> Self {
        Self { install_error: Some(error.into()), ..self }
    }

    /// Its SSH port accepts connections, and never answers.
    pub fn ssh_hangs(self) -> Self {
        Self { ssh_hangs: true, ..self }
    }
}
