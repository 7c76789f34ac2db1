//! The lifecycle of a HetznerBareMetalMachine: claim a host, wait for it, give it back.

mod claim;
mod maintenance;
mod node;
mod placement;
mod release;
mod reuse;
mod selection;
mod server;
mod shortage;
mod template;

use std::net::IpAddr;

use ironherd_api::cluster::Initialization;
use ironherd_api::host::HetznerBareMetalHostStatus;
use ironherd_api::host::phase::Phase;
use ironherd_api::machine::Address;

pub use self::template::step as template_step;
use crate::prelude::*;
use crate::rules::health_check::marks::{self, Mark};
use crate::rules::health_check::{back_off, remediation_record, stale};
use crate::rules::hosts::holders::provider_id;
use crate::rules::hosts::{in_maintenance, installed};
use crate::rules::server_state::{ServerState, require_server, show_server};
use crate::rules::{identity, infra_machine, install};

type MachineDraft<'a> = Draft<'a, HetznerBareMetalMachine>;

/// Decides what happens next to a machine.
///
/// `seen` must hold its Machine and that Machine's remediation, the clusters of its namespace, and
/// the hosts that it has claimed. While it has none, also the hosts, machines, Machines and
/// MachineDeployments of its namespace, and the hosts and machines of other namespaces that have
/// the same servers. While its host is in maintenance or has failed, also the hosts, machines,
/// Machines and remediations of its namespace.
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
        } else if let Some(id) = infra_machine::provider_id_on_owner(draft) {
            draft.object.spec.provider_id = Some(id.into());
            Ok(Progress::Advanced)
        } else {
            provision(draft)
        }
    })
}

fn provision(machine: &mut MachineDraft<'_>) -> Flow<Progress> {
    let (owner, cluster) = owner_and_cluster(machine)?;
    infra_machine::await_bootstrap(owner, cluster)?;

    let host = match catch(hold_host(machine, cluster))? {
        Ok(host) => host,
        Err(why) => return await_host(machine, owner, why),
    };
    let template = selection::template_of(machine.before, cluster, machine.seen);
    let phase = Phase::of(host);
    if phase == Phase::Provisioned {
        back_off::note_success(machine, &template)?;
        machine.object.spec.provider_id = Some(identity::provider_id(cluster, host.spec.server_id));
        return Ok(Progress::Advanced);
    }
    let mut notice = None;
    match phase.failure() {
        _ if in_maintenance(host) => marks::set(machine, owner, Mark::Replace)?,
        Some(failure) => {
            notice = back_off::handle_failure(machine, owner, &template, failure, Some(name(host)))?
        }
        // The host may have lost a failure together with its status, so the mark stays.
        None if matches!(phase, Phase::New(_)) => {}
        None => marks::set(machine, owner, Mark::None)?,
    }
    server::show_while_provisioning(machine, cluster, host)?;
    Err(progress_of(host).with_notice(notice).into())
}

/// Waits for a host. The health check skips the Machine, since a replacement would wait as well.
fn await_host(machine: &mut MachineDraft<'_>, owner: &Machine, why: NotReady) -> Flow<Progress> {
    match &*why.reason {
        reason::CLAIMING | reason::HOST_NOT_FOUND | reason::KUBERNETES_ERROR => {}
        reason::INVALID_SPEC => marks::try_set(machine, owner, Mark::None)?,
        _ => marks::try_set(machine, owner, Mark::Skip)?,
    }
    Err(why.into())
}

/// Maintains a machine that has a provider ID. Only the state of its server makes it unready: the
/// Node keeps running even if other objects are missing.
fn stay_provisioned(machine: &mut MachineDraft<'_>) -> Flow<Progress> {
    if machine.status().initialization.is_none() {
        show_server(machine, ServerState::Running);
    }
    let mut host = None;
    if let Ok((owner, cluster)) = owner_and_cluster(machine) {
        remediation_record::track_cooldown(machine, owner);
        stale::clear_if_stale(machine, owner)?;
        host = machine.best_effort(|machine| hold_host(machine, cluster))?.ok();
        if let Some(host) = host {
            let mark = if in_maintenance(host) {
                maintenance::take_turn(machine, owner)
            } else {
                machine.unset(REPLACEMENT_REQUESTED);
                machine.stop_timer(Timer::PoolHealthy);
                marks::while_running(machine, owner)
            };
            marks::try_set(machine, owner, mark)?;
            server::show_while_running(machine, owner, cluster, host)?;
            node::check_match(machine, owner, host)?;
        }
    }
    report_provisioned(machine, host);
    require_server(machine).map(|()| Progress::Ready)
}

fn owner_and_cluster<'a>(
    machine: &mut MachineDraft<'a>,
) -> Result<(&'a Machine, WorkloadCluster<'a>), NotReady> {
    let owner = infra_machine::owner(machine)?;
    machine.add_finalizer();
    Ok((owner, infra_machine::cluster(machine)?))
}

fn hold_host<'a>(
    machine: &mut MachineDraft<'a>,
    cluster: WorkloadCluster<'a>,
) -> Flow<&'a HetznerBareMetalHost> {
    let host = catch(claim::bind(machine, cluster))?;
    match &host {
        Ok(_) => machine.set_true(HOST_ASSOCIATED),
        Err(why) if why.class() == Class::NeedsAction => {
            machine.set_false_and_warn(HOST_ASSOCIATED, why.clone());
        }
        Err(why) => machine.set_false(HOST_ASSOCIATED, why),
    }
    Ok(host?)
}

fn report_provisioned(machine: &mut MachineDraft<'_>, host: Option<&HetznerBareMetalHost>) {
    machine.status_mut().initialization = Some(Initialization::PROVISIONED);
    // A copy that survives a move, in case the host loses its record.
    let held = host.and_then(|host| host.restored_status().private_address.as_ref()?.address);
    if let Some(address) = held.filter(|_| !has_annotation(&machine.object, key::PRIVATE_ADDRESS)) {
        set_annotation(&mut machine.object, key::PRIVATE_ADDRESS, address);
    }
    // Set the addresses only once, because certificates contain them.
    if let Some(host) = host.map(Kind::status)
        && (host.hardware_details.is_some() || host.ipv4.is_some())
        && machine.status().addresses.is_empty()
    {
        machine.status_mut().addresses = addresses(&machine.object, host);
    }
}

/// The machine's addresses and names, as CAPH reports them.
fn addresses(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHostStatus) -> Vec<Address> {
    let nics = host.hardware_details.iter().flat_map(|hardware| &hardware.nics);
    let mut ips: Vec<IpAddr> = nics.filter_map(|nic| nic.ip.parse().ok()).collect();
    if ips.is_empty() {
        ips.extend(installed::main_address(host));
    }
    let by_ip = ips.into_iter().map(|ip| {
        let private = match ip {
            IpAddr::V4(ip) => ip.is_private(),
            IpAddr::V6(ip) => ip.is_unique_local(),
        };
        Address::new(if private { "InternalIP" } else { "ExternalIP" }, ip.to_string())
    });
    let by_name = ["Hostname", "InternalDNS"].map(|type_| Address::new(type_, name(machine)));
    let on_vswitch =
        annotation(machine, key::PRIVATE_ADDRESS).map(|ip| Address::new("InternalIP", ip));
    on_vswitch.into_iter().chain(by_ip).chain(by_name).collect()
}

/// The machine's `Ready` while its host is busy. Routine stages share a message to save writes.
fn progress_of(host: &HetznerBareMetalHost) -> NotReady {
    let is_routine = |ready: &Condition| {
        [reason::PREPARING, reason::BOOTING_SYSTEM].contains(&&*ready.reason)
            || ready.message.starts_with(install::JUST_STARTED)
    };
    let name = name(host);
    match host.condition(READY).filter(|ready| ready.status != "True" && !is_routine(ready)) {
        Some(it) => NotReady::new(it.reason.clone(), format!("Host {name:?}: {}", it.message)),
        None => NotReady::new(
            reason::INSTALLING,
            format!("Host {name:?} is being provisioned. Its conditions show the progress."),
        ),
    }
}
