//! The firewall of the cluster's cloud servers. A new server gets it at its creation.

mod own_traffic;
mod rules;

use std::collections::BTreeSet;

use ironherd_api::cluster::Firewall;

use self::own_traffic::Peers;
pub(super) use self::rules::parse;
use super::ClusterDraft;
use crate::effect::project::CloudServer;
use crate::prelude::*;
use crate::rules::project::{Project, Role, public_addresses};
use crate::rules::server_state::ServerState;

/// Whether the spec has a firewall, or the condition shows that one is left to delete.
pub(super) fn is_used(cluster: &ClusterDraft<'_>) -> bool {
    cluster.before.spec.hcloud_firewall.is_some()
        || cluster.object.condition(FIREWALL_READY).is_some()
}

/// Creates the firewall or corrects its rules, and then applies it to the nodes that lack it.
pub(super) fn sync(cluster: &mut ClusterDraft<'_>, project: &Project<'_>, spec: &Firewall) -> Flow {
    if cluster.object.condition(FIREWALL_READY).is_none() {
        cluster.set_false(FIREWALL_READY, &NotReady::new(reason::CREATING, "It is being created."));
    }
    let (users, nodes) = (parse(spec)?, nodes(cluster, project)?);
    let restricts_outbound = users.iter().any(|rule| !rule.is_inbound);
    let with_own_traffic = |peers| {
        let own = own_traffic::rules(cluster, &nodes, peers).into_iter();
        let own = own.filter(|rule| rule.is_inbound || restricts_outbound);
        let all = rules::merge(users.iter().cloned().chain(own).collect());
        rules::require_within_limits(&all).map(|()| all)
    };
    let wanted =
        with_own_traffic(Peers::All).or_else(|_| with_own_traffic(Peers::WithoutPrivateAddress))?;

    let id = match project.firewall(cluster)? {
        None => {
            let blueprint = Blueprint::FirewallWithRules(wanted);
            project.create(cluster, Family::Firewall, project.name_for("nodes"), blueprint)?
        }
        Some(found) if BTreeSet::from_iter(&found.rules) == BTreeSet::from_iter(&wanted) => {
            found.entry.id
        }
        Some(found) => {
            let call = CloudCall::SetRules(found.entry.id, wanted);
            project.change::<()>(cluster, call, "set the rules of the firewall")?;
            found.entry.id
        }
    };
    let mut attempts = Attempts::default();
    // Hetzner refuses a firewall for a server without a public address.
    let open = nodes.iter().filter(|it| !it.firewalls.contains(&id));
    for server in open.filter(|it| public_addresses(it).next().is_some()) {
        if ServerState::of_cloud(server).is_transient() {
            cluster.requeue_at(cluster.next_cloud_poll());
            continue;
        }
        let what = format!("put server {:?} behind the firewall", server.entry.name);
        attempts.make(project.change(
            cluster,
            CloudCall::ApplyFirewall(id, server.entry.id),
            &what,
        ))?;
    }
    attempts.end()
}

/// Takes the firewall off the nodes, and deletes it.
pub(super) fn remove(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let Some(firewall) = project.firewall(cluster)? else { return Ok(()) };
    let id = firewall.entry.id;
    for server in nodes(cluster, project)?.iter().filter(|it| it.firewalls.contains(&id)) {
        let what = format!("take the firewall off server {:?}", server.entry.name);
        project.change::<()>(cluster, CloudCall::RemoveFirewall(id, server.entry.id), &what)?;
    }
    project.delete(cluster, Family::Firewall, &firewall.entry)
}

/// The servers of the cluster's machines. The label is not enough for a server from CAPH, since a
/// cluster of the same name in another namespace may have set it.
fn nodes(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow<Vec<CloudServer>> {
    let (servers, seen, before) = (project.servers(cluster)?, cluster.seen, cluster.before);
    let has_machine =
        |it: &CloudServer| find(&seen.cloud_machines, before, &it.entry.name).is_some();
    let is_node = |it: &&CloudServer| {
        let is_own = project.surely_owns(&it.entry) || project.owns(&it.entry) && has_machine(it);
        is_own && !Role::Bastion.is_on(&it.entry)
    };
    Ok(servers.iter().filter(is_node).cloned().collect())
}
