//! What is particular to an HCloudRemediation.

use ironherd_api::conditions::reason;
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation, Strategy};
use jiff::Timestamp;

use super::health::Health;
use super::means::{Means, Obstacle};
use super::patient::Hardware;
use super::replacement::Blame;
use super::{Plan, RequestDraft, step_for};
use crate::effect::project::CloudServer;
use crate::effect::{CloudCall, Power};
use crate::flow::Flow;
use crate::observed::WorkloadCluster;
use crate::project::Project;
use crate::server_state::ServerState;
use crate::{Observed, Settings, Step};

/// Decides what happens next to a cloud machine's remediation. `seen` must hold the same as for
/// [`step`](super::step), with the cloud machine in place of the machine and its host.
pub fn step(
    request: &HCloudRemediation,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudRemediation> {
    // It is a request of the other kind that never retires, and a step never changes the spec.
    let mut general = HetznerBareMetalRemediation::new("", Default::default());
    (general.metadata, general.status) = (request.metadata.clone(), request.status.clone());
    general.spec.strategy = request.spec.strategy.clone().map(|reboots| {
        let mut strategy = Strategy::default();
        strategy.reboots = reboots;
        strategy
    });
    let Step { object, events, next, .. } =
        step_for(Hardware::Cloud, &general, seen, settings, now);
    let (metadata, status, spec) = (object.metadata, object.status, request.spec.clone());
    Step::new(HCloudRemediation { metadata, spec, status }, events, next)
}

pub(super) fn choose(
    request: &mut RequestDraft<'_>,
    plan: &Plan<'_>,
    cluster: WorkloadCluster<'_>,
    id: u64,
    health: Health,
) -> Flow<Result<Means, Obstacle>> {
    let kubelet_runs = health == Health::Unhealthy { kubelet_runs: true };
    let project = Project::open(request, cluster.hetzner)?;
    let server =
        match project.read::<_, Option<Box<CloudServer>>>(request, CloudCall::GetServer(id))? {
            Some(server) if project.owns(&server.entry) => server,
            Some(_) => return Ok(Err((Blame::Nobody, "its server lacks the cluster's label"))),
            None if kubelet_runs => {
                let message = "The Node runs, but the project lacks its server. Check the token.";
                return Err(request.await_person(reason::INSTANCE_NOT_FOUND, message));
            }
            None => return Ok(Err((Blame::Nobody, "its server is gone"))),
        };
    // A system that hangs ignores the request to reboot, so an only try is not spent on that.
    let may_ask = request.status().retry_count == 0 && (kubelet_runs || plan.reboots > 1);
    let power = match ServerState::of_cloud(&server) {
        ServerState::Stopped => Power::On,
        ServerState::Running if may_ask => Power::Reboot,
        _ => Power::Reset,
    };
    Ok(Ok(Means::Cloud(power, project.effect(CloudCall::Power(id, power)))))
}
