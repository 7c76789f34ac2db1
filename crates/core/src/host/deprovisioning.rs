//! `deprovisioning`: back into the rescue system, where neither the old kubelet nor an old
//! installer runs, and from there into the pool.

use ironherd_api::conditions::{PROVISION_SUCCEEDED, reason};
use ironherd_api::host::ProvisioningState as State;
use ironherd_api::names::label;
use ironherd_api::remote::{NodeReset, Pinned};
use kube::ResourceExt;

use super::claim::Claim;
use super::draft::HostDraft;
use super::rescue_boot::{self, Errand};
use super::wait::Awaited;
use super::{association, guards, order, pool, reboot, retirement, server_name};
use crate::binding::consumer;
use crate::effect::SshCall;
use crate::flow::{Flow, Halt, Stall, catch};
use crate::installed;
use crate::standing::is_retired;

pub(super) fn begin(host: &mut HostDraft<'_>) -> Flow {
    guards::may_release(host)?;
    // A boot that was made for the machine admits its cluster's key, so the pool gets another.
    rescue_boot::abandon(host)?;
    host.status().failure = None;
    host.status().holder = None;
    host.object.spec.status = None;
    reboot::end(host)?;
    host.unset(PROVISION_SUCCEEDED);
    if let Claim::Leaving(machine) = Claim::on(host) {
        server_name::recall(host, machine);
    }
    // A person who removes the claim leaves its label, by which that cluster could pause the host.
    if consumer(host.before).is_none() {
        host.object.labels_mut().remove(label::CLUSTER_NAME);
    }
    host.enter(
        State::Deprovisioning,
        &Stall::new(reason::DEPROVISIONING, "The host is being released."),
    );
    Err(Halt::Again)
}

pub(super) fn advance(host: &mut HostDraft<'_>) -> Flow {
    match Claim::on(host) {
        Claim::Leaving(machine) => order::check_secrets(host, machine)?,
        _ => order::check_rescue_key(host)?,
    }
    if host.status().installation.as_ref().is_some_and(|it| !it.node_is_reset) {
        return reset_node(host);
    }
    rescue_boot::check_reboot_was_sent(host)?;
    // The installed system is asked to reboot once at most.
    if host.status().failure.is_some() || !rescue_boot::is_before_reset(host) {
        host.status().installation = None;
    }
    if host.status().failure.is_some() {
        if is_retired(host.before) {
            return retirement::rest(host);
        }
        rescue_boot::abandon(host)?;
        if !guards::is_inspection_requested(host) {
            return rescue_boot::rest_after_failure(host);
        }
        // The request stays until this is stored, so that a crash cannot lose it.
        host.status().failure = None;
        return Err(Halt::Again);
    }
    // This boot is an inspection too, and a request that stayed would repeat it if it fails.
    if guards::is_inspection_requested(host) {
        let account = association::account(host)?;
        server_name::overrule(host, &account)?;
        pool::drop_request(host);
    }

    if rescue_boot::is_before_reset(host)
        && let Err(obstacle) = catch(guards::may_disturb(host))?
    {
        rescue_boot::abandon(host)?;
        return Err(obstacle.into());
    }
    let account = association::account(host)?;
    let errand = Errand {
        way_in: installed_system(host)?,
        ..Errand::new(account.clone(), Claim::urgency(host))
    };
    match host.seen.namespace_terminating {
        true => rescue_boot::reach_without_login(host, &errand)?,
        false => pool::survey(host, &errand)?,
    }
    server_name::mark_free(host, &account)?;
    pool::conclude(host)
}

/// Best effort: a server that does not answer at once is not waited for.
fn reset_node(host: &mut HostDraft<'_>) -> Flow {
    if let Some(system) = installed_system(host)?
        && host.ssh(SshCall::ResetNode(system))? == Ok(NodeReset::Running)
        && !host.is_overdue(Awaited::NodeReset, host.settings.release_timeout / 3)
    {
        return Err(host.poll(reason::DEPROVISIONING, "Waiting for kubeadm reset.").into());
    }
    host.stop_waiting(Awaited::NodeReset);
    host.status().installation.iter_mut().for_each(|it| it.node_is_reset = true);
    Err(Halt::Again)
}

fn installed_system(host: &HostDraft<'_>) -> Flow<Option<Pinned>> {
    match (Claim::on(host), guards::may_release(host)) {
        (Claim::Leaving(machine), Ok(())) => installed::system(host, machine, &host.object),
        _ => Ok(None),
    }
}
