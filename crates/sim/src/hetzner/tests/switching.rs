//! vSwitches, firewalls and their templates.

use serde_json::json;

use super::{STEP, call, expect, get, hetzner_with};
use crate::hetzner::ServerSpec;

const FIREWALL: &str = "POST /firewall/1 status=active&whitelist_hos=true";

#[tokio::test]
async fn a_vswitch_takes_no_change_while_a_server_joins_or_leaves() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let leave = format!("DELETE /vswitch/1/server server[0]={}", hetzner.server(1).address);
    let status = async || get(&hetzner, "/vswitch/1").await["server"][0]["status"].take();
    expect(
        &hetzner,
        &[
            ("POST /vswitch name=a&vlan=4092", "400 INVALID_INPUT"),
            ("POST /vswitch name=a&vlan=4000", "201"),
            ("POST /vswitch/1/server server[]=1&server[]=2", "404 SERVER_NOT_FOUND"),
            ("POST /vswitch/1/server server[]=1", "201"),
            (&leave, "409 VSWITCH_IN_PROCESS"),
        ],
    )
    .await;
    assert_eq!(status().await, "processing");
    hetzner.advance(STEP);
    assert_eq!(status().await, "ready");
    expect(&hetzner, &[(&leave, "200")]).await;
    assert_eq!(status().await, "in process");
    hetzner.advance(STEP);
    assert_eq!(get(&hetzner, "/vswitch/1").await["server"], json!([]));

    let cancel = "DELETE /vswitch/1 cancellation_date=now";
    expect(&hetzner, &[(cancel, "200"), (cancel, "409 CONFLICT")]).await;
    hetzner.advance(STEP);
    expect(&hetzner, &[("GET /vswitch", "404 NOT_FOUND")]).await;
}

#[tokio::test]
async fn a_server_is_in_at_most_five_vswitches_with_distinct_vlans() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    for id in 1..=6 {
        let joined = if id <= 5 { "201" } else { "409 VSWITCH_PER_SERVER_LIMIT_REACHED" };
        expect(
            &hetzner,
            &[
                (&format!("POST /vswitch name=a&vlan=400{id}"), "201"),
                (&format!("POST /vswitch/{id}/server server=1"), joined),
            ],
        )
        .await;
    }
    hetzner.advance(STEP);
    expect(
        &hetzner,
        &[
            ("POST /vswitch/2 name=b&vlan=4001", "409 VSWITCH_VLAN_NOT_UNIQUE"),
            ("POST /vswitch/6 name=b&vlan=4001", "200"),
            ("POST /vswitch/6/server server=1", "409 VSWITCH_VLAN_NOT_UNIQUE"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_firewall_change_takes_time_and_splits_a_rule_without_an_ip_version() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let set = format!(
        "{FIREWALL}&rules[input][0][action]=accept&rules%5Binput%5D%5B0%5D%5Bdst_port%5D=22"
    );
    let reply = call(&hetzner, &set).await.1["firewall"].take();
    assert_eq!(reply["status"], "in process");
    assert_eq!(reply["rules"]["input"]["0"]["ip_version"], "ipv4");
    expect(&hetzner, &[("DELETE /firewall/1", "409 FIREWALL_IN_PROCESS")]).await;
    hetzner.advance(STEP);
    let firewall = get(&hetzner, "/firewall/1").await["firewall"].take();
    let second = &firewall["rules"]["input"][1];
    assert_eq!(firewall["status"], "active");
    assert_eq!((&second["ip_version"], &second["dst_port"]), (&json!("ipv6"), &json!("22")));
    assert_eq!(call(&hetzner, "DELETE /firewall/1").await.1["firewall"]["rules"], json!({}));
}

#[tokio::test]
async fn firewall_rules_are_checked_and_counted() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let accepting = |count| {
        (0..count)
            .fold(FIREWALL.to_owned(), |line, i| format!("{line}&rules[input][{i}][action]=accept"))
    };
    for flaw in [
        "[0][src_ip]=192.0.2.1",
        "[0][protocol]=tcp",
        "[0][dst_port]=9-1",
        "[0][port]=1",
        "[1][name]=a",
    ] {
        let line = format!("{}&rules[input]{flaw}", accepting(1));
        expect(&hetzner, &[(&line, "400 INVALID_INPUT")]).await;
    }
    expect(
        &hetzner,
        &[(&accepting(6), "409 FIREWALL_RULE_LIMIT_EXCEEDED"), (&accepting(5), "200")],
    )
    .await;
}

#[tokio::test]
async fn a_firewall_copies_a_template_and_one_template_is_the_default() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let create = "POST /firewall/template name=a&whitelist_hos=true&is_default=true&rules[output][0][action]=discard";
    expect(
        &hetzner,
        &[
            ("GET /firewall/template", "404 NOT_FOUND"),
            (create, "201"),
            (create, "201"),
            (&format!("{FIREWALL}&template_id=2"), "400 INVALID_INPUT"),
            ("POST /firewall/1 status=active&template_id=3", "404 FIREWALL_TEMPLATE_NOT_FOUND"),
            ("POST /firewall/1 status=active&template_id=2", "200"),
            ("DELETE /firewall/template/2", "200"),
        ],
    )
    .await;
    assert_eq!(
        get(&hetzner, "/firewall/1").await["firewall"]["rules"]["output"][0]["action"],
        "discard"
    );
    let left = json!({ "id": 1, "name": "a", "filter_ipv6": false, "whitelist_hos": true, "is_default": false });
    assert_eq!(get(&hetzner, "/firewall/template").await, json!([{ "firewall_template": left }]));
}
