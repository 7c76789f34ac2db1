//! The load balancer's targets follow the control plane.

use super::prelude::*;

fn under_kubeadm() -> World {
    let mut world = World::with_cloud_cluster(json!({}));
    world.use_control_plane("KubeadmControlPlane");
    world.add_cloud_control_plane("c-1");
    world.sync();
    world
}

fn with_dedicated_control_plane(family: Option<&str>) -> World {
    let spec = json!({ "controlPlaneLoadBalancer": { "targetAddressFamily": family } });
    let mut world = World::with_cloud_cluster(spec);
    world.use_control_plane("TalosControlPlane");
    world.add_pool(21..=23);
    for name in ["m-1", "m-2", "m-3"] {
        world.add_machine(name);
        world.join_control_plane(name);
    }
    world.sync();
    world
}

#[test]
fn under_kubeadm_only_the_first_is_attached_before_its_api_server_runs() {
    let mut world = under_kubeadm();
    world.add_cloud_control_plane("c-2");
    world.add_cloud_machine("worker", json!({}));
    world.sync();
    assert_eq!(world.targets(), ["c-1"]);

    world.start_api_server("c-2");
    world.run_for(seconds(0));
    assert_eq!(world.targets(), ["c-1", "c-2"]);
    let is_public = |call: &&CloudCall| {
        matches!(
            call,
            CloudCall::ChangeBalancer(_, BalancerChange::AddServer { is_private: false, .. })
        )
    };
    assert!(!world.cloud_changes().iter().any(is_public));
    world.assert_only_reads();
}

#[test]
fn other_control_planes_are_all_attached_once_in_the_selected_family() {
    let mut world = with_dedicated_control_plane(Some("ipv4"));
    assert_eq!(world.targets(), ["203.0.113.21", "203.0.113.22", "203.0.113.23"]);
    world.assert_only_reads();

    world.patch_cluster(json!({ "controlPlaneLoadBalancer": { "targetAddressFamily": "ipv6" } }));
    world.sync();
    assert_eq!(world.targets(), ["2001:db8:0:15::2", "2001:db8:0:16::2", "2001:db8:0:17::2"]);
    assert_eq!(world.project.outages, 0);
    assert_eq!(with_dedicated_control_plane(None).targets().len(), 6);
}

#[test]
fn a_dedicated_server_is_attached_before_its_first_boot() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.add_hinted_host("h-1", 1);
    world.add_machine("m-1");
    world.join_control_plane("m-1");
    world.run_until(|world| world.state("h-1") == Some(State::EnsureProvisioned));

    assert_eq!(world.targets(), ["2001:db8:0:1::2", "203.0.113.1"]);
}

#[test]
fn a_target_left_over_from_an_outage_is_removed_and_a_missing_target_is_restored() {
    let mut world = with_dedicated_control_plane(Some("ipv4"));
    world.project.balancer().targets.push(Target::Address("192.0.2.80".parse().unwrap()));
    world.faults.refuse(is_cloud, outage());
    let host = world.host(ironherd_core::chosen_host(&world.machine("m-1")).unwrap());
    let address = host.status.as_ref().unwrap().ipv4.clone().unwrap();
    world.delete_machine("m-1");
    world.sync();
    assert!(!world.exists::<BareMetalMachine>("m-1"));

    world.faults.clear();
    world.sync();
    let targets = world.targets();
    assert!(targets.len() == 3 && !targets.contains(&address) && targets[0] == "192.0.2.80");

    world.project.balancer().targets.retain(|it| it.to_string() == "192.0.2.80");
    world.sync();
    assert_eq!(world.targets(), targets);
}

#[test]
fn a_replacement_never_leaves_the_balancer_without_a_target_despite_any_crash() {
    let mut world = under_kubeadm();
    world.delete_machine("c-1");
    world.run_for(minutes(1));
    assert_eq!(world.targets(), ["c-1"]);

    // The successor joins through the load balancer.
    world.add_cloud_control_plane("c-2");
    world.run_for(minutes(1));
    assert_eq!(world.targets(), ["c-1", "c-2"]);

    world.start_api_server("c-2");
    for mut world in world.at_every_crash_during(World::sync) {
        world.sync();
        assert_eq!((world.targets(), world.project.outages), (vec!["c-2".into()], 0));
        assert!(!world.exists::<CloudMachine>("c-1"));
    }
}

#[test]
fn a_leaving_machine_stays_while_its_successor_cannot_be_added() {
    let mut world = under_kubeadm();
    let is_addition = |effect: &Effect| {
        matches!(
            effect,
            Effect::Cloud(_, CloudCall::ChangeBalancer(_, BalancerChange::AddServer { .. }))
        )
    };
    world.faults.refuse(is_addition, outage());
    world.add_cloud_control_plane("c-2");
    world.delete_machine("c-1");
    world.run_for(minutes(4));
    assert_eq!(world.targets(), ["c-1"]);

    // The wait has a time limit, so that the machine can always be deleted.
    world.sync();
    assert!(!world.exists::<CloudMachine>("c-1"));
}

#[test]
fn a_server_leaves_the_load_balancer_before_it_is_shut_down() {
    let mut world = under_kubeadm();
    world.add_cloud_control_plane("c-2");
    world.start_api_server("c-2");
    world.sync();
    let (balancer, id) = (world.project.balancer().entry.id, world.cloud_id("c-1").unwrap());
    world.journal = Default::default();
    world.delete_machine("c-1");
    world.sync();

    let removal =
        CloudCall::ChangeBalancer(balancer, BalancerChange::RemoveTarget(Target::Server(id)));
    assert_eq!(world.cloud_changes()[..2], [&removal, &CloudCall::Power(id, Power::Shutdown)]);
}

#[test]
fn hosts_that_are_replaced_or_missing_cost_no_target() {
    for is_forced in [false, true] {
        let mut world = with_dedicated_control_plane(Some("ipv4"));
        world.journal = Default::default();
        world.replace_host("h-21", is_forced);
        world.replace_host("h-22", is_forced);
        world.force_delete::<Host>("h-23");
        world.sync();

        assert_eq!((world.targets().len(), world.cloud_changes().len()), (3, 0));
        assert_eq!(world.status("h-21").ipv4.as_deref(), Some("203.0.113.21"));
    }
}
