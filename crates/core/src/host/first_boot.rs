//! `ensure-provisioned`: from the end of the installer to a system that has finished cloud-init.

use ironherd_api::conditions::{
    CLUSTER_ASSOCIATED, HARDWARE_INSPECTED, PROVISION_SUCCEEDED, READY, reason,
};
use ironherd_api::host::{Installation, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remote::{
    CloudInit, FirstBoot, Greeting, Login, Pinned, PublicKey, RemoteError, Word,
};
use jiff::SignedDuration;

use super::draft::{Awaited, HostDraft};
use super::{access, guards, log_tail, order, reboot, retirement};
use crate::effect::SshCall;
use crate::flow::{Flow, Halt, Stall, catch};
use crate::installed;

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
        (Left::Yes, None) => Verdict::Succeeded,
        (Left::Unknown, None) => Verdict::Absent(RemoteError::Unreachable.to_string()),
        (_, Some(port)) => look_at_system(host, machine, port)?,
    };
    let failure = match verdict {
        Verdict::Succeeded => return arrive(host),
        Verdict::Degraded(flaw) => {
            access::destroy(host)?;
            host.warn(&Stall::new(reason::FIRST_BOOT_DEGRADED, flaw));
            return arrive(host);
        }
        Verdict::Absent(symptom) if !has_been_up => {
            if !is_late {
                return Err(waiting(host, Awaited::Reboot, host.settings.boot_timeout, "boot"));
            }
            match catch(reboot::escalate(host))? {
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
            if !host.is_overdue(Awaited::FirstBoot, allowed) {
                return Err(waiting(host, Awaited::FirstBoot, allowed, "finish cloud-init"));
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

enum Verdict {
    Succeeded,
    Degraded(&'static str),
    /// The installed system has not come up.
    Absent(String),
    /// It has, but is not done.
    Pending(String),
    Failed(String),
}

fn look_at_system(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    port: u16,
) -> Flow<Verdict> {
    let key = order::showing_keys(host, |host| installed::key(host, machine))?;
    let installation = host.status().installation.clone();
    let rotated =
        installation.as_ref().is_some_and(|done| done.os_key_fingerprint != key.fingerprint);
    let (Some(Installation { id, host_key, by_command, .. }), Some(login)) =
        (installation, installed::login(&host.object, port, key))
    else {
        return Ok(Verdict::Failed("the record of the install is lost".into()));
    };

    let Some(host_key) = host_key else { return pin_on_first_use(host, login) };

    let is_ours =
        |marker: &Option<Word>| marker.as_ref().map_or(by_command, |marker| *marker == id);
    Ok(match host.ssh::<FirstBoot>(SshCall::FirstBoot(Pinned::new(login, host_key)))? {
        Ok(boot) if is_ours(&boot.install_id) => judge(host, machine, &boot)?,
        Ok(_) => {
            Verdict::Absent("the system that answers is not the one that was installed".into())
        }
        // The refusal comes after the pinned host key was presented, so the install has booted.
        Err(RemoteError::Denied) if rotated => Verdict::Degraded(
            "The installed system is up, but cloud-init could not be checked, because the SSH key \
             was changed after the install.",
        ),
        Err(error @ (RemoteError::Unreachable | RemoteError::HostKeyChanged)) => {
            Verdict::Absent(error.to_string())
        }
        Err(error) => Verdict::Pending(error.to_string()),
    })
}

/// A program of the user's has made the host key. Any system but the rescue one is a new boot.
fn pin_on_first_use(host: &mut HostDraft<'_>, login: Login) -> Flow<Verdict> {
    match host.ssh::<Greeting>(SshCall::Greet(login))? {
        Ok(system) if system.in_rescue => Ok(Verdict::Absent("the rescue system answers".into())),
        Ok(system) => {
            if let Some(installation) = &mut host.status().installation {
                installation.host_key = Some(system.host_key);
            }
            Err(Halt::Again)
        }
        Err(error) => Ok(Verdict::Absent(error.to_string())),
    }
}

fn judge(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    boot: &FirstBoot,
) -> Flow<Verdict> {
    Ok(match (boot.cloud_init, boot.bootstrapped) {
        (CloudInit::Done, true) => Verdict::Succeeded,
        (CloudInit::Degraded, true) => Verdict::Degraded("cloud-init has finished with warnings."),
        (CloudInit::Done | CloudInit::Degraded, false) => Verdict::Pending(
            "cloud-init is done, but the bootstrap data has not created \
             /run/cluster-api/bootstrap-success.complete"
                .into(),
        ),
        (CloudInit::Failed, _) => {
            let mut why =
                "cloud-init reports an error in /var/log/cloud-init-output.log".to_owned();
            if let Ok(data) = catch(order::bootstrap_data(host, machine))?
                && !boot.log_tail.expose().is_empty()
            {
                let tail = log_tail::redact(boot.log_tail.expose(), data.expose());
                why += &format!(", which ends, redacted: <{tail}>");
            }
            Verdict::Failed(why)
        }
        (CloudInit::Absent, _) => {
            Verdict::Failed("the image has no cloud-init, or it is disabled".into())
        }
        _ => Verdict::Pending("cloud-init is still running".into()),
    })
}

fn waiting(host: &mut HostDraft<'_>, awaited: Awaited, within: SignedDuration, to: &str) -> Halt {
    let deadline = host.deadline(awaited, within);
    let message = format!("Waiting until {deadline} for the installed system to {to}.");
    match awaited {
        Awaited::FirstBoot => host.follow(reason::BOOTING_SYSTEM, message).into(),
        _ => host.poll(reason::BOOTING_SYSTEM, message).into(),
    }
}
