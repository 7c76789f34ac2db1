//! The disk checks that run before an install or a cleaning writes to a disk.

use ironherd_api::hardware::{Disk, DiskHealth};

use super::disks::{describe, smart_figures};
use super::draft::HostDraft;
use super::wait::Awaited;
use crate::prelude::*;
use crate::rules::hosts::retirement::retire;
use crate::rules::install::layout::{self, ImageSpec};
use crate::rules::install::{DisksToErase, hints};

// The slowest acceptable read speeds, in KiB/s. A healthy disk is several times as fast.
const SLOWEST_ROTATING: u64 = 20_000;
const SLOWEST_SOLID: u64 = 40_000;

/// The hinted disks, and those that the annotation `wipe-disk` adds.
pub(super) fn disks_to_erase<'a>(
    host: &mut HostDraft<'_>,
    targets: Vec<&'a Disk>,
    all: &'a [Disk],
) -> Flow<DisksToErase<'a>> {
    let named = hints::to_wipe(annotation(host.before, key::WIPE_DISK).unwrap_or_default(), all)
        .map_err(|why| host.set_false_and_warn(READY, why))?;
    let wiped = all.iter().filter(|disk| named.contains(disk) && !targets.contains(disk)).collect();
    Ok(DisksToErase { targets, wiped })
}

/// Keeps a free host out of the pool while a hinted disk fails its SMART check.
pub(super) fn require_health(host: &mut HostDraft<'_>, hinted: &[&Disk]) -> Flow {
    let defect = hinted.iter().find_map(|disk| defect(disk, None));
    let Some(defect) = defect.filter(|_| !is_waived(host)) else { return Ok(()) };
    let message = format!(
        "The hinted disk {defect}. If no SMART values are shown, inspect the host again, since \
         wear alone is no failure. Otherwise have the disk replaced, hint another, or annotate the \
         host with {}. Until then only a machine with skipCheckDisk claims it.",
        key::IGNORE_CHECK_DISK
    );
    let failing = NotReady::new(reason::DISK_CHECK_FAILED, message);
    Err(host.set_false_and_warn(ROOT_DEVICE_HINTS_VALIDATED, failing))
}

/// Checks the disks, and retires the host on a problem. Returns a defect that the user has waived.
pub(super) fn run(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    rescue: &RescueSystem,
    image: &ImageSpec,
    erased: &DisksToErase<'_>,
    all: &[Disk],
) -> Flow<Option<NotReady>> {
    let contents = match survey(host, rescue, &erased.targets, reason::PREPARING)? {
        Ok(contents) => contents,
        // Retire only for hanging disks. Other errors could affect every host.
        Err(error @ RemoteError::DisksHang) => {
            return Err(retire_host(host, reason::DISK_CHECK_FAILED, &error.to_string()));
        }
        Err(error) => {
            let message =
                format!("The disks cannot be checked: {error}. The machine must be replaced.");
            return Err(host.give_up(reason::INSTALL_FAILED, message));
        }
    };

    let speed = |disk: &Disk| contents.iter().find(|it| it.name == disk.name)?.read_speed;
    let defect = erased.targets.iter().find_map(|disk| defect(disk, speed(disk)));
    let skips_check = machine.spec.skip_check_disk == Some(true) || is_waived(host);
    if let Some(defect) = defect.as_ref().filter(|_| !skips_check) {
        let cause = format!("the hinted disk {defect}");
        return Err(retire_host(host, reason::DISK_CHECK_FAILED, &cause));
    }
    if let Some((name, conflict)) = conflict(&contents, erased, image) {
        let disk = all.iter().find(|disk| disk.name == name).map_or(name.into(), describe);
        let cause = format!(
            "the disk {disk} {conflict}. If it may be erased, name it in the annotation {}",
            key::WIPE_DISK
        );
        return Err(retire_host(host, reason::OTHER_SYSTEM_FOUND, &cause));
    }
    let waived = |defect| format!("The hinted disk {defect}. The check is waived.");
    Ok(defect.map(|defect| NotReady::new(reason::DISK_CHECK_FAILED, waived(defect))))
}

/// Reads what is on the disks, and shows `reason` while it retries. The inner error is one that has
/// lasted until the deadline.
pub(super) fn survey(
    host: &mut HostDraft<'_>,
    rescue: &RescueSystem,
    targets: &[&Disk],
    reason: &'static str,
) -> Flow<Result<Vec<DiskContent>, RemoteError>> {
    let targets = targets.iter().filter_map(|disk| disk.name.parse::<Word>().ok()).collect();
    let contents = host.poll_ssh(SshCall::Survey(rescue.clone(), targets))?;
    if let Err(error) = &contents
        && !host.is_overdue(Awaited::SURVEY, host.settings.boot_timeout)
    {
        return Err(host.retry(reason, format!("Checking the disks: {error}.")).into());
    }
    host.stop_waiting(Awaited::SURVEY);
    Ok(contents)
}

/// The RAID array or volume group that a disk has in common with one of `erased`, if any.
pub(super) fn shared_with(disk: &DiskContent, erased: &[&DiskContent]) -> Option<String> {
    if disk.arrays.iter().any(|array| erased.iter().any(|it| it.arrays.contains(array))) {
        return Some("a RAID array".into());
    }
    let is_shared = |group: &&String| erased.iter().any(|it| it.volume_groups.contains(group));
    disk.volume_groups.iter().find(is_shared).map(|group| format!("the volume group {group:?}"))
}

fn defect(disk: &Disk, read_speed: Option<u64>) -> Option<String> {
    let slowest = if disk.rota { SLOWEST_ROTATING } else { SLOWEST_SOLID };
    if disk.health == DiskHealth::Failed {
        return Some(format!("{} fails its SMART check{}", describe(disk), smart_figures(disk)));
    }
    let speed = read_speed.filter(|speed| *speed < slowest)?;
    Some(format!("{} reads only {speed} KiB/s", describe(disk)))
}

/// Finds a disk that is not erased but would break the install, and says how.
fn conflict<'a>(
    contents: &'a [DiskContent],
    erased: &DisksToErase<'_>,
    image: &ImageSpec,
) -> Option<(&'a str, String)> {
    let is_erased = |name| erased.targets.iter().chain(&erased.wiped).any(|it| it.name == name);
    let (erased, kept): (Vec<_>, Vec<_>) =
        contents.iter().partition(|it| is_erased(it.name.as_str()));
    kept.into_iter().find_map(|disk| {
        let clash = |group: &'a String| {
            let mut wanted = image.volume_groups();
            Some((group, wanted.find(|ours| layout::is_mistaken_for(group, ours))?))
        };
        let conflict = if disk.is_bootable {
            "holds a system that could boot in place of the new one".into()
        } else if let Some(shared) = shared_with(disk, &erased) {
            format!("shares {shared} with a disk that the install erases")
        } else {
            let (group, ours) = disk.volume_groups.iter().find_map(clash)?;
            format!(
                "holds a volume group {group:?}, which installimage takes for the {ours:?} that \
                 the layout uses"
            )
        };
        Some((disk.name.as_str(), conflict))
    })
}

/// Fails the install and retires the host, since any other machine would fail on it too.
fn retire_host(host: &mut HostDraft<'_>, reason: &'static str, cause: &str) -> Halt {
    retire(&mut host.object, cause, host.now);
    let message = format!("Nothing was written, because {cause}. The machine must be replaced.");
    host.give_up(reason, message)
}

fn is_waived(host: &HostDraft<'_>) -> bool {
    has_annotation(host.before, key::IGNORE_CHECK_DISK)
}
