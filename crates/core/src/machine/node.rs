//! Reports a Node whose provider ID has the other format. Cluster API silently never matches it.

use super::MachineDraft;
use crate::prelude::*;
use crate::rules::hosts::holders::provider_id;
use crate::rules::hosts::provisioned_at;
use crate::rules::identity::server_in;
use crate::rules::nodes;

/// Sets `NodeMatched`. It lists the Nodes only after Cluster API has waited for one for a while.
pub(super) fn check_match(
    machine: &mut MachineDraft<'_>,
    owner: &Machine,
    host: &HetznerBareMetalHost,
) -> Flow {
    let is_awaited = owner.status.as_ref().is_some_and(|status| status.node_ref.is_none())
        && machine_condition(owner, NODE_READY).is_some_and(|it| it.reason == "InspectionFailed");
    let due = provisioned_at(host).map(|time| later(time, machine.settings.settling_time));
    let Some(ours) = provider_id(machine.before).filter(|_| is_awaited) else {
        machine.unset(NODE_MATCHED);
        return Ok(());
    };
    if due.is_none_or(|due| machine.now < due) {
        return Ok(());
    }
    let Ok(nodes) = catch(nodes::read(machine, owner, WorkloadCall::ListNodes))? else {
        return Ok(());
    };
    let mut ids = nodes.iter().filter_map(|node| Some((&node.name, node.provider_id.as_deref()?)));
    match ids.find(|(_, id)| *id != ours && server_in(id) == Some(host.spec.server_id)) {
        Some((node, theirs)) => {
            let message = format!(
                "Node {node:?} has the provider ID {theirs}, but the machine has {ours}. Make the \
                 cloud controller and the HetznerCluster's annotation agree, and replace the \
                 Machine."
            );
            let mismatch = NotReady::new(reason::PROVIDER_ID_MISMATCH, message);
            machine.set_false_and_warn(NODE_MATCHED, mismatch);
        }
        None => machine.unset(NODE_MATCHED),
    }
    Ok(())
}
