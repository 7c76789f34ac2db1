//! The bastion.

use super::prelude::*;

const NAME: &str = "prod-bastion";

fn spec() -> Value {
    json!({ "bastion": { "allowedCIDRs": ["203.0.113.0/24", " 192.0.2.7"] } })
}

fn sources(world: &World) -> String {
    format!(
        "{:?}",
        world.project.firewalls.values().next().unwrap().only_ssh_from.as_ref().unwrap()
    )
}

#[test]
fn the_bastion_runs_on_the_network_behind_its_firewall_wherever_the_operator_crashes() {
    for mut world in World::with_new_cloud_cluster(spec()).at_every_crash_during(World::sync) {
        world.sync();
        world.cloud_cluster().assert_all_well();
        assert!(world.cloud_cluster().is(BASTION_READY));
        let [order] = &world.project.orders[..] else { panic!("{:?}", world.project.orders) };
        assert_eq!(order.firewall.as_ref(), world.project.firewalls.keys().next());
        assert_eq!(order.network.as_ref(), world.project.networks.keys().next());
        assert_eq!((&*order.location, &*order.ssh_keys), ("nbg1", &[0][..]));
        assert_eq!(sources(&world), "[192.0.2.7/32, 203.0.113.0/24]");
        let address = world.cloud_server(NAME).ipv4;
        assert_eq!(json!(world.cloud_cluster().status)["bastionAddresses"][0], json!(address));
    }
}

#[test]
fn an_opened_or_detached_firewall_is_closed_again() {
    let mut world = World::with_cloud_cluster(spec());
    world.project.firewalls.values_mut().for_each(|firewall| firewall.only_ssh_from = None);
    world.cloud_server(NAME).firewalls.clear();
    world.sync();

    assert_eq!(sources(&world), "[192.0.2.7/32, 203.0.113.0/24]");
    assert_eq!(world.cloud_server(NAME).firewalls.len(), 1);
    world.assert_only_reads();
}

#[test]
fn a_stopped_bastion_warns_once_even_across_an_outage() {
    let mut world = World::with_cloud_cluster(spec());
    let id = world.cloud_server(NAME).entry.id;
    for status in ["stopping", "off"] {
        world.set_server_status(id, status);
        world.sync();
    }
    world.faults.refuse(is_cloud, outage());
    world.sync();
    world.faults.clear();
    world.sync();

    world.cloud_cluster().assert_not(BASTION_READY, reason::INSTANCE_STOPPED, &[]);
    assert_eq!(world.warnings("prod"), [reason::INSTANCE_STOPPED]);
    assert!(world.cloud_cluster().is(READY));
}

#[test]
fn a_bastion_that_cannot_be_created_is_reported_and_the_cluster_stays_ready() {
    for (more, why, word) in [
        (json!({ "bastion": { "type": "cx0" } }), reason::NOT_IN_PROJECT, "cx0"),
        (json!({ "bastion": { "allowedCIDRs": ["all"] } }), reason::INVALID_SPEC, "allowedCIDRs"),
        (json!({ "sshKeys": null }), reason::INVALID_SPEC, "sshKeys"),
        (json!({ "hcloudNetwork": null }), reason::INVALID_SPEC, "hcloudNetwork"),
        (json!({}), reason::CLOUD_REFUSED, "limit reached"),
    ] {
        let mut world = World::with_new_cloud_cluster(spec());
        world.patch_cluster(more);
        let is_creation = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::CreateServer(_)));
        world.faults.refuse(is_creation, Fault::Refused("limit reached".into()));
        world.sync();

        world.cloud_cluster().assert_not(BASTION_READY, why, &[word]);
        assert_eq!(world.warnings("prod"), [why]);
        assert!(world.cloud_cluster().is(READY));
    }
}

#[test]
fn the_bastion_is_deleted_when_it_is_removed_from_the_spec() {
    let mut world = World::with_cloud_cluster(spec());
    world.patch_cluster(json!({ "bastion": null }));
    world.sync();

    assert!(!world.project.names().contains(&NAME));
    assert_eq!(world.cloud_cluster().condition(BASTION_READY), None);
    assert_eq!(json!(world.cloud_cluster().status)["bastionAddresses"], Value::Null);
}
