//! The lifecycle of a HetznerBareMetalMachine: claim a host, wait for it, give it back.

mod claim;
mod maintenance;
mod node;
mod release;
mod selection;
pub(crate) mod selector;
mod server;
mod shortage;

use ironherd_api::capi::Machine;
use ironherd_api::cluster::Initialization;
use ironherd_api::conditions::{HOST_ASSOCIATED, READY, REPLACEMENT_REQUESTED, reason};
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::machine::HetznerBareMetalMachine;
use jiff::Timestamp;

use crate::binding::provider_id;
use crate::draft::Draft;
use crate::flow::{Flow, Halt, Stall, catch};
use crate::kind::Kind;
use crate::marks::Mark;
use crate::observed::{WorkloadCluster, is_deleting, name};
use crate::server_state::ServerState;
use crate::standing::{in_maintenance, state};
use crate::{Observed, Settings, Step, identity, infra_machine};

type MachineDraft<'a> = Draft<'a, HetznerBareMetalMachine>;

/// Decides what happens next to a machine.
///
/// `seen` must hold its owner and that one's remediation, the clusters of its namespace, and the
/// hosts that it has claimed.
/// While it has none, also the hosts, machines and Machines of its namespace, and the hosts and
/// machines of other namespaces that have the same servers. While its host is in maintenance or has
/// failed, also the hosts, machines, Machines and remediations of its namespace.
pub fn step(
    machine: &HetznerBareMetalMachine,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalMachine> {
    Draft::new(machine, seen, settings, now).run(seen.cluster_name_of(machine), |draft| {
        if is_deleting(machine) {
            release::release(draft)
        } else if provider_id(machine).is_some() {
            stay_provisioned(draft)
        } else if let Some(id) = draft.provider_id_on_owner() {
            draft.object.spec.provider_id = Some(id.into());
            Err(Halt::Again)
        } else {
            provision(draft)
        }
    })
}

fn provision(machine: &mut MachineDraft<'_>) -> Flow {
    let (owner, cluster) = surroundings(machine)?;
    infra_machine::await_bootstrap(owner, cluster)?;

    let host = match catch(hold_host(machine, cluster))? {
        Ok(host) => host,
        Err(why) => return await_host(machine, owner, why),
    };
    let template = selection::template_of(machine.before, cluster, machine.seen);
    if state(host) == Some(ProvisioningState::Provisioned) {
        machine.note_success(&template)?;
        machine.object.spec.provider_id = Some(identity::provider_id(cluster, host.spec.server_id));
        return Err(Halt::Again);
    }
    let mut notice = None;
    match host.status.as_ref().and_then(|status| status.failure.as_ref()) {
        _ if in_maintenance(host) => machine.mark(owner, Mark::Replace)?,
        Some(failure) => {
            notice = machine.handle_failure(owner, &template, failure, Some(name(host)))?
        }
        // A host that has lost its status has yet to recall a failure.
        None if state(host).is_none() => {}
        None => machine.mark(owner, Mark::None)?,
    }
    server::follow_provisioning(machine, cluster, host)?;
    Err(progress_of(host).with_notice(notice).into())
}

/// A successor would wait for the same hosts, so the health check is told to skip the Machine.
fn await_host(machine: &mut MachineDraft<'_>, owner: &Machine, why: Stall) -> Flow {
    let mark = match &*why.reason {
        reason::CLAIMING | reason::HOST_NOT_FOUND | reason::KUBERNETES_ERROR => None,
        reason::INVALID_SPEC => Some(Mark::None),
        _ => Some(Mark::Skip),
    };
    if let Some(mark) = mark {
        let _ = machine.tolerate(|machine| machine.mark(owner, mark))?;
    }
    Err(why.into())
}

/// The provider ID proves the install. Nothing that is missing or lost takes the readiness away,
/// since the node runs without us. Only the state of its server does.
fn stay_provisioned(machine: &mut MachineDraft<'_>) -> Flow {
    let status = machine.before.status.as_ref();
    if status.is_none_or(|status| status.initialization.is_none()) {
        machine.show_server(ServerState::Running);
    }
    let mut host = None;
    if let Ok((owner, cluster)) = surroundings(machine) {
        machine.note_healing(owner);
        machine.clear_stale_verdict(owner)?;
        host = machine.tolerate(|machine| hold_host(machine, cluster))?.ok();
        if let Some(host) = host {
            let mark = if in_maintenance(host) {
                maintenance::take_turn(machine, owner)
            } else {
                machine.unset(REPLACEMENT_REQUESTED);
                machine.mark_while_running(owner)
            };
            let _ = machine.tolerate(|machine| machine.mark(owner, mark))?;
            server::follow_node(machine, owner, cluster, host)?;
            node::check_match(machine, owner, host)?;
        }
    }
    report_provisioned(machine, host);
    machine.require_server()
}

fn surroundings<'a>(
    machine: &mut MachineDraft<'a>,
) -> Result<(&'a Machine, WorkloadCluster<'a>), Stall> {
    let owner = machine.owner()?;
    machine.add_finalizer();
    Ok((owner, machine.cluster()?))
}

fn hold_host<'a>(
    machine: &mut MachineDraft<'a>,
    cluster: WorkloadCluster<'a>,
) -> Flow<&'a HetznerBareMetalHost> {
    match catch(claim::bind(machine, cluster))? {
        Ok(host) => {
            machine.set_true(HOST_ASSOCIATED);
            Ok(host)
        }
        Err(passing)
            if passing.until.is_some()
                && ![reason::NO_HOST_AVAILABLE, reason::INSTALL_BACK_OFF]
                    .contains(&&*passing.reason) =>
        {
            machine.set_false(HOST_ASSOCIATED, &passing);
            Err(passing.into())
        }
        Err(lasting) => Err(machine.complain(HOST_ASSOCIATED, lasting)),
    }
}

fn report_provisioned(machine: &mut MachineDraft<'_>, host: Option<&HetznerBareMetalHost>) {
    let status = machine.object.status.get_or_insert_default();
    status.initialization = Some(Initialization::PROVISIONED);
    // Certificates name the addresses, so they stay as they were first published.
    if let Some(host) = host.and_then(|host| host.status.as_ref())
        && (host.hardware_details.is_some() || host.ipv4.is_some())
        && status.addresses.is_empty()
    {
        status.addresses = identity::addresses(machine.before, host);
    }
}

/// The details of the short stages stay with the host, since each change of them is a write.
fn progress_of(host: &HetznerBareMetalHost) -> Stall {
    let ready = host.condition(READY).filter(|ready| ready.status != "True");
    let (reason, name) = (ready.map_or(reason::PREPARING, |ready| &ready.reason), name(host));
    let is_at_work = [reason::PREPARING, reason::BOOTING_SYSTEM].contains(&reason);
    let message = match ready.filter(|_| !is_at_work) {
        Some(ready) => format!("Host {name:?}: {}", ready.message),
        None => format!("Host {name:?} is at work, and its conditions say how far it has come."),
    };
    Stall::new(reason.to_owned(), message)
}
