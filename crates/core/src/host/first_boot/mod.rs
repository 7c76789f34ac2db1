//! `ensure-provisioned`: from the end of the installer to a system that has finished its first boot.

mod log_tail;
mod progress;

use ironherd_api::host::{Installation, ProvisioningState as State};

use self::progress::{
    BootState, NoLogin, Rescue, is_slow, state_from_node, state_from_port, state_over_ssh,
};
use super::draft::HostDraft;
use super::wait::Awaited;
use super::{access, guards, reboot, retirement};
use crate::prelude::*;
use crate::rules::health_check::marks::is_kept_on_failure;
use crate::rules::infra_machine;
use crate::rules::install::layout::is_disk_image;
use crate::rules::install::{self, FirstBootCheck};

/// Enters `ensure-provisioned`, after the installer has succeeded.
pub(super) fn begin(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    host_key: Option<PublicKey>,
) -> Progress {
    if let Some(installation) = &mut host.status_mut().installation {
        (installation.finished, installation.host_key) = (true, host_key);
    }
    reboot::clear(host);
    host.enter(State::EnsureProvisioned, reason::BOOTING_SYSTEM, "Leaving the rescue system.");
    // Start the boot's wait in the same write. A check of the port cannot restart it later.
    if !matches!(FirstBootCheck::of(machine), FirstBootCheck::PortAnswers { .. }) {
        let waiting = waiting_for_boot(host, None);
        host.report(&waiting);
    }
    Progress::Advanced
}

/// Waits for the installed system, and resets the server if that does not come up.
pub(super) fn advance(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    installation: &Installation,
    has_been_up: bool,
) -> Flow<Progress> {
    if let Some(progress) = reboot::settle_reset(host) {
        return Ok(progress);
    }
    let check = FirstBootCheck::of(machine);
    let rescue = leave_rescue(host, check)?;
    // Check the guards before polling, so that a blocked host stays blocked after a restart.
    let is_late = host.is_waiting_for(Awaited::REBOOT) && reboot::is_overdue(host);
    if is_late {
        guards::require_may_reboot(host)?;
    }
    let state = match check {
        FirstBootCheck::RescueLeft if rescue == Rescue::Gone => Ok(BootState::Succeeded),
        FirstBootCheck::RescueLeft => Err(NoLogin::Silent(RemoteError::Unreachable)),
        FirstBootCheck::PortAnswers { port } => state_from_port(host, rescue, port)?,
        FirstBootCheck::LogIn { port } => state_over_ssh(host, machine, installation, port)?,
    };
    let state = match state {
        Ok(state) => state,
        Err(error) => state_from_node(host, machine, &error)?,
    };
    let failure = match state {
        BootState::HostKeyFound(host_key) => {
            if let Some(installation) = &mut host.status_mut().installation {
                installation.host_key = Some(host_key);
            }
            return Ok(Progress::Advanced);
        }
        BootState::Succeeded => return succeed(host),
        BootState::Degraded(flaw) => {
            access::destroy(host)?;
            host.warn(&NotReady::new(reason::FIRST_BOOT_DEGRADED, flaw));
            return succeed(host);
        }
        // A reset would destroy the state that the user wants to debug.
        BootState::Absent(symptom) if is_late && is_kept_on_failure(machine, host.seen) => {
            format!("its deadline has passed, and {symptom}")
        }
        BootState::Absent(symptom) if !has_been_up => {
            if !is_late {
                return Err(waiting_for_boot(host, Some(&symptom)).into());
            }
            match catch(reboot::reset(host, &symptom))? {
                Ok(Some(progress)) => return Ok(progress),
                Ok(None) => {
                    retirement::count_failed_boot(host, machine);
                    format!("no reset has brought the system up before its deadline, and {symptom}")
                }
                Err(gone) if gone.reason == reason::SERVER_NOT_FOUND => {
                    format!(
                        "its deadline has passed, {symptom}, and Robot does not know the server"
                    )
                }
                Err(why) => return Err(why.into()),
            }
        }
        // Do not reset a system that has been up: it may be rebooting on purpose.
        BootState::Absent(symptom) | BootState::Pending(symptom) => {
            let deadline = host.deadline(Awaited::FIRST_BOOT, host.settings.first_boot_timeout);
            if host.now < deadline {
                let is_image = is_disk_image(&machine.spec.install_image);
                let work = if is_image { "its bootstrap" } else { "cloud-init" };
                let message =
                    format!("Waiting until {deadline} for the installed system to finish {work}.");
                return Err(host.poll_fast(reason::BOOTING_SYSTEM, message).into());
            }
            format!("its deadline has passed, and {symptom}")
        }
        BootState::Failed(why) => why,
    };
    let message = format!("The first boot has failed: {failure}. The machine must be replaced.");
    Err(host.give_up(reason::FIRST_BOOT_FAILED, message))
}

fn succeed(host: &mut HostDraft<'_>) -> Flow<Progress> {
    host.status_mut().reboot = None;
    finish(host)
}

/// Enters `provisioned`.
pub(super) fn finish(host: &mut HostDraft<'_>) -> Flow<Progress> {
    access::destroy(host)?;
    let status = host.status_mut();
    (status.rescue_boot, status.failure) = (None, None);
    (status.failed_boots, status.silent_since) = (None, None);
    host.set_state(Some(State::Provisioned));
    // Clear errors that a host with a lost status has reported before it found its machine again.
    match host.status().hardware_details {
        Some(_) => host.set_true(HARDWARE_INSPECTED),
        None => host.unset(HARDWARE_INSPECTED),
    }
    if !host.object.is_true(CLUSTER_ASSOCIATED) {
        host.unset(CLUSTER_ASSOCIATED);
    }
    infra_machine::set_provisioned(host, PROVISION_SUCCEEDED);
    host.set_true(READY);
    Ok(Progress::Advanced)
}

/// Reboots out of the rescue system, and says what is known of that system.
fn leave_rescue(host: &mut HostDraft<'_>, check: FirstBootCheck) -> Flow<Rescue> {
    let Some(rescue) = access::rescue_system(host)? else { return Ok(Rescue::Gone) };
    // The boot's deadline starts again when the reboot is confirmed, however long that was delayed.
    catch(guards::require_may_reboot(host))?.inspect_err(|_| host.stop_waiting(Awaited::REBOOT))?;
    // This is safe to repeat: the command runs only in the boot that did the install.
    match host.ssh(SshCall::Reboot(rescue))? {
        // It answers for a moment yet, perhaps on the very port. Only its key tells it apart.
        Ok(()) if matches!(check, FirstBootCheck::PortAnswers { .. }) => {
            return Ok(Rescue::Running);
        }
        Ok(()) if has_just_begun(host) => {}
        Ok(()) => host.stop_waiting(Awaited::REBOOT),
        Err(error) if install::is_silence(&error) => return Ok(Rescue::Silent),
        Err(_) => {}
    }
    access::destroy(host).map(|()| Rescue::Gone)
}

fn has_just_begun(host: &HostDraft<'_>) -> bool {
    let began = host.wait_began(Awaited::REBOOT, host.settings.boot_timeout);
    began.is_some_and(|began| host.now <= later(began, host.settings.poll_interval))
}

/// Waits for the boot. Adds the symptom only once it is slow, since each new message costs a write.
fn waiting_for_boot(host: &mut HostDraft<'_>, symptom: Option<&str>) -> NotReady {
    let deadline = host.deadline(Awaited::REBOOT, host.settings.boot_timeout);
    let message = format!("Waiting until {deadline} for the installed system to boot.");
    let notice = symptom.filter(|_| is_slow(host)).map(|symptom| format!("So far, {symptom}."));
    host.poll(reason::BOOTING_SYSTEM, message).with_notice(notice.as_deref())
}
