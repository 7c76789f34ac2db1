//! Addresses, vSwitches and firewalls.

use std::net::{IpAddr, Ipv6Addr};

use hetzner_robot::cancellation::{AddressCancellationApi, CancellationDate};
use hetzner_robot::firewall::{
    FirewallApi, FirewallRequest, FirewallStatus, FirewallTemplateApi, IpVersion, Protocol, Rule,
    Rules, TemplateRequest,
};
use hetzner_robot::ip::{IpApi, TrafficWarnings};
use hetzner_robot::vswitch::{MemberStatus, VSwitchApi};
use hetzner_robot::{failover::FailoverApi, rdns::RdnsApi, server::ServerApi, subnet::SubnetApi};

use super::*;

const IPV4: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 7);
const IP: IpAddr = IpAddr::V4(IPV4);
const NET: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 0));
const SETTLING: Duration = Duration::from_mins(1);

async fn with_addresses() -> Scene {
    let scene = Scene::start().await;
    scene.hetzner.add_ip(321, IPV4).unwrap();
    scene.hetzner.add_subnet(321, NET, 64).unwrap();
    scene
}

async fn with_failover() -> Scene {
    let scene = Scene::start().await;
    scene.hetzner.add_failover(321, IP, 32).unwrap();
    scene
}

#[tokio::test]
async fn a_subnet_is_routed_to_a_separate_mac() {
    let scene = with_addresses().await;
    let client = scene.client();
    assert_eq!(code(client.get_ip_mac(IP).await), ErrorCode::MacNotFound);
    let mac = client.create_ip_mac(IP).await.unwrap();
    assert_eq!(client.get_ip_mac(IP).await.unwrap(), mac);
    let listed = client.list_ips(Some(scene.address)).await.unwrap();
    assert!(listed.iter().any(|it| it.separate_mac == Some(mac)));
    let before = client.get_subnet_mac(NET).await.unwrap();
    assert_eq!((before.choices[&IP], before.prefix_len), (mac, Some(64)));
    assert_eq!(client.set_subnet_mac(NET, mac).await.unwrap().mac, Some(mac));
    assert_eq!(client.reset_subnet_mac(NET).await.unwrap(), before);
    client.delete_ip_mac(IP).await.unwrap();
    assert!(matches!(client.delete_ip_mac(IP).await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn traffic_warnings_change_only_where_named() {
    let scene = with_addresses().await;
    let client = scene.client();
    let mut expected = client.get_ip(IP).await.unwrap().traffic_warnings;
    let mut change = TrafficWarnings::default();
    (change.daily_mb, expected.daily_mb) = (Some(77), Some(77));
    assert_eq!(
        client.set_ip_traffic_warnings(IP, change).await.unwrap().traffic_warnings,
        expected
    );
    client.set_subnet_traffic_warnings(NET, change).await.unwrap();
    let subnet = client.get_subnet(NET).await.unwrap();
    assert_eq!((subnet.traffic_warnings.daily_mb, subnet.server), (Some(77), Some(SERVER)));
    assert!(client.list_subnets(None).await.unwrap().contains(&subnet));
}

#[tokio::test]
async fn addresses_are_cancelled_and_kept() {
    let scene = with_addresses().await;
    let client = scene.client();
    let day =
        client.get_ip_cancellation(IP).await.unwrap().earliest_date.unwrap().tomorrow().unwrap();
    assert_eq!(client.cancel_ip(IP, CancellationDate::On(day)).await.unwrap().date, Some(day));
    assert!(!client.withdraw_ip_cancellation(IP).await.unwrap().cancelled);
    client.cancel_subnet(NET, CancellationDate::On(day)).await.unwrap();
    assert!(client.get_subnet_cancellation(NET).await.unwrap().cancelled);
    assert_eq!(client.withdraw_subnet_cancellation(NET).await.unwrap().date, None);
}

#[tokio::test]
async fn a_ptr_record_is_created_replaced_and_removed() {
    let scene = with_addresses().await;
    let client = scene.client();
    client.create_rdns(IP, "a.example").await.unwrap();
    assert_eq!(code(client.create_rdns(IP, "b.example").await), ErrorCode::RdnsAlreadyExists);
    client.set_rdns(IP, "b.example").await.unwrap();
    scene.hetzner.blank_listed_ptr(IP);
    assert_eq!(client.list_rdns(None).await.unwrap()[0].ptr, None);
    assert_eq!(client.get_rdns(IP).await.unwrap().ptr.as_deref(), Some("b.example"));
    client.delete_rdns(IP).await.unwrap();
    assert_eq!(client.list_rdns(None).await.unwrap(), []);
}

#[tokio::test]
async fn a_failover_switch_can_be_repeated() {
    let scene = with_failover().await;
    let other = scene.hetzner.add_server(USER, ServerSpec::new(322)).unwrap().into();
    let client = scene.client();
    for _ in 0..2 {
        let routed = client.route_failover(IP, other).await.unwrap();
        assert_eq!((routed.server, routed.target), (Some(SERVER), Some(other)));
    }
    for _ in 0..2 {
        assert_eq!(client.unroute_failover(IP).await.unwrap().target, None);
    }
    assert_eq!(client.list_failovers().await.unwrap(), [client.get_failover(IP).await.unwrap()]);
    scene.hetzner.lock_failover(IP);
    assert_eq!(code(client.route_failover(IP, other).await), ErrorCode::FailoverLocked);
}

#[tokio::test]
async fn switches_outlast_the_common_timeout_and_hold_up_no_other_call() {
    let scene = with_failover().await;
    let robot = scene.builder().timeout(Duration::from_secs(2)).read_retries(0, Duration::ZERO);
    let client = login(&robot.build().unwrap(), USER, PASSWORD);
    // Each of the five switches blocks the next for a quarter of the timeout, so the first runs
    // longer than the timeout.
    let holds: Vec<_> = (0..5).map(|_| scene.hetzner.hold_next("DELETE", "/failover")).collect();
    let switches = futures::future::join_all((0..5).map(|_| client.unroute_failover(IP)));
    let meanwhile = async {
        for hold in &holds {
            hold.reached().await;
            client.list_servers().await.unwrap();
        }
        drop(holds);
    };
    for switched in tokio::join!(switches, meanwhile).0 {
        assert_eq!(switched.unwrap().target, None);
    }
}

#[tokio::test]
async fn a_switch_with_a_wrong_password_is_never_sent() {
    let scene = with_failover().await;
    let client = login(&scene.builder().build().unwrap(), USER, "typo");
    assert!(matches!(client.unroute_failover(IP).await, Err(Error::Unauthorized { .. })));
    assert_eq!(scene.hetzner.calls().iter().map(|call| &*call.method).collect::<Vec<_>>(), ["GET"]);
}

#[tokio::test]
async fn a_server_joins_and_leaves_a_vswitch() {
    let scene = Scene::start().await;
    let client = scene.client();
    assert_eq!(client.list_vswitches().await.unwrap(), []);
    let id = client.create_vswitch("a", 4000.try_into().unwrap()).await.unwrap().vswitch.id;
    client.update_vswitch(id, "b", 4091.try_into().unwrap()).await.unwrap();
    scene.hetzner.add_vswitch_subnet(id.0.try_into().unwrap(), NET, 64).unwrap();
    scene.hetzner.add_cloud_network(id.0.try_into().unwrap(), [192, 0, 2, 0].into(), 24).unwrap();
    let details = client.get_vswitch(id).await.unwrap();
    assert_eq!((&*details.vswitch.name, details.vswitch.vlan), ("b", Some(4091)));
    assert_eq!((details.subnets[0].ip, details.cloud_networks[0].prefix_len), (NET, Some(24)));

    let status = async || client.get_vswitch(id).await.unwrap().servers.pop()?.status;
    client.add_vswitch_servers(id, &[SERVER]).await.unwrap();
    assert_eq!(status().await, Some(MemberStatus::InProcess));
    assert_eq!(
        code(client.remove_vswitch_servers(id, &[SERVER]).await),
        ErrorCode::VSwitchInProcess
    );
    scene.advance(SETTLING);
    assert_eq!(status().await, Some(MemberStatus::Ready));
    client.remove_vswitch_servers(id, &[SERVER]).await.unwrap();
    assert_eq!(status().await, Some(MemberStatus::InProcess));
    client.cancel_vswitch(id, CancellationDate::Immediately).await.unwrap();
    assert!(client.list_vswitches().await.unwrap()[0].cancelled);
}

#[tokio::test]
async fn firewall_rules_come_back_as_they_were_sent() {
    let scene = Scene::start().await;
    let client = scene.client();
    let tcp = Rule::accept().protocol(IpVersion::V4, Protocol::Tcp);
    let ssh = tcp.clone().name("ssh & co").src_net(IPV4, 32).dst_ports(22..=22);
    let rules = Rules { input: vec![ssh, tcp.clone().tcp_flags("syn&ack")], output: vec![tcp] };
    let request = FirewallRequest::rules(rules.clone());
    assert_eq!(client.set_firewall(SERVER, &request).await.unwrap().rules, rules);
    assert_eq!(code(client.delete_firewall(SERVER).await), ErrorCode::FirewallInProcess);
    scene.advance(SETTLING);
    assert_eq!(client.delete_firewall(SERVER).await.unwrap().rules, Rules::default());

    let empty = TemplateRequest::new("a", Rules::default());
    let id = client.create_firewall_template(&empty).await.unwrap().template.id;
    client.update_firewall_template(id, &TemplateRequest::new("b", rules.clone())).await.unwrap();
    assert_eq!(client.list_firewall_templates().await.unwrap()[0].name, "b");
    assert_eq!(client.get_firewall_template(id).await.unwrap().rules, rules);
    scene.advance(SETTLING);
    client.set_firewall(SERVER, &FirewallRequest::template(id)).await.unwrap();
    scene.advance(SETTLING);
    let firewall = client.get_firewall(SERVER).await.unwrap();
    assert_eq!((firewall.status, firewall.rules), (Some(FirewallStatus::Active), rules));
    assert!(firewall.allow_hetzner_services);
    client.delete_firewall_template(id).await.unwrap();
    assert_eq!(client.list_firewall_templates().await.unwrap(), []);
}
