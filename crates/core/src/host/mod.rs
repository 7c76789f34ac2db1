//! The lifecycle of a HetznerBareMetalHost. `docs/hosts.md` draws it.

mod access;
mod association;
mod checks;
mod claim;
mod deprovisioning;
mod disks;
mod draft;
mod first_boot;
mod guards;
mod install;
mod node;
mod order;
mod pool;
mod reboot;
mod rescue_boot;
mod retirement;
mod server_name;
mod tombstone;
mod wait;

use ironherd_api::conditions::{PROVISION_SUCCEEDED, RECORD_FITS, reason};
use ironherd_api::host::{HetznerBareMetalHost, Holder, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;
use jiff::Timestamp;
use kube::ResourceExt;

use self::claim::Claim;
use self::draft::HostDraft;
use crate::binding::runs_on;
use crate::draft::Draft;
use crate::effect::{Effect, RobotCall};
use crate::flow::{Flow, Halt, Stall, catch, stall};
use crate::observed::{annotation, is_deleting, name};
use crate::standing::cluster_of;
use crate::{Observed, Settings, Step, oversize, record, reservation, takeover};

/// Decides what happens next to a host.
///
/// `seen` must hold the clusters of its namespace, the machines that it names or that name it
/// with their owners, and the hosts and machines of all namespaces that have its server. While
/// it is `ensure-provisioned`, also the machines of its namespace.
pub fn step(
    host: &HetznerBareMetalHost,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HetznerBareMetalHost> {
    let mut draft = Draft::new(host, seen, settings, now);
    draft.is_ending = match Claim::on(&draft) {
        Claim::Held(_) => false,
        Claim::Leaving(_) => true,
        _ => is_deleting(host) || draft.state() == Some(State::Deprovisioning),
    };
    draft.run(cluster_of(host), |host| {
        if host.state() == Some(State::Unknown) {
            return stall(reason::UNSUPPORTED, "A newer version of ironherd has set this state.");
        }
        host.add_finalizer();
        record::restore(&mut host.object);
        host.resume_wait();
        end_reservation(host);
        let flow =
            take_over(host).and_then(|()| tombstone::keep(host)).and_then(|()| advance(host));
        match &flow {
            Ok(()) => host.note_silence(),
            Err(Halt::Stall(stall)) => {
                host.show_progress(stall);
                host.note_silence();
                if stall.is_operators() {
                    host.suspend_wait();
                }
            }
            Err(Halt::Perform(effect)) if asks_robot_on_the_way(effect) => host.uphold_complaints(),
            _ => {}
        }
        record::mirror(&mut host.object);
        match record::require_room(host.before) {
            Ok(()) => host.unset(RECORD_FITS),
            Err(lack) => drop(host.complain(RECORD_FITS, lack)),
        }
        flow
    })
}

/// Removes a reservation that has ended, which wakes the machines that wait for the host.
fn end_reservation(host: &mut HostDraft<'_>) {
    match reservation::in_force(host.before, host.seen, host.now) {
        Some(reservation) => host.remind_at(reservation.until.0),
        None => reservation::set(&mut host.object, None),
    }
}

/// A reset ends its stage. After any other call to Robot, the same state function runs again.
fn asks_robot_on_the_way(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(_, call) if !matches!(call, RobotCall::Reset(..)))
}

/// What was read is stored before anything is done about it.
fn take_over(host: &mut HostDraft<'_>) -> Flow {
    let Some(heir) = takeover::inherit(&host.object, host.seen, host.now) else { return Ok(()) };
    host.object = heir;
    host.note(reason::TAKEN_OVER, "The host's state is read from CAPH's spec.status.");
    Err(Halt::Again)
}

fn advance(host: &mut HostDraft<'_>) -> Flow {
    let inspected = host.status().hardware_details.is_some();
    match (Claim::on(host), host.state()) {
        (Claim::Held(machine), Some(State::Provisioned)) => serve(host, machine),
        (Claim::Held(machine) | Claim::Leaving(machine), state)
            if state != Some(State::Deprovisioning)
                && annotation(machine, key::PAUSED).is_some() =>
        {
            let message = format!("The host waits while machine {:?} is paused.", name(machine));
            stall(reason::PAUSED, message)
        }
        (Claim::Held(machine), _) => match oversize::complaint(machine) {
            Some(why) => Err(why.into()),
            None => serve(host, machine),
        },
        // With the status lost, nothing says how far the machine had come.
        (Claim::Leaving(machine), None) if inspected || runs_on(machine, host.before) => {
            deprovisioning::begin(host)
        }
        (Claim::None | Claim::Dangling(_), _) if is_deleting(host.before) => delete(host),
        (_, Some(State::Deprovisioning)) => deprovisioning::advance(host),
        (Claim::Dangling(machine), _) => await_machine(host, machine),
        (
            _,
            Some(
                State::Preparing
                | State::ImageInstalling
                | State::EnsureProvisioned
                | State::Provisioned,
            ),
        ) => deprovisioning::begin(host),
        (_, _) => pool::advance(host),
    }
}

fn await_machine(host: &mut HostDraft<'_>, machine: &str) -> Flow {
    if host.status().rescue_boot.is_some() {
        rescue_boot::abandon(host)?;
    }
    let message = format!(
        "spec.consumerRef names machine {machine:?}, which does not exist or names another host. \
         Restore it, or remove spec.consumerRef to have the server released."
    );
    stall(reason::MACHINE_NOT_FOUND, message)
}

fn serve<'a>(host: &mut HostDraft<'a>, machine: &'a HetznerBareMetalMachine) -> Flow {
    host.status().holder = machine.uid().map(|uid| Holder::new(machine.name_any(), uid));
    order::check_secrets(host, machine)?;
    match host.state() {
        Some(State::Provisioned) => stay_provisioned(host, machine),
        // Whatever the host has forgotten, a provider ID proves that the server is in service.
        _ if runs_on(machine, host.before) => first_boot::finish(host),
        _ if host.status().failure.is_some() => rescue_boot::rest_after_failure(host),
        Some(State::Preparing) => install::prepare(host, machine),
        Some(State::ImageInstalling) => install::follow(host, machine),
        Some(State::EnsureProvisioned) => first_boot::follow(host, machine),
        None | Some(State::Available | State::Invalid)
            if host.status().hardware_details.is_some() =>
        {
            install::begin(host, machine)
        }
        _ => {
            rescue_boot::abandon(host)?;
            stall(
                reason::IN_USE,
                "The host was claimed although it was not available, and a claimed host is never \
                 inspected. Delete the machine.",
            )
        }
    }
}

fn stay_provisioned(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    host.set_true(PROVISION_SUCCEEDED);
    // A host that was created anew has only Robot to tell it.
    if host.status().ipv4.is_none() && host.status().ipv6.is_none() {
        let _ = host.tolerate(|host| {
            let account = association::account(host)?;
            association::locate(host, &account)
        })?;
    }
    reboot::on_request(host, machine)?;
    if is_deleting(host.before) {
        let message = format!("The host stays until its machine {:?} is deleted.", name(machine));
        return stall(reason::DELETING, message);
    }
    Ok(())
}

/// The server is left as it is. Only the temporary key has to go.
fn delete(host: &mut HostDraft<'_>) -> Flow {
    if let Err(obstacle) = catch(access::destroy(host))? {
        let deadline = host.deletion_deadline().unwrap_or(host.now);
        if host.now < deadline {
            let until = obstacle.until.map_or(deadline, |retry| retry.min(deadline));
            return Err(obstacle.until(until).into());
        }
        if let Some(fingerprint) = access::key_in_robot(host)? {
            let message = format!(
                "The temporary key {fingerprint} could not be removed from Robot. Its private half \
                 is deleted with this host. {}",
                obstacle.message
            );
            host.warn(&Stall::new(reason::KEY_LEFT_IN_ROBOT, message));
        }
    }
    host.let_go()
}
