//! What an HCloudMachineTemplate tells the autoscaler.

use ironherd_api::cloud_machine::NodeInfo;

use crate::effect::project::Architecture;
use crate::prelude::*;
use crate::rules::project::{Project, show_problem};

/// Decides what happens next to a template. `seen` must hold the clusters of its namespace.
pub fn step(
    template: &HCloudMachineTemplate,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudMachineTemplate> {
    let cluster = owner_name(template, "Cluster").or(label_of(template, label::CLUSTER_NAME));
    Draft::new(template, seen, settings, now).run(cluster, |draft| {
        let mut kinds = ["Cluster", "ClusterClass"].into_iter();
        let owner = kinds.find(|kind| owner_name(template, kind).is_some());
        draft.status_mut().owner_type = owner.map(Into::into);
        match cluster {
            Some(cluster) => report_capacity(draft, cluster).map(|()| Progress::Ready),
            // A ClusterClass has no token to look the type up with. Each cluster gets its own copy.
            None if owner.is_some() => Ok(Progress::Ready),
            None => not_ready(reason::WAITING_FOR_OWNER, "No Cluster uses this template yet."),
        }
    })
}

/// Puts the server type's capacity into the status, once for each generation.
fn report_capacity(template: &mut Draft<'_, HCloudMachineTemplate>, cluster: &str) -> Flow {
    let (before, seen) = (template.before, template.seen);
    let is_current = template.object.condition(READY).is_some_and(|ready| {
        ready.status == "True" && ready.observed_generation == before.metadata.generation
    });
    if is_current && before.status().node_info.is_some() {
        return Ok(());
    }
    let Some(cluster) = seen.cluster_named(before, cluster) else {
        let message = format!("Cluster {cluster:?} or its HetznerCluster is missing.");
        return not_ready(reason::CLUSTER_NOT_FOUND, message);
    };
    let project = Project::open(template, cluster.hetzner)?;
    let type_ = catch(project.server_type(template, &before.spec.template.spec.type_))?
        .inspect_err(|why| show_problem(template, READY, why))?;
    let architecture = match type_.architecture {
        Architecture::X86 => "amd64",
        Architecture::Arm => "arm64",
    };
    let status = template.status_mut();
    status.node_info = Some(NodeInfo::new(architecture, "linux"));
    let (cpu, memory) = (type_.cores.to_string(), format!("{}G", type_.memory));
    status.capacity = [("cpu".into(), cpu), ("memory".into(), memory)].into();
    Ok(())
}
