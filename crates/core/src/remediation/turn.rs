//! Limits how many machines of a cluster are rebooted at once, which Cluster API does not do.
//!
//! A reboot needs a turn. Turns are listed in the HetznerCluster's status and taken under its
//! resource version, so two remediations cannot both take the last one, even with stale caches.

use ironherd_api::cluster::RebootTurn;
use ironherd_api::remediation::{Phase, RemediationStatus};

use super::created;
use super::health::{Health, is_node_of};
use super::target::Server;
use crate::prelude::*;
use crate::rules::health_check::remediation_record::RemediationView;
use crate::rules::health_check::strategy::Remediation;
use crate::rules::nodes;

/// The longest wait for quorum: enough for the machine that is down to be rebooted or replaced.
const QUORUM_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// Makes up for stored times being rounded down.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

/// Waits while the cluster already has as many reboots as it allows.
pub(super) fn await_turn(remediation: &Draft<'_, impl Remediation>, server: &Server<'_>) -> Flow {
    let control_plane = is_control_plane(server.owner);
    let limit =
        if control_plane { 1 } else { remediation.settings.max_worker_reboots.get().into() };
    let mut rivals = other_turns(remediation, server);
    rivals.retain(|turn| turn.control_plane == control_plane);
    match rivals.iter().map(|turn| end_of(remediation, turn)).min() {
        Some(first_end) if rivals.len() >= limit => {
            let names: Vec<_> = rivals.iter().map(|turn| turn.machine.as_str()).collect();
            let message = format!("Waiting for the reboot of {} to end.", names.join(" or "));
            wait_until(first_end, reason::WAITING_FOR_TURN, message)
        }
        _ => Ok(()),
    }
}

/// Delays the reboot of a running control plane machine while another is down, for etcd's quorum.
pub(super) fn protect_quorum(
    remediation: &Draft<'_, impl Remediation>,
    server: &Server<'_>,
    health: Health,
) -> Flow {
    let until = later(created(remediation), QUORUM_WAIT);
    let works = health == Health::Unhealthy { kubelet_runs: true };
    if !works || !is_control_plane(server.owner) || until <= remediation.now {
        return Ok(());
    }
    // Read the Nodes, since Cluster API's copy of their readiness can be minutes old, or lost.
    let nodes = nodes::read(remediation, server.owner, WorkloadCall::ListNodes)?;
    // A peer whose Node was deleted is still a member of etcd.
    let is_down = |peer: &&Machine| {
        let node = nodes.iter().find(|node| is_node_of(peer, node));
        is_control_plane(peer)
            && node.map_or(node_ref(peer).is_some(), |it| it.status("Ready") == Some("Unknown"))
    };
    let Some(down) = peers(remediation.seen, server.owner).find(is_down) else { return Ok(()) };
    let message = format!("Waiting for {} to be back, until {until} at most.", name(down));
    Err(remediation.retry(reason::WAITING_FOR_TURN, message).into())
}

/// Makes sure that the machine has a turn that outlasts a reboot sent now.
pub(super) fn take(remediation: &Draft<'_, impl Remediation>, server: &Server<'_>) -> Flow {
    let (me, slack) = (name(server.owner), remediation.settings.retry_interval());
    let is_fresh = |turn: &RebootTurn| remediation.now < later(turn.since.0, slack + ROUNDING);
    let is_own = |turn: &RebootTurn| turn.machine == me && !was_unused(turn, remediation.status());
    if turns(server).iter().any(|turn| is_own(turn) && is_fresh(turn)) {
        return Ok(());
    }
    let lasts =
        server.plan.timeout.max(remediation.settings.settling_time).saturating_add(slack * 2);
    let until = api_time(later(remediation.now, lasts.saturating_add(ROUNDING)));
    let (mut all, now) = (other_turns(remediation, server), api_time(remediation.now));
    all.push(RebootTurn::new(me.into(), is_control_plane(server.owner), now, until));
    let update = Update::new(server.cluster.hetzner, |cluster| cluster.status_mut().reboots = all);
    Err(remediation.update(KubernetesCall::UpdateCluster(update))?.into())
}

fn turns<'a>(server: &Server<'a>) -> &'a [RebootTurn] {
    &server.cluster.hetzner.status().reboots
}

/// The other Machines of the cluster.
fn peers<'a>(seen: &'a Observed, owner: &Machine) -> impl Iterator<Item = &'a Machine> {
    let all = in_namespace(&seen.owners, owner);
    all.filter(|it| it.spec.cluster_name == owner.spec.cluster_name && name(*it) != name(owner))
}

/// The other machines' active turns. A move drops the list, so unlisted reboots count too.
fn other_turns(remediation: &Draft<'_, impl Remediation>, server: &Server<'_>) -> Vec<RebootTurn> {
    let listed = turns(server);
    let unlisted = peers(remediation.seen, server.owner).filter_map(|peer| {
        let sent = RemediationView::of(peer, remediation.seen)?.status.last_remediated?;
        let until = api_time(later(sent.0, server.plan.timeout));
        let turn = RebootTurn::new(name(peer).into(), is_control_plane(peer), sent, until);
        listed.iter().all(|it| it.machine != turn.machine).then_some(turn)
    });
    let others = listed.iter().filter(|turn| turn.machine != name(server.owner)).cloned();
    others.chain(unlisted).filter(|turn| remediation.now < end_of(remediation, turn)).collect()
}

/// When a turn ends. That is early if its remediation is over, but only after the settling time.
fn end_of(remediation: &Draft<'_, impl Remediation>, turn: &RebootTurn) -> Timestamp {
    let theirs = RemediationView::named(&turn.machine, remediation.before, remediation.seen);
    match theirs.map(|it| (was_unused(turn, &it.status), it.status.phase)) {
        Some((true, _)) => turn.since.0,
        None | Some((_, Some(Phase::Succeeded | Phase::DeletingMachine))) => {
            later(turn.since.0, remediation.settings.settling_time).min(turn.until.0)
        }
        Some(_) => turn.until.0,
    }
}

/// Whether the turn's reboot could not be sent. Such a turn must not block other machines.
fn was_unused(turn: &RebootTurn, status: &RemediationStatus) -> bool {
    let failed_at = Timer::RebootFailed.start_in(Some(&status.timers));
    status.last_remediated.is_none() && failed_at.is_some_and(|failed_at| turn.since.0 <= failed_at)
}
