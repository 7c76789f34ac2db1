//! Boot options, wake-on-LAN and cancellation.

use std::time::Duration;

use serde_json::json;

use super::{STEP, USER, call, expect, get, hetzner_with};
use crate::hetzner::{Feature, Running, ServerSpec};

const RESCUE: &str = "POST /boot/1/rescue os=linux";
const LINUX: &str = "POST /boot/1/linux dist=Debian+13+base&lang=en";
const VNC: &str = "POST /boot/1/vnc dist=Debian+13+base&lang=en_US";

#[tokio::test]
async fn at_most_one_boot_option_is_armed() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    expect(
        &hetzner,
        &[
            ("POST /boot/1/linux dist=Plan+9&lang=en", "400 INVALID_INPUT"),
            (LINUX, "200"),
            (LINUX, "409 BOOT_ALREADY_ENABLED"),
            (VNC, "409 BOOT_BLOCKED"),
            ("DELETE /boot/1/rescue", "200"),
            (RESCUE, "409 BOOT_BLOCKED"),
            ("DELETE /boot/1/linux", "200"),
            (VNC, "200"),
        ],
    )
    .await;
    let boot = get(&hetzner, "/boot/1").await["boot"].take();
    assert_eq!(boot["vnc"]["lang"], "en_US");
    assert_eq!(boot["linux"]["lang"], json!(["en", "de"]));
}

#[tokio::test]
async fn the_linux_install_replaces_the_system_and_the_vnc_installer_does_not() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let original = hetzner.server(1).host_key;
    let reboot = || {
        hetzner.reboot(1);
        hetzner.advance(STEP);
        hetzner.server(1)
    };
    expect(&hetzner, &[(VNC, "200")]).await;
    assert_eq!(reboot().running, Running::Hung);
    assert_eq!(reboot().host_key, original);

    expect(&hetzner, &[(LINUX, "200"), ("GET /boot/1/linux/last", "404 NOT_FOUND")]).await;
    let installed = reboot();
    assert_eq!(installed.running, Running::Foreign);
    assert_ne!(installed.host_key, original);
    assert_eq!(get(&hetzner, "/boot/1/linux/last").await["linux"]["dist"], "Debian 13 base");
}

#[tokio::test]
async fn wake_on_lan_starts_only_a_server_that_is_off() {
    let hetzner = hetzner_with(ServerSpec::new(1).powered_off()).await;
    for (line, then) in [("GET /wol/1", Running::Off), ("POST /wol/1", Running::Foreign)] {
        expect(&hetzner, &[(line, "200")]).await;
        hetzner.advance(STEP);
        assert_eq!(hetzner.server(1).running, then);
    }
    expect(&hetzner, &[("POST /wol/1", "200")]).await;
    assert_eq!(hetzner.server(1).running, Running::Foreign);
    hetzner.fail_next_with("POST", "/wol", 500, "WOL_FAILED");
    expect(&hetzner, &[("POST /wol/1", "500 WOL_FAILED")]).await;
}

#[tokio::test]
async fn a_withheld_feature_is_not_available() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    for (feature, line, refusal) in [
        (Feature::Linux, "GET /boot/1/linux", "404 BOOT_NOT_AVAILABLE"),
        (Feature::Vnc, "GET /boot/1/vnc", "404 BOOT_NOT_AVAILABLE"),
        (Feature::WakeOnLan, "GET /wol/1", "404 WOL_NOT_AVAILABLE"),
        (Feature::Firewall, "GET /firewall/1", "404 FIREWALL_NOT_AVAILABLE"),
    ] {
        expect(&hetzner, &[(line, "200")]).await;
        hetzner.withhold(1, feature);
        expect(&hetzner, &[(line, refusal)]).await;
    }
}

#[tokio::test]
async fn a_dated_cancellation_can_be_withdrawn_until_its_day_is_over() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let before = get(&hetzner, "/server/1/cancellation").await["cancellation"].take();
    assert!(before["cancellation_reason"].is_array() && before.get("server_ipv6_net").is_none());
    let today: jiff::civil::Date =
        before["earliest_cancellation_date"].as_str().unwrap().parse().unwrap();
    let cancel =
        format!("POST /server/1/cancellation cancellation_date={}", today.tomorrow().unwrap());
    expect(
        &hetzner,
        &[
            ("POST /server/1/cancellation cancellation_date=2020-01-01", "400 INVALID_INPUT"),
            (
                &format!("{cancel}&reserve_location=true"),
                "409 SERVER_CANCELLATION_RESERVE_LOCATION_FALSE_ONLY",
            ),
            ("DELETE /server/1/cancellation", "409 CONFLICT"),
            (&cancel, "200"),
            (&cancel, "409 CONFLICT"),
            ("DELETE /server/1/cancellation", "200"),
            (&cancel, "200"),
        ],
    )
    .await;
    assert_eq!(get(&hetzner, "/server/1").await["server"]["cancelled"], true);
    hetzner.advance(Duration::from_hours(72));
    expect(&hetzner, &[("GET /server/1", "404 SERVER_NOT_FOUND")]).await;
}

#[tokio::test]
async fn an_immediate_cancellation_is_final() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    hetzner.add_ip(1, [192, 0, 2, 7].into()).unwrap();
    hetzner.offer_reservation(1);
    let cancel = "POST /server/1/cancellation cancellation_date=now";
    expect(
        &hetzner,
        &[
            ("POST /ip/192.0.2.7/cancellation cancellation_date=now", "200"),
            ("GET /ip/192.0.2.7", "404 IP_NOT_FOUND"),
            (cancel, "400 INVALID_INPUT"),
        ],
    )
    .await;
    let reply =
        call(&hetzner, &format!("{cancel}&reserve_location=true")).await.1["cancellation"].take();
    assert_eq!((&reply["server_ip"], &reply["reserved"]), (&json!(null), &json!(true)));
    expect(&hetzner, &[("GET /server/1", "404 SERVER_NOT_FOUND"), ("GET /ip", "404 NOT_FOUND")])
        .await;
}

#[tokio::test]
async fn cancellations_and_mac_changes_spend_shared_quotas() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    hetzner.add_ip(1, [192, 0, 2, 7].into()).unwrap();
    hetzner.spend_quota(USER, "GET", "server", 200);
    hetzner.spend_quota(USER, "PUT", "mac", 9);
    expect(
        &hetzner,
        &[
            ("GET /ip/192.0.2.7/cancellation", "403 RATE_LIMIT_EXCEEDED"),
            ("PUT /ip/192.0.2.7/mac", "200"),
            ("PUT /subnet/2001:db8:0:1::/mac", "403 RATE_LIMIT_EXCEEDED"),
            ("GET /ip/192.0.2.7/mac", "200"),
        ],
    )
    .await;
}
