//! Chooses the cluster whose Robot credentials a host uses.

use std::net::Ipv6Addr;

use super::HostDraft;
use crate::prelude::*;
use crate::rules::hosts::holders::Claim;
use crate::rules::hosts::labels;
use crate::rules::robot::{Account, report_bad_credentials};

/// The Robot account of a claimed host's cluster, or else any in the namespace that has the server.
pub(super) fn account<'a>(host: &mut HostDraft<'a>) -> Flow<Account<'a>> {
    match host.holders().claim {
        Claim::Held(machine) | Claim::Releasing(machine)
            if let Some(cluster) = host.seen.cluster_of(machine) =>
        {
            let account = Account::of(host, cluster);
            match open(host, cluster)? {
                Some(account) => Ok(account),
                None => Err(host.on_fault(&account?, Fault::ServerNotFound)),
            }
        }
        Claim::Held(machine) => {
            let message = format!("The cluster of machine {:?} is missing.", name(machine));
            not_ready(reason::CLUSTER_NOT_FOUND, message)
        }
        _ => associate(host),
    }
}

/// The cluster that was chosen for the host, if it still exists.
pub(super) fn chosen_cluster<'a>(host: &HostDraft<'a>) -> Option<WorkloadCluster<'a>> {
    host.seen.cluster_named(host.before, label_of(&host.object, label::INSPECTED_VIA_CLUSTER)?)
}

/// The name of the cluster that the user has chosen to inspect the host.
pub(super) fn wanted_cluster<'a>(host: &HostDraft<'a>) -> Option<&'a str> {
    annotation(host.before, key::INSPECT_VIA_CLUSTER).filter(|name| !name.is_empty())
}

/// Looks the server up, and records its addresses and labels.
pub(super) fn locate(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow<Server> {
    let server: Option<Server> = host.robot(account, RobotCall::FindServer(host.server()))?;
    let server = server.ok_or_else(|| host.on_fault(account, Fault::ServerNotFound))?;
    host.set_true(CLUSTER_ASSOCIATED);
    note_server(host, &server);
    Ok(server)
}

/// Sets the labels that come from Robot if they are missing, as on a host from CAPH. Never blocks.
pub(super) fn restore_labels(host: &mut HostDraft<'_>) -> Flow {
    if labels::has_those_from_robot(&host.object) {
        return Ok(());
    }
    let listed = host.best_effort(|host| {
        account(host)?.call::<Option<Server>>(host, RobotCall::FindServer(host.server()))
    })?;
    listed.iter().flatten().for_each(|server| labels::set_from_robot(&mut host.object, server));
    Ok(())
}

fn associate<'a>(host: &mut HostDraft<'a>) -> Flow<Account<'a>> {
    let mut candidates = candidates(host)?;
    let chosen = chosen_cluster(host).map(|cluster| cluster.name);
    host.seen.rotate(&mut candidates);
    candidates.sort_by_key(|cluster| Some(cluster.name) != chosen);
    if let Some(&kept) = candidates.first()
        && Some(kept.name) == chosen
        && host.object.is_true(CLUSTER_ASSOCIATED)
        && let Some(account) = open(host, kept)?
    {
        return Ok(account);
    }
    search(host, &candidates)
}

fn candidates<'a>(host: &mut HostDraft<'a>) -> Flow<Vec<WorkloadCluster<'a>>> {
    let mut clusters = host.seen.workload_clusters(host.before);
    let namespace = namespace(host.before);
    let none = match wanted_cluster(host) {
        Some(wanted) => {
            clusters.retain(|cluster| cluster.name == wanted);
            let message = format!(
                "The annotation get-hardwaredetails-via-wl-cluster names {wanted:?}, but namespace \
                 {namespace:?} has no such Cluster with a HetznerCluster. No other is tried."
            );
            NotReady::new(reason::CLUSTER_NOT_FOUND, message)
        }
        None => {
            let message = format!(
                "Namespace {namespace:?} has no Cluster with a HetznerCluster, so there are no \
                 Robot credentials. The host continues once there is one."
            );
            NotReady::new(reason::NO_CLUSTER, message)
        }
    };
    if clusters.is_empty() {
        host.unset(ROBOT_CREDENTIALS_AVAILABLE);
        return Err(dissociate(host, none));
    }
    Ok(clusters)
}

/// Asks each cluster's account in turn for the server.
fn search<'a>(host: &mut HostDraft<'a>, candidates: &[WorkloadCluster<'a>]) -> Flow<Account<'a>> {
    let mut unanswered = Vec::new();
    for &cluster in candidates {
        match catch(ask_for_server(host, cluster))? {
            Ok((_, None)) => {}
            Ok((account, Some(server))) => {
                choose(host, cluster);
                host.set_true(CLUSTER_ASSOCIATED);
                host.set_true(ROBOT_CREDENTIALS_AVAILABLE);
                note_server(host, &server);
                return Ok(account);
            }
            Err(not_ready) => unanswered.push((cluster, not_ready)),
        }
    }

    let retry = unanswered.iter().filter_map(|(_, not_ready)| not_ready.until).min();
    // Prefer a cluster that is not paused: a paused one would pause the host, and end its search.
    if let Some((cluster, why)) = unanswered.into_iter().min_by_key(|(it, _)| it.capi.spec.paused) {
        if !cluster.capi.spec.paused {
            choose(host, cluster);
        }
        // Overwrite an earlier error, which may be about credentials that were replaced since.
        if !report_bad_credentials(host, &why) && !host.object.is_true(ROBOT_CREDENTIALS_AVAILABLE)
        {
            host.set(ROBOT_CREDENTIALS_AVAILABLE, "Unknown", &why);
        }
        host.set(CLUSTER_ASSOCIATED, "Unknown", &why);
        return Err(NotReady { until: retry, ..why }.into());
    }

    let mut names: Vec<_> = candidates.iter().map(|cluster| cluster.name).collect();
    names.sort_unstable();
    let message = format!(
        "Server {} is not in the Robot account of any of these clusters: {}. Check spec.serverID. \
         It is looked up again after any change to the host or to the credentials.",
        host.server(),
        names.join(", ")
    );
    host.set_true(ROBOT_CREDENTIALS_AVAILABLE);
    Err(dissociate(host, NotReady::new(reason::SERVER_NOT_FOUND, message)))
}

fn ask_for_server<'a>(
    host: &HostDraft<'a>,
    cluster: WorkloadCluster<'a>,
) -> Flow<(Account<'a>, Option<Server>)> {
    if cluster.capi.spec.paused {
        return not_ready(reason::PAUSED, format!("Cluster {:?} is paused.", cluster.name));
    }
    let account = Account::of(host, cluster)?;
    let server = account.call(host, RobotCall::FindServer(host.server()))?;
    Ok((account, server))
}

/// Reads a cluster's credentials, and shows whether they work. `None` if they lack the server.
fn open<'a>(host: &mut HostDraft<'a>, cluster: WorkloadCluster<'a>) -> Flow<Option<Account<'a>>> {
    let account = catch(Account::of(host, cluster))?
        .inspect_err(|not_ready| _ = report_bad_credentials(host, not_ready))?;
    match host.call::<()>(account.effect(RobotCall::CheckAccess(host.server())))? {
        Ok(()) => {
            host.set_true(ROBOT_CREDENTIALS_AVAILABLE);
            host.set_true(CLUSTER_ASSOCIATED);
        }
        Err(Fault::ServerNotFound) => {
            host.set_true(ROBOT_CREDENTIALS_AVAILABLE);
            return Ok(None);
        }
        Err(rejection @ Fault::Unauthorized(_)) => return Err(host.on_fault(&account, rejection)),
        // In an outage, keep a login that has worked, so that idle hosts do not all poll Robot.
        Err(fault) => {
            let doubt = account.explain(host, &fault);
            let was_good = host.object.is_true(ROBOT_CREDENTIALS_AVAILABLE);
            if !was_good {
                host.set(ROBOT_CREDENTIALS_AVAILABLE, "Unknown", &doubt);
            }
            if !was_good || matches!(fault, Fault::Throttled(_)) {
                host.requeue_for(&doubt);
            }
        }
    }
    Ok(Some(account))
}

fn choose(host: &mut HostDraft<'_>, cluster: WorkloadCluster<'_>) {
    host.object.labels_mut().insert(label::INSPECTED_VIA_CLUSTER.into(), cluster.name.into());
}

fn dissociate(host: &mut HostDraft<'_>, why: NotReady) -> Halt {
    if let Some(labels) = &mut host.object.metadata.labels {
        labels.remove(label::INSPECTED_VIA_CLUSTER);
    }
    host.set_false_and_warn(CLUSTER_ASSOCIATED, why)
}

fn note_server(host: &mut HostDraft<'_>, server: &Server) {
    let own_address = |network: Ipv6Addr| Ipv6Addr::from_bits(network.to_bits() | 2);
    host.status_mut().ipv4 = server.ipv4.map(|ip| ip.to_string());
    host.status_mut().ipv6 = server.ipv6_net.map(|network| own_address(network).to_string());
    labels::set_from_robot(&mut host.object, server);
}
