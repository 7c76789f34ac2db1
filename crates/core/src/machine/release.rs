//! Deleting a machine.

use ironherd_api::conditions::{PAUSED, READY, reason};
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use jiff::{SignedDuration, Timestamp};

use super::MachineDraft;
use super::claim::{claimed_hosts, confirm_not_held, unclaim};
use crate::binding::names;
use crate::draft::later;
use crate::flow::{Flow, Stall};
use crate::kind::Kind;
use crate::observed::name;
use crate::standing::{in_maintenance, state};

const LONGEST_EXTENSION: SignedDuration = SignedDuration::from_hours(1);

/// Waits until the old kubelet cannot rejoin, but only until a deadline. A host that is let go
/// earlier knows by itself that it must reach the rescue system before it is free.
pub(super) fn release(machine: &mut MachineDraft<'_>) -> Flow {
    // Robot cannot reset a server that it does not know.
    let can_reach_rescue = machine.shows(reason::INSTANCE_NOT_FOUND).is_none();
    for host in claimed_hosts(machine) {
        if let Some(deadline) = deadline(machine, host).filter(|deadline| machine.now < *deadline)
            && names(machine.before, host)
            && is_worth_waiting_for(host, can_reach_rescue)
        {
            let message = format!(
                "Waiting until {deadline} at the latest for host {:?} to reach the rescue system.",
                name(host)
            );
            return Err(Stall::new(reason::DELETING, message).until(deadline).into());
        }
        unclaim(machine, host)?;
    }
    confirm_not_held(machine)?;
    machine.let_go()
}

/// Without its machine, a host cannot shut the node down, and resets it. A fault of the operator's
/// must not bring that about, so the machine waits longer, and then also for the shutdown.
fn deadline(machine: &MachineDraft<'_>, host: &HetznerBareMetalHost) -> Option<Timestamp> {
    let usual = machine.deletion_deadline()?;
    let shutdown = [reason::OPERATOR_ERROR, reason::DEPROVISIONING, reason::BOOTING_RESCUE];
    let is_shutting_down = host.status.as_ref().is_some_and(|it| it.installation.is_some())
        && host.condition(READY).is_some_and(|ready| shutdown.contains(&&*ready.reason))
        && host.condition(PAUSED).is_none_or(|paused| paused.status != "True");
    let is_late = usual <= machine.now && is_shutting_down;
    Some(if is_late { later(usual, LONGEST_EXTENSION) } else { usual })
}

fn is_worth_waiting_for(host: &HetznerBareMetalHost, can_reach_rescue: bool) -> bool {
    match (state(host), &host.status) {
        (
            Some(
                ProvisioningState::Available
                | ProvisioningState::Invalid
                | ProvisioningState::Retired,
            ),
            _,
        ) => false,
        (Some(ProvisioningState::Deprovisioning), Some(status)) => {
            let resetting_node = status.installation.as_ref().is_some_and(|it| !it.node_is_reset);
            resetting_node
                || can_reach_rescue && !(in_maintenance(host) || status.failure.is_some())
        }
        _ => true,
    }
}
