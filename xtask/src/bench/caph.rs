//! Runs CAPH itself in a sandbox, in the operator's place.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use axum::http::Uri;
use ironherd_sim::sandbox::{Sandbox, path_variable, workspace_root};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::process::Process;
use super::proxy::Proxy;
use crate::authority::Authority;

const BINDING: &str = "caph";

/// The folder `CAPH_BIN`, with CAPH's program `manager` and its CRDs in `crds`.
pub(super) fn folder() -> Result<Option<PathBuf>> {
    let Some(folder) = path_variable("CAPH_BIN") else { return Ok(None) };
    let is_complete = folder.join("manager").is_file() && folder.join("crds").is_dir();
    ensure!(is_complete, "CAPH_BIN: {} must hold `manager` and `crds`", folder.display());
    Ok(Some(fs::canonicalize(folder)?))
}

/// CAPH's CRDs and rights in a sandbox, and its process once that is started.
pub(super) struct Caph<'a> {
    sandbox: &'a Sandbox,
    program: PathBuf,
    running: Option<Child>,
    proxy: Proxy,
    files: TempDir,
}

impl<'a> Caph<'a> {
    /// CAPH gets the operator's account, so that the audit log has its requests.
    pub(super) async fn install(sandbox: &'a Sandbox, folder: &Path) -> Result<Self> {
        replace_crds(sandbox, &folder.join("crds")).await?;
        let (role, account) =
            ("--clusterrole=cluster-admin", "--serviceaccount=ironherd-system:ironherd");
        sandbox.kubectl(&["create", "clusterrolebinding", BINDING, role, account]).await?;

        let (authority, files) = (Authority::new()?, tempfile::tempdir()?);
        fs::write(files.path().join("ca.crt"), authority.pem())?;
        let routes = [
            ("robot-ws.your-server.de", address_in(&sandbox.hetzner().robot_url())?),
            ("api.hetzner.cloud", address_in(&sandbox.hetzner().cloud_url())?),
        ];
        let proxy = Proxy::start(&authority, routes).await?;
        Ok(Self { sandbox, program: folder.join("manager"), running: None, proxy, files })
    }

    /// Starts CAPH with its default intervals, after killing it if it runs.
    pub(super) async fn restart(&mut self) -> Result<Process> {
        self.kill().await?;
        let log = File::create(self.files.path().join("log"))?;
        let child = Command::new(&self.program)
            .args(["--leader-elect=false", "--skip-webhooks"])
            .args(["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"])
            .arg(format!("--namespace={}", self.sandbox.namespace()))
            .env_clear()
            .env("KUBECONFIG", self.sandbox.control_plane().operator_kubeconfig())
            .env("HTTPS_PROXY", format!("http://{}", self.proxy.address))
            // It trusts only the proxy, so a client that ignores that cannot log in anywhere.
            .env("SSL_CERT_FILE", self.files.path().join("ca.crt"))
            .env("SSL_CERT_DIR", self.files.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true)
            .spawn()
            .context("cannot start CAPH")?;
        self.running.insert(child).id().map(Process).context("CAPH has ended")
    }

    /// The last lines of its log, for a failure message.
    pub(super) fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.files.path().join("log")).unwrap_or_default();
        let lines = Vec::from_iter(log.lines());
        format!("CAPH's log ends:\n{}", lines[lines.len().saturating_sub(10)..].join("\n"))
    }

    /// Removes CAPH, and replaces its CRDs with ironherd's, as `docs/migration.md` says.
    pub(super) async fn uninstall(mut self) -> Result<()> {
        self.kill().await?;
        self.sandbox.kubectl(&["delete", "clusterrolebinding", BINDING]).await?;
        replace_crds(self.sandbox, &workspace_root().join("deploy/crds")).await
    }

    async fn kill(&mut self) -> Result<()> {
        if let Some(mut child) = self.running.take() {
            child.kill().await?;
        }
        Ok(())
    }
}

async fn replace_crds(sandbox: &Sandbox, folder: &Path) -> Result<()> {
    let files = format!("--filename={}", folder.display());
    sandbox.kubectl(&["replace", "--validate=false", &files]).await?;
    // The API server takes a moment to start using the new schemas.
    tokio::time::sleep(super::rollout::GRACE_PERIOD).await;
    Ok(())
}

fn address_in(url: &str) -> Result<SocketAddr> {
    Ok(url.parse::<Uri>()?.authority().context("the URL has no host")?.as_str().parse()?)
}
