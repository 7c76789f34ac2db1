//! Deleting a cluster leaks nothing.

use ironherd_core::effect::project::{Network, PlacementGroup};

use super::prelude::*;

fn full_cluster() -> World {
    let mut world = World::with_cloud_cluster(json!({ "bastion": { "allowedCIDRs": ["::/0"] } }));
    world.add_cloud_control_plane("c-1");
    world.add_cloud_machine("c-2", json!({ "placementGroupName": "spread" }));
    world.sync();
    world
}

fn delete_all(world: &mut World) {
    world.delete_machine("c-1");
    world.delete_machine("c-2");
    world.delete::<HetznerCluster>("prod");
}

#[test]
fn the_project_ends_empty_wherever_the_operator_crashes() {
    let mut world = full_cluster();
    delete_all(&mut world);
    for mut world in world.at_every_crash_during(World::settle) {
        world.settle();
        assert_eq!(world.project.names(), NONE);
        assert!(!world.exists::<HetznerCluster>("prod"));
        assert_eq!(world.warnings("prod"), NONE);
    }
}

#[test]
fn the_server_of_a_machine_that_was_deleted_by_force_goes_too() {
    let mut world = full_cluster();
    world.force_delete::<CloudMachine>("c-2");
    delete_all(&mut world);
    world.settle();

    assert_eq!(world.project.names(), NONE);
}

#[test]
fn an_outage_of_any_length_is_waited_out() {
    let mut world = full_cluster();
    world.faults.refuse(is_cloud, outage());
    delete_all(&mut world);
    world.run_for(minutes(180));
    world.faults.clear();
    world.settle();

    assert_eq!(world.project.names(), NONE);
}

#[test]
fn a_token_that_stays_wrong_ends_with_a_warning() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.set_token("revoked");
    world.delete_cluster("prod");
    world.run_for(minutes(60));
    world.cloud_cluster().assert_not(READY, reason::CREDENTIALS_REJECTED, &["left in the project"]);

    for mut world in world.at_every_crash().chain([world]) {
        world.settle();
        assert!(!world.exists::<HetznerCluster>("prod"));
        assert_eq!(world.warnings("prod"), [reason::CREDENTIALS_REJECTED, reason::LEFT_IN_PROJECT]);
    }
}

#[test]
fn what_is_protected_stays_and_the_rest_goes() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.project.balancer().entry.is_protected = true;
    world.project.networks.values_mut().for_each(|network| network.entry.is_protected = true);
    world.delete_cluster("prod");
    world.settle();

    assert_eq!(world.project.names()[1..], ["prod"]);
    assert_eq!(world.project.balancer().entry.labels, Labels::new());
    assert_eq!(world.warnings("prod"), [reason::CLOUD_REFUSED, reason::LEFT_IN_PROJECT]);
}

#[test]
fn a_token_of_another_project_is_not_mistaken_for_a_finished_deletion() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.set_token(OTHER_TOKEN);
    world.delete_cluster("prod");
    world.sync();
    world.cloud_cluster().assert_not(READY, reason::NOT_IN_PROJECT, &["token"]);

    world.set_token(TOKEN);
    world.settle();
    assert_eq!(world.project.names(), NONE);
}

#[test]
fn deleting_a_cluster_without_its_owner_and_label_spares_the_running_machines() {
    for has_cluster in [true, false] {
        let mut world = full_cluster();
        world.pause_cluster("prod", true);
        if !has_cluster {
            world.delete::<Cluster>("prod");
        }
        world.patch::<HetznerCluster>(
            "prod",
            json!({ "metadata": { "ownerReferences": null, "labels": null } }),
        );
        world.journal = Default::default();
        world.delete::<HetznerCluster>("prod");
        world.run_for(minutes(120));

        assert_eq!(world.cloud_changes().len(), 0);
    }
}

#[test]
fn what_a_person_has_given_the_clusters_label_is_left_alone() {
    let theirs =
        |id| Entry::new(id, format!("own-{id}"), labels(&[("caph-cluster-prod", "owned")]));
    let endpoint = json!({ "host": "192.0.2.1" });
    for is_protected in [false, true] {
        for spec in [
            json!({ "controlPlaneLoadBalancer": null, "controlPlaneEndpoint": endpoint }),
            json!({
                "controlPlaneLoadBalancer": { "enabled": false },
                "controlPlaneEndpoint": endpoint,
            }),
            json!({ "hcloudNetwork": null }),
            json!({}),
        ] {
            let mut world = World::with_new_cloud_cluster(spec);
            world.patch_cluster(json!({ "hcloudPlacementGroups": [] }));
            world.sync();
            let networks = Vec::from_iter(world.project.networks.keys().copied());
            let balancer = world.project.add_balancer(theirs(1));
            (balancer.entry.is_protected, balancer.networks) = (is_protected, networks);
            let balancer = balancer.clone();
            world.project.networks.insert(2, Network::new(theirs(2), Vec::new()));
            world.project.groups.insert(3, PlacementGroup::new(theirs(3), Vec::new()));
            world.delete_cluster("prod");
            world.sync();

            assert!(!world.exists::<HetznerCluster>("prod"));
            assert_eq!(world.project.names(), ["own-1", "own-2", "own-3"]);
            assert_eq!(*world.project.balancer(), balancer);
        }
    }
}
