//! Binds a HetznerBareMetalMachine to a host.
//!
//! The machine first stores its choice, then claims the host under the host's resource version. So
//! two machines cannot both win a host, and a machine that restarts knows which host to check.

use std::sync::Arc;

use ironherd_api::host::HostRecord;

use super::MachineDraft;
use super::selection::Requirements;
use crate::prelude::*;
use crate::rules::health_check::marks::{self, Mark};
use crate::rules::hosts::caph::MACHINE_KIND;
use crate::rules::hosts::duplicates::preferred_duplicate;
use crate::rules::hosts::holders::{
    Binding, accepts_claim, chosen_host, claimed_hosts, consumer, holder, provider_id,
};
use crate::rules::hosts::reservation;
use crate::rules::hosts::retirement::is_retired;
use crate::rules::infra_machine;

/// Returns the host that the machine holds. Until it holds one, takes the next step towards that.
pub(super) fn bind<'a>(
    machine: &mut MachineDraft<'a>,
    cluster: WorkloadCluster<'a>,
) -> Flow<&'a HetznerBareMetalHost> {
    let (me, seen) = (machine.before, machine.seen);
    if let Some(host) = claimed_hosts(me, seen).find(|host| accepts_claim(me, host)) {
        record_choice(machine, host);
        return Ok(host);
    } else if provider_id(me).is_some() {
        return reclaim(machine, cluster);
    }
    if let Some(host) = claimed_hosts(me, seen).find(|host| Binding::of(me, host) == Binding::None)
        && holder(host).is_some()
    {
        let message = format!(
            "Host {:?} still serves an earlier machine of this name. Remove its spec.consumerRef \
             to have the server released.",
            name(host)
        );
        return not_ready(reason::IN_USE, message);
    }
    // A re-applied manifest has dropped the claim from a host that is working for this machine.
    let mut free = in_namespace(&seen.hosts, me).filter(|host| consumer(host).is_none());
    if let Some(host) = free.find(|host| Binding::of(me, host) == Binding::Recorded) {
        return claim(machine, cluster, host);
    }

    let requirements = Requirements::of(me, cluster, machine.seen)?;
    let Some(chosen) = chosen_host(me) else {
        let host = requirements.choose(machine)?;
        // Confirm that the host exists. Choosing a stale one would wake other machines repeatedly.
        if read_host(machine, name(host))?.is_none_or(|stored| uid(&*stored) != uid(host)) {
            return Err(claiming(machine));
        }
        // The operator saves this before it sends the claim, so a crash cannot lose the host.
        record_choice(machine, host);
        return claim(machine, cluster, host);
    };
    if has_missed_claim(machine)
        && read_host(machine, chosen)?.is_none_or(|it| !is_unchanged(me, &it))
    {
        return drop_choice(machine);
    }
    match find(&machine.seen.hosts, me, chosen).filter(|host| is_unchanged(me, host)) {
        Some(host) if requirements.still_allows(machine, host)? => claim(machine, cluster, host),
        Some(_) => drop_choice(machine),
        None => replace_machine(machine, chosen),
    }
}

/// Whether a first claim has just failed, which proves that no work has begun.
fn has_missed_claim(machine: &MachineDraft<'_>) -> bool {
    let is_claim = |it: &Effect| matches!(it, Effect::Kubernetes(KubernetesCall::UpdateHost(_)));
    matches!(
        machine.seen.latest(is_claim),
        Some((Effect::Kubernetes(KubernetesCall::UpdateHost(update)), Err(Fault::Conflict)))
            if Binding::of(machine.before, &update.before) < Binding::Recorded
    )
}

/// Whether this is still the host that was chosen, and would have recorded an install. A recreated
/// host would not, nor one that has lost its status and its record.
fn is_unchanged(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHost) -> bool {
    let is_inspected = host.status().hardware_details.is_some()
        || HostRecord::stored_in(host).is_some_and(|record| record.hardware_details.is_some());
    let recorded = annotation(machine, key::CHOICE_UIDS).and_then(|uids| uids.split_once('/'));
    // A move gives both a new UID.
    let is_new = recorded.is_some_and(|(own, chosen)| uid(machine) == own && uid(host) != chosen);
    is_inspected && !is_new
}

fn uid(object: &impl Resource) -> &str {
    object.meta().uid.as_deref().unwrap_or_default()
}

fn drop_choice<T>(machine: &mut MachineDraft<'_>) -> Flow<T> {
    confirm_not_held(machine)?;
    remove_annotation(&mut machine.object, key::HOST);
    remove_annotation(&mut machine.object, key::CHOICE_UIDS);
    Err(Halt::StartOver)
}

/// Marks the Machine for replacement, because its chosen host object is gone. The server may still
/// be installing, so choosing another host could give the cluster two Nodes with one name.
fn replace_machine<T>(machine: &mut MachineDraft<'_>, chosen: &str) -> Flow<T> {
    let owner = infra_machine::owner(machine)?;
    marks::set(machine, owner, Mark::Replace)?;
    let message = format!(
        "Host {chosen:?} was deleted or recreated, and may have begun this machine's install. \
         Delete the Machine, unless a health check does."
    );
    not_ready(reason::HOST_NOT_FOUND, message)
}

/// Claims a provisioned machine's own host again, if it has lost the claim. Never takes another.
fn reclaim<T>(machine: &MachineDraft<'_>, cluster: WorkloadCluster<'_>) -> Flow<T> {
    let is_own = |host: &&HetznerBareMetalHost| {
        Binding::of(machine.before, host) == Binding::Running
            && consumer(host).is_none()
            && preferred_duplicate(host, machine.seen).is_none()
    };
    let Some(host) = in_namespace(&machine.seen.hosts, machine.before).find(is_own) else {
        let message = "No unclaimed host has the server of spec.providerID. Restore that host.";
        return not_ready(reason::HOST_NOT_FOUND, message);
    };
    claim(machine, cluster, host)
}

/// Confirms with the API server that the chosen host is not claimed by this machine. Caches lag.
pub(super) fn confirm_not_held(machine: &MachineDraft<'_>) -> Flow {
    let Some(chosen) = chosen_host(machine.before) else { return Ok(()) };
    match read_host(machine, chosen)? {
        Some(host) if consumer(&host) == Some(name(machine.before)) => Err(claiming(machine)),
        _ => Ok(()),
    }
}

fn read_host(machine: &MachineDraft<'_>, name: &str) -> Flow<Option<Arc<HetznerBareMetalHost>>> {
    // Read again after any change: an earlier read does not show whether the claim has succeeded.
    let read = Effect::Kubernetes(KubernetesCall::ReadHost(name.into()));
    let host = machine.read_since(|effect| !effect.only_reads(), read)?;
    host.map_err(|fault| machine.kubernetes_error(&fault).into())
}

fn record_choice(machine: &mut MachineDraft<'_>, host: &HetznerBareMetalHost) {
    set_annotation(&mut machine.object, key::HOST, full_name(host));
    if provider_id(machine.before).is_none() {
        let uids = format!("{}/{}", uid(machine.before), uid(host));
        set_annotation(&mut machine.object, key::CHOICE_UIDS, uids);
    }
}

/// Sets the host's `consumerRef`. It adds no owner reference: hosts must not be garbage collected.
fn claim<T>(
    machine: &MachineDraft<'_>,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow<T> {
    update_host(machine, host, |host| {
        // Leave out the UID, which a move changes.
        host.spec.consumer_ref.insert(machine.before.object_ref(&())).uid = None;
        host.labels_mut().insert(label::CLUSTER_NAME.into(), cluster.name.into());
        reservation::set(host, None);
    })?;
    Err(claiming(machine))
}

pub(super) fn unclaim(machine: &MachineDraft<'_>, host: &HetznerBareMetalHost) -> Flow {
    let has_successor = infra_machine::cluster(machine).is_ok_and(|it| !is_deleting(it.capi));
    let reservation = reservation::left_by(machine).filter(|_| has_successor && !is_retired(host));
    update_host(machine, host, |host| {
        host.spec.consumer_ref = None;
        reservation::set(host, reservation);
        host.labels_mut().remove(label::CLUSTER_NAME);
        // Remove CAPH's owner reference, or the host would be garbage collected with the machine.
        remove_owners(host, MACHINE_KIND);
    })
}

fn update_host(
    machine: &MachineDraft<'_>,
    host: &HetznerBareMetalHost,
    change: impl FnOnce(&mut HetznerBareMetalHost),
) -> Flow {
    let update = Effect::Kubernetes(KubernetesCall::UpdateHost(Update::new(host, change)));
    machine.send_once(update)?.map_err(|fault| match fault {
        Fault::Conflict => claiming(machine),
        fault => machine.kubernetes_error(&fault).into(),
    })
}

fn claiming(machine: &MachineDraft<'_>) -> Halt {
    machine.poll(reason::CLAIMING, "Waiting for the claim on the host to be saved.").into()
}
