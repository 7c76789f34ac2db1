use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ironherd_core::effect::{Fault, Outcome, Reply, SshCall};
use ironherd_rescue::{Remote, Ssh};
use tracing::warn;

use super::unsupported;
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

pub(super) async fn call(remote: &impl Remote, call: &SshCall) -> Outcome {
    let done = |()| Reply::Done;
    let reply = match call {
        SshCall::Greet(login) => remote.greet(login).await.map(Reply::Greeting),
        SshCall::Inspect(rescue) => remote.inspect(rescue).await.map(Reply::Hardware),
        SshCall::Survey(rescue, targets) => remote.survey(rescue, targets).await.map(Reply::Disks),
        SshCall::StartInstall(rescue, request) => {
            remote.start_install(rescue, request).await.map(done)
        }
        SshCall::InstallProgress(rescue, id) => {
            remote.install_progress(rescue, id).await.map(Reply::InstallProgress)
        }
        SshCall::Reboot(rescue) => remote.reboot(rescue).await.map(done),
        SshCall::FirstBoot(system) => remote.first_boot(system).await.map(Reply::FirstBoot),
        SshCall::ResetNode(system) => remote.reset_node(system).await.map(Reply::NodeReset),
        SshCall::Identify(system) => remote.identify(system).await.map(Reply::Greeting),
        SshCall::RebootSystem(system, boot) => remote.reboot_system(system, boot).await.map(done),
        _ => return Err(unsupported()),
    };
    reply.map_err(Fault::Remote)
}

#[cfg(test)]
mod tests {
    use ironherd_api::Redacted;
    use ironherd_api::remote::{Login, Pinned, RemoteError, RescueSystem};
    use ironherd_rescue::MockRemote;

    use super::*;

    #[tokio::test]
    async fn a_reboot_that_gets_no_answer_is_reported_and_not_repeated() {
        let login = Login::new(([127, 0, 0, 1], 22).into(), Redacted::default());
        let system = Pinned::new(login, "ssh-ed25519 AAAAC3Nz".parse().unwrap());
        let reboot = SshCall::Reboot(RescueSystem::new(system, "boot-1".parse().unwrap()));
        let mut remote = MockRemote::new();
        remote.expect_reboot().once().returning(|_| Err(RemoteError::Unreachable));

        assert_eq!(call(&remote, &reboot).await, Err(Fault::Remote(RemoteError::Unreachable)));
    }
}
