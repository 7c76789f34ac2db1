//! A firewall in Robot is reported.

use ironherd_core::effect::{RobotFirewall, RobotRule};

use crate::prelude::*;

/// Parses rules such as `accept tcp 22; drop from 10.0.1.7/32`.
fn rules(text: &str) -> Vec<RobotRule> {
    let rule = |text: &str| {
        let (mut rule, mut words) = (RobotRule::default(), text.split_whitespace());
        while let Some(word) = words.next() {
            match word {
                "accept" | "drop" => rule.accepts = word == "accept",
                "tcp" | "udp" => rule.protocol = Some(word.into()),
                "ack" | "syn|ack" => rule.tcp_flags = Some(word.into()),
                "from" => rule.source = words.next().map(|it| it.parse().unwrap()),
                "to" => rule.destination = words.next().map(|it| it.parse().unwrap()),
                port => rule.ports = Some(port.parse().map(|it| it..=it).unwrap()),
            }
        }
        rule
    };
    text.split_terminator(';').map(rule).collect()
}

#[test]
fn a_firewall_that_would_shut_out_ssh_or_the_vlan_is_reported_at_the_inspection() {
    let (ssh, inbound, outbound) = ("port 22", "incoming traffic from 10.0.1.0/24", "outgoing");
    for (input, output, expected) in [
        ("accept", "accept", vec![]),
        ("accept tcp 22 from 192.0.2.0/24; accept from 10.0.0.0/8", "", vec![]),
        ("drop from 192.0.2.7/32; accept tcp syn|ack; accept to 10.0.1.0/24", "", vec![]),
        ("", "", vec![ssh, inbound]),
        ("accept from 10.0.0.0/8; accept tcp ack; accept udp 22; accept tcp 443", "", vec![ssh]),
        ("drop tcp 22; accept", "", vec![ssh, inbound]),
        ("accept tcp 22; accept tcp from 10.0.0.0/8; accept from 10.0.1.0/25", "", vec![inbound]),
        ("drop from 10.0.1.7/32; accept", "accept tcp", vec![inbound, outbound]),
    ] {
        let mut world = World::with_vswitch(0);
        world.add_pool([1]);
        world.server_mut(1).firewall = Some(RobotFirewall::new(rules(input), rules(output)));
        world.sync();
        let shown = world.host("h-1").condition(ROBOT_FIREWALL_OPEN).unwrap();
        let named = [ssh, inbound, outbound].into_iter().filter(|it| shown.message.contains(it));
        assert_eq!(Vec::from_iter(named), expected, "{input}");
        assert_eq!(world.warnings("h-1").len(), usize::from(!expected.is_empty()));
    }
}

#[test]
fn a_report_stops_no_install_and_ends_when_the_firewall_is_corrected() {
    let mut world = World::with_vswitch(1);
    world.server_mut(1).firewall = Some(RobotFirewall::new(rules("accept tcp 22"), Vec::new()));
    world.add_machine("m-1");
    world.sync();
    assert!(world.is_provisioned("m-1"));
    world.host("h-1").assert_not(
        ROBOT_FIREWALL_OPEN,
        reason::BLOCKED_BY_FIREWALL,
        &["10.0.1.0/24"],
    );
    world.server_mut(1).firewall = None;
    world.run_for(minutes(31));
    world.host("h-1").assert_all_well();

    let is_read = |it: &&Effect| matches!(it, Effect::Robot(_, RobotCall::GetFirewall(_)));
    assert!(world.journal.effects.iter().filter(is_read).count() <= 8);
    assert_eq!(World::with_running_machine().journal.effects.iter().filter(is_read).count(), 0);
}
