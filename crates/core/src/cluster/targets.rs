//! The targets of the load balancer, which follow the machines of the control plane.
//!
//! Only the cluster's lifecycle writes them, so two machines cannot remove the last two at once.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironherd_api::cluster::LoadBalancer;

use super::listed::{ListedBalancer, normalize};
use super::{ClusterDraft, dedicated};
use crate::effect::project::Target;
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::hosts::holders::host_of;
use crate::rules::identity::cloud_server_in;
use crate::rules::server_state::ServerState;

/// A machine of the control plane.
struct Member<'a> {
    owner: &'a Machine,
    is_leaving: bool,
    /// The targets that lead to its server.
    targets: Vec<Target>,
}

impl Member<'_> {
    fn is_healthy(&self) -> bool {
        machine_is(self.owner, API_SERVER_POD_HEALTHY, "True")
    }

    fn is_provisioned(&self) -> bool {
        non_blank(&self.owner.spec.provider_id).is_some()
    }

    fn has_joined(&self) -> bool {
        let has_node = node_ref(self.owner).is_some();
        self.is_healthy()
            || has_node && machine_condition(self.owner, API_SERVER_POD_HEALTHY).is_none()
    }
}

pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    listed: &ListedBalancer<'_>,
    spec: &LoadBalancer,
) -> Flow {
    let is_selected = address_family(spec)?;
    let is_on_network = listed.balancer.networks.is_empty() || network(cluster, listed).is_some();
    let (members, attached) = (members(cluster, is_on_network), &listed.balancer.targets);
    let admitted = admitted(cluster, &members, attached);
    let admitted = admitted.iter().flat_map(|member| member.targets.iter().copied());
    let wanted: BTreeSet<_> = admitted.filter(is_selected).collect();

    // A target is recorded before it is added, so that it is still known once its machine is gone.
    let of_members = || members.iter().flat_map(|member| &member.targets);
    let recorded = &listed.status(cluster).own_targets;
    let is_own =
        |it: &&Target| recorded.contains(&it.to_string()) || of_members().any(|own| own == *it);
    let mut own: BTreeSet<_> = attached.iter().filter(is_own).chain(&wanted).copied().collect();
    let stale: Vec<_> = own.difference(&wanted).copied().collect();

    let mut attempts = Attempts::default();
    let mut serving = BTreeSet::new();
    let new: Vec<_> =
        wanted.iter().map(ToString::to_string).filter(|it| !recorded.contains(it)).collect();
    listed.status(cluster).own_targets.extend(new);
    for target in &wanted {
        let is_new = members.iter().any(|it| it.targets.contains(target) && !it.is_provisioned());
        if attached.contains(target) || add(cluster, listed, *target, is_new, &mut attempts)? {
            serving.insert(target);
        }
    }
    let serves = |member: &&Member<'_>| member.targets.iter().any(|it| serving.contains(it));
    // Only a machine that has joined counts: a new one needs the load balancer to reach the others.
    let has_successor = members.iter().filter(serves).any(Member::has_joined);
    let is_ending = cluster.capi().is_none_or(is_deleting);
    // A replaced manifest takes a host's claim and addresses away for a moment.
    let lacks_address =
        members.iter().any(|it| !it.is_leaving && it.targets.is_empty() && it.is_provisioned());
    for target in stale {
        let is_kept = match members.iter().find(|member| member.targets.contains(&target)) {
            Some(leaving) if leaving.is_leaving => !has_successor && !is_ending,
            Some(_) => serving.is_empty(),
            None => lacks_address,
        };
        if !is_kept && attempts.make(listed.remove_target(cluster, target))? {
            own.remove(&target);
        }
    }
    listed.status(cluster).own_targets = own.iter().map(ToString::to_string).collect();
    attempts.end()
}

/// Whether the control plane has machines, and all of them have this annotation.
pub(super) fn all_annotated(cluster: &ClusterDraft<'_>, annotation: &str) -> bool {
    let says = |owner: &Machine| {
        let (seen, name) = (cluster.seen, &owner.spec.infrastructure_ref.name);
        find(&seen.cloud_machines, owner, name).is_some_and(|it| is_on(it, annotation))
            || find(&seen.machines, owner, name).is_some_and(|it| is_on(it, annotation))
    };
    let members = members(cluster, false);
    !members.is_empty() && members.iter().all(|member| says(member.owner))
}

/// The machines that may be targets. With kubeadm, each needs a healthy API server, except the
/// first, which joins through the load balancer. Other control planes do not report that.
fn admitted<'m, 'a>(
    cluster: &ClusterDraft<'_>,
    members: &'m [Member<'a>],
    attached: &[Target],
) -> Vec<&'m Member<'a>> {
    let is_gated =
        cluster.capi().is_some_and(|it| it.spec.control_plane_ref.kind == "KubeadmControlPlane");
    let candidates = || members.iter().filter(|it| !it.is_leaving && !it.targets.is_empty());
    let is_attached = |it: &Member<'_>| it.targets.iter().any(|target| attached.contains(target));
    let mut admitted =
        Vec::from_iter(candidates().filter(|it| !is_gated || it.is_healthy() || is_attached(it)));
    if admitted.is_empty() {
        admitted.extend(candidates().min_by_key(|it| it.owner.creation_timestamp()));
    }
    admitted
}

/// Adds a target, and returns whether that has succeeded.
fn add(
    cluster: &mut ClusterDraft<'_>,
    listed: &ListedBalancer<'_>,
    target: Target,
    is_new: bool,
    attempts: &mut Attempts,
) -> Flow<bool> {
    let change = match target {
        Target::Address(address) => BalancerChange::AddAddress(address),
        Target::Server(id) => {
            let network = network(cluster, listed);
            let servers = listed.project.servers(cluster)?;
            let Some(server) = servers.iter().find(|it| it.entry.id == id) else {
                return Ok(false);
            };
            let is_private = network.is_some_and(|id| server.private_ips.contains_key(&id));
            // A target stays public or private, so a new server gets to join the network first.
            let is_joining = is_new && network.is_some() && !is_private;
            if is_joining || ServerState::of_cloud(server).is_transient() {
                cluster.requeue_at(cluster.next_cloud_poll());
                return Ok(false);
            }
            BalancerChange::AddServer { id, is_private }
        }
    };
    attempts.make(listed.change(cluster, change, &format!("add the target {target}")))
}

/// The cluster's network, unless the load balancer is attached to another.
fn network(cluster: &ClusterDraft<'_>, listed: &ListedBalancer<'_>) -> Option<u64> {
    let network = cluster.status().network_status.as_ref().map(|network| network.id);
    let joined = &listed.balancer.networks;
    network.filter(|id| joined.is_empty() || joined.contains(id))
}

impl ListedBalancer<'_> {
    pub(super) fn remove_target(&self, cluster: &mut ClusterDraft<'_>, target: Target) -> Flow {
        let what = format!("remove the target {target}");
        self.change(cluster, BalancerChange::RemoveTarget(target), &what)
    }
}

/// `is_on_network` says that the load balancer can reach private addresses.
fn members<'a>(cluster: &ClusterDraft<'a>, is_on_network: bool) -> Vec<Member<'a>> {
    let (seen, cluster_name) = (cluster.seen, owner_name(cluster.before, "Cluster"));
    let owners = in_namespace(&seen.owners, cluster.before)
        .filter(|it| is_control_plane(it) && Some(it.spec.cluster_name.as_str()) == cluster_name);
    let member = |owner: &'a Machine| {
        let reference = &owner.spec.infrastructure_ref;
        let (is_leaving, targets) = match reference.kind.as_str() {
            "HCloudMachine" => {
                let machine = find(&seen.cloud_machines, owner, &reference.name);
                let id = machine.and_then(|it| non_blank(&it.spec.provider_id));
                let id = id.or(non_blank(&owner.spec.provider_id)).and_then(cloud_server_in);
                (machine.is_some_and(is_deleting), Vec::from_iter(id.map(Target::Server)))
            }
            "HetznerBareMetalMachine" => match find(&seen.machines, owner, &reference.name) {
                Some(machine) => (is_deleting(machine), addresses(cluster, machine, is_on_network)),
                None => return None,
            },
            _ => return None,
        };
        Some(Member { owner, is_leaving: is_leaving || is_deleting(owner), targets })
    };
    owners.filter_map(member).collect()
}

/// The host's addresses. They are targets from the claim on: `kubeadm init` uses the load balancer.
fn addresses(
    cluster: &ClusterDraft<'_>,
    machine: &HetznerBareMetalMachine,
    is_on_network: bool,
) -> Vec<Target> {
    let Some(host) = host_of(machine, cluster.seen) else { return Vec::new() };
    let addresses = match &cluster.before.spec.v_switch {
        Some(vswitch) if is_on_network && dedicated::is_private(cluster, machine) => {
            Vec::from_iter(addresses::held(host, vswitch.id).map(IpAddr::V4))
        }
        _ => dedicated::public_addresses(host),
    };
    addresses.into_iter().map(Target::Address).collect()
}

pub(super) fn address_family(
    spec: &LoadBalancer,
) -> Result<impl Fn(&Target) -> bool + use<>, NotReady> {
    let (ipv4, ipv6) = match non_blank(&spec.target_address_family).map(normalize).as_deref() {
        None | Some("dualstack") => (true, true),
        Some("ipv4") => (true, false),
        Some("ipv6") => (false, true),
        Some(_) => {
            let field = "controlPlaneLoadBalancer.targetAddressFamily";
            return Err(invalid(field, "must be ipv4, ipv6 or dualstack"));
        }
    };
    Ok(move |target: &Target| match target {
        Target::Address(IpAddr::V4(_)) => ipv4,
        Target::Address(IpAddr::V6(_)) => ipv6,
        Target::Server(_) => true,
    })
}
