//! The design's safety invariants, checked against the real state of the world and not the caches.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironherd_api::capi::condition::OWNER_REMEDIATED;
use ironherd_api::host::{Cleaning, ProvisioningState, Reservation};
use ironherd_api::names::{annotation as key, label};
use ironherd_api::remote::{CleaningRequest, InstallRequest, Pinned, RescueSystem, TargetDisk};
use ironherd_core::effect::{CloudCall, Effect, KubernetesCall, RobotCall, SshCall, WorkloadCall};
use ironherd_core::lookup::Key;
use ironherd_core::{Next, Step, chosen_host, consumer, provisioned_server};
use kube::ResourceExt;
use serde_json::json;

use super::api::Object;
use super::project::TOKEN;
use super::user::{BOOTSTRAP_DATA, PASSWORD};
use super::view::Conditions;
use super::{BareMetalMachine, CloudMachine, CloudRemediation, Host, Machine, Remediation, World};

pub(super) fn check_step<K: Object>(world: &World, before: &K, step: &Step<K>) {
    let has = |key| before.annotations().contains_key(key);
    let changed = step.object != *before || !step.events.is_empty();
    if has(key::PAUSED) || has(key::DELETE_FOR_MOVE) {
        assert_eq!(step.next, Next::Idle, "an object that is to be left alone acts:\n{world}");
    }
    if has(key::DELETE_FOR_MOVE) || matches!(step.next, Next::ReadSecret(_)) {
        assert!(!changed, "a step that must change nothing does:\n{world}");
    }
    if !changed {
        return;
    }

    let shown = format!("{} {:?}", serde_json::to_string(&step.object).unwrap(), step.events);
    for secret in [PASSWORD, TOKEN, BOOTSTRAP_DATA, "PRIVATE KEY"] {
        assert!(!shown.contains(secret), "a secret is shown: {shown}");
    }
    for condition in step.object.stored_conditions() {
        let is_trouble = condition.status != "True" && condition.type_ != "Paused";
        assert!(!is_trouble || !condition.message.is_empty(), "{condition:?} does not say why");
    }
}

/// Checks that no machine holds two hosts, and that no two machines run on one server.
pub(super) fn check_objects(world: &World) {
    let mut holders = BTreeSet::new();
    for host in world.api.list::<Host>() {
        if let Some(machine) = consumer(&host) {
            let is_first = holders.insert(Key::of(&*host).sibling(machine));
            assert!(is_first, "{machine} holds two hosts:\n{world}");
        }
    }
    let mut in_service = BTreeSet::new();
    for machine in world.api.list::<BareMetalMachine>().iter().filter(|machine| is_staying(machine))
    {
        if let Some(server) = provisioned_server(machine) {
            assert!(in_service.insert(server), "two machines run on {server}:\n{world}");
        }
    }
}

/// Checks that an effect is safe to perform. The matches have no wildcard, so that a new effect
/// does not compile until its check is decided.
pub(super) fn check_effect(world: &World, actor: &Key, effect: &Effect) {
    use WorkloadCall as W;
    match effect {
        Effect::Robot(_, call) => check_robot_call(world, actor, call),
        Effect::Cloud(_, call) => check_cloud_call(world, actor, call),
        Effect::Ssh(call) => check_ssh_call(world, actor, call),
        Effect::Kubernetes(call) => check_kubernetes_call(world, actor, call),
        // These cannot harm a server.
        Effect::Workload(_, W::ReadNode(_) | W::ListNodes | W::Follow(_)) => {}
        Effect::Workload(_, W::WriteSecret(_) | W::Answer(_)) => {}
        Effect::WithdrawKey(_) | Effect::ResolveImage(_) | Effect::GenerateKey => {}
    }
}

fn check_robot_call(world: &World, actor: &Key, call: &RobotCall) {
    use RobotCall as C;
    match call {
        C::Reset(server, _) => check_restart(world, actor, *server),
        C::ArmRescue(..) => check_disturbance(world, &world.api.get(actor).unwrap()),
        C::CheckAccess(_) | C::FindServer(_) | C::ListServers | C::ResetOptions(_) => {}
        C::GetFirewall(_) | C::GetVSwitch(_) | C::CheckVSwitch(_) | C::JoinVSwitch(..) => {}
        C::LeaveVSwitch(_, servers) => check_leaving(world, servers),
        C::Probe(_) | C::LastRescue(_) | C::ReserveReset(..) | C::Rename(..) => {}
    }
}

/// Checks that no running machine loses the vSwitch, and that the operator has added each server.
fn check_leaving(world: &World, servers: &[u32]) {
    let (machines, writes) = (world.api.list::<BareMetalMachine>(), world.vswitch_writes());
    for server in servers {
        let runs =
            machines.iter().any(|it| is_staying(it) && provisioned_server(it) == Some(*server));
        assert!(!runs, "the running server {server} leaves the vSwitch:\n{world}");
        let adds = |call: &&RobotCall| matches!(call, RobotCall::JoinVSwitch(_, it) if it.contains(server));
        assert!(writes.iter().any(adds), "server {server} is the user's member:\n{world}");
    }
}

/// Checks that the install's address is not that of a system which has not been seen to stop.
fn check_address(world: &World, host: &Host, request: &InstallRequest) {
    let Some(vlan) = request.vlan else { return };
    for (number, other) in world.robot.servers.iter().filter(|(it, _)| **it != host.spec.server_id)
    {
        let may_run = other.stopped_installs < other.installs.len();
        let is_taken = may_run && world.installed_address(*number) == Some(vlan.address);
        assert!(!is_taken, "server {number} has {} too:\n{world}", vlan.address);
    }
}

fn check_ssh_call(world: &World, actor: &Key, call: &SshCall) {
    use SshCall as C;
    let in_cloud = world.api.get::<CloudMachine>(actor);
    let host = || world.api.get::<Host>(actor).unwrap();
    match call {
        C::StartInstall(..) if let Some(machine) = &in_cloud => check_not_installed(world, machine),
        C::Reboot(_) if in_cloud.is_some() => {}
        C::RebootSystem(system, _) => {
            let address = Some(system.login.address.ip());
            let mut servers = world.robot.servers.iter();
            let (server, _) = servers.find(|(_, it)| it.address() == address).unwrap();
            check_restart(world, actor, *server);
        }
        C::Reboot(_) => check_disturbance(world, &host()),
        C::ResetNode(_) => check_not_in_service(world, &host()),
        C::StartInstall(rescue, request) if reaches(world, &host(), rescue) => {
            check_install(world, &host(), request);
        }
        C::StartCleaning(rescue, request) if reaches(world, &host(), rescue) => {
            check_cleaning(world, &host(), request);
        }
        C::StartInstall(..) | C::StartCleaning(..) | C::CleaningProgress(_) => {}
        C::Greet(_) | C::Identify(_) | C::Inspect(_) | C::Survey(..) => {}
        C::InstallProgress(..) | C::FirstBoot(_) | C::Knock(_) => {}
    }
}

/// Whether a command reaches the server. If so, checks that its host key is the pinned one.
fn reaches(world: &World, host: &Host, rescue: &RescueSystem) -> bool {
    let server = world.server(host.spec.server_id);
    let Pinned { login, host_key, .. } = &rescue.system;
    let reaches = server.log_in(login, Some(host_key), Some(&rescue.boot_id), world.now).is_ok();
    assert!(!reaches || *host_key == server.host_key(), "the pin is a stranger's");
    reaches
}

fn check_kubernetes_call(world: &World, actor: &Key, call: &KubernetesCall) {
    use KubernetesCall as C;
    match call {
        C::UpdateMachine(update)
            if update.after.condition(OWNER_REMEDIATED)
                != update.before.condition(OWNER_REMEDIATED) =>
        {
            match world.api.get::<Remediation>(actor) {
                Some(request) => check_replacement(world, &request),
                None => assert!(
                    world.exists::<CloudRemediation>(&actor.name),
                    "a replacement that nobody has requested:\n{world}"
                ),
            }
        }
        C::UpdateHost(update) => {
            let holders = [consumer(&update.before), consumer(&update.after)];
            let is_own = holders.into_iter().flatten().all(|holder| holder == actor.name);
            assert!(is_own, "{actor:?} changes another machine's claim:\n{world}");
            if holders[0].is_none() {
                check_reservation(world, actor, &update.before);
            }
        }
        C::ReadAddressClaim(_) | C::CreateAddressClaim(_) | C::DeleteAddressClaim(_) => {}
        C::ReadHost(_) | C::UpdateMachine(_) | C::UpdateCluster(_) | C::DeleteSelf => {}
        C::WriteSecret(..) | C::KeepSecret(..) | C::UpdateSecret(_) | C::DeleteSecret(..) => {}
    }
}

/// Checks that a new machine claims no host that is kept for another MachineDeployment.
fn check_reservation(world: &World, machine: &Key, host: &Host) {
    let stored = host.annotations().get(key::RESERVATION);
    let reservation = stored.map(|text| serde_json::from_str::<Reservation>(text).unwrap());
    let kept_for =
        reservation.filter(|it| world.now < it.until.0).and_then(|it| it.machine_deployment);
    let is_new =
        world.api.get::<BareMetalMachine>(machine).is_some_and(|it| it.spec.provider_id.is_none());
    if let Some(owner) = world.api.get::<Machine>(machine).filter(|_| is_new && kept_for.is_some())
    {
        let own = owner.labels().get(label::MACHINE_DEPLOYMENT);
        assert_eq!(own, kept_for.as_ref(), "{machine:?} claims a reserved host:\n{world}");
    }
}

fn check_cloud_call(world: &World, actor: &Key, call: &CloudCall) {
    use CloudCall as C;
    let (machine, name) = (world.api.get::<CloudMachine>(actor), &actor.name);
    let is_deleting = machine.as_ref().is_some_and(|it| it.metadata.deletion_timestamp.is_some());
    match call {
        C::CreateServer(_) | C::EnableRescue(..) => {
            machine.iter().for_each(|machine| check_not_installed(world, machine))
        }
        // A cluster's own resources have tests of their own.
        C::Power(..) | C::Delete(..) if machine.is_none() => {}
        C::Power(..) => {
            let is_wanted = is_deleting || world.exists::<CloudRemediation>(name);
            let has_run = world.get::<Machine>(name).spec.provider_id.is_some();
            assert!(is_wanted || !has_run, "{name} is disturbed:\n{world}");
        }
        C::Delete(..) => assert!(is_deleting, "{name} is deleted:\n{world}"),
        C::ListServers | C::ListBalancers | C::ListNetworks | C::ListPlacementGroups => {}
        C::ListFirewalls | C::ListKeys | C::ListServerTypes | C::FindImages(..) => {}
        C::GetServer(_) | C::Exists(..) | C::GetAction(_) | C::LatestActions(_) => {}
        C::Create(_) | C::Relabel(..) | C::JoinNetwork(..) | C::ChangeBalancer(..) => {}
        C::AddSubnet(..) | C::AdmitSsh(..) | C::ApplyFirewall(..) => {}
        C::RemoveFirewall(..) | C::SetRules(..) | C::CoupleVSwitch(..) => {}
    }
}

fn check_not_installed(world: &World, machine: &CloudMachine) {
    let owner = world.api.get::<Machine>(&Key::of(machine));
    let is_installed =
        machine.spec.provider_id.is_some() || owner.is_some_and(|it| it.spec.provider_id.is_some());
    assert!(!is_installed, "{} is installed again:\n{world}", machine.name_any());
}

/// Checks that a server in service is restarted only by a remediation or at a user's request.
fn check_restart(world: &World, actor: &Key, server: u32) {
    let host = world.api.get::<Host>(actor);
    let is_requested = host.as_ref().is_some_and(|host| {
        host.annotations().contains_key(key::REBOOT) && host.spec.maintenance_mode != Some(true)
    });
    match world.api.get::<Remediation>(actor) {
        _ if is_requested => {}
        Some(request) => check_reboot(world, &request, server),
        None => check_disturbance(world, &host.unwrap()),
    }
}

fn check_reboot(world: &World, request: &Remediation, server: u32) {
    let key = Key::of(request);
    let machine = world.api.get::<BareMetalMachine>(&key).unwrap();
    assert_eq!(provisioned_server(&machine), Some(server), "not its own server:\n{world}");
    let maintenance = host_of(world, request).and_then(|host| host.spec.maintenance_mode);
    assert_ne!(maintenance, Some(true), "rebooted in maintenance:\n{world}");

    let reboots = &world.journal.reboots;
    let sent = reboots.iter().filter(|reboot| reboot.request == request.uid()).count();
    let limit = request.spec.strategy.as_ref().and_then(|strategy| strategy.reboots.retry_limit);
    assert!(sent < limit.unwrap_or(0) as usize, "more reboots than retryLimit:\n{world}");

    let is_control_plane = |key: &Key| {
        world.api.get::<Machine>(key).map(|owner| owner.labels().contains_key(label::CONTROL_PLANE))
    };
    let under_way: BTreeSet<_> = (reboots.iter())
        .filter(|reboot| is_control_plane(&reboot.machine) == is_control_plane(&key))
        .filter(|reboot| reboot.is_under_way(world))
        .map(|reboot| &reboot.machine)
        .chain([&key])
        .collect();
    let workers = world.settings.max_worker_reboots.get().into();
    let allowed = if is_control_plane(&key) == Some(true) { 1 } else { workers };
    assert!(under_way.len() <= allowed, "{under_way:?} are rebooted at once:\n{world}");
}

/// Checks that a host due for retirement is annotated as retired before its machine is replaced.
fn check_replacement(world: &World, request: &Remediation) {
    if request.status.as_ref().is_some_and(|status| status.retirement_cause.is_some()) {
        let host = host_of(world, request).unwrap();
        assert!(host.annotations().contains_key(key::PERMANENT_ERROR), "not retired:\n{world}");
    }
}

fn host_of(world: &World, request: &Remediation) -> Option<Arc<Host>> {
    let mut hosts = world.api.list::<Host>().into_iter();
    hosts.find(|host| consumer(host) == request.metadata.name.as_deref())
}

fn check_disturbance(world: &World, host: &Host) {
    assert_ne!(host.spec.maintenance_mode, Some(true), "disturbed in maintenance:\n{world}");
    check_not_in_service(world, host);
    for other in world.api.list::<Host>() {
        let is_duplicate = other.spec.server_id == host.spec.server_id && other.uid() != host.uid();
        assert!(
            !is_duplicate || consumer(&other).is_none(),
            "a claimed duplicate is disturbed:\n{world}"
        );
    }
}

fn check_not_in_service(world: &World, host: &Host) {
    for machine in world.api.list::<BareMetalMachine>().iter().filter(|machine| is_staying(machine))
    {
        let runs_there = provisioned_server(machine) == Some(host.spec.server_id);
        assert!(!runs_there, "the running machine {} is disturbed:\n{world}", machine.name_any());
    }
}

fn check_install(world: &World, host: &Host, request: &InstallRequest) {
    check_disturbance(world, host);
    check_hinted(world, host, &request.disks);
    check_address(world, host, request);
    let holder = consumer(host).map(|name| Key::of(host).sibling(name));
    let machine = holder.and_then(|key| world.api.get::<BareMetalMachine>(&key));
    let is_held = machine.is_some_and(|machine| chosen_host(&machine) == Some(&host.name_any()));
    assert!(is_held, "an install on a host that no machine holds:\n{world}");

    let server = world.server(host.spec.server_id);
    let is_repeat = server.installs.last().is_some_and(|last| {
        last.request.hostname == request.hostname
            && (last.request.id != request.id || last.boot != server.boots)
    });
    assert!(!is_repeat, "a second install for one machine:\n{world}");

    let consent =
        host.annotations().get(key::WIPE_DISK).map_or(String::new(), |it| it.to_lowercase());
    for disk in request.wipe.iter().map(|target| server.disk(target.name.as_str())) {
        let is_named = consent == "all" || consent.contains(&disk.wwn);
        assert!(is_named, "{disk:?} is wiped, but the annotation says {consent:?}");
    }
}

fn check_cleaning(world: &World, host: &Host, request: &CleaningRequest) {
    check_disturbance(world, host);
    check_hinted(world, host, &request.disks);
    let mode = if request.erases { Cleaning::Erase } else { Cleaning::Quick };
    assert_eq!(host.spec.cleaning, Some(mode), "a cleaning that nobody has asked for:\n{world}");
    assert!(!host.annotations().contains_key(key::PERMANENT_ERROR), "a retired host is cleaned");
    assert_eq!(world.state(&host.name_any()), Some(ProvisioningState::Cleaning), "\n{world}");
    let machine = consumer(host).and_then(|name| world.api.get(&Key::of(host).sibling(name)));
    assert!(machine.is_none_or(|it| !is_staying(&it)), "a claimed host is cleaned:\n{world}");
}

/// Checks that the hints name each disk. For a rule, the disk must have been saved as selected.
fn check_hinted(world: &World, host: &Host, targets: &[TargetDisk]) {
    let mut hints = json!(host.spec.root_device_hints);
    if !hints["rule"].is_null() {
        hints = json!(host.status)["resolvedRule"]["disks"].take();
    }
    let hints = hints.to_string().to_lowercase();
    for target in targets {
        let disk = world.server(host.spec.server_id).disk(target.name.as_str());
        let digits = disk.wwn.trim_start_matches("0x").trim_start_matches("eui.");
        let ids = [digits, &disk.serial_number];
        let is_hinted = ids.iter().any(|id| !id.is_empty() && hints.contains(&id.to_lowercase()));
        assert!(is_hinted, "{disk:?} is erased, but the hints are {hints}");
    }
}

fn is_staying(machine: &BareMetalMachine) -> bool {
    machine.metadata.deletion_timestamp.is_none()
        || machine.annotations().contains_key(key::DELETE_FOR_MOVE)
}
