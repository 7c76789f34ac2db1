//! Reads the hardware, and checks the root device hints against it.

use ironherd_api::hardware::{Disk, DiskHealth, HardwareDetails};

use super::draft::HostDraft;
use super::guards;
use super::wait::Awaited;
use crate::prelude::*;
use crate::rules::install::hints;

/// Reads the hardware into the status. The inner error means that this rescue boot is lost.
pub(super) fn read(
    host: &mut HostDraft<'_>,
    rescue: &RescueSystem,
) -> Flow<Result<HardwareDetails, RemoteError>> {
    let retry_interval = host.settings.retry_interval();
    let hardware: HardwareDetails = match host.poll_ssh(SshCall::Inspect(rescue.clone()))? {
        Ok(hardware) => hardware,
        Err(RemoteError::Unreachable | RemoteError::Failed(_))
            if !host.is_overdue(Awaited::LOGIN, retry_interval) =>
        {
            let message = "Waiting for the rescue system to answer.";
            return Err(host.poll(reason::READING_HARDWARE, message).into());
        }
        Err(RemoteError::Failed(why)) => {
            let command = guards::inspect_command(host);
            let message = format!("The hardware cannot be read: {why}. To try again: {command}");
            return Err(host.give_up(reason::INSPECTION_FAILED, message));
        }
        Err(lost) => {
            host.stop_waiting(Awaited::LOGIN);
            return Ok(Err(lost));
        }
    };
    host.stop_waiting(Awaited::LOGIN);

    let known = host.status().hardware_details.as_ref().map(|known| known.storage.as_slice());
    if !is_settled(&hardware.storage, known) && !host.is_overdue(Awaited::HARDWARE, retry_interval)
    {
        let message = "Waiting for udev to identify all disks.";
        return Err(host.poll(reason::READING_HARDWARE, message).into());
    }
    host.stop_waiting(Awaited::HARDWARE);
    host.status_mut().hardware_details = Some(hardware.clone());
    host.set_true(HARDWARE_INSPECTED);
    Ok(Ok(hardware))
}

/// Whether udev is done. After a boot, disks can be missing or lack a WWN. Some never have one.
fn is_settled(disks: &[Disk], known: Option<&[Disk]>) -> bool {
    let never_had_one = |disk: &Disk| {
        let mut known = known.into_iter().flatten();
        known.any(|old| old.wwn.is_empty() && old.serial_number == disk.serial_number)
    };
    match disks {
        [] => known == Some(&[]),
        _ => disks.iter().all(|disk| !disk.wwn.is_empty() || never_had_one(disk)),
    }
}

/// The disks that the hints name.
pub(super) fn hinted<'d>(host: &mut HostDraft<'_>, disks: &'d [Disk]) -> Flow<Vec<&'d Disk>> {
    let hinted = hints::resolve(host.before, disks)
        .map_err(|fault| host.set_false_and_warn(ROOT_DEVICE_HINTS_VALIDATED, fault))?;
    show_valid_hints(host, &hinted);
    Ok(hinted)
}

/// Sets the hints' condition to `True`. A worn disk is still used, and only named in the message.
fn show_valid_hints(host: &mut HostDraft<'_>, hinted: &[&Disk]) {
    let worn = hinted.iter().filter(|disk| disk.health == DiskHealth::Worn).map(|disk| {
        let (disk, figures) = (describe(disk), smart_figures(disk));
        format!("The hinted disk {disk} is past its rated life{figures}. It is still used.")
    });
    let notice = Vec::from_iter(worn).join(" ");
    // Do not warn if a disk is failing: that sets the condition to `False` with its own Warning.
    let is_failing = hinted.iter().any(|disk| disk.health == DiskHealth::Failed);
    let known = host.object.condition(ROOT_DEVICE_HINTS_VALIDATED);
    let is_told = known.is_some_and(|it| it.status == "True" && !it.message.is_empty());
    if !notice.is_empty() && !is_told && !is_failing {
        host.warn(&NotReady::new(reason::DISK_WORN, &notice));
    }
    let valid = NotReady::new(ROOT_DEVICE_HINTS_VALIDATED, notice);
    host.set(ROOT_DEVICE_HINTS_VALIDATED, "True", &valid);
}

pub(super) fn describe(disk: &Disk) -> String {
    format!("{} (WWN {:?}, serial {:?})", disk.name, disk.wwn, disk.serial_number)
}

/// The disk's SMART values as the end of a sentence, or nothing if it has none.
pub(super) fn smart_figures(disk: &Disk) -> String {
    disk.smart.as_ref().map(|figures| format!(", with {figures}")).unwrap_or_default()
}
