//! Addresses, subnets, failover and reverse DNS.

use std::net::IpAddr;

use serde_json::json;

use super::{STEP, USER, expect, get, hetzner_with};
use crate::hetzner::ServerSpec;

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[tokio::test]
async fn only_free_documentation_addresses_can_be_assigned() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    hetzner.add_subnet(1, ip("192.0.2.8"), 29).unwrap();
    for (net, mask) in [("10.0.0.0", 29), ("192.0.2.0", 23), ("192.0.2.17", 29), ("192.0.2.9", 32)]
    {
        assert!(hetzner.add_subnet(1, ip(net), mask).is_err(), "{net}/{mask}");
    }
    assert_eq!(
        get(&hetzner, "/server/1").await["server"]["subnet"],
        json!([{ "ip": "2001:db8:0:1::", "mask": "64" }, { "ip": "192.0.2.8", "mask": "29" }])
    );
}

#[tokio::test]
async fn traffic_settings_change_whole_or_not_at_all_and_lists_filter_by_server() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let second = hetzner.add_server(USER, ServerSpec::new(2)).unwrap();
    expect(
        &hetzner,
        &[
            ("POST /subnet/2001:db8:0:2:: traffic_daily=7", "200"),
            ("POST /subnet/2001:db8:0:2:: traffic_daily=8&traffic_warnings=1", "400 INVALID_INPUT"),
            (&format!("GET /subnet/{second}"), "404 SUBNET_NOT_FOUND"),
            (&format!("GET /subnet/{second}/cancellation"), "404 IP_NOT_FOUND"),
        ],
    )
    .await;
    let listed = get(&hetzner, &format!("/subnet?server_ip={second}")).await;
    assert_eq!((&listed[0]["subnet"]["traffic_daily"], listed.get(1)), (&json!(7), None));
}

#[tokio::test]
async fn a_subnet_can_be_routed_to_the_separate_mac_of_an_additional_address() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let main = hetzner.server(1).address.to_string();
    hetzner.add_ip(1, [192, 0, 2, 7].into()).unwrap();
    let route = "PUT /subnet/2001:db8:0:1::/mac mac=02:00:c0:00:02:07";
    expect(
        &hetzner,
        &[
            (&format!("PUT /ip/{main}/mac"), "404 MAC_NOT_AVAILABLE"),
            ("GET /ip/192.0.2.7/mac", "404 MAC_NOT_FOUND"),
            ("DELETE /ip/192.0.2.7/mac", "409 MAC_NOT_FOUND"),
            (route, "400 INVALID_INPUT"),
            ("PUT /ip/192.0.2.7/mac", "200"),
            ("PUT /ip/192.0.2.7/mac", "409 MAC_ALREADY_SET"),
            (route, "200"),
        ],
    )
    .await;
    let mac = get(&hetzner, "/subnet/2001:db8:0:1::/mac").await["mac"].take();
    assert_eq!((&mac["mac"], &mac["mask"]), (&mac["possible_mac"]["192.0.2.7"], &json!("64")));
    expect(&hetzner, &[("DELETE /subnet/2001:db8:0:1::/mac", "200")]).await;
    let restored = get(&hetzner, "/subnet/2001:db8:0:1::/mac").await;
    assert_eq!(restored["mac"]["mac"], mac["possible_mac"][&main]);
}

#[tokio::test]
async fn a_failover_net_moves_to_a_main_address_of_its_own_version_and_keeps_its_owner() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let second = hetzner.add_server(USER, ServerSpec::new(2)).unwrap();
    hetzner.add_failover(1, ip("2001:db8:f::"), 64).unwrap();
    let switch = |target: &str| format!("POST /failover/2001:db8:f:: active_server_ip={target}");
    hetzner.lock_failover(ip("2001:db8:f::"));
    expect(&hetzner, &[(&switch("2001:db8:0:2::"), "409 FAILOVER_LOCKED")]).await;
    hetzner.advance(STEP);
    expect(
        &hetzner,
        &[
            (&switch(&second.to_string()), "404 FAILOVER_NEW_SERVER_NOT_FOUND"),
            (&switch("2001:db8:0:1::"), "409 FAILOVER_ALREADY_ROUTED"),
            ("DELETE /failover/2001:db8:f::", "200"),
            ("DELETE /failover/2001:db8:f::", "409 FAILOVER_ALREADY_ROUTED"),
            (&switch("2001:db8:0:2::"), "200"),
        ],
    )
    .await;
    let failover = get(&hetzner, "/failover").await[0]["failover"].take();
    assert_eq!(failover["active_server_ip"], "2001:db8:0:2::");
    assert_eq!(failover["netmask"], "ffff:ffff:ffff:ffff::");
    assert_eq!(failover["server_number"], 1);
}

#[tokio::test]
async fn any_address_of_an_own_subnet_can_have_one_reverse_record() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    expect(
        &hetzner,
        &[
            ("GET /rdns", "404 NOT_FOUND"),
            ("PUT /rdns/2001:db8:0:2::5 ptr=a.example", "404 IP_NOT_FOUND"),
            ("PUT /rdns/2001:db8:0:1::5 ptr=a+b", "400 INVALID_INPUT"),
            ("PUT /rdns/2001:db8:0:1::5 ptr=a.example", "201"),
            ("PUT /rdns/2001:db8:0:1::5 ptr=b.example", "409 RDNS_ALREADY_EXISTS"),
            ("DELETE /rdns/2001:db8:0:1::5", "200"),
            ("GET /rdns/2001:db8:0:1::5", "404 RDNS_NOT_FOUND"),
            ("POST /rdns/2001:db8:0:1::5 ptr=b.example", "201"),
            ("POST /rdns/2001%3Adb8%3A0%3A1%3A%3A5 ptr=c.example", "200"),
        ],
    )
    .await;
    hetzner.blank_listed_ptr(ip("2001:db8:0:1::5"));
    assert_eq!(
        get(&hetzner, "/rdns").await,
        json!([{ "rdns": { "ip": "2001:db8:0:1::5", "ptr": null } }])
    );
    assert_eq!(get(&hetzner, "/rdns/2001:db8:0:1::5").await["rdns"]["ptr"], "c.example");
}
