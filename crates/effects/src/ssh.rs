//! Commands on a server, and the keys for logging in.

use std::net::SocketAddr;
use std::time::Duration;

use ironherd_api::Redacted;
use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{Fault, Outcome, Reply, SshCall};
use ironherd_rescue::Remote;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};
use tokio::net::TcpSocket;
use tokio::time::timeout;

const KNOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// A new private key.
pub fn generate_key() -> Outcome {
    // The thread's generator is a cryptographic one, seeded by the operating system.
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
    let text = key.to_openssh(LineEnding::LF).map_err(|error| Fault::Own(error.to_string()))?;
    Ok(Reply::PrivateKey(Redacted::new(text.to_string())))
}

/// Runs one command, once.
pub async fn call(remote: &impl Remote, call: &SshCall) -> Outcome {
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
        SshCall::StartCleaning(rescue, request) => {
            remote.start_cleaning(rescue, request).await.map(done)
        }
        SshCall::CleaningProgress(rescue) => {
            remote.cleaning_progress(rescue).await.map(Reply::CleaningProgress)
        }
        SshCall::Knock(address) => knock(*address).await.map(done),
    };
    reply.map_err(Fault::from)
}

/// Connects to a port. A socket that cannot be made is the operator's fault, not the server's.
async fn knock(address: SocketAddr) -> Result<(), RemoteError> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
    let socket = socket.map_err(|error| RemoteError::Local(format!("no socket: {error}")))?;
    let connection = timeout(KNOCK_TIMEOUT, socket.connect(address)).await;
    connection.ok().and_then(Result::ok).map(drop).ok_or(RemoteError::Unreachable)
}

#[cfg(test)]
mod tests {
    use ironherd_api::remote::{Login, Pinned, RescueSystem};
    use ironherd_rescue::MockRemote;

    use super::*;

    #[tokio::test]
    async fn a_knock_needs_an_open_port_and_runs_no_command() {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (knock, remote) = (SshCall::Knock(socket.local_addr().unwrap()), MockRemote::new());
        assert_eq!(call(&remote, &knock).await, Err(Fault::Remote(RemoteError::Unreachable)));
        let _listener = socket.listen(1).unwrap();
        assert_eq!(call(&remote, &knock).await, Ok(Reply::Done));
    }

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
