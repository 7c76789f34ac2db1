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

use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, NODE_READY};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation, Phase};

use self::health::{Examination, Health};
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
    request: &HetznerBareMetalRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalRemediation> {
    run(Draft::new(request, seen, settings, now))
}

/// Like [`step`], for a cloud machine, which `seen` must hold in place of the machine and its host.
pub fn cloud_step(
    request: &HCloudRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudRemediation> {
    run(Draft::new(request, seen, settings, now))
}

fn run<R: Remediation>(request: Draft<'_, R>) -> Step<R> {
    let owner = request.seen.owner_of(request.before);
    request.run(owner.map(|owner| owner.spec.cluster_name.as_str()), |request| {
        remediation_record::restore(&mut request.object);
        let flow = advance(request, owner);
        remediation_record::mirror(&mut request.object);
        flow
    })
}

fn advance<'a, R: Remediation>(
    request: &mut Draft<'a, R>,
    owner: Option<&'a Machine>,
) -> Flow<Progress> {
    let plan = Plan::of(request.before).map_err(|why| request.set_false_and_warn(READY, why))?;
    let target = Target::find(request.seen, owner, R::MACHINE_KIND)?;
    if check_has_passed(request, target.owner) {
        return await_withdrawal(request);
    } else if request.status().phase == Some(Phase::DeletingMachine) {
        return replacement::carry_out(request, &target);
    } else if let Some(progress) = reboot::settle(request) {
        return Ok(progress);
    }
    trigger::record(request, target.owner)?;
    heal(request, &plan, &target)
}

/// Whether the health check has passed the Machine but kept the remediation, as it does above its
/// threshold. It never revises that result, so a Node that has long been down again overrules it.
fn check_has_passed(request: &Draft<'_, impl Remediation>, owner: &Machine) -> bool {
    let has_relapsed = machine_condition(owner, NODE_READY).is_some_and(|it| {
        it.status != "True" && later(it.last_transition_time.0, WITHDRAWN_WITHIN) <= request.now
    });
    !has_relapsed
        && machine_condition(owner, HEALTH_CHECK_SUCCEEDED)
            .is_some_and(|it| it.status == "True" && created(request) < it.last_transition_time.0)
}

/// Reboots the server while that may help, and then has the machine replaced.
fn heal(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    target: &Target<'_>,
) -> Flow<Progress> {
    let Examination { health, has_had_node, .. } = health::look(request, target)?;
    if health == Health::Recovered {
        return await_withdrawal(request);
    }
    cloud::confirm_reboot(request, target)?;
    let reboots_left = request.status().retry_count < plan.reboots;
    request.status_mut().phase = Some(if reboots_left { Phase::Running } else { Phase::Waiting });
    reboot::await_latest(request, plan)?;

    let (blame, why) = match target.case(request, plan, has_had_node)? {
        Case::Blameless(why) => (Blame::Nobody, why),
        Case::InMaintenance => (Blame::Maintenance, "its host is in maintenance"),
        Case::Running(_) if health == Health::Marked => {
            (Blame::ByCause, "it is marked for replacement")
        }
        Case::Running(_) if health == Health::NodeDeleted => {
            (Blame::ByCause, "its Node has been deleted")
        }
        Case::Running(_) if plan.reboots == 0 => (Blame::ByCause, "retryLimit allows no reboot"),
        Case::Running(_) if !reboots_left => (Blame::ByCause, "its reboots have not healed it"),
        Case::Running(server) if server.is_cooling_down(request, plan) => {
            (Blame::ByCause, "it has failed again within the cooldown")
        }
        Case::Running(server) => {
            reboot::await_next_try(request)?;
            turn::await_room(request, plan, target, &server)?;
            turn::protect_quorum(request, target, health)?;
            match reboot::choose(request, plan, &server, health)? {
                Ok(restart) => return try_reboot(request, plan, target, &server, restart),
                Err(obstacle) => obstacle,
            }
        }
    };
    let last_look = health::last_look(request, target)?;
    if last_look.health == Health::Recovered {
        return await_withdrawal(request);
    }
    Ok(replacement::decide(request, plan, target, &last_look, (blame, why)))
}

/// Sends the reboot, after a last look at the Node. Choosing how to reboot can have taken long.
fn try_reboot(
    request: &mut Draft<'_, impl Remediation>,
    plan: &Plan<'_>,
    target: &Target<'_>,
    server: &Server<'_>,
    restart: Effect,
) -> Flow<Progress> {
    turn::take(request, plan, target, server)?;
    reboot::confirm_no_maintenance(request, server)?;
    match health::last_look(request, target)?.health {
        Health::Recovered => await_withdrawal(request),
        Health::NodeDeleted => {
            Err(request.poll(reason::SETTLING, "The Node has just gone.").into())
        }
        Health::Unhealthy { .. } | Health::Marked => reboot::send(request, plan, server, restart),
    }
}

/// Reports success, and keeps polling: while this remediation exists, the health check creates no
/// other for a new fault.
fn await_withdrawal(request: &mut Draft<'_, impl Remediation>) -> Flow<Progress> {
    request.status_mut().phase = Some(Phase::Succeeded);
    request.status_mut().has_recovered = true;
    request.requeue_at(later(request.now, request.settings.retry_interval()));
    if !request.object.has_reason(READY, reason::NOT_WITHDRAWN) {
        if !request.object.is_true(READY) {
            request.stop_timer(Timer::Recovered);
        }
        if later(request.start_timer(Timer::Recovered), WITHDRAWN_WITHIN) > request.now {
            return Ok(Progress::Ready);
        }
    }
    // A new remediation would name the other fault. But one that has rebooted must keep its count.
    if request.status().retry_count == 0 {
        return Err(request.update(KubernetesCall::DeleteSelf)?.into());
    }
    let message = "What triggered the health check has cleared, but it keeps its request, so the \
                   Node may have another fault. Delete this request to have it judged anew.";
    Err(request.set_false_and_warn(READY, NotReady::new(reason::NOT_WITHDRAWN, message)))
}

fn created(request: &Draft<'_, impl Remediation>) -> Timestamp {
    request.before.creation_timestamp().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}
