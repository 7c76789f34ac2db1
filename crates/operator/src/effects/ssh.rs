use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ironherd_rescue::Ssh;
use tracing::warn;

use crate::flags::Flags;

/// Fails if `ssh` cannot work here. Otherwise every server would look dead, and be reset in vain.
pub(super) fn client(flags: &Flags) -> Result<Ssh> {
    let version = Command::new("ssh").arg("-V").output().context("cannot run ssh")?;
    ensure!(version.status.success(), "ssh fails: {}", String::from_utf8_lossy(&version.stderr));
    tempfile::tempdir().context("ssh needs a writable TMPDIR")?;
    if let Err(error) = Ssh::remove_leftovers() {
        warn!(%error, "cannot remove what an earlier run has left in TMPDIR");
    }

    let Some(path) = flags.pre_provision_command() else { return Ok(Ssh::new()) };
    let program = fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    Ok(Ssh::new().with_pre_provision_command(program.context("--pre-provision-command")?))
}
