//! The host's address on its cluster's vSwitch.
//!
//! A host first saves an address in its status, and then checks that no other host has it. Both
//! go through one cache, so of two hosts that race, at least one sees the other.

pub(super) mod leftover;
mod pool;

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use ironherd_api::cluster::{VSwitch, VSwitchStatus};
use ironherd_api::host::PrivateAddress;

use super::HostDraft;
use crate::prelude::*;
use crate::rules::hosts::holders::provisioned_server;
use crate::rules::hosts::reservation;
use crate::rules::{addresses, cluster_spec};

/// Whether the host holds an address that its next install will not get.
pub(super) fn is_outdated(host: &HostDraft<'_>, cluster: WorkloadCluster<'_>) -> bool {
    let Some(held) = &host.status().private_address else { return false };
    let Some(spec) = &cluster.hetzner.spec.v_switch else { return true };
    match addresses::fixed(&host.before.spec.private_address) {
        Ok(Some(fixed)) => *held != PrivateAddress::new(spec.id, Some(fixed), None),
        Ok(None) => {
            held.vswitch_id != spec.id || held.claim != Some(pool::claim_name(host, cluster))
        }
        Err(_) => false,
    }
}

/// Gets the host an address, and returns the interface for its install. `None` without a vSwitch.
pub(super) fn acquire(
    host: &mut HostDraft<'_>,
    cluster: WorkloadCluster<'_>,
) -> Flow<Option<Vlan>> {
    let Some(spec) = &cluster.hetzner.spec.v_switch else { return Ok(None) };
    let range = addresses::vswitch_range(spec)?;
    let address = match catch(assign(host, cluster, spec, range))? {
        Ok(address) => address,
        Err(why) if why.class() == Class::NeedsAction => {
            return Err(host.set_false_and_warn(PRIVATE_ADDRESS_ASSIGNED, why));
        }
        Err(why) => {
            host.set_false(PRIVATE_ADDRESS_ASSIGNED, &why);
            return Err(why.into());
        }
    };
    host.set_true(PRIVATE_ADDRESS_ASSIGNED);
    host.stop_timer(Timer::AddressUnused);

    let status = vswitch_status(cluster);
    let id =
        status.vlan.ok_or_else(|| await_cluster(cluster, VSWITCH_READY, "read its vSwitch"))?;
    let mut vlan = Vlan::new(id, address, range.prefix_len());
    if cluster_spec::network(cluster.hetzner).is_some() {
        let network = status.network_cidr_block.and_then(|it| it.parse::<Ipv4Net>().ok());
        let network =
            network.ok_or_else(|| await_cluster(cluster, NETWORK_READY, "couple its vSwitch"))?;
        vlan.route =
            gateway(range).map(|via| Route::new(network.addr(), network.prefix_len(), via));
    }
    Ok(Some(vlan))
}

fn assign(
    host: &mut HostDraft<'_>,
    cluster: WorkloadCluster<'_>,
    spec: &VSwitch,
    range: Ipv4Net,
) -> Flow<Ipv4Addr> {
    let fixed = addresses::fixed(&host.before.spec.private_address)?;
    let (address, claim) = match (fixed, &spec.pool_ref) {
        (Some(fixed), _) => (fixed, None),
        (None, Some(pool)) => {
            let claim = Some(pool::claim_name(host, cluster));
            // Record the claim before it is created, so that a release always deletes it.
            let pending = PrivateAddress::new(spec.id, None, claim.clone());
            host.status_mut().private_address.get_or_insert(pending);
            (pool::allocate(host, cluster, pool)?, claim)
        }
        (None, None) => {
            let message = "The host needs an address on the vSwitch. Set spec.privateAddress, or \
                           the HetznerCluster's spec.vSwitch.poolRef.";
            return not_ready(reason::ADDRESS_INVALID, message);
        }
    };
    let (subject, remedy) = match &claim {
        None => (format!("spec.privateAddress {address}"), "Correct it.".into()),
        Some(claim) => (
            format!("The pool's address {address}"),
            format!("Correct the pool, and then delete the IPAddressClaim {claim:?}."),
        ),
    };
    // A person may delete the claim, and no watch shows that.
    let stop = |host: &HostDraft<'_>, reason, fault: String| -> Halt {
        let message = format!("{subject} {fault}. {remedy}");
        if claim.is_some() { host.retry(reason, message) } else { NotReady::new(reason, message) }
            .into()
    };
    if let Some(fault) = range_fault(cluster, range, address) {
        return Err(stop(host, reason::ADDRESS_INVALID, fault));
    }
    let wanted = Some(PrivateAddress::new(spec.id, Some(address), claim.clone()));
    if let Some(rival) = rival(host, spec.id, address) {
        let fault = format!("is also that of the host {}", full_name(rival));
        return Err(stop(host, reason::ADDRESS_IN_USE, fault));
    } else if let Some(machine) = running_rival(host, spec.id, address) {
        let fault = format!("is also that of the machine {}", full_name(machine));
        return Err(stop(host, reason::ADDRESS_IN_USE, fault));
    }
    leftover::require_none(host, spec.id, address)?;
    if host.before.status().private_address != wanted {
        host.status_mut().private_address = wanted;
        return Err(Halt::StartOver);
    }
    leftover::forget(host, spec.id, address)?;
    Ok(address)
}

/// Why no server can have the address, as words that follow it.
fn range_fault(cluster: WorkloadCluster<'_>, range: Ipv4Net, address: Ipv4Addr) -> Option<String> {
    if !range.contains(&address) {
        Some(format!("is outside the vSwitch's range {range}"))
    } else if [range.network(), range.broadcast()].contains(&address) {
        Some(format!("is the first or the last of the range {range}"))
    } else if cluster_spec::network(cluster.hetzner).is_some() && gateway(range) == Some(address) {
        Some("is that of the gateway to the Hetzner Cloud network".into())
    } else {
        None
    }
}

fn gateway(range: Ipv4Net) -> Option<Ipv4Addr> {
    range.hosts().next()
}

/// A host of another server that holds the address, or one of this namespace that asks for it.
fn rival<'a>(
    host: &HostDraft<'a>,
    vswitch: u32,
    address: Ipv4Addr,
) -> Option<&'a HetznerBareMetalHost> {
    let others = host.seen.hosts.iter().filter(|other| other.spec.server_id != host.server());
    others.map(AsRef::as_ref).find(|other| {
        let is_elsewhere = namespace(*other) != namespace(host.before)
            || other.status().private_address.as_ref().is_some_and(|it| it.vswitch_id != vswitch);
        addresses::held(other, vswitch) == Some(address)
            || !is_elsewhere && addresses::fixed(&other.spec.private_address) == Ok(Some(address))
    })
}

/// A machine that runs with the address on another server. Its host may have been deleted by force.
fn running_rival<'a>(
    host: &HostDraft<'a>,
    vswitch: u32,
    address: Ipv4Addr,
) -> Option<&'a HetznerBareMetalMachine> {
    host.seen.machines.iter().map(AsRef::as_ref).find(|machine| {
        addresses::published(machine) == Some(address)
            && provisioned_server(machine) != Some(host.server())
            && host.seen.cluster_of(*machine).and_then(vswitch_id) == Some(vswitch)
    })
}

/// Whether a system that was installed for `vlan` would not reach the cluster's vSwitch.
pub(super) fn has_vswitch_changed(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    vlan: Option<u16>,
) -> bool {
    let held = host.status().private_address.as_ref();
    host.seen.cluster_of(machine).zip(held).is_some_and(|(cluster, held)| {
        vswitch_id(cluster) != Some(held.vswitch_id)
            || vswitch_status(cluster).vlan.zip(vlan).is_some_and(|(now, then)| now != then)
    })
}

/// Keeps the installed system from booting until the server is on the vSwitch.
pub(super) fn await_membership(host: &HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    let cluster = host.seen.cluster_of(machine);
    let Some(cluster) = cluster.filter(|_| host.status().private_address.is_some()) else {
        return Ok(());
    };
    let VSwitchStatus { ready_servers, failed_servers, .. } = vswitch_status(cluster);
    if ready_servers.contains(&host.server()) {
        Ok(())
    } else if let Some(failed) = failed_servers.iter().find(|it| it.server_id == host.server()) {
        let message = format!("The server cannot join the vSwitch: {}.", failed.message);
        not_ready(reason::VSWITCH_FAILED, message)
    } else {
        Err(await_cluster(cluster, VSWITCH_READY, "add the server to its vSwitch").into())
    }
}

fn vswitch_id(cluster: WorkloadCluster<'_>) -> Option<u32> {
    cluster.hetzner.spec.v_switch.as_ref().map(|it| it.id)
}

fn vswitch_status(cluster: WorkloadCluster<'_>) -> VSwitchStatus {
    let id = vswitch_id(cluster);
    cluster.hetzner.status().v_switch.clone().filter(|it| Some(it.id) == id).unwrap_or_default()
}

/// Waits for the HetznerCluster to do `what`, and passes on any problem that its condition shows.
fn await_cluster(cluster: WorkloadCluster<'_>, type_: &str, what: &str) -> NotReady {
    let message = format!("Waiting for HetznerCluster {:?} to {what}.", name(cluster.hetzner));
    let problem = cluster.hetzner.condition(type_).filter(|it| it.status != "True");
    match problem.filter(|it| class_of(&it.reason) != Class::Progress) {
        Some(problem) if class_of(&problem.reason).needs_person() => {
            NotReady::new(reason::VSWITCH_FAILED, message).with_notice(Some(&problem.message))
        }
        problem => NotReady::new(reason::WAITING_FOR_VSWITCH, message)
            .with_notice(problem.map(|it| it.message.as_str())),
    }
}

/// Shows the address of a running server again. If the host has lost it, its machine still has it.
pub(super) fn restore(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) {
    if host.status().private_address.is_none() {
        host.status_mut().private_address = published(host, machine);
    }
    if host.status().private_address.is_some() {
        host.set_true(PRIVATE_ADDRESS_ASSIGNED);
    }
    host.stop_timer(Timer::AddressUnused);
}

fn published(host: &HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Option<PrivateAddress> {
    let cluster = host.seen.cluster_of(machine)?;
    let spec = cluster.hetzner.spec.v_switch.as_ref()?;
    let address = addresses::published(machine)?;
    let is_fixed = addresses::fixed(&host.before.spec.private_address) == Ok(Some(address));
    let claim = (!is_fixed).then(|| pool::claim_name(host, cluster));
    Some(PrivateAddress::new(spec.id, Some(address), claim))
}

/// Notes that a release has reached the rescue system, so that no system uses the address.
pub(super) fn mark_unused(host: &mut HostDraft<'_>) {
    if host.status().private_address.is_some() {
        host.start_timer(Timer::AddressUnused);
    }
}

/// Gives back the address of a retired host, if its system is known to have stopped.
pub(super) fn give_back_if_unused(host: &mut HostDraft<'_>) -> Flow {
    match Timer::AddressUnused.start_in(host.object.timers()) {
        Some(_) => host.best_effort(give_back).map(drop),
        None => Ok(()),
    }
}

/// Gives back the address of a host in the pool. One from a pool is kept for a while, and as long
/// as the host is reserved, so that the next machine of an upgrade gets the same.
pub(super) fn expire(host: &mut HostDraft<'_>) -> Flow {
    if host.status().private_address.as_ref().is_some_and(|it| it.claim.is_some()) {
        let end = later(host.start_timer(Timer::AddressUnused), host.settings.reservation_timeout);
        let end =
            reservation::in_force(host.before, host.now).map_or(end, |it| it.until.0.max(end));
        if host.now < end {
            host.requeue_at(end);
            return Ok(());
        }
    }
    host.best_effort(give_back).map(drop)
}

/// Gives the address back. Call it only if the server has been in the rescue system since its last
/// install, or two servers could answer to the address.
pub(super) fn give_back(host: &mut HostDraft<'_>) -> Flow {
    if let Some(claim) = host.status().private_address.as_ref().and_then(|it| it.claim.clone()) {
        host.kubernetes::<()>(KubernetesCall::DeleteAddressClaim(claim))?;
    }
    if host.status().private_address.is_some() {
        host.status_mut().private_address = None;
    }
    host.stop_timer(Timer::AddressUnused);
    host.unset(PRIVATE_ADDRESS_ASSIGNED);
    Ok(())
}
