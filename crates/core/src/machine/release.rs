//! Deleting a machine.

use ironherd_api::host::BootStage;
use ironherd_api::host::phase::{Phase, Release};

use super::MachineDraft;
use super::claim::{confirm_not_held, unclaim};
use crate::prelude::*;
use crate::rules::hosts::holders::{Binding, claimed_hosts};
use crate::rules::hosts::in_maintenance;
use crate::rules::server_state::shows;

const LONGEST_EXTENSION: SignedDuration = SignedDuration::from_hours(1);

/// Waits, up to a deadline, until the host is in the rescue system and the old kubelet cannot
/// rejoin. A host that is unclaimed earlier still boots the rescue system before it is free.
pub(super) fn release(machine: &mut MachineDraft<'_>) -> Flow<Progress> {
    // Robot cannot reset a server that it does not know.
    let can_reach_rescue = !shows(machine, reason::INSTANCE_NOT_FOUND);
    for host in claimed_hosts(machine.before, machine.seen) {
        if let Some(deadline) = deadline(machine, host).filter(|deadline| machine.now < *deadline)
            && Binding::of(machine.before, host) != Binding::None
            && is_worth_waiting_for(host, can_reach_rescue)
        {
            let message = format!(
                "Waiting until {deadline} at the latest for host {:?} to reach the rescue system.",
                name(host)
            );
            return wait_until(deadline, reason::DELETING, message);
        }
        unclaim(machine, host)?;
    }
    confirm_not_held(machine)?;
    Ok(Progress::Finalized)
}

/// How long the deletion waits for the host. It is extended if an operator error has delayed the
/// node's clean shutdown, since a host without its machine can only reset the server.
fn deadline(machine: &MachineDraft<'_>, host: &HetznerBareMetalHost) -> Option<Timestamp> {
    let usual = machine.deletion_deadline()?;
    let shutdown = [reason::OPERATOR_ERROR, reason::DEPROVISIONING, reason::BOOTING_RESCUE];
    let boot = host.status().rescue_boot.as_ref();
    let is_shutting_down = host.status().installation.is_some()
        && boot.is_none_or(|boot| boot.stage == BootStage::Arming)
        && host.condition(READY).is_some_and(|ready| shutdown.contains(&&*ready.reason))
        && !host.is_true(PAUSED);
    let is_late = usual <= machine.now && is_shutting_down;
    Some(if is_late { later(usual, LONGEST_EXTENSION) } else { usual })
}

fn is_worth_waiting_for(host: &HetznerBareMetalHost, can_reach_rescue: bool) -> bool {
    match Phase::of(host) {
        Phase::Available
        | Phase::Invalid(_)
        | Phase::Cleaning(_)
        | Phase::Retired
        | Phase::Deprovisioning(Release::Failed(_)) => false,
        Phase::Deprovisioning(Release::BootingRescue(_)) => {
            can_reach_rescue && !in_maintenance(host)
        }
        Phase::New(_)
        | Phase::Inspecting { .. }
        | Phase::Provisioning(_)
        | Phase::Provisioned
        | Phase::Deprovisioning(Release::ResettingNode)
        | Phase::Unknown => true,
    }
}
