//! Installs etcd and the Kubernetes programs from conda-forge.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{CONTROLLER_MANAGER, PROGRAMS};
use crate::sandbox::{
    process::{Process, Scratch},
    wait::within,
};

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "3.4.16";
const TIME_LIMIT: Duration = Duration::from_mins(20);

#[derive(Debug)]
pub(super) struct Micromamba {
    pub(super) program: PathBuf,
}

impl Micromamba {
    pub(super) fn name() -> String {
        format!("conda-forge-kubernetes-server-{KUBERNETES}-etcd-{ETCD}")
    }

    /// Installs the four programs into `folder`. They need only the system's libraries, so the
    /// conda environment and micromamba's package cache are discarded.
    pub(super) async fn install(&self, folder: &Path) -> Result<()> {
        let scratch = Scratch::inside(folder)?;
        let environment = scratch.path().join("environment");
        let mut process = Process::spawn("micromamba", &self.program, &scratch, |micromamba| {
            micromamba
                .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
                .arg("--root-prefix")
                .arg(scratch.path().join("root"))
                .arg("--prefix")
                .arg(&environment)
                .arg(format!("kubernetes-server={KUBERNETES}"))
                .arg(format!("kubernetes-client={KUBERNETES}"))
                .arg(format!("etcd={ETCD}"))
        })?;
        let status = within(TIME_LIMIT, "micromamba ends", async || process.exit_status()).await?;
        ensure!(status.success(), "micromamba ended with {status}:\n{}", process.log_tail());
        for program in PROGRAMS.into_iter().chain([CONTROLLER_MANAGER]) {
            fs::copy(environment.join("bin").join(program), folder.join(program))
                .with_context(|| format!("cannot take {program} from conda-forge's packages"))?;
        }
        Ok(())
    }
}
