//! `preparing` and `image-installing`: check the server, and write the machine's system to it.

use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::phase::Boot;
use ironherd_api::host::{Installation, ProvisioningState as State};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::rescue_boot::{self, RescueBootRequest};
use super::wait::Awaited;
use super::{
    HostDraft, access, address, association, checks, disks, firewall, first_boot, keys, server_name,
};
use crate::prelude::*;
use crate::rules::hosts::installed;
use crate::rules::hosts::retirement::retire;
use crate::rules::identity;
use crate::rules::install::{self, InstallPlan, InstallState, JUST_STARTED, bootstrap, layout};

/// How long after `installation.startedAt` the server may have been renamed.
const RENAME_TIME: SignedDuration = SignedDuration::from_secs(1);

/// Enters `preparing`. The new state is saved with the first change or wait.
pub(super) fn begin(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow<Progress> {
    let message = format!("Claimed by machine {:?}.", name(machine));
    host.enter(State::Preparing, reason::PREPARING, message);
    host.unset(ROBOT_FIREWALL_OPEN);
    prepare(host, machine, Boot::NotStarted)
}

/// Checks the server from its rescue system, and starts the installer.
pub(super) fn prepare(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    boot: Boot,
) -> Flow<Progress> {
    rescue_boot::require_guards(host)?;
    let account = catch(association::account(host))?;
    let Some(cluster) = host.seen.cluster_of(machine) else {
        return not_ready(reason::CLUSTER_NOT_FOUND, "The machine's cluster is missing.");
    };
    let (mut plan, account) = (plan(host, machine, cluster)?, account?);
    firewall::check_once(host, cluster)?;
    let has_old_address = address::is_outdated(host, cluster);
    if !has_old_address {
        plan.vlan = address::acquire(host, cluster)?;
    }

    // Device names change from boot to boot, so the hints are resolved in this very boot.
    let Some((rescue, hardware)) = current_rescue_system(host, boot)? else {
        let mut request = RescueBootRequest::new(account, host.urgency());
        request.permanent_key = plan.rescue_key;
        return rescue_boot::advance(host, boot, &request, |host| {
            host.status_mut().rescue_boot = None;
            Ok(Progress::Advanced)
        });
    };
    if has_old_address {
        return address::give_back(host).map(|()| Progress::Advanced);
    }
    let targets = disks::hinted(host, &hardware.storage)?;
    let installer = plan.image.fit(&hardware, &targets).map_err(|mismatch| {
        let message = format!("The machine cannot be installed on a host {mismatch}.");
        NotReady::new(reason::HINTS_INVALID, message)
    })?;
    let erased = checks::disks_to_erase(host, targets, &hardware.storage)?;
    let waived = checks::run(host, machine, &rescue, &plan.image, &erased, &hardware.storage)?;

    // The first try of the rename shares a save with the start. A retry renames first, while the
    // host is still `preparing`.
    let hostname = plan.hostname.to_string();
    let is_name_saved = host.before.status().own_server_name.as_ref() == Some(&hostname);
    if is_name_saved {
        server_name::mark_in_use(host, &account, &hostname)?;
    } else {
        association::locate(host, &account)?;
    }
    plan.image.download = plan.image.download.map(|it| locate_image(host, it)).transpose()?;
    let id = record_install(host, &plan, &installer)?;
    let request = plan.request(host, id, installer, &erased)?;
    if host.status().provisioning_state != Some(State::ImageInstalling) {
        waived.iter().for_each(|defect| host.warn(defect));
        host.set_state(Some(State::ImageInstalling));
        install::count_start(host);
    }
    let waiting = installing(host, InstallStep::Preparing);
    host.report(&waiting);
    server_name::mark_in_use(host, &account, &hostname)?;
    install::send_start(host, rescue, request).map(|_| Progress::Advanced)
}

/// Whether a start was saved together with the rename that has just been sent.
pub(super) fn is_start_due(host: &HostDraft<'_>) -> bool {
    let last_change = host.seen.latest(|effect| !effect.only_reads());
    matches!(last_change, Some((Effect::Robot(_, RobotCall::Rename(..)), _)))
}

/// Sends that start. If the rename has failed or anything else prevents it, the host is
/// `preparing` again.
pub(super) fn start_after_rename(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
) -> Flow<Progress> {
    let flow = prepare(host, machine, Boot::NotStarted);
    match &flow {
        Err(Halt::Perform(effect)) if effect.only_reads() || install::is_start(effect) => {}
        Err(Halt::ReadSecret(_)) => {}
        Ok(_) | Err(_) => {
            host.set_state(Some(State::Preparing));
            let installation = &mut host.status_mut().installation;
            installation.iter_mut().for_each(|it| it.starts -= 1);
            installation.take_if(|it| it.starts <= 0);
        }
    }
    flow
}

fn plan(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    cluster: WorkloadCluster<'_>,
) -> Flow<InstallPlan> {
    let (os_key, rescue_key) = keys::read(host, |host| {
        Ok((installed::key(host, machine)?, keys::rescue_key(host, cluster)?))
    })?;
    let script = machine.spec.install_image.post_install_script.clone();
    let hostname = identity::hostname(machine, cluster, host.server())?;
    let mut image = layout::validate(&machine.spec.install_image)?;
    if image.is_whole_disk() {
        image.set_ignition(bootstrap::ignition_version(&bootstrap::secret(host, machine)?)?);
    }
    Ok(InstallPlan {
        hostname,
        image,
        os_key,
        rescue_key,
        bootstrap_data: Redacted::new(bootstrap::data(host, machine)?.to_vec()),
        post_install_script: script.filter(|it| !it.trim().is_empty()).map(Redacted::new),
        vlan: None,
    })
}

/// The rescue system that the server is still in, with the hardware as it reads now.
fn current_rescue_system(
    host: &mut HostDraft<'_>,
    boot: Boot,
) -> Flow<Option<(RescueSystem, HardwareDetails)>> {
    if boot != Boot::NotStarted {
        return Ok(None);
    }
    let Some(rescue) = access::rescue_system(host)? else { return Ok(None) };
    Ok(disks::read(host, &rescue)?.ok().map(|hardware| (rescue, hardware)))
}

/// Looks the image up, and waits for a registry that is unavailable until the deadline.
fn locate_image(host: &mut HostDraft<'_>, wanted: Download) -> Flow<Download> {
    install::locate_image(host, wanted)?.map_err(|why| {
        match host.is_overdue(Awaited::REGISTRY, host.settings.boot_timeout) {
            true => install::fail(host, &why),
            false => host.retry(reason::PREPARING, format!("Looking the image up: {why}.")).into(),
        }
    })
}

/// Puts the install into the status, and returns its ID. A repeated start keeps the ID, by which
/// the server recognises it.
fn record_install(
    host: &mut HostDraft<'_>,
    plan: &InstallPlan,
    installer: &Installer,
) -> Flow<Word> {
    let id = install::word(host, &format!("{:016x}", host.seen.seed))?;
    let (fingerprint, now) = (&plan.os_key.fingerprint, api_time(host.now));
    let installation =
        host.status_mut().installation.get_or_insert(Installation::new(id, String::new()));
    installation.os_key_fingerprint.clone_from(fingerprint);
    // The time must not be much earlier than the rename, from which the join delay runs.
    installation.started_at.take_if(|started| later(started.0, RENAME_TIME) < now.0);
    installation.started_at.get_or_insert(now);
    installation.by_command = matches!(installer, Installer::Command(_));
    installation.vlan = plan.vlan.map(|it| it.id);
    Ok(installation.id.clone())
}

/// Waits for the installer.
pub(super) fn advance(
    host: &mut HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    installation: Installation,
) -> Flow<Progress> {
    let Some(rescue) = access::rescue_system(host)? else {
        return Err(install::fail(host, "the Secret with the key of its rescue system is lost"));
    };
    let state = install::poll(host, rescue, installation.id, host.has_wait_ended())?;
    // Remove `wipe-disk` once the wipe is done, so that a later install does not repeat it.
    if matches!(state, InstallState::Running(InstallStep::Installing) | InstallState::Finished(_)) {
        remove_annotation(&mut host.object, key::WIPE_DISK);
    }
    let (waiting, symptom) = match state {
        InstallState::Running(step) => {
            (installing(host, step), "the installer is still running".into())
        }
        InstallState::Silent(error) => (
            host.poll(reason::INSTALLING, "Waiting for the rescue system to answer."),
            error.to_string(),
        ),
        InstallState::NotStarted => {
            host.enter(State::Preparing, reason::PREPARING, "Starting the installer again.");
            return Ok(Progress::Advanced);
        }
        InstallState::Finished(None) if !installation.by_command => {
            return Err(install::fail(host, "the installer has left no host key"));
        }
        InstallState::Finished(host_key) => {
            await_cloud_controller(host, machine, installation.started_at)?;
            if address::has_vswitch_changed(host, machine, installation.vlan) {
                let why = "the cluster's vSwitch or its VLAN ID has changed since it began";
                return Err(install::fail(host, why));
            }
            address::await_membership(host, machine)?;
            return Ok(first_boot::begin(host, machine, host_key));
        }
        // Retire the host: the wipe would fail for any other machine too.
        InstallState::Failed(Some(InstallStep::Wiping), why) => {
            let cause = format!("the disks cannot be wiped: {}", why.trim_end_matches('.'));
            retire(&mut host.object, &cause, host.now);
            return Err(install::fail(host, &cause));
        }
        InstallState::Failed(_, why) => return Err(install::fail(host, &why)),
    };
    if host.is_overdue(Awaited::INSTALLER, host.settings.install_timeout) {
        return Err(install::fail(host, &format!("its deadline has passed, and {symptom}")));
    }
    Err(waiting.into())
}

/// Keeps the server in the rescue system until the cloud controller can know its new name.
fn await_cloud_controller(
    host: &HostDraft<'_>,
    machine: &HetznerBareMetalMachine,
    renamed_by: Option<Time>,
) -> Flow {
    let (Some(cluster), Some(renamed_by)) = (host.seen.cluster_of(machine), renamed_by) else {
        return Ok(());
    };
    let delay = identity::join_delay(cluster)?;
    // Add a second, since the stored time is rounded down.
    let until = later(renamed_by.0, delay + RENAME_TIME + SignedDuration::from_secs(1));
    if delay.is_zero() || until <= host.now {
        return Ok(());
    }
    let message = format!(
        "The install is done. The first boot waits until {until}, for the cloud controller manager \
         to learn the server's new name."
    );
    wait_until(until, reason::INSTALLING, message)
}

/// Reports the install's progress. Each new message costs a write, so it counts whole minutes, and
/// names no step in the first.
fn installing(host: &mut HostDraft<'_>, step: InstallStep) -> NotReady {
    let allowed = host.settings.install_timeout;
    let deadline = host.deadline(Awaited::INSTALLER, allowed);
    let minutes = (allowed - host.now.duration_until(deadline)).as_mins().max(0);
    if minutes == 0 {
        let message = format!("{JUST_STARTED} The deadline is {deadline}.");
        return host.poll_fast(reason::INSTALLING, message);
    }
    let doing = match step {
        InstallStep::Preparing => "Starting the install",
        InstallStep::Downloading => "Downloading the image",
        InstallStep::Wiping => "Wiping the disks",
        _ => "Running the installer",
    };
    let why = if step == InstallStep::Preparing { reason::PREPARING } else { reason::INSTALLING };
    host.poll_fast(why, format!("{doing}, after {minutes} min. The deadline is {deadline}."))
}
