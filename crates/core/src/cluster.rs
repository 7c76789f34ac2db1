//! The lifecycle of a HetznerCluster whose endpoint the user supplies.

use ironherd_api::cluster::{Endpoint, HetznerCluster, Initialization};
use ironherd_api::conditions::{READY, reason};
use ironherd_api::names::annotation as key;
use jiff::Timestamp;

use crate::draft::Draft;
use crate::flow::{Flow, Stall, stall};
use crate::observed::{annotation, beside, find, is_deleting, owner_name};
use crate::{Next, Observed, Settings, Step};

/// Decides what happens next to a HetznerCluster.
///
/// `seen` must hold the Cluster that owns it and, while it is being deleted, the machines of its
/// namespace.
pub fn step(
    cluster: &HetznerCluster,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerCluster> {
    let draft = Draft::new(cluster, seen, settings, now);
    if annotation(cluster, key::MANAGED_BY).is_some() {
        return draft.discard(Next::Idle);
    }
    let owner = owner_name(cluster, "Cluster");
    draft.run(owner, |draft| match owner {
        _ if is_deleting(cluster) => delete(draft, owner),
        Some(owner) => provision(draft, owner),
        None => stall(reason::WAITING_FOR_OWNER, "No Cluster refers to this HetznerCluster yet."),
    })
}

fn provision(cluster: &mut Draft<'_, HetznerCluster>, owner: &str) -> Flow {
    cluster.add_finalizer();
    // Cluster API turns off the health checks of a cluster that stops being ready.
    let status = cluster.before.status.as_ref();
    if status.and_then(|status| status.initialization) == Some(Initialization::PROVISIONED) {
        return Ok(());
    }

    let spec = &cluster.before.spec;
    if spec.control_plane_load_balancer.as_ref().is_some_and(|balancer| balancer.enabled)
        || spec.hcloud_network.as_ref().is_some_and(|network| network.enabled)
    {
        let message = "ironherd manages no Hetzner Cloud resources. Set \
                       controlPlaneLoadBalancer.enabled and hcloudNetwork.enabled to false, and \
                       give controlPlaneEndpoint.";
        return Err(cluster.complain(READY, Stall::new(reason::UNSUPPORTED, message)));
    }
    let owner = find(&cluster.seen.clusters, cluster.before, owner);
    if !spec.control_plane_endpoint.as_ref().is_some_and(is_complete)
        && !owner.is_some_and(|owner| is_complete(&owner.spec.control_plane_endpoint))
    {
        let message = "Set controlPlaneEndpoint.host and .port, here or on the Cluster.";
        return Err(cluster.complain(READY, Stall::new(reason::ENDPOINT_MISSING, message)));
    }
    cluster.object.status.get_or_insert_default().initialization =
        Some(Initialization::PROVISIONED);
    Ok(())
}

fn is_complete(endpoint: &Endpoint) -> bool {
    endpoint.host.as_ref().is_some_and(|host| !host.trim().is_empty())
        && endpoint.port.is_some_and(|port| (1..=65535).contains(&port))
}

/// The machines go first, because releasing their hosts takes this cluster's credentials.
fn delete(cluster: &mut Draft<'_, HetznerCluster>, owner: Option<&str>) -> Flow {
    let seen = cluster.seen;
    let machines = beside(&seen.machines, cluster.before)
        .filter(|machine| owner.is_some() && seen.cluster_name_of(machine) == owner)
        .count();
    if machines > 0 {
        let message = format!("Waiting for the cluster's {machines} machines to be deleted.");
        return stall(reason::DELETING, message);
    }
    cluster.let_go()
}
