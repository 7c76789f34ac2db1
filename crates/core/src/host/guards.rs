//! Guards: checks that end the step if a server must be left alone. They run before every reset.

use super::{HostDraft, association};
use crate::prelude::*;
use crate::rules::hosts::duplicates::preferred_duplicate;
use crate::rules::hosts::holders::{Binding, Claim};
use crate::rules::hosts::{in_maintenance, record};

/// Ends the step if another host object with the same `serverID` takes precedence.
pub(super) fn require_sole_host(host: &HostDraft<'_>) -> Flow {
    let Some(other) = preferred_duplicate(host.before, host.seen) else { return Ok(()) };
    let other = full_name(other);
    let message =
        format!("Host {other} has the same serverID and takes precedence. Delete one of the two.");
    not_ready(reason::DUPLICATE_SERVER_ID, message)
}

/// Ends the step unless the server may be rebooted or installed.
pub(super) fn require_may_reboot(host: &HostDraft<'_>) -> Flow {
    require_sole_host(host)?;
    if let Some(machine) = host.holders().staying(Binding::Running) {
        return in_use(machine);
    } else if in_maintenance(host.before) {
        let message = "The server is not rebooted or installed until spec.maintenanceMode is off.";
        return not_ready(reason::IN_MAINTENANCE, message);
    }
    Ok(record::require_room(host.before)?)
}

/// Ends the step if a machine still uses the host, even one whose `consumerRef` was removed.
pub(super) fn require_unused(host: &HostDraft<'_>) -> Flow {
    let holders = host.holders();
    let at_least = if holders.claim == Claim::None { Binding::Chosen } else { Binding::Running };
    holders.staying(at_least).map_or(Ok(()), in_use)
}

/// Ends the step unless the server may be inspected. It does not call Robot.
pub(super) fn require_may_inspect(host: &HostDraft<'_>) -> Flow {
    require_may_reboot(host)?;
    if let Some(machine) = host.holders().bound(Binding::Chosen).next() {
        return in_use(machine);
    }
    let asked = is_inspection_requested(host) || association::wanted_cluster(host).is_some();
    if host.settings.inspect_only_annotated && !asked {
        let message = format!(
            "The operator runs with --inspect=annotated. To have the server rebooted and \
             inspected: {}",
            inspect_command(host)
        );
        return not_ready(reason::WAITING_FOR_ANNOTATION, message);
    }
    Ok(())
}

/// Whether the host has the annotation that requests an inspection, with any value.
pub(super) fn is_inspection_requested(host: &HostDraft<'_>) -> bool {
    has_annotation(&host.object, key::INSPECT)
}

pub(super) fn inspect_command(host: &HostDraft<'_>) -> String {
    let host = host.before;
    format!("kubectl -n {} annotate hbmh {} {}=", namespace(host), name(host), key::INSPECT)
}

fn in_use(machine: &impl kube::Resource) -> Flow {
    let machine = full_name(machine);
    let message =
        format!("Machine {machine} names this host or its server, so the server is not rebooted.");
    not_ready(reason::IN_USE, message)
}
