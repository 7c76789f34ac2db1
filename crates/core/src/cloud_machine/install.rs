//! Installing an `imageURL` from the rescue system.
//!
//! Only a server with the label `blank` is installed. It gets that label at its creation, so the
//! fact survives a crash and a lost status.

use std::net::SocketAddr;

use ironherd_api::cloud_machine::RescuePin;
use ironherd_api::hardware::HardwareDetails;

use super::{MachineDraft, deadline};
use crate::effect::project::CloudServer;
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::infra_machine::kubelet_runs;
use crate::rules::install::cloud_image::{Source, source};
use crate::rules::install::{
    self, DisksToErase, InstallPlan, InstallState, Installable, bootstrap,
};
use crate::rules::project::{Project, public_addresses};
use crate::rules::secrets::{self, Secret};
use crate::rules::server_state::{ServerState, show_server};

impl Installable for HCloudMachine {
    fn starts(&mut self) -> Option<&mut i32> {
        self.status_mut().install.as_mut().map(|install| &mut install.starts)
    }

    fn give_up(machine: &mut MachineDraft<'_>, why: NotReady) -> Halt {
        let failure = Failure::new(why.reason.to_string(), why.message.clone());
        machine.status_mut().failure = Some(failure);
        machine.status_mut().install = None;
        machine.set_false(SERVER_AVAILABLE, &NotReady::new(reason::INSTANCE_FAILED, &why.message));
        machine.set_false(READY, &why);
        machine.set_false_and_warn(SERVER_CREATED, why);
        Halt::StartOver
    }
}

/// A server with the label `blank`, and its project.
pub(super) struct Blank<'a> {
    project: &'a Project<'a>,
    server: &'a CloudServer,
}

impl<'a> Blank<'a> {
    pub(super) fn of(project: &'a Project<'a>, server: &'a CloudServer) -> Option<Self> {
        server.entry.labels.contains_key(cloud_label::BLANK).then_some(Self { project, server })
    }
}

/// Installs the image. Returns `NotReady` until it is on the disk.
pub(super) fn advance(machine: &mut MachineDraft<'_>, blank: &Blank<'_>, bootstrap: &str) -> Flow {
    deadline::begin(machine).server_id = Some(blank.server.entry.id);
    show_server(machine, ServerState::Starting);
    let Err(mut waiting) = catch(run_installer(machine, blank, bootstrap))? else {
        deadline::set(machine, machine.settings.boot_timeout);
        return Ok(());
    };
    // Only waiting for the server counts against the deadline, not API errors or missing Secrets.
    if waiting.reason == reason::INSTALLING {
        let deadline = deadline::resume(machine);
        if deadline <= machine.now {
            let why = format!("its deadline has passed. {}", waiting.message);
            return Err(install::fail(machine, &why));
        }
        waiting.message += &format!(" The deadline is {deadline}.");
    }
    Err(waiting.into())
}

fn run_installer(machine: &mut MachineDraft<'_>, blank: &Blank<'_>, bootstrap: &str) -> Flow {
    let Blank { project, server } = blank;
    let Ok(rescue) = rescue_system(machine, blank)? else {
        boot_rescue(machine, blank)?;
        return Err(machine.await_cloud(reason::INSTALLING, "Waiting for the rescue system."));
    };
    // For a whole disk this becomes cloud-init's instance ID, which scripts take for the server's.
    let has_command = non_blank(&machine.before.spec.image_url_command).is_some();
    let (prefix, work) = if has_command {
        ("cloud-", "Running imageURLCommand.")
    } else {
        ("", "Writing the image.")
    };
    let id = install::word(machine, &format!("{prefix}{}", server.entry.id))?;
    let doing = match install::poll(machine, rescue.clone(), id.clone(), false)? {
        InstallState::Finished(_) => return Ok(()),
        InstallState::Failed(_, why) => return Err(install::fail(machine, &why)),
        InstallState::NotStarted
            if let Err(error) = start(machine, project, rescue, id, bootstrap)? =>
        {
            let message = format!("The installer does not start: {error}.");
            return Err(machine.retry(reason::INSTALLING, message).into());
        }
        InstallState::NotStarted | InstallState::Running(_) => work.into(),
        InstallState::Silent(error) => format!("{error}."),
    };
    Err(machine.await_cloud(reason::INSTALLING, doing))
}

fn boot_rescue(machine: &mut MachineDraft<'_>, Blank { project, server }: &Blank<'_>) -> Flow {
    let id = server.entry.id;
    if ServerState::of_cloud(server) != ServerState::Stopped {
        return Ok(());
    }
    if !server.rescue_enabled {
        let call = CloudCall::EnableRescue(id, rescue_key_id(machine, project)?);
        project.change::<()>(machine, call, "enable the rescue system")?;
    }
    project.change(machine, CloudCall::Power(id, Power::On), "power the server on")
}

/// Logs in to the rescue system. Hetzner Cloud publishes no host keys, so the first one is pinned.
fn rescue_system(
    machine: &mut MachineDraft<'_>,
    Blank { project, server }: &Blank<'_>,
) -> Flow<Result<RescueSystem, RemoteError>> {
    let is_running = ServerState::of_cloud(server) == ServerState::Running;
    let pin = machine.status().install.as_ref().and_then(|install| install.rescue.clone());
    let address = public_addresses(server).next().filter(|_| is_running || pin.is_some());
    let Some(address) = address else { return Ok(Err(RemoteError::Unreachable)) };
    let address = SocketAddr::new(address, machine.settings.rescue_ssh_port);
    let login = Login::new(address, rescue_key(machine, project)?.private);
    let pin = match pin {
        Some(pin) => pin,
        None => match machine.ssh::<Greeting>(SshCall::Greet(login.clone()))? {
            Ok(system) if system.in_rescue => RescuePin::new(system.host_key, system.boot_id),
            Ok(_) => return Ok(Err(RemoteError::OtherBoot)),
            Err(error) => return Ok(Err(error)),
        },
    };
    if let Some(install) = &mut machine.status_mut().install {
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
    let Source::Install(mut image) = source(&machine.before.spec)? else {
        return Err(install::fail(machine, "the machine no longer has an imageURL"));
    };
    let hardware = match machine.ssh::<HardwareDetails>(SshCall::Inspect(rescue.clone()))? {
        Ok(hardware) => hardware,
        Err(error) => return Ok(Err(error)),
    };
    // Require exactly one disk: an attached volume can take any device name.
    let [disk] = &hardware.storage[..] else {
        let why = format!("the server has {} disks in place of one", hardware.storage.len());
        return Err(install::fail(machine, &why));
    };
    let secret = Secret::read(machine, bootstrap)?;
    if image.is_whole_disk() {
        image.set_ignition(bootstrap::ignition_version(&secret)?);
    }
    if let Some(wanted) = image.download.take() {
        let waiting = |machine: &MachineDraft<'_>, why| {
            machine.retry(reason::INSTALLING, format!("Looking the image up: {why}."))
        };
        image.download =
            Some(install::locate_image(machine, wanted)?.map_err(|why| waiting(machine, why))?);
    }
    let installer = image
        .fit(&hardware, &[disk])
        .map_err(|it| install::fail(machine, &format!("it cannot go on a server {it}")))?;
    let before = machine.before;
    let plan = InstallPlan {
        os_key: rescue_key(machine, project)?,
        hostname: install::word(machine, name(before))?,
        image,
        rescue_key: None,
        bootstrap_data: Redacted::new(secret.bytes("value")?.to_vec()),
        post_install_script: None,
        vlan: None,
    };
    let erased = DisksToErase { targets: vec![disk], wiped: Vec::new() };
    let request = plan.request(machine, id, installer, &erased)?;
    install::start(machine, rescue, request)
}

/// Reboots into the installed system, and removes the label of a blank server. Nobody logs in to
/// that system, so the first boot is over once the rescue system has gone.
pub(super) fn leave_rescue(
    machine: &mut MachineDraft<'_>,
    blank: &Blank<'_>,
    owner: &Machine,
) -> Flow {
    if kubelet_runs(owner) == Some(false) {
        deadline::begin(machine);
        let outcome = match rescue_system(machine, blank)? {
            // This is safe to repeat: the command runs only in the boot that did the install.
            Ok(rescue) => machine.ssh::<()>(SshCall::Reboot(rescue))?,
            Err(error) => Err(error),
        };
        let is_overdue = deadline::resume(machine) <= machine.now;
        if !is_overdue && outcome.is_err_and(|error| install::is_silence(&error)) {
            return Err(machine.await_cloud(reason::INSTALLING, "Leaving the rescue system."));
        } else if !is_overdue {
            // End the wait now, since the new system may never answer SSH.
            deadline::set(machine, SignedDuration::ZERO);
        }
    }
    blank.project.relabel(machine, Family::Server, &blank.server.entry, |entry| {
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
        machine.await_user(reason::NOT_IN_PROJECT, message)
    })
}

fn rescue_key(machine: &MachineDraft<'_>, project: &Project<'_>) -> Flow<KeyPair> {
    let reference = cluster_spec::rescue_key_ref(project.cluster).ok_or_else(|| {
        invalid("imageURL", "needs the HetznerCluster's sshKeys.robotRescueSecretRef")
    })?;
    secrets::key_pair(machine, reference)
}
