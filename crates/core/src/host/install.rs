//! `preparing` and `image-installing`: the only states in which a disk is written.

use ironherd_api::conditions::{READY, reason};
use ironherd_api::hardware::{Disk, HardwareDetails};
use ironherd_api::host::{Installation, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;
use ironherd_api::remote::{
    Download, InstallProgress, InstallRequest, InstallStep, Installer, InvalidText, RescueSystem,
    Word,
};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::checks::{self, Doomed};
use super::claim::Claim;
use super::draft::HostDraft;
use super::order::Order;
use super::rescue_boot::{self, Errand};
use super::wait::Awaited;
use super::{access, association, disks, first_boot, guards, server_name};
use crate::draft::{later, stored};
use crate::effect::{Effect, Fault, SshCall};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::observed::name;
use crate::standing::retire;
use crate::{identity, installer};

/// A start that does not arrive is repeated, but not for ever.
const MAX_STARTS: i32 = 3;

/// The new state is stored with the first change or wait.
pub(super) fn begin<'a>(host: &mut HostDraft<'a>, machine: &'a HetznerBareMetalMachine) -> Flow {
    let message = format!("Claimed by machine {:?}.", name(machine));
    host.enter(State::Preparing, &Stall::new(reason::PREPARING, message));
    prepare(host, machine)
}

pub(super) fn prepare<'a>(host: &mut HostDraft<'a>, machine: &'a HetznerBareMetalMachine) -> Flow {
    if let Err(obstacle) = catch(guards::may_disturb(host))? {
        rescue_boot::abandon(host)?;
        return Err(obstacle.into());
    }
    let account = catch(association::account(host))?;
    let order = Order::gather(host, machine)?;
    let errand = Errand {
        permanent_key: order.rescue_key.clone(),
        ..Errand::new(account?, Claim::urgency(host))
    };

    // Device names change from boot to boot, so the hints are resolved against this very boot.
    let (rescue, hardware) = rescue_with_hardware(host, &errand)?;
    let disks = disks::hinted(host, &hardware.storage)?;
    let installer = order.recipe.fit(&hardware, &disks).map_err(|misfit| {
        let message = format!("The machine cannot be installed on a host {misfit}.");
        Stall::new(reason::HINTS_INVALID, message)
    })?;

    let doomed =
        Doomed::of(host, disks, &hardware.storage).map_err(|it| host.complain(READY, it))?;
    let waived = checks::run(host, &rescue, &order, &doomed, &hardware.storage)?;

    server_name::mark_in_use(host, &errand.account, order.hostname.as_str())?;
    let download = order.recipe.download.clone().map(|it| locate_image(host, it)).transpose()?;
    let mut request = request(host, order, installer, &doomed)?;
    request.download = download;
    waived.iter().for_each(|defect| host.warn(defect));
    host.set_state(Some(State::ImageInstalling));
    let waiting = installing(host, InstallStep::Preparing);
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

/// A registry's token lasts minutes, so it is asked for just before the start.
fn locate_image(host: &mut HostDraft<'_>, wanted: Download) -> Flow<Download> {
    if !wanted.url.as_str().starts_with("oci://") {
        return Ok(wanted);
    }
    match host.ask::<Download>(Effect::ResolveImage(wanted.url))? {
        Ok(layer) if wanted.sha256.is_none() || wanted.sha256 == layer.sha256 => Ok(layer),
        Ok(_) => Err(failed(host, "the image's layer does not have image.checksum")),
        Err(Fault::Unavailable(why))
            if !host.is_overdue(Awaited::Registry, host.settings.boot_timeout) =>
        {
            Err(host.retry(reason::PREPARING, format!("Looking the image up: {why}.")).into())
        }
        Err(fault) => Err(failed(host, &fault.to_string())),
    }
}

/// Builds the request, and records the install before it can start.
fn request(
    host: &mut HostDraft<'_>,
    order: Order,
    installer: Installer,
    doomed: &Doomed<'_>,
) -> Flow<InstallRequest> {
    let targets = |disks: &[&Disk]| {
        disks.iter().copied().map(installer::target).collect::<Result<Vec<_>, _>>()
    };
    let words = || -> Result<(Word, _, _), InvalidText> {
        let id = format!("{:016x}", host.seen.seed).parse()?;
        Ok((id, targets(&doomed.hinted)?, targets(&doomed.wiped)?))
    };
    let (id, disks, wipe) =
        words().map_err(|fault| failed(host, &format!("the name of a disk {fault}")))?;

    // A repeated start keeps its ID, by which the server recognises it.
    let (fingerprint, now) = (order.os_key.fingerprint, stored(host.now));
    let installation =
        host.status().installation.get_or_insert(Installation::new(id, fingerprint.clone()));
    installation.os_key_fingerprint = fingerprint;
    installation.starts += 1;
    installation.started_at.get_or_insert(now);
    installation.by_command = matches!(installer, Installer::Command(_));

    let id = installation.id.clone();
    let mut request = InstallRequest::new(
        id,
        order.hostname,
        disks,
        installer,
        order.os_key.public,
        order.bootstrap_data,
    );
    request.wipe = wipe;
    request.post_install_script = order.post_install_script;
    request.rescue_key = order.rescue_key.map(|key| key.key);
    Ok(request)
}

pub(super) fn follow(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    host.check_command_was_sent(|host| {
        host.status().installation.iter_mut().for_each(|it| it.starts -= 1);
    })?;
    let (Some(rescue), Some(installation)) =
        (access::rescue_system(host)?, host.status().installation.clone())
    else {
        return Err(failed(host, "the Secret with the key of its rescue system is lost"));
    };
    let progress = host.look(SshCall::InstallProgress(rescue, installation.id))?;
    // From here on the wipe has happened, and must not be repeated by a later install.
    if matches!(
        progress,
        Ok(InstallProgress::Running(InstallStep::Installing) | InstallProgress::Finished(_))
    ) {
        host.drop_annotation(key::WIPE_DISK);
    }
    let waiting = match &progress {
        Ok(InstallProgress::Running(step)) => installing(host, *step),
        _ => host.poll(reason::INSTALLING, "Waiting for the rescue system to answer."),
    };
    let symptom = match progress {
        Ok(InstallProgress::Finished(None)) if !installation.by_command => {
            return Err(failed(host, "the installer has left no host key"));
        }
        Ok(InstallProgress::Finished(host_key)) => {
            await_cloud_controller(host, machine, installation.started_at)?;
            return first_boot::begin(host, host_key);
        }
        Ok(InstallProgress::Failed(InstallStep::Wiping, why)) => {
            return Err(wipe_failed(host, &why));
        }
        _ if let Some(why) = installer::end_in(&progress) => return Err(failed(host, &why)),
        Ok(InstallProgress::NotStarted) if installation.starts < MAX_STARTS => {
            host.enter(
                State::Preparing,
                &Stall::new(reason::PREPARING, "Starting the installer again."),
            );
            return Err(Halt::Again);
        }
        Ok(InstallProgress::NotStarted) => return Err(failed(host, &why_not_started(host))),
        Ok(_) => "the installer is still running".into(),
        Err(error) => error.to_string(),
    };
    if host.is_overdue(Awaited::Installer, host.settings.install_timeout) {
        return Err(failed(host, &format!("its deadline has passed, and {symptom}")));
    }
    Err(waiting.into())
}

/// Keeps the server in the rescue system until the cloud controller can know its new name.
fn await_cloud_controller(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    renamed_by: Option<Time>,
) -> Flow {
    let (Some(cluster), Some(renamed_by)) = (host.seen.cluster_of(machine), renamed_by) else {
        return Ok(());
    };
    let delay = identity::join_delay(cluster)?;
    // The stored time is rounded down.
    let until = later(renamed_by.0, delay + SignedDuration::from_secs(1));
    if delay.is_zero() || until <= host.now {
        return Ok(());
    }
    let message = format!(
        "The install is done. The first boot waits until {until}, for the cloud controller manager \
         to learn the server's new name."
    );
    Err(Stall::new(reason::INSTALLING, message).until(until).into())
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

/// The time is in whole minutes, since each new message is a write.
fn installing(host: &mut HostDraft<'_>, step: InstallStep) -> Stall {
    let allowed = host.settings.install_timeout;
    let deadline = host.deadline(Awaited::Installer, allowed);
    let minutes = (allowed - host.now.duration_until(deadline)).as_mins().max(0);
    let doing = match step {
        InstallStep::Preparing => "Starting the install",
        InstallStep::Downloading => "Downloading the image",
        InstallStep::Wiping => "Wiping the disks",
        _ => "Running the installer",
    };
    host.follow(
        if step == InstallStep::Preparing { reason::PREPARING } else { reason::INSTALLING },
        format!("{doing}, after {minutes} min. The deadline is {deadline}."),
    )
}

/// No template has a part in the wipe, so every other machine would fail the same way.
fn wipe_failed(host: &mut HostDraft<'_>, why: &str) -> Halt {
    let cause = format!("the disks cannot be wiped: {}", why.trim_end_matches('.'));
    retire(&mut host.object, &cause, host.now);
    failed(host, &cause)
}

fn failed(host: &mut HostDraft<'_>, why: &str) -> Halt {
    host.give_up(reason::INSTALL_FAILED, installer::failure_message(why))
}
