//! The firewall of the cloud servers.

use std::net::IpAddr;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::CloudCall;
use ironherd_core::effect::project::Firewall;

use super::delete_cluster;
use crate::prelude::*;
use crate::world::vswitch::vswitch_spec;

const IN: bool = true;
const OUT: bool = false;
const STRANGER: &str = "192.0.2.99";

fn with_rules(rules: Value, mut spec: Value) -> World {
    spec["hcloudFirewall"] = json!({ "rules": rules });
    World::with_cloud_cluster(spec)
}

fn firewall(world: &mut World) -> &mut Firewall {
    world.project.firewalls.values_mut().find(|it| it.entry.name == "prod-nodes").unwrap()
}

/// Whether Hetzner would let TCP through.
fn allows(world: &mut World, is_inbound: bool, peer: &str, port: u16) -> bool {
    let rules = firewall(world).rules.iter().filter(|rule| rule.is_inbound == is_inbound);
    let (mut rules, peer) = (rules.peekable(), peer.parse::<IpAddr>().unwrap());
    !is_inbound && rules.peek().is_none()
        || rules.filter(|rule| rule.protocol == "tcp").any(|rule| {
            let ports = rule.port.as_deref().unwrap();
            let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
            (first.parse().unwrap()..=last.parse().unwrap()).contains(&port)
                && rule.peers.iter().any(|it| it.contains(&peer))
        })
}

fn is_open(world: &mut World, peer: &str, port: u16) -> [bool; 2] {
    [IN, OUT].map(|direction| allows(world, direction, peer, port))
}

fn only_ntp_out() -> Value {
    json!([{ "direction": "out", "protocol": "udp", "port": 123, "destinationIPs": ["0.0.0.0/0"] }])
}

#[test]
fn a_server_is_created_behind_the_firewall_or_not_at_all() {
    let mut world =
        with_rules(json!([]), json!({ "bastion": { "allowedCIDRs": ["192.0.2.0/24"] } }));
    let nodes = firewall(&mut world).entry.id;
    world.project.firewalls.remove(&nodes);
    let creates = |it: &Effect| format!("{it:?}").contains("FirewallWithRules");
    world.faults.refuse(creates, Fault::Refused("limit reached".into()));
    world.add_cloud_machine("c-1", json!({}));
    world.sync();
    world.get::<CloudMachine>("c-1").assert_not(READY, reason::NOT_IN_PROJECT, &["firewall"]);

    world.faults.clear();
    let private = json!({ "publicNetwork": { "enableIPv4": false, "enableIPv6": false } });
    world.add_cloud_machine("c-2", private);
    world.sync();
    let nodes = firewall(&mut world).entry.id;
    let ordered = |name| world.project.orders.iter().find(|it| it.name == name).unwrap().firewall;
    assert_eq!([ordered("c-1"), ordered("c-2")], [Some(nodes), None]);
    assert!(ordered("prod-bastion").is_some_and(|it| it != nodes));
    world.cloud_cluster().assert_all_well();
    world.assert_only_reads();

    ["c-1", "c-2"].into_iter().for_each(|machine| world.delete_machine(machine));
    delete_cluster(&mut world);
    assert_eq!(world.project.names(), [""; 0]);
}

#[test]
fn nodes_that_talk_over_the_internet_and_the_load_balancer_get_through_whatever_the_rules() {
    let mut world = with_rules(only_ntp_out(), json!({ "hcloudNetwork": { "enabled": false } }));
    world.add_cloud_control_plane("c-1");
    world.add_pool([1]);
    world.add_machine("m-1");
    world.sync();
    let cloud = world.cloud_server("c-1").ipv4.unwrap().to_string();
    let balancer = world.project.balancer().ipv4.unwrap().to_string();
    for peer in [&cloud, "203.0.113.1", "2001:db8:0:1::1"] {
        assert_eq!(is_open(&mut world, peer, 2380), [true; 2], "{peer}");
    }
    assert!(allows(&mut world, IN, &balancer, 6443) && allows(&mut world, OUT, &balancer, 443));
    for port in [22, 2379, 6443, 10250] {
        assert_eq!(is_open(&mut world, STRANGER, port), [false; 2]);
    }
    world.delete_machine("m-1");
    world.sync();
    assert_eq!(is_open(&mut world, "203.0.113.1", 2380), [false; 2]);
}

#[test]
fn nodes_with_a_private_address_lose_their_public_rules_only_at_hetzners_limit() {
    let mut world = with_rules(json!([]), json!({}));
    world.add_cloud_control_plane("c-1");
    world.add_pool([1]);
    world.add_machine("m-1");
    world.sync();
    world.patch_cluster(json!({ "vSwitch": vswitch_spec() }));
    world.add_pool([2]);
    world.set_private_address("h-2", "10.0.1.5");
    world.add_machine("m-2");
    world.run_for(minutes(12));
    world.replace_host("h-1", true);
    let cloud = world.cloud_server("c-1").ipv4.unwrap().to_string();
    let admitted = |world: &mut World| {
        world.sync();
        [&cloud, "203.0.113.1", "203.0.113.2"].map(|peer| allows(world, IN, peer, 2380))
    };
    assert_eq!(admitted(&mut world), [true; 3]);

    let sources = Vec::from_iter((1..=98).map(|it| format!("192.0.2.{it}")));
    let rule =
        |port| json!({ "direction": "in", "protocol": "tcp", "port": port, "sourceIPs": sources });
    world
        .patch_cluster(json!({ "hcloudFirewall": { "rules": Vec::from_iter((1..=5).map(rule)) } }));
    assert_eq!(admitted(&mut world), [false, true, false]);
}

#[test]
fn the_api_is_open_without_a_load_balancer_and_ssh_only_during_an_install() {
    let spec = json!({
        "controlPlaneLoadBalancer": { "enabled": false },
        "controlPlaneEndpoint": { "host": "api.example.com", "port": 6443 },
    });
    let mut world = with_rules(only_ntp_out(), spec);
    assert_eq!(is_open(&mut world, STRANGER, 6443), [true; 2]);
    let image = json!({ "imageName": null, "imageURL": "oci://example.com/os", "imageURLCommand": "flash" });
    world.add_cloud_machine("c-1", image);
    world.run_until(|world| world.journal.effects.iter().any(|it| matches!(it, Effect::Ssh(_))));
    assert!(allows(&mut world, IN, STRANGER, 22) && allows(&mut world, OUT, STRANGER, 443));
    let leaves_rescue = |it: &Effect| matches!(it, Effect::Ssh(SshCall::Reboot(_)));
    world.faults.refuse(leaves_rescue, Fault::Own("out of files".into()));
    world.sync();
    assert!(world.cloud_id("c-1").is_some() && allows(&mut world, IN, STRANGER, 22));
    world.faults.clear();
    world.sync();
    assert!(world.cloud_id("c-1").is_some());
    assert!(!allows(&mut world, IN, STRANGER, 22) && !allows(&mut world, OUT, STRANGER, 443));
}

#[test]
fn ssh_is_closed_while_hetzner_refuses_the_server_of_an_install() {
    let mut world = with_rules(json!([]), json!({}));
    let is_creation = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::CreateServer(_)));
    world.faults.refuse(is_creation, Fault::Refused("sold out".into()));
    let image = json!({ "imageName": null, "imageURL": "oci://example.com/os", "imageURLCommand": "flash" });
    world.add_cloud_machine("c-1", image);
    world.run_for(minutes(12));
    assert!(!allows(&mut world, IN, STRANGER, 22));

    world.faults.clear();
    world.run_until(|world| !world.project.orders.is_empty());
    world.faults.refuse(|it| matches!(it, Effect::Ssh(_)), RemoteError::Unreachable.into());
    world.run_for(minutes(2));
    assert!(allows(&mut world, IN, STRANGER, 22));
}

#[test]
fn rules_count_as_users_type_them_and_drift_is_repaired() {
    let rule = |port| json!({ "direction": " In", "protocol": "TCP", "port": port, "sourceIPs": [STRANGER] });
    let rules = [json!(22), json!("22"), json!("22-22"), json!("80 - 81")].map(rule);
    let mut world = with_rules(json!(rules), json!({}));
    world.add_cloud_machine("c-1", json!({}));
    world.sync();
    let wanted = firewall(&mut world).clone();
    let ports = Vec::from_iter(wanted.rules.iter().filter_map(|it| it.port.as_deref()));
    assert_eq!(ports[..3], ["22", "80-81", "1-65535"]);

    firewall(&mut world).rules.reverse();
    world.assert_only_reads();
    firewall(&mut world).rules[0].peers.insert("0.0.0.0/0".parse().unwrap());
    world.cloud_server("c-1").firewalls.clear();
    world.sync();
    assert_eq!(*firewall(&mut world), wanted);
    assert_eq!(world.cloud_server("c-1").firewalls, [wanted.entry.id]);
}

#[test]
fn a_firewall_can_be_added_to_a_running_cluster_and_removed_again() {
    let mut world = World::with_cloud_machine();
    world.patch_cluster(json!({ "hcloudFirewall": { "rules": [] } }));
    world.sync();
    assert_eq!(world.cloud_server("c-1").firewalls.len(), 1);
    world.patch_cluster(json!({ "hcloudFirewall": null }));
    world.sync();
    assert!(world.project.firewalls.is_empty() && world.cloud_server("c-1").firewalls.is_empty());
    assert_eq!(world.cloud_cluster().condition(FIREWALL_READY), None);
}

#[test]
fn rules_beyond_hetzners_limit_are_reported_and_the_old_ones_stay() {
    let mut world = with_rules(json!([]), json!({}));
    let before = firewall(&mut world).clone();
    let rule = |port| json!({ "direction": "in", "protocol": "tcp", "port": port, "sourceIPs": [STRANGER] });
    world.patch_cluster(
        json!({ "hcloudFirewall": { "rules": Vec::from_iter((1..=50).map(rule)) } }),
    );
    world.sync();
    world.cloud_cluster().assert_not(FIREWALL_READY, reason::INVALID_SPEC, &["need 51 rules"]);
    assert_eq!(*firewall(&mut world), before);
}
