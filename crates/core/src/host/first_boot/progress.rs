//! Finding out how far the installed system has come: over SSH, or else from its Node.

use ironherd_api::host::Installation;

use super::log_tail;
use crate::host::draft::HostDraft;
use crate::host::keys;
use crate::host::node::{self, Kubelet, Search};
use crate::host::wait::Awaited;
use crate::prelude::*;
use crate::rules::hosts::installed;
use crate::rules::install::layout::is_disk_image;
use crate::rules::install::{FirstBootCheck, bootstrap};

const KEY_ROTATED: &str = "The installed system is up, but its bootstrap could not be checked, \
    because the SSH key was changed after the install.";
const SUCCESS_FILE: &str = "/run/cluster-api/bootstrap-success.complete";

/// How far the first boot has come. A text describes the symptom.
pub(super) enum BootState {
    /// A system with no pinned host key has answered. Its key must be saved first.
    HostKeyFound(PublicKey),
    Succeeded,
    /// It counts as a success, but deserves a Warning.
    Degraded(String),
    /// The installed system has not come up.
    Absent(String),
    /// The installed system is up, but has not finished.
    Pending(String),
    Failed(String),
}

/// Why the login to the installed system has failed.
pub(super) enum NoLogin {
    /// Nothing shows that it has booted.
    Silent(RemoteError),
    /// It has presented its host key, so it has booted.
    Refused(RemoteError),
}

/// What is known of the rescue system that has done the install.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rescue {
    Running,
    Silent,
    Gone,
}

/// Reads the state of a system that allows no login from whether its port is open.
pub(super) fn state_from_port(
    host: &HostDraft<'_>,
    rescue: Rescue,
    port: u16,
) -> Flow<Result<BootState, NoLogin>> {
    let Some(address) = installed::main_address(host.status()) else {
        return Ok(Ok(BootState::Failed("the server's address is lost".into())));
    };
    let may_be_rescue = rescue == Rescue::Silent && port == host.settings.rescue_ssh_port;
    if rescue == Rescue::Running {
        return Ok(Ok(BootState::Absent("the rescue system still answers".into())));
    }
    let knock = SshCall::Knock((address, port).into());
    Ok(match !may_be_rescue && host.poll_ssh::<()>(knock)?.is_ok() {
        true => Ok(BootState::Succeeded),
        false => Err(NoLogin::Silent(RemoteError::Unreachable)),
    })
}

/// Reads the state from the Node when SSH fails. A firewall can block SSH to a healthy system.
pub(super) fn state_from_node(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    no_login: &NoLogin,
) -> Flow<BootState> {
    let (NoLogin::Silent(error) | NoLogin::Refused(error)) = no_login;
    let symptom = match FirstBootCheck::of(machine) {
        FirstBootCheck::LogIn { port } => format!("SSH on port {port} fails: {error}"),
        FirstBootCheck::PortAnswers { port } => format!("port {port} does not answer"),
        FirstBootCheck::RescueLeft => error.to_string(),
    };
    let kubelet = match host.has_wait_ended() {
        true => node::kubelet(host, machine, Search::Everywhere)?,
        false if is_slow(host) => node::kubelet(host, machine, Search::ByHostname)?,
        false => Kubelet::Silent,
    };
    Ok(match (kubelet, no_login) {
        (Kubelet::Ready, _) => BootState::Degraded(format!(
            "The Node is Ready, but the bootstrap could not be checked, because {symptom}."
        )),
        (Kubelet::NotReady, _) => {
            BootState::Pending(format!("its Node is not Ready, and {symptom}"))
        }
        (Kubelet::Silent, NoLogin::Refused(_)) => BootState::Pending(symptom),
        (Kubelet::Silent, NoLogin::Silent(_)) => BootState::Absent(symptom),
    })
}

/// Whether the latest reboot is older than a restart usually takes.
pub(super) fn is_slow(host: &HostDraft<'_>) -> bool {
    let usual = host.settings.settling_time - host.settings.boot_timeout;
    host.is_waiting_for(Awaited::FIRST_BOOT)
        || host.running_wait(Awaited::REBOOT).is_some_and(|end| later(end, usual) <= host.now)
}

pub(super) fn state_over_ssh(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    installation: &Installation,
    port: u16,
) -> Flow<Result<BootState, NoLogin>> {
    let key = keys::read(host, |host| installed::key(host, machine))?;
    let Installation { id, host_key, by_command, os_key_fingerprint, .. } = installation.clone();
    let rotated = os_key_fingerprint != key.fingerprint;
    let Some(login) = installed::login(&host.object, port, key) else {
        return Ok(Ok(BootState::Failed("the server's address is lost".into())));
    };
    let Some(host_key) = host_key else { return greet(host, login) };

    let is_ours =
        |marker: &Option<Word>| marker.as_ref().map_or(by_command, |marker| *marker == id);
    Ok(match host.poll_ssh::<FirstBoot>(SshCall::FirstBoot(Pinned::new(login, host_key)))? {
        Ok(boot) if is_ours(&boot.install_id) => Ok(state_from_cloud_init(host, machine, &boot)?),
        Ok(_) => Ok(BootState::Absent(
            "the system that answers is not the one that was installed".into(),
        )),
        // The refusal comes after the pinned host key was presented, so the install has booted.
        Err(RemoteError::Denied) if rotated => Ok(BootState::Degraded(KEY_ROTATED.into())),
        Err(error @ (RemoteError::Unreachable | RemoteError::HostKeyChanged)) => {
            Err(NoLogin::Silent(error))
        }
        Err(error) => Err(NoLogin::Refused(error)),
    })
}

/// Reads the host key of a system that `imageURLCommand` has installed. It is trusted on first use.
fn greet(host: &HostDraft<'_>, login: Login) -> Flow<Result<BootState, NoLogin>> {
    Ok(match host.poll_ssh::<Greeting>(SshCall::Greet(login))? {
        Ok(system) if system.in_rescue => Ok(BootState::Absent("the rescue system answers".into())),
        Ok(system) => Ok(BootState::HostKeyFound(system.host_key)),
        Err(error) => Err(NoLogin::Silent(error)),
    })
}

fn state_from_cloud_init(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    boot: &FirstBoot,
) -> Flow<BootState> {
    Ok(match (boot.cloud_init, boot.bootstrapped) {
        (CloudInit::Done, true) => BootState::Succeeded,
        (CloudInit::Degraded, true) => {
            BootState::Degraded("cloud-init has finished with warnings.".into())
        }
        // Accept a Ready Node: not every bootstrap provider writes the success file.
        (CloudInit::Done | CloudInit::Degraded, false) => {
            match node::kubelet(host, machine, Search::ByHostname)? {
                Kubelet::Ready => BootState::Succeeded,
                Kubelet::NotReady | Kubelet::Silent => BootState::Pending(format!(
                    "cloud-init is done, but the bootstrap data has not created {SUCCESS_FILE}"
                )),
            }
        }
        (CloudInit::Failed, _) => {
            let mut why =
                "cloud-init reports an error in /var/log/cloud-init-output.log".to_owned();
            if let Ok(data) = catch(bootstrap::data(host, machine))?
                && !boot.log_tail.expose().is_empty()
            {
                let tail = log_tail::redact(boot.log_tail.expose(), data);
                why += &format!(", which ends, redacted: <{tail}>");
            }
            BootState::Failed(why)
        }
        // A whole-disk image may use Ignition.
        (CloudInit::Absent, has_file) if is_disk_image(&machine.spec.install_image) => {
            match has_file {
                true => BootState::Succeeded,
                false => {
                    BootState::Pending(format!("the bootstrap data has not created {SUCCESS_FILE}"))
                }
            }
        }
        (CloudInit::Absent, _) => {
            BootState::Failed("the image has no cloud-init, or it is disabled".into())
        }
        _ => BootState::Pending("cloud-init is still running".into()),
    })
}
