//! The lifecycle of a HetznerCluster: what it has in Hetzner Cloud, its vSwitch and its endpoint.

mod balancer;
mod bastion;
mod dedicated;
mod firewall;
mod listed;
mod network;
mod placement;
mod secrets;
mod services;
mod targets;
mod teardown;
mod vswitch;

use ironherd_api::cluster::{self as spec, FailureDomain, Initialization, LoadBalancer, Network};

pub(crate) use self::vswitch::own_members as own_vswitch_members;
use crate::effect::project::{Balancer, Entry, Service};
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::cluster_spec::{self, is_managed_by_others, locations};
use crate::rules::project::{Project, show_problem, with_condition};

type ClusterDraft<'a> = Draft<'a, HetznerCluster>;

/// Decides what happens next to a HetznerCluster.
///
/// `seen` must hold the Cluster that owns it, the Machines and machines of its namespace, and the
/// hosts of its control plane. With a vSwitch or a firewall, also the other hosts of its namespace,
/// and those of all namespaces whose servers it has added to the vSwitch.
pub fn step(
    cluster: &HetznerCluster,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerCluster> {
    let draft = Draft::new(cluster, seen, settings, now);
    let name = cluster_name(cluster, seen);
    if is_managed_by_others(cluster) {
        return pass_readiness_on(draft, name);
    }
    draft.run(name, |draft| match owner_name(cluster, "Cluster") {
        _ if is_deleting(cluster) => teardown::delete(draft, name),
        Some(_) => provision(draft),
        None => {
            not_ready(reason::WAITING_FOR_OWNER, "No Cluster refers to this HetznerCluster yet.")
        }
    })
}

/// Copies `status.ready` of an externally managed cluster to `status.initialization`, the only
/// field that Cluster API reads for this kind. Nothing else is changed.
fn pass_readiness_on(draft: ClusterDraft<'_>, name: Option<&str>) -> Step<HetznerCluster> {
    let mut cluster = draft.before.clone();
    let may_run = draft.may_run(name);
    if let Some(status) = cluster.status.as_mut().filter(|it| may_run && it.ready == Some(true)) {
        status.initialization = Some(Initialization::PROVISIONED);
    }
    Step::new(cluster, Vec::new(), Next::Idle)
}

/// The name of the Cluster, even if a restore from a backup has stripped the owner reference.
fn cluster_name<'a>(cluster: &'a HetznerCluster, seen: &'a Observed) -> Option<&'a str> {
    let mut all = seen.workload_clusters(cluster).into_iter();
    owner_name(cluster, "Cluster")
        .or_else(|| Some(all.find(|it| it.hetzner.metadata.name == cluster.metadata.name)?.name))
        .or_else(|| label_of(cluster, label::CLUSTER_NAME))
}

fn provision(cluster: &mut ClusterDraft<'_>) -> Flow<Progress> {
    cluster.add_finalizer();
    // Drop CAPH's `status.ready`, which nothing would keep up to date.
    cluster.status_mut().ready = None;
    let locations = locations(cluster.before).into_iter();
    cluster.status_mut().failure_domains =
        locations.map(|it| FailureDomain::new(it, true)).collect();
    // Stay ready once provisioned, or Cluster API would turn off the cluster's health checks.
    if cluster.is_provisioned() {
        cluster.set_true(READY);
    }

    secrets::prepare(cluster)?;
    vswitch::forget_other(cluster);
    let mut synced = Ok(());
    if cluster.uses_project() {
        synced = cluster.best_effort(sync_project)?;
    } else {
        cluster.unset(HCLOUD_TOKEN_AVAILABLE);
    }
    if let Some(spec) = &cluster.before.spec.v_switch {
        synced = synced.and(with_condition(cluster, VSWITCH_READY, |it| vswitch::sync(it, spec))?);
    }
    if !cluster.is_provisioned() {
        synced?;
        if !matches!(cluster.endpoint(), (Some(_), Some(_))) {
            let message = "Set controlPlaneEndpoint.host and .port, here or on the Cluster.";
            let missing = NotReady::new(reason::ENDPOINT_MISSING, message);
            return Err(cluster.set_false_and_warn(READY, missing));
        }
    }
    cluster.status_mut().initialization = Some(Initialization::PROVISIONED);
    Ok(Progress::Ready)
}

/// Syncs each of the cluster's cloud resources, even if another fails.
fn sync_project(cluster: &mut ClusterDraft<'_>) -> Flow {
    let project = &Project::open(cluster, cluster.before)?;
    cluster.requeue_at(cluster.next_cloud_sync());
    project.poll_actions(cluster, None)?;
    // This comes before any change, so that the token of another project creates nothing there.
    if let Err(lost) = cluster.best_effort(|cluster| {
        require_complete_lists(cluster, project)?;
        balancer::require_not_lost(cluster, project)?;
        require_own_project(cluster, project)
    })? {
        let has_balancer = cluster_spec::balancer(cluster.before).is_some();
        let type_ = if has_balancer { LOAD_BALANCER_READY } else { NETWORK_READY };
        show_problem(cluster, type_, &lost);
        return Err(lost.into());
    }

    let (mut network, mut balancer, mut groups) = (Ok(None), Ok(()), Ok(()));
    if let Some(spec) = cluster_spec::network(cluster.before) {
        let sync = |it: &mut _| network::sync(it, project, spec).map(Some);
        network = with_condition(cluster, NETWORK_READY, sync)?;
    }
    if let Some(spec) = cluster_spec::balancer(cluster.before) {
        let sync = |it: &mut _| balancer::sync(it, project, spec, network.clone().ok().flatten());
        balancer = with_condition(cluster, LOAD_BALANCER_READY, sync)?;
    }
    if placement::is_used(cluster) {
        let sync = |it: &mut _| placement::sync(it, project);
        groups = with_condition(cluster, PLACEMENT_GROUPS_SYNCED, sync)?;
    }
    let firewall = sync_firewall(cluster, project)?;
    bastion::sync(cluster, project, &network)?;
    Ok(network.and(balancer).and(groups).and(firewall)?)
}

fn sync_firewall(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
) -> Flow<Result<(), NotReady>> {
    if let Some(spec) = &cluster.before.spec.hcloud_firewall {
        return with_condition(cluster, FIREWALL_READY, |it| firewall::sync(it, project, spec));
    } else if firewall::is_used(cluster)
        && with_condition(cluster, FIREWALL_READY, |it| firewall::remove(it, project))?.is_ok()
    {
        cluster.unset(FIREWALL_READY);
    }
    Ok(Ok(()))
}

/// Ends the step if a list misses a resource that exists, which would cause a duplicate or a leak.
fn require_complete_lists(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    // Skip the check after a create, since the lists were read before it.
    if cluster.seen.latest(|it| matches!(it, Effect::Cloud(_, CloudCall::Create(_)))).is_some() {
        return Ok(());
    }
    if let Some(id) = cluster.balancer_id().filter(|id| *id > 0)
        && project.balancers(cluster)?.iter().all(|it| it.entry.id != id)
    {
        project.require_gone(cluster, Family::Balancer, id)?;
    }
    if let Some(id) = cluster.status().network_status.as_ref().map(|it| it.id).filter(|id| *id > 0)
        && project.networks(cluster)?.iter().all(|it| it.entry.id != id)
    {
        project.require_gone(cluster, Family::Network, id)?;
    }
    Ok(())
}

/// Ends the step if the project has nothing of a provisioned cluster: the token is probably wrong.
fn require_own_project(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let balancer = cluster.balancer_id().filter(|id| *id > 0);
    let has_network = cluster.status().network_status.is_some();
    let is_it = |it: &Balancer| Some(it.entry.id) == balancer || project.owns(&it.entry);
    let existing = cluster_spec::existing_network(cluster.before);
    let is_own_network = |it: &Entry| Some(it.id) == existing || project.owns(it);
    if !cluster.is_provisioned()
        || balancer.is_none() && !has_network
        || balancer.is_some() && project.balancers(cluster)?.iter().any(is_it)
        || has_network && project.networks(cluster)?.iter().any(|it| is_own_network(&it.entry))
        || project.servers(cluster)?.iter().any(|it| project.owns(&it.entry))
    {
        return Ok(());
    }
    let message = "The project has nothing of this cluster. Check that the token is the right \
                   project's. If all was deleted, remove status.controlPlaneLoadBalancer and \
                   status.networkStatus.";
    Err(cluster.await_user(reason::NOT_IN_PROJECT, message))
}

pub(crate) fn check_network(spec: &Network) -> Result<(), NotReady> {
    if spec.id.is_some() { Ok(()) } else { network::ranges(spec).map(drop) }
}

pub(crate) fn check_vswitch(vswitch: &spec::VSwitch, network: &Network) -> Result<(), NotReady> {
    addresses::vswitch_range(vswitch)?;
    if network.enabled { network::check_coupling(network, vswitch) } else { Ok(()) }
}

pub(crate) fn check_firewall(spec: &spec::Firewall) -> Result<(), NotReady> {
    firewall::parse(spec).map(drop)
}

pub(crate) fn check_balancer(spec: &LoadBalancer) -> Result<(), NotReady> {
    port("controlPlaneLoadBalancer.port", Some(spec.port))?;
    services::with_extras(Service::default(), spec)?;
    targets::address_family(spec).map(drop)
}

pub(crate) fn check_health_check(spec: &LoadBalancer) -> Result<(), NotReady> {
    let any_port = u16::MAX;
    spec.health_check.iter().try_for_each(|check| services::check(check, any_port).map(drop))
}

impl<'a> ClusterDraft<'a> {
    fn capi(&self) -> Option<&'a Cluster> {
        find(&self.seen.clusters, self.before, owner_name(self.before, "Cluster")?)
    }

    /// Whether the cluster was ever provisioned. After a lost status, its Cluster or Machines tell.
    fn is_provisioned(&self) -> bool {
        let own = self.before.status().initialization;
        let copy = self.capi().and_then(|capi| capi.status.as_ref());
        own == Some(Initialization::PROVISIONED)
            || copy.is_some_and(|status| status.initialization.infrastructure_provisioned)
            || in_namespace(&self.seen.owners, self.before).any(|it| {
                Some(it.spec.cluster_name.as_str()) == owner_name(self.before, "Cluster")
                    && non_blank(&it.spec.provider_id).is_some()
            })
    }

    /// Whether it needs Hetzner Cloud. Dedicated servers behind the user's own endpoint do not.
    pub(crate) fn uses_project(&self) -> bool {
        let status = self.before.status();
        cluster_spec::balancer(self.before).is_some()
            || cluster_spec::network(self.before).is_some()
            || placement::is_used(self)
            || bastion::is_used(self)
            || firewall::is_used(self)
            || status.control_plane_load_balancer.is_some()
            || status.network_status.is_some()
    }

    fn balancer_id(&self) -> Option<u64> {
        self.status().control_plane_load_balancer.as_ref().map(|balancer| balancer.id)
    }

    /// The host and the port, as far as the spec or the Cluster gives them.
    fn endpoint(&self) -> (Option<String>, Option<u16>) {
        let own = self.object.spec.control_plane_endpoint.as_ref();
        let all = || own.into_iter().chain(self.capi().map(|it| &it.spec.control_plane_endpoint));
        let host = all().find_map(|endpoint| non_blank(&endpoint.host));
        (host.map(Into::into), all().find_map(|endpoint| port("", endpoint.port).ok()))
    }
}

fn port(field: &str, number: Option<i32>) -> Result<u16, NotReady> {
    let port = number.and_then(|number| number.try_into().ok()).filter(|port| *port > 0);
    port.ok_or_else(|| invalid(field, "must be a port from 1 to 65535"))
}
