//! The hosts that an inspection must not reboot.

use crate::prelude::*;

/// Adds a paused machine, which neither claims nor releases the host or server that it refers to.
fn add_paused_machine(world: &mut World, name: &str, mut manifest: Value) {
    manifest["metadata"]["annotations"][annotation::PAUSED] = "".into();
    manifest["spec"]["installImage"] = json!({ "image": {}, "partitions": [] });
    world.create::<BareMetalMachine>(name, manifest);
}

#[test]
fn a_claimed_host_is_not_inspected_even_on_request() {
    let mut world = World::with_running_machine();
    world.request_inspection("h-1");
    world.settle();

    assert_eq!(world.server(1).resets.len(), 1);
    world.assert_state("h-1", State::Provisioned);
}

#[test]
fn a_new_host_that_is_claimed_by_a_missing_machine_is_not_inspected() {
    let mut world = World::with_new_host();
    world.patch::<Host>("h-1", json!({ "spec": { "consumerRef": { "name": "gone" } } }));
    world.request_inspection("h-1");
    world.settle();

    world.host("h-1").assert_not(READY, reason::MACHINE_NOT_FOUND, &["\"gone\""]);
    world.assert_untouched(1);
}

#[test]
fn a_host_in_maintenance_is_inspected_when_that_ends() {
    let mut world = World::with_new_host();
    world.set_maintenance("h-1", true);
    world.request_inspection("h-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::IN_MAINTENANCE, &[]);
    world.assert_untouched(1);

    world.set_maintenance("h-1", false);
    world.settle();
    world.host("h-1").assert_all_well();
}

#[test]
fn maintenance_that_starts_during_a_boot_prevents_the_next_reset() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.dead = true;
    world.run_until(|world| world.server(1).boots == 1);
    world.set_maintenance("h-1", true);
    world.settle();

    assert_eq!(world.server(1).resets.len(), 1);
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_host_that_a_machine_names_or_runs_on_is_not_inspected() {
    let machines = [
        ("m-1", json!({ "metadata": { "annotations": { annotation::HOST: "default/h-1" } } })),
        ("m-1", json!({ "spec": { "providerID": "hcloud://bm-1" } })),
        ("m-1", json!({ "spec": { "providerID": "hrobot://1" } })),
        ("elsewhere/m-1", json!({ "spec": { "providerID": "hrobot://1" } })),
    ];
    for (name, manifest) in machines {
        let mut world = World::with_new_host();
        add_paused_machine(&mut world, name, manifest);
        world.request_inspection("h-1");
        world.settle();
        world.host("h-1").assert_not(READY, reason::IN_USE, &["m-1"]);
        world.assert_untouched(1);

        world.delete::<BareMetalMachine>(name);
        world.settle();
        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn of_two_hosts_with_one_server_the_older_wins() {
    let mut world = World::with_cluster();
    world.add_hinted_host("older", 1);
    world.stop_operator_for(seconds(1));
    world.add_hinted_host("a-newer", 1);
    world.request_inspection("a-newer");
    world.settle();

    world.assert_state("older", State::Available);
    world.host("a-newer").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["default/older"]);
    assert_eq!(world.server(1).resets.len(), 1);

    world.delete::<Host>("older");
    world.settle();
    world.host("a-newer").assert_all_well();
}

#[test]
fn of_two_hosts_of_one_age_the_first_name_wins_in_any_namespace() {
    let mut world = World::with_cluster();
    world.add_cluster("elsewhere/prod", ACCOUNT);
    world.add_hinted_host("b", 1);
    world.add_hinted_host("elsewhere/a", 1);
    world.settle();

    world.host("b").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["elsewhere/a"]);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn a_host_whose_account_lacks_the_server_is_reported_and_blocks_no_other_host() {
    for head_start in [seconds(0), minutes(1)] {
        let mut world = World::with_cluster();
        world.add_cluster("elsewhere/prod", "another account");
        world.add_hinted_host("elsewhere/a", 1);
        world.run_for(head_start);
        world.add_hinted_host("b", 1);
        world.add_machine("m-1");
        world.settle();

        world.host("elsewhere/a").assert_not(READY, reason::SERVER_NOT_FOUND, &["serverID"]);
        assert_eq!(world.holder("b").as_deref(), Some("m-1"));
        world.host("b").assert_all_well();
        let writes = world.journal.writes;
        world.restart_operator();
        world.settle();
        assert_eq!(world.journal.writes, writes);

        // Once its account has the server, the host is an ordinary duplicate.
        world.set_login("elsewhere/prod", ACCOUNT, PASSWORD);
        world.settle();
        world.host("elsewhere/a").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["default/b"]);
        assert_eq!(world.server(1).resets.len(), 1);
    }
}

#[test]
fn an_inspected_host_keeps_its_server_when_an_older_duplicate_loses_its_cluster() {
    let mut world = World::with_cluster();
    world.add_cluster("elsewhere/prod", "another account");
    world.add_host("elsewhere/a", 1);
    world.run_for(minutes(1));
    world.add_hinted_host("b", 1);
    world.settle();
    world.delete_cluster("elsewhere/prod");
    world.settle();
    world.host("b").assert_all_well();
}

#[test]
fn an_inspected_host_keeps_its_server_even_if_robot_refuses_it_later() {
    let mut world = World::with_available_host();
    world.set_login("prod", "another account", PASSWORD);
    world.run_for(minutes(1));
    world.host("h-1").assert_not(CLUSTER_ASSOCIATED, reason::SERVER_NOT_FOUND, &[]);
    world.add_cluster("elsewhere/prod", ACCOUNT);
    world.add_hinted_host("elsewhere/a", 1);
    world.settle();
    world.host("elsewhere/a").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["default/h-1"]);
}

#[test]
fn a_claimed_host_wins_over_an_older_one() {
    let mut world = World::with_new_host();
    world.stop_operator_for(seconds(1));
    let spec = json!({ "serverID": 1, "consumerRef": { "name": "m-1" } });
    world.create::<Host>("newer", json!({ "spec": spec }));
    world.settle();

    world.host("h-1").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["default/newer"]);
    world.assert_untouched(1);
}

#[test]
fn a_server_named_like_a_node_waits_for_the_inspect_annotation() {
    let mut world = World::with_new_host();
    world.server_mut(1).name = "bm-worker-7".into();
    world.annotate::<Host>("h-1", annotation::INSPECT_VIA_CLUSTER, Some("prod"));
    world.settle();
    let words = ["bm-worker-7", annotation::INSPECT];
    world.host("h-1").assert_not(READY, reason::POSSIBLY_IN_USE, &words);
    world.assert_untouched(1);

    world.request_inspection("h-1");
    world.settle();
    world.host("h-1").assert_all_well();
}

#[test]
fn in_annotated_mode_a_host_waits_for_either_annotation() {
    for (key, value) in [(annotation::INSPECT, ""), (annotation::INSPECT_VIA_CLUSTER, "prod")] {
        let mut world = World::with_new_host();
        world.settings.inspect_only_annotated = true;
        world.settle();
        world.host("h-1").assert_not(READY, reason::WAITING_FOR_ANNOTATION, &[annotation::INSPECT]);
        world.assert_untouched(1);

        world.annotate::<Host>("h-1", key, Some(value));
        world.settle();
        world.host("h-1").assert_all_well();
        assert_eq!(world.server(1).resets.len(), 1);
    }
}

#[test]
fn an_empty_cluster_annotation_is_no_consent_in_annotated_mode() {
    let mut world = World::with_new_host();
    world.settings.inspect_only_annotated = true;
    world.annotate::<Host>("h-1", annotation::INSPECT_VIA_CLUSTER, Some(" "));
    world.settle();

    world.assert_untouched(1);
}

#[test]
fn a_retired_host_is_not_inspected() {
    let mut world = World::with_new_host();
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
    world.settle();

    world.host("h-1").assert_not(READY, reason::RETIRED, &[annotation::PERMANENT_ERROR]);
    world.assert_untouched(1);
}

#[test]
fn a_server_that_became_a_node_elsewhere_is_not_reset_by_a_claim_or_its_release() {
    let mut world = World::with_available_host();
    let now = world.now;
    world.server_mut(1).boot(now);
    world.server_mut(1).name = "bm-elsewhere".into();
    world.add_machine("m-1");
    world.settle();
    world.machine("m-1").assert_not(READY, reason::POSSIBLY_IN_USE, &["bm-elsewhere"]);

    world.delete_machine("m-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::POSSIBLY_IN_USE, &["annotate"]);
    assert_eq!((world.server(1).boots, world.server(1).installs.len()), (2, 0));

    world.request_inspection("h-1");
    world.settle();
    world.assert_state("h-1", State::Available);
}

#[test]
fn a_node_like_server_name_does_not_stop_a_claim_after_a_requested_inspection() {
    let mut world = World::with_new_host();
    world.server_mut(1).name = "bm-rack-1".into();
    world.request_inspection("h-1");
    world.settle();
    world.delete_secret("h-1-rescue-1");
    world.add_machine("m-1");
    world.settle();

    assert!(world.is_provisioned("m-1"));
}

#[test]
fn a_claim_does_not_reset_a_server_that_someone_else_named_like_the_machine() {
    let mut world = World::with_available_host();
    let now = world.now;
    world.server_mut(1).boot(now - minutes(1));
    world.server_mut(1).name = "bm-m-1".into();
    let boots = world.server(1).boots;
    world.add_machine("m-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::POSSIBLY_IN_USE, &[]);
    assert_eq!(world.server(1).boots, boots);
}
