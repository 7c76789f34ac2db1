//! `preparing` and `image-installing`: the only states in which a disk is written.

use ironherd_api::conditions::reason;
use ironherd_api::hardware::{Disk, HardwareDetails};
use ironherd_api::host::{Installation, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remote::{
    InstallProgress, InstallRequest, InvalidText, RemoteError, RescueSystem, TargetDisk, Word,
};

use super::draft::{Awaited, HostDraft};
use super::order::Order;
use super::rescue_boot::{self, Errand};
use super::{access, association, disks, first_boot, guards, server_name};
use crate::effect::{Effect, SshCall, Urgency};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::layout;
use crate::observed::name;

/// A start that does not arrive is repeated, but not for ever.
const MAX_STARTS: i32 = 3;

pub(super) fn begin(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    let message = format!("Claimed by machine {:?}.", name(machine));
    host.enter(State::Preparing, &Stall::new(reason::PREPARING, message));
    Err(Halt::Again)
}

pub(super) fn prepare<'a>(host: &mut HostDraft<'a>, machine: &'a HetznerBareMetalMachine) -> Flow {
    if let Err(obstacle) = catch(guards::may_disturb(host))? {
        rescue_boot::abandon(host)?;
        return Err(obstacle.into());
    }
    let account = catch(association::account(host))?;
    let order = Order::gather(host, machine)?;
    let errand = Errand {
        account: account?,
        urgency: Urgency::Machine,
        permanent_key: order.rescue_key.clone(),
    };

    // Device names change from boot to boot, so the hints are resolved against this very boot.
    let (rescue, hardware) = rescue_with_hardware(host, &errand)?;
    let disks = disks::hinted(host, &hardware.storage)?;
    if let Some(misfit) = layout::misfit(&order.layout, &hardware, disks.len()) {
        let message = format!("The machine cannot be installed on a host {misfit}.");
        return Err(Stall::new(reason::HINTS_INVALID, message).into());
    }

    server_name::mark_in_use(host, &errand.account, order.hostname.as_str())?;
    let request = request(host, order, &hardware, &disks)?;
    host.set_state(Some(State::ImageInstalling));
    let waiting = installing(host);
    host.report(&waiting);
    Err(Effect::Ssh(SshCall::StartInstall(rescue, Box::new(request))).into())
}

/// The boot that the server has stayed in since its inspection or, if that has ended, a new one.
fn rescue_with_hardware(
    host: &mut HostDraft<'_>,
    errand: &Errand<'_>,
) -> Flow<(RescueSystem, HardwareDetails)> {
    if host.status().rescue_boot.is_none()
        && let Some(rescue) = access::rescue_system(host)?
        && let Ok(hardware) = disks::read(host, &rescue)?
    {
        return Ok((rescue, hardware));
    }
    let rescue = rescue_boot::reach(host, errand)?;
    match disks::read(host, &rescue)? {
        Ok(_) => {
            rescue_boot::finish(host);
            Err(Halt::Again)
        }
        Err(lost) => Err(rescue_boot::try_again(host, &lost.to_string())),
    }
}

/// Builds the request, and records the install before it can start.
fn request(
    host: &mut HostDraft<'_>,
    order: Order,
    hardware: &HardwareDetails,
    disks: &[&Disk],
) -> Flow<InstallRequest> {
    let target = |disk: &&Disk| {
        Ok(TargetDisk::new(disk.name.parse()?, disk.wwn.clone(), disk.serial_number.clone()))
    };
    let words = || -> Result<(Word, Vec<_>), InvalidText> {
        let id = format!("{:016x}", host.seen.seed).parse()?;
        Ok((id, disks.iter().map(target).collect::<Result<_, _>>()?))
    };
    let (id, disks) =
        words().map_err(|fault| failed(host, &format!("the name of a disk {fault}")))?;

    // A repeated start keeps its ID, by which the server recognises it.
    let fingerprint = order.os_key.fingerprint;
    let installation =
        host.status().installation.get_or_insert(Installation::new(id, fingerprint.clone()));
    installation.os_key_fingerprint = fingerprint;
    installation.starts += 1;

    let layout = layout::for_firmware(order.layout, hardware.firmware)?;
    let id = installation.id.clone();
    let mut request = InstallRequest::new(
        id,
        order.hostname,
        disks,
        layout,
        order.os_key.public,
        order.bootstrap_data,
    );
    request.post_install_script = order.post_install_script;
    request.rescue_key = order.rescue_key.map(|key| key.key);
    Ok(request)
}

pub(super) fn follow(host: &mut HostDraft<'_>) -> Flow {
    let (Some(rescue), Some(installation)) =
        (access::rescue_system(host)?, host.status().installation.clone())
    else {
        return Err(failed(host, "the Secret with the key of its rescue system is lost"));
    };
    let waiting = installing(host);
    let symptom = match host.ssh(SshCall::InstallProgress(rescue, installation.id))? {
        Ok(InstallProgress::Finished(host_key)) => return first_boot::begin(host, host_key),
        Ok(InstallProgress::Failed(why)) => return Err(failed(host, &why)),
        Ok(InstallProgress::NotStarted) if installation.starts < MAX_STARTS => {
            host.enter(
                State::Preparing,
                &Stall::new(reason::PREPARING, "Starting the installer again."),
            );
            return Err(Halt::Again);
        }
        Ok(InstallProgress::NotStarted) => return Err(failed(host, &why_not_started(host))),
        Ok(_) => "the installer is still running".into(),
        Err(error @ (RemoteError::Unreachable | RemoteError::Failed(_))) => error.to_string(),
        // The server may have booted the new system and joined, so it is not installed again.
        Err(error) => return Err(failed(host, &format!("the server has rebooted: {error}"))),
    };
    if host.is_overdue(Awaited::Installer, host.settings.install_timeout) {
        return Err(failed(host, &format!("its deadline has passed, and {symptom}")));
    }
    Err(waiting.into())
}

fn why_not_started(host: &HostDraft<'_>) -> String {
    let fault = host.seen.outcomes.iter().find_map(|(effect, outcome)| {
        outcome.as_ref().err().filter(|_| matches!(effect, Effect::Ssh(SshCall::StartInstall(..))))
    });
    match fault {
        Some(fault) => format!("the installer does not start: {fault}"),
        None => "the installer does not start".into(),
    }
}

fn installing(host: &mut HostDraft<'_>) -> Stall {
    let deadline = host.deadline(Awaited::Installer, host.settings.install_timeout);
    host.poll(reason::INSTALLING, format!("The installer runs, until {deadline} at the latest."))
}

fn failed(host: &mut HostDraft<'_>, why: &str) -> Halt {
    let why = why.trim_end_matches('.');
    host.give_up(
        reason::INSTALL_FAILED,
        format!("The install has failed: {why}. The machine must be replaced."),
    )
}
