//! `deprovisioning`: boot the server into the rescue system, where neither the old kubelet nor an
//! old installer runs, and hand the host on to its cleaning or to the pool.

use ironherd_api::host::phase::{Boot, Phase, Release};
use ironherd_api::host::{BootStage, ProvisioningState as State};

use super::rescue_boot::{self, RescueBootRequest};
use super::wait::Awaited;
use super::{
    HostDraft, address, association, cleaning, guards, keys, reboot, retirement, server_name,
};
use crate::prelude::*;
use crate::rules::hosts::holders::Claim;
use crate::rules::hosts::installed;
use crate::rules::hosts::retirement::is_retired;
use crate::rules::restart;

pub(super) fn begin(host: &mut HostDraft<'_>) -> Flow<Progress> {
    guards::require_unused(host)?;
    // Cancel the machine's rescue boot: its cluster's key can log in to that, so it is not reused.
    rescue_boot::cancel(host)?;
    host.status_mut().failure = None;
    host.status_mut().holder = None;
    host.object.spec.status = None;
    reboot::clear(host);
    host.unset(PROVISION_SUCCEEDED);
    host.unset(ROBOT_FIREWALL_OPEN);
    if !host.object.is_true(PRIVATE_ADDRESS_ASSIGNED) {
        host.unset(PRIVATE_ADDRESS_ASSIGNED);
    }
    host.stop_timer(Timer::Provisioned);
    match host.holders().claim {
        Claim::Releasing(machine) => server_name::restore(host, machine),
        // A person has removed the claim. The label must go too, or a pause would still apply.
        Claim::None => drop(host.object.labels_mut().remove(label::CLUSTER_NAME)),
        Claim::Held(_) | Claim::Dangling(_) => {}
    }
    host.enter(State::Deprovisioning, reason::DEPROVISIONING, "The host is being released.");
    // Start the first wait in the same write. So its deadline runs from the start of the release.
    if Phase::of(&host.object) == Phase::Deprovisioning(Release::ResettingNode) {
        let (waiting, _) = waiting_for_node_reset(host);
        host.report(&waiting);
    }
    Ok(Progress::Advanced)
}

pub(super) fn advance(host: &mut HostDraft<'_>, release: Release) -> Flow<Progress> {
    cleaning::skip_if_retired(host);
    match host.holders().claim {
        Claim::Releasing(machine) => keys::check_secrets(host, machine)?,
        Claim::None | Claim::Held(_) | Claim::Dangling(_) => keys::check_rescue_key(host)?,
    }
    match release {
        Release::ResettingNode => reset_node(host),
        Release::BootingRescue(boot) => boot_rescue(host, boot),
        Release::Failed(failure) => stay_failed(host, failure),
    }
}

/// Runs `kubeadm reset`, as far as possible. A server that does not answer at once is skipped.
fn reset_node(host: &mut HostDraft<'_>) -> Flow<Progress> {
    if let Some(system) = installed_system(host)?
        && host.ssh(SshCall::ResetNode(system))? == Ok(NodeReset::Running)
        && let (waiting, deadline) = waiting_for_node_reset(host)
        && host.now < deadline
    {
        return Err(waiting.into());
    }
    host.stop_waiting(Awaited::NODE_RESET);
    host.status_mut().installation.iter_mut().for_each(|it| it.node_is_reset = true);
    match Phase::of(&host.object) {
        Phase::Deprovisioning(Release::BootingRescue(Boot::NotStarted)) => {
            boot_rescue(host, Boot::NotStarted)
        }
        _ => Ok(Progress::Advanced),
    }
}

fn waiting_for_node_reset(host: &mut HostDraft<'_>) -> (NotReady, Timestamp) {
    let deadline = host.deadline(Awaited::NODE_RESET, host.settings.release_timeout / 3);
    (host.poll(reason::DEPROVISIONING, "Waiting for kubeadm reset."), deadline)
}

fn boot_rescue(host: &mut HostDraft<'_>, boot: Boot) -> Flow<Progress> {
    // Do not wait for a reboot that was never sent, or a reset would follow it.
    if let Some(why) = restart::unsent_ssh_reboot(host) {
        rescue_boot::set_stage(host, BootStage::Arming);
        return Err(why.into());
    }
    // This boot counts as the requested inspection. Remove the annotation, or a failure would loop.
    if guards::is_inspection_requested(host) {
        let account = association::account(host)?;
        server_name::accept_current(host, &account)?;
        remove_annotation(&mut host.object, key::INSPECT);
    }
    if boot.is_before_restart() {
        rescue_boot::require_guards(host)?;
    }
    let mut request = RescueBootRequest::new(association::account(host)?, host.urgency());
    request.can_log_in = !host.seen.namespace_terminating;
    if boot == Boot::Arming {
        request.installed_system = installed_system(host)?;
    }
    let flow = rescue_boot::advance(host, boot, &request, |host| {
        server_name::mark_free(host, &request.account)?;
        host.status_mut().installation = None;
        address::mark_unused(host);
        cleaning::begin(host)
    });
    // Forget the installed system once its reboot has failed, so that any further try is a reset.
    let stage = host.status().rescue_boot.as_ref().map(|it| it.stage);
    if !boot.is_before_restart() && stage != Some(BootStage::Booting) {
        host.status_mut().installation = None;
    }
    flow
}

/// Waits until the host is retired, or a person asks for an inspection.
fn stay_failed(host: &mut HostDraft<'_>, failure: Failure) -> Flow<Progress> {
    host.status_mut().installation = None;
    if is_retired(host.before) {
        return retirement::cancel_boot_and_enter(host);
    } else if !guards::is_inspection_requested(host) {
        return rescue_boot::stay_failed(host, failure);
    }
    rescue_boot::cancel(host)?;
    // The annotation stays until this is saved, so that a crash cannot lose the request.
    host.status_mut().failure = None;
    Ok(Progress::Advanced)
}

fn installed_system(host: &HostDraft<'_>) -> Flow<Option<Pinned>> {
    match (host.holders().claim, guards::require_unused(host)) {
        (Claim::Releasing(machine), Ok(())) => installed::system(host, machine, &host.object),
        _ => Ok(None),
    }
}
