//! Which hosts a machine may claim.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironherd_api::conditions::{ROOT_DEVICE_HINTS_VALIDATED, reason};
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState, Reservation};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::{annotation as key, label};
use kube::ResourceExt;
use serde_json::json;

use super::MachineDraft;
use super::selector::Selector;
use super::shortage::{NOT_IN_ACCOUNT, no_host};
use crate::back_off::Template;
use crate::binding::{chosen_host, consumer, names, provider_id, runs_on, senior_twin};
use crate::draft::later;
use crate::effect::RobotCall;
use crate::flow::{Flow, Stall, catch, invalid};
use crate::infra_machine::await_bootstrap;
use crate::kind::Kind;
use crate::observed::{WorkloadCluster, annotation, beside, is_deleting, name, namespace};
use crate::oversize::is_too_large;
use crate::robot::Account;
use crate::standing::{cluster_of, in_maintenance, is_retired, state};
use crate::{Observed, bootstrap, hints, identity, layout, record, reservation};

/// What a machine asks of a host.
pub(super) struct Demand<'a> {
    machine: &'a HetznerBareMetalMachine,
    is_control_plane: bool,
    selector: Selector<'a>,
    recipe: layout::Recipe,
    cluster: WorkloadCluster<'a>,
    template: Template<'a>,
}

impl<'a> Demand<'a> {
    /// Fails on a spec that no host could satisfy, so that it costs no host a reboot.
    pub(super) fn of(
        machine: &'a HetznerBareMetalMachine,
        cluster: WorkloadCluster<'a>,
        seen: &Observed,
    ) -> Result<Self, Stall> {
        let spec = &machine.spec;
        if !spec
            .ssh_spec
            .as_ref()
            .is_some_and(|ssh| (1..=65535).contains(&ssh.port_after_install_image))
        {
            return Err(invalid("sshSpec", "must name a key, and a port from 1 to 65535"));
        }
        // Server numbers have up to seven digits.
        identity::require_no_dot(identity::hostname(machine, cluster, 9_999_999)?.as_str())?;
        identity::join_delay(cluster)?;
        Ok(Self {
            machine,
            is_control_plane: seen.is_in_control_plane(machine),
            template: template_of(machine, cluster, seen),
            selector: Selector::parse(spec.host_selector.as_ref())?,
            recipe: layout::validate(&spec.install_image)?,
            cluster,
        })
    }

    /// One of the hosts that the machine may claim, at random, so that machines seldom collide.
    /// Those with a failing disk or a failed boot, or on which the template has failed, come last.
    pub(super) fn choose(&self, machine: &MachineDraft<'a>) -> Flow<&'a HetznerBareMetalHost> {
        // Data that cannot be used would leave the host claimed and idle.
        bootstrap::data(machine, self.machine)?;
        self.template.await_next_try(machine.now)?;
        let mut passed_over = BTreeMap::<_, usize>::new();
        let mut free = Vec::new();
        for host in beside(&machine.seen.hosts, machine.before) {
            match self.objection(machine, host, names)? {
                Some(why) => *passed_over.entry(why).or_default() += 1,
                None => free.push(host),
            }
        }
        if !self.is_control_plane {
            leave_to_control_planes(machine, &mut free)?;
        }
        machine.seen.rotate(&mut free);
        let failures = |host: &&HetznerBareMetalHost| {
            let boots = host.status.as_ref().and_then(|status| status.failed_boots.as_ref());
            let place = self.template.place_of_failure(name(*host), machine.now);
            (has_failing_disk(host), boots.map(|it| it.count), place)
        };
        free.into_iter().min_by_key(failures).ok_or_else(|| no_host(machine, &passed_over).into())
    }

    /// Whether the host that the machine has chosen may still be claimed. Another machine's mere
    /// choice of it does not count: the claim decides between them.
    pub(super) fn still_allows(
        &self,
        machine: &MachineDraft<'_>,
        host: &HetznerBareMetalHost,
    ) -> Flow<bool> {
        Ok(self.objection(machine, host, runs_on)?.is_none())
    }

    fn objection(
        &self,
        machine: &MachineDraft<'_>,
        host: &HetznerBareMetalHost,
        has_prior_right: fn(&HetznerBareMetalMachine, &HetznerBareMetalHost) -> bool,
    ) -> Flow<Option<&'static str>> {
        let seen = machine.seen;
        let is_other =
            |other: &&Arc<HetznerBareMetalMachine>| id(other.as_ref()) != id(self.machine);
        let is_for_others =
            |it: Reservation| !self.is_control_plane || it.control_plane_of != self.cluster.name;
        let objection = if !self.selector.matches(host.labels()) {
            "not matching the selector"
        } else if consumer(host).is_some() {
            "claimed by another machine"
        } else if let Some(why) = unfit(host, self.machine).or_else(|| self.misfit(host)) {
            why
        } else if reservation::in_force(host, seen, machine.now).is_some_and(is_for_others) {
            "reserved for a control plane"
        } else if seen.is_paused(host, cluster_of(host)) {
            "paused"
        } else if senior_twin(host, seen).is_some() {
            "duplicating another host's serverID"
        } else if seen.machines.iter().filter(is_other).any(|other| has_prior_right(other, host)) {
            "claimed by another machine"
        } else if !self.servers(machine)?.contains(&host.spec.server_id) {
            NOT_IN_ACCOUNT
        } else {
            return Ok(None);
        };
        Ok(Some(objection))
    }

    /// The hints are checked again, because the host's state can lag behind an edit.
    fn misfit(&self, host: &HetznerBareMetalHost) -> Option<&'static str> {
        let hardware = host.status.as_ref().and_then(|status| status.hardware_details.as_ref());
        let Some(hardware) = hardware else { return Some("not inspected yet") };
        match hints::resolve(host, &hardware.storage) {
            Ok(disks) => self.recipe.misfit(hardware, &disks),
            Err(_) => Some("invalid"),
        }
    }

    fn servers(&self, machine: &MachineDraft<'_>) -> Flow<Arc<BTreeSet<u32>>> {
        Account::of(machine, self.cluster)?.call(machine, RobotCall::ListServers)
    }
}

/// Removes the hosts that a waiting control plane machine could claim. Stalls if that is all of them.
fn leave_to_control_planes(
    worker: &MachineDraft<'_>,
    free: &mut Vec<&HetznerBareMetalHost>,
) -> Flow {
    let machines = beside(&worker.seen.machines, worker.before);
    for rival in machines.filter_map(|other| waiting_control_plane(worker, other)) {
        if free.is_empty() || bootstrap::is_refused(worker, rival.machine)? {
            continue;
        }
        for host in std::mem::take(free) {
            // One that cannot even ask Robot is not about to claim anything.
            if catch(rival.objection(worker, host, names))? != Ok(None) {
                free.push(host);
            }
        }
        if free.is_empty() {
            let message = format!("Control plane machine {:?} chooses first.", name(rival.machine));
            return Err(worker.retry(reason::WAITING_FOR_TURN, message).into());
        }
    }
    Ok(())
}

/// The demand of a control plane machine that has no host, and that nothing keeps from taking one.
fn waiting_control_plane<'a>(
    worker: &MachineDraft<'a>,
    machine: &'a HetznerBareMetalMachine,
) -> Option<Demand<'a>> {
    let (seen, now) = (worker.seen, worker.now);
    let has_host = chosen_host(machine).is_some() || provider_id(machine).is_some();
    if has_host || is_deleting(machine) || !seen.is_in_control_plane(machine) {
        return None;
    }
    let (owner, cluster) = (seen.owner_of(machine)?, seen.cluster_of(machine)?);
    let is_left_alone = cluster.capi.spec.paused
        || annotation(machine, key::PAUSED).is_some()
        || is_too_large(machine)
        || worker
            .settings
            .watch_filter
            .as_ref()
            .is_some_and(|ours| machine.labels().get(label::WATCH_FILTER) != Some(ours));
    // Its bootstrap data usually follows within seconds.
    let created = machine.creation_timestamp().map_or(now, |time| time.0);
    let is_new = now < later(created, worker.settings.reservation_timeout);
    if is_left_alone || !is_new && await_bootstrap(owner, cluster).is_err() {
        return None;
    }
    Demand::of(machine, cluster, seen).ok().filter(|it| it.template.await_next_try(now).is_ok())
}

pub(super) fn template_of<'a>(
    machine: &HetznerBareMetalMachine,
    cluster: WorkloadCluster<'a>,
    seen: &Observed,
) -> Template<'a> {
    Template::of(machine, &json!(machine.spec.install_image), cluster.hetzner, seen)
}

fn id(object: &impl kube::Resource) -> (&str, &str) {
    (namespace(object), name(object))
}

/// Whether a disk that finds itself failing is what makes the host invalid.
fn has_failing_disk(host: &HetznerBareMetalHost) -> bool {
    let hints = host.condition(ROOT_DEVICE_HINTS_VALIDATED);
    hints.is_some_and(|it| it.reason == reason::DISK_CHECK_FAILED)
}

fn unfit(host: &HetznerBareMetalHost, machine: &HetznerBareMetalMachine) -> Option<&'static str> {
    let is_waived = machine.spec.skip_check_disk == Some(true) && has_failing_disk(host);
    let has = |key| annotation(host, key).is_some();
    Some(match state(host) {
        _ if is_deleting(host) || has(key::DELETE_FOR_MOVE) => "being deleted",
        _ if in_maintenance(host) => "in maintenance",
        _ if is_retired(host) => "retired",
        _ if has(key::PAUSED) => "paused",
        _ if record::require_room(host).is_err() => "with annotations that are too large",
        _ if is_too_large(host) => "too large",
        Some(ProvisioningState::Available) if !has(key::INSPECT) => return None,
        Some(ProvisioningState::Invalid) if is_waived && !has(key::INSPECT) => return None,
        Some(ProvisioningState::Invalid) => "invalid",
        Some(ProvisioningState::Retired) => "retired",
        Some(ProvisioningState::Available | ProvisioningState::Inspecting) | None => {
            "not inspected yet"
        }
        Some(_) => "being released",
    })
}
