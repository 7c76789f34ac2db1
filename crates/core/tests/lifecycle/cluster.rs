//! A HetznerCluster with an endpoint that the user supplies.

use crate::prelude::*;

fn is_provisioned(world: &World) -> bool {
    json!(*world.get::<HetznerCluster>("prod"))["status"]["initialization"]["provisioned"] == true
}

#[test]
fn a_cluster_is_provisioned_with_no_call_and_no_secret() {
    let mut world = World::with_cluster();
    world.delete_secret("prod-robot");
    world.settle();

    assert!(is_provisioned(&world));
    world.get::<HetznerCluster>("prod").assert_all_well();
    assert_eq!(world.journal.effects, []);
    world.assert_at_rest();
}

#[test]
fn a_cluster_waits_for_its_owner() {
    let mut world = World::with_cluster();
    world.delete::<Cluster>("prod");
    world.settle();

    world.get::<HetznerCluster>("prod").assert_not(READY, reason::WAITING_FOR_OWNER, &[]);
    assert!(!is_provisioned(&world));
}

#[test]
fn the_endpoint_is_required_and_may_be_set_on_the_owning_cluster() {
    for endpoint in [Value::Null, json!({ "host": " " }), json!({ "port": 0 })] {
        let mut world = World::with_cluster();
        world.patch::<HetznerCluster>(
            "prod",
            json!({ "spec": { "controlPlaneEndpoint": endpoint } }),
        );
        world.settle();
        world.get::<HetznerCluster>("prod").assert_not(READY, reason::ENDPOINT_MISSING, &[]);
        assert_eq!(world.warnings("prod"), [reason::ENDPOINT_MISSING]);

        let endpoint = json!({ "host": "192.0.2.1", "port": 443 });
        world.patch::<Cluster>("prod", json!({ "spec": { "controlPlaneEndpoint": endpoint } }));
        world.settle();
        assert!(is_provisioned(&world));
    }
}

#[test]
fn an_externally_managed_cluster_is_left_alone() {
    let mut world = World::with_cluster();
    world.annotate::<HetznerCluster>("prod", annotation::MANAGED_BY, Some("other"));
    world.settle();

    assert_eq!(world.journal.writes, 0);
}

#[test]
fn a_clusters_deletion_waits_for_its_machines() {
    let mut world = World::with_running_machine();
    world.delete::<HetznerCluster>("prod");
    world.settle();
    world.get::<HetznerCluster>("prod").assert_not(READY, reason::DELETING, &["machines"]);

    world.delete_machine("m-1");
    world.settle();
    assert!(!world.exists::<HetznerCluster>("prod"));
    assert!(world.server(1).is_in_rescue());
    world.assert_state("h-1", State::Available);
}

#[test]
fn an_externally_managed_cluster_only_gets_status_ready_copied_to_provisioned() {
    let mut world = World::with_cluster();
    world.annotate::<HetznerCluster>("prod", annotation::MANAGED_BY, Some("k0smotron"));
    let report = |world: &mut World, ready| {
        let mut cluster = (*world.get::<HetznerCluster>("prod")).clone();
        cluster.status.get_or_insert_default().ready = Some(ready);
        world.api.update_status(&cluster).unwrap();
        world.settle();
        is_provisioned(world)
    };
    assert!(!report(&mut world, false));
    world.pause_cluster("prod", true);
    assert!(!report(&mut world, true));
    world.pause_cluster("prod", false);
    assert!(report(&mut world, true) && report(&mut world, false));

    let cluster = world.get::<HetznerCluster>("prod");
    let status = json!({ "initialization": { "provisioned": true }, "ready": false });
    assert_eq!((json!(cluster.status), cluster.finalizers().len()), (status, 0));
}
