//! Pauses, moves, restores and edits, none of which may touch a running machine.

use crate::prelude::*;

#[track_caller]
fn assert_still_running(world: &mut World) {
    world.settle();
    assert_eq!((world.server(1).boots, world.server(1).installs.len()), (2, 1), "{world}");
    assert!(world.is_provisioned("m-1"));
    assert_eq!(world.holder("h-1").unwrap(), "m-1");
    world.assert_state("h-1", State::Provisioned);
    world.host("h-1").assert_all_well();
    world.machine("m-1").assert_all_well();
    world.assert_at_rest();
}

#[test]
fn a_paused_cluster_stops_its_objects_at_any_point() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    for mut world in world.at_every_crash() {
        world.pause_cluster("prod", true);
        world.journal.effects.clear();
        world.settle();
        assert_eq!(world.journal.effects, []);
        assert!(world.host("h-1").is(PAUSED) && world.machine("m-1").is(PAUSED));
        assert!(world.get::<HetznerCluster>("prod").is(PAUSED));

        world.stop_operator_for(minutes(120));
        world.pause_cluster("prod", false);
        assert_still_running(&mut world);
    }
}

#[test]
fn a_paused_host_is_not_inspected_or_claimed() {
    for mut world in [World::with_new_host(), World::with_available_host()] {
        let boots = world.server(1).boots;
        world.annotate::<Host>("h-1", annotation::PAUSED, Some(""));
        world.add_machine("m-1");
        world.settle();

        assert_eq!(world.server(1).boots, boots);
        world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 paused"]);
    }
}

#[test]
fn a_paused_machine_is_not_released_until_the_pause_ends() {
    let mut world = World::with_running_machine();
    world.annotate::<BareMetalMachine>("m-1", annotation::PAUSED, Some(""));
    world.delete_machine("m-1");
    world.settle();
    assert!(world.exists::<BareMetalMachine>("m-1"));
    assert_eq!((world.server(1).boots, world.server(1).kubeadm_reset), (2, None));

    world.annotate::<BareMetalMachine>("m-1", annotation::PAUSED, None);
    world.settle();
    assert!(!world.exists::<BareMetalMachine>("m-1"));
    world.assert_state("h-1", State::Available);
}

#[test]
fn objects_outside_the_watch_filter_are_left_alone() {
    let mut world = World::with_new_host();
    world.add_machine("m-1");
    world.settings.watch_filter = Some("blue".into());
    world.settle();

    assert_eq!((world.journal.writes, world.journal.effects), (0, vec![]));
}

#[test]
fn a_move_touches_no_server_and_takes_the_spare_hosts_along() {
    let mut world = World::with_cluster();
    world.add_pool(1..=5);
    ["m-1", "m-2", "m-3"].into_iter().for_each(|name| world.add_machine(name));
    world.settle();
    let picture = |world: &World| {
        let host = |name: &str| {
            (world.state(name), world.holder(name), world.status(name).hardware_details)
        };
        let hosts: Vec<_> = (1..=5).map(|number| host(&format!("h-{number}"))).collect();
        (hosts, world.machine("m-1").status.clone().unwrap().addresses)
    };
    let before = picture(&world);
    world.journal.effects.clear();

    world.move_to_new_management_cluster();
    world.settle();
    assert_eq!(picture(&world), before);
    assert!(world.journal.effects.iter().all(Effect::only_reads), "{world}");
    (1..=5).for_each(|number| world.host(&format!("h-{number}")).assert_all_well());

    // The spare hosts are still in the rescue system, so an install needs only one more boot.
    ["m-4", "m-5"].into_iter().for_each(|name| world.add_machine(name));
    world.settle();
    assert!((1..=5).all(|number| world.server(number).boots == 2));
}

#[test]
fn a_move_at_any_point_of_the_provisioning_installs_once() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    for mut world in world.at_every_crash() {
        world.move_to_new_management_cluster();
        assert_still_running(&mut world);
    }
}

#[test]
fn a_machine_that_is_deleted_for_a_move_is_not_released_even_unpaused() {
    let mut world = World::with_running_machine();
    world.journal.effects.clear();
    world.annotate::<BareMetalMachine>("m-1", annotation::DELETE_FOR_MOVE, Some(""));
    world.delete::<BareMetalMachine>("m-1");
    world.settle();
    world.force_delete::<Machine>("m-1");
    world.patch::<BareMetalMachine>("m-1", json!({ "metadata": { "finalizers": null } }));
    world.settle();

    assert_eq!(world.journal.effects, []);
}

#[test]
fn a_lost_status_is_rebuilt_with_no_effect() {
    let mut world = World::with_running_machine();
    let before = world.status("h-1");
    world.journal.effects.clear();
    world.lose_all_status();
    assert_still_running(&mut world);

    assert_eq!(world.status("h-1").hardware_details, before.hardware_details);
    assert_eq!(world.status("h-1").installation, before.installation);
    assert_eq!(world.journal.effects, []);
}

#[test]
fn a_copied_record_does_not_describe_another_server() {
    let mut world = World::with_available_host();
    let record = world.host("h-1").annotations()[annotation::RECORD].clone();
    world.add_pool([2]);
    world.annotate::<Host>("h-2", annotation::RECORD, Some(&record));
    world.settle();

    assert_eq!(world.status("h-2").hardware_details.unwrap(), world.server(2).hardware);
}

#[test]
fn a_manifest_that_is_applied_over_the_operators_fields_changes_nothing() {
    let edits: [fn(&mut World); 4] = [
        |world| world.patch::<Host>("h-1", json!({ "spec": { "consumerRef": null } })),
        |world| {
            world.patch::<Host>(
                "h-1",
                json!({ "metadata": { "annotations": null, "labels": null } }),
            )
        },
        |world| world.annotate::<BareMetalMachine>("m-1", annotation::HOST, None),
        |world| world.patch::<BareMetalMachine>("m-1", json!({ "spec": { "providerID": null } })),
    ];
    for state in [State::ImageInstalling, State::EnsureProvisioned, State::Provisioned] {
        let mut world = World::with_available_host();
        world.add_machine("m-1");
        world.run_until(|world| world.state("h-1") == Some(state));
        world.add_pool([2]);
        if state == State::Provisioned {
            world.settle();
        }
        for combination in 1..1 << edits.len() {
            let mut world = world.clone();
            let chosen = edits.iter().enumerate().filter(|(bit, _)| combination >> bit & 1 == 1);
            chosen.for_each(|(_, edit)| edit(&mut world));
            world.settle();

            assert_still_running(&mut world);
            assert_eq!(world.holder("h-2"), None);
        }
    }
}

#[test]
fn a_new_machine_does_not_inherit_the_host_of_an_old_one_with_the_same_name() {
    let mut world = World::with_running_machine();
    world.force_delete::<BareMetalMachine>("m-1");
    world.force_delete::<Machine>("m-1");
    world.add_machine("m-1");
    world.settle();
    world.machine("m-1").assert_not(READY, reason::IN_USE, &["h-1", "earlier machine"]);
    assert_eq!(world.server(1).boots, 2);
}

#[test]
fn a_host_that_is_replaced_by_its_bare_manifest_finds_its_machine_again() {
    for seed in 0..6 {
        let mut world = World::seeded(seed);
        world.add_cluster("prod", ACCOUNT);
        world.add_pool([1]);
        world.add_machine("m-1");
        world.settle();
        world.force_delete::<Host>("h-1");
        world.add_pool([2]);
        world.settle();
        assert!(world.machine("m-1").is(READY));

        world.add_hinted_host("h-1", 1);
        assert_still_running(&mut world);
        assert_eq!(world.holder("h-2"), None);
    }
}

#[test]
fn changed_hints_and_secrets_are_no_reason_to_touch_a_running_machine() {
    let mut world = World::with_running_machine();
    world.journal.effects.clear();
    world.set_hints("h-1", json!({ "wwn": DATA_WWN }));
    world.set_os_key(2);
    world.delete_secret("bootstrap");
    assert_still_running(&mut world);

    world.set_login("prod", "other", PASSWORD);
    world.settle();
    world.host("h-1").assert_not(CLUSTER_ASSOCIATED, reason::SERVER_NOT_FOUND, &["prod"]);
    world.machine("m-1").assert_all_well();
    world.set_login("prod", ACCOUNT, PASSWORD);
    assert_still_running(&mut world);

    world.delete_secret("os-key");
    world.settle();
    world.host("h-1").assert_not(SSH_KEYS_AVAILABLE, reason::SECRET_NOT_FOUND, &["os-key"]);
    assert!(world.host("h-1").is(READY) && world.machine("m-1").is(READY));
    assert_eq!(world.journal.effects, []);
}

#[test]
fn a_host_that_is_paused_with_its_cluster_is_not_claimed_by_another() {
    let mut world = World::with_new_host();
    world.add_cluster("other", ACCOUNT);
    world.annotate::<Host>("h-1", annotation::INSPECT_VIA_CLUSTER, Some("other"));
    world.settle();
    world.pause_cluster("other", true);
    world.add_machine("m-1");
    world.settle();

    world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 paused"]);
}

#[test]
fn a_machine_that_is_paused_after_its_claim_is_not_installed() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.holder("h-1").is_some());
    world.annotate::<BareMetalMachine>("m-1", annotation::PAUSED, Some(""));
    world.settle();
    assert!(world.server(1).installs.is_empty());

    world.annotate::<BareMetalMachine>("m-1", annotation::PAUSED, None);
    assert_still_running(&mut world);
}

#[test]
fn a_false_maintenance_mode_that_git_keeps_applying_does_not_drift() {
    let mut world = World::with_running_machine();
    world.set_maintenance("h-1", false);
    world.settle();
    world.journal = Default::default();
    for _ in 0..3 {
        assert_eq!(world.host("h-1").spec.maintenance_mode, Some(false));
        world.set_maintenance("h-1", false);
        world.run_for(minutes(3));
    }
    assert_eq!((world.journal.writes, world.journal.effects.len()), (0, 0));
}

#[test]
fn a_machine_whose_host_is_lost_during_the_install_is_replaced_and_not_installed_again() {
    let losses: [fn(&mut World); 4] = [
        |world| world.force_delete::<Host>("h-1"),
        |world| world.replace_host("h-1", true),
        |world| world.restore_free_host("h-1"),
        |world| {
            world.replace_host("h-1", false);
            world.lose_status::<Host>("h-1");
        },
    ];
    for lose in losses {
        let mut world = installing_beside_a_free_host();
        lose(&mut world);
        if world.exists::<Host>("h-1") {
            world.request_inspection("h-1");
        }
        world.settle();
        world.machine("m-1").assert_not(READY, reason::HOST_NOT_FOUND, &["Delete the Machine"]);
        assert!(
            world.get::<Machine>("m-1").annotations().contains_key(annotation::REMEDIATE_MACHINE)
        );
        assert_eq!((world.server(1).boots, world.server(1).installs.len()), (1, 1));
        assert_eq!(world.server(2).installs.len(), 0);

        world.delete_machine("m-1");
        world.settle();
        assert!(!world.exists::<BareMetalMachine>("m-1"));
        assert!(!world.exists::<Host>("h-1") || world.state("h-1") == Some(State::Available));
    }
}

#[test]
fn a_machine_whose_host_goes_just_before_the_claim_chooses_again() {
    for lag in [0, 60] {
        let mut world = World::with_available_host();
        world.add_machine("m-1");
        world.api.max_lag = seconds(lag);
        world.faults.one_shot_hook = Some((
            |world| world.machine("m-1").annotations().contains_key(annotation::HOST),
            |world| world.force_delete::<Host>("h-1"),
        ));
        world.settle();
        world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &[]);
        let read = Effect::Kubernetes(KubernetesCall::ReadHost("h-1".into()));
        assert!(world.journal.effects.contains(&read), "it never chose the host");
    }
}

fn installing_beside_a_free_host() -> World {
    let mut world = World::with_cluster();
    world.add_pool(1..=2);
    world.settle();
    world.set_maintenance("h-2", true);
    world.add_machine("m-1");
    world.run_until(|world| !world.server(1).installs.is_empty());
    world.set_maintenance("h-2", false);
    world
}

#[test]
fn an_install_outlives_a_claim_and_a_status_that_are_lost_together() {
    for state in [State::ImageInstalling, State::EnsureProvisioned] {
        let mut world = World::with_available_host();
        world.add_machine("m-1");
        world.run_until(|world| {
            world.state("h-1") == Some(state) && !world.server(1).installs.is_empty()
        });
        world.patch::<Host>("h-1", json!({ "spec": { "consumerRef": null } }));
        world.lose_status::<Host>("h-1");
        world.settle();
        assert_still_running(&mut world);
    }
}
