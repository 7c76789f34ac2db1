//! The guest's hardware, and the files that its rescue system finds in `/root/.oldroot/nfs`.

use std::{
    fs::{self, File},
    io::Write,
    net::SocketAddrV4,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use ssh_key::{LineEnding, PublicKey};

use super::{GuestSpec, escaped};
use crate::{
    hetzner::BootSource,
    sandbox::process::{Process, Scratch},
};

/// The WWNs of a guest's NVMe disks, in the order in which the firmware tries them.
pub const NVME_WWNS: [&str; 2] = ["eui.0025388b00000001", "eui.0025388b00000002"];
/// The WWN of a guest's SATA disk.
pub const DATA_DISK_WWN: &str = "0x5000c500a1b2c3d4";

/// installimage ignores disks smaller than 7 GB.
const DISK_SIZE: u64 = 8 << 30;
const MAC: &str = "52:54:00:12:34:56";
/// `norandmaps` speeds up the guest: QEMU translates a program again for each new load address.
/// The NVMe queues hold one command at a time: with more, overwriting a disk has run into timeouts.
const KERNEL_OPTIONS: &str =
    "console=ttyS0 mitigations=off norandmaps nvme.io_queue_depth=2 systemd.show_status=error";
const OVMF: &str = "/usr/share/ovmf/OVMF.fd";

/// Appended to installimage's `config.sh`, to replace Hetzner's addresses. installimage loops
/// forever with fewer than two resolvers for each IP version.
const LOOPBACK_SETTINGS: &str = "
export INSTALLATION_REPORT_URL=http://127.0.0.1/ STATSSERVER4=127.0.0.1 STATSSERVER6='[::1]'
export DNSRESOLVER=(127.0.0.1 127.0.0.2) DNSRESOLVER_V6=(::1 ::ffff:7f00:2) NTPSERVERS=(127.0.0.1)
";

/// How a guest boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    /// SeaBIOS.
    Bios,
    /// OVMF, which keeps no variables from one boot to the next.
    Uefi,
}

pub(super) struct Qemu {
    spec: GuestSpec,
    ssh: SocketAddrV4,
    own_key: PublicKey,
    scratch: Arc<Scratch>,
}

impl Qemu {
    pub(super) fn new(
        spec: GuestSpec,
        ssh: SocketAddrV4,
        own_key: PublicKey,
        scratch: Arc<Scratch>,
    ) -> Result<Self> {
        let folder = scratch.path();
        for disk in NVME_WWNS.map(|wwn| folder.join(wwn)).into_iter().chain([data_disk(folder)]) {
            File::create(disk)?.set_len(DISK_SIZE)?;
        }
        fs::create_dir_all(folder.join("nfs/images"))?;
        if let Some(checkout) = &spec.installimage {
            let copy = folder.join("nfs/install");
            let copied =
                Command::new("cp").arg("-R").arg(checkout.join(".")).arg(&copy).status()?;
            ensure!(copied.success(), "cannot copy {}", checkout.display());
            File::options()
                .append(true)
                .open(copy.join("config.sh"))
                .and_then(|mut config| config.write_all(LOOPBACK_SETTINGS.as_bytes()))
                .with_context(|| {
                    format!("{} is no checkout of installimage", checkout.display())
                })?;
        }
        Ok(Self { spec, ssh, own_key, scratch })
    }

    /// Powers the guest on. QEMU exits with status 0 when the guest reboots.
    pub(super) fn start(&self, source: &BootSource) -> Result<Process> {
        Process::spawn("QEMU", "qemu-system-x86_64", &self.scratch, {
            let options = [self.board(), self.disks(), self.boot(source)?].concat();
            move |qemu| {
                qemu.args(["-nodefaults", "-no-reboot"]);
                options.into_iter().fold(qemu, |qemu, (flag, value)| qemu.arg(flag).arg(value))
            }
        })
    }

    /// The QEMU options for the machine and its network. With a public address and an unknown
    /// manufacturer, installimage treats the guest as a physical server.
    fn board(&self) -> Options {
        let network = "user,id=net,restrict=on,ipv6=off,net=203.0.113.0/26";
        let mut options = vec![
            ("-accel", "tcg".into()),
            ("-machine", "q35".into()),
            ("-smp", self.spec.cores.to_string()),
            // With more memory, SeaBIOS cannot boot from NVMe.
            ("-m", "2048".into()),
            ("-display", "none".into()),
            ("-device", "VGA".into()),
            ("-smbios", "type=1,manufacturer=Example".into()),
            ("-chardev", format!("file,id=log,append=on,path={}", escaped(&self.spec.console))),
            ("-serial", "chardev:log".into()),
            ("-netdev", format!("{network},hostfwd=tcp:{}-203.0.113.15:22", self.ssh)),
        ];
        let mut backend = "net";
        if let Some(tap) = self.spec.tap {
            backend = "port";
            options.extend([
                ("-netdev", format!("socket,id=tap,udp={tap},localaddr={}:0", tap.ip())),
                ("-netdev", "hubport,id=to-tap,hubid=0,netdev=tap".into()),
                ("-netdev", "hubport,id=to-net,hubid=0,netdev=net".into()),
                ("-netdev", "hubport,id=port,hubid=0".into()),
            ]);
        }
        // installimage would predict the wrong name for an e1000 on this board.
        options.push(("-device", format!("virtio-net-pci,netdev={backend},romfile=,mac={MAC}")));
        if self.spec.firmware == Firmware::Uefi {
            options.push(("-bios", OVMF.into()));
        }
        options
    }

    fn disks(&self) -> Options {
        let folder = self.scratch.path();
        let drive = |id: &str, file: &Path| {
            let kind = "if=none,format=raw,cache=unsafe,discard=unmap";
            ("-drive", format!("{kind},id={id},file={}", escaped(file)))
        };
        let sata = format!("ide-hd,drive=data,wwn={DATA_DISK_WWN},serial=DATA,rotation_rate=7200");
        let mut options = vec![drive("data", &data_disk(folder)), ("-device", sata)];
        for (wwn, n) in NVME_WWNS.into_iter().zip(1..) {
            let eui = wwn.replace("eui.", "0x");
            let warning = if self.spec.has_failing_disk && n == 2 { 4 } else { 0 };
            let health = format!("smart_critical_warning={warning}");
            options.extend([
                drive(&format!("disk{n}"), &folder.join(wwn)),
                ("-device", format!("nvme,id=nvme{n},serial=NVME{n},bootindex={n},{health}")),
                ("-device", format!("nvme-ns,bus=nvme{n},drive=disk{n},eui64={eui}")),
            ]);
        }
        options
    }

    fn boot(&self, source: &BootSource) -> Result<Options> {
        let BootSource::Rescue { host_key, authorized_keys } = source else {
            return Ok(Vec::new());
        };
        let keys = authorized_keys.iter().chain([&self.own_key]).map(|key| key.to_string() + "\n");
        self.scratch.write("nfs/authorized_keys", keys.collect::<String>())?;
        self.scratch.write("nfs/host_key", host_key.to_openssh(LineEnding::LF)?)?;

        let share = |tag: &str, folder: &Path| {
            let kind = "local,security_model=none,readonly=on";
            ("-virtfs", format!("{kind},mount_tag={tag},path={}", escaped(&folder.join(tag))))
        };
        let file = |name| self.spec.systems.join(name).to_string_lossy().into_owned();
        let interface = format!("net.ifnames=0 BOOTIF=01-{}", MAC.replace(':', "-"));
        Ok(vec![
            share("nfs", self.scratch.path()),
            share("images", &self.spec.systems),
            ("-kernel", file("kernel")),
            ("-initrd", file("initrd")),
            ("-append", format!("{KERNEL_OPTIONS} {interface}")),
        ])
    }
}

type Options = Vec<(&'static str, String)>;

pub(super) fn data_disk(folder: &Path) -> PathBuf {
    folder.join(DATA_DISK_WWN)
}
