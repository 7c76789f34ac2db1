//! Power, resets and the stages of a boot.

use std::mem;
use std::net::{Ipv4Addr, Ipv6Addr};

use jiff::Timestamp;

use super::contract::Contract;
use super::disk::name_in_order;
use super::history::History;
use super::system::OnDisk;
use super::{
    Activation, Boot, BootConfig, Bootstrap, Disk, InstallOutcome, Installation, ResetType,
    Running, ServerSnapshot, ServerSpec, System, Timing, new_host_key,
};
use crate::hetzner::Key;
use crate::hetzner::block::{Block, Role};
use crate::hetzner::switching::Firewall;

pub(crate) struct Server {
    /// The account that lists it, until it is removed. A cloud server has none.
    pub(crate) owner: Option<String>,
    pub(crate) spec: ServerSpec,
    pub(crate) address: Ipv4Addr,
    pub(crate) timing: Timing,
    pub(crate) rescue: BootConfig,
    /// Robot's Linux install. Assumes the worst case: unlike a rescue activation, it never expires.
    pub(crate) linux: BootConfig,
    pub(crate) vnc: BootConfig,
    pub(crate) blocks: Vec<Block>,
    pub(crate) firewall: Firewall,
    pub(crate) contract: Contract,
    pub(crate) technician_due: Option<Timestamp>,
    pub(crate) history: History,
    power: Power,
    on_disk: OnDisk,
    /// The running install, and when it ends.
    installing: Option<(Installation, Timestamp)>,
}

enum Power {
    Off,
    Hung,
    Booting { stage: Stage, until: Timestamp },
    Up(Boot),
}

/// The three stages of a boot, each a third of the reboot time.
enum Stage {
    Firmware,
    Kernel(Boot, Option<Activation>),
    Services(Boot),
}

impl Server {
    pub(crate) fn new(owner: &str, spec: ServerSpec, address: Ipv4Addr, timing: Timing) -> Self {
        let host_key = new_host_key();
        let power = if spec.powered_off {
            Power::Off
        } else if spec.never_boots {
            Power::Hung
        } else {
            Power::Up(Boot::new(System::Foreign, host_key.clone(), Vec::new()))
        };
        let blocks = vec![
            Block::new(address.into(), 32, Role::Main),
            Block::new(ipv6_net(spec.number).into(), 64, Role::Main),
        ];
        Self {
            owner: Some(owner.into()),
            spec,
            address,
            timing,
            rescue: BootConfig::default(),
            linux: BootConfig::default(),
            vnc: BootConfig::default(),
            blocks,
            firewall: Firewall::default(),
            contract: Contract::default(),
            technician_due: None,
            history: History::default(),
            power,
            on_disk: OnDisk::Foreign { host_key },
            installing: None,
        }
    }

    /// A cloud server that is off, with an image on its disk.
    pub(crate) fn in_cloud(
        spec: ServerSpec,
        address: Ipv4Addr,
        timing: Timing,
        image: Installation,
    ) -> Self {
        let server = Self::new("", spec.powered_off(), address, timing);
        Self { owner: None, on_disk: OnDisk::Installed(image), ..server }
    }

    /// The current boot, if the server is up and answers on SSH.
    pub(crate) fn boot(&self) -> Option<&Boot> {
        if let Power::Up(boot) = &self.power { Some(boot) } else { None }
    }

    pub(crate) fn boot_mut(&mut self) -> Option<&mut Boot> {
        if let Power::Up(boot) = &mut self.power { Some(boot) } else { None }
    }

    pub(crate) fn running(&self) -> Running {
        match &self.power {
            Power::Off => Running::Off,
            Power::Hung => Running::Hung,
            Power::Booting { .. } => Running::Booting,
            Power::Up(boot) => match boot.system {
                System::Rescue { .. } => Running::Rescue,
                System::Installed { .. } => Running::Installed,
                System::Foreign => Running::Foreign,
            },
        }
    }

    pub(crate) fn nic_address(&self) -> Ipv4Addr {
        Ipv4Addr::new(203, 0, 113, self.address.octets()[3])
    }

    pub(crate) fn ipv6_net(&self) -> Ipv6Addr {
        ipv6_net(self.spec.number)
    }

    /// The addresses and subnets that Robot shows.
    pub(crate) fn listed_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| self.spec.has_address || block.role != Role::Main)
    }

    pub(crate) fn has_main_ip(&self, text: &str) -> bool {
        self.spec.has_address && text.parse() == Ok(self.address)
    }

    /// The disks under the names that they have in the latest rescue boot.
    pub(crate) fn named_disks(&self) -> Vec<(String, Disk)> {
        if self.spec.swaps_disk_names && self.history.rescue_boots.is_multiple_of(2) {
            name_in_order(self.spec.disks.iter().rev())
        } else {
            name_in_order(self.spec.disks.iter())
        }
    }

    pub(crate) fn reset(&mut self, reset: ResetType, now: Timestamp) {
        self.history.resets.push(reset);
        match (reset, &self.power) {
            (ResetType::Man, _) => self.technician_due = Some(now + self.timing.reboot),
            // No effect: these reset types need a responsive system, or at least power.
            (ResetType::Sw, Power::Off | Power::Hung | Power::Booting { .. })
            | (ResetType::Power, Power::Hung)
            | (ResetType::Hw, Power::Off) => {}
            (ResetType::Sw | ResetType::Hw, _) | (ResetType::Power, Power::Off) => {
                self.restart(now)
            }
            (ResetType::Power | ResetType::PowerLong, _) => self.power_off(),
        }
    }

    pub(crate) fn restart(&mut self, now: Timestamp) {
        self.interrupt(self.stage(Stage::Firmware, now));
    }

    pub(crate) fn power_off(&mut self) {
        self.interrupt(Power::Off);
    }

    /// Removes the server from its account and powers it off.
    pub(crate) fn remove(&mut self) {
        self.owner = None;
        self.technician_due = None;
        self.power_off();
    }

    pub(crate) fn freeze(&mut self) {
        self.interrupt(Power::Hung);
    }

    /// Erases the disks and starts the install that is the last entry of `history.installs`.
    pub(crate) fn begin_install(&mut self, installation: Installation, now: Timestamp) {
        self.on_disk = OnDisk::Nothing;
        self.installing = Some((installation, now + self.timing.install));
    }

    /// Removes the system from the disks, if it is on one with these serial numbers.
    pub(crate) fn clean(&mut self, disks: &[String]) {
        if matches!(&self.on_disk, OnDisk::Installed(it) if it.disks.iter().any(|it| disks.contains(it)))
        {
            self.on_disk = OnDisk::Nothing;
        }
    }

    /// Advances the server to `now`. `stored_keys` are the SSH keys in its owner's Robot account.
    pub(crate) fn catch_up(&mut self, now: Timestamp, stored_keys: &[Key]) {
        if let Some(arrival) = self.technician_due.take_if(|due| *due <= now) {
            self.catch_up(arrival, stored_keys);
            self.restart(arrival);
        }
        if !self.spec.install_hangs
            && let Some((installation, _)) = self.installing.take_if(|(_, end)| *end <= now)
        {
            self.finish_install(installation);
        }
        loop {
            match mem::replace(&mut self.power, Power::Hung) {
                Power::Booting { stage, until } if until <= now => {
                    self.power = self.after(stage, until, stored_keys);
                }
                settled => break self.power = settled,
            }
        }
        if let Power::Up(Boot { system, .. }) = &self.power
            && let System::Installed { first_boot: true, cloud_init_ends: Some(end), .. } = system
            && let OnDisk::Installed(installation) = &mut self.on_disk
            && *end <= now
        {
            installation.bootstrap = Bootstrap::Ended;
        }
        self.rescue.disarm_if_expired(now);
    }

    /// Whether the running system's bootstrap data has succeeded, in this boot or an earlier one.
    pub(crate) fn is_bootstrapped(&self) -> bool {
        self.running() == Running::Installed
            && matches!(&self.on_disk, OnDisk::Installed(it) if it.bootstrap == Bootstrap::Ended)
            && self.spec.cloud_init_error.is_none()
    }

    pub(crate) fn snapshot(&self) -> ServerSnapshot {
        ServerSnapshot {
            name: self.spec.name.clone(),
            address: self.address,
            nic_address: self.nic_address(),
            running: self.running(),
            boot_id: self.boot().map(|boot| boot.id.clone()),
            host_key: self.boot().map(|boot| boot.host_key.public_key().to_string()),
            bootstrapped: self.is_bootstrapped(),
            rescue_armed: self.rescue.armed.is_some(),
            disks: self.spec.disks.clone(),
            resets: self.history.resets.clone(),
            rescue_activations: self.history.rescue_activations,
            ssh_reboots: self.history.ssh_reboots,
            installs: self.history.installs.clone(),
            cleanings: self.history.cleanings.clone(),
            kubeadm_resets: self.history.kubeadm_resets,
            ssh_logins: self.history.ssh_logins,
            commands: self.history.commands.clone(),
        }
    }

    fn interrupt(&mut self, power: Power) {
        self.power = power;
        if self.installing.take().is_some() {
            self.end_install(InstallOutcome::Interrupted);
        }
    }

    fn finish_install(&mut self, installation: Installation) {
        if let Some(error) = self.spec.install_error.clone() {
            return self.end_install(InstallOutcome::Failed(error));
        }
        let host_key = installation.host_key.public_key().to_string();
        self.on_disk = OnDisk::Installed(installation);
        self.end_install(InstallOutcome::Finished { host_key });
    }

    fn end_install(&mut self, outcome: InstallOutcome) {
        if let Some(install) = self.history.installs.last_mut() {
            install.outcome = outcome;
        }
    }

    fn stage(&self, stage: Stage, from: Timestamp) -> Power {
        Power::Booting { stage, until: from + self.timing.reboot / 3 }
    }

    /// The power state that follows `stage`, which has ended at `now`.
    fn after(&mut self, stage: Stage, now: Timestamp, stored_keys: &[Key]) -> Power {
        match stage {
            Stage::Firmware if self.spec.never_boots => Power::Hung,
            Stage::Firmware if self.vnc.armed.is_some() => {
                // The installer waits for a person, and leaves the disks alone until then.
                self.vnc.disarm();
                Power::Hung
            }
            Stage::Firmware => self
                .load_rescue(now, stored_keys)
                .or_else(|| self.install_linux(now))
                .or_else(|| self.load_from_disk(now))
                .map_or(Power::Hung, |kernel| self.stage(kernel, now)),
            Stage::Kernel(boot, activation) => {
                if let Some(activation) = activation {
                    let host_key = boot.host_key.public_key();
                    self.rescue.record_boot(activation, host_key, self.spec.host_keys, now);
                }
                self.stage(Stage::Services(boot), now)
            }
            Stage::Services(boot) => Power::Up(boot),
        }
    }

    fn load_rescue(&mut self, now: Timestamp, stored_keys: &[Key]) -> Option<Stage> {
        self.rescue.disarm_if_expired(now);
        let activation = self.rescue.armed.take_if(|_| !self.spec.ignores_rescue)?;
        self.history.rescue_boots += 1;
        // Assume the worst case: Robot reads the keys at boot, so a key deleted by then is missing.
        let stored_keys = if self.owner.is_some() { stored_keys } else { &activation.keys };
        let authorized_keys = stored_keys
            .iter()
            .filter(|key| activation.keys.iter().any(|named| named.fingerprint == key.fingerprint))
            .map(|key| key.public_key.clone())
            .collect();
        let boot = Boot::new(System::Rescue { inspections: 0 }, new_host_key(), authorized_keys);
        Some(Stage::Kernel(boot, Some(activation)))
    }

    /// Runs Robot's Linux install if it is activated, which replaces whatever is on the disks.
    fn install_linux(&mut self, now: Timestamp) -> Option<Stage> {
        let activation = self.linux.armed.take()?;
        let host_key = new_host_key();
        self.linux.record_boot(activation, host_key.public_key(), self.spec.host_keys, now);
        self.on_disk = OnDisk::Foreign { host_key };
        self.load_from_disk(now)
    }

    fn load_from_disk(&mut self, now: Timestamp) -> Option<Stage> {
        let boot = match &mut self.on_disk {
            OnDisk::Nothing => return None,
            OnDisk::Foreign { host_key } => Boot::new(System::Foreign, host_key.clone(), vec![]),
            OnDisk::Installed(installation) => {
                self.spec.disks.iter().find(|disk| installation.disks.contains(&disk.serial))?;
                let cloud_init_ends = now + self.timing.reboot / 3 * 2 + self.timing.cloud_init;
                let first_boot = installation.bootstrap == Bootstrap::NotStarted;
                let system = System::Installed {
                    install_id: installation.id.clone(),
                    first_boot,
                    cloud_init_ends: (!self.spec.cloud_init_hangs).then_some(cloud_init_ends),
                    kubeadm_reset_ends: None,
                };
                if first_boot {
                    installation.bootstrap = Bootstrap::Started;
                }
                let host_key = installation.host_key.clone();
                Boot::new(system, host_key, installation.authorized_keys.clone())
            }
        };
        Some(Stage::Kernel(boot, None))
    }
}

fn ipv6_net(number: u32) -> Ipv6Addr {
    ((0x2001_0db8 << 96) | (u128::from(number) << 64)).into()
}
