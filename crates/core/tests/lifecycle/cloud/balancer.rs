//! The load balancer and its services.

use super::prelude::*;

fn set(world: &mut World, fields: Value) {
    world.patch_cluster(json!({ "controlPlaneLoadBalancer": fields }));
    world.sync();
}

fn ports(world: &mut World) -> Vec<(u16, u16)> {
    let services = world.project.balancer().services.iter();
    services.map(|it| (it.listen_port, it.destination_port)).collect()
}

/// Adds the load balancer `shared`, which has somebody else's label, service and target.
fn add_shared_balancer(world: &mut World) {
    let balancer =
        world.project.add_balancer(Entry::new(1, "shared".into(), labels(&[("team", "web")])));
    let mut service = Service::default();
    (service.listen_port, service.destination_port) = (80, 8080);
    balancer.services.push(service);
    balancer.targets.push(Target::Address("192.0.2.80".parse().unwrap()));
}

#[test]
fn services_follow_the_spec() {
    let mut world = World::with_cloud_cluster(json!({}));
    for destination in [30080, 30081] {
        let extra = json!({ "protocol": "TCP", "listenPort": 80, "destinationPort": destination });
        set(&mut world, json!({ "extraServices": [extra] }));
        assert_eq!(ports(&mut world), [(443, 6443), (80, destination)]);
        assert_eq!(world.project.balancer().services[1].check.as_ref().unwrap().port, destination);
    }
    world.assert_only_reads();

    set(&mut world, json!({ "extraServices": [] }));
    assert_eq!(ports(&mut world), [(443, 6443)]);
}

#[test]
fn the_users_endpoint_is_kept_and_the_port_has_a_default() {
    let endpoint = json!({ "host": "api.example.com", "port": 0 });
    let mut world = World::with_cloud_cluster(json!({ "controlPlaneEndpoint": endpoint }));

    let filled = json!({ "host": "api.example.com", "port": 6443 });
    assert_eq!(json!(world.cloud_cluster().spec.control_plane_endpoint), filled);
    assert_eq!(ports(&mut world), [(6443, 6443)]);

    world.project.balancers.clear();
    world.sync();
    assert_eq!(ports(&mut world), [(6443, 6443)]);

    // The simulated project panics if any change is sent with this token.
    world.set_token(OTHER_TOKEN);
    world.sync();
    world.cloud_cluster().assert_not(LOAD_BALANCER_READY, reason::NOT_IN_PROJECT, &["token"]);
}

#[test]
fn a_lost_address_is_reported_and_not_replaced() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.project.balancers.clear();
    world.sync();

    world.cloud_cluster().assert_not(
        LOAD_BALANCER_READY,
        reason::ENDPOINT_MISMATCH,
        &["198.51.100."],
    );
    assert_eq!(world.warnings("prod"), [reason::ENDPOINT_MISMATCH]);
    assert_eq!(world.project.balancers.len(), 0);
}

#[test]
fn a_new_service_gets_proxy_protocol_and_its_check_at_once() {
    let check = json!({ "protocol": "https", "path": "/readyz", "intervalSeconds": 5 });
    let fields = json!({ "enableProxyProtocol": true, "healthCheck": check });
    let mut world = World::with_cloud_cluster(json!({ "controlPlaneLoadBalancer": fields }));

    let service = world.project.balancer().services[0].clone();
    let check = service.check.clone().unwrap();
    assert!(service.proxy_protocol);
    assert_eq!((check.port, check.interval, check.timeout, check.retries), (6443, 5, 10, 3));
    assert_eq!(check.http.map(|http| (http.tls, http.path)), Some((true, "/readyz".into())));

    set(&mut world, json!({ "healthCheck": null }));
    assert_eq!(world.project.balancer().services, [service]);
}

#[test]
fn a_live_service_changes_only_when_all_machines_agree() {
    let has_changed = |world: &mut World| {
        let service = &world.project.balancer().services[0];
        service.proxy_protocol || service.check.as_ref().unwrap().http.is_some()
    };
    for (fields, consent) in [
        (json!({ "enableProxyProtocol": true }), annotation::PROXY_PROTOCOL),
        (json!({ "healthCheck": { "protocol": "http" } }), annotation::HTTP_HEALTH_CHECK),
    ] {
        let mut world = World::with_cloud_cluster(json!({}));
        world.add_cloud_control_plane("c-1");
        world.add_machine("m-1");
        world.join_control_plane("m-1");
        world.annotate::<CloudMachine>("c-1", consent, Some("true"));
        set(&mut world, fields);
        assert!(!has_changed(&mut world));
        let waiting = reason::WAITING_FOR_CONTROL_PLANE;
        world.cloud_cluster().assert_not(LOAD_BALANCER_READY, waiting, &[consent]);

        world.move_to_new_management_cluster();
        world.sync();
        assert!(!has_changed(&mut world));

        world.annotate::<BareMetalMachine>("m-1", consent, Some("true"));
        world.sync();
        assert!(has_changed(&mut world));
    }
}

#[test]
fn a_named_balancer_is_awaited_and_shared_and_left_as_it_was_found() {
    let mut world =
        World::with_cloud_cluster(json!({ "controlPlaneLoadBalancer": { "name": "shared" } }));
    world.cloud_cluster().assert_not(READY, reason::NOT_IN_PROJECT, &["shared"]);
    assert_eq!(world.project.balancers.len(), 0);

    add_shared_balancer(&mut world);
    let found = world.project.balancer().clone();
    world.add_cloud_control_plane("c-1");
    world.sync();
    assert_eq!(ports(&mut world), [(80, 8080), (443, 6443)]);
    assert_eq!(world.targets(), ["192.0.2.80", "c-1"]);

    // Removing the name from the spec does not make the cluster the load balancer's owner.
    set(&mut world, json!({ "name": null }));
    world.delete_machine("c-1");
    world.delete::<HetznerCluster>("prod");
    world.sync();
    assert_eq!(world.project.names(), ["shared"]);
    assert_eq!(*world.project.balancer(), found);
}

#[test]
fn another_clusters_balancer_is_not_taken_over() {
    let mut world =
        World::with_new_cloud_cluster(json!({ "controlPlaneLoadBalancer": { "name": "shared" } }));
    add_shared_balancer(&mut world);
    world.project.balancer().entry.labels = labels(&[("caph-cluster-staging", "owned")]);
    let found = world.project.balancer().clone();
    world.sync();

    world.cloud_cluster().assert_not(READY, reason::OWNED_BY_OTHERS, &["shared"]);
    assert_eq!(*world.project.balancer(), found);
}

#[test]
fn a_renamed_balancer_is_still_deleted_with_its_cluster() {
    let mut world = World::with_cloud_cluster(json!({}));
    set(&mut world, json!({ "name": "api" }));
    assert_eq!(world.project.balancer().entry.name, "api");

    world.delete_cluster("prod");
    world.sync();
    assert_eq!(world.project.names(), NONE);
}

#[test]
fn a_shared_balancers_service_on_the_same_port_is_not_overwritten() {
    let mut world =
        World::with_new_cloud_cluster(json!({ "controlPlaneLoadBalancer": { "name": "shared" } }));
    add_shared_balancer(&mut world);
    world.project.balancer().services[0].listen_port = 443;
    world.sync();

    world.cloud_cluster().assert_not(READY, reason::OWNED_BY_OTHERS, &["443"]);
    assert_eq!(ports(&mut world), [(443, 8080)]);
}

#[test]
fn a_balancer_that_was_the_users_endpoint_is_adopted_and_not_deleted() {
    let mut world = World::with_cluster();
    add_shared_balancer(&mut world);
    let found = world.project.balancer().clone();
    world.patch_cluster(json!({ "controlPlaneEndpoint": { "host": found.ipv4 } }));
    world.settle();
    world.set_token(TOKEN);
    set(&mut world, json!({ "region": "fsn1" }));
    assert_eq!(ports(&mut world), [(80, 8080), (6443, 6443)]);

    world.delete_cluster("prod");
    world.settle();
    assert_eq!(*world.project.balancer(), found);
}

#[test]
fn a_shared_balancer_in_another_network_uses_its_targets_public_addresses() {
    let mut world =
        World::with_new_cloud_cluster(json!({ "controlPlaneLoadBalancer": { "name": "shared" } }));
    add_shared_balancer(&mut world);
    world.project.balancer().networks.push(2);
    world.add_cloud_control_plane("c-1");
    world.sync();

    assert_eq!(world.targets(), ["192.0.2.80", "c-1"]);
    assert_eq!(world.project.balancer().networks, [2]);
}
