//! Commands on servers.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ironherd_core::effect::{Outcome, SshCall};
use ironherd_rescue::Ssh;
use tracing::warn;

use crate::flags::Flags;
use crate::turns::Turns;

/// Each is a process and six open files. A silent server holds its turn for ten seconds.
const QUESTIONS_AT_ONCE: usize = 96;
const QUESTIONS_OF_A_NAMESPACE: usize = 64;

pub(super) struct Commands {
    ssh: Ssh,
    turns: Turns<String>,
}

impl Commands {
    pub(super) fn new(ssh: Ssh) -> Self {
        Self { ssh, turns: Turns::new(QUESTIONS_AT_ONCE, QUESTIONS_OF_A_NAMESPACE) }
    }

    /// Runs a command that only reads. Its time limit starts with its turn.
    pub(super) async fn ask(&self, namespace: String, call: &SshCall) -> Outcome {
        self.turns.run(namespace, self.send(call)).await
    }

    /// A change does not queue, since its reasons would grow old. Each follows a question that has.
    pub(super) async fn send(&self, call: &SshCall) -> Outcome {
        ironherd_effects::ssh::call(&self.ssh, call).await
    }
}

/// Fails if `ssh` cannot work here, so that a broken image never becomes the leader.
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
