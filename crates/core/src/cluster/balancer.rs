//! The load balancer in front of the control plane.

use std::net::IpAddr;

use ironherd_api::cluster::{LoadBalancer, LoadBalancerStatus};

use super::listed::{ListedBalancer, is_adopted, normalize};
use super::{ClusterDraft, port, services, targets};
use crate::effect::project::{Balancer, Entry};
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::project::{Project, creation, failure_of, require_no_action};

/// A part of the name of each load balancer that ironherd or CAPH has created.
const OWN_NAME: &str = "kube-apiserver-";

/// Ends the step if the endpoint's load balancer is gone. A new one could not get its address.
pub(super) fn require_not_lost(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let Some(host) = cluster.endpoint().0.filter(|host| host.parse::<IpAddr>().is_ok()) else {
        return Ok(());
    };
    let known = cluster.status().control_plane_load_balancer.as_ref();
    let was_its_address = known.map(|it| [&it.ipv4, &it.ipv6].contains(&&Some(host.clone())));
    let is_enabled = cluster_spec::balancer(cluster.before).is_some();
    if !is_enabled || !was_its_address.unwrap_or(cluster.is_provisioned()) {
        return Ok(());
    }
    let is_it = |it: &Balancer| project.owns(&it.entry) || has_address(it, &host);
    if project.balancers(cluster)?.iter().any(is_it) {
        return Ok(());
    }
    let message = format!(
        "The project has no load balancer with the endpoint's address {host}. Check that the token \
         is the right project's. If it was deleted, the cluster needs a new endpoint."
    );
    Err(cluster.await_user(reason::ENDPOINT_MISMATCH, message))
}

pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &LoadBalancer,
    network: Option<u64>,
) -> Flow {
    let destination = port("controlPlaneLoadBalancer.port", Some(spec.port))?;
    let listen = cluster.endpoint().1.unwrap_or(destination);
    let listed = ListedBalancer { project, balancer: find_or_create(cluster, project, spec)? };
    require_created(cluster, &listed)?;
    let Balancer { entry, ipv4, ipv6, .. } = &listed.balancer;
    let known =
        cluster.status_mut().control_plane_load_balancer.take().filter(|it| it.id == entry.id);
    let status = cluster.status_mut().control_plane_load_balancer.insert(known.unwrap_or_default());
    status.id = entry.id;
    (status.ipv4, status.ipv6) = (ipv4.map(|it| it.to_string()), ipv6.map(|it| it.to_string()));

    let Some(host) = cluster.endpoint().0.or(ipv4.map(|it| it.to_string())) else {
        let message = "The load balancer has no address yet. If that lasts, delete it in Hetzner's \
                       console, and it is made again.";
        return Err(cluster.await_cloud(reason::CREATING, message));
    };
    let endpoint = cluster.object.spec.control_plane_endpoint.get_or_insert_default();
    (endpoint.host, endpoint.port) = (Some(host), Some(listen.into()));

    let mut attempts = Attempts::default();
    // A load balancer has at most one network. If that is the user's, targets use public addresses.
    let attached = match network.filter(|_| listed.balancer.networks.is_empty()) {
        Some(id) => listed.change(cluster, BalancerChange::Attach(id), "join the network"),
        None => Ok(()),
    };
    if attempts.make(attached)? {
        attempts.make(targets::sync(cluster, &listed, spec))?;
    }
    let (type_, algorithm) = (normalize(&spec.type_), normalize(&spec.algorithm));
    if listed.balancer.type_ != type_ {
        attempts.make(listed.change(cluster, BalancerChange::Type(type_), "change its type"))?;
    }
    if listed.balancer.algorithm != algorithm {
        let change = BalancerChange::Algorithm(algorithm);
        attempts.make(listed.change(cluster, change, "change its algorithm"))?;
    }
    attempts.make(services::sync(cluster, &listed, spec, (listen, destination)))?;
    attempts.end()
}

/// Waits until a new load balancer is fully created, so that its address is safe as the endpoint.
/// If the creation has failed, deletes it, and a later poll creates it again.
fn require_created(cluster: &mut ClusterDraft<'_>, listed: &ListedBalancer<'_>) -> Flow {
    let Balancer { entry, services, targets, .. } = &listed.balancer;
    if listed.is_adopted() || !services.is_empty() || !targets.is_empty() {
        return Ok(());
    }
    let Some(why) = failure_of(cluster, "create_load_balancer") else {
        return require_no_action(cluster, &creation(Family::Balancer, &entry.name));
    };
    listed.project.delete(cluster, Family::Balancer, entry)?;
    Err(cluster.await_user(reason::CLOUD_REFUSED, why))
}

/// Finds, adopts or creates the load balancer.
fn find_or_create(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &LoadBalancer,
) -> Flow<Balancer> {
    let (all, wanted_name) = (project.balancers(cluster)?, non_blank(&spec.name));
    let host = cluster.endpoint().0.unwrap_or_default();
    let known = cluster.balancer_id();
    // Also match by ID or address, in case somebody has removed the labels.
    let is_known = |it: &&Balancer| {
        (known == Some(it.entry.id) || cluster.is_provisioned() && has_address(it, &host))
            && !is_claimed(&it.entry)
    };
    let own = project.only_own(Family::Balancer, &all, |it| &it.entry)?;
    let found = match (own.or_else(|| all.iter().find(is_known)), wanted_name) {
        (Some(own), _) => own,
        (None, Some(wanted)) => adoptable(cluster, &all, wanted)?,
        (None, None) => return create(cluster, project, spec),
    };
    // Without the labels, only the name shows whether ironherd or the user has created it.
    let is_adopted = is_adopted(&found.entry, cluster.before)
        || own.is_none() && !found.entry.name.contains(OWN_NAME);
    let mut found = found.clone();
    let entry = found.entry.clone();
    found.entry.labels.extend(project.labels());
    found.entry.labels.extend(is_adopted.then(|| (cloud_label::ADOPTED.into(), "true".into())));
    found.entry.name = wanted_name.unwrap_or(&entry.name).into();
    project.relabel(cluster, Family::Balancer, &entry, |entry| *entry = found.entry.clone())?;
    Ok(found)
}

fn adoptable<'l>(
    cluster: &ClusterDraft<'_>,
    all: &'l [Balancer],
    name: &str,
) -> Flow<&'l Balancer> {
    let Some(found) = all.iter().find(|it| it.entry.name == name) else {
        let message = format!("The project has no load balancer {name:?} to take over.");
        return Err(cluster.await_user(reason::NOT_IN_PROJECT, message));
    };
    if is_claimed(&found.entry) {
        let message = format!("Load balancer {name:?} has the label of another cluster.");
        return Err(cluster.await_user(reason::OWNED_BY_OTHERS, message));
    }
    Ok(found)
}

/// Creates the load balancer. Its name is fixed, so a repeated call cannot create a second one.
fn create(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &LoadBalancer,
) -> Flow<Balancer> {
    let location = non_blank(&spec.region).map(normalize);
    let location =
        location.ok_or_else(|| invalid("controlPlaneLoadBalancer.region", "is needed"))?;
    let hash = crc32fast::hash(full_name(cluster.before).as_bytes());
    let name = format!("{OWN_NAME}{:05x}", hash >> 12);
    let blueprint = Blueprint::Balancer { type_: normalize(&spec.type_), location };
    project.create(cluster, Family::Balancer, project.name_for(&name), blueprint)?;
    Err(cluster.await_cloud(reason::CREATING, "The load balancer is being created."))
}

/// Deletes the load balancer. From an adopted or protected one, removes only our additions.
pub(super) fn remove(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    network: Option<u64>,
) -> Flow {
    let all = project.balancers(cluster)?;
    let all = Vec::from_iter(all.iter().filter(|it| was_in_use(it, cluster, project)).cloned());
    let Some(balancer) = project.only_own(Family::Balancer, &all, |it| &it.entry)? else {
        return Ok(());
    };
    let listed = ListedBalancer { project, balancer: balancer.clone() };
    if !listed.is_adopted() && !balancer.entry.is_protected {
        return project.delete(cluster, Family::Balancer, &balancer.entry);
    }
    let LoadBalancerStatus { own_targets, own_services, .. } = listed.status(cluster).clone();
    for target in balancer.targets.iter().filter(|it| own_targets.contains(&it.to_string())) {
        listed.remove_target(cluster, *target)?;
    }
    for service in balancer.services.iter().filter(|it| own_services.contains(&it.listen_port)) {
        listed.delete_service(cluster, service.listen_port)?;
    }
    if let Some(id) = network.filter(|id| balancer.networks.contains(id)) {
        listed.change(cluster, BalancerChange::Detach(id), "leave the network")?;
    }
    project.relabel(cluster, Family::Balancer, &balancer.entry, |entry| {
        let ours = project.labels();
        entry.labels.retain(|key, _| !ours.contains_key(key) && key != cloud_label::ADOPTED);
    })
}

/// Whether the cluster has used this load balancer. Users put the cluster's label on others too.
fn was_in_use(balancer: &Balancer, cluster: &ClusterDraft<'_>, project: &Project<'_>) -> bool {
    let (entry, status) = (&balancer.entry, cluster.before.status());
    let known = status.control_plane_load_balancer.as_ref().and_then(|it| it.ipv4.as_deref());
    let is_marked = project.surely_owns(entry);
    let looks_it = entry.name.contains(OWN_NAME) || entry.labels.contains_key(cloud_label::ADOPTED);
    known.is_some_and(|address| has_address(balancer, address))
        || match cluster_spec::balancer(cluster.before) {
            Some(spec) => is_marked || looks_it || non_blank(&spec.name) == Some(&entry.name),
            None => is_marked && looks_it,
        }
}

fn is_claimed(entry: &Entry) -> bool {
    entry.labels.keys().any(|key| key.starts_with(cloud_label::CLUSTER_PREFIX))
}

fn has_address(balancer: &Balancer, host: &str) -> bool {
    let addresses = [balancer.ipv4.map(IpAddr::V4), balancer.ipv6.map(IpAddr::V6)];
    host.parse().is_ok_and(|host| addresses.contains(&Some(host)))
}
