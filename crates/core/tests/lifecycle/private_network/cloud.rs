//! The vSwitch is coupled to a network in Hetzner Cloud, which may be the user's own.

use ironherd_api::remote::Route;
use ironherd_core::effect::CloudCall;
use ironherd_core::effect::project::{Entry, Network};

use super::delete_cluster;
use crate::prelude::*;
use crate::world::vswitch::{VSWITCH, vswitch_spec};

const OWN_NETWORK: u64 = 7;

fn add_control_plane(world: &mut World, server: u32) {
    world.add_pool([server]);
    world.set_private_address(&format!("h-{server}"), &format!("10.0.1.1{server}"));
    world.add_machine(&format!("m-{server}"));
    world.join_control_plane(&format!("m-{server}"));
    world.run_for(minutes(12));
}

fn with_own_network(subnets: &[&str], mut spec: Value) -> World {
    spec["hcloudNetwork"] = json!({ "id": OWN_NETWORK });
    let mut world = World::with_new_cloud_cluster(spec);
    let entry = Entry::new(OWN_NETWORK, "theirs".into(), [("team".into(), "a".into())].into());
    let mut network = Network::new(entry, subnets.iter().map(|it| it.parse().unwrap()).collect());
    network.range = Some("10.0.0.0/8".parse().unwrap());
    world.project.networks.insert(OWN_NETWORK, network);
    world.sync();
    world
}

#[test]
fn a_dedicated_server_gets_a_route_to_the_network_and_is_a_target_at_its_private_address() {
    let spec = json!({ "vSwitch": vswitch_spec() });
    for (mut world, prefix_len) in
        [(World::with_cloud_cluster(spec.clone()), 16), (with_own_network(&[], spec), 8)]
    {
        add_control_plane(&mut world, 1);
        let network = world.project.networks.values().next().unwrap();
        assert_eq!(network.vswitches, [(VSWITCH, "10.0.1.0/24".parse().unwrap())].into());
        let route = Route::new([10, 0, 0, 0].into(), prefix_len, [10, 0, 1, 1].into());
        assert_eq!(world.server(1).installs[0].request.vlan.unwrap().route, Some(route));
        assert_eq!(world.targets(), ["10.0.1.11"]);
        assert!(!format!("{:?}", world.cloud_changes()).contains("203.0.113.1"));
        world.cloud_cluster().assert_all_well();
        world.assert_only_reads();
    }
}

#[test]
fn a_server_from_before_the_vswitch_stays_a_target_at_its_public_addresses() {
    let mut world = World::with_cloud_cluster(json!({}));
    add_control_plane(&mut world, 1);
    world.patch_cluster(json!({ "vSwitch": vswitch_spec() }));
    add_control_plane(&mut world, 2);
    assert_eq!(world.targets(), ["10.0.1.12", "2001:db8:0:1::2", "203.0.113.1"]);
    assert_eq!((world.project.outages, world.server(1).installs.len()), (0, 1));
}

#[test]
fn no_host_gets_the_gateways_address() {
    let mut world = World::with_cloud_cluster(json!({ "vSwitch": vswitch_spec() }));
    world.add_pool([1]);
    world.set_private_address("h-1", "10.0.1.1");
    world.add_machine("m-1");
    world.sync();
    world.host("h-1").assert_not(READY, reason::ADDRESS_INVALID, &["gateway"]);
}

#[test]
fn an_existing_network_is_used_and_never_relabelled_or_deleted() {
    for (subnets, expected) in [(&["10.5.0.0/24"][..], "10.5.0.0/24"), (&[], "10.0.0.0/24")] {
        let mut world = with_own_network(subnets, json!({}));
        world.add_cloud_control_plane("c-1");
        world.sync();
        world.lose_all_status();
        world.sync();
        assert_eq!(world.project.orders[0].network, Some(OWN_NETWORK));
        assert_eq!(world.project.balancer().networks, [OWN_NETWORK]);
        world.cloud_cluster().assert_all_well();

        // Not even the cluster's own name and labels make it the cluster's.
        let labels = world.project.balancer().entry.labels.clone();
        let entry = world.project.entry_mut(OWN_NETWORK).unwrap();
        (entry.name, entry.labels) = ("prod".into(), labels);
        world.delete_machine("c-1");
        delete_cluster(&mut world);
        assert_eq!(world.project.names(), ["prod"]);
        assert_eq!(world.project.networks[&OWN_NETWORK].subnets, [expected.parse().unwrap()]);
        let relabels = |call: &&CloudCall| matches!(call, CloudCall::Relabel(_, OWN_NETWORK, ..));
        assert!(!world.cloud_changes().iter().any(relabels));
    }
}

#[test]
fn an_existing_network_that_is_missing_or_coupled_otherwise_is_reported() {
    let world = World::with_cloud_cluster(json!({ "hcloudNetwork": { "id": OWN_NETWORK } }));
    world.cloud_cluster().assert_not(READY, reason::NOT_IN_PROJECT, &["no network 7"]);
    assert!(world.project.networks.is_empty());

    let mut world = with_own_network(&[], json!({}));
    let network = world.project.networks.get_mut(&OWN_NETWORK).unwrap();
    network.vswitches.insert(VSWITCH, "10.0.9.0/24".parse().unwrap());
    world.patch_cluster(json!({ "vSwitch": vswitch_spec() }));
    world.sync();
    world.cloud_cluster().assert_not(NETWORK_READY, reason::OWNED_BY_OTHERS, &["as 10.0.9.0/24"]);
}
