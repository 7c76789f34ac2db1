//! `cleaning`: clear or erase the hinted disks of a released host, from its rescue system.
//!
//! The job runs detached on the server, at most once in a boot. So a job that has failed, or whose
//! boot is lost, is tried again only after a reboot.

use ironherd_api::hardware::Disk;
use ironherd_api::host::phase::{Clean, Phase};
use ironherd_api::host::{Cleaning, CleaningJob, ProvisioningState as State};

use super::wait::Awaited;
use super::{HostDraft, access, checks, disks, guards, pool, reserved, retirement};
use crate::prelude::*;
use crate::rules::hosts::retirement::is_retired;
use crate::rules::install::is_silence;

/// How many attempts may be lost before the cleaning fails.
const MAX_LOST_ATTEMPTS: i32 = 3;

/// Ends a release that has reached the rescue system. The host is cleaned if it asks for that.
pub(super) fn begin(host: &mut HostDraft<'_>) -> Flow<Progress> {
    if wanted(host).is_none() {
        return pool::finish_inspection(host);
    } else if host.seen.namespace_terminating {
        // The key for a login cannot be stored there.
        warn_if_skipped(host, "The namespace is being deleted");
        return pool::finish_inspection(host);
    }
    host.status_mut().rescue_boot = None;
    host.status_mut().cleaning.get_or_insert_default();
    host.enter(State::Cleaning, reason::CLEANING, "Starting to clean the disks.");
    Ok(Progress::Advanced)
}

pub(super) fn advance(host: &mut HostDraft<'_>, clean: Clean) -> Flow<Progress> {
    match clean {
        Clean::Pending | Clean::Failed(_) if is_retired(host.before) => Ok(retirement::enter(host)),
        _ if guards::is_inspection_requested(host) => Ok(start_afresh(host)),
        Clean::Pending => match wanted(host) {
            Some(mode) => start(host, mode),
            None => finish(host),
        },
        Clean::Running(job) => follow(host, &job),
        // The job may still run, and a reboot stops it before a machine gets the disks.
        Clean::Failed(_) if wanted(host).is_none() => Ok(start_afresh(host)),
        Clean::Failed(failure) => Err(NotReady::from(failure).into()),
    }
}

/// Keeps a deleted host for as long as its cleaning makes progress. `None` lets the deletion go on.
pub(super) fn before_deletion(host: &mut HostDraft<'_>, phase: &Phase) -> Flow<Option<Progress>> {
    let Phase::Cleaning(clean @ (Clean::Pending | Clean::Running(_))) = phase else {
        return Ok(None);
    };
    let deadline = host.deletion_deadline().unwrap_or(host.now);
    match catch(advance(host, clean.clone()))? {
        Ok(progress) => Ok(Some(progress)),
        Err(why) if why.class() == Class::Progress => Err(why.into()),
        Err(why) if why.until.is_some() && host.now < deadline => Err(why.into()),
        Err(_) => Ok(None),
    }
}

/// Notes that a retired host keeps its disks, even if it is restored before its release has ended.
pub(super) fn skip_if_retired(host: &mut HostDraft<'_>) {
    if is_retired(host.before) && requested(host).is_some() {
        warn_of_skip(host, "The host is retired");
        host.status_mut().cleaning.get_or_insert_default().skipped = true;
    }
}

/// Warns that a cleaning which the host asks for is not done. `cause` starts the sentence.
pub(super) fn warn_if_skipped(host: &mut HostDraft<'_>, cause: &str) {
    if wanted(host).is_some() {
        warn_of_skip(host, cause);
    }
}

fn warn_of_skip(host: &mut HostDraft<'_>, cause: &str) {
    let message = format!("{cause}, so the disks of server {} are not cleaned.", host.server());
    host.warn(&NotReady::new(reason::CLEANING_SKIPPED, message));
}

/// The cleaning that is due. A retired host keeps its disks.
fn wanted(host: &HostDraft<'_>) -> Option<Cleaning> {
    requested(host).filter(|_| !is_retired(host.before))
}

/// The cleaning that the host asks for, unless this release skips it.
fn requested(host: &HostDraft<'_>) -> Option<Cleaning> {
    let is_skipped = host.status().cleaning.as_ref().is_some_and(|it| it.skipped);
    host.before.spec.cleaning.filter(|mode| *mode != Cleaning::None && !is_skipped)
}

/// Resolves the hints in this boot of the rescue system, and starts the job.
fn start(host: &mut HostDraft<'_>, mode: Cleaning) -> Flow<Progress> {
    guards::require_may_reboot(host)?;
    guards::require_unused(host)?;
    // Check the stored hardware first, so that a host which waits for its hints makes no call.
    let stored = host.status().hardware_details.clone().unwrap_or_default();
    hinted(host, &stored.storage)?;
    let rescue = access::rescue_system(host)?.ok_or_else(|| reboot(host, "its key is lost"))?;
    let hardware = disks::read(host, &rescue)?.map_err(|lost| reboot(host, &lost.to_string()))?;
    let targets = hinted(host, &hardware.storage)?;
    require_unshared(host, &rescue, &targets)?;

    let target = |disk: &&Disk| {
        Ok(TargetDisk::new(disk.name.parse()?, disk.wwn.clone(), disk.serial_number.clone()))
    };
    let disks = targets.iter().map(target).collect::<Result<_, InvalidText>>();
    let disks = disks.map_err(|fault| fail(host, &format!("the name of a disk {fault}")))?;
    let erases = mode == Cleaning::Erase;
    let timeout = if erases { host.settings.erase_timeout } else { host.settings.install_timeout };
    let job = CleaningJob::new(mode, api_time(later(host.now, timeout)));
    host.report(&running(host, &job, 0));
    host.status_mut().cleaning.get_or_insert_default().job = Some(job);
    let call = SshCall::StartCleaning(rescue, CleaningRequest::new(disks, erases));
    host.ssh::<()>(call).map(|_| Progress::Advanced)
}

fn hinted<'d>(host: &mut HostDraft<'_>, disks: &'d [Disk]) -> Flow<Vec<&'d Disk>> {
    Ok(catch(disks::hinted(host, disks))?.map_err(|mut why| {
        why.message.insert_str(0, "The hinted disks are cleaned as soon as the hints are valid. ");
        why
    })?)
}

/// Fails the cleaning if it would break an array or a volume group on another disk.
fn require_unshared(host: &mut HostDraft<'_>, rescue: &RescueSystem, targets: &[&Disk]) -> Flow {
    let contents = match checks::survey(host, rescue, targets, reason::CLEANING)? {
        Ok(contents) => contents,
        Err(error) => return Err(fail(host, &format!("they cannot be checked: {error}"))),
    };
    let (cleaned, kept): (Vec<_>, Vec<_>) =
        contents.iter().partition(|it| targets.iter().any(|disk| disk.name == it.name));
    let shared = kept.iter().find_map(|it| Some((&it.name, checks::shared_with(it, &cleaned)?)));
    shared.map_or(Ok(()), |(other, what)| {
        Err(fail(host, &format!("they share {what} with {other}, so nothing was written")))
    })
}

/// Polls the job until it has ended.
fn follow(host: &mut HostDraft<'_>, job: &CleaningJob) -> Flow<Progress> {
    let start_fault = host.seen.latest(is_start).and_then(|(_, outcome)| outcome.as_ref().err());
    if let Some(fault @ Fault::Own(_)) = start_fault {
        return Err(host.operator_error(fault).into());
    }
    let rescue = access::rescue_system(host)?.ok_or_else(|| reboot(host, "its key is lost"))?;
    let progress = match host.poll_ssh(SshCall::CleaningProgress(rescue))? {
        Ok(progress) => progress,
        Err(error)
            if is_silence(&error)
                && !host.is_overdue(Awaited::CLEANING_JOB, host.settings.boot_timeout) =>
        {
            let message = "Waiting for the rescue system to answer.";
            return Err(host.poll(reason::CLEANING, message).into());
        }
        Err(error) => return Err(reboot(host, &error.to_string())),
    };
    host.stop_waiting(Awaited::CLEANING_JOB);
    match progress {
        CleaningProgress::Finished(summary) => {
            host.event(reason::DISKS_CLEANED, format!("The disks are cleaned: {summary}."));
            finish(host)
        }
        CleaningProgress::Failed(why) => Err(fail(host, &why)),
        CleaningProgress::Running(_) if job.until.0 <= host.now => {
            Err(fail(host, "the job is still running at its deadline"))
        }
        CleaningProgress::Running(percent) => Err(running(host, job, percent).into()),
        _ => {
            host.status_mut().cleaning.get_or_insert_default().job = None;
            // Without a fault, the operator has stopped before it could send the start.
            if let Some(fault) = start_fault {
                count_lost_attempt(host, &format!("the job does not start: {fault}"))?;
            }
            Err(Halt::StartOver)
        }
    }
}

/// Reports the progress. An overwrite can last a day, so it is polled slowly once it has begun.
fn running(host: &HostDraft<'_>, job: &CleaningJob, percent: u8) -> NotReady {
    let doing = if job.mode == Cleaning::Erase { "Erasing" } else { "Clearing the signatures of" };
    let message = format!("{doing} the disks: {percent}% done. The deadline is {}.", job.until.0);
    match percent {
        1..100 => host.retry(reason::CLEANING, message),
        _ => host.poll(reason::CLEANING, message),
    }
}

fn finish(host: &mut HostDraft<'_>) -> Flow<Progress> {
    reserved::restart_at(host, host.now);
    pool::finish_inspection(host)
}

/// Boots the rescue system again at a person's request, with no attempt counted.
fn start_afresh(host: &mut HostDraft<'_>) -> Progress {
    let status = host.status_mut();
    (status.cleaning, status.failure) = (None, None);
    enter_deprovisioning(host);
    Progress::Advanced
}

/// Boots the rescue system again, because its boot is lost. `symptom` says how that shows.
fn reboot(host: &mut HostDraft<'_>, symptom: &str) -> Halt {
    let cause = format!("the rescue system is lost: {symptom}");
    if let Err(failure) = count_lost_attempt(host, &cause) {
        return failure;
    }
    host.warn(&NotReady::new(reason::CLEANING, format!("The cleaning starts over, as {cause}.")));
    host.status_mut().cleaning.get_or_insert_default().job = None;
    enter_deprovisioning(host);
    Halt::StartOver
}

fn enter_deprovisioning(host: &mut HostDraft<'_>) {
    reserved::restart_at(host, host.now);
    host.enter(State::Deprovisioning, reason::DEPROVISIONING, "Booting the rescue system again.");
}

/// Counts a lost attempt, and fails the cleaning if it was the last.
fn count_lost_attempt(host: &mut HostDraft<'_>, cause: &str) -> Flow {
    let lost = &mut host.status_mut().cleaning.get_or_insert_default().lost_attempts;
    *lost = lost.saturating_add(1);
    if *lost < MAX_LOST_ATTEMPTS { Ok(()) } else { Err(fail(host, cause)) }
}

/// Fails the cleaning. `why` completes "The disks are not cleaned:".
fn fail(host: &mut HostDraft<'_>, why: &str) -> Halt {
    reserved::restart_at(host, host.now);
    let (why, command) = (why.trim_end_matches('.'), guards::inspect_command(host));
    let message = format!(
        "The disks are not cleaned: {why}. To return the host to the pool as it is, set \
         spec.cleaning to None. To try again: {command}"
    );
    host.give_up(reason::CLEANING_FAILED, message)
}

fn is_start(effect: &Effect) -> bool {
    matches!(effect, Effect::Ssh(SshCall::StartCleaning(..)))
}
