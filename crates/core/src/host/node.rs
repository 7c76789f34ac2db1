//! Asking the workload cluster about a server whose SSH port does not answer.

use super::HostDraft;
use crate::prelude::*;
use crate::rules::identity::{self, server_in};
use crate::rules::nodes;

/// How to search for the Node.
#[derive(Clone, Copy)]
pub(super) enum Search {
    /// Under the name that it usually has, which is cheap enough to repeat.
    ByHostname,
    /// Among all Nodes, before a reset.
    Everywhere,
}

/// What the Node with the server's provider ID says.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kubelet {
    /// There is no such Node, it has not reported since the install, or it cannot be read.
    Silent,
    NotReady,
    Ready,
}

pub(super) fn kubelet(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    search: Search,
) -> Flow<Kubelet> {
    let (Some(owner), Some(cluster)) = (host.seen.owner_of(machine), host.seen.cluster_of(machine))
    else {
        return Ok(Kubelet::Silent);
    };
    let call = match (search, identity::hostname(machine, cluster, host.server())) {
        (Search::ByHostname, Ok(name)) => WorkloadCall::ReadNode(name.to_string()),
        _ => WorkloadCall::ListNodes,
    };
    let nodes = match catch(nodes::read(host, owner, call))? {
        Ok(nodes) => nodes,
        Err(outage) if matches!(search, Search::Everywhere) && is_worth_waiting(host, cluster) => {
            return Err(outage.until(later(host.now, host.settings.retry_interval())).into());
        }
        Err(_) => Vec::new(),
    };
    let is_own =
        |node: &&Node| node.provider_id.as_deref().and_then(server_in) == Some(host.server());
    // Ignore an earlier machine's Node, whose `Ready` cannot have changed since the install began.
    let reports = nodes.iter().filter(is_own).filter_map(|node| node.conditions.get("Ready"));
    let mut new =
        reports.filter(|(_, since)| since.is_some_and(|it| installed_at(host, machine) <= it));
    Ok(match new.find(|(status, _)| status != "Unknown") {
        Some((status, _)) if status == "True" => Kubelet::Ready,
        Some(_) => Kubelet::NotReady,
        None => Kubelet::Silent,
    })
}

/// Whether to wait for an unreachable workload cluster, so that no running Node is reset. Its API
/// may run on this very server, so the wait lasts one more boot timeout at most.
fn is_worth_waiting(host: &HostDraft<'_>, cluster: WorkloadCluster<'_>) -> bool {
    let has_answered =
        cluster.capi.status.as_ref().is_some_and(|it| it.initialization.control_plane_initialized);
    let wait = host.status().wait.as_ref();
    has_answered && wait.is_some_and(|it| host.now < later(it.until.0, host.settings.boot_timeout))
}

/// When the install began. Falls back on the machine's creation, since CAPH stores no such time.
fn installed_at(host: &HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Timestamp {
    let started = host.status().installation.as_ref().and_then(|it| it.started_at.as_ref());
    started.or(machine.metadata.creation_timestamp.as_ref()).map_or(Timestamp::MAX, |time| time.0)
}
