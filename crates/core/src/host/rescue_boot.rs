//! Booting a server into the rescue system, for an inspection, an install or a release.

use derive_new::new;
use ironherd_api::host::phase::Boot;
use ironherd_api::host::{BootStage, RescueBoot};

use super::access::{self, Access};
use super::draft::HostDraft;
use super::wait::Awaited;
use super::{association, disks, guards, server_name};
use crate::ResetQueue;
use crate::prelude::*;
use crate::rules::hosts::installed;
use crate::rules::restart::{self, Delivery, Restarts};
use crate::rules::robot::{Account, host_key, retry_robot};

/// A server that three resets do not bring up needs a person, and more would only spend quota.
const MAX_RESETS: i32 = 3;

const RESETS: Restarts<HetznerBareMetalHost> = Restarts {
    count: |host| host.status_mut().rescue_boot.as_mut().map(|boot| &mut boot.resets),
    counts_ssh: false,
    refunds_api_failure: true,
};

/// How to boot a server into the rescue system.
#[derive(new)]
pub(super) struct RescueBootRequest<'a> {
    pub(super) account: Account<'a>,
    pub(super) urgency: Urgency,
    /// The user's key, which may log in to the rescue system besides the temporary one.
    #[new(default)]
    pub(super) permanent_key: Option<RobotKey>,
    /// A running system to reboot over SSH instead of a reset, so that it can flush its disks.
    #[new(default)]
    pub(super) installed_system: Option<Pinned>,
    /// It is false in a namespace that is being deleted, which accepts no Secret for the key.
    #[new(value = "true")]
    pub(super) can_log_in: bool,
}

/// Takes a boot one stage further. Once the server is in the rescue system and its hardware is
/// read, it calls `on_arrival`. That must remove `status.rescueBoot`, and must not rely on a save
/// before its effects.
pub(super) fn advance<'a>(
    host: &mut HostDraft<'a>,
    boot: Boot,
    request: &RescueBootRequest<'_>,
    on_arrival: impl FnOnce(&mut HostDraft<'a>) -> Flow<Progress>,
) -> Flow<Progress> {
    match boot {
        Boot::NotStarted => {
            access::destroy(host)?;
            host.status_mut().rescue_boot = Some(RescueBoot::new(request.account.secret.clone()));
            host.report(&NotReady::new(reason::BOOTING_RESCUE, "Arming the rescue system."));
            Ok(Progress::Advanced)
        }
        Boot::Arming => arm_and_restart(host, request),
        Boot::Booting | Boot::Reached if request.can_log_in => {
            if boot == Boot::Booting {
                await_login(host, &request.account)?;
            }
            // The pin in the Secret shows that the rescue system is reached.
            host.without_saving(|host| {
                let rescue = access::rescue_system(host)?;
                let rescue = rescue.ok_or_else(|| try_again(host, "its key is lost"))?;
                disks::read(host, &rescue)?.map_err(|lost| try_again(host, &lost.to_string()))?;
                on_arrival(host)
            })
        }
        Boot::Booting => await_robot_record(host, &request.account),
        Boot::Reached => on_arrival(host),
    }
}

/// Cancels a boot that is under way, and leaves nothing armed or stored in Robot.
pub(super) fn cancel(host: &mut HostDraft<'_>) -> Flow {
    if host.status().rescue_boot.is_some() || access::key_in_robot(host)?.is_some() {
        access::destroy(host)?;
        host.status_mut().rescue_boot = None;
        host.status_mut().wait = None;
    }
    Ok(())
}

/// Cancels the boot and ends the step if the server must not be disturbed.
pub(super) fn require_guards(host: &mut HostDraft<'_>) -> Flow {
    catch(guards::require_may_reboot(host))?.or_else(|why| cancel(host).and(Err(why.into())))
}

/// Cleans up after work that was given up, and reports the failure.
pub(super) fn stay_failed(host: &mut HostDraft<'_>, failure: Failure) -> Flow<Progress> {
    cancel(host)?;
    Err(NotReady::from(failure).into())
}

/// Waits for Robot to record the boot, for when a login is not possible.
fn await_robot_record(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow<Progress> {
    settle_reset(host)?;
    let record: RescueRecord = host.robot(account, RobotCall::LastRescue(host.server()))?;
    // A key is removed from Robot only after a login, so a missing one proves the boot too.
    let key = access::registered_key(host);
    if key.is_none_or(|key| record.authorized_keys.contains(&key) && record.booted_at.is_some()) {
        access::withdraw(host)?;
        return Ok(set_stage(host, BootStage::Reached));
    } else if host.is_overdue(Awaited::RESCUE_SYSTEM, host.settings.boot_timeout) {
        return Err(try_again(host, "Robot has no record of the boot"));
    }
    // Poll slowly, since each poll costs a call to Robot.
    let waiting = waiting_for_boot(host, resets(host));
    Err(host.retry(reason::BOOTING_RESCUE, waiting.message).into())
}

/// Resets the server once more, or gives up. `symptom` says why this try has failed.
fn try_again(host: &mut HostDraft<'_>, symptom: &str) -> Halt {
    let resets = resets(host);
    if resets >= MAX_RESETS {
        let why = format!("The server did not reach the rescue system in {resets} resets");
        return give_up(host, &format!("{why}: {symptom}. Check it in Robot"));
    }
    let message = format!("{} did not lead to the rescue system: {symptom}.", name_of_try(resets));
    host.warn(&NotReady::new(reason::BOOTING_RESCUE, message));
    set_stage(host, BootStage::Arming);
    Halt::StartOver
}

fn give_up(host: &mut HostDraft<'_>, why: &str) -> Halt {
    let command = guards::inspect_command(host);
    let message = format!("{why}. To try again once no machine holds the host: {command}");
    host.give_up(reason::RESCUE_NOT_REACHED, message)
}

fn arm_and_restart(host: &mut HostDraft<'_>, request: &RescueBootRequest<'_>) -> Flow<Progress> {
    let (account, server) = (&request.account, host.server());
    let listed = association::locate(host, account)?;
    if let Err(doubt) = server_name::check(host, &listed) {
        return Err(host.give_up(reason::POSSIBLY_IN_USE, doubt.message));
    }
    if listed.ipv4.is_none() && listed.ipv6_net.is_none() {
        let message = format!(
            "The server has no IPv4 or IPv6 address, so it was not rebooted. Order one in Robot, \
             then: {}",
            guards::inspect_command(host)
        );
        return Err(host.give_up(reason::NO_ADDRESS, message));
    }
    let restart = choose_restart(host, request)?;
    let key = access::unused_key(host)?;
    update(host, |boot| {
        boot.key_fingerprint = Some(key.fingerprint.clone());
        boot.credentials = account.secret.clone();
    });
    let keys = rescue_keys(server, key, request.permanent_key.clone());
    arm(host, account, keys)?;

    // A crash between the save and the restart costs one boot timeout. That is better than
    // resetting a server that is already booting.
    set_stage(host, BootStage::Booting);
    let mut resets = resets(host);
    if let Effect::Robot(_, RobotCall::Reset(_, reset)) = &restart {
        resets += 1;
        host.event(reason::SERVER_RESET, format!("Resetting the server into rescue: {reset:?}."));
    } else {
        host.event(reason::REBOOTED, "Rebooting the server into rescue over SSH.");
    }
    let waiting = waiting_for_boot(host, resets);
    host.report(&waiting);
    RESETS.send(host, restart)
}

fn choose_restart(host: &mut HostDraft<'_>, request: &RescueBootRequest<'_>) -> Flow<Effect> {
    if let Some(system) = request.installed_system.clone()
        && let Some(boot) = restart::current_boot(host, &system)?
    {
        return Ok(Effect::Ssh(SshCall::RebootSystem(system, boot)));
    }
    let (account, server) = (&request.account, host.server());
    if let Err(queued) = catch(reserve_reset(host, request))? {
        // Disarm while waiting. The wait can be long, and any reboot during it must boot the disks.
        access::withdraw(host)?;
        host.stop_waiting(Awaited::ARMING);
        host.requeue_at(later(host.now, ResetQueue::ASK_AGAIN_WITHIN));
        return Err(queued.into());
    }
    let options: ResetOptions = host.robot(account, RobotCall::ResetOptions(server))?;
    let Some(reset) = options.for_try(resets(host)) else {
        let message = "Robot offers no reset for this server that works without a technician.";
        return Err(host.give_up(reason::NO_RESET, message.into()));
    };
    Ok(account.effect(RobotCall::Reset(server, reset)))
}

fn reserve_reset(host: &mut HostDraft<'_>, request: &RescueBootRequest<'_>) -> Flow {
    if let Some(until) = host.running_wait(Awaited::QUOTA) {
        return Err(request.account.explain(host, &Fault::Throttled(until)).into());
    }
    host.robot(&request.account, RobotCall::ReserveReset(host.server(), request.urgency))
}

/// Activates the rescue system. Only a refusal has a deadline: an outage or a wait for quota ends
/// by itself, and a wait for credentials by an edit.
fn arm(host: &mut HostDraft<'_>, account: &Account<'_>, keys: RescueKeys) -> Flow {
    let result = host.try_robot(account, RobotCall::ArmRescue(host.server(), keys))?;
    match &result {
        Err(Fault::Refused(why))
            if host.is_overdue(Awaited::ARMING, host.settings.boot_timeout) =>
        {
            let why = format!("Robot does not arm the rescue system: {why}");
            return Err(give_up(host, &format!("{why}. Check the server in Robot")));
        }
        // The operator pauses calls that keep failing, which must not restart the deadline.
        Err(Fault::Refused(_) | Fault::Unavailable(_) | Fault::Unknown(_)) => {}
        _ => host.stop_waiting(Awaited::ARMING),
    }
    result.map_err(|fault| host.on_fault(account, fault))
}

fn rescue_keys(server: u32, key: KeyPair, permanent: Option<RobotKey>) -> RescueKeys {
    let leftover_prefix = format!("ironherd-temporary-{server}-");
    let suffix: String = key.fingerprint.chars().filter(char::is_ascii_hexdigit).take(8).collect();
    let name = format!("{leftover_prefix}{suffix}");
    let temporary = RobotKey { name, fingerprint: key.fingerprint, key: key.public };
    RescueKeys { temporary, leftover_prefix, permanent }
}

/// Waits until the rescue system answers, and pins its host key.
fn await_login(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow {
    settle_reset(host)?;
    let Some(Access { key, pin, .. }) = access::read(host)? else {
        return Err(try_again(host, "the Secret with its temporary key was deleted"));
    };
    if pin.is_some() {
        update(host, |boot| boot.key_fingerprint = None);
        set_stage(host, BootStage::Reached);
        return Ok(());
    }
    let login = installed::login(&host.object, host.settings.rescue_ssh_port, key.clone());
    let login = login.ok_or_else(|| try_again(host, "the server has no address"))?;

    // Poll the server once more, even if the deadline passed while the operator was down.
    let overdue = host.is_overdue(Awaited::RESCUE_SYSTEM, host.settings.boot_timeout);
    let mut waiting = waiting_for_boot(host, resets(host));
    let symptom = match host.poll_ssh::<Greeting>(SshCall::Greet(login))? {
        Ok(system) if system.in_rescue => {
            let record = host.robot(account, RobotCall::LastRescue(host.server()))?;
            if is_genuine(&system, &record, &key, overdue) {
                host.without_saving(|host| {
                    access::withdraw(host)?;
                    access::pin(host, &key, &system)
                })?;
                // The next step normally finds the pin above. This is for a Secret that lacks it.
                set_stage(host, BootStage::Reached);
                return Err(Halt::StartOver);
            }
            if let Some(why) = host_key::why_incomparable(&record, &system.host_key) {
                return Err(stay_untrusted(host, &why));
            }
            // Poll slowly from here on, since each poll costs a call to Robot.
            waiting = host.retry(reason::BOOTING_RESCUE, waiting.message);
            "the SSH host key is not the one that Robot has recorded".into()
        }
        Ok(_) | Err(RemoteError::Denied) => {
            "another system answers, so it may have booted from its disks while rescue was armed"
                .into()
        }
        Err(_) if let Some(known) = untrusted_because(host) => return Err(known.into()),
        Err(error) => error.to_string(),
    };
    Err(if overdue { try_again(host, &symptom) } else { waiting.into() })
}

/// Acts on the outcome of the reset, in the step that follows it.
fn settle_reset(host: &mut HostDraft<'_>) -> Flow {
    match RESETS.settle(host).map(|(_, delivery)| delivery) {
        None | Some(Delivery::Sent) => Ok(()),
        // The server may have been reset, so it gets its time to boot.
        Some(Delivery::ApiFailed) => Err(Halt::StartOver),
        Some(Delivery::NotSent(fault)) => {
            set_stage(host, BootStage::Arming);
            Err(match fault {
                Fault::Throttled(until) => {
                    let pause = until.duration_since(host.now).max(host.settings.poll_interval);
                    host.deadline(Awaited::QUOTA, pause);
                    Halt::StartOver
                }
                // The calls before the next reset fail in the same way, and report it.
                Fault::Unauthorized(_) => Halt::StartOver,
                Fault::Own(_) => host.operator_error(fault).into(),
                _ => {
                    retry_robot(host, fault, format!("The reset will be retried: {fault}.")).into()
                }
            })
        }
        Some(Delivery::Refused(fault)) => {
            host.restart_wait(Awaited::RESCUE_SYSTEM, host.settings.retry_interval());
            let refusal =
                host.poll(reason::ROBOT_ERROR, format!("Robot refused the reset: {fault}."));
            host.warn(&refusal);
            Err(refusal.into())
        }
    }
}

/// Whether `system` is the server's rescue system and not another system on its address.
fn is_genuine(system: &Greeting, record: &RescueRecord, key: &KeyPair, overdue: bool) -> bool {
    let of_this_boot = record.authorized_keys.contains(&key.fingerprint);
    if record.host_keys.iter().any(|recorded| host_key::matches(recorded, &system.host_key)) {
        true
    } else if of_this_boot {
        // If Robot lists no host key even after the boot, trust the first one seen.
        record.host_keys.is_empty() && (record.booted_at.is_some() || overdue)
    } else {
        record.host_keys.is_empty() && overdue
    }
}

/// Reports a host key that cannot be verified. There is no reset, which would end the same way.
fn stay_untrusted(host: &mut HostDraft<'_>, why: &str) -> Halt {
    let message = format!(
        "Robot {why}. The rescue system is neither trusted nor reset. Please report this, with \
         the output of `kubectl herd doctor -o json`."
    );
    let again = later(host.now, host.settings.boot_timeout);
    host.set_false_and_warn(READY, NotReady::new(reason::HOST_KEY_UNREADABLE, message).until(again))
}

/// What [`stay_untrusted`] has reported, if it still applies. A failed login does not clear it.
fn untrusted_because(host: &HostDraft<'_>) -> Option<NotReady> {
    let ready = host.object.condition(READY).filter(|it| it.reason == reason::HOST_KEY_UNREADABLE);
    Some(NotReady::from(ready?).until(later(host.now, host.settings.boot_timeout)))
}

fn resets(host: &HostDraft<'_>) -> i32 {
    host.status().rescue_boot.as_ref().map_or(0, |boot| boot.resets)
}

fn waiting_for_boot(host: &mut HostDraft<'_>, resets: i32) -> NotReady {
    let deadline = host.deadline(Awaited::RESCUE_SYSTEM, host.settings.boot_timeout);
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

pub(super) fn set_stage(host: &mut HostDraft<'_>, stage: BootStage) -> Progress {
    update(host, |boot| boot.stage = stage);
    host.status_mut().wait = None;
    Progress::Advanced
}

fn update(host: &mut HostDraft<'_>, change: impl FnOnce(&mut RescueBoot)) {
    if let Some(boot) = &mut host.status_mut().rescue_boot {
        change(boot);
    }
}
