//! Booting a server into the rescue system, for an inspection, an install or a release.

use derive_new::new;
use ironherd_api::conditions::{READY, reason};
use ironherd_api::host::{BootStage, RescueBoot};
use ironherd_api::remote::{Greeting, Pinned, RemoteError, RescueSystem};

use super::access::{self, Access};
use super::draft::HostDraft;
use super::wait::Awaited;
use super::{association, guards, server_name};
use crate::ResetQueue;
use crate::draft::later;
use crate::effect::{
    Effect, Fault, RescueKeys, RescueRecord, ResetOptions, RobotCall, RobotKey, SshCall, Urgency,
};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::key_pair::KeyPair;
use crate::robot::Account;
use crate::{host_key, installed};

/// A server that three resets do not bring up needs a person, and more would only spend quota.
const MAX_RESETS: i32 = 3;

/// Why a server is booted, and with whose help.
#[derive(new)]
pub(super) struct Errand<'a> {
    pub(super) account: Account<'a>,
    pub(super) urgency: Urgency,
    /// The user's key, to be let in beside the temporary one.
    #[new(default)]
    pub(super) permanent_key: Option<RobotKey>,
    /// A system that can be asked to reboot, which lets it flush the disks of others.
    #[new(default)]
    pub(super) way_in: Option<Pinned>,
}

/// Whether the next step could reset the server. Guards need only be asked then.
pub(super) fn is_before_reset(host: &mut HostDraft<'_>) -> bool {
    host.status().rescue_boot.as_ref().is_none_or(|boot| boot.stage == BootStage::Arming)
}

/// Brings the server into a new boot of the rescue system. The caller ends it with [`finish`].
pub(super) fn reach(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow<RescueSystem> {
    match host.status().rescue_boot.as_ref().map(|boot| boot.stage) {
        None => {
            access::destroy(host)?;
            host.status().rescue_boot = Some(RescueBoot::new(errand.account.secret.clone()));
            host.report(&Stall::new(reason::BOOTING_RESCUE, "Arming the rescue system."));
            Err(Halt::Again)
        }
        Some(BootStage::Arming) => Err(arm_and_reset(host, errand)?),
        Some(BootStage::Booting) => Err(await_login(host, &errand.account)?),
        Some(_) => access::rescue_system(host)?.ok_or_else(|| try_again(host, "its key is lost")),
    }
}

/// The same in a namespace that is being deleted, which accepts no Secret for the temporary key.
/// Nobody logs in, so Robot's record proves the boot.
pub(super) fn reach_without_login(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow {
    let boot = match host.status().rescue_boot.clone() {
        Some(boot) if boot.stage == BootStage::Reached => return Ok(()),
        Some(boot) if boot.stage == BootStage::Booting => boot,
        _ => return reach(host, errand).map(drop),
    };
    check_reset_was_accepted(host)?;
    let record: RescueRecord = host.robot(&errand.account, RobotCall::LastRescue(host.server()))?;
    // A key leaves Robot only after a login to its boot.
    let has_booted = boot
        .key_fingerprint
        .is_none_or(|key| record.authorized_keys.contains(&key) && record.booted_at.is_some());
    if has_booted {
        access::withdraw(host)?;
        return Err(set_stage(host, BootStage::Reached));
    } else if host.is_overdue(Awaited::Rescue, host.settings.boot_timeout) {
        return Err(try_again(host, "Robot has no record of the boot"));
    }
    // Each look costs a call to Robot.
    let waiting = waiting_for_boot(host);
    Err(host.retry(reason::BOOTING_RESCUE, waiting.message).into())
}

pub(super) fn finish(host: &mut HostDraft<'_>) {
    host.status().rescue_boot = None;
}

/// Calls off a boot that is under way, and leaves nothing armed or stored in Robot.
pub(super) fn abandon(host: &mut HostDraft<'_>) -> Flow {
    if host.status().rescue_boot.is_some() || access::key_in_robot(host)?.is_some() {
        access::destroy(host)?;
        host.status().rescue_boot = None;
        host.status().wait = None;
    }
    Ok(())
}

/// Cleans up after work that was given up, and says why it was.
pub(super) fn rest_after_failure<T>(host: &mut HostDraft<'_>) -> Flow<T> {
    abandon(host)?;
    let failure = host.status().failure.clone().ok_or(Halt::Again)?;
    Err(Stall::new(failure.reason, failure.message).into())
}

/// Resets the server once more, or gives up. `symptom` says why this try has failed.
pub(super) fn try_again(host: &mut HostDraft<'_>, symptom: &str) -> Halt {
    let resets = host.status().rescue_boot.as_ref().map_or(0, |boot| boot.resets);
    if resets >= MAX_RESETS {
        let message = format!(
            "The server did not reach the rescue system in {resets} resets: {symptom}. Check it in \
             Robot. To try again once no machine holds the host: {}",
            guards::inspect_command(host)
        );
        return host.give_up(reason::RESCUE_NOT_REACHED, message);
    }
    host.warn(&Stall::new(
        reason::BOOTING_RESCUE,
        format!("{} did not lead to the rescue system: {symptom}.", name_of_try(resets)),
    ));
    set_stage(host, BootStage::Arming)
}

fn arm_and_reset(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow<Halt> {
    let (account, server) = (&errand.account, host.server());
    let listed = association::locate(host, account)?;
    if let Err(doubt) = server_name::check(host, &listed) {
        return Ok(host.give_up(reason::POSSIBLY_IN_USE, doubt.message));
    }
    if listed.ipv4.is_none() && listed.ipv6_net.is_none() {
        let message = format!(
            "The server has no IPv4 or IPv6 address, so it was not rebooted. Order one in Robot, \
             then: {}",
            guards::inspect_command(host)
        );
        return Ok(host.give_up(reason::NO_ADDRESS, message));
    }
    let restart = choose_restart(host, errand)?;
    let key = access::unused_key(host)?;
    update(host, |boot| {
        boot.key_fingerprint = Some(key.fingerprint.clone());
        boot.credentials = account.secret.clone();
    });
    let keys = rescue_keys(server, key, errand.permanent_key.clone());
    arm(host, account, keys)?;

    // The intent is stored with this step, and the reset sent after it. A crash between the two
    // costs one boot timeout, which is better than a reset into a boot that is under way.
    update(host, |boot| boot.stage = BootStage::Booting);
    if let Effect::Robot(_, RobotCall::Reset(_, reset)) = &restart {
        update(host, |boot| boot.resets += 1);
        host.note(reason::SERVER_RESET, format!("Resetting the server into rescue: {reset:?}."));
    } else {
        host.note(reason::REBOOTED, "Rebooting the server into rescue over SSH.");
    }
    host.status().wait = None;
    let waiting = waiting_for_boot(host);
    host.report(&waiting);
    Ok(restart.into())
}

fn choose_restart(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow<Effect> {
    if let Some(system) = errand.way_in.clone()
        && let Ok(Greeting { boot_id, .. }) =
            host.ssh_insisting(SshCall::Identify(system.clone()))?
    {
        return Ok(Effect::Ssh(SshCall::RebootSystem(system, boot_id)));
    }
    let (account, server) = (&errand.account, host.server());
    if let Err(queued) = catch(reserve_reset(host, errand))? {
        // The wait can be long, and any reboot during it must boot the disks.
        access::withdraw(host)?;
        host.stop_waiting(Awaited::Arming);
        host.remind_at(later(host.now, ResetQueue::ASK_AGAIN_WITHIN));
        return Err(queued.into());
    }
    let options: ResetOptions = host.robot(account, RobotCall::ResetOptions(server))?;
    let resets = host.status().rescue_boot.as_ref().map_or(0, |boot| boot.resets);
    let Some(reset) = options.for_try(resets) else {
        let message = "Robot offers no reset for this server that works without a technician.";
        return Err(host.give_up(reason::NO_RESET, message.into()));
    };
    Ok(account.effect(RobotCall::Reset(server, reset)))
}

fn reserve_reset(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow {
    match host.running_wait(Awaited::Quota) {
        Some(until) => Err(errand.account.explain(host, &Fault::Throttled(until)).into()),
        None => host.robot(&errand.account, RobotCall::ReserveReset(host.server(), errand.urgency)),
    }
}

/// An outage, or a wait for quota or for credentials, ends by itself or by an edit. Only a refusal to
/// arm this server gets a deadline.
fn arm(host: &mut HostDraft<'_>, account: &Account<'_>, keys: RescueKeys) -> Flow {
    let call = RobotCall::ArmRescue(host.server(), keys);
    let why = match host.ask::<()>(account.effect(call.clone()))? {
        Err(Fault::Refused(why)) => why,
        // Calls that keep failing are paused, which must not start the deadline anew.
        Err(Fault::Unavailable(_) | Fault::Unknown(_)) => return host.robot(account, call),
        _ => {
            host.stop_waiting(Awaited::Arming);
            return host.robot(account, call);
        }
    };
    if host.is_overdue(Awaited::Arming, host.settings.boot_timeout) {
        let message = format!(
            "Robot does not arm the rescue system: {why}. Check the server in Robot. To try again \
             once no machine holds the host: {}",
            guards::inspect_command(host)
        );
        return Err(host.give_up(reason::RESCUE_NOT_REACHED, message));
    }
    host.robot(account, call)
}

fn rescue_keys(server: u32, key: KeyPair, permanent: Option<RobotKey>) -> RescueKeys {
    let leftover_prefix = format!("ironherd-temporary-{server}-");
    let suffix: String = key.fingerprint.chars().filter(char::is_ascii_hexdigit).take(8).collect();
    let name = format!("{leftover_prefix}{suffix}");
    let temporary = RobotKey { name, fingerprint: key.fingerprint, key: key.public };
    RescueKeys { temporary, leftover_prefix, permanent }
}

fn await_login(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow<Halt> {
    check_reset_was_accepted(host)?;
    let Some(Access { key, pin, .. }) = access::read(host)? else {
        return Ok(try_again(host, "the Secret with its temporary key was deleted"));
    };
    if pin.is_some() {
        update(host, |boot| boot.key_fingerprint = None);
        return Ok(set_stage(host, BootStage::Reached));
    }
    let Some(login) = installed::login(&host.object, host.settings.rescue_ssh_port, key.clone())
    else {
        return Ok(try_again(host, "the server has no address"));
    };

    // The server gets a last look even when the deadline passed while the operator was down.
    let overdue = host.is_overdue(Awaited::Rescue, host.settings.boot_timeout);
    let mut waiting = waiting_for_boot(host);
    let symptom = match host.look::<Greeting>(SshCall::Greet(login))? {
        Ok(system) if system.in_rescue => {
            let record = host.robot(account, RobotCall::LastRescue(host.server()))?;
            if is_genuine(&system, &record, &key, overdue) {
                access::withdraw(host)?;
                access::pin(host, &key, &system)?;
                return Ok(set_stage(host, BootStage::Reached));
            }
            if let Some(obstacle) = host_key::obstacle(&record, &system.host_key) {
                return Ok(stay_untrusted(host, &obstacle));
            }
            // Each further look costs a call to Robot.
            waiting = host.retry(reason::BOOTING_RESCUE, waiting.message);
            "the SSH host key is not the one that Robot has recorded".into()
        }
        Ok(_) | Err(RemoteError::Denied) => {
            "another system answers, so it may have booted from its disks while rescue was armed"
                .into()
        }
        Err(_) if let Some(known) = untrusted_because(host) => return Ok(known.into()),
        Err(error) => error.to_string(),
    };
    Ok(if overdue { try_again(host, &symptom) } else { waiting.into() })
}

/// A command to reboot that never left must not be waited for, or a reset would follow it.
pub(super) fn check_reboot_was_sent(host: &mut HostDraft<'_>) -> Flow {
    host.check_command_was_sent(|host| drop(set_stage(host, BootStage::Arming)))
}

/// Acts on the outcome of the reset, in the step that follows it.
fn check_reset_was_accepted(host: &mut HostDraft<'_>) -> Flow {
    match host.outcome_of_reset() {
        None | Some(Ok(_) | Err(Fault::Unknown(_))) => Ok(()),
        // These do not use up a try. This one may have been done, so it gets its time.
        Some(Err(Fault::ApiFailed(_))) => {
            update(host, |boot| boot.resets -= 1);
            Err(Halt::Again)
        }
        // A rejected login stops the calls before the next reset too.
        Some(Err(fault)) if fault.was_not_sent() => {
            update(host, |boot| boot.resets -= 1);
            let again = set_stage(host, BootStage::Arming);
            Err(match &fault {
                Fault::Throttled(until) => {
                    let pause = until.duration_since(host.now).max(host.settings.poll_interval);
                    host.deadline(Awaited::Quota, pause);
                    again
                }
                Fault::Unauthorized(_) => again,
                Fault::Own(_) => host.operator_error(&fault).into(),
                _ => {
                    host.retry_robot(&fault, format!("The reset will be repeated: {fault}.")).into()
                }
            })
        }
        Some(Err(fault)) => {
            host.status().wait = None;
            host.deadline(Awaited::Rescue, host.settings.patience());
            let refusal =
                host.poll(reason::ROBOT_ERROR, format!("Robot refused the reset: {fault}."));
            host.warn(&refusal);
            Err(refusal.into())
        }
    }
}

/// Whether `system` is the server's rescue system and not a stranger on its address.
fn is_genuine(system: &Greeting, record: &RescueRecord, key: &KeyPair, overdue: bool) -> bool {
    let of_this_boot = record.authorized_keys.contains(&key.fingerprint);
    if record.host_keys.iter().any(|recorded| host_key::matches(recorded, &system.host_key)) {
        true
    } else if of_this_boot {
        // Robot gives no key, so the first one seen is trusted. Before the boot, it may yet give one.
        record.host_keys.is_empty() && (record.booted_at.is_some() || overdue)
    } else {
        record.host_keys.is_empty() && overdue
    }
}

/// Another reset would bring the same kind of record, so the server stays in this boot.
fn stay_untrusted(host: &mut HostDraft<'_>, obstacle: &str) -> Halt {
    let message = format!(
        "Robot {obstacle}. The rescue system is neither trusted nor reset. Please report this, with \
         the output of `kubectl herd doctor -o json`."
    );
    let again = later(host.now, host.settings.boot_timeout);
    host.complain(READY, Stall::new(reason::HOST_KEY_UNREADABLE, message).until(again))
}

/// The stall of [`stay_untrusted`], if the host is in it. Silence does not end that.
fn untrusted_because(host: &HostDraft<'_>) -> Option<Stall> {
    let ready = host.condition(READY).filter(|it| it.reason == reason::HOST_KEY_UNREADABLE)?;
    let again = later(host.now, host.settings.boot_timeout);
    Some(Stall::new(reason::HOST_KEY_UNREADABLE, &ready.message).until(again))
}

fn waiting_for_boot(host: &mut HostDraft<'_>) -> Stall {
    let deadline = host.deadline(Awaited::Rescue, host.settings.boot_timeout);
    let resets = host.status().rescue_boot.as_ref().map_or(0, |boot| boot.resets);
    let message =
        format!("{} is sent. Waiting until {deadline} for the rescue system.", name_of_try(resets));
    host.poll(reason::BOOTING_RESCUE, message)
}

fn name_of_try(resets: i32) -> String {
    match resets {
        0 => "A request to reboot".into(),
        _ => format!("Reset {resets} of {MAX_RESETS}"),
    }
}

fn set_stage(host: &mut HostDraft<'_>, stage: BootStage) -> Halt {
    update(host, |boot| boot.stage = stage);
    host.status().wait = None;
    Halt::Again
}

fn update(host: &mut HostDraft<'_>, change: impl FnOnce(&mut RescueBoot)) {
    if let Some(boot) = &mut host.status().rescue_boot {
        change(boot);
    }
}
