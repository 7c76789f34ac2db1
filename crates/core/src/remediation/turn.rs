//! How many machines of a cluster are rebooted at once. Cluster API's limits do not cover that.
//!
//! The turns are listed in the HetznerCluster's status, and taken under its resource version. So
//! two requests cannot both take the last one, however far their caches lag.

use ironherd_api::capi::Machine;
use ironherd_api::cluster::RebootTurn;
use ironherd_api::conditions::{REBOOT_SENT, reason};
use ironherd_api::remediation::{Phase, RemediationStatus};
use jiff::{SignedDuration, Timestamp};

use super::health::{Health, is_node_of};
use super::patient::{Patient, Server};
use super::{Plan, RequestDraft};
use crate::draft::{later, stored};
use crate::effect::{KubernetesCall, Update, WorkloadCall};
use crate::flow::{Flow, Stall};
use crate::observed::{beside, is_control_plane, name, node_ref};
use crate::remediation_record::Request;
use crate::workload;

/// Time enough for the machine that is down to be rebooted or replaced.
const SPARED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// Stored times are rounded down.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

pub(super) fn await_room(
    request: &RequestDraft<'_>,
    plan: &Plan<'_>,
    patient: &Patient<'_>,
    server: &Server<'_>,
) -> Flow {
    let control_plane = is_control_plane(patient.owner);
    let limit = if control_plane { 1 } else { request.settings.max_worker_reboots.get().into() };
    let mut rivals = turns_of_others(request, plan, patient, server);
    rivals.retain(|turn| turn.control_plane == control_plane);
    match rivals.iter().map(|turn| end_of(request, turn)).min() {
        Some(first_end) if rivals.len() >= limit => {
            let names: Vec<_> = rivals.iter().map(|turn| turn.machine.as_str()).collect();
            let message = format!("Waiting for the reboot of {} to end.", names.join(" or "));
            Err(Stall::new(reason::WAITING_FOR_TURN, message).until(first_end).into())
        }
        _ => Ok(()),
    }
}

/// A control plane machine that still works may be what keeps etcd's quorum while another is down.
pub(super) fn spare_quorum(
    request: &RequestDraft<'_>,
    patient: &Patient<'_>,
    health: Health,
) -> Flow {
    let until = later(request.created(), SPARED_FOR);
    let works = health == Health::Unhealthy { kubelet_runs: true };
    if !works || !is_control_plane(patient.owner) || until <= request.now {
        return Ok(());
    }
    // Cluster API's copy of a Node's readiness can be minutes old, or lost.
    let nodes = workload::nodes(request, patient.owner, WorkloadCall::ListNodes)?;
    // A peer whose Node was deleted is still a member of etcd.
    let is_down = |peer: &&Machine| {
        let node = nodes.iter().find(|node| is_node_of(peer, node));
        is_control_plane(peer)
            && node.map_or(node_ref(peer).is_some(), |it| it.status("Ready") == Some("Unknown"))
    };
    let Some(down) = peers(request, patient).find(is_down) else { return Ok(()) };
    let message = format!("Waiting for {} to be back, until {until} at most.", name(down));
    Err(request.retry(reason::WAITING_FOR_TURN, message).into())
}

/// Makes sure that the machine has a turn that outlasts a reboot sent now.
pub(super) fn take(
    request: &RequestDraft<'_>,
    plan: &Plan<'_>,
    patient: &Patient<'_>,
    server: &Server<'_>,
) -> Flow {
    let (me, slack) = (name(patient.owner), request.settings.patience());
    let is_fresh = |turn: &RebootTurn| request.now < later(turn.since.0, slack + ROUNDING);
    let is_own = |turn: &RebootTurn| {
        turn.machine == me && !request.object.status.iter().any(|status| was_unused(turn, status))
    };
    if turns(server).iter().any(|turn| is_own(turn) && is_fresh(turn)) {
        return Ok(());
    }
    let lasts = plan.timeout.max(request.settings.settling_time).saturating_add(slack * 2);
    let until = stored(later(request.now, lasts.saturating_add(ROUNDING)));
    let own =
        RebootTurn::new(me.into(), is_control_plane(patient.owner), stored(request.now), until);
    let mut all = turns_of_others(request, plan, patient, server);
    all.push(own);
    Err(request
        .update(KubernetesCall::UpdateCluster(Update::new(server.cluster.hetzner, |cluster| {
            cluster.status.get_or_insert_default().reboots = all
        }))))
}

fn turns<'a>(server: &Server<'a>) -> &'a [RebootTurn] {
    server.cluster.hetzner.status.as_ref().map_or(&[], |status| &status.reboots)
}

/// The other Machines of the cluster.
fn peers<'a>(
    request: &RequestDraft<'a>,
    patient: &Patient<'_>,
) -> impl Iterator<Item = &'a Machine> {
    beside(&request.seen.owners, patient.owner).filter(|other| {
        other.spec.cluster_name == patient.owner.spec.cluster_name
            && name(*other) != name(patient.owner)
    })
}

/// The turns that are running. A move drops the list, so a reboot that it lacks counts too.
fn turns_of_others(
    request: &RequestDraft<'_>,
    plan: &Plan<'_>,
    patient: &Patient<'_>,
    server: &Server<'_>,
) -> Vec<RebootTurn> {
    let listed = turns(server);
    let unlisted = peers(request, patient).filter_map(|peer| {
        let sent = Request::of(peer, request.seen)?.status.last_remediated?;
        let until = stored(later(sent.0, plan.timeout));
        let turn = RebootTurn::new(name(peer).into(), is_control_plane(peer), sent, until);
        listed.iter().all(|it| it.machine != turn.machine).then_some(turn)
    });
    let others = listed.iter().filter(|turn| turn.machine != name(patient.owner)).cloned();
    others.chain(unlisted).filter(|turn| request.now < end_of(request, turn)).collect()
}

/// A turn ends early with its request, but not before a server has had time to go down and return.
fn end_of(request: &RequestDraft<'_>, turn: &RebootTurn) -> Timestamp {
    let theirs = Request::named(&turn.machine, request.before, request.seen);
    match theirs.map(|it| (was_unused(turn, &it.status), it.status.phase)) {
        Some((true, _)) => turn.since.0,
        None | Some((_, Some(Phase::Succeeded | Phase::DeletingMachine))) => {
            later(turn.since.0, request.settings.settling_time).min(turn.until.0)
        }
        Some(_) => turn.until.0,
    }
}

/// Whether the reboot that the turn was for could not be sent. Its retries must hold up no other.
fn was_unused(turn: &RebootTurn, status: &RemediationStatus) -> bool {
    let mut failures = status.conditions.iter().filter(|it| it.type_ == REBOOT_SENT);
    status.last_remediated.is_none()
        && failures.any(|it| it.status == "False" && turn.since <= it.last_transition_time)
}
