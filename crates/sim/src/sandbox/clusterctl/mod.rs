//! The real `clusterctl`, from the folder `CAPI_BIN`.

mod generate;
mod init;
mod repository;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{process::Command, time::timeout};

pub use self::{generate::HOST_POOL, init::DEFAULT_NAMESPACE};
use super::{ControlPlane, Sandbox, cluster_api_folder, process::Scratch, wait::START_LIMIT};

/// clusterctl, with a home folder of its own in which every provider is a local file.
pub struct Clusterctl {
    programs: PathBuf,
    home: Arc<Scratch>,
}

impl Clusterctl {
    /// Sets up clusterctl. Without `CAPI_BIN`, prints that the test is skipped and returns `None`.
    pub async fn or_skip() -> Result<Option<Self>> {
        let Some(programs) = cluster_api_folder()? else {
            let thread = std::thread::current();
            let test = thread.name().unwrap_or("a test");
            // Unlike `eprintln!`, this is shown for a test that passes.
            writeln!(io::stderr(), "{test} is skipped: it needs CAPI_BIN")?;
            return Ok(None);
        };
        let this = Self { programs, home: Scratch::new()? };
        this.configure().await?;
        Ok(Some(this))
    }

    /// Runs clusterctl against a management cluster, and returns what it prints.
    pub async fn run(&self, management: &ControlPlane, args: &[&str]) -> Result<String> {
        output(self.command(management.kubeconfig()).args(args)).await
    }

    /// Moves the namespace of `source` to the management cluster of `target`.
    pub async fn move_namespace(&self, source: &Sandbox, target: &Sandbox) -> Result<()> {
        let mut command = self.command(source.control_plane().kubeconfig());
        command.args(["move", "--namespace", source.namespace(), "--to-kubeconfig"]);
        output(command.arg(target.control_plane().kubeconfig())).await.map(drop)
    }

    fn command(&self, kubeconfig: &Path) -> Command {
        let mut command = Command::new(self.programs.join("clusterctl"));
        command.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", kubeconfig);
        command.env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true").env("CLUSTER_TOPOLOGY", "true");
        command
    }

    /// Creates objects as the administrator. An unknown field is an error.
    async fn create(&self, management: &ControlPlane, objects: &[Value]) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let file = self.home.write("objects.json", list.to_string())?;
        management.kubectl(["create", &format!("--filename={}", file.display())]).await.map(drop)
    }
}

async fn output(command: &mut Command) -> Result<String> {
    let line = format!("{:?}", Vec::from_iter(command.as_std().get_args()));
    let output = timeout(START_LIMIT, command.stdin(Stdio::null()).kill_on_drop(true).output());
    let output = output.await.with_context(|| format!("{line} does not end"))?;
    let output = output.with_context(|| format!("cannot run {line}"))?;
    ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
