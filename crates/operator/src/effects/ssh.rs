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
const READS_PER_QUEUE: usize = 64;

/// Each namespace has two queues, so that servers which never come up delay no install.
#[derive(PartialEq, Eq, Hash)]
struct Queue {
    namespace: String,
    is_first_contact: bool,
}

impl Queue {
    fn of(namespace: String, call: &SshCall) -> Self {
        Self { namespace, is_first_contact: matches!(call, SshCall::Greet(_) | SshCall::Knock(_)) }
    }
}

pub(super) struct Commands {
    ssh: Ssh,
    limiter: FairLimiter<Queue>,
}

impl Commands {
    pub(super) fn new(ssh: Ssh) -> Self {
        Self { ssh, limiter: FairLimiter::new(READS_AT_ONCE, READS_PER_QUEUE) }
    }

    /// Runs a read-only command within the concurrency limits. Its timeout starts after the wait.
    pub(super) async fn read(&self, namespace: String, call: &SshCall) -> Outcome {
        self.limiter.run(Queue::of(namespace, call), self.send(call)).await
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

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use futures::FutureExt;
    use ironherd_api::Redacted;
    use ironherd_api::remote::{Login, Pinned};

    use super::*;

    #[tokio::test]
    async fn servers_that_have_never_answered_leave_room_for_a_known_one() {
        const KEY: &str =
            "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMEA2w6LgNygYrPD+/4Hd8zdsLUJ9foqLgl9mPnOxuFK";
        let login = Login::new((Ipv4Addr::LOCALHOST, 1).into(), Redacted::new(String::new()));
        let known = SshCall::FirstBoot(Pinned::new(login.clone(), KEY.parse().unwrap()));
        let Commands { limiter, .. } = Commands::new(Ssh::new());
        let start = |call| tokio::task::unconstrained(limiter.acquire(Queue::of("a".into(), call)));

        let unknown = SshCall::Greet(login);
        let hanging = Vec::from_iter((0..100).filter_map(|_| start(&unknown).now_or_never()));
        assert_eq!(hanging.len(), READS_PER_QUEUE);
        assert!(start(&known).now_or_never().is_some());
    }
}
