//! The lifecycle of a remediation: reboot, and if that does not heal the machine, have it replaced
//! and reuse or retire its host, if it has one.
//!
//! The health check withdraws a request by deleting it, which can happen at any point.

mod cloud;
mod health;
mod means;
mod patient;
mod plan;
mod reboot;
mod replacement;
mod trigger;
mod turn;

use ironherd_api::capi::Machine;
use ironherd_api::capi::condition::{HEALTH_CHECK_SUCCEEDED, NODE_READY};
use ironherd_api::conditions::{READY, reason};
use ironherd_api::remediation::{HetznerBareMetalRemediation, Phase, RemediationStatus};
use jiff::{SignedDuration, Timestamp};

pub use self::cloud::step as cloud_step;
use self::health::{Examination, Health};
use self::means::Means;
use self::patient::{Case, Hardware, Patient, Server};
use self::plan::Plan;
pub use self::plan::{FieldError, validate};
pub(crate) use self::reboot::starting_until;
use self::replacement::Blame;
use crate::draft::{Draft, later};
use crate::effect::KubernetesCall;
use crate::flow::{Flow, Stall};
use crate::observed::{find, machine_condition, owner_name};
use crate::{Observed, Settings, Step, remediation_record};

/// Longer than a health check's resync, and than the usual timeout of a second fault.
const WITHDRAWN_WITHIN: SignedDuration = SignedDuration::from_mins(20);

type RequestDraft<'a> = Draft<'a, HetznerBareMetalRemediation>;

/// Decides what happens next to a remediation.
///
/// `seen` must hold the Machine that owns it, that one's infrastructure machine and host, and the
/// clusters, the other Machines and both kinds of remediations of its namespace.
pub fn step(
    request: &HetznerBareMetalRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalRemediation> {
    step_for(Hardware::Dedicated, request, seen, settings, now)
}

fn step_for(
    hardware: Hardware,
    request: &HetznerBareMetalRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalRemediation> {
    let owner = owner_name(request, "Machine").and_then(|name| find(&seen.owners, request, name));
    let cluster = owner.map(|owner| owner.spec.cluster_name.as_str());
    Draft::new(request, seen, settings, now).run(cluster, |request| {
        remediation_record::restore(&mut request.object);
        let flow = advance(request, owner, hardware);
        remediation_record::mirror(&mut request.object);
        flow
    })
}

fn advance<'a>(
    request: &mut RequestDraft<'a>,
    owner: Option<&'a Machine>,
    hardware: Hardware,
) -> Flow {
    let plan = Plan::of(request.before).map_err(|fault| request.complain(READY, fault))?;
    let patient = Patient::find(request.seen, owner, hardware)?;
    if is_acquitted(request, patient.owner) {
        return rest(request);
    }
    if request.status().phase == Some(Phase::DeletingMachine) {
        return replacement::carry_out(request, &patient);
    }
    reboot::check_outcome(request)?;
    trigger::record(request, patient.owner)?;
    treat(request, &plan, &patient)
}

/// Above its threshold, a health check says that a Machine is healthy but keeps the request. It
/// never corrects that while the request exists, so a Node that has long been down overrules it.
fn is_acquitted(request: &RequestDraft<'_>, owner: &Machine) -> bool {
    let has_relapsed = machine_condition(owner, NODE_READY).is_some_and(|it| {
        it.status != "True" && later(it.last_transition_time.0, WITHDRAWN_WITHIN) <= request.now
    });
    !has_relapsed
        && machine_condition(owner, HEALTH_CHECK_SUCCEEDED)
            .is_some_and(|it| it.status == "True" && request.created() < it.last_transition_time.0)
}

fn treat(request: &mut RequestDraft<'_>, plan: &Plan<'_>, patient: &Patient<'_>) -> Flow {
    let Examination { health, has_had_node, .. } = health::look(request, patient)?;
    if health == Health::Recovered {
        return rest(request);
    }
    cloud::confirm_reboot(request, patient)?;
    let reboots_left = request.status().retry_count < plan.reboots;
    request.status().phase = Some(if reboots_left { Phase::Running } else { Phase::Waiting });
    await_last_reboot(request, plan)?;

    let (blame, why) = match patient.case(request, plan, has_had_node)? {
        Case::Blameless(why) => (Blame::Nobody, why),
        Case::InMaintenance => (Blame::Maintenance, "its host is in maintenance"),
        Case::Running(_) if health == Health::Condemned => {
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
            turn::await_room(request, plan, patient, &server)?;
            turn::spare_quorum(request, patient, health)?;
            match reboot::choose(request, plan, &server, health)? {
                Ok(means) => return try_reboot(request, plan, patient, &server, means),
                Err(obstacle) => obstacle,
            }
        }
    };
    let last_look = health::look_around(request, patient)?;
    if last_look.health == Health::Recovered {
        return rest(request);
    }
    Err(replacement::decide(request, plan, patient, &last_look, (blame, why)))
}

/// Finding the means can take long, so the Node gets its last look after that.
fn try_reboot(
    request: &mut RequestDraft<'_>,
    plan: &Plan<'_>,
    patient: &Patient<'_>,
    server: &Server<'_>,
    means: Means,
) -> Flow {
    turn::take(request, plan, patient, server)?;
    reboot::confirm_no_maintenance(request, server)?;
    match health::look_around(request, patient)?.health {
        Health::Recovered => rest(request),
        Health::NodeDeleted => {
            Err(request.poll(reason::SETTLING, "The Node has just gone.").into())
        }
        _ => Err(reboot::send(request, plan, server, means)),
    }
}

/// It goes on looking, because a request that is not withdrawn gets no successor.
fn rest(request: &mut RequestDraft<'_>) -> Flow {
    request.status().phase = Some(Phase::Succeeded);
    request.status().has_recovered = true;
    request.remind(&request.retry(READY, ""));
    let ready = request.condition(READY);
    let healed = ready.filter(|it| it.status == "True").map(|it| it.last_transition_time.0);
    if ready.is_some_and(|ready| ready.reason == reason::NOT_WITHDRAWN)
        || healed.is_some_and(|healed| later(healed, WITHDRAWN_WITHIN) <= request.now)
    {
        // A new request would name the other fault. One that has rebooted must keep its count.
        if request.status().retry_count == 0 {
            return Err(request.update(KubernetesCall::DeleteSelf));
        }
        let message = "What triggered the health check has cleared, but it keeps its request, so \
                       the Node may have another fault. Delete this request to have it judged anew.";
        return Err(request.complain(READY, Stall::new(reason::NOT_WITHDRAWN, message)));
    }
    Ok(())
}

fn await_last_reboot(request: &mut RequestDraft<'_>, plan: &Plan<'_>) -> Flow {
    match plan.reboot_deadline(&request.object).filter(|deadline| request.now < *deadline) {
        Some(deadline) => {
            let next_look = later(request.now, request.settings.patience()).min(deadline);
            Err(reboot::waiting(request, plan, deadline).until(next_look).into())
        }
        None => Ok(()),
    }
}

impl RequestDraft<'_> {
    fn status(&mut self) -> &mut RemediationStatus {
        self.object.status.get_or_insert_default()
    }

    fn created(&self) -> Timestamp {
        self.before
            .metadata
            .creation_timestamp
            .as_ref()
            .map_or(Timestamp::UNIX_EPOCH, |time| time.0)
    }

    fn report(&mut self, doing: &Stall) {
        self.set_false(READY, doing);
    }
}
