//! Bringing a cluster up, and keeping it ready.

use ironherd_core::effect::project::Network;

use super::prelude::*;

#[track_caller]
fn assert_complete(world: &mut World) {
    let cluster = world.cloud_cluster();
    cluster.assert_all_well();
    assert_eq!(world.project.names()[1..], ["prod", "prod-spread"]);
    let network = world.project.networks.values().next().unwrap().clone();
    assert_eq!(network.subnets, ["10.0.0.0/24".parse().unwrap()]);

    let balancer = world.project.balancer();
    assert!(balancer.entry.name.starts_with("prod-kube-apiserver-"));
    assert_eq!(balancer.entry.labels["caph-cluster-prod"], "owned");
    assert_eq!(balancer.networks, [network.entry.id]);
    let ports: Vec<_> =
        balancer.services.iter().map(|it| (it.listen_port, it.destination_port)).collect();
    assert_eq!(ports, [(443, 6443)]);
    let endpoint = json!({ "host": balancer.ipv4, "port": 443 });
    assert_eq!(json!(cluster.spec.control_plane_endpoint), endpoint);
    assert_eq!(json!(cluster.status)["networkStatus"]["id"], network.entry.id);
}

#[test]
fn a_cluster_creates_its_resources_and_then_only_reads() {
    let mut world = World::with_cloud_cluster(json!({}));

    assert_complete(&mut world);
    let domains =
        ["fsn1", "hel1", "nbg1"].map(|name| json!({ "name": name, "controlPlane": true }));
    assert_eq!(json!(world.cloud_cluster().status)["failureDomains"], json!(domains));
    assert_eq!(world.journal.events.len(), world.cloud_changes().len());
    world.assert_only_reads();
}

#[test]
fn a_crash_or_a_lost_reply_anywhere_makes_nothing_twice() {
    let new = World::with_new_cloud_cluster(json!({}));
    let with_lost_reply = (0..40).map(|effect| {
        let mut world = new.clone();
        world.faults.lost_reply = Some(effect);
        world
    });
    for mut world in new.at_every_crash_during(World::sync).chain(with_lost_reply) {
        world.sync();
        // The lost reply may have been the last one, so allow time for a retry.
        world.faults.lost_reply = None;
        world.run_for(minutes(1));
        assert_complete(&mut world);
    }
}

#[test]
fn a_ready_cluster_stays_ready_through_any_fault() {
    let faults: [InjectFault; 5] = [
        |world| world.faults.refuse(is_cloud, outage()),
        |world| world.faults.refuse(is_cloud, Fault::Throttled(world.now + minutes(60))),
        |world| world.set_token("revoked"),
        |world| world.set_token(OTHER_TOKEN),
        |world| world.delete_secret("prod-robot"),
    ];
    for fault in faults {
        for loses_status in [false, true] {
            let mut world = World::with_cloud_cluster(json!({}));
            let since = world.cloud_cluster().condition(READY);
            fault(&mut world);
            if loses_status {
                world.lose_all_status();
            }
            world.sync();

            let cluster = world.cloud_cluster();
            assert!(cluster.is(READY) && (loses_status || cluster.condition(READY) == since));
            assert!(!cluster.is(LOAD_BALANCER_READY) || !cluster.is(HCLOUD_TOKEN_AVAILABLE));
            assert!(world.warnings("prod").len() <= 1, "{:?}", world.warnings("prod"));
        }
    }
}

#[test]
fn a_corrected_token_takes_effect_at_once() {
    for (wrong, why) in [
        ("revoked", reason::CREDENTIALS_REJECTED),
        (" \n", reason::SECRET_KEY_MISSING),
        ("two\nlines", reason::SECRET_INVALID),
    ] {
        let mut world = World::with_new_cloud_cluster(json!({}));
        world.set_token(wrong);
        world.sync();
        let words = ["hcloud-token", "prod-robot"];
        world.cloud_cluster().assert_not(HCLOUD_TOKEN_AVAILABLE, why, &words);
        world.cloud_cluster().assert_not(READY, why, &words);
        assert_eq!(world.warnings("prod"), [why]);

        world.set_token(&format!("\u{feff}{TOKEN} \r\n"));
        world.run_for(seconds(0));
        assert_eq!(world.project.names().len(), 3);
    }
}

#[test]
fn drift_is_repaired() {
    let mut world = World::with_cloud_cluster(json!({}));
    let balancer = world.project.balancer();
    balancer.services[0].listen_port = 80;
    balancer.networks.clear();
    balancer.entry.labels.clear();
    (balancer.type_, balancer.algorithm) = ("lb31".into(), "least_connections".into());
    world.project.groups.clear();
    world.project.networks.values_mut().for_each(|network| network.subnets.clear());
    world.sync();

    assert_complete(&mut world);
    let balancer = world.project.balancer();
    assert_eq!((&*balancer.type_, &*balancer.algorithm), ("lb11", "round_robin"));
}

#[test]
fn a_dropped_placement_group_goes_once_it_is_empty() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.add_cloud_machine("c-1", json!({ "placementGroupName": "spread" }));
    world.sync();
    world.patch_cluster(json!({ "hcloudPlacementGroups": [] }));
    world.sync();
    assert_eq!(world.project.groups.len(), 1);

    world.delete_machine("c-1");
    world.sync();
    assert_eq!(world.project.groups.len(), 0);
}

#[test]
fn a_cluster_of_the_same_name_in_another_namespace_keeps_its_network() {
    let mut world = World::with_new_cloud_cluster(json!({}));
    let theirs = labels(&[("caph-cluster-prod", "owned"), (cloud_label::NAMESPACE, "other")]);
    let network = Network::new(Entry::new(1, "prod".into(), theirs), Vec::new());
    world.project.networks.insert(1, network.clone());
    world.sync();
    world.cloud_cluster().assert_not(READY, reason::OWNED_BY_OTHERS, &["network"]);

    world.delete_cluster("prod");
    world.sync();
    assert_eq!(world.project.names(), ["prod"]);
    assert_eq!(world.project.networks[&1], network);
}

#[test]
fn what_caph_has_made_is_taken_over() {
    let mut world = World::with_cloud_cluster(json!({}));
    for id in 100..110 {
        world.project.entry_mut(id).map(|entry| entry.labels.remove(cloud_label::NAMESPACE));
    }
    world.lose_all_status();
    world.journal = Default::default();
    world.sync();

    assert_complete(&mut world);
    let changes = world.cloud_changes();
    assert!(changes.len() == 3 && changes.iter().all(|it| matches!(it, CloudCall::Relabel(..))));
}

#[test]
fn a_wrong_field_is_named() {
    let balancer = |fields| json!({ "controlPlaneLoadBalancer": fields });
    for (spec, field) in [
        (json!({ "hcloudNetwork": { "cidrBlock": "10.0.0/16" } }), "cidrBlock"),
        (json!({ "hcloudNetwork": { "cidrBlock": "10.0.0.1/16" } }), "10.0.0.0/16 or 10.0.0.1/32"),
        (json!({ "hcloudNetwork": { "subnetCidrBlock": "10.9.0.0/24" } }), "subnetCidrBlock"),
        (json!({ "hcloudPlacementGroups": [{ "name": "a", "type": "near" }] }), "spread"),
        (balancer(json!({ "region": null })), "region"),
        (balancer(json!({ "port": 70000 })), "port"),
        (balancer(json!({ "targetAddressFamily": "both" })), "targetAddressFamily"),
        (balancer(json!({ "healthCheck": { "retries": 9 } })), "retries"),
        (balancer(json!({ "healthCheck": { "path": "/readyz" } })), "need HTTP"),
        (balancer(json!({ "extraServices": [{ "listenPort": 443 }] })), "another service"),
        (balancer(json!({ "extraServices": [{ "listenPort": 80 }] })), "[0].destinationPort"),
    ] {
        let world = World::with_cloud_cluster(spec);
        world.cloud_cluster().assert_not(READY, reason::INVALID_SPEC, &[field]);
        assert_eq!(world.warnings("prod"), [reason::INVALID_SPEC]);
    }
}

#[test]
fn a_network_that_caph_has_made_from_a_range_with_host_bits_is_kept() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.patch_cluster(json!({ "hcloudNetwork": { "cidrBlock": "10.0.0.1/16" } }));
    world.sync();

    assert_complete(&mut world);
}
