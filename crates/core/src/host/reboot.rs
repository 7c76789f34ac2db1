//! Rebooting the installed system: over SSH first, then with the resets that the server offers.

use ironherd_api::host::Reboot;

use super::node::{self, Kubelet, Search};
use super::wait::Awaited;
use super::{HostDraft, association, guards, server_name};
use crate::prelude::*;
use crate::rules::hosts::{in_maintenance, installed};
use crate::rules::restart::{self, Delivery, Restarts};

/// The gentlest reset that the server offers, then the hardest.
const MAX_RESETS: i32 = 2;

/// A machine may be running here, so a reset counts even if Robot has answered with an error.
const RESETS: Restarts<HetznerBareMetalHost> = Restarts {
    count: |host| Some(&mut host.status_mut().reboot.get_or_insert_default().resets),
    counts_ssh: false,
    refunds_api_failure: false,
};

/// Reboots a provisioned host if its annotation asks for that. It is `Ready` once that is over.
pub(super) fn on_request(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
) -> Flow<Progress> {
    if !has_annotation(host.before, key::REBOOT) {
        return Ok(clear(host));
    } else if in_maintenance(host.before) {
        return Ok(Progress::Ready);
    }
    guards::require_sole_host(host)?;
    server_name::restore(host, machine);
    if let Some(progress) = settle_reset(host) {
        return Ok(progress);
    } else if let Some(why) = restart::unsent_ssh_reboot(host) {
        host.status_mut().reboot = None;
        return Err(why.into());
    }

    let system = installed::system(host, machine, &host.object)?;
    if let Some(sent) = host.status().reboot.clone() {
        if is_back(host, machine, &sent, system)? {
            return Ok(clear(host));
        }
    } else if let Some(system) = system
        && let Some(boot) = restart::current_boot(host, &system)?
    {
        host.status_mut().reboot.get_or_insert_default().boot_id = Some(boot.clone());
        host.event(reason::REBOOTED, "Rebooting the server over SSH, as the annotation asks.");
        return RESETS.send(host, Effect::Ssh(SshCall::RebootSystem(system, boot)));
    }
    let why = "the annotation asks for a reboot, and a reboot over SSH has not worked";
    if let Some(progress) = reset(host, why)? {
        return Ok(progress);
    }
    let message = "The server has not come back from the reboot that the annotation asked for.";
    host.warn(&NotReady::new(reason::REBOOT_FAILED, message));
    Ok(clear(host))
}

/// Whether the server has come back from a reboot. Until the deadline, it waits for that.
fn is_back(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    sent: &Reboot,
    system: Option<Pinned>,
) -> Flow<bool> {
    match system.map(|it| host.poll_ssh::<Greeting>(SshCall::Identify(it))).transpose()? {
        Some(Ok(system)) if sent.boot_id.as_ref() != Some(&system.boot_id) => Ok(true),
        // Without a login, all that can be known is that a reset was sent.
        None | Some(Err(RemoteError::Denied)) if sent.resets > 0 => Ok(true),
        _ if !is_overdue(host) => {
            Err(host.poll(reason::BOOTING_SYSTEM, "Waiting for the server to be back.").into())
        }
        // A firewall may have closed the SSH port, so the Node counts as a sign of life too.
        Some(Err(_)) => Ok(node::kubelet(host, machine, Search::Everywhere)? != Kubelet::Silent),
        None | Some(Ok(_)) => Ok(false),
    }
}

/// Clears a reboot that is under way or requested. Any boot of the server satisfies a request.
pub(super) fn clear(host: &mut HostDraft<'_>) -> Progress {
    remove_annotation(&mut host.object, key::REBOOT);
    host.status_mut().reboot = None;
    host.stop_waiting(Awaited::REBOOT);
    Progress::Ready
}

/// Whether the latest reboot or reset has passed its deadline.
pub(super) fn is_overdue(host: &mut HostDraft<'_>) -> bool {
    host.is_overdue(Awaited::REBOOT, host.settings.boot_timeout)
}

/// Sends the next reset, or returns `None` if none is left. `why` completes "because".
pub(super) fn reset(host: &mut HostDraft<'_>, why: &str) -> Flow<Option<Progress>> {
    let resets = host.status().reboot.as_ref().map_or(0, |reboot| reboot.resets);
    if resets >= MAX_RESETS {
        return Ok(None);
    }
    let (account, server) = (association::account(host)?, host.server());
    match catch(association::locate(host, &account))? {
        Ok(listed) => server_name::check(host, &listed)?,
        // The cloud controller may have spent the list's quota, and this reset erases nothing.
        Err(throttled) if throttled.reason == reason::WAITING_FOR_QUOTA => {}
        Err(why) => return Err(why.into()),
    }
    let options = restart::reset_options(host, &account, server)?
        .map_err(|fault| host.on_fault(&account, fault))?;
    let Some(reset) = options.for_try(resets) else { return Ok(None) };
    host.robot::<()>(&account, RobotCall::ReserveReset(server, host.urgency()))?;

    host.restart_wait(Awaited::REBOOT, host.settings.boot_timeout);
    host.event(reason::SERVER_RESET, format!("Resetting the server ({reset:?}), because {why}."));
    RESETS.send(host, account.effect(RobotCall::Reset(server, reset))).map(Some)
}

/// Ends the stage after a reset, because what was read before it says nothing about the new boot.
pub(super) fn settle_reset(host: &mut HostDraft<'_>) -> Option<Progress> {
    if let (_, Delivery::NotSent(_)) = RESETS.settle(host)? {
        host.restart_wait(Awaited::REBOOT, host.settings.retry_interval());
    }
    Some(Progress::Advanced)
}
