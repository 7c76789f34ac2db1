//! Tests with response forms that the simulator does not produce, but that Robot is known to send
//! or its public clients expect.

use hetzner_robot::boot::RescueApi;
use hetzner_robot::cancellation::{AddressCancellationApi, ServerCancellationApi};
use hetzner_robot::firewall::{FirewallApi, Rule, Rules};
use hetzner_robot::key::{Fingerprint, KeyApi};
use hetzner_robot::reset::{ResetApi, ResetType};
use hetzner_robot::server::ServerApi;
use hetzner_robot::vswitch::{VSwitch, VSwitchApi, VSwitchId};
use hetzner_robot::{
    Error, boot::BootApi, failover::FailoverApi, ip::IpApi, rdns::RdnsApi, subnet::SubnetApi,
};
use serde_json::json;

use crate::stub::{SERVER, Stub};

#[tokio::test]
async fn odd_addresses_do_not_fail_a_list() {
    let stub = Stub::start().await;
    let client = stub.client();
    let odd = json!({"ip": "192.0.2.7", "server_ip": null, "mask": "29", "locked": null, "ptr": null,
        "separate_mac": "", "traffic_daily": "many", "traffic_hourly": 5, "vswitch_id": 9});
    let entry = |it| json!({"ip": it, "subnet": it, "rdns": it, "failover": it});
    stub.reply(200, json!([entry(json!({"ip": "nonsense"})), null, entry(odd)]));
    let [ip] = client.list_ips(None).await.unwrap().try_into().unwrap();
    assert_eq!((ip.server_ipv4, ip.separate_mac, ip.prefix_len), (None, None, Some(29)));
    assert_eq!((ip.traffic_warnings.daily_mb, ip.traffic_warnings.hourly_mb), (None, Some(5)));
    let [subnet] = client.list_subnets(None).await.unwrap().try_into().unwrap();
    assert_eq!((subnet.prefix_len, subnet.vswitch), (Some(29), Some(VSwitchId(9))));
    assert_eq!(client.list_rdns(None).await.unwrap().len(), 1);
    assert_eq!(client.list_failovers().await.unwrap().len(), 1);

    stub.reply(200, json!([{"name": "no ID"}, {"id": 1, "name": null}]));
    assert_eq!(client.list_vswitches().await.unwrap(), [VSwitch::new(VSwitchId(1))]);
    stub.reply(200, "[]");
    assert_eq!(client.list_vswitches().await.unwrap(), []);
    stub.reply(200, "[1]");
    assert!(matches!(client.list_vswitches().await, Err(Error::UnexpectedReply { .. })));
}

#[tokio::test]
async fn boot_options_may_be_absent_null_or_without_choices() {
    let stub = Stub::start().await;
    let windows = json!({"server_number": 321, "active": false, "dist": null, "lang": null});
    stub.reply(200, json!({"boot": {"rescue": null, "windows": windows}}));
    let boot = stub.client().get_boot(SERVER).await.unwrap();
    assert!(boot.rescue.is_none() && boot.linux.is_none());
    let windows = boot.windows.unwrap();
    assert_eq!((windows.distribution, windows.distribution_choices), (None, vec![]));
}

#[tokio::test]
async fn cancellations_are_read_in_the_documented_spellings_too() {
    let stub = Stub::start().await;
    let client = stub.client();
    let object = json!({"server_number": 321, "ip": "192.0.2.8", "mask": "29", "cancelled": true,
        "reservation": true, "cancellation-date": "2030-01-02", "cancellation_reason": null});
    stub.reply(200, json!({"cancellation": object}));
    assert!(client.get_server_cancellation(SERVER).await.unwrap().reserved);
    let subnet = client.get_subnet_cancellation([192, 0, 2, 8].into()).await.unwrap();
    assert_eq!((subnet.date, subnet.prefix_len), ("2030-01-02".parse().ok(), Some(29)));
}

#[tokio::test]
async fn firewall_rules_are_read_whole_and_in_order_or_not_at_all() {
    let stub = Stub::start().await;
    let client = stub.client();
    let read = async |rules| {
        stub.reply(200, json!({"firewall": {"server_number": 321, "rules": rules}}));
        client.get_firewall(SERVER).await.map(|firewall| firewall.rules)
    };
    for none in [json!({}), json!([]), json!(null), json!({"input": null, "output": []})] {
        assert_eq!(read(none).await.unwrap(), Rules::default());
    }
    let keyed =
        json!({"input": {"10": {"action": "discard"}, "2": {"action": "accept", "name": null}}});
    assert_eq!(read(keyed).await.unwrap().input, [Rule::accept(), Rule::discard()]);
    let new = read(json!({"output": [{"action": "log", "protocol": "sctp"}]})).await.unwrap();
    assert_eq!(
        (new.output[0].action.as_str(), &new.output[0].protocol),
        ("log", &Some("sctp".into()))
    );
    for odd in [json!({"name": "no action"}), json!({"action": "accept", "src_ip": ["192.0.2.1"]})]
    {
        let rules = read(json!({"input": [odd]})).await;
        assert!(matches!(rules, Err(Error::UnexpectedReply { .. })), "{rules:?}");
    }
}

#[tokio::test]
async fn host_keys_are_found_in_any_shape_and_never_dropped() {
    let stub = Stub::start().await;
    let client = stub.client();
    let entry = json!({"fingerprint": "ab", "type": "ED25519", "size": 256});
    for (host_key, expected) in [
        (json!([{"key": entry}]), &["ab"][..]),
        (json!([entry, entry]), &["ab", "ab"]),
        (json!({"key": entry}), &["ab"]),
        (json!({"1": {"key": entry}}), &["ab"]),
        (json!(["ab", {"key": "cd"}]), &["ab", "cd"]),
        (json!({"ed25519": "ab"}), &["ab"]),
        (json!([{"key": {"type": "ED25519", "data": "ab"}}]), &["ab"]),
        (json!([{"key": {"type": "ED25519", "digest": [1, 2]}}, 7]), &["", ""]),
        (json!(null), &[]),
        (json!({}), &[]),
    ] {
        let rescue = json!({"server_number": 321, "active": false, "host_key": host_key});
        stub.reply(200, json!({"rescue": rescue}));
        let found = client.last_rescue(SERVER).await.unwrap().host_keys;
        assert_eq!(Vec::from_iter(found.iter().map(|it| &*it.fingerprint)), expected, "{host_key}");
    }
}

#[tokio::test]
async fn fields_needed_for_a_rescue_boot_are_parsed_in_alternative_forms() {
    let stub = Stub::start().await;
    let (client, key) = (stub.client(), Fingerprint([15; 16]));
    let keys = json!([{"key": {"fingerprint": key}}, {"fingerprint": key}, key, "nonsense"]);
    stub.reply(
        200,
        json!({"rescue": {"server_number": 321, "active": true, "authorized_key": keys}}),
    );
    assert_eq!(client.get_rescue(SERVER).await.unwrap().authorized_keys.len(), 3);

    for types in [json!(["hw"]), json!({"1": "hw"}), json!("hw")] {
        stub.reply(200, json!({"reset": {"server_number": 321, "type": types}}));
        assert_eq!(client.get_reset_options(SERVER).await.unwrap().types, [ResetType::Hardware]);
    }
    stub.reply(
        200,
        json!([{"server": {"server_number": 321, "server_ipv6_net": "2001:db8::/64"}}]),
    );
    assert_eq!(client.list_servers().await.unwrap()[0].ipv6_net, "2001:db8::".parse().ok());
    stub.reply(200, "[]");
    client.delete_key(key).await.unwrap();
}
