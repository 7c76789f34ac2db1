//! Keeps the cluster's dedicated servers on its vSwitch.
//!
//! Robot takes one change at a time and 100 an hour. So only the cluster's lifecycle sends them, in
//! batches, with a pause between two.

use std::collections::BTreeSet;

use ironherd_api::cluster::{FailedServer, VSwitchStatus};

use super::{ClusterDraft, dedicated};
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::robot::Account;

/// After so many pauses a failed server is tried again, and a change counts as stuck.
const PATIENCE: i32 = 10;

type Servers = BTreeSet<u32>;

/// The servers that the cluster has added to the vSwitch. It removes no other.
pub(crate) fn own_members(cluster: &HetznerCluster) -> Servers {
    let list = annotation(cluster, key::VSWITCH_MEMBERS).unwrap_or_default();
    list.split(',').filter_map(|number| number.parse().ok()).collect()
}

fn edit_own_members(cluster: &mut ClusterDraft<'_>, edit: impl FnOnce(&mut Servers)) {
    let mut own = own_members(&cluster.object);
    edit(&mut own);
    match Vec::from_iter(own.iter().map(u32::to_string)).join(",") {
        none if none.is_empty() => remove_annotation(&mut cluster.object, key::VSWITCH_MEMBERS),
        list => set_annotation(&mut cluster.object, key::VSWITCH_MEMBERS, list),
    }
}

/// Drops what is known of a vSwitch that the spec no longer names.
pub(super) fn forget_other(cluster: &mut ClusterDraft<'_>) {
    let id = cluster.before.spec.v_switch.as_ref().map(|it| it.id);
    if cluster.status().v_switch.as_ref().map(|it| it.id) != id {
        cluster.unset(VSWITCH_READY);
        cluster.status_mut().v_switch = id.map(VSwitchStatus::new);
    }
}

/// Adds the servers that the cluster uses, and removes those that it has released.
pub(super) fn sync(cluster: &mut ClusterDraft<'_>, spec: &ironherd_api::cluster::VSwitch) -> Flow {
    addresses::vswitch_range(spec)?;
    let wanted = dedicated::installed_servers(cluster);
    if !wanted.is_empty() {
        cluster.requeue_at(next_drift_check(cluster));
    }
    let account = account(cluster)?;
    let is_settled = cluster.object.is_true(VSWITCH_READY)
        && status(cluster).ready_servers.iter().eq(&wanted)
        && own_members(cluster.before).is_subset(&wanted);
    let read = if is_settled { RobotCall::CheckVSwitch } else { RobotCall::GetVSwitch };
    let Some(vswitch) = account.call::<Option<VSwitch>>(cluster, read(spec.id))? else {
        let message = format!(
            "The Robot account has no vSwitch {}. spec.vSwitch.id is its ID, not its VLAN ID.",
            spec.id
        );
        return Err(await_person(cluster, message));
    };
    report(cluster, &vswitch, &wanted);
    change(cluster, &account, spec.id, &vswitch, &wanted)?;

    if let Some(FailedServer { server_id, message, .. }) = status(cluster).failed_servers.first() {
        let message = format!("Server {server_id} cannot join the vSwitch: {message}.");
        return Err(await_person(cluster, message));
    } else if vswitch.is_cancelled {
        return Err(await_person(cluster, "The vSwitch is cancelled in Robot.".into()));
    }
    Ok(())
}

/// Removes the servers that a deleted cluster has added. At the deadline it leaves them.
pub(super) fn leave(cluster: &mut ClusterDraft<'_>) -> Flow {
    let own = own_members(cluster.before);
    let Some(spec) = cluster.before.spec.v_switch.as_ref().filter(|_| !own.is_empty()) else {
        return Ok(());
    };
    let left = account(cluster).and_then(|account| {
        match account.call::<Option<VSwitch>>(cluster, RobotCall::GetVSwitch(spec.id))? {
            Some(vswitch) => change(cluster, &account, spec.id, &vswitch, &Servers::new()),
            None => Ok(()),
        }
    });
    if let Err(why) = catch(left)? {
        let patience = cluster.settings.vswitch_pause().saturating_mul(PATIENCE);
        let deadline = later(cluster.deletion_deadline().unwrap_or(cluster.now), patience);
        if cluster.now < deadline {
            cluster.requeue_at(deadline);
            return Err(why.into());
        }
        let message = format!("Remove the servers {own:?} from the vSwitch. {}", why.message);
        cluster.warn(&NotReady::new(reason::VSWITCH_FAILED, message));
    }
    edit_own_members(cluster, Servers::clear);
    Ok(())
}

fn report(cluster: &mut ClusterDraft<'_>, vswitch: &VSwitch, wanted: &Servers) {
    let having = |state| wanted.iter().filter(move |it| vswitch.members.get(it) == Some(&state));
    let status = status(cluster);
    status.vlan = Some(vswitch.vlan);
    status.ready_servers = having(Membership::Ready).copied().collect();
    let is_missing = |server| wanted.contains(&server) && !vswitch.members.contains_key(&server);
    status.failed_servers.retain(|it| is_missing(it.server_id));
    let failed = having(Membership::Failed);
    let failed = failed.map(|it| FailedServer::new(*it, "Robot shows it as failed".into()));
    status.failed_servers.extend(failed);
    status.failed_servers.sort_by_key(|it| it.server_id);
}

/// Sends the next batch when its time has come. Succeeds once nothing is left to send or wait for.
fn change(
    cluster: &mut ClusterDraft<'_>,
    account: &Account<'_>,
    id: u32,
    vswitch: &VSwitch,
    wanted: &Servers,
) -> Flow {
    if let Some((Effect::Robot(_, call), outcome)) = cluster.seen.latest(is_change) {
        return Err(handle_reply(cluster, account, vswitch, call, outcome));
    }
    let members = &vswitch.members;
    let changed_at = Timer::VSwitchChanged.start_in(cluster.object.timers());
    let after = |pauses| {
        let pause = cluster.settings.vswitch_pause().saturating_mul(pauses);
        changed_at.map_or(Timestamp::MIN, |time| later(time, pause))
    };
    let (next_change, is_long_ago) = (after(1), after(PATIENCE) <= cluster.now);
    // A server that another cluster has taken over is no longer this one's to remove.
    let mut own = own_members(cluster.before);
    own.retain(|it| wanted.contains(it) || !dedicated::is_used_elsewhere(cluster, *it, id));
    edit_own_members(cluster, |stored| stored.clone_from(&own));
    // A server whose reply was lost may show up late, so it is forgotten only after the pause.
    let is_gone = |server: &u32| !members.contains_key(server) && !wanted.contains(server);
    let is_unsure = cluster.now < next_change && own.iter().any(is_gone);
    if !is_unsure {
        edit_own_members(cluster, |own| own.retain(|it| !is_gone(it)));
    }

    let leaving = own.iter().filter(|it| members.contains_key(it) && !wanted.contains(it));
    let leaving = Vec::from_iter(leaving.copied());
    let failed = cluster.status().v_switch.iter().flat_map(|it| &it.failed_servers);
    let failed = Servers::from_iter(failed.map(|it| it.server_id));
    let must_join = |server: &&u32| match members.get(server) {
        None => is_long_ago || !failed.contains(server),
        Some(state) => *state == Membership::Failed && is_long_ago && own.contains(server),
    };
    let joining = Vec::from_iter(wanted.iter().filter(must_join).copied());

    let mut busy = members.iter().filter(|(_, state)| **state == Membership::InProcess);
    let is_busy = busy.clone().next().is_some();
    let has_work = !leaving.is_empty() || !joining.is_empty();
    if !is_busy && !has_work {
        cluster.stop_timer(Timer::VSwitchBusy);
    }
    if has_work && !is_busy && next_change <= cluster.now {
        cluster.restart_timer(Timer::VSwitchChanged);
        // Servers leave first, since their addresses may go to those that join.
        return Err(match leaving.is_empty() {
            false => send(account, RobotCall::LeaveVSwitch(id, leaving)),
            true => join(cluster, account, id, joining),
        });
    } else if !has_work && !is_unsure && !busy.any(|(server, _)| wanted.contains(server)) {
        return Ok(());
    } else if !is_busy {
        return Err(waiting(cluster, next_change));
    }
    Err(held_up(cluster))
}

/// Ends the step after a change. Robot refuses a whole batch for one server, so a refused batch is
/// halved until that server is found.
fn handle_reply(
    cluster: &mut ClusterDraft<'_>,
    account: &Account<'_>,
    vswitch: &VSwitch,
    call: &RobotCall,
    outcome: &Outcome,
) -> Halt {
    // A batch that Robot has not taken is not the cluster's own, in case a person adds it next.
    if let (RobotCall::JoinVSwitch(_, batch), Err(fault)) = (call, outcome)
        && !matches!(fault, Fault::Unknown(_) | Fault::ApiFailed(_))
    {
        let is_refused = |it: &u32| batch.contains(it) && !vswitch.members.contains_key(it);
        edit_own_members(cluster, |own| own.retain(|it| !is_refused(it)));
    }
    match (call, outcome) {
        (_, Ok(_)) => {
            cluster.stop_timer(Timer::VSwitchBusy);
            waiting(cluster, cluster.next_cloud_poll())
        }
        (
            RobotCall::JoinVSwitch(id, batch),
            Err(fault @ (Fault::Refused(_) | Fault::ServerNotFound)),
        ) => {
            cluster.stop_timer(Timer::VSwitchBusy);
            let [server] = batch[..] else {
                // Each further request lengthens the pause, so that all stay within the quota.
                cluster.postpone_timer(Timer::VSwitchChanged, cluster.settings.vswitch_pause());
                return join(cluster, account, *id, batch[..batch.len() / 2].into());
            };
            let failed = &mut status(cluster).failed_servers;
            failed.retain(|it| it.server_id != server);
            failed.push(FailedServer::new(server, fault.to_string()));
            failed.sort_by_key(|it| it.server_id);
            waiting(cluster, cluster.next_cloud_poll())
        }
        (_, Err(Fault::Conflict | Fault::ServerNotFound)) => held_up(cluster),
        (_, Err(fault)) => account.explain(cluster, fault).into(),
    }
}

/// Records the servers as the cluster's own, and adds them once that is saved.
fn join(cluster: &mut ClusterDraft<'_>, account: &Account<'_>, id: u32, batch: Vec<u32>) -> Halt {
    edit_own_members(cluster, |own| own.extend(&batch));
    send(account, RobotCall::JoinVSwitch(id, batch))
}

fn send(account: &Account<'_>, call: RobotCall) -> Halt {
    Halt::Perform(Box::new(account.effect(call)))
}

fn is_change(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(_, RobotCall::JoinVSwitch(..) | RobotCall::LeaveVSwitch(..)))
}

fn account<'a>(cluster: &ClusterDraft<'a>) -> Flow<Account<'a>> {
    Account::named(cluster, name(cluster.before), cluster.before)
}

fn status<'s>(cluster: &'s mut ClusterDraft<'_>) -> &'s mut VSwitchStatus {
    cluster.status_mut().v_switch.get_or_insert_default()
}

/// Robot allows 500 reads an hour for all of an account's vSwitches.
fn next_drift_check(cluster: &ClusterDraft<'_>) -> Timestamp {
    next_multiple(cluster.now, cluster.settings.sync_period.saturating_mul(5))
}

/// Waits for a vSwitch that is busy or has turned a change down.
fn held_up(cluster: &mut ClusterDraft<'_>) -> Halt {
    cluster.start_timer(Timer::VSwitchBusy);
    waiting(cluster, cluster.next_cloud_poll())
}

/// Waits for a change, and asks for a person once the vSwitch has taken none for long.
fn waiting(cluster: &ClusterDraft<'_>, until: Timestamp) -> Halt {
    let patience = cluster.settings.vswitch_pause().saturating_mul(PATIENCE);
    let busy_since = Timer::VSwitchBusy.start_in(cluster.object.timers());
    if busy_since.is_some_and(|it| later(it, patience) <= cluster.now) {
        let message = "The vSwitch stays `in process`, or turns every change down. Refresh it in \
                       Robot, or ask Hetzner's support.";
        return cluster.await_user(reason::VSWITCH_FAILED, message);
    }
    let message = "Servers are joining or leaving the vSwitch.";
    NotReady::new(reason::WAITING_FOR_VSWITCH, message).until(until).into()
}

fn await_person(cluster: &ClusterDraft<'_>, message: String) -> Halt {
    NotReady::new(reason::VSWITCH_FAILED, message).until(next_drift_check(cluster)).into()
}
