//! A host that no machine holds: `inspecting`, `invalid` and `available`.

use ironherd_api::host::ProvisioningState as State;
use ironherd_api::host::phase::{Boot, Findings, Phase};

use super::rescue_boot::{self, RescueBootRequest};
use super::{
    HostDraft, address, association, checks, disks, firewall, guards, keys, retirement, server_name,
};
use crate::prelude::*;
use crate::rules::hosts::retirement::is_retired;
use crate::rules::robot::Account;

/// `inspection` is the boot of the inspection that is under way, if there is one.
pub(super) fn advance(
    host: &mut HostDraft<'_>,
    inspection: Option<Boot>,
    failure: Option<Failure>,
) -> Flow<Progress> {
    if is_retired(host.before) {
        return retirement::cancel_boot_and_enter(host);
    }
    let account = host.best_effort(association::account)?;
    keys::check_rescue_key(host)?;
    let is_requested = guards::is_inspection_requested(host);

    if let Some(failure) = failure.filter(|_| inspection.is_some() || !is_requested) {
        return stay_failed(host, failure);
    }
    let has_restarted = inspection.is_some_and(|boot| !boot.is_before_restart());
    if is_requested || has_restarted || host.status().hardware_details.is_none() {
        return inspect(host, inspection, account);
    } else if may_have_armed(host) {
        // The request for an inspection was removed before the reset.
        rescue_boot::cancel(host)?;
    }
    association::restore_labels(host)?;
    address::expire(host)?;
    validate(host)?;
    Ok(Progress::Ready)
}

/// Whether the server has been in the rescue system since its last install.
pub(super) fn has_stopped(phase: &Phase) -> bool {
    matches!(
        phase,
        Phase::Available | Phase::Invalid(Findings { is_inspected: true, failure: None })
    )
}

fn inspect<'a>(
    host: &mut HostDraft<'a>,
    inspection: Option<Boot>,
    account: Result<Account<'a>, NotReady>,
) -> Flow<Progress> {
    let boot = inspection.unwrap_or(Boot::NotStarted);
    // After the reset an inspection only reads, so no guard stops it.
    let allowed =
        if boot.is_before_restart() { catch(require_guards(host, account))? } else { account };
    let account = match allowed {
        Ok(account) => account,
        Err(why) => return postpone_or_cancel(host, boot, why),
    };
    if inspection.is_none() {
        host.status_mut().failure = None;
        host.unset(ROBOT_FIREWALL_OPEN);
        host.enter(State::Inspecting, reason::BOOTING_RESCUE, "Arming the rescue system.");
    }
    if let Some(cluster) = association::chosen_cluster(host) {
        firewall::check_once(host, cluster)?;
    }
    let request = RescueBootRequest::new(account, Urgency::Inspection);
    rescue_boot::advance(host, boot, &request, finish_inspection)
}

/// Checks that the server may be reset for an inspection.
fn require_guards<'a>(
    host: &mut HostDraft<'a>,
    account: Result<Account<'a>, NotReady>,
) -> Flow<Account<'a>> {
    // Report a server that the account lacks first, even if another host or machine names it.
    if !account.as_ref().is_err_and(|it| it.reason == reason::SERVER_NOT_FOUND) {
        guards::require_may_inspect(host)?;
    }
    let account = account?;
    if guards::is_inspection_requested(host) {
        server_name::accept_current(host, &account)?;
    }
    let server = association::locate(host, &account)?;
    server_name::check(host, &server)?;
    Ok(account)
}

/// Cancels the inspection if `why` has no retry time. Otherwise the inspection only waits.
fn postpone_or_cancel(host: &mut HostDraft<'_>, boot: Boot, why: NotReady) -> Flow<Progress> {
    let has_no_cluster = host.object.false_condition(CLUSTER_ASSOCIATED).is_some();
    if why.until.is_none() && (has_no_cluster || boot.is_before_restart()) && may_have_armed(host) {
        rescue_boot::cancel(host)?;
        host.set_state(host.status().hardware_details.as_ref().map(|_| State::Invalid));
    }
    Err(why.into())
}

/// Whether the rescue system may be armed. A host without a state may have lost it in the middle of
/// an inspection, and needs a cluster to remove its key from Robot.
fn may_have_armed(host: &HostDraft<'_>) -> bool {
    let phase = Phase::of(&host.object);
    matches!(phase, Phase::Inspecting { .. })
        || matches!(phase, Phase::New(_)) && association::chosen_cluster(host).is_some()
}

/// Ends a boot that has read the hardware, and puts the host into the pool or retires it.
pub(super) fn finish_inspection(host: &mut HostDraft<'_>) -> Flow<Progress> {
    host.status_mut().rescue_boot = None;
    remove_annotation(&mut host.object, key::INSPECT);
    if is_retired(host.before) {
        return Ok(retirement::enter(host));
    }
    // Save the result together with the hardware. The next step reports any problem.
    let _ = catch(validate(host))?;
    Ok(Progress::Advanced)
}

/// Cleans up after a failed inspection. Only a new request tries again.
fn stay_failed(host: &mut HostDraft<'_>, failure: Failure) -> Flow<Progress> {
    rescue_boot::cancel(host)?;
    remove_annotation(&mut host.object, key::INSPECT);
    host.set_state(Some(State::Invalid));
    host.unset(ROOT_DEVICE_HINTS_VALIDATED);
    host.set_false(HARDWARE_INSPECTED, &failure.clone().into());
    rescue_boot::stay_failed(host, failure)
}

/// Decides between `available` and `invalid` from the stored hardware. It makes no call.
fn validate(host: &mut HostDraft<'_>) -> Flow {
    host.set_true(HARDWARE_INSPECTED);
    let storage = host.status().hardware_details.clone().unwrap_or_default().storage;
    let hints = disks::hinted(host, &storage).and_then(|it| checks::require_health(host, &it));
    let valid = guards::require_sole_host(host).and(hints);
    host.set_state(Some(if valid.is_ok() { State::Available } else { State::Invalid }));
    let ready = catch(valid.and_then(|()| guards::require_may_reboot(host)))?;
    ready.inspect_err(|why| host.report(why))?;
    host.set_true(READY);
    Ok(())
}
