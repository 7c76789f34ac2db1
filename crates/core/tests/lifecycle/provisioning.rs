//! From a claim to a running machine.

use ironherd_api::remote::{CloudInit, InstallProgress, InstallStep, RemoteError};

use crate::prelude::*;
use crate::world::server::Flaws;
use crate::world::user::BOOTSTRAP_DATA;

fn provision_with(flaws: Flaws) -> World {
    let mut world = World::with_available_host();
    world.server_mut(1).flaws = flaws;
    world.add_machine("m-1");
    world.settle();
    world
}

/// Asserts that the machine has failed permanently, after one install and no reset since the
/// inspection.
#[track_caller]
fn assert_failed(world: &mut World, reason: &str, cause: &str) {
    assert_failed_after(0, world, reason, cause);
}

#[track_caller]
fn assert_failed_after(resets: usize, world: &mut World, reason: &str, cause: &str) {
    world.host("h-1").assert_not(PROVISION_SUCCEEDED, reason, &[cause]);
    world.machine("m-1").assert_not(READY, reason, &["h-1", cause]);
    assert!(world.get::<Machine>("m-1").annotations().contains_key(annotation::REMEDIATE_MACHINE));
    assert!(!world.is_provisioned("m-1"));
    assert_eq!((world.server(1).resets.len(), world.server(1).installs.len()), (1 + resets, 1));
    world.assert_at_rest();
}

#[test]
fn an_inspected_host_is_installed_with_one_reboot() {
    let mut world = World::with_running_machine();

    let server = world.server(1);
    let [install] = &server.installs[..] else { panic!("not one install") };
    assert_eq!(install.erased, ["OS01"]);
    assert_eq!(install.request.bootstrap_data.expose(), BOOTSTRAP_DATA.as_bytes());
    assert_eq!((install.request.hostname.as_str(), server.name.as_str()), ("bm-m-1", "bm-m-1"));
    assert_eq!((server.resets.len(), server.boots), (1, 2));

    assert!(world.is_provisioned("m-1"));
    assert_eq!(world.machine("m-1").spec.provider_id.as_deref(), Some("hcloud://bm-1"));
    world.machine("m-1").assert_all_well();
    world.host("h-1").assert_all_well();
    assert!(world.warnings("h-1").is_empty() && world.warnings("m-1").is_empty());
    world.assert_at_rest();
}

#[test]
fn every_address_of_the_live_port_is_published() {
    let mut world = World::with_new_host();
    let nics = json!([
        { "name": "eth0" },
        { "name": "eth2", "ip": "203.0.113.1" },
        { "name": "eth2", "ip": "2001:db8:a:1::2" },
        { "name": "eth3", "ip": "10.0.0.2" },
    ]);
    world.server_mut(1).hardware.nics = serde_json::from_value(nics).unwrap();
    world.add_machine("m-1");
    world.settle();

    let addresses = world.machine("m-1").status.clone().unwrap().addresses;
    let addresses: Vec<_> = addresses.iter().map(|it| [&it.type_, &it.address]).collect();
    let expected = [
        ["ExternalIP", "203.0.113.1"],
        ["ExternalIP", "2001:db8:a:1::2"],
        ["InternalIP", "10.0.0.2"],
        ["Hostname", "m-1"],
        ["InternalDNS", "m-1"],
    ];
    assert_eq!(addresses, expected);
}

#[test]
fn annotations_choose_the_provider_id_and_the_host_name_of_new_machines_only() {
    let annotate = |world: &mut World| {
        world.annotate::<HetznerCluster>("prod", annotation::HROBOT_PROVIDER_ID, Some("true"));
        world.annotate::<Cluster>("prod", annotation::CONSTANT_HOSTNAME, Some("true"));
    };
    let mut world = World::with_running_machine();
    annotate(&mut world);
    world.add_pool([2]);
    world.add_machine("m-2");
    world.settle();

    assert_eq!(world.machine("m-1").spec.provider_id.as_deref(), Some("hcloud://bm-1"));
    assert_eq!(world.machine("m-2").spec.provider_id.as_deref(), Some("hrobot://2"));
    assert_eq!(world.server(2).name, "bm-prod-2");
}

#[test]
fn after_an_outside_reboot_rescue_is_booted_afresh_and_the_hints_resolved_again() {
    let mut world = World::with_available_host();
    let now = world.now;
    world.server_mut(1).boot(now);
    world.server_mut(1).flaws.swaps_disk_names = true;
    world.server_mut(1).flaws.slow_udev = seconds(8);
    world.add_machine("m-1");
    world.settle();

    let install = &world.server(1).installs[0];
    assert_eq!(install.request.disks[0].name.as_str(), "nvme1n1");
    assert_eq!(install.erased, ["OS01"]);
    assert_eq!(world.server(1).resets.len(), 2);
    assert!(world.is_provisioned("m-1"));
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_server_that_was_switched_off_in_the_pool_is_switched_on() {
    let mut world = World::with_available_host();
    world.server_mut(1).power_off();
    world.add_machine("m-1");
    world.settle();

    assert_eq!(world.server(1).resets, [ResetType::Software, ResetType::Power]);
    assert!(world.is_provisioned("m-1"));
}

#[test]
fn a_disk_replaced_since_the_inspection_stops_the_install_until_the_hint_is_corrected() {
    let mut world = World::with_available_host();
    world.set_hints("h-1", json!({ "raid": { "wwn": [OS_WWN, DATA_WWN] } }));
    world.server_mut(1).hardware.storage[1] = disk("nvme1n1", "eui.00aa000000000009", "NEW09", 960);
    world.add_machine_with("m-1", json!({ "installImage": { "swraid": 1 } }));
    world.settle();

    let words = [DATA_WWN, "SimDisk", "960 GB", "NEW09"];
    world.machine("m-1").assert_not(READY, reason::HINTS_INVALID, &words);
    assert!(world.server(1).installs.is_empty());

    world.set_hints("h-1", json!({ "raid": { "wwn": [OS_WWN, "eui.00aa000000000009"] } }));
    world.settle();
    assert_eq!(world.server(1).installs[0].erased, ["OS01", "NEW09"]);
    world.host("h-1").assert_all_well();
}

#[test]
fn maintenance_holds_up_the_reboot_after_the_install() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).installs.len() == 1);
    world.set_maintenance("h-1", true);
    world.run_for(minutes(60));
    assert!(world.server(1).is_in_rescue());

    world.set_maintenance("h-1", false);
    world.settle();
    assert!(world.is_provisioned("m-1"));
}

#[test]
fn an_installer_that_fails_or_hangs_fails_the_machine() {
    let cases = [
        (
            InstallProgress::Failed(InstallStep::Installing, "no space for /boot".into()),
            "no space for /boot",
        ),
        (InstallProgress::Running(InstallStep::Installing), "deadline has passed"),
    ];
    for (progress, cause) in cases {
        let mut world = provision_with(Flaws { installer: Some(progress), ..Flaws::default() });
        assert_failed(&mut world, reason::INSTALL_FAILED, cause);
    }
}

#[test]
fn an_installer_that_does_not_start_is_tried_three_times() {
    let mut world = World::with_available_host();
    let is_start = |effect: &Effect| matches!(effect, Effect::Ssh(SshCall::StartInstall(..)));
    world.faults.refuse(is_start, Fault::Remote(RemoteError::Failed("no such image".into())));
    world.add_machine("m-1");
    world.settle();

    world.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["no such image"]);
    assert_eq!(world.journal.effects.iter().filter(|effect| is_start(effect)).count(), 3);
}

#[test]
fn a_reboot_during_the_install_never_leads_to_a_second_one() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).installs.len() == 1);
    let now = world.now;
    world.server_mut(1).boot(now);
    world.settle();

    assert_failed(&mut world, reason::INSTALL_FAILED, "has rebooted");
}

#[test]
fn the_old_system_is_never_mistaken_for_the_installed_one() {
    let flaws = Flaws { boots_old_system: true, accepts_any_key: true, ..Flaws::default() };
    assert_failed_after(2, &mut provision_with(flaws), reason::FIRST_BOOT_FAILED, "host key");
}

#[test]
fn a_server_that_stays_in_rescue_after_the_install_is_reset() {
    let mut world = World::with_available_host();
    let is_reboot = |effect: &Effect| matches!(effect, Effect::Ssh(SshCall::Reboot(_)));
    world.faults.refuse(is_reboot, Fault::Remote(RemoteError::Failed("no reboot".into())));
    world.add_machine("m-1");
    world.settle();

    assert!(world.is_provisioned("m-1"));
    assert_eq!((world.server(1).resets.len(), world.server(1).installs.len()), (2, 1));
}

#[test]
fn a_server_with_only_ipv6_is_inspected_and_provisioned() {
    let mut world = World::with_new_host();
    world.server_mut(1).ipv4 = None;
    world.server_mut(1).hardware.nics.clear();
    world.add_machine("m-1");
    world.settle();

    assert_eq!(
        world.machine("m-1").status.as_ref().unwrap().addresses[0].address,
        "2001:db8:0:1::2"
    );
}

#[test]
fn a_running_install_shows_its_step_and_its_time() {
    let mut world = World::with_available_host();
    world.server_mut(1).flaws.installer = Some(InstallProgress::Running(InstallStep::Downloading));
    world.add_machine("m-1");
    world.run_for(seconds(200));

    world.machine("m-1").assert_not(READY, reason::INSTALLING, &["Downloading", "after 3 min"]);
}

#[test]
fn warnings_from_cloud_init_do_not_hold_the_machine_up() {
    let cloud_init = Some((CloudInit::Degraded, true));
    let world = provision_with(Flaws { cloud_init, ..Flaws::default() });

    assert!(world.is_provisioned("m-1"));
    assert_eq!(world.warnings("h-1"), [reason::FIRST_BOOT_DEGRADED]);
}

#[test]
fn a_first_boot_that_does_not_succeed_fails_the_machine_with_no_reboot_loop() {
    let cases = [
        ((CloudInit::Failed, true), "output.log, which ends, redacted: <… connection refused>"),
        ((CloudInit::Absent, false), "the image has no cloud-init"),
        ((CloudInit::Running, true), "deadline has passed, and cloud-init is still running"),
        ((CloudInit::Done, false), "bootstrap-success.complete"),
    ];
    for (ending, cause) in cases {
        let mut world = provision_with(Flaws { cloud_init: Some(ending), ..Flaws::default() });
        assert_failed(&mut world, reason::FIRST_BOOT_FAILED, cause);
        assert_eq!(world.server(1).boots, 2);
    }
}

#[test]
fn a_machine_that_forbids_ssh_is_never_logged_in_to() {
    let mut world = World::with_available_host();
    world.add_machine_with("m-1", json!({ "sshSpec": { "noSSHAfterInstallImage": true } }));
    world.settle();
    assert!(world.is_provisioned("m-1"));
    world.delete_machine("m-1");
    world.settle();

    let logs_in =
        |it: &Effect| matches!(it, Effect::Ssh(SshCall::FirstBoot(_) | SshCall::ResetNode(_)));
    assert!(!world.journal.effects.iter().any(logs_in));
}

#[test]
fn a_system_with_another_installs_marker_is_not_taken_for_the_new_one() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.state("h-1") == Some(State::EnsureProvisioned));
    world.server_mut(1).installs[0].request.id = "earlier".parse().unwrap();
    world.settle();
    world.host("h-1").assert_not(
        READY,
        reason::FIRST_BOOT_FAILED,
        &["not the one that was installed"],
    );
}

#[test]
fn the_server_has_its_nodes_name_before_the_install_starts() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.faults.refuse(|it| matches!(it, Effect::Ssh(SshCall::StartInstall(..))), Fault::Conflict);
    world.run_for(seconds(0));
    assert_eq!((world.server(1).name.as_str(), world.server(1).installs.len()), ("bm-m-1", 0));
}

#[test]
fn an_install_and_a_release_take_few_writes() {
    let mut world = World::with_available_host();
    world.journal = Default::default();
    world.add_machine("m-1");
    world.settle();
    let install = std::mem::take(&mut world.journal).writes;
    assert!(world.is_provisioned("m-1") && install <= 13, "{install}: {world}");

    world.delete_machine("m-1");
    world.settle();
    world.assert_state("h-1", State::Available);
    assert!(world.journal.writes <= 14, "{}: {world}", world.journal.writes);
}

#[test]
fn a_name_that_the_host_gave_its_server_stays_known_wherever_a_crash_falls() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    for mut world in world.at_every_crash() {
        world.delete_machine("m-1");
        world.settle();

        let (host, name) = (world.host("h-1"), &world.server(1).name);
        let own = host.status.as_ref().unwrap().own_server_name.as_ref();
        assert!(!name.starts_with("bm-") || own == Some(name), "{world}");
        world.assert_state("h-1", State::Available);
    }
}
