//! Creating and deleting cloud servers.

use super::prelude::*;
use crate::world::user::BOOTSTRAP_DATA;

fn new_machine(cluster: Value, spec: Value) -> World {
    let mut world = World::with_cloud_cluster(cluster);
    world.add_cloud_machine("c-1", spec);
    world
}

#[test]
fn the_server_is_as_the_spec_says() {
    let spec = json!({
        "type": "CAX21",
        "placementGroupName": "spread",
        "sshKeys": [{ "name": "team" }],
        "publicNetwork": { "enableIPv4": false },
    });
    let mut world = new_machine(json!({}), spec);
    world.add_project_key("team", 8);
    world.add_project_key("from-secret", 9);
    world.set_secret(
        "prod-robot",
        &[("hcloud-token", TOKEN), ("hcloud-ssh-key-name", "from-secret\n")],
    );
    world.patch::<Machine>("c-1", json!({ "spec": { "failureDomain": "ash" } }));
    world.sync();

    let order = &world.project.orders[0];
    assert_eq!((&*order.type_, order.image, &*order.location), ("cax21", 2, "ash"));
    assert_eq!((&*order.ssh_keys, order.ipv4, order.ipv6), (&[1, 2][..], false, true));
    assert_eq!(order.user_data.as_ref().unwrap().expose(), BOOTSTRAP_DATA);
    assert_eq!(order.placement_group.as_ref(), world.project.groups.keys().next());
    let expected = [
        ("caph-cluster-prod", "owned"),
        ("ironherd-namespace", "default"),
        ("machine.caph-name", "c-1"),
        ("machine_type", "worker"),
    ];
    assert_eq!(order.labels, labels(&expected));

    let (machine, id) = (world.get::<CloudMachine>("c-1"), world.cloud_id("c-1").unwrap());
    machine.assert_all_well();
    let addresses = json!([
        { "type": "ExternalIP", "address": format!("2001:db8:0:{id:x}::1") },
        { "type": "InternalIP", "address": format!("10.0.0.{id}") },
    ]);
    assert_eq!(json!(machine.status)["addresses"], addresses);
    assert_eq!(json!(machine.status)["failureDomain"], "ash");
    world.assert_only_reads();
}

#[test]
fn ipv4_is_forced_without_a_network_and_the_name_picks_the_default_location() {
    let mut world = World::with_cloud_cluster(json!({ "hcloudNetwork": null }));
    // The name's CRC-32 is 0xcbf43926, which is 2 modulo 3, so the third sorted region is chosen.
    world.add_cloud_machine("123456789", json!({ "publicNetwork": { "enableIPv4": false } }));
    world.sync();

    let order = &world.project.orders[0];
    assert_eq!((order.ipv4, order.network, &*order.location), (true, None, "nbg1"));
}

#[test]
fn a_crash_or_a_lost_reply_adopts_the_server_by_its_labels() {
    let new = new_machine(json!({}), json!({}));
    let with_lost_reply = (0..30).map(|later| {
        let mut world = new.clone();
        world.faults.lost_reply = Some(world.journal.effects.len() + later);
        world
    });
    for mut world in new.at_every_crash_during(World::sync).chain(with_lost_reply) {
        let mut deleted = world.clone();
        world.sync();
        world.get::<CloudMachine>("c-1").assert_all_well();
        assert_eq!(world.project.orders.len(), 1);

        deleted.delete_machine("c-1");
        deleted.sync();
        assert!(deleted.project.servers.is_empty() && !deleted.exists::<CloudMachine>("c-1"));
    }
}

#[test]
fn a_server_of_the_same_name_without_the_labels_is_left_alone() {
    let mut world = World::with_cloud_machine();
    let server = world.cloud_server("c-1");
    server.entry = Entry::new(server.entry.id, "c-2".into(), Labels::new());
    world.add_cloud_machine("c-2", json!({}));
    world.sync();
    world.get::<CloudMachine>("c-2").assert_not(READY, reason::OWNED_BY_OTHERS, &["c-2"]);

    world.delete_machine("c-1");
    world.delete_machine("c-2");
    world.sync();
    assert_eq!(world.cloud_server("c-2").status, "running");
    assert_eq!(world.warnings("c-1"), [reason::LEFT_IN_PROJECT]);
}

#[test]
fn a_missing_resource_or_invalid_field_warns_once_and_does_not_block_deletion() {
    for (spec, why, word) in [
        (json!({ "type": "cx0" }), reason::NOT_IN_PROJECT, "cx0"),
        (json!({ "imageName": "plan9" }), reason::NOT_IN_PROJECT, "0 images"),
        (json!({ "imageName": "twins" }), reason::NOT_IN_PROJECT, "2 images"),
        (json!({ "sshKeys": [{ "name": "nobody" }] }), reason::NOT_IN_PROJECT, "nobody"),
        (json!({ "placementGroupName": "far" }), reason::NOT_IN_PROJECT, "far"),
        (json!({ "imageName": " " }), reason::INVALID_SPEC, "imageName"),
        (json!({ "imageURL": "oci://a/b" }), reason::INVALID_SPEC, "imageURLCommand"),
        (json!({ "providerID": "hrobot://1" }), reason::INVALID_SPEC, "providerID"),
    ] {
        let mut world = new_machine(json!({}), spec);
        world.sync();
        world.get::<CloudMachine>("c-1").assert_not(READY, why, &[word]);
        assert_eq!((world.warnings("c-1"), world.project.orders.len()), (vec![why], 0));

        world.delete_secret("prod-robot");
        world.delete_machine("c-1");
        world.run_for(seconds(0));
        assert!(!world.exists::<CloudMachine>("c-1"));
    }
}

#[test]
fn oversized_bootstrap_data_is_refused_before_any_request() {
    let mut world = new_machine(json!({}), json!({}));
    world.set_secret("bootstrap", &[("value", &"#".repeat(32 * 1024 + 1))]);
    world.sync();

    world.get::<CloudMachine>("c-1").assert_not(READY, reason::SECRET_INVALID, &["32 KiB"]);
}

#[test]
fn a_corrected_token_wakes_the_machine_at_once() {
    let mut world = new_machine(json!({}), json!({}));
    world.set_token("revoked");
    world.sync();
    let rejected = reason::CREDENTIALS_REJECTED;
    world.get::<CloudMachine>("c-1").assert_not(HCLOUD_TOKEN_AVAILABLE, rejected, &["prod-robot"]);
    assert_eq!(world.warnings("c-1"), [rejected]);

    world.set_token(TOKEN);
    world.run_for(seconds(0));
    assert!(world.cloud_id("c-1").is_some());
}

#[test]
fn a_machine_with_a_provider_id_never_gets_a_second_server() {
    let mut world = World::with_cloud_machine();
    let id = world.cloud_id("c-1").unwrap();
    world.set_server_status(id, "gone");
    world.patch::<CloudMachine>("c-1", json!({ "spec": { "providerID": null } }));
    world.lose_all_status();
    world.sync();

    assert_eq!((world.cloud_id("c-1"), world.project.orders.len()), (Some(id), 1));
}

#[test]
fn a_system_that_ignores_the_shutdown_is_deleted_all_the_same() {
    let mut world = World::with_cloud_machine();
    let id = world.cloud_id("c-1").unwrap();
    world.server_mut(id as u32).flaws.ignores_reboot = true;
    world.journal = Default::default();
    world.delete_machine("c-1");
    world.sync();

    let deletion = CloudCall::Delete(ironherd_core::effect::Family::Server, id);
    assert_eq!(world.cloud_changes(), [&CloudCall::Power(id, Power::Shutdown), &deletion]);
    assert!(!world.exists::<CloudMachine>("c-1"));
}

#[test]
fn the_token_of_another_project_does_not_make_a_deletion_leak() {
    let mut world = World::with_cloud_machine();
    world.set_token(OTHER_TOKEN);
    world.delete_machine("c-1");
    world.sync();
    world.get::<CloudMachine>("c-1").assert_not(READY, reason::INSTANCE_NOT_FOUND, &["token"]);

    world.set_token(TOKEN);
    world.sync();
    assert!(world.project.servers.is_empty() && !world.exists::<CloudMachine>("c-1"));
}

#[test]
fn a_new_server_that_is_left_off_is_started() {
    let mut world = new_machine(json!({}), json!({}));
    world.run_for(seconds(0));
    world.set_server_status(world.cloud_id("c-1").unwrap(), "off");
    world.sync();

    world.get::<CloudMachine>("c-1").assert_all_well();
    assert_eq!(world.warnings("c-1"), NONE);
}

#[test]
fn a_server_that_is_off_is_not_started_before_a_stale_cache_has_caught_up() {
    let mut world = new_machine(json!({}), json!({}));
    world.run_for(seconds(0));
    world.set_server_status(world.cloud_id("c-1").unwrap(), "off");
    let is_power = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::Power(..)));

    // The wait is 15 poll intervals.
    world.run_for(seconds(140));
    assert!(!world.journal.effects.iter().any(is_power));
    world.run_for(seconds(70));
    assert!(world.journal.effects.iter().any(is_power));
}

#[test]
fn a_refused_server_creation_is_retried_every_five_minutes() {
    let mut world = new_machine(json!({}), json!({}));
    let is_creation = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::CreateServer(_)));
    world.faults.refuse(is_creation, Fault::Refused("sold out".into()));
    world.sync();
    world.journal.effects.clear();
    world.run_for(minutes(60));

    assert_eq!(world.cloud_changes().len(), 12);
    assert_eq!(world.warnings("c-1"), [reason::CLOUD_REFUSED]);
}

#[test]
fn a_move_only_adds_the_namespace_label_to_a_server_from_caph() {
    let mut world = new_machine(json!({}), json!({}));
    world.sync();
    world.cloud_server("c-1").entry.labels.remove(cloud_label::NAMESPACE);
    world.journal = Default::default();
    world.move_to_new_management_cluster();
    world.sync();

    assert!(matches!(world.cloud_changes()[..], [CloudCall::Relabel(..)]));
    world.get::<CloudMachine>("c-1").assert_all_well();
    assert_eq!(
        json!(world.get::<CloudMachine>("c-1").status)["bootState"],
        "OperatingSystemRunning"
    );
}
