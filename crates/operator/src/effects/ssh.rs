//! Runs SSH commands on servers.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ironherd_core::effect::{Outcome, SshCall};
use ironherd_rescue::Ssh;
use tracing::warn;

use crate::flags::Flags;
use crate::limiter::FairLimiter;

/// How many read-only commands run at once. Each takes a process and six open files, and lasts ten
/// seconds if the server does not answer.
const READS_AT_ONCE: usize = 96;
const READS_PER_NAMESPACE: usize = 64;

pub(super) struct Commands {
    ssh: Ssh,
    limiter: FairLimiter<String>,
}

impl Commands {
    pub(super) fn new(ssh: Ssh) -> Self {
        Self { ssh, limiter: FairLimiter::new(READS_AT_ONCE, READS_PER_NAMESPACE) }
    }

    /// Runs a read-only command within the concurrency limits. Its timeout starts after the wait.
    pub(super) async fn read(&self, namespace: String, call: &SshCall) -> Outcome {
        self.limiter.run(namespace, self.send(call)).await
    }

    /// Runs a command at once. Commands that change a server do not queue, because the decision
    /// could go stale. Each comes after a read-only command, which has queued.
    pub(super) async fn send(&self, call: &SshCall) -> Outcome {
        ironherd_effects::ssh::call(&self.ssh, call).await
    }
}

/// Creates the SSH client. Fails if `ssh` cannot run, so that a broken container image never
/// becomes the leader.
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
