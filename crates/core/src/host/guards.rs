//! When a server must be left alone. Each guard is asked again before every reset.

use ironherd_api::conditions::reason;
use ironherd_api::names::annotation as key;

use super::{HostDraft, association};
use crate::binding::{consumer, is_leaving, names, runs_on, senior_twin};
use crate::flow::{Flow, stall};
use crate::observed::{annotation, name, namespace};
use crate::record;
use crate::standing::in_maintenance;

/// One server has one host object that acts on it.
pub(super) fn is_sole_host(host: &HostDraft<'_>) -> Flow {
    let Some(twin) = senior_twin(host.before, host.seen) else { return Ok(()) };
    let message = format!(
        "Host {}/{} has the same serverID and takes precedence. Delete one of the two.",
        namespace(twin),
        name(twin)
    );
    stall(reason::DUPLICATE_SERVER_ID, message)
}

/// What holds for every reboot and every install.
pub(super) fn may_disturb(host: &HostDraft<'_>) -> Flow {
    is_sole_host(host)?;
    let in_service = host
        .seen
        .machines
        .iter()
        .find(|machine| runs_on(machine, host.before) && !is_leaving(machine));
    if let Some(machine) = in_service {
        return in_use(machine.as_ref());
    }
    if in_maintenance(host.before) {
        let message = "The server is not rebooted or installed until spec.maintenanceMode is off.";
        return stall(reason::IN_MAINTENANCE, message);
    }
    Ok(record::require_room(host.before)?)
}

/// A claim that was stripped from the host is no release while a machine still names it.
pub(super) fn may_release(host: &HostDraft<'_>) -> Flow {
    let holds_on = if consumer(host.before).is_some() { runs_on } else { names };
    let mut staying = host.seen.machines.iter().filter(|machine| !is_leaving(machine));
    staying
        .find(|machine| holds_on(machine, host.before))
        .map_or(Ok(()), |machine| in_use(&**machine))
}

/// What holds for an inspection, as far as the management cluster knows.
pub(super) fn may_inspect(host: &HostDraft<'_>) -> Flow {
    may_disturb(host)?;
    if let Some(machine) = host.seen.machines.iter().find(|machine| names(machine, host.before)) {
        return in_use(machine.as_ref());
    }
    let asked = is_inspection_requested(host) || association::wanted_cluster(host).is_some();
    if host.settings.inspect_only_annotated && !asked {
        let message = format!(
            "The operator runs with --inspect=annotated. To have the server rebooted and inspected: {}",
            inspect_command(host)
        );
        return stall(reason::WAITING_FOR_ANNOTATION, message);
    }
    Ok(())
}

/// Like the other annotations that are orders, it counts whatever its value.
pub(super) fn is_inspection_requested(host: &HostDraft<'_>) -> bool {
    annotation(&host.object, key::INSPECT).is_some()
}

pub(super) fn inspect_command(host: &HostDraft<'_>) -> String {
    let host = host.before;
    format!("kubectl -n {} annotate hbmh {} {}=", namespace(host), name(host), key::INSPECT)
}

fn in_use(machine: &impl kube::Resource) -> Flow {
    let message = format!(
        "Machine {}/{} names this host or its server, so the server is not rebooted.",
        namespace(machine),
        name(machine)
    );
    stall(reason::IN_USE, message)
}
