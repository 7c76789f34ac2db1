//! `ensure-provisioned`: from the end of the installer to a system that has finished cloud-init.

mod log_tail;
mod verdict;

use ironherd_api::conditions::{
    CLUSTER_ASSOCIATED, HARDWARE_INSPECTED, PROVISION_SUCCEEDED, READY, reason,
};
use ironherd_api::host::ProvisioningState as State;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remote::{PublicKey, RemoteError};

use self::verdict::{NoLogin, Verdict, is_slow, judge_by_node, look_at_system};
use super::draft::HostDraft;
use super::wait::Awaited;
use super::{access, guards, reboot, retirement};
use crate::effect::SshCall;
use crate::flow::{Flow, Halt, Stall, catch};
use crate::installed;
use crate::marks::is_kept_on_failure;

pub(super) fn begin(host: &mut HostDraft<'_>, host_key: Option<PublicKey>) -> Flow {
    if let Some(installation) = &mut host.status().installation {
        (installation.finished, installation.host_key) = (true, host_key);
    }
    reboot::end(host)?;
    let leaving = Stall::new(reason::BOOTING_SYSTEM, "Leaving the rescue system.");
    host.enter(State::EnsureProvisioned, &leaving);
    Err(Halt::Again)
}

pub(super) fn follow(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    reboot::note_unsent_reset(host)?;
    let has_been_up = host.is_waiting_for(Awaited::FirstBoot);
    let left = leave_rescue(host)?;
    // A host that rests until a guard lets it go must not decide otherwise after a restart.
    let is_late = host.is_waiting_for(Awaited::Reboot) && reboot::is_overdue(host);
    if is_late {
        guards::may_disturb(host)?;
    }
    let verdict = match (left, installed::port(machine)) {
        (Left::Yes, None) => Ok(Verdict::Succeeded),
        (Left::Unknown, None) => Err(NoLogin::Silent(RemoteError::Unreachable)),
        (_, Some(port)) => look_at_system(host, machine, port)?,
    };
    let verdict = match verdict {
        Ok(verdict) => verdict,
        Err(error) => judge_by_node(host, machine, &error)?,
    };
    let failure = match verdict {
        Verdict::Succeeded => return arrive(host),
        Verdict::Degraded(flaw) => {
            access::destroy(host)?;
            host.warn(&Stall::new(reason::FIRST_BOOT_DEGRADED, flaw));
            return arrive(host);
        }
        // A reset would destroy the state that the user wants to look at.
        Verdict::Absent(symptom) if is_late && is_kept_on_failure(machine, host.seen) => {
            format!("its deadline has passed, and {symptom}")
        }
        Verdict::Absent(symptom) if !has_been_up => {
            if !is_late {
                return Err(waiting_for_boot(host, &symptom));
            }
            match catch(reboot::escalate(host, &symptom))? {
                Ok(()) => {
                    retirement::count_failed_boot(host, machine);
                    format!("no reset has brought the system up before its deadline, and {symptom}")
                }
                Err(gone) if gone.reason == reason::SERVER_NOT_FOUND => {
                    format!(
                        "its deadline has passed, {symptom}, and Robot does not know the server"
                    )
                }
                Err(obstacle) => return Err(obstacle.into()),
            }
        }
        // A system that has been up may be rebooting by its own will, and is not reset.
        Verdict::Absent(symptom) | Verdict::Pending(symptom) => {
            let allowed = host.settings.first_boot_timeout;
            let deadline = host.deadline(Awaited::FirstBoot, allowed);
            if host.now < deadline {
                let message = format!(
                    "Waiting until {deadline} for the installed system to finish cloud-init."
                );
                return Err(host.follow(reason::BOOTING_SYSTEM, message).into());
            }
            format!("its deadline has passed, and {symptom}")
        }
        Verdict::Failed(why) => why,
    };
    let message = format!("The first boot has failed: {failure}. The machine must be replaced.");
    Err(host.give_up(reason::FIRST_BOOT_FAILED, message))
}

fn arrive(host: &mut HostDraft<'_>) -> Flow {
    host.status().reboot = None;
    finish(host)
}

pub(super) fn finish(host: &mut HostDraft<'_>) -> Flow {
    access::destroy(host)?;
    host.status().rescue_boot = None;
    host.status().failure = None;
    host.status().failed_boots = None;
    host.status().silent_since = None;
    host.set_state(Some(State::Provisioned));
    // A host that had lost its status may have complained before it found its machine again.
    match host.status().hardware_details {
        Some(_) => host.set_true(HARDWARE_INSPECTED),
        None => host.unset(HARDWARE_INSPECTED),
    }
    if !host.is_true(CLUSTER_ASSOCIATED) {
        host.unset(CLUSTER_ASSOCIATED);
    }
    host.set_true(PROVISION_SUCCEEDED);
    host.set_true(READY);
    Err(Halt::Again)
}

enum Left {
    Yes,
    Unknown,
}

/// The command runs only in the boot that did the install, so repeating it reboots nothing else.
fn leave_rescue(host: &mut HostDraft<'_>) -> Flow<Left> {
    let Some(rescue) = access::rescue_system(host)? else { return Ok(Left::Yes) };
    require_leave(host)?;
    match host.ssh::<()>(SshCall::Reboot(rescue))? {
        Err(RemoteError::Unreachable | RemoteError::Failed(_)) => Ok(Left::Unknown),
        outcome => {
            // The deadline runs from the reboot, however long a pause has held that up.
            if outcome.is_ok() {
                host.stop_waiting(Awaited::Reboot);
            }
            access::destroy(host).map(|()| Left::Yes)
        }
    }
}

/// The time that a guard holds a reboot up is not taken from the boot.
fn require_leave(host: &mut HostDraft<'_>) -> Flow {
    Ok(catch(guards::may_disturb(host))?.inspect_err(|_| host.stop_waiting(Awaited::Reboot))?)
}

/// Silence is normal at first, and each new message is a write, so the symptom comes later.
fn waiting_for_boot(host: &mut HostDraft<'_>, symptom: &str) -> Halt {
    let deadline = host.deadline(Awaited::Reboot, host.settings.boot_timeout);
    let message = format!("Waiting until {deadline} for the installed system to boot.");
    let notice = is_slow(host).then(|| format!("So far, {symptom}."));
    host.poll(reason::BOOTING_SYSTEM, message).with_notice(notice.as_deref()).into()
}
