//! From a machine's spec to a new server.

use super::{MachineDraft, install};
use crate::effect::project::CloudServer;
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::install::bootstrap::ignition_version;
use crate::rules::install::cloud_image::{PLACEHOLDER_IMAGE, Source, source};
use crate::rules::project::{Project, Role};
use crate::rules::secrets::Secret;

/// Hetzner's limit.
const MAX_USER_DATA: usize = 32 * 1024;

pub(super) fn create(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    owner: &Machine,
    bootstrap: &str,
) -> Flow<CloudServer> {
    let (spec, own_name) = (&machine.before.spec, name(machine.before));
    let (image, user_data) = match source(spec)? {
        Source::Image(image) => (image, Some(user_data(machine, bootstrap)?)),
        Source::Install(image) => {
            if image.is_whole_disk() {
                ignition_version(&Secret::read(machine, bootstrap)?)?;
            }
            install::rescue_key_id(machine, project)?;
            (PLACEHOLDER_IMAGE, None)
        }
    };
    let role = if is_control_plane(owner) { Role::ControlPlane } else { Role::Worker };
    let (network, public) = (network(machine, project)?, spec.public_network.unwrap_or_default());
    let mut server = NewServer {
        name: own_name.into(),
        location: location(machine, project, owner)?,
        ssh_keys: project.ssh_keys(machine, &spec.ssh_keys)?,
        placement_group: placement_group(machine, project)?,
        network,
        ipv4: public.enable_ipv4 || network.is_none(),
        ipv6: public.enable_ipv6,
        stays_off: user_data.is_none(),
        user_data,
        ..project.new_server(machine, role, &spec.type_, image)?
    };
    server.labels.insert(cloud_label::MACHINE.into(), own_name.into());
    // Hetzner refuses a firewall for a server without a public address.
    if project.cluster.spec.hcloud_firewall.is_some() && (server.ipv4 || server.ipv6) {
        server.firewall = Some(firewall(machine, project)?);
    }
    if server.stays_off {
        if !server.ipv4 && !server.ipv6 {
            return Err(invalid("imageURL", "needs a public address, for the rescue system").into());
        }
        server.labels.insert(cloud_label::BLANK.into(), "true".into());
    }
    // Add the finalizer last, so that a bad token cannot block a deletion before this point.
    machine.add_finalizer();
    project.create_server(machine, server)
}

fn user_data(machine: &MachineDraft<'_>, bootstrap: &str) -> Flow<Redacted<String>> {
    let secret = Secret::read(machine, bootstrap)?;
    let text = str::from_utf8(secret.bytes("value")?).ok();
    let text = text.filter(|text| text.len() <= MAX_USER_DATA).ok_or_else(|| {
        secret.invalid("value", "must be text of at most 32 KiB, to be a cloud server's user data")
    })?;
    Ok(Redacted::new(text.into()))
}

/// The Machine's failure domain or, as in CAPH, a location chosen by the hash of its name.
fn location(machine: &MachineDraft<'_>, project: &Project<'_>, owner: &Machine) -> Flow<String> {
    if let Some(domain) = non_blank(&owner.spec.failure_domain) {
        return Ok(domain.into());
    }
    let mut locations = cluster_spec::locations(project.cluster);
    let domains = &project.cluster.status().failure_domains;
    if cluster_spec::is_managed_by_others(project.cluster) && !domains.is_empty() {
        let open = domains.iter().filter(|it| it.control_plane || !is_control_plane(owner));
        locations = open.map(|it| it.name.clone()).collect();
        locations.sort();
    }
    let hash = crc32fast::hash(name(machine.before).as_bytes()) as usize;
    let Some(index) = hash.checked_rem(locations.len()) else {
        let message =
            "Give the Machine a failureDomain, or the HetznerCluster controlPlaneRegions.";
        return not_ready(reason::INVALID_SPEC, message);
    };
    Ok(locations.swap_remove(index))
}

pub(super) fn network(machine: &mut MachineDraft<'_>, project: &Project<'_>) -> Flow<Option<u64>> {
    if cluster_spec::network(project.cluster).is_none() {
        return Ok(None);
    }
    // An externally managed network may lack our labels, so fall back on the ID in the status.
    let named = project.cluster.status().network_status.as_ref().map(|it| it.id);
    let named = named.filter(|id| *id > 0 && cluster_spec::is_managed_by_others(project.cluster));
    let Some(id) = project.network(machine)?.map(|network| network.entry.id).or(named) else {
        return Err(machine.await_user(reason::NOT_IN_PROJECT, "The cluster's network is missing."));
    };
    Ok(Some(id))
}

fn firewall(machine: &mut MachineDraft<'_>, project: &Project<'_>) -> Flow<u64> {
    let firewall = project.firewall(machine)?.map(|firewall| firewall.entry.id);
    firewall.ok_or_else(|| {
        machine.await_user(reason::NOT_IN_PROJECT, "The cluster's firewall is missing.")
    })
}

fn placement_group(machine: &mut MachineDraft<'_>, project: &Project<'_>) -> Flow<Option<u64>> {
    let Some(wanted) = non_blank(&machine.before.spec.placement_group_name) else {
        return Ok(None);
    };
    let groups = project.groups(machine)?;
    let Some(group) = groups.iter().find(|it| it.entry.name == project.name_for(wanted)) else {
        let message = format!("The HetznerCluster has no placement group {wanted:?}.");
        return Err(machine.await_user(reason::NOT_IN_PROJECT, message));
    };
    Ok(Some(group.entry.id))
}
