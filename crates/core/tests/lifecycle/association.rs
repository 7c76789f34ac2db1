//! Which cluster's Robot credentials are used for a host.

use std::collections::BTreeSet;

use crate::prelude::*;

fn inspected_via(world: &World) -> Option<String> {
    world.host("h-1").labels().get(label::INSPECTED_VIA_CLUSTER).cloned()
}

fn two_clusters(seed: u64, accounts: [&str; 2]) -> World {
    let mut world = World::seeded(seed);
    world.add_cluster("a", accounts[0]);
    world.add_cluster("b", accounts[1]);
    world.add_pool([1]);
    world
}

#[test]
fn without_a_cluster_a_host_warns_once_and_goes_on_when_one_appears() {
    let mut world = World::new();
    world.add_cluster("elsewhere/prod", ACCOUNT);
    world.add_pool([1]);
    world.settle();

    world.host("h-1").assert_not(CLUSTER_ASSOCIATED, reason::NO_CLUSTER, &["\"default\""]);
    assert_eq!(world.state("h-1"), None);
    assert_eq!(world.warnings("h-1"), [reason::NO_CLUSTER]);
    world.assert_at_rest();

    world.add_cluster("prod", ACCOUNT);
    world.run_for(seconds(0));
    world.assert_state("h-1", State::Inspecting);
    world.settle();
    world.host("h-1").assert_all_well();
}

#[test]
fn a_cluster_of_another_provider_does_not_count() {
    let mut world = World::with_new_host();
    world.patch::<Cluster>("prod", json!({ "spec": { "infrastructureRef": { "kind": "Other" } } }));
    world.settle();

    world.host("h-1").assert_not(CLUSTER_ASSOCIATED, reason::NO_CLUSTER, &[]);
}

#[test]
fn one_of_several_clusters_is_picked_at_random_and_kept() {
    let picks = (0..8).map(|seed| {
        let mut world = two_clusters(seed, [ACCOUNT; 2]);
        world.run_until(|world| inspected_via(world).is_some());
        let pick = inspected_via(&world);
        world.restart_operator();
        world.settle();
        world.lose_all_status();
        world.settle();
        assert_eq!(inspected_via(&world), pick);
        pick.unwrap()
    });
    assert_eq!(picks.collect::<BTreeSet<_>>(), ["a".into(), "b".into()].into());
}

#[test]
fn a_cluster_whose_account_lacks_the_server_is_passed_over() {
    for seed in 0..4 {
        let mut world = two_clusters(seed, ["other", ACCOUNT]);
        world.settle();

        assert_eq!(inspected_via(&world).unwrap(), "b");
        world.host("h-1").assert_all_well();
        assert!(world.warnings("h-1").is_empty());
    }
}

#[test]
fn a_cluster_that_cannot_log_in_or_is_paused_is_passed_over() {
    let obstacles: [fn(&mut World); 3] = [
        |world| world.set_login("a", ACCOUNT, "typo"),
        |world| world.delete_secret("a-robot"),
        |world| world.pause_cluster("a", true),
    ];
    for (seed, obstacle) in (0..4).flat_map(|seed| obstacles.map(|obstacle| (seed, obstacle))) {
        let mut world = two_clusters(seed, [ACCOUNT; 2]);
        obstacle(&mut world);
        world.settle();

        assert_eq!(inspected_via(&world).unwrap(), "b");
        world.host("h-1").assert_all_well();
    }
}

#[test]
fn when_the_chosen_cluster_goes_another_finishes_the_same_boot() {
    let mut world = two_clusters(0, [ACCOUNT; 2]);
    world.run_until(|world| world.server(1).boots == 1);
    let first = inspected_via(&world).unwrap();
    world.delete_cluster(&first);
    world.delete_secret(&format!("{first}-robot"));
    world.settle();

    assert_ne!(inspected_via(&world).unwrap(), first);
    world.host("h-1").assert_all_well();
    assert_eq!(world.server(1).boots, 1);
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_server_that_moves_to_another_account_is_followed() {
    let mut world = two_clusters(0, [ACCOUNT, "other"]);
    world.settle();
    world.server_mut(1).account = "other";
    world.request_inspection("h-1");
    world.settle();

    assert_eq!(inspected_via(&world).unwrap(), "b");
    assert_eq!(world.server(1).boots, 2);
    world.host("h-1").assert_all_well();
}

#[test]
fn the_annotation_overrides_the_choice() {
    let mut world = two_clusters(0, [ACCOUNT; 2]);
    for cluster in ["a", "b", "a"] {
        world.annotate::<Host>("h-1", annotation::INSPECT_VIA_CLUSTER, Some(cluster));
        world.settle();
        assert_eq!(inspected_via(&world).unwrap(), cluster);
    }
    assert_eq!(world.server(1).boots, 1);
}

#[test]
fn an_annotation_that_names_no_cluster_of_the_namespace_has_no_fallback() {
    let mut world = World::with_new_host();
    world.add_cluster("elsewhere/staging", ACCOUNT);
    world.annotate::<Host>("h-1", annotation::INSPECT_VIA_CLUSTER, Some("staging"));
    world.settle();

    world.host("h-1").assert_not(CLUSTER_ASSOCIATED, reason::CLUSTER_NOT_FOUND, &["\"staging\""]);
    assert_eq!(world.journal.effects, []);
}

#[test]
fn an_unknown_server_is_reported_and_not_polled_for() {
    let mut world = two_clusters(0, [ACCOUNT, "other"]);
    world.add_host("typo", 99);
    world.settle();

    let words = ["99", "a, b", "spec.serverID"];
    world.host("typo").assert_not(CLUSTER_ASSOCIATED, reason::SERVER_NOT_FOUND, &words);
    assert_eq!(world.warnings("typo"), [reason::SERVER_NOT_FOUND]);
}

/// Robot's cached server list can still show a server for which every other call fails.
#[test]
fn a_listed_server_that_robot_cannot_reset_causes_no_hot_loop() {
    let faults = [Fault::ServerNotFound, Fault::Unauthorized(World::new().now + minutes(60))];
    for fault in faults {
        let mut world = World::with_new_host();
        let options =
            |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::ResetOptions(_)));
        world.faults.refuse(options, fault);
        world.run_for(minutes(30));

        assert_eq!(world.warnings("h-1").len(), 1);
        assert!(world.journal.writes < 20, "{world}");
        world.assert_untouched(1);
    }
}
