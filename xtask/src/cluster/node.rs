//! A real node: systemd, cloud-init and all that they start, in namespaces of its own.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tokio::process::{Child, Command};

use super::cgroups::Cgroups;
use super::kubectl::{entries, output};
use super::node_file;
use super::stage::Stage;

/// How many lines of a failed cloud-init's output are kept, as on a real server.
const LOG_LINES: usize = 12;

/// The input for cloud-init, and for the network.
pub(super) struct Seed {
    pub(super) user_data: Vec<u8>,
    pub(super) meta_data: String,
    /// The variables `IRONHERD_VLAN_*`, if the server has a private address.
    pub(super) vlan: Option<String>,
}

/// An installed system, whose disk persists across boots.
pub(super) struct Node {
    address: Ipv4Addr,
    system: PathBuf,
    disk: PathBuf,
    logs: PathBuf,
    pub(super) cgroups: Cgroups,
    boot: Option<Boot>,
}

struct Boot {
    id: String,
    /// The parent of the node's first process.
    unshare: Child,
}

/// How cloud-init has ended.
pub(super) enum CloudInit {
    Done,
    /// Holds the last lines of cloud-init's output.
    Failed(String),
}

impl Node {
    /// Prepares a node's disk. `name` must be unique within the run.
    pub(super) fn install(
        stage: &Stage,
        name: &str,
        address: Ipv4Addr,
        seed: &Seed,
    ) -> Result<Self> {
        let node = Self {
            address,
            system: stage.inputs.cached("root"),
            disk: stage.inputs.scratch().join(name),
            logs: stage.inputs.logs().join(name),
            cgroups: stage.cgroups.child(name),
            boot: None,
        };
        fs::create_dir(&node.logs)?;
        for (path, content) in [
            ("var/lib/cloud/seed/nocloud-net/user-data", seed.user_data.as_slice()),
            ("var/lib/cloud/seed/nocloud-net/meta-data", seed.meta_data.as_bytes()),
            ("etc/ssl/certs/ca-certificates.crt", stage.authority.pem().as_bytes()),
        ] {
            let file = node.file(path);
            fs::create_dir_all(file.parent().unwrap_or(&file))?;
            fs::write(file, content)?;
        }
        if let Some(variables) = &seed.vlan {
            fs::write(node.disk.join("vlan"), variables)?;
        }
        Ok(node)
    }

    /// The host path of a file that was written to the node's disk.
    pub(super) fn file(&self, path: impl AsRef<Path>) -> PathBuf {
        self.disk.join("changes").join(path)
    }

    pub(super) fn boot_id(&self) -> Option<&str> {
        self.boot.as_ref().map(|boot| boot.id.as_str())
    }

    pub(super) fn power_on(&mut self, boot_id: &str) -> Result<()> {
        self.cgroups.create()?;
        let log = File::options().create(true).append(true).open(self.logs.join("boot.log"))?;
        let unshare = Command::new("bash")
            .arg(node_file("power-on.sh"))
            .args([&self.system, &self.disk, &self.logs])
            .args([&self.address.to_string(), boot_id])
            .args(self.cgroups.folders())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        self.boot = Some(Boot { id: boot_id.into(), unshare });
        Ok(())
    }

    /// Kills the node without a shutdown, and waits until all its processes are gone.
    pub(super) async fn power_off(&mut self) -> Result<()> {
        let Some(mut boot) = self.boot.take() else { return Ok(()) };
        boot.unshare.kill().await?;
        self.cgroups.remove().await?;
        let run = self.disk.join("run");
        if run.exists() {
            fs::remove_dir_all(run)?;
        }
        Ok(())
    }

    pub(super) async fn erase(mut self) -> Result<()> {
        self.power_off().await?;
        Ok(tokio::fs::remove_dir_all(&self.disk).await?)
    }

    /// Fails if the node has exited without being powered off.
    pub(super) fn ensure_alive(&mut self) -> Result<()> {
        if let Some(boot) = &mut self.boot
            && let Some(status) = boot.unshare.try_wait()?
        {
            let log = fs::read_to_string(self.logs.join("boot.log"))?;
            bail!("the node {} has stopped with {status}: {log}", self.address);
        }
        Ok(())
    }

    /// The result of cloud-init, or `None` while it is running.
    pub(super) fn cloud_init(&self) -> Option<CloudInit> {
        // cloud-init creates this symlink when it ends. Its target resolves only inside the node.
        fs::symlink_metadata(self.disk.join("run/cloud-init/result.json")).ok()?;
        let result = fs::read(self.file("var/lib/cloud/data/result.json")).ok()?;
        let result: Value = serde_json::from_slice(&result).ok()?;
        if entries(&result, "/v1/errors").is_empty() {
            return Some(CloudInit::Done);
        }
        let log = fs::read(self.logs.join("cloud-init-output.log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines = Vec::from_iter(log.lines());
        Some(CloudInit::Failed(lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")))
    }

    /// Returns a future that runs `script` through the node's systemd, and yields its output.
    pub(super) fn shell(
        &self,
        script: &str,
    ) -> Result<impl Future<Output = Result<String>> + use<>> {
        let parent = self.boot.as_ref().and_then(|boot| boot.unshare.id());
        let parent = parent.context("the node is off")?;
        let first = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))?;
        let mut command = Command::new("nsenter");
        command.args(["--target", first.trim(), "--mount", "--pid", "--net"]);
        // systemd-run puts the script under the node's cgroups and capabilities.
        command.args(["systemd-run", "--quiet", "--wait", "--pipe", "sh", "-ec", script]);
        Ok(async move { output(&mut command, "").await })
    }
}
