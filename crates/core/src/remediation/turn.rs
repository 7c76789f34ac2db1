//! How many machines of a cluster are rebooted at once. Cluster API's limits do not cover that.
//!
//! The turns are listed in the HetznerCluster's status, and taken under its resource version. So
//! two requests cannot both take the last one, however far their caches lag.

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::NODE_READY;
use ironherd_api::cluster::RebootTurn;
use ironherd_api::conditions::reason;
use ironherd_api::remediation::Phase;
use jiff::{SignedDuration, Timestamp};

use super::health::Health;
use super::patient::{Patient, Server};
use super::{Plan, RequestDraft};
use crate::draft::{later, stored};
use crate::effect::{KubernetesCall, Update};
use crate::flow::{Flow, Stall};
use crate::observed::{beside, is_control_plane, machine_condition, name};

/// Time enough for the machine that is down to be rebooted or replaced.
const SPARED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// Stored times are rounded down.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

pub(super) fn await_room(
    request: &RequestDraft<'_>,
    patient: &Patient<'_>,
    server: &Server<'_>,
) -> Flow {
    let control_plane = is_control_plane(patient.owner);
    let limit = if control_plane { 1 } else { request.settings.max_worker_reboots.get().into() };
    let rivals: Vec<_> = turns_of_others(request, patient, server)
        .filter(|turn| turn.control_plane == control_plane)
        .collect();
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
    let mut peers = beside(&request.seen.owners, patient.owner).filter(|other| {
        is_control_plane(other)
            && other.spec.cluster_name == patient.owner.spec.cluster_name
            && name(*other) != name(patient.owner)
    });
    let is_down = |other: &&Machine| {
        machine_condition(other, NODE_READY).is_some_and(|it| it.reason == "NodeReadyUnknown")
    };
    match peers.find(is_down) {
        Some(down) if works && is_control_plane(patient.owner) && request.now < until => {
            let message = format!("Waiting for {} to be back, until {until} at most.", name(down));
            Err(Stall::new(reason::WAITING_FOR_TURN, message).until(until).into())
        }
        _ => Ok(()),
    }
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
    if turns(server).iter().any(|turn| turn.machine == me && is_fresh(turn)) {
        return Ok(());
    }
    let lasts = plan.timeout.max(request.settings.settling_time).saturating_add(slack * 2);
    let until = stored(later(request.now, lasts.saturating_add(ROUNDING)));
    let own =
        RebootTurn::new(me.into(), is_control_plane(patient.owner), stored(request.now), until);
    let all = turns_of_others(request, patient, server).cloned().chain([own]).collect();
    Err(request
        .update(KubernetesCall::UpdateCluster(Update::new(server.cluster.hetzner, |cluster| {
            cluster.status.get_or_insert_default().reboots = all
        }))))
}

fn turns<'a>(server: &Server<'a>) -> &'a [RebootTurn] {
    server.cluster.hetzner.status.as_ref().map_or(&[], |status| &status.reboots)
}

fn turns_of_others<'a>(
    request: &'a RequestDraft<'_>,
    patient: &'a Patient<'_>,
    server: &Server<'a>,
) -> impl Iterator<Item = &'a RebootTurn> {
    let is_running = |turn: &&RebootTurn| request.now < end_of(request, turn);
    turns(server).iter().filter(|turn| turn.machine != name(patient.owner)).filter(is_running)
}

/// A turn ends early with its request, but not before a server has had time to go down and return.
fn end_of(request: &RequestDraft<'_>, turn: &RebootTurn) -> Timestamp {
    let theirs = request.seen.request_of(request.before, &turn.machine);
    match theirs.map(|(_, status)| status.and_then(|status| status.phase)) {
        None | Some(Some(Phase::Succeeded | Phase::DeletingMachine)) => {
            later(turn.since.0, request.settings.settling_time).min(turn.until.0)
        }
        Some(_) => turn.until.0,
    }
}
