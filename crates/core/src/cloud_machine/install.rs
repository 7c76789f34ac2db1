//! Installing an `imageURL` from the rescue system.
//!
//! Only a server that was created blank is installed. A label on it says so, which outlives a crash
//! and a lost status.

use std::net::SocketAddr;

use ironherd_api::Redacted;
use ironherd_api::capi::Machine;
use ironherd_api::cloud_machine::RescuePin;
use ironherd_api::conditions::reason;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::names::cloud_label;
use ironherd_api::remote::{
    Greeting, InstallProgress, InstallRequest, Installer, InvalidText, Login, Pinned, RemoteError,
    RescueSystem, Word,
};
use jiff::SignedDuration;

use super::source::{Source, source};
use super::{MachineDraft, deadline};
use crate::effect::project::CloudServer;
use crate::effect::{CloudCall, Family, Power, SshCall};
use crate::flow::{Flow, Halt, Stall, catch, invalid};
use crate::infra_machine::kubelet_runs;
use crate::installer;
use crate::key_pair::KeyPair;
use crate::observed::name;
use crate::project::{Project, public_addresses};
use crate::secrets::{self, Secret};
use crate::server_state::ServerState;

pub(super) fn is_blank(server: &CloudServer) -> bool {
    server.entry.labels.contains_key(cloud_label::BLANK)
}

/// Succeeds once the image is on the disk.
pub(super) fn install(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
    bootstrap: &str,
) -> Flow {
    deadline::begin(machine).server_id = Some(server.entry.id);
    machine.show_server(ServerState::Starting);
    let Err(mut waiting) = catch(advance(machine, project, server, bootstrap))? else {
        deadline::set(machine, machine.settings.boot_timeout);
        return Ok(());
    };
    // An error of the API or a missing Secret is no fault of the machine.
    if waiting.reason == reason::INSTALLING {
        let deadline = deadline::resume(machine);
        if deadline <= machine.now {
            return Err(failed(machine, &format!("its deadline has passed. {}", waiting.message)));
        }
        waiting.message += &format!(" The deadline is {deadline}.");
    }
    Err(waiting.into())
}

fn advance(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
    bootstrap: &str,
) -> Flow {
    let Ok(rescue) = rescue_system(machine, project, server)? else {
        boot_rescue(machine, project, server)?;
        return Err(machine.await_cloud(reason::INSTALLING, "Waiting for the rescue system."));
    };
    let id: Word = word(machine, &format!("cloud-{}", server.entry.id))?;
    let progress = machine.ssh(SshCall::InstallProgress(rescue.clone(), id.clone()))?;
    if let Some(why) = installer::end_in(&progress) {
        return Err(failed(machine, &why));
    }
    let doing = match progress {
        Ok(InstallProgress::Finished(_)) => return Ok(()),
        Ok(InstallProgress::NotStarted) => match start(machine, project, rescue, id, bootstrap)? {
            Ok(()) => "Running imageURLCommand.".into(),
            Err(error) => {
                let message = format!("The installer does not start: {error}.");
                return Err(machine.retry(reason::INSTALLING, message).into());
            }
        },
        Ok(_) => "Running imageURLCommand.".into(),
        Err(error) => format!("{error}."),
    };
    Err(machine.await_cloud(reason::INSTALLING, doing))
}

fn boot_rescue(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
) -> Flow {
    let id = server.entry.id;
    if ServerState::of_cloud(server) != ServerState::Stopped {
        return Ok(());
    }
    if !server.rescue_enabled {
        let call = CloudCall::EnableRescue(id, rescue_key_id(machine, project)?);
        project.change::<_, ()>(machine, call, "enable the rescue system")?;
    }
    project.change(machine, CloudCall::Power(id, Power::On), "power the server on")
}

/// Hetzner Cloud publishes no host keys, so the first one that the rescue system shows is pinned.
fn rescue_system(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
) -> Flow<Result<RescueSystem, RemoteError>> {
    let is_running = ServerState::of_cloud(server) == ServerState::Running;
    let pin = machine.status().install.as_ref().and_then(|install| install.rescue.clone());
    let Some(address) = public_addresses(server).next().filter(|_| is_running || pin.is_some())
    else {
        return Ok(Err(RemoteError::Unreachable));
    };
    let address = SocketAddr::new(address, machine.settings.rescue_ssh_port);
    let login = Login::new(address, rescue_key(machine, project)?.private);
    let pin = match pin {
        Some(pin) => pin,
        None => match machine.ssh::<Greeting>(SshCall::Greet(login.clone()))? {
            Ok(greeting) if greeting.in_rescue => {
                RescuePin::new(greeting.host_key, greeting.boot_id)
            }
            Ok(_) => return Ok(Err(RemoteError::OtherBoot)),
            Err(error) => return Ok(Err(error)),
        },
    };
    if let Some(install) = &mut machine.status().install {
        install.rescue = Some(pin.clone());
    }
    Ok(Ok(RescueSystem::new(Pinned::new(login, pin.host_key), pin.boot_id)))
}

fn start(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    rescue: RescueSystem,
    id: Word,
    bootstrap: &str,
) -> Flow<Result<(), RemoteError>> {
    let Source::Command(command) = source(&machine.before.spec)? else {
        return Err(failed(machine, "the machine no longer has an imageURL"));
    };
    let hardware = match machine.ssh::<HardwareDetails>(SshCall::Inspect(rescue.clone()))? {
        Ok(hardware) => hardware,
        Err(error) => return Ok(Err(error)),
    };
    // Somebody may have attached a volume, which can take any name.
    let [disk] = &hardware.storage[..] else {
        let count = hardware.storage.len();
        return Err(failed(machine, &format!("the server has {count} disks in place of one")));
    };
    let target = installer::target(disk)
        .map_err(|fault| failed(machine, &format!("the name of its disk {fault}")))?;
    let (before, key) = (machine.before, rescue_key(machine, project)?.public);
    let request = InstallRequest::new(
        id,
        word(machine, name(before))?,
        vec![target],
        Installer::Command(command),
        key,
        Redacted::new(Secret::read(machine, bootstrap)?.bytes("value")?.to_vec()),
    );
    machine.ssh(SshCall::StartInstall(rescue, Box::new(request)))
}

/// The command runs only in the rescue system's boot, so repeating it reboots nothing else.
pub(super) fn leave_rescue(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    owner: &Machine,
    server: &CloudServer,
) -> Flow {
    if kubelet_runs(owner) == Some(false) {
        deadline::begin(machine);
        let outcome = match rescue_system(machine, project, server)? {
            Ok(rescue) => machine.ssh::<()>(SshCall::Reboot(rescue))?,
            Err(error) => Err(error),
        };
        let is_overdue = deadline::resume(machine) <= machine.now;
        if !is_overdue && let Err(RemoteError::Unreachable | RemoteError::Failed(_)) = outcome {
            return Err(machine.await_cloud(reason::INSTALLING, "Leaving the rescue system."));
        } else if !is_overdue {
            // The new system may have no SSH, so its silence must not be waited for.
            deadline::set(machine, SignedDuration::ZERO);
        }
    }
    project.relabel(machine, Family::Server, &server.entry, |entry| {
        entry.labels.remove(cloud_label::BLANK);
    })
}

/// The ID that the rescue key has in the project.
pub(super) fn rescue_key_id(machine: &mut MachineDraft<'_>, project: &Project<'_>) -> Flow<u64> {
    let KeyPair { fingerprint, .. } = rescue_key(machine, project)?;
    let keys = project.keys(machine)?;
    keys.iter().find(|key| key.fingerprint == fingerprint).map(|key| key.id).ok_or_else(|| {
        let message =
            format!("Add the cluster's rescue key, {fingerprint}, to the project's keys.");
        machine.await_person(reason::NOT_IN_PROJECT, message)
    })
}

fn rescue_key(machine: &MachineDraft<'_>, project: &Project<'_>) -> Flow<KeyPair> {
    let keys = project.cluster.spec.ssh_keys.as_ref();
    let reference = keys.and_then(|keys| keys.robot_rescue_secret_ref.as_ref());
    let reference = reference.filter(|reference| !reference.name.is_empty()).ok_or_else(|| {
        invalid("imageURL", "needs the HetznerCluster's sshKeys.robotRescueSecretRef")
    })?;
    secrets::key_pair(machine, reference)
}

fn word(machine: &mut MachineDraft<'_>, text: &str) -> Flow<Word> {
    text.parse().map_err(|fault: InvalidText| failed(machine, &format!("{text:?} {fault}")))
}

fn failed(machine: &mut MachineDraft<'_>, why: &str) -> Halt {
    machine.fail(Stall::new(reason::INSTALL_FAILED, installer::failure_message(why)))
}
