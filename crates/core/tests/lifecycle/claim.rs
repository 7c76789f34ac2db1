//! How machines choose and claim hosts.

use std::collections::BTreeSet;

use ironherd_core::chosen_host;

use crate::prelude::*;

fn pool(seed: u64, hosts: u32) -> World {
    let mut world = World::seeded(seed);
    world.add_cluster("prod", ACCOUNT);
    world.add_pool(1..=hosts);
    world.settle();
    world
}

fn holders(world: &World, hosts: u32) -> Vec<String> {
    (1..=hosts).filter_map(|number| world.holder(&format!("h-{number}"))).collect()
}

#[test]
fn a_machine_stores_its_choice_before_it_claims() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    let mut crash_snapshots = world.at_every_crash();
    let chosen =
        crash_snapshots.find(|world| chosen_host(&world.machine("m-1")).is_some()).unwrap();
    assert_eq!(chosen.holder("h-1"), None);

    let claimed = crash_snapshots.find(|world| world.holder("h-1").is_some()).unwrap();
    assert_eq!(claimed.host("h-1").labels()[label::CLUSTER_NAME], "prod");
    assert_eq!(claimed.host("h-1").owner_references(), []);
}

#[test]
fn a_machine_claims_nothing_before_it_could_be_installed() {
    let obstacles: [(fn(&mut World), _); 3] = [
        (|world| world.force_delete::<Machine>("m-1"), reason::WAITING_FOR_OWNER),
        (
            |world| world.patch::<Machine>("m-1", json!({ "spec": { "bootstrap": null } })),
            reason::WAITING_FOR_BOOTSTRAP_DATA,
        ),
        (
            |world| {
                let patch = json!({ "spec": { "controlPlaneEndpoint": null } });
                world.patch::<HetznerCluster>("prod", patch);
            },
            reason::WAITING_FOR_CLUSTER,
        ),
    ];
    for (obstacle, reason) in obstacles {
        let mut world = World::with_new_host();
        world.add_machine("m-1");
        obstacle(&mut world);
        world.settle();

        world.machine("m-1").assert_not(READY, reason, &[]);
        assert_eq!(world.holder("h-1"), None);
    }
}

#[test]
fn with_no_free_host_a_machine_says_why_and_takes_the_next() {
    let mut world = World::with_running_machine();
    world.add_cluster("other", "other");
    world.add_pool(2..=7);
    world.server_mut(2).account = "other";
    world.set_hints("h-3", Value::Null);
    world.set_hints("h-4", Value::Null);
    world.server_mut(5).name = "bm-elsewhere".into();
    world.settle();
    world.set_maintenance("h-6", true);
    world.patch::<Host>("h-7", json!({ "metadata": { "labels": { "gpu": "yes" } } }));
    let no_gpu = json!({ "matchExpressions": [{ "key": "gpu", "operator": "!" }] });
    world.add_machine_with("m-2", json!({ "hostSelector": no_gpu }));
    world.run_for(minutes(30));

    let words = [
        "7 passed over",
        "1 claimed by another machine",
        "1 not in this cluster's Robot account",
        "2 invalid",
        "1 not inspected yet",
        "1 in maintenance",
        "1 not matching the selector",
    ];
    world.machine("m-2").assert_not(HOST_ASSOCIATED, reason::NO_HOST_AVAILABLE, &words);
    assert_eq!(world.warnings("m-2"), [reason::NO_HOST_AVAILABLE]);

    world.set_hints("h-4", json!({ "wwn": OS_WWN }));
    world.run_for(seconds(0));
    assert_eq!(world.holder("h-4").unwrap(), "m-2");
}

#[test]
fn a_host_of_another_namespace_is_never_claimed() {
    let mut world = World::with_cluster();
    world.add_cluster("elsewhere/prod", ACCOUNT);
    world.add_hinted_host("elsewhere/h-1", 1);
    world.add_machine("m-1");
    world.settle();

    world.assert_state("elsewhere/h-1", State::Available);
    world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["has no"]);
}

#[test]
fn an_available_host_is_not_claimed_once_an_edit_rules_it_out() {
    let edits: [fn(&mut World); 4] = [
        |world| world.set_hints("h-1", json!({ "wwn": "0xdead" })),
        |world| world.request_inspection("h-1"),
        |world| world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some("")),
        |world| world.delete::<Host>("h-1"),
    ];
    for edit in edits {
        // The filter keeps the host's own state machine from reacting to the edit.
        let mut world = World::with_available_host();
        world.settings.watch_filter = Some("machines".into());
        world.add_machine("m-1");
        let labels = json!({ label::WATCH_FILTER: "machines" });
        world.patch::<BareMetalMachine>("m-1", json!({ "metadata": { "labels": labels } }));
        edit(&mut world);
        world.settle();

        world.assert_state("h-1", State::Available);
        world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 passed over"]);
    }
}

#[test]
fn twenty_machines_racing_for_ten_hosts_end_with_ten_claims() {
    for seed in 0..4 {
        let mut world = pool(seed, 10);
        world.api.max_lag = seconds(2 * seed as i64);
        let machines: Vec<_> = (1..=20).map(|number| format!("m-{number}")).collect();
        machines.iter().for_each(|name| world.add_machine(name));
        world.settle();

        let holders: BTreeSet<_> = holders(&world, 10).into_iter().collect();
        assert_eq!(holders.len(), 10, "seed {seed}:\n{world}");
        for name in &machines {
            assert_eq!(world.is_provisioned(name), holders.contains(name), "seed {seed}");
            assert_eq!(chosen_host(&world.machine(name)).is_some(), holders.contains(name));
        }
        assert!((1..=10).all(|number| world.server(number).installs.len() == 1), "seed {seed}");
    }
}

#[test]
fn a_lagging_cache_gives_no_host_two_machines_and_no_machine_two_hosts() {
    for (seed, (hosts, machines)) in (0..24).zip([(1, 2), (3, 1)].into_iter().cycle()) {
        let mut world = pool(seed, hosts);
        world.api.max_lag = seconds(15);
        (0..machines).for_each(|number| world.add_machine(&format!("m-{number}")));
        world.settle();

        let holders = holders(&world, hosts);
        assert_eq!(holders.len(), 1, "seed {seed}:\n{world}");
        assert!(world.is_provisioned(&holders[0]), "seed {seed}:\n{world}");
    }
}

#[test]
fn a_machine_that_points_at_another_machines_host_chooses_again() {
    let mut world = World::with_running_machine();
    world.add_pool([2]);
    world.add_machine("m-2");
    world.annotate::<BareMetalMachine>("m-2", annotation::HOST, Some("default/h-1"));
    world.settle();

    assert_eq!(holders(&world, 2), ["m-1", "m-2"]);
    assert!(world.is_provisioned("m-2"));
}

#[test]
fn deleting_a_machine_that_points_at_another_machines_host_releases_nothing() {
    let mut world = World::with_running_machine();
    world.add_machine("m-2");
    world.settle();
    world.annotate::<BareMetalMachine>("m-2", annotation::HOST, Some("default/h-1"));
    world.delete::<BareMetalMachine>("m-2");
    world.settle();

    assert!(!world.exists::<BareMetalMachine>("m-2"));
    world.assert_state("h-1", State::Provisioned);
}

#[test]
fn a_claim_that_the_cache_does_not_show_yet_is_released_too() {
    for seed in 0..12 {
        let mut world = pool(seed, 1);
        world.api.max_lag = seconds(15);
        world.add_machine("m-1");
        world.run_until(|world| world.holder("h-1").is_some());
        world.delete_machine("m-1");
        world.settle();

        assert_eq!(world.holder("h-1"), None, "seed {seed}");
        world.host("h-1").assert_all_well();
    }
}

#[test]
fn a_claim_that_the_api_server_refuses_is_repeated() {
    let mut world = World::with_available_host();
    let claims =
        |effect: &Effect| matches!(effect, Effect::Kubernetes(KubernetesCall::UpdateHost(_)));
    world.faults.refuse(claims, Fault::Refused("etcd is busy".into()));
    world.add_machine("m-1");
    world.run_for(minutes(1));
    world.machine("m-1").assert_not(READY, reason::KUBERNETES_ERROR, &["etcd is busy"]);

    world.faults.clear();
    world.settle();
    assert!(world.is_provisioned("m-1"));
}

#[test]
fn a_server_that_is_transferred_into_the_account_is_noticed() {
    let mut world = World::with_available_host();
    world.server_mut(1).account = "other";
    world.add_machine("m-1");
    world.run_for(minutes(1));
    world.server_mut(1).account = ACCOUNT;
    world.settle();

    assert!(world.is_provisioned("m-1"));
}

#[test]
fn many_waiting_machines_do_not_write_for_each_change_of_a_host() {
    const WAITING: usize = 40;
    let mut world = World::with_cluster();
    (0..WAITING).for_each(|number| world.add_machine(&format!("m-{number}")));
    world.settle();
    let mut alone = World::with_cluster();
    alone.settle();

    let [writes, hosts_own] = [&mut world, &mut alone].map(|world| {
        let before = world.journal.writes;
        for number in 1..=10 {
            world.add_pool([number]);
            world.set_maintenance(&format!("h-{number}"), true);
            world.run_for(minutes(1));
        }
        world.settle();
        world.journal.writes - before
    });
    assert!(writes - hosts_own <= WAITING, "{writes} writes");
    for machine in world.api.list::<BareMetalMachine>() {
        machine.assert_not(HOST_ASSOCIATED, reason::NO_HOST_AVAILABLE, &["in maintenance"]);
    }
}
