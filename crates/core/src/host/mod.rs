//! The lifecycle of a HetznerBareMetalHost. `docs/hosts.md` draws it.
//!
//! Each step parses the host's `Phase`, and calls the one function that handles that phase.

mod access;
mod address;
mod association;
mod checks;
mod cleaning;
mod deprovisioning;
mod disks;
mod draft;
mod firewall;
mod first_boot;
mod guards;
mod install;
mod keys;
mod node;
mod pool;
mod reboot;
mod rescue_boot;
mod reserved;
mod retirement;
mod server_name;
mod takeover;
mod wait;

use ironherd_api::host::Holder;
use ironherd_api::host::phase::{Findings, Install, Phase, Release};

use self::draft::HostDraft;
use crate::prelude::*;
use crate::rules::hosts::holders::{Binding, Claim};
use crate::rules::hosts::{caph, cluster_of, labels, record};
use crate::rules::install::hints;
use crate::rules::{infra_machine, restart};

const UNKNOWN_STATE: &str = "A newer version of ironherd has set this state.";

/// Decides what happens next to a host.
///
/// `seen` must hold the clusters of its namespace, the machines that it names or that name it
/// with their owners, and the hosts and machines of all namespaces that have its server. While
/// it is `ensure-provisioned`, also the machines of its namespace. While it is reserved, also the
/// hosts, Machines and MachineDeployments of its namespace. Until it is provisioned, also the hosts
/// and machines of all namespaces that have its private address.
pub fn step(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalHost> {
    let may_run = || HostDraft::of(host, seen, settings, now).may_run(cluster_of(host));
    match caph::adopt(host, seen, now).filter(|_| may_run()) {
        Some(adopted) => takeover::first_step(host, run(&adopted, seen, settings, now), &adopted),
        None => run(host, seen, settings, now),
    }
}

fn run(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalHost> {
    let (draft, phase) = (HostDraft::of(host, seen, settings, now), Phase::of(host));
    draft.run(cluster_of(host), |host| {
        if phase == Phase::Unknown {
            return not_ready(reason::UNSUPPORTED, UNKNOWN_STATE);
        }
        host.add_finalizer();
        record::restore(&mut host.object);
        host.resume_wait();
        let flow = advance(host, phase);
        reserved::sync(host);
        hints::remember(&mut host.object);
        labels::set_from_hardware(&mut host.object);
        record::mirror(&mut host.object);
        report(host, &flow);
        flow
    })
}

/// Updates the parts of the status that depend on how the step has ended.
fn report(host: &mut HostDraft<'_>, flow: &Flow<Progress>) {
    match flow {
        Ok(Progress::Ready) => host.note_silence(),
        Err(Halt::NotReady(why)) => {
            host.show_progress(why);
            host.note_silence();
            if why.class() == Class::OperatorFault {
                host.suspend_wait();
            }
        }
        Err(Halt::Perform(effect))
            if matches!(**effect, Effect::Robot(..)) && !restart::is_restart(effect) =>
        {
            host.keep_robot_errors();
        }
        Ok(_) | Err(_) => {}
    }
    match record::require_room(host.before) {
        Ok(()) => host.unset(RECORD_FITS),
        Err(why) => drop(host.set_false_and_warn(RECORD_FITS, why)),
    }
}

fn advance(host: &mut HostDraft<'_>, phase: Phase) -> Flow<Progress> {
    if let Some(progress) = retirement::sync_copies(host)? {
        return Ok(progress);
    }
    match host.holders().claim {
        Claim::Held(machine) if phase == Phase::Provisioned => {
            advance_claimed(host, machine, phase)
        }
        Claim::Held(machine) | Claim::Releasing(machine)
            if has_annotation(machine, key::PAUSED) && !phase.is_releasing() =>
        {
            let message = format!("The host waits while machine {:?} is paused.", name(machine));
            not_ready(reason::PAUSED, message)
        }
        Claim::Held(machine) if let Some(why) = oversize::error(machine) => Err(why.into()),
        Claim::Held(machine) => advance_claimed(host, machine, phase),
        Claim::None | Claim::Dangling(_) if is_deleting(host.before) => delete(host, phase),
        Claim::Dangling(machine) if !phase.is_releasing() => await_machine(host, machine),
        Claim::None | Claim::Dangling(_) | Claim::Releasing(_) => advance_unclaimed(host, phase),
    }
}

/// Advances a host that a machine holds.
fn advance_claimed(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    phase: Phase,
) -> Flow<Progress> {
    host.status_mut().holder = machine.uid().map(|uid| Holder::new(machine.name_any(), uid));
    keys::check_secrets(host, machine)?;
    match phase {
        Phase::Provisioned => stay_provisioned(host, machine),
        // A provider ID proves that the server is in service, even if the host's status is lost.
        _ if Binding::of(machine, host.before) == Binding::Running => first_boot::finish(host),
        Phase::Provisioning(Install::Failed(failure))
        | Phase::New(Findings { failure: Some(failure), .. })
        | Phase::Invalid(Findings { failure: Some(failure), .. })
        | Phase::Inspecting { failure: Some(failure), .. }
        | Phase::Deprovisioning(Release::Failed(failure)) => {
            rescue_boot::stay_failed(host, failure)
        }
        Phase::Available
        | Phase::New(Findings { is_inspected: true, .. })
        | Phase::Invalid(Findings { is_inspected: true, .. }) => install::begin(host, machine),
        Phase::Provisioning(Install::Preparing(boot)) => install::prepare(host, machine, boot),
        Phase::Provisioning(Install::Running(_)) if install::is_start_due(host) => {
            install::start_after_rename(host, machine)
        }
        Phase::Provisioning(Install::Running(installation)) => {
            install::advance(host, machine, installation)
        }
        Phase::Provisioning(Install::FirstBoot { installation, has_been_up }) => {
            first_boot::advance(host, machine, &installation, has_been_up)
        }
        Phase::New(_)
        | Phase::Invalid(_)
        | Phase::Inspecting { .. }
        | Phase::Deprovisioning(_)
        | Phase::Cleaning(_)
        | Phase::Retired
        | Phase::Unknown => {
            rescue_boot::cancel(host)?;
            let message = "The host was claimed although it was not available, and a claimed host \
                           is never inspected. Delete the machine.";
            not_ready(reason::IN_USE, message)
        }
    }
}

/// Advances a host that has no machine, or whose machine is being deleted.
fn advance_unclaimed(host: &mut HostDraft<'_>, phase: Phase) -> Flow<Progress> {
    match phase {
        // The status is lost, so the machine may have got as far as a running system.
        Phase::New(Findings { is_inspected, .. })
            if let Claim::Releasing(machine) = host.holders().claim
                && (is_inspected || Binding::of(machine, host.before) == Binding::Running) =>
        {
            deprovisioning::begin(host)
        }
        Phase::Provisioning(_) | Phase::Provisioned => deprovisioning::begin(host),
        Phase::Deprovisioning(release) => deprovisioning::advance(host, release),
        Phase::Cleaning(clean) => cleaning::advance(host, clean),
        Phase::Retired => retirement::advance(host),
        Phase::New(findings) | Phase::Invalid(findings) => {
            pool::advance(host, None, findings.failure)
        }
        Phase::Inspecting { boot, failure } => pool::advance(host, Some(boot), failure),
        Phase::Available => pool::advance(host, None, None),
        Phase::Unknown => not_ready(reason::UNSUPPORTED, UNKNOWN_STATE),
    }
}

fn await_machine(host: &mut HostDraft<'_>, machine: &str) -> Flow<Progress> {
    if host.status().rescue_boot.is_some() {
        rescue_boot::cancel(host)?;
    }
    let message = format!(
        "spec.consumerRef names machine {machine:?}, which does not exist or names another host. \
         Restore it, or remove spec.consumerRef to have the server released."
    );
    not_ready(reason::MACHINE_NOT_FOUND, message)
}

fn stay_provisioned(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow<Progress> {
    infra_machine::set_provisioned(host, PROVISION_SUCCEEDED);
    // A host that was created again has lost its addresses, and only Robot knows them.
    if host.status().ipv4.is_none() && host.status().ipv6.is_none() {
        let _ = host.best_effort(|host| {
            let account = association::account(host)?;
            association::locate(host, &account)
        })?;
    }
    association::restore_labels(host)?;
    address::restore(host, machine);
    if let Some(cluster) = host.seen.cluster_of(machine) {
        firewall::check_again(host, cluster)?;
    }
    let progress = reboot::on_request(host, machine)?;
    if progress == Progress::Ready && is_deleting(host.before) {
        let message = format!("The host stays until its machine {:?} is deleted.", name(machine));
        return not_ready(reason::DELETING, message);
    }
    Ok(progress)
}

/// Lets a cleaning end, removes the host's temporary key, and leaves the server as it is.
fn delete(host: &mut HostDraft<'_>, phase: Phase) -> Flow<Progress> {
    if let Some(progress) = cleaning::before_deletion(host, &phase)? {
        return Ok(progress);
    }
    if let Err(why) = catch(access::destroy(host))? {
        let why = await_deletion_deadline(host, why)?;
        if let Some(fingerprint) = access::key_in_robot(host)? {
            let message = format!(
                "The temporary key {fingerprint} could not be removed from Robot. Its private half \
                 is deleted with this host. {}",
                why.message
            );
            host.warn(&NotReady::new(reason::KEY_LEFT_IN_ROBOT, message));
        }
    }
    if pool::has_stopped(&phase) {
        // If this fails, the claim goes with its HetznerCluster.
        let _ = catch(address::give_back(host))?;
        return Ok(Progress::Finalized);
    }
    if let Err(why) = catch(address::leftover::remember(host, &phase))? {
        await_deletion_deadline(host, why)?;
    }
    if phase.is_releasing() || matches!(phase, Phase::Provisioning(_) | Phase::Provisioned) {
        cleaning::warn_if_skipped(host, "The host is deleted");
    }
    Ok(Progress::Finalized)
}

/// Retries what has failed until the deadline of the deletion, and then returns the cause.
fn await_deletion_deadline(host: &HostDraft<'_>, why: NotReady) -> Flow<NotReady> {
    let deadline = host.deletion_deadline().unwrap_or(host.now);
    if host.now < deadline {
        let until = why.until.map_or(deadline, |retry| retry.min(deadline));
        return Err(why.until(until).into());
    }
    Ok(why)
}
