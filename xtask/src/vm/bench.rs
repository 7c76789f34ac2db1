//! A sandbox whose only server is a QEMU guest, and the steps that scenarios share.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use ironherd_sim::sandbox::{Firmware, Guest, GuestSpec, Kind, Object, Sandbox, workspace_root};
use serde_json::{Value, json};
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::{Parts, guest_file, systems::sha256};
use crate::command::program;

pub(super) const HOST: &str = "rack-1";
const SERVER: u32 = 101;
pub(super) const CLUSTER: &str = "prod";
/// A stand-in for the join token in real bootstrap data.
pub(super) const SECRET: &str = "join-token-of-the-guest";

/// Longer than the operator's own timeouts, so that its more specific error is reported first.
const TIMEOUT: Duration = Duration::from_mins(120);
const BOOT_TIMEOUT: Duration = Duration::from_mins(25);
/// Logins are repeated slowly, to leave the CPU to the guests.
const LOGIN_INTERVAL: Duration = Duration::from_secs(3);
/// How often the host is read, and so how exact a measured time is.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The guest's hardware options.
pub(super) struct Hardware {
    pub(super) firmware: Firmware,
    pub(super) cores: u8,
    pub(super) has_failing_disk: bool,
    /// Whether the test can exchange Ethernet frames with it.
    pub(super) has_tap: bool,
}

pub(super) struct Bench {
    guest: Guest,
    pub(super) sandbox: Sandbox,
    pub(super) tap: Option<UdpSocket>,
    name: String,
    logs: PathBuf,
    images: PathBuf,
    started: Instant,
    last_status: String,
}

impl Bench {
    /// Boots the guest into the rescue system. The operator is stopped, and no host exists yet.
    pub(super) async fn start(name: &str, hardware: Hardware, parts: &Parts) -> Result<Self> {
        let logs = workspace_root().join("target/vm-test").join(name);
        if logs.exists() {
            fs::remove_dir_all(&logs)?;
        }
        fs::create_dir_all(&logs)?;
        let sandbox = Sandbox::builder(&parts.operator)
            .flag(format!("--image-url-command-dir={}", guest_file("").display()))
            .flag(format!("--pre-provision-command={}", guest_file("pre-provision.sh").display()))
            .flag("--poll-interval=10s")
            // Emulation on a busy machine is many times slower than any server.
            .flag("--boot-timeout=25m")
            .flag("--install-timeout=60m")
            .flag("--first-boot-timeout=30m")
            .operator_stopped()
            .start()
            .await?;
        let tap = if hardware.has_tap { Some(UdpSocket::bind("127.0.0.1:0").await?) } else { None };
        let spec = GuestSpec {
            tap: tap.as_ref().map(UdpSocket::local_addr).transpose()?,
            systems: parts.systems.clone(),
            installimage: parts.installimage.clone(),
            firmware: hardware.firmware,
            cores: hardware.cores,
            has_failing_disk: hardware.has_failing_disk,
            console: logs.join("console.log"),
        };
        let guest = Guest::add(&sandbox, SERVER, spec)?;
        sandbox.hetzner().boot_rescue(SERVER);
        let (images, started) = (parts.systems.join("images"), Instant::now());
        let name = name.into();
        let mut bench =
            Self { guest, sandbox, tap, name, logs, images, started, last_status: "".into() };
        bench.await_rescue().await?;
        Ok(bench)
    }

    pub(super) fn logs(&self) -> &Path {
        &self.logs
    }

    pub(super) fn images(&self) -> &Path {
        &self.images
    }

    pub(super) async fn in_rescue(&self, script: &str, args: &[&str]) -> Result<String> {
        let outcome = timeout(BOOT_TIMEOUT, self.guest.run(self.guest.rescue_key(), script, args));
        outcome.await.with_context(|| format!("this does not end in the guest: {script}"))?
    }

    pub(super) async fn await_rescue(&mut self) -> Result<()> {
        let outcome = self.repeat_in_rescue("test -d /root/.oldroot/nfs", BOOT_TIMEOUT).await;
        outcome.context("the rescue system does not answer")?;
        self.say("the rescue system answers");
        Ok(())
    }

    /// Waits until the install job in the guest has ended. Works while the operator is stopped.
    pub(super) async fn await_job(&mut self) -> Result<()> {
        let script = "flock --shared /root/.ironherd-install/lock true";
        let outcome = timeout(TIMEOUT, self.repeat_in_rescue(script, TIMEOUT)).await;
        outcome.context("the install does not end")?
    }

    async fn repeat_in_rescue(&mut self, script: &str, patience: Duration) -> Result<()> {
        let deadline = Instant::now() + patience;
        while let Err(error) = self.in_rescue(script, &[]).await {
            self.guest.ensure_powered().await?;
            ensure!(Instant::now() < deadline, error);
            sleep(LOGIN_INTERVAL).await;
        }
        Ok(())
    }

    /// A digest of the content and position of every block that was ever written to the SATA disk.
    pub(super) fn data_checksum(&self) -> Result<String> {
        let archive = program("tar")
            .args(["--create", "--sparse", "--absolute-names", "--format=gnu", "--mtime=@0"])
            .arg(self.guest.data_disk())
            .output()?;
        ensure!(archive.status.success(), "tar cannot read the data disk");
        Ok(sha256(&archive.stdout))
    }

    /// Whether `text` is anywhere on an NVMe disk. It reads the disks' files, not through the guest.
    pub(super) fn nvme_disks_hold(&self, text: &str) -> Result<bool> {
        let mut grep = program("grep");
        let found = grep.args(["--quiet", "--fixed-strings", text]).args(self.guest.nvme_disks());
        let status = found.env("LC_ALL", "C").status()?;
        ensure!(matches!(status.code(), Some(0 | 1)), "grep cannot read the disks");
        Ok(status.success())
    }

    /// Starts the operator, and has it inspect the guest.
    pub(super) async fn add_host(&mut self, hints: Value) -> Result<Object> {
        self.sandbox.operator().restart()?;
        self.sandbox.create_cluster(CLUSTER).await?;
        let host = json!({"spec": {"rootDeviceHints": hints}});
        self.sandbox.create_host(HOST, SERVER).with(host).await?;
        self.await_state("available").await
    }

    pub(super) async fn add_machine(&self, name: &str, install_image: &Value) -> Result<()> {
        self.add_machine_running(name, install_image, &format!("echo {SECRET} >/dev/null")).await
    }

    pub(super) async fn add_machine_running(
        &self,
        name: &str,
        install_image: &Value,
        command: &str,
    ) -> Result<()> {
        let data = format!(
            "## template: jinja\n#cloud-config\nruncmd:\n  - {command}\n  - mkdir -p /run/cluster-api\n  \
             - touch /run/cluster-api/bootstrap-success.complete\n"
        );
        let machine = self.sandbox.create_machine(name, CLUSTER);
        // Skip the disk check: an emulated disk is slow when the guest gets little CPU.
        machine
            .with(json!({"spec": {"installImage": install_image, "skipCheckDisk": true}}))
            .with_secret(json!({"stringData": {"value": data}}))
            .await
            .map(drop)
    }

    /// Waits until the host is in `state`. Fails early if the host is retired instead.
    pub(super) async fn await_state(&mut self, state: &str) -> Result<Object> {
        let host = self.await_host(|it| [state, "retired"].contains(&it.state())).await?;
        ensure!(host.state() == state, "the host is not {state} but {}", status_line(&host));
        Ok(host)
    }

    /// Waits until the machine that has claimed the host is provisioned, or has failed.
    async fn await_verdict(&mut self, name: &str) -> Result<Object> {
        // Wait for the claim first, with the sandbox's shorter timeout: claiming does not depend on
        // the guest, so a machine that cannot claim the host fails the test early.
        let is_claimed = |host: &Object| host.consumer() == Some(name);
        self.sandbox.wait_for(Kind::Host, HOST, "is claimed", is_claimed).await?;
        let host = self.await_host(has_verdict).await?;
        for event in self.sandbox.events(Kind::Host, HOST).await? {
            let is_waived = event.reason == "DiskCheckFailed";
            let is_merely_slow =
                event.message.contains("KiB/s") && !event.message.contains(" 0 KiB/s");
            ensure!(!is_waived || is_merely_slow, "the disk check has found: {}", event.message);
        }
        Ok(host)
    }

    pub(super) async fn await_installer(&mut self) -> Result<()> {
        let is_running = |host: &Object| host.condition("Ready").reason == "Installing";
        let host = self.await_host(|host| is_running(host) || has_verdict(host)).await?;
        ensure!(is_running(&host), "the host is {}", status_line(&host));
        let wait = "until grep -qsx install /root/.ironherd-install/step; do sleep 1; done";
        self.in_rescue(wait, &[]).await.map(drop)
    }

    pub(super) async fn expect_failure(
        &mut self,
        name: &str,
        reason: &str,
        words: &str,
    ) -> Result<Object> {
        let host = self.await_verdict(name).await?;
        let failure = host.condition("ProvisionSucceeded");
        let is_expected = failure.reason == reason && failure.message.contains(words);
        ensure!(
            is_expected,
            "expected {reason} with {words:?}, but the host is {}",
            status_line(&host)
        );
        Ok(host)
    }

    pub(super) async fn await_machine(&mut self, name: &str) -> Result<Object> {
        let host = self.await_verdict(name).await?;
        ensure!(host.state() == "provisioned", "the host is {}", status_line(&host));
        self.sandbox
            .wait_for(Kind::Machine, name, "is provisioned", Object::is_provisioned)
            .await?;
        Ok(host)
    }

    pub(super) async fn await_host(&mut self, is_done: impl Fn(&Object) -> bool) -> Result<Object> {
        let deadline = Instant::now() + TIMEOUT;
        while Instant::now() < deadline {
            self.guest.ensure_powered().await?;
            self.sandbox.operator().ensure_not_crashed()?;
            let host = self.sandbox.get(Kind::Host, HOST).await?;
            self.say(&format!("the host is {}", status_line(&host)));
            if is_done(&host) {
                return Ok(host);
            }
            sleep(POLL_INTERVAL).await;
        }
        bail!("after {TIMEOUT:?}, {}", self.last_status)
    }

    /// Compares the installed system with `expected`, in the terms of `installed-facts.sh`.
    pub(super) async fn expect_installed(&mut self, expected: &[(&str, &str)]) -> Result<()> {
        let secret = self.sandbox.get(Kind::Secret, &format!("{CLUSTER}-os-key")).await?;
        let script = fs::read_to_string(guest_file("installed-facts.sh"))?;
        let output =
            self.guest.run(&secret.secret_text("ssh-privatekey"), &script, &[SECRET]).await;
        let output = output.context("cannot examine the installed system")?;
        fs::write(self.logs.join("installed-facts.log"), &output)?;
        let facts: BTreeMap<_, _> = output.lines().filter_map(|it| it.split_once('=')).collect();
        let differences: Vec<_> = expected
            .iter()
            .filter(|(name, value)| facts.get(name) != Some(value))
            .map(|(name, value)| format!("{name} is {:?}, not {value:?}", facts.get(name)))
            .collect();
        ensure!(differences.is_empty(), "on the installed system, {}", differences.join("; "));
        self.say("the installed system is as expected");
        Ok(())
    }

    pub(super) async fn save_logs(&self) -> Result<()> {
        fs::write(self.logs.join("operator.log"), self.sandbox.operator().log())?;
        fs::write(self.logs.join("objects.log"), self.sandbox.report().await)?;
        // These files exist only until the guest reboots after an install.
        let script = "tail --lines=+1 /root/.ironherd-*/{log,error} /root/debug.txt; true";
        if let Ok(log) = self.in_rescue(script, &[]).await {
            fs::write(self.logs.join("install.log"), log)?;
        }
        Ok(())
    }

    pub(super) fn access_instructions(&self) -> String {
        let hetzner = self.sandbox.hetzner();
        format!(
            "The guest runs until Ctrl-C. Its SSH is at {}:{}, and the keys are Secrets in the \
             namespace {} of KUBECONFIG={}",
            hetzner.server(SERVER).address,
            hetzner.ssh_port(),
            self.sandbox.namespace(),
            self.sandbox.control_plane().kubeconfig().display(),
        )
    }

    pub(super) fn say(&mut self, status_line: &str) {
        if self.last_status != status_line {
            println!("{} {:>4} s: {status_line}", self.name, self.started.elapsed().as_secs());
            self.last_status = status_line.into();
        }
    }
}

fn has_verdict(host: &Object) -> bool {
    ["provisioned", "deprovisioning", "retired"].contains(&host.state())
        || host["status"]["failure"].is_object()
}

fn status_line(host: &Object) -> String {
    let [ready, provision] = ["Ready", "ProvisionSucceeded"].map(|name| host.condition(name));
    let condition = if provision.is_false() { provision } else { ready };
    let state = Some(host.state()).filter(|it| !it.is_empty()).unwrap_or("new");
    format!("{state} ({}) {}", condition.reason, condition.message)
}
