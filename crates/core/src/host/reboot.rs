//! Booting the installed system: over SSH first, then through the resets that the server offers.

use ironherd_api::conditions::reason;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;
use ironherd_api::remote::{Greeting, RemoteError};

use super::claim::Claim;
use super::draft::HostDraft;
use super::node::{self, Kubelet, Search};
use super::wait::Awaited;
use super::{association, guards, server_name};
use crate::effect::{Effect, Fault, ResetOptions, RobotCall, SshCall};
use crate::flow::{Flow, Halt, catch};
use crate::installed;
use crate::observed::annotation;
use crate::standing::in_maintenance;

/// The gentlest that the server offers, then the firmest.
const MAX_RESETS: i32 = 2;

/// Serves the annotation on a provisioned host.
pub(super) fn on_request(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    if annotation(host.before, key::REBOOT).is_none() {
        return end(host);
    } else if in_maintenance(host.before) {
        return Ok(());
    }
    guards::is_sole_host(host)?;
    server_name::recall(host, machine);
    note_unsent_reset(host)?;
    host.check_command_was_sent(|host| host.status().reboot = None)?;

    let system = installed::system(host, machine, &host.object)?;
    let is_sent = host.status().reboot.is_some();
    let greeting = system.clone().map(SshCall::Identify).map(|question| match is_sent {
        true => host.look::<Greeting>(question),
        false => host.ssh_insisting(question),
    });
    let greeting = greeting.transpose()?;
    match (host.status().reboot.clone(), system.zip(greeting)) {
        (None, Some((system, Ok(Greeting { boot_id, .. })))) => {
            host.status().reboot.get_or_insert_default().boot_id = Some(boot_id.clone());
            host.note(reason::REBOOTED, "Rebooting the server over SSH, as the annotation asks.");
            return Err(Effect::Ssh(SshCall::RebootSystem(system, boot_id)).into());
        }
        (None, _) => {}
        (Some(sent), Some((_, Ok(system)))) if sent.boot_id.as_ref() != Some(&system.boot_id) => {
            return end(host);
        }
        // Without a way in, a reset that was sent is all that can be known.
        (Some(sent), None | Some((_, Err(RemoteError::Denied)))) if sent.resets > 0 => {
            return end(host);
        }
        (Some(_), _) if !is_overdue(host) => {
            return Err(host
                .poll(reason::BOOTING_SYSTEM, "Waiting for the server to be back.")
                .into());
        }
        // SSH is not the only sign of life: a firewall may have closed its port.
        (Some(_), Some((_, Err(_))))
            if node::kubelet(host, machine, Search::Everywhere)? != Kubelet::Silent =>
        {
            return end(host);
        }
        (Some(_), _) => {}
    }
    escalate(host, "the annotation asks for a reboot, and SSH has not brought one")?;
    let message = "The server has not come back from the reboot that the annotation asked for.";
    host.warn(&host.poll(reason::REBOOT_FAILED, message));
    end(host)
}

/// A boot answers any request for one.
pub(super) fn end(host: &mut HostDraft<'_>) -> Flow {
    host.drop_annotation(key::REBOOT);
    host.status().reboot = None;
    host.stop_waiting(Awaited::Reboot);
    Ok(())
}

/// Whether the latest try has had its time.
pub(super) fn is_overdue(host: &mut HostDraft<'_>) -> bool {
    host.is_overdue(Awaited::Reboot, host.settings.boot_timeout)
}

/// Sends the next reset, once its intent is stored. It returns only if none is left. `why`
/// completes "because".
pub(super) fn escalate(host: &mut HostDraft<'_>, why: &str) -> Flow {
    let resets = host.status().reboot.as_ref().map_or(0, |reboot| reboot.resets);
    if resets >= MAX_RESETS {
        return Ok(());
    }
    let (account, server) = (association::account(host)?, host.server());
    match catch(association::locate(host, &account))? {
        Ok(listed) => server_name::check(host, &listed)?,
        // The cloud controller may have spent the list's quota, and this reset erases nothing.
        Err(throttled) if throttled.reason == reason::WAITING_FOR_QUOTA => {}
        Err(obstacle) => return Err(obstacle.into()),
    }
    let options = match host.ask::<ResetOptions>(account.effect(RobotCall::ResetOptions(server)))? {
        Ok(options) => options,
        Err(Fault::NotOffered(_)) => return Ok(()),
        Err(fault) => return Err(host.on_fault(&account, fault)),
    };
    let Some(reset) = options.for_try(resets) else { return Ok(()) };
    host.robot::<()>(&account, RobotCall::ReserveReset(server, Claim::urgency(host)))?;

    host.status().reboot.get_or_insert_default().resets += 1;
    host.status().wait = None;
    host.deadline(Awaited::Reboot, host.settings.boot_timeout);
    host.note(reason::SERVER_RESET, format!("Resetting the server ({reset:?}), because {why}."));
    Err(account.effect(RobotCall::Reset(server, reset)).into())
}

/// Gives a try back, in the step that follows a reset which never left.
pub(super) fn note_unsent_reset(host: &mut HostDraft<'_>) -> Flow {
    match host.outcome_of_reset() {
        None => return Ok(()),
        Some(Err(fault)) if fault.was_not_sent() => {
            host.status().reboot.get_or_insert_default().resets -= 1;
            host.status().wait = None;
            host.deadline(Awaited::Reboot, host.settings.patience());
        }
        Some(_) => {}
    }
    // What was seen before the reset says nothing of the boot after it.
    Err(Halt::Again)
}
