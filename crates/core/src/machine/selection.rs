//! Which hosts a machine may claim.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironherd_api::host::phase::Phase;
use serde_json::json;

use super::placement::{Domain, Spread};
use super::shortage::{NOT_IN_ACCOUNT, no_host};
use super::{MachineDraft, reuse};
use crate::prelude::*;
use crate::reconcile::oversize::is_too_large;
use crate::rules::health_check::back_off::InstallTemplate;
use crate::rules::hosts::duplicates::preferred_duplicate;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::holders::{Binding, Holders, chosen_host, consumer, provider_id};
use crate::rules::hosts::retirement::is_retired;
use crate::rules::hosts::selector::Selector;
use crate::rules::hosts::{cluster_of, in_maintenance, record, reservation};
use crate::rules::identity;
use crate::rules::infra_machine::await_bootstrap;
use crate::rules::install::{bootstrap, hints, layout};
use crate::rules::robot::Account;

/// What a machine asks of a host.
pub(super) struct Requirements<'a> {
    machine: &'a HetznerBareMetalMachine,
    group: Option<Group<'a>>,
    domain: Domain<'a>,
    selector: Selector<'a>,
    image: layout::ImageSpec,
    cluster: WorkloadCluster<'a>,
    template: InstallTemplate<'a>,
}

impl<'a> Requirements<'a> {
    /// Fails on a spec that no host could satisfy, before any host is claimed and rebooted.
    pub(super) fn of(
        machine: &'a HetznerBareMetalMachine,
        cluster: WorkloadCluster<'a>,
        seen: &'a Observed,
    ) -> Result<Self, NotReady> {
        let spec = &machine.spec;
        let port = spec.ssh_spec.as_ref().map(|ssh| ssh.port_after_install_image);
        if !matches!(port, Some(1..=65535)) {
            return Err(invalid("sshSpec", "must name a key, and a port from 1 to 65535"));
        }
        // Server numbers have up to seven digits.
        identity::require_no_dot(identity::hostname(machine, cluster, 9_999_999)?.as_str())?;
        identity::join_delay(cluster)?;
        Ok(Self {
            machine,
            group: Group::of(machine, seen),
            domain: Domain::of(machine, seen),
            template: template_of(machine, cluster, seen),
            selector: Selector::parse(spec.host_selector.as_ref())?,
            image: layout::validate(&spec.install_image)?,
            cluster,
        })
    }

    /// Picks a host that the machine may claim. One kept through `reuseHost` comes first. Then it
    /// avoids a failing disk, failed boots, a failure of its template, another failure domain and
    /// a crowded datacenter, in that order. Among equals it picks at random, so that machines
    /// seldom collide.
    pub(super) fn choose(&self, machine: &MachineDraft<'a>) -> Flow<&'a HetznerBareMetalHost> {
        // Check the bootstrap data first: if it is unusable, the host would be claimed and idle.
        bootstrap::data(machine, self.machine)?;
        self.template.await_next_try(machine.now)?;
        let mut passed_over = BTreeMap::<_, usize>::new();
        let mut free = Vec::new();
        for host in in_namespace(&machine.seen.hosts, machine.before) {
            match self.why_not(machine, host, Binding::Chosen)? {
                Some(why) => *passed_over.entry(why).or_default() += 1,
                None => free.push(host),
            }
        }
        let is_reused = |host: &&HetznerBareMetalHost| {
            reservation::in_force(host, machine.now).is_some_and(|it| it.reuse)
                && !self.has_failed_on(host, machine.now)
        };
        if free.iter().any(is_reused) {
            free.retain(is_reused);
        } else if let Some(why) = self.wait_for_reserved_host(machine) {
            return Err(why.into());
        } else if !matches!(self.group, Some(Group::ControlPlane(_))) {
            leave_to_control_planes(machine, &mut free)?;
        }
        machine.seen.rotate(&mut free);
        let spread = Spread::of(self.machine, machine.seen);
        let rank = |host: &&HetznerBareMetalHost| {
            let boots = host.status().failed_boots.as_ref().map(|it| it.count);
            let place = self.template.place_of_failure(name(*host), machine.now);
            (has_failing_disk(host), boots, place, self.domain.lacks(host), spread.crowding(host))
        };
        free.into_iter().min_by_key(rank).ok_or_else(|| no_host(machine, &passed_over).into())
    }

    fn wait_for_reserved_host(&self, draft: &MachineDraft<'_>) -> Option<NotReady> {
        reuse::wait_for_host(self.machine, draft.seen, draft.now, |host| {
            self.selector.matches(host.labels())
                && !self.domain.forbids(host)
                && self.mismatch(host).is_none()
                && !self.has_failed_on(host, draft.now)
        })
    }

    /// Whether the template has failed on the host. Only a try on another host can show which of
    /// the two is at fault.
    fn has_failed_on(&self, host: &HetznerBareMetalHost, now: Timestamp) -> bool {
        self.template.place_of_failure(name(host), now).is_some()
    }

    /// Whether the host that the machine has chosen may still be claimed. It does not matter if
    /// another machine has chosen it too: the first claim wins.
    pub(super) fn still_allows(
        &self,
        machine: &MachineDraft<'_>,
        host: &HetznerBareMetalHost,
    ) -> Flow<bool> {
        Ok(self.why_not(machine, host, Binding::Running)?.is_none())
    }

    /// Why the machine may not claim the host. Other machines count from the binding `rival` up.
    fn why_not(
        &self,
        machine: &MachineDraft<'_>,
        host: &HetznerBareMetalHost,
        rival: Binding,
    ) -> Flow<Option<&'static str>> {
        let seen = machine.seen;
        let reservation = reservation::in_force(host, machine.now);
        let reserved_for = reservation.as_ref().map(Group::of_reservation);
        let why_not = if !self.selector.matches(host.labels()) {
            "not matching the selector"
        } else if self.domain.forbids(host) {
            "outside the Machine's failureDomain"
        } else if consumer(host).is_some() {
            "claimed by another machine"
        } else if let Some(why) =
            why_unavailable(host, self.machine).or_else(|| self.mismatch(host))
        {
            why
        } else if let Some(others) = reserved_for.filter(|group| Some(*group) != self.group) {
            match others {
                Group::ControlPlane(_) => "reserved for a control plane",
                Group::Deployment(_) => "reserved for a MachineDeployment",
            }
        } else if seen.is_paused(host, cluster_of(host)) {
            "paused"
        } else if preferred_duplicate(host, seen).is_some() {
            "duplicating another host's serverID"
        } else if Holders::of(host, seen).bound(rival).any(|other| id(other) != id(self.machine)) {
            "claimed by another machine"
        } else if !self.servers(machine)?.contains(&host.spec.server_id) {
            NOT_IN_ACCOUNT
        } else {
            return Ok(None);
        };
        Ok(Some(why_not))
    }

    /// Why the image does not fit the host. It rechecks the hints, since the state can lag an edit.
    fn mismatch(&self, host: &HetznerBareMetalHost) -> Option<&'static str> {
        let status = host.restored_status();
        let Some(hardware) = &status.hardware_details else {
            return Some("not inspected yet");
        };
        match hints::resolve(host, &hardware.storage) {
            Ok(disks) => self.image.fit(hardware, &disks).err(),
            Err(_) => Some("invalid"),
        }
    }

    fn servers(&self, machine: &MachineDraft<'_>) -> Flow<Arc<BTreeSet<u32>>> {
        Account::of(machine, self.cluster)?.call(machine, RobotCall::ListServers)
    }
}

/// Removes the hosts that a waiting control plane machine could claim. Waits if none is left.
fn leave_to_control_planes(
    worker: &MachineDraft<'_>,
    free: &mut Vec<&HetznerBareMetalHost>,
) -> Flow {
    let machines = in_namespace(&worker.seen.machines, worker.before);
    for rival in machines.filter_map(|other| waiting_control_plane(worker, other)) {
        if free.is_empty() || bootstrap::is_refused(worker, rival.machine)? {
            continue;
        }
        for host in std::mem::take(free) {
            // Keep the host if the rival cannot reach Robot, since it cannot claim anything then.
            if catch(rival.why_not(worker, host, Binding::Chosen))? != Ok(None) {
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

/// The requirements of `machine`, if it is a control plane machine that is about to claim a host.
fn waiting_control_plane<'a>(
    worker: &MachineDraft<'a>,
    machine: &'a HetznerBareMetalMachine,
) -> Option<Requirements<'a>> {
    let (seen, now) = (worker.seen, worker.now);
    let has_host = chosen_host(machine).is_some() || provider_id(machine).is_some();
    if has_host || is_deleting(machine) || !seen.is_in_control_plane(machine) {
        return None;
    }
    let (owner, cluster) = (seen.owner_of(machine)?, seen.cluster_of(machine)?);
    let is_left_alone = cluster.capi.spec.paused
        || has_annotation(machine, key::PAUSED)
        || is_too_large(machine)
        || worker.settings.filters_out(machine);
    // A new machine counts even without bootstrap data, which usually follows within seconds.
    let created = machine.creation_timestamp().map_or(now, |time| time.0);
    let is_new = now < later(created, worker.settings.reservation_timeout);
    if is_left_alone || !is_new && await_bootstrap(owner, cluster).is_err() {
        return None;
    }
    let requirements = Requirements::of(machine, cluster, seen).ok()?;
    let waits = requirements.template.await_next_try(now).is_err()
        || requirements.wait_for_reserved_host(worker).is_some();
    (!waits).then_some(requirements)
}

pub(super) fn template_of<'a>(
    machine: &HetznerBareMetalMachine,
    cluster: WorkloadCluster<'a>,
    seen: &Observed,
) -> InstallTemplate<'a> {
    InstallTemplate::of(machine, &json!(machine.spec.install_image), cluster.hetzner, seen)
}

fn id(object: &impl kube::Resource) -> (&str, &str) {
    (namespace(object), name(object))
}

/// Whether the host is invalid because a hinted disk fails its SMART check.
fn has_failing_disk(host: &HetznerBareMetalHost) -> bool {
    host.has_reason(ROOT_DEVICE_HINTS_VALIDATED, reason::DISK_CHECK_FAILED)
}

fn why_unavailable(
    host: &HetznerBareMetalHost,
    machine: &HetznerBareMetalMachine,
) -> Option<&'static str> {
    let is_waived = machine.spec.skip_check_disk == Some(true) && has_failing_disk(host);
    let has = |key| has_annotation(host, key);
    Some(match Phase::of(host) {
        _ if is_deleting(host) || has(key::DELETE_FOR_MOVE) => "being deleted",
        _ if in_maintenance(host) => "in maintenance",
        _ if is_retired(host) => "retired",
        _ if has(key::PAUSED) => "paused",
        _ if record::require_room(host).is_err() => "with annotations that are too large",
        _ if is_too_large(host) => "too large",
        Phase::Available if !has(key::INSPECT) => return None,
        Phase::Invalid(_) if is_waived && !has(key::INSPECT) => return None,
        Phase::Invalid(_) => "invalid",
        Phase::Retired => "retired",
        Phase::Cleaning(_) => "being cleaned",
        Phase::New(_) | Phase::Inspecting { .. } | Phase::Available => "not inspected yet",
        Phase::Provisioning(_) | Phase::Provisioned | Phase::Deprovisioning(_) | Phase::Unknown => {
            "being released"
        }
    })
}
