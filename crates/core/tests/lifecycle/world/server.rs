//! One simulated server: which system it boots, which SSH keys it accepts, and what is installed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ironherd_api::Redacted;
use ironherd_api::hardware::{Disk, HardwareDetails};
use ironherd_api::remote::{
    CloudInit, DiskContent, FirstBoot, Greeting, InstallProgress, InstallRequest, InstallStep,
    Installer, Layout, Login, NodeReset, PublicKey, RemoteError, Word,
};
use ironherd_core::effect::RobotFirewall;
use ironherd_core::effect::{Reply, RescueRecord, ResetType, RobotKey, SshCall};
use jiff::{SignedDuration, Timestamp};

use super::cleaning::Cleaning;
use super::{hardware, keys, seconds};

const INSTALL_TIME: SignedDuration = seconds(20);
const CLOUD_INIT_TIME: SignedDuration = seconds(10);
const KUBEADM_RESET_TIME: SignedDuration = seconds(5);

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) account: &'static str,
    pub(crate) name: String,
    pub(crate) ipv4: Option<Ipv4Addr>,
    pub(crate) ipv6_net: Option<Ipv6Addr>,
    pub(crate) hardware: HardwareDetails,
    /// The result of the disk survey before an install. Disks that are left out are blank and fast.
    pub(crate) contents: Vec<DiskContent>,
    pub(crate) reset_types: Vec<ResetType>,
    pub(crate) boot_time: SignedDuration,
    pub(crate) cleaning_time: SignedDuration,
    pub(crate) product: &'static str,
    pub(crate) datacenter: &'static str,
    pub(crate) firewall: Option<RobotFirewall>,
    pub(crate) flaws: Flaws,
    /// Whether Robot lists the server as "in process", which means that Hetzner is working on it.
    pub(crate) in_process: bool,

    /// How many installs it had when it last booted the rescue system.
    pub(crate) stopped_installs: usize,
    /// The resets that Robot has sent.
    pub(crate) resets: Vec<ResetType>,
    /// How often the server has booted, for any reason.
    pub(crate) boots: u64,
    pub(crate) installs: Vec<Install>,
    pub(crate) cleanings: Vec<Cleaning>,
    /// When `kubeadm reset` was started in the latest installed system.
    pub(crate) kubeadm_reset: Option<Timestamp>,

    /// Whether the server was created from a cloud image, and so needs no install.
    pub(super) has_image: bool,
    pub(super) armed: Option<Vec<RobotKey>>,
    pub(super) last_rescue: RescueRecord,
    number: u32,
    system: System,
    up_at: Timestamp,
}

/// The faults and quirks that a test can give a server.
#[derive(Clone, Default)]
pub(crate) struct Flaws {
    /// The server never comes up.
    pub(crate) dead: bool,
    /// The number of boots that start from disk although the rescue system is activated.
    pub(crate) missed_network_boots: u32,
    /// The system that is already on the disks accepts any SSH key.
    pub(crate) accepts_any_key: bool,
    /// The server presents a host key that differs from the one that Robot records.
    pub(crate) impostor: bool,
    /// Robot records no host keys for the rescue system.
    pub(crate) unrecorded_host_keys: bool,
    /// The format of the host key in Robot's record. The default is a bare SHA-256 digest.
    pub(crate) host_key_spelling: Option<fn(&ssh_key::PublicKey) -> String>,
    /// Robot records only an RSA host key, while the server presents an Ed25519 key.
    pub(crate) only_rsa_host_key: bool,
    /// The WWNs are blank for this long after a boot.
    pub(crate) slow_udev: SignedDuration,
    /// The two disks swap their device names at each boot.
    pub(crate) swaps_disk_names: bool,
    /// What the installer reports in place of success.
    pub(crate) installer: Option<InstallProgress>,
    /// The final status of cloud-init, and whether the bootstrap data has succeeded by then.
    pub(crate) cloud_init: Option<(CloudInit, bool)>,
    /// The Node joins, but Cluster API's sentinel file `bootstrap-success.complete` is not created.
    pub(crate) joins_without_sentinel: bool,
    /// The server boots its old system even after an install.
    pub(crate) boots_old_system: bool,
    /// The installed system's firewall drops SSH.
    pub(crate) closes_ssh_port: bool,
    pub(crate) kubeadm_hangs: bool,
    /// The server accepts a reboot command, but keeps running.
    pub(crate) ignores_reboot: bool,
    /// The rescue system accepts the command to reboot, and goes on running.
    pub(crate) stays_in_rescue: bool,
    /// A cleaning ends with an error.
    pub(crate) fails_cleaning: bool,
    /// The command that starts a cleaning fails.
    pub(crate) drops_jobs: bool,
}

#[derive(Clone)]
pub(crate) struct Install {
    pub(crate) request: InstallRequest,
    /// The serial numbers of the disks that the install erased.
    pub(crate) erased: Vec<String>,
    pub(super) boot: u64,
    done_at: Timestamp,
}

impl Install {
    pub(crate) fn layout(&self) -> &Layout {
        match &self.request.installer {
            Installer::Installimage(layout) => layout,
            other => panic!("{other:?} has no layout"),
        }
    }
}

#[derive(Clone, PartialEq)]
enum System {
    Off,
    Panicked,
    /// Whatever was on the disks before.
    Old,
    Rescue(Vec<PublicKey>),
    Installed,
}

impl Server {
    pub(super) fn new(number: u32, account: &'static str) -> Self {
        let ipv4 = Ipv4Addr::new(203, 0, 113, number.try_into().unwrap());
        Self {
            account,
            name: String::new(),
            ipv4: Some(ipv4),
            ipv6_net: Some(Ipv6Addr::new(0x2001, 0xdb8, 0, number as u16, 0, 0, 0, 0)),
            hardware: hardware::standard(&ipv4.to_string()),
            contents: Vec::new(),
            reset_types: vec![ResetType::Software, ResetType::Hardware, ResetType::Power],
            boot_time: seconds(20),
            cleaning_time: seconds(40),
            product: "AX41-NVMe",
            datacenter: "FSN1-DC14",
            firewall: None,
            flaws: Flaws::default(),
            in_process: false,
            stopped_installs: 0,
            resets: Vec::new(),
            boots: 0,
            installs: Vec::new(),
            cleanings: Vec::new(),
            kubeadm_reset: None,
            has_image: false,
            armed: None,
            last_rescue: RescueRecord::default(),
            number,
            system: System::Old,
            up_at: Timestamp::UNIX_EPOCH,
        }
    }

    /// The SSH address: the IPv4 address, or else `::2` in the IPv6 network, as Hetzner configures
    /// it.
    pub(super) fn address(&self) -> Option<IpAddr> {
        let ipv6 = self.ipv6_net.map(|network| Ipv6Addr::from_bits(network.to_bits() + 2).into());
        self.ipv4.map(IpAddr::V4).or(ipv6)
    }

    pub(crate) fn is_in_rescue(&self) -> bool {
        matches!(self.system, System::Rescue(_))
    }

    pub(crate) fn is_armed(&self) -> bool {
        self.armed.is_some()
    }

    pub(crate) fn power_off(&mut self) {
        self.system = System::Off;
    }

    pub(crate) fn panic(&mut self) {
        self.system = System::Panicked;
    }

    /// Boots the rescue system as a user would through Robot, without the operator's key.
    pub(crate) fn boot_rescue(&mut self, now: Timestamp) {
        self.armed = Some(Vec::new());
        self.boot(now);
    }

    pub(super) fn can_run_kubelet(&self, now: Timestamp) -> bool {
        self.system == System::Installed && self.is_up(now) && self.kubeadm_reset.is_none()
    }

    /// Every system listens for SSH, unless that port is closed. An installed one also runs a kubelet.
    pub(super) fn listens_on(&self, port: u16, now: Timestamp) -> bool {
        let is_installed = self.system == System::Installed;
        let has_ssh = !(is_installed && self.flaws.closes_ssh_port);
        self.is_up(now) && (port == 22 && has_ssh || port == 10250 && is_installed)
    }

    fn is_up(&self, now: Timestamp) -> bool {
        !self.flaws.dead
            && !matches!(self.system, System::Off | System::Panicked)
            && self.up_at <= now
    }

    /// Boots the server, into the rescue system if that is activated. An activation lasts one boot.
    pub(crate) fn boot(&mut self, now: Timestamp) {
        if self.is_cleaning(now) {
            self.cleanings.last_mut().unwrap().is_interrupted = true;
        }
        self.boots += 1;
        self.up_at = now + self.boot_time;
        if let (true, [a, b]) = (self.flaws.swaps_disk_names, &mut self.hardware.storage[..]) {
            std::mem::swap(&mut a.name, &mut b.name);
        }
        let is_installed =
            self.has_image || self.installs.last().is_some_and(|install| install.done_at <= now);
        let is_cleaned =
            self.cleanings.last().is_some_and(|it| it.after_installs == self.installs.len());
        self.system = match is_installed && !is_cleaned && !self.flaws.boots_old_system {
            true => System::Installed,
            false => System::Old,
        };
        if self.flaws.missed_network_boots > 0 {
            self.flaws.missed_network_boots -= 1;
        } else if let Some(admitted) = self.armed.take_if(|_| !self.flaws.dead) {
            let (fingerprints, admitted) =
                admitted.into_iter().map(|key| (key.fingerprint, key.key)).unzip();
            (self.system, self.stopped_installs) = (System::Rescue(admitted), self.installs.len());
            let spell = self.flaws.host_key_spelling.unwrap_or(keys::sha256);
            let recorded = (!self.flaws.unrecorded_host_keys)
                .then(|| spell(&self.host_key().as_str().parse().unwrap()));
            self.last_rescue = RescueRecord::new(fingerprints, Vec::from_iter(recorded), Some(now));
            if self.flaws.only_rsa_host_key {
                self.last_rescue.host_keys = vec!["0f".repeat(16)];
                self.last_rescue.host_key_types = vec!["RSA".into()];
            }
        }
    }

    /// Changes the disks as Hetzner's technician would, with the server off.
    pub(crate) fn change_disks(&mut self, now: Timestamp, change: impl FnOnce(&mut Vec<Disk>)) {
        change(&mut self.hardware.storage);
        for (disk, index) in self.hardware.storage.iter_mut().zip(0..) {
            disk.name = format!("nvme{index}n1");
        }
        self.boot(now);
    }

    pub(super) fn is_off(&self) -> bool {
        self.system == System::Off
    }

    pub(super) fn reset(&mut self, type_: ResetType, now: Timestamp) {
        assert!(self.reset_types.contains(&type_), "{type_:?} is not offered");
        self.resets.push(type_);
        match (type_ == ResetType::Power, self.is_off()) {
            (true, false) => self.power_off(),
            (false, true) => {}
            _ => self.boot(now),
        }
    }

    pub(super) fn disk(&self, name: &str) -> &Disk {
        self.hardware.storage.iter().find(|disk| disk.name == name).unwrap()
    }

    pub(super) fn host_key(&self) -> PublicKey {
        match self.system {
            System::Installed => self.installed_host_key(),
            _ => keys::host_key((u64::from(self.number) << 32) + self.boots),
        }
    }

    pub(super) fn log_in(
        &self,
        login: &Login,
        pin: Option<&PublicKey>,
        rescue_boot: Option<&Word>,
        now: Timestamp,
    ) -> Result<(), RemoteError> {
        if !self.is_up(now) || self.flaws.closes_ssh_port && self.system == System::Installed {
            return Err(RemoteError::Unreachable);
        }
        if pin.is_some_and(|pin| *pin != self.presented_host_key()) {
            return Err(RemoteError::HostKeyChanged);
        }
        let key = keys::public_half(login.private_key.expose());
        let is_admitted = match &self.system {
            System::Rescue(admitted) => admitted.contains(&key),
            System::Installed => self.installs.last().unwrap().request.os_key == key,
            System::Old | System::Off | System::Panicked => self.flaws.accepts_any_key,
        };
        match rescue_boot {
            _ if !is_admitted => Err(RemoteError::Denied),
            Some(id) if *id != self.boot_id() => Err(RemoteError::OtherBoot),
            _ => Ok(()),
        }
    }

    pub(super) fn run(&mut self, call: &SshCall, now: Timestamp) -> Result<Reply, RemoteError> {
        Ok(match call {
            SshCall::StartInstall(..) if self.is_cleaning(now) => {
                return Err(RemoteError::Failed("the disks are still being cleaned".into()));
            }
            SshCall::StartCleaning(..) if self.flaws.drops_jobs => {
                return Err(RemoteError::Failed("tar is missing".into()));
            }
            SshCall::StartCleaning(_, request) => {
                self.start_cleaning(request, now);
                Reply::Done
            }
            SshCall::CleaningProgress(_) => Reply::CleaningProgress(self.cleaning_progress(now)),
            SshCall::Greet(_) | SshCall::Identify(_) => {
                let host_key = self.presented_host_key();
                Reply::Greeting(Greeting::new(host_key, self.boot_id(), self.is_in_rescue()))
            }
            SshCall::Inspect(_) => {
                let mut hardware = self.hardware.clone();
                if now < self.up_at + self.flaws.slow_udev {
                    hardware.storage.iter_mut().for_each(|disk| disk.wwn.clear());
                }
                Reply::Hardware(hardware)
            }
            SshCall::Knock(_) => Reply::Done,
            SshCall::Survey(..) => Reply::Disks(self.contents.clone()),
            SshCall::StartInstall(_, request) => {
                self.start_install(request, now);
                Reply::Done
            }
            SshCall::InstallProgress(_, id) => Reply::InstallProgress(self.progress(id, now)),
            SshCall::RebootSystem(..) if self.flaws.ignores_reboot => Reply::Done,
            SshCall::Reboot(_) if self.flaws.stays_in_rescue => Reply::Done,
            SshCall::Reboot(_) | SshCall::RebootSystem(..) => {
                self.boot(now);
                Reply::Done
            }
            SshCall::FirstBoot(_) => {
                let (cloud_init, bootstrapped) = match now < self.up_at + CLOUD_INIT_TIME {
                    true => (CloudInit::Running, false),
                    false => self.flaws.cloud_init.unwrap_or((CloudInit::Done, true)),
                };
                let marker = self.installs.last().map(|install| install.request.id.clone());
                let mut boot = FirstBoot::new(
                    marker,
                    cloud_init,
                    bootstrapped && !self.flaws.joins_without_sentinel,
                );
                // The log contains the bootstrap data, to test that the operator redacts it.
                let data = self.installs.last().map(|it| it.request.bootstrap_data.expose());
                let data = String::from_utf8_lossy(data.map_or(&[], Vec::as_slice));
                boot.log_tail = Redacted::new(format!("{data} connection refused"));
                Reply::FirstBoot(boot)
            }
            SshCall::ResetNode(_) => {
                let ends_at = *self.kubeadm_reset.get_or_insert(now) + KUBEADM_RESET_TIME;
                let is_running = now < ends_at || self.flaws.kubeadm_hangs;
                Reply::NodeReset(if is_running { NodeReset::Running } else { NodeReset::Ended })
            }
        })
    }

    fn start_install(&mut self, request: &InstallRequest, now: Timestamp) {
        if self.progress(&request.id, now) != InstallProgress::NotStarted {
            return;
        }
        let disks =
            request.disks.iter().chain(&request.wipe).map(|target| self.disk(target.name.as_str()));
        let erased = disks.map(|disk| disk.serial_number.clone()).collect();
        let (request, done_at) = (request.clone(), now + INSTALL_TIME);
        self.installs.push(Install { request, erased, boot: self.boots, done_at });
        self.kubeadm_reset = None;
    }

    fn progress(&self, id: &Word, now: Timestamp) -> InstallProgress {
        let install = self.installs.last();
        match install.filter(|install| install.boot == self.boots && install.request.id == *id) {
            None => InstallProgress::NotStarted,
            Some(install) if now < install.done_at => {
                InstallProgress::Running(InstallStep::Installing)
            }
            Some(install) => {
                let pins_key = !matches!(install.request.installer, Installer::Command(_));
                let finished =
                    || InstallProgress::Finished(pins_key.then(|| self.installed_host_key()));
                self.flaws.installer.clone().unwrap_or_else(finished)
            }
        }
    }

    fn presented_host_key(&self) -> PublicKey {
        if self.flaws.impostor { keys::host_key(0) } else { self.host_key() }
    }

    fn installed_host_key(&self) -> PublicKey {
        keys::host_key(!((u64::from(self.number) << 32) + self.installs.len() as u64))
    }

    fn boot_id(&self) -> Word {
        format!("boot-{}", self.boots).parse().unwrap()
    }
}
