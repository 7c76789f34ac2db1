//! A QEMU guest as a dedicated server. The simulated Robot controls its power and what it boots.

mod qemu;

use std::{
    fs,
    net::{SocketAddr, SocketAddrV4},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ssh_key::{LineEnding, PrivateKey, private::Ed25519Keypair};
use tokio::{process::Command, task::JoinHandle, time::sleep};

use self::qemu::Qemu;
pub use self::qemu::{DATA_DISK_WWN, Firmware, NVME_WWNS};
use super::{ROBOT_USER, Sandbox, process::Scratch};
use crate::hetzner::Wiring;

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

/// What a [`Guest`] is made from.
pub struct GuestSpec {
    /// The folder with the rescue system's `kernel` and `initrd`, and with `images`.
    pub systems: PathBuf,
    /// A checkout of installimage, for the rescue system to offer.
    pub installimage: Option<PathBuf>,
    /// How it boots.
    pub firmware: Firmware,
    /// How many processors it has.
    pub cores: u8,
    /// Whether its second NVMe disk reports that its reliability is degraded.
    pub has_failing_disk: bool,
    /// A UDP socket on loopback that exchanges Ethernet frames with its network port.
    pub tap: Option<SocketAddr>,
    /// The file to which its serial console is appended.
    pub console: PathBuf,
}

/// A machine under QEMU with two NVMe disks, a SATA disk and no route out. It ends when dropped.
pub struct Guest {
    ssh: SocketAddrV4,
    scratch: Arc<Scratch>,
    rescue_key: String,
    power: JoinHandle<Result<()>>,
}

impl Guest {
    /// Gives the sandbox's account a server that is a guest. It is off, and its disks are blank.
    pub fn add(sandbox: &Sandbox, server_id: u32, spec: GuestSpec) -> Result<Self> {
        let wiring = sandbox.hetzner().wire_server(ROBOT_USER, server_id)?;
        let (ssh, scratch) = (wiring.ssh, Scratch::new()?);
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
        let qemu = Qemu::new(spec, ssh, key.public_key().clone(), Arc::clone(&scratch))?;
        let rescue_key = key.to_openssh(LineEnding::LF)?.to_string();
        Ok(Self { ssh, scratch, rescue_key, power: tokio::spawn(follow(wiring, qemu)) })
    }

    /// A private key that every boot of the rescue system accepts, in addition to Robot's keys.
    pub fn rescue_key(&self) -> &str {
        &self.rescue_key
    }

    /// Returns an error if QEMU has failed.
    pub async fn ensure_powered(&mut self) -> Result<()> {
        if self.power.is_finished() { (&mut self.power).await? } else { Ok(()) }
    }

    /// Runs a Bash script as root in the guest, and returns its standard output.
    pub async fn run(&self, private_key: &str, script: &str, args: &[&str]) -> Result<String> {
        let key_file = self.scratch.write("login", private_key)?;
        fs::set_permissions(&key_file, fs::Permissions::from_mode(0o600))?;
        let words = ["bash", "-c", script, "guest"].into_iter().chain(args.iter().copied());
        let output = Command::new("ssh")
            .args(["-F", "none", "-l", "root", "-p", &self.ssh.port().to_string(), "-i"])
            .arg(key_file)
            .args(["-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none"])
            .args(["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"])
            .args(["-oConnectTimeout=15", "-oServerAliveInterval=30", "-oLogLevel=error"])
            .args([self.ssh.ip().to_string(), shlex::try_join(words)?])
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .context("cannot start ssh")?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(output.status.success(), "ssh ended with {}:\n{stdout}{stderr}", output.status);
        Ok(stdout.into_owned())
    }

    /// The sparse files that are the NVMe disks.
    pub fn nvme_disks(&self) -> [PathBuf; 2] {
        NVME_WWNS.map(|wwn| self.scratch.path().join(wwn))
    }

    /// The sparse file that is the SATA disk.
    pub fn data_disk(&self) -> PathBuf {
        qemu::data_disk(self.scratch.path())
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.power.abort();
    }
}

/// Runs one QEMU process for each boot of the simulated server. Every type of reset kills it.
async fn follow(wiring: Wiring, qemu: Qemu) -> Result<()> {
    loop {
        if let Some(order) = wiring.order() {
            let mut process = qemu.start(&order.source)?;
            while wiring.order().is_some_and(|current| current.id == order.id) {
                match process.exit_status()? {
                    None => sleep(WATCH_INTERVAL).await,
                    Some(status) if status.success() => wiring.rebooted(),
                    Some(_) => process.ensure_running()?,
                }
            }
        }
        sleep(WATCH_INTERVAL).await;
    }
}

/// Escapes a path for a QEMU option, by doubling its commas.
fn escaped(path: &Path) -> String {
    path.to_string_lossy().replace(',', ",,")
}
