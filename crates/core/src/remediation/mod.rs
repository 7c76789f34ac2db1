//! The lifecycle of a remediation of either kind: reboot the server and, if that does not heal the
//! machine, have the machine replaced and its host reused or retired.
//!
//! The health check withdraws a remediation by deleting it, which can happen at any point.

mod cloud;
mod health;
mod reboot;
mod replacement;
mod target;
mod trigger;
mod turn;

use ironherd_api::remediation::Phase;

use self::health::{Health, NodeCheck};
use self::replacement::Blame;
use self::target::{Case, Server, Target};
use crate::prelude::*;
use crate::rules::health_check::remediation_record;
pub use crate::rules::health_check::strategy::{FieldError, validate};
use crate::rules::health_check::strategy::{Plan, Remediation};

/// How soon a health check deletes the remediation of a healed machine. It is longer than the
/// check's resync period, and than the usual timeout of a second fault.
const WITHDRAWN_WITHIN: SignedDuration = SignedDuration::from_mins(20);

/// Decides what happens next to a remediation.
///
/// `seen` must hold the Machine that owns it, that Machine's infrastructure machine and host, and
/// the clusters, the other Machines and both kinds of remediations of its namespace.
pub fn step(
    remediation: &HetznerBareMetalRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalRemediation> {
    run(Draft::new(remediation, seen, settings, now))
}

/// Like [`step`], for a cloud machine, which `seen` must hold in place of the machine and its host.
pub fn cloud_step(
    remediation: &HCloudRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudRemediation> {
    run(Draft::new(remediation, seen, settings, now))
}

fn run<R: Remediation>(remediation: Draft<'_, R>) -> Step<R> {
    let owner = remediation.seen.owner_of(remediation.before);
    remediation.run(owner.map(|owner| owner.spec.cluster_name.as_str()), |remediation| {
        remediation_record::restore(&mut remediation.object);
        let flow = advance(remediation);
        remediation_record::mirror(&mut remediation.object);
        flow
    })
}

fn advance(remediation: &mut Draft<'_, impl Remediation>) -> Flow<Progress> {
    let plan =
        Plan::of(remediation.before).map_err(|why| remediation.set_false_and_warn(READY, why))?;
    let target = Target::find(remediation, plan)?;
    if check_has_passed(remediation, target.owner) {
        return await_withdrawal(remediation);
    } else if remediation.status().phase == Some(Phase::DeletingMachine) {
        return replacement::carry_out(remediation, &target);
    } else if let Some(progress) = reboot::settle(remediation) {
        return Ok(progress);
    }
    trigger::record(remediation, target.owner)?;
    heal(remediation, &target)
}

/// Whether the health check has passed the Machine but kept the remediation, as it does above its
/// threshold. It never revises that result, so a Node that has long been down overrules it.
fn check_has_passed(remediation: &Draft<'_, impl Remediation>, owner: &Machine) -> bool {
    let down = machine_condition(owner, NODE_READY).filter(|it| it.status != "True");
    let relapse = down.map(|it| later(it.last_transition_time.0, WITHDRAWN_WITHIN));
    let passed = machine_condition(owner, HEALTH_CHECK_SUCCEEDED).filter(|it| it.status == "True");
    passed.is_some_and(|it| created(remediation) < it.last_transition_time.0)
        && relapse.is_none_or(|time| remediation.now < time)
}

/// Reboots the server while that may help, and then has the machine replaced.
fn heal(remediation: &mut Draft<'_, impl Remediation>, target: &Target<'_>) -> Flow<Progress> {
    let plan = &target.plan;
    let NodeCheck { health, has_had_node, .. } = health::check(remediation, target)?;
    if health == Health::Recovered {
        return await_withdrawal(remediation);
    }
    cloud::confirm_reboot(remediation, target)?;
    let reboots_left = remediation.status().retry_count < plan.reboots;
    remediation.status_mut().phase =
        Some(if reboots_left { Phase::Running } else { Phase::Waiting });
    reboot::await_latest(remediation, plan)?;

    let (blame, why) = match target.case(remediation, has_had_node)? {
        Case::NotRebootable(why) => (Blame::Nobody, why),
        Case::InMaintenance => (Blame::Maintenance, "its host is in maintenance"),
        Case::Running(_) if health == Health::Marked => {
            (Blame::MaybeHost, "it is marked for replacement")
        }
        Case::Running(_) if health == Health::NodeDeleted => {
            (Blame::MaybeHost, "its Node has been deleted")
        }
        Case::Running(_) if plan.reboots == 0 => (Blame::MaybeHost, "retryLimit allows no reboot"),
        Case::Running(_) if !reboots_left => (Blame::MaybeHost, "its reboots have not healed it"),
        Case::Running(server) if server.is_cooling_down(remediation) => {
            (Blame::MaybeHost, "it has failed again within the cooldown")
        }
        Case::Running(server) => {
            reboot::await_next_try(remediation)?;
            turn::await_turn(remediation, &server)?;
            turn::protect_quorum(remediation, &server, health)?;
            match reboot::choose(remediation, &server, health)? {
                Ok(restart) => return try_reboot(remediation, target, &server, restart),
                Err(no_reboot) => no_reboot,
            }
        }
    };
    let final_check = health::final_check(remediation, target)?;
    if final_check.health == Health::Recovered {
        return await_withdrawal(remediation);
    }
    Ok(replacement::decide(remediation, target, &final_check, (blame, why)))
}

/// Sends the reboot, after a final check of the Node: choosing how to reboot can take long.
fn try_reboot(
    remediation: &mut Draft<'_, impl Remediation>,
    target: &Target<'_>,
    server: &Server<'_>,
    restart: Effect,
) -> Flow<Progress> {
    turn::take(remediation, server)?;
    reboot::confirm_no_maintenance(remediation, server)?;
    match health::final_check(remediation, target)?.health {
        Health::Recovered => await_withdrawal(remediation),
        Health::NodeDeleted => {
            Err(remediation.poll(reason::SETTLING, "The Node was just deleted.").into())
        }
        Health::Unhealthy { .. } | Health::Marked => reboot::send(remediation, server, restart),
    }
}

/// Reports success, and keeps polling: while this remediation exists, the health check creates no
/// other for a new fault.
fn await_withdrawal(remediation: &mut Draft<'_, impl Remediation>) -> Flow<Progress> {
    remediation.status_mut().phase = Some(Phase::Succeeded);
    remediation.status_mut().has_recovered = true;
    remediation.requeue_at(later(remediation.now, remediation.settings.retry_interval()));
    if !remediation.object.has_reason(READY, reason::NOT_WITHDRAWN) {
        if !remediation.object.is_true(READY) {
            remediation.stop_timer(Timer::Recovered);
        }
        if later(remediation.start_timer(Timer::Recovered), WITHDRAWN_WITHIN) > remediation.now {
            return Ok(Progress::Ready);
        }
    }
    // Delete it, so that a new one names the other fault. After a reboot, keep it for its count.
    if remediation.status().retry_count == 0 {
        return Err(remediation.update(KubernetesCall::DeleteSelf)?.into());
    }
    let message = "What triggered the health check has cleared, but the remediation remains, so \
                   the Node may have another fault. Delete the remediation to start over.";
    Err(remediation.set_false_and_warn(READY, NotReady::new(reason::NOT_WITHDRAWN, message)))
}

fn created(remediation: &Draft<'_, impl Remediation>) -> Timestamp {
    remediation.before.creation_timestamp().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}
