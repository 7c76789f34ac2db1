//! The bastion server. Its problems never make the cluster unready.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironherd_api::cluster::Bastion;

use super::ClusterDraft;
use super::listed::normalize;
use crate::effect::project::{CloudServer, Firewall};
use crate::prelude::*;
use crate::rules::addresses::cidr;
use crate::rules::project::{Project, Role, failure_of, public_addresses, show_problem};
use crate::rules::server_state::ServerState;

const NAME: &str = "bastion";

/// Whether the spec has a bastion, or the condition shows that one is left to delete.
pub(super) fn is_used(cluster: &ClusterDraft<'_>) -> bool {
    cluster.before.spec.bastion.is_some() || cluster.object.condition(BASTION_READY).is_some()
}

pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    network: &Result<Option<u64>, NotReady>,
) -> Flow {
    if !is_used(cluster) {
        return Ok(());
    }
    let before = cluster.before;
    let server = cluster.best_effort(|cluster| match &before.spec.bastion {
        Some(spec) => find_or_create(cluster, project, spec, network).map(Some),
        None => remove(cluster, project).map(|()| None),
    })?;
    match &server {
        Ok(Some(server)) => {
            let on_its_way = [reason::CREATING, reason::INSTANCE_STARTING, reason::CLOUD_REFUSED];
            let is_new = on_its_way.iter().any(|it| cluster.object.has_reason(BASTION_READY, it));
            project.show_server(cluster, BASTION_READY, server, is_new)?;
        }
        Ok(None) => cluster.unset(BASTION_READY),
        Err(why) => show_problem(cluster, BASTION_READY, why),
    }
    if let Ok(server) = server {
        let addresses = server.iter().flat_map(public_addresses);
        cluster.status_mut().bastion_addresses = addresses.map(|it| it.to_string()).collect();
    }
    Ok(())
}

/// Finds or creates the bastion. Its firewall comes first, so the server is never unprotected.
fn find_or_create(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &Bastion,
    network: &Result<Option<u64>, NotReady>,
) -> Flow<CloudServer> {
    if cluster.object.condition(BASTION_READY).is_none() {
        cluster.set_false(BASTION_READY, &NotReady::new(reason::CREATING, "It is being created."));
    }
    if network == &Ok(None) {
        return Err(invalid("bastion", "needs hcloudNetwork.enabled").into());
    }
    let firewall = sync_firewall(cluster, project, spec)?;
    if let Some(server) = find_server(cluster, project)? {
        let state = ServerState::of_cloud(&server);
        if let Some(why) = failure_of(cluster, "create_server") {
            if state != ServerState::Deleting {
                project.delete(cluster, Family::Server, &server.entry)?;
            }
            return Err(cluster.await_user(reason::CLOUD_REFUSED, why));
        } else if state.is_transient() {
            return Ok(server);
        }
        if !server.firewalls.contains(&firewall) {
            let call = CloudCall::ApplyFirewall(firewall, server.entry.id);
            project.change::<()>(cluster, call, "put the bastion behind its firewall")?;
        }
        if let Ok(Some(network)) = *network {
            project.join_network(cluster, &server, network)?;
        }
        return Ok(server);
    }

    let Ok(network) = *network else {
        return Err(cluster.await_user(reason::CREATING, "Waiting for the network."));
    };
    let first_region = cluster.before.spec.control_plane_regions.first().map(String::as_str);
    let location = non_blank(&spec.region).or(first_region).map(normalize);
    let location = location.ok_or_else(|| invalid("bastion.region", "is needed"))?;
    let ssh_keys = project.ssh_keys(cluster, &spec.ssh_keys)?;
    // Without a key, Hetzner would set a root password.
    if ssh_keys.is_empty() {
        return Err(invalid("bastion.sshKeys", "or spec.sshKeys.hcloud must name a key").into());
    }
    let server = NewServer {
        name: project.name_for(NAME),
        location,
        ssh_keys,
        network,
        firewall: Some(firewall),
        ipv4: true,
        ipv6: true,
        ..project.new_server(cluster, Role::Bastion, &spec.type_, &spec.image_name)?
    };
    project.create_server(cluster, server)
}

/// Creates or updates the bastion's firewall, and returns its ID.
fn sync_firewall(
    cluster: &mut ClusterDraft<'_>,
    project: &Project<'_>,
    spec: &Bastion,
) -> Flow<u64> {
    let sources = spec.allowed_cidrs.iter().map(|it| cidr("bastion.allowedCIDRs", it));
    let sources = sources.collect::<Result<BTreeSet<_>, _>>()?;
    if sources.is_empty() {
        return Err(invalid("bastion.allowedCIDRs", "must not be empty").into());
    }
    let Some(Firewall { entry, only_ssh_from, .. }) = find_firewall(cluster, project)? else {
        let blueprint = Blueprint::Firewall(sources.into_iter().collect());
        return project.create(cluster, Family::Firewall, project.name_for(NAME), blueprint);
    };
    if only_ssh_from.map(BTreeSet::from_iter).as_ref() != Some(&sources) {
        let call = CloudCall::AdmitSsh(entry.id, sources.into_iter().collect());
        project.change::<()>(cluster, call, "set the rule of the bastion's firewall")?;
    }
    Ok(entry.id)
}

/// Deletes the server and, once that is gone, its firewall.
pub(super) fn remove(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    if let Some(server) = find_server(cluster, project)? {
        if ServerState::of_cloud(&server) != ServerState::Deleting {
            project.delete(cluster, Family::Server, &server.entry)?;
        }
        return Err(cluster.await_cloud(reason::DELETING, "The bastion is being deleted."));
    }
    let Some(firewall) = find_firewall(cluster, project)? else { return Ok(()) };
    project.delete(cluster, Family::Firewall, &firewall.entry)
}

fn find_server(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow<Option<CloudServer>> {
    let is_it =
        |it: &&CloudServer| project.surely_owns(&it.entry) && Role::Bastion.is_on(&it.entry);
    Ok(project.servers(cluster)?.iter().find(is_it).cloned())
}

/// The bastion's firewall. CAPH creates none, so one without the namespace label is the user's.
fn find_firewall(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow<Option<Firewall>> {
    let firewalls: Arc<[Firewall]> = project.read(cluster, CloudCall::ListFirewalls)?;
    let is_it = |it: &&Firewall| project.surely_owns(&it.entry) && !Role::Node.is_on(&it.entry);
    Ok(firewalls.iter().find(is_it).cloned())
}
