//! Finds the state of a machine's dedicated server. It makes calls only if the server is silent.

use super::MachineDraft;
use crate::prelude::*;
use crate::rules::health_check::strategy::Plan;
use crate::rules::hosts::{has_failed, installed, provisioned_at};
use crate::rules::infra_machine::kubelet_state;
use crate::rules::robot::Account;
use crate::rules::server_state::{
    Answer, Evidence, ProviderView, ServerState, require_server, show_server, shows, starting_since,
};

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(10);

/// Sets `ServerAvailable` during provisioning, when it is normal for the server not to answer.
pub(super) fn show_while_provisioning(
    machine: &mut MachineDraft<'_>,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow {
    if has_failed(host) {
        show_server(machine, ServerState::Failed);
        return Ok(());
    }
    let state = match host.status().silent_since.as_ref().map(|since| since.0) {
        _ if host.has_reason(READY, reason::SERVER_NOT_FOUND) => Some(ServerState::NotFound),
        Some(since) if is_overdue(machine, since) => {
            requeue_with_back_off(machine, since);
            let provider = ask_provider(machine, cluster, host)?;
            let state = Evidence { provider, ..Evidence::default() }.state();
            provider.map(|_| state.unwrap_or(ServerState::Starting))
        }
        _ => Some(ServerState::Starting),
    };
    state.into_iter().for_each(|state| show_server(machine, state));
    // While the server is only starting, let the caller report the host's more detailed message.
    if shows(machine, reason::INSTANCE_STARTING) { Ok(()) } else { require_server(machine) }
}

/// Sets `ServerAvailable` for a provisioned server.
pub(super) fn show_while_running(
    machine: &mut MachineDraft<'_>,
    owner: &Machine,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow {
    let has_had_node = node_ref(owner).is_some();
    let Some(node) = machine_condition(owner, NODE_READY) else { return Ok(()) };
    let since = node.last_transition_time.0;
    let evidence = match kubelet_state(node) {
        Some(true) => Evidence { answer: Answer::Node, ..Evidence::default() },
        Some(false) => gather_evidence(machine, owner, cluster, host, since)?,
        None if node.reason == "InspectionFailed" && !has_had_node => {
            let since = provisioned_at(host).map_or(since, |provisioned| provisioned.max(since));
            if !is_overdue(machine, since) {
                return Ok(());
            }
            gather_evidence(machine, owner, cluster, host, since)?
        }
        // Cluster API cannot reach the workload cluster, which says nothing about the server.
        _ => return Ok(()),
    };
    evidence.state().into_iter().for_each(|state| show_server(machine, state));
    Ok(())
}

fn gather_evidence(
    machine: &mut MachineDraft<'_>,
    owner: &Machine,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
    silent_since: Timestamp,
) -> Flow<Evidence> {
    requeue_with_back_off(machine, silent_since);
    let remediation = find(&machine.seen.remediations, owner, name(owner));
    // Until it is known whether a reboot was sent, silence could mean anything.
    if remediation.is_some_and(|it| it.is_unknown(REBOOT_SENT)) {
        return Ok(Evidence::default());
    }
    let rebooting = remediation.filter(|it| it.is_true(REBOOT_SENT));
    let deadline = rebooting.and_then(|it| Plan::of(it).ok()?.reboot_deadline(it.status()));
    // An error of the operator itself says nothing about the server.
    let answer = catch(ask_system(machine, cluster, host))?.ok().flatten();
    let provider = match answer {
        Some(Answer::Nobody) | None => ask_provider(machine, cluster, host)?,
        _ => ask_list(machine, cluster, host)?,
    };
    // An API error does not bring a missing server back.
    let was_missing = shows(machine, reason::INSTANCE_NOT_FOUND);
    let provider = provider.or(was_missing.then_some(ProviderView::Missing));
    let is_waking = provider == Some(ProviderView::On) && is_waking(machine);
    Ok(Evidence {
        answer: answer.unwrap_or_default(),
        provider: provider.filter(|view| answer.is_some() || *view != ProviderView::On),
        is_starting: is_waking
            || host.status().reboot.is_some()
            || deadline.is_some_and(|deadline| machine.now < deadline),
        is_overdue: is_overdue(machine, silent_since),
        power_control_fails: remediation.is_some_and(|it| it.status().power_error.is_some()),
    })
}

/// Whether a server that has power is still booting, after it was stopped or busy.
fn is_waking(machine: &mut MachineDraft<'_>) -> bool {
    let was_down =
        shows(machine, reason::INSTANCE_STOPPED) || shows(machine, reason::INSTANCE_BUSY);
    let since = starting_since(machine, SERVER_AVAILABLE).or(was_down.then_some(machine.now));
    since.is_some_and(|since| !is_overdue(machine, since))
}

/// Checks over SSH what answers. `None` if a key is missing, or if the answer is unclear.
fn ask_system(
    machine: &MachineDraft<'_>,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow<Option<Answer>> {
    let Some(system) = installed::system(machine, machine.before, host)? else {
        return Ok(installed::port(machine.before).is_none().then_some(Answer::Nobody));
    };
    Ok(match machine.ssh::<Greeting>(SshCall::Identify(system))? {
        // The refusal of a rotated key comes after the pinned host key was presented.
        Ok(_) | Err(RemoteError::Denied) => Some(Answer::System),
        Err(RemoteError::Unreachable) => Some(Answer::Nobody),
        Err(RemoteError::HostKeyChanged) => {
            let call = RobotCall::LastRescue(host.spec.server_id);
            let record =
                catch(Account::of(machine, cluster).and_then(|it| it.call(machine, call)))?;
            record.ok().map(|record: RescueRecord| match record.booted_at {
                Some(booted) if Some(booted) >= provisioned_at(host) => Answer::Rescue,
                _ => Answer::OtherSystem,
            })
        }
        Err(_) => None,
    })
}

fn ask_provider(
    machine: &MachineDraft<'_>,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow<Option<ProviderView>> {
    let listed = ask_list(machine, cluster, host)?;
    let (Some(ProviderView::On), Ok(account)) = (listed, catch(Account::of(machine, cluster))?)
    else {
        return Ok(listed);
    };
    Ok(match machine.call(account.effect(RobotCall::Probe(host.spec.server_id)))? {
        Ok(ResetOptions { powered_off: true, .. }) => Some(ProviderView::Off),
        Ok(_) | Err(Fault::NotOffered(_)) => Some(ProviderView::On),
        Err(Fault::ServerNotFound) => Some(ProviderView::Missing),
        Err(_) => None,
    })
}

/// Finds the server in Robot's list. That has no power state: a server that is off is `ready` too.
fn ask_list(
    machine: &MachineDraft<'_>,
    cluster: WorkloadCluster<'_>,
    host: &HetznerBareMetalHost,
) -> Flow<Option<ProviderView>> {
    let call = RobotCall::FindServer(host.spec.server_id);
    let listed = catch(Account::of(machine, cluster).and_then(|it| it.call(machine, call)))?;
    Ok(listed.ok().map(|listed: Option<Server>| match listed {
        None => ProviderView::Missing,
        Some(server) if server.in_process => ProviderView::Busy,
        Some(_) => ProviderView::On,
    }))
}

/// Whether the server has been silent for longer than the settling time. If not, requeues for then.
fn is_overdue(machine: &mut MachineDraft<'_>, silent_since: Timestamp) -> bool {
    let deadline = later(silent_since, machine.settings.settling_time);
    if machine.now < deadline {
        machine.requeue_at(deadline);
    }
    deadline <= machine.now
}

/// Requeues the machine. The longer its server has been silent, the less often it is polled.
fn requeue_with_back_off(machine: &mut MachineDraft<'_>, silent_since: Timestamp) {
    let pause = (silent_since.duration_until(machine.now) / 4).min(LONGEST_PAUSE);
    machine.requeue_at(later(machine.now, pause.max(machine.settings.retry_interval())));
}
