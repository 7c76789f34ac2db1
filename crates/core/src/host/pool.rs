//! A host that no machine holds: `inspecting`, `invalid` and `available`.

use ironherd_api::conditions::{
    CLUSTER_ASSOCIATED, HARDWARE_INSPECTED, READY, ROOT_DEVICE_HINTS_VALIDATED, reason,
};
use ironherd_api::host::ProvisioningState as State;
use ironherd_api::names::annotation as key;

use super::rescue_boot::{self, Errand};
use super::{HostDraft, association, checks, disks, guards, order, retirement, server_name};
use crate::effect::Urgency;
use crate::flow::{Flow, Halt, Stall, catch};
use crate::robot::Account;
use crate::standing::is_retired;

pub(super) fn advance(host: &mut HostDraft<'_>) -> Flow {
    if is_retired(host.before) {
        return retirement::rest(host);
    } else if host.state() == Some(State::Retired) {
        return retirement::end(host);
    }
    let account = host.tolerate(association::account)?;
    order::check_rescue_key(host)?;
    let requested = guards::is_inspection_requested(host);
    let inspecting = host.state() == Some(State::Inspecting);

    if host.status().failure.is_some() && (inspecting || !requested) {
        return rest_after_failure(host);
    }
    let under_way = !rescue_boot::is_before_reset(host);
    if requested || under_way || host.status().hardware_details.is_none() {
        return inspect(host, account);
    }
    if may_have_armed(host) {
        // The request was taken back before the reset.
        rescue_boot::abandon(host)?;
    }
    validate(host)
}

fn inspect<'a>(host: &mut HostDraft<'a>, account: Result<Account<'a>, Stall>) -> Flow {
    let account = match catch(clearance(host, account))? {
        Ok(account) => account,
        Err(obstacle) => return stand_down(host, obstacle),
    };
    if host.state() != Some(State::Inspecting) {
        host.status().failure = None;
        host.enter(
            State::Inspecting,
            &Stall::new(reason::BOOTING_RESCUE, "Arming the rescue system."),
        );
    }
    survey(host, &Errand::new(account, Urgency::Inspection))?;
    conclude(host)
}

/// Once the reset is sent, the rest of an inspection only reads, and no guard stops it.
fn clearance<'a>(
    host: &mut HostDraft<'a>,
    account: Result<Account<'a>, Stall>,
) -> Flow<Account<'a>> {
    if !rescue_boot::is_before_reset(host) {
        return Ok(account?);
    }
    // A host whose account lacks the server says so, whoever else has it.
    if !account.as_ref().is_err_and(|it| it.reason == reason::SERVER_NOT_FOUND) {
        guards::may_inspect(host)?;
    }
    let account = account?;
    if guards::is_inspection_requested(host) {
        server_name::overrule(host, &account)?;
    }
    let server = association::locate(host, &account)?;
    server_name::check(host, &server)?;
    Ok(account)
}

/// An obstacle that only a person can remove calls the inspection off. Others merely delay it.
fn stand_down(host: &mut HostDraft<'_>, obstacle: Stall) -> Flow {
    let has_no_cluster =
        host.condition(CLUSTER_ASSOCIATED).is_some_and(|known| known.status == "False");
    let lasting =
        obstacle.until.is_none() && (has_no_cluster || rescue_boot::is_before_reset(host));
    if lasting && may_have_armed(host) {
        rescue_boot::abandon(host)?;
        let inspected = host.status().hardware_details.is_some();
        host.set_state(inspected.then_some(State::Invalid));
    }
    Err(obstacle.into())
}

/// A host with no state may have lost it in the middle of an inspection. Its key can then be
/// withdrawn only through a cluster.
fn may_have_armed(host: &HostDraft<'_>) -> bool {
    match host.state() {
        None => association::chosen_cluster(host).is_some(),
        Some(state) => state == State::Inspecting,
    }
}

/// Boots the rescue system and reads the hardware. The server stays in that boot.
pub(super) fn survey(host: &mut HostDraft<'_>, errand: &Errand<'_>) -> Flow {
    let rescue = rescue_boot::reach(host, errand)?;
    match disks::read(host, &rescue)? {
        Ok(_) => Ok(()),
        Err(lost) => Err(rescue_boot::try_again(host, &lost.to_string())),
    }
}

/// Puts a host that was surveyed into the pool.
pub(super) fn conclude(host: &mut HostDraft<'_>) -> Flow {
    rescue_boot::finish(host);
    drop_request(host);
    if is_retired(host.before) {
        return Err(retirement::begin(host));
    }
    // The verdict is saved now, but stalls and secrets are for the next step.
    let _ = validate(host);
    Err(Halt::Again)
}

pub(super) fn drop_request(host: &mut HostDraft<'_>) {
    host.drop_annotation(key::INSPECT);
}

fn rest_after_failure(host: &mut HostDraft<'_>) -> Flow {
    rescue_boot::abandon(host)?;
    // Only a new request tries again.
    drop_request(host);
    host.set_state(Some(State::Invalid));
    host.unset(ROOT_DEVICE_HINTS_VALIDATED);
    let failure = catch(rescue_boot::rest_after_failure::<()>(host))?;
    Ok(failure.inspect_err(|failure| host.set_false(HARDWARE_INSPECTED, failure))?)
}

/// Decides between `available` and `invalid` from what is stored. It touches no server.
fn validate(host: &mut HostDraft<'_>) -> Flow {
    host.set_true(HARDWARE_INSPECTED);
    let storage = host.status().hardware_details.clone().unwrap_or_default().storage;
    let hints = disks::hinted(host, &storage).and_then(|it| checks::require_health(host, &it));
    let verdict = guards::is_sole_host(host).and(hints);
    host.set_state(Some(if verdict.is_ok() { State::Available } else { State::Invalid }));
    let verdict = verdict.and_then(|()| guards::may_disturb(host));
    match &verdict {
        Ok(()) => host.set_true(READY),
        Err(Halt::Stall(stall)) => host.report(stall),
        Err(_) => {}
    }
    verdict
}
