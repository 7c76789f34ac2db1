//! The labels of a host, and the choice of a host by failure domain and datacenter.

use crate::prelude::*;

const KEYS: [&str; 6] = [
    label::LOCATION,
    label::DATACENTER,
    label::PRODUCT,
    label::ARCH,
    label::THREADS,
    label::RAM_GB,
];

fn labels(world: &World) -> [String; 6] {
    KEYS.map(|key| world.host("h-1").labels().get(key).cloned().unwrap_or("none".into()))
}

/// A world in which host `h-N` stands in the Nth of these datacenters.
fn in_datacenters(seed: u64, datacenters: &[&'static str]) -> World {
    let mut world = World::seeded(seed);
    world.add_cluster("prod", ACCOUNT);
    for (datacenter, server) in datacenters.iter().zip(1..) {
        world.add_pool([server]);
        world.server_mut(server).datacenter = datacenter;
    }
    world.settle();
    world
}

fn datacenter_of(world: &World, machine: &str) -> Option<&'static str> {
    ironherd_core::provisioned_server(&world.machine(machine)).map(|it| world.server(it).datacenter)
}

fn add_in_domain(world: &mut World, machine: &str, domain: &str, policy: &str) {
    world.add_machine_with(machine, json!({ "failureDomainPolicy": policy }));
    world.patch::<Machine>(machine, json!({ "spec": { "failureDomain": domain } }));
    world.settle();
}

#[test]
fn a_host_is_labelled_and_gets_its_labels_back_with_no_reboot() {
    let mut world = World::with_new_host();
    world.server_mut(1).product = "Dell PowerEdge™ R6515 (DX181)";
    world.add_machine("m-1");
    world.settle();
    let expected = ["fsn1", "fsn1-dc14", "Dell-PowerEdge-R6515-DX181", "amd64", "16", "64"];
    assert_eq!(labels(&world), expected);

    let boots = world.server(1).boots;
    let removal = Value::from_iter(KEYS.map(|key| (key, Value::Null)));
    world.patch::<Host>("h-1", json!({ "metadata": { "labels": removal } }));
    world.settle();
    assert_eq!((labels(&world), world.server(1).boots), (expected.map(String::from), boots));
    world.assert_at_rest();
}

#[test]
fn a_server_that_robot_does_not_place_is_not_looked_up_again() {
    let mut world = in_datacenters(0, &[""]);
    assert_eq!(labels(&world)[..2], ["", ""]);
    world.assert_at_rest();
}

#[test]
fn memory_is_labelled_as_it_was_sold() {
    for (reported, sold) in [
        (0, 0),
        (4, 4),
        (15, 16),
        (30, 32),
        (47, 48),
        (60, 64),
        (63, 64),
        (64, 64),
        (94, 96),
        (125, 128),
        (188, 192),
        (251, 256),
        (377, 384),
        (503, 512),
        (755, 768),
        (1007, 1024),
        (1133, 1152),
    ] {
        let mut world = World::with_new_host();
        world.server_mut(1).hardware.ram_gb = reported;
        let large = json!([{ "key": label::RAM_GB, "operator": "gt", "values": ["63"] }]);
        world.add_machine_with("m-1", json!({ "hostSelector": { "matchExpressions": large } }));
        world.settle();
        assert_eq!(
            (labels(&world)[5].parse(), world.is_provisioned("m-1")),
            (Ok(sold), sold >= 64)
        );
    }
}

#[test]
fn a_machine_prefers_its_failure_domain_and_with_require_takes_no_other() {
    for seed in 0..6 {
        let mut world = in_datacenters(seed, &["FSN1-DC1", "FSN1-DC14", "HEL1-DC2", "NBG1-DC3"]);
        add_in_domain(&mut world, "by-location", "hel1", "Prefer");
        add_in_domain(&mut world, "by-datacenter", "FSN1-DC1", "Require");
        add_in_domain(&mut world, "strict", "hel1", "Require");
        assert_eq!(datacenter_of(&world, "by-location"), Some("HEL1-DC2"));
        assert_eq!(datacenter_of(&world, "by-datacenter"), Some("FSN1-DC1"));
        let words = ["3 outside the Machine's failureDomain"];
        world.machine("strict").assert_not(READY, reason::NO_HOST_AVAILABLE, &words);

        add_in_domain(&mut world, "lenient", "hel1", "Prefer");
        add_in_domain(&mut world, "no-domain", "", "Require");
        assert!(world.is_provisioned("lenient") && world.is_provisioned("no-domain"));
    }
}

#[test]
fn a_control_plane_spreads_over_datacenters_and_stays_spread_in_a_rollout() {
    let [a, b, c] = ["FSN1-DC1", "FSN1-DC2", "FSN1-DC3"];
    for seed in 0..6 {
        let mut world = in_datacenters(seed, &[a, a, a, b, b, b, c, c]);
        for next in 0..6_usize {
            let name = format!("m-{next}");
            world.add_machine(&name);
            world.join_control_plane(&name);
            world.settle();
            if let Some(oldest) = next.checked_sub(3) {
                world.delete_machine(&format!("m-{oldest}"));
                world.settle();
            }
            if let Some(first) = next.checked_sub(2) {
                let used =
                    (first..=next).map(|it| datacenter_of(&world, &format!("m-{it}")).unwrap());
                let mut used = Vec::from_iter(used);
                used.sort_unstable();
                assert_eq!(used, [a, b, c], "seed {seed}, machine {next}");
            }
        }
    }
}
