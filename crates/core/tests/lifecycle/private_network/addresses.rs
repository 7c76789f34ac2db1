//! A host gets, keeps and gives back its address.

use ironherd_api::remote::Vlan;

use super::{add_machine_on, running};
use crate::prelude::*;
use crate::world::vswitch::VLAN;

type Change = fn(&mut World);

fn held(world: &World, host: &str) -> Option<String> {
    Some(world.status(host).private_address?.address?.to_string())
}

#[test]
fn a_fixed_address_or_one_from_the_pool_is_installed_and_is_the_machines_internal_ip() {
    for (fixed, expected, claims) in
        [("", "10.0.1.101", 1), ("10.0.1.5", "10.0.1.5", 0), (" 10.0.1.5/24\n", "10.0.1.5", 0)]
    {
        let mut world = World::with_vswitch(1);
        world.set_private_address("h-1", fixed);
        world.add_machine("m-1");
        world.sync();
        let vlan = Vlan::new(VLAN, expected.parse().unwrap(), 24);
        assert_eq!(world.server(1).installs[0].request.vlan, Some(vlan));
        let published = &json!(world.machine("m-1").status)["addresses"][0];
        assert_eq!(*published, json!({ "type": "InternalIP", "address": expected }));
        assert_eq!(world.ipam.claims.len(), claims);
        assert!(world.host("h-1").is(PRIVATE_ADDRESS_ASSIGNED));
        world.host("h-1").assert_all_well();
    }
}

#[test]
fn the_claim_follows_the_clusters_pause_and_moves_with_it() {
    let claim = json!(running().ipam.claims["prod-1"].0);
    assert_eq!(claim["spec"]["clusterName"], "prod");
    assert_eq!(claim["metadata"]["labels"][label::CLUSTER_NAME], "prod");
    let owner = &claim["metadata"]["ownerReferences"][0];
    let expected = [&json!("HetznerCluster"), &json!(true), &json!(true)];
    assert_eq!([&owner["kind"], &owner["controller"], &owner["blockOwnerDeletion"]], expected);
}

#[test]
fn a_bad_address_or_pool_stops_the_host_before_its_disks_until_it_is_corrected() {
    fn use_pool(world: &mut World, name: &str) {
        world.patch_cluster(json!({ "vSwitch": { "poolRef": { "name": name } } }));
    }
    let (invalid, in_use, pool) =
        (reason::ADDRESS_INVALID, reason::ADDRESS_IN_USE, reason::POOL_UNAVAILABLE);
    let fix: Change = |world| world.set_private_address("h-2", "10.0.1.9");
    let cases: [(Change, &str, &str, Change); 10] = [
        (|it| it.set_private_address("h-2", "10.0.2.5"), invalid, "outside the vSwitch's", fix),
        (|it| it.set_private_address("h-2", "10.0.1.255"), invalid, "the last of the range", fix),
        (
            |it| it.set_private_address("h-2", "fd00::5"),
            reason::INVALID_SPEC,
            "no address like",
            fix,
        ),
        (|it| it.set_private_address("h-2", "10.0.1.101"), in_use, "host default/h-1", fix),
        (
            |it| it.patch_cluster(json!({ "vSwitch": { "poolRef": null } })),
            invalid,
            "Set spec.",
            fix,
        ),
        (|it| it.ipam.addresses[1] = "10.9.0.1".into(), invalid, "pool's address 10.9.0.1", fix),
        (
            |it| it.set_private_address("h-1", "10.0.1.102"),
            in_use,
            "\"prod-2\"",
            |it| it.set_private_address("h-1", ""),
        ),
        (
            |it| it.ipam.addresses.truncate(1),
            pool,
            "PoolExhausted",
            |it| it.ipam.addresses.push("10.0.1.7".into()),
        ),
        (
            |it| use_pool(it, "typo"),
            pool,
            "\"typo\" does not answer",
            |it| use_pool(it, "addresses"),
        ),
        (|it| it.ipam.is_stalled = true, pool, "does not answer", |it| it.ipam.is_stalled = false),
    ];
    let start = running();
    for (spoil, reason, words, correct) in cases {
        let mut world = start.clone();
        spoil(&mut world);
        world.add_machine("m-2");
        world.run_for(minutes(30));
        world.host("h-2").assert_not(PRIVATE_ADDRESS_ASSIGNED, reason, &[words]);
        world.machine("m-2").assert_not(READY, reason, &[words]);
        assert!(world.server(2).installs.is_empty() && !world.is_on_vswitch(2), "{words}");
        assert_eq!(world.warnings("h-2"), [reason]);
        world.host("h-1").assert_all_well();

        correct(&mut world);
        world.run_for(minutes(12));
        assert!(world.is_provisioned("m-2"), "{words}:\n{world}");
        assert_eq!(
            world.ipam.claims.len(),
            1 + usize::from(held(&world, "h-2").unwrap() != "10.0.1.9")
        );
    }
}

#[test]
fn two_free_hosts_with_one_fixed_address_are_both_stopped() {
    let mut world = World::with_vswitch(2);
    for (host, machine) in [("h-1", "m-1"), ("h-2", "m-2")] {
        world.set_private_address(host, "10.0.1.5");
        world.add_machine(machine);
    }
    world.sync();
    for host in ["h-1", "h-2"] {
        world.host(host).assert_not(READY, reason::ADDRESS_IN_USE, &["10.0.1.5"]);
    }
}

#[test]
fn a_running_machine_keeps_its_address_from_others_after_its_host_is_deleted_by_force() {
    let mut world = running();
    world.force_delete::<Host>("h-1");
    world.set_private_address("h-2", "10.0.1.101");
    world.add_machine("m-2");
    world.sync();
    world.host("h-2").assert_not(READY, reason::ADDRESS_IN_USE, &["machine default/m-1"]);
    assert!(world.server(2).installs.is_empty());
}

#[test]
fn a_running_host_keeps_its_address_through_a_move_a_replace_and_an_edit() {
    let changes: [Change; 6] = [
        World::move_at_once,
        World::lose_all_status,
        |world| world.replace_host("h-1", false),
        |world| world.replace_host("h-1", true),
        |world| {
            world.replace_host("h-1", false);
            world.move_at_once();
        },
        |world| world.set_private_address("h-1", "10.0.1.5"),
    ];
    for change in changes {
        let mut world = running();
        change(&mut world);
        world.sync();
        assert_eq!(held(&world, "h-1").unwrap(), "10.0.1.101");
        assert_eq!(json!(world.machine("m-1").status)["addresses"][0]["address"], "10.0.1.101");
        world.delete_machine("m-1");
        world.run_for(minutes(20));
        assert_eq!((held(&world, "h-1"), world.ipam.claims.len()), (None, 0), "\n{world}");
        assert_eq!(world.host("h-1").condition(PRIVATE_ADDRESS_ASSIGNED), None);
    }
}

#[test]
fn the_next_machine_of_an_upgrade_gets_the_same_address_unless_the_host_asks_for_another() {
    for (fixed, expected, claims) in [("", "10.0.1.101", 1), ("10.0.1.5", "10.0.1.5", 0)] {
        let mut world = running();
        world.ipam.addresses.insert(0, "10.0.1.100".into());
        world.join_control_plane("m-1");
        world.patch::<BareMetalMachine>("m-1", json!({ "spec": { "reuseHost": true } }));
        world.delete_machine("m-1");
        world.run_for(minutes(60));
        world.set_private_address("h-1", fixed);
        world.add_machine("m-2");
        world.join_control_plane("m-2");
        world.run_for(minutes(12));
        assert!(world.is_provisioned("m-2"));
        assert_eq!(world.installed_address(1).unwrap().to_string(), expected);
        assert_eq!(world.ipam.claims.len(), claims);
    }
}

#[test]
fn an_address_is_not_given_back_until_the_old_system_is_known_to_have_stopped() {
    let endings: [(Change, usize); 2] = [
        (|world| world.delete::<Host>("h-1"), 1),
        (
            |world| {
                world.server_mut(1).flaws.missed_network_boots = 0;
                world.request_inspection("h-1");
            },
            0,
        ),
    ];
    for (end, claims) in endings {
        let mut world = running();
        world.server_mut(1).flaws.missed_network_boots = 99;
        world.delete_machine("m-1");
        world.run_for(minutes(120));
        assert!(!world.exists::<Machine>("m-1") && world.vswitch_members().is_empty());
        assert_eq!(
            (held(&world, "h-1").unwrap().as_str(), world.ipam.claims.len()),
            ("10.0.1.101", 1)
        );
        end(&mut world);
        world.run_for(minutes(30));
        assert_eq!(world.ipam.claims.len(), claims, "\n{world}");
    }
}

/// `h-1` was deleted in maintenance, so its old system still runs with `10.0.1.101`.
fn with_leftover_address() -> World {
    let mut world = running();
    world.set_maintenance("h-1", true);
    world.delete_machine("m-1");
    world.delete::<Host>("h-1");
    world.run_until(|world| !world.exists::<Host>("h-1"));
    world
}

#[test]
fn the_address_of_a_host_that_was_deleted_during_its_release_waits_for_a_person() {
    let (mut world, secret) = (with_leftover_address(), "ironherd-address-77-10.0.1.101");
    world.set_private_address("h-2", "10.0.1.101");
    world.add_machine("m-2");
    world.run_for(minutes(12));
    world.host("h-2").assert_not(READY, reason::ADDRESS_IN_USE, &["server 1 may still", secret]);

    // The user powers the old server off.
    world.server_mut(1).stopped_installs = 1;
    world.delete_secret(secret);
    world.run_for(minutes(12));
    assert!(world.is_provisioned("m-2"));
}

#[test]
fn a_new_host_of_the_same_server_gets_the_leftover_address_and_can_pass_it_on() {
    let mut world = with_leftover_address();
    world.add_hinted_host("h-1", 1);
    world.request_inspection("h-1");
    world.set_private_address("h-1", "10.0.1.101");
    add_machine_on(&mut world, "m-2", "h-1");
    world.run_for(minutes(20));
    assert!(world.is_provisioned("m-2"), "\n{world}");

    world.delete_machine("m-2");
    world.set_private_address("h-1", "");
    world.run_for(minutes(12));
    world.set_private_address("h-2", "10.0.1.101");
    add_machine_on(&mut world, "m-3", "h-2");
    world.run_for(minutes(12));
    assert!(world.is_provisioned("m-3"), "\n{world}");
}

#[test]
fn a_claim_is_deleted_with_a_free_host_and_after_a_machine_that_never_got_its_address() {
    let mut world = running();
    world.ipam.is_stalled = true;
    add_machine_on(&mut world, "m-2", "h-2");
    world.sync();
    ["m-1", "m-2"].into_iter().for_each(|machine| world.delete_machine(machine));
    world.run_for(minutes(3));
    world.delete::<Host>("h-1");
    world.run_for(seconds(1));
    assert_eq!(Vec::from_iter(world.ipam.claims.keys()), ["prod-2"]);
    world.run_for(minutes(12));
    assert!(world.ipam.claims.is_empty());
    world.host("h-2").assert_all_well();
}

#[test]
fn a_retired_host_gives_its_address_back_only_if_its_release_has_reached_the_rescue_system() {
    for (missed_boots, claims) in [(0, 0), (99, 1)] {
        let mut world = running();
        world.server_mut(1).flaws.missed_network_boots = missed_boots;
        world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
        world.delete_machine("m-1");
        world.run_for(minutes(120));
        world.assert_state("h-1", State::Retired);
        assert_eq!(world.ipam.claims.len(), claims);
    }
}
