//! What each call sends, and how its reply is read.

use hetzner_robot::boot::{RescueApi, RescueOs, RescueRequest};
use hetzner_robot::key::{Fingerprint, KeyApi, KeyType};
use hetzner_robot::limits::{LimitsApi, Quota};
use hetzner_robot::reset::{OperatingStatus, ResetApi, ResetType};
use hetzner_robot::server::{Server, ServerApi, ServerNumber};
use hetzner_robot::{Error, ErrorCode};
use serde_json::json;

use crate::stub::{SERVER, Stub};

const KEY: Fingerprint = Fingerprint([0x0a; 16]);

#[tokio::test]
async fn each_call_has_its_request_and_its_quota() {
    let stub = Stub::start().await;
    let client = stub.client();
    let api: (&dyn ServerApi, &dyn ResetApi, &dyn RescueApi, &dyn KeyApi) =
        (&client, &client, &client, &client);
    api.0.list_servers().await.unwrap();
    api.1.list_reset_options().await.unwrap();
    api.3.list_keys().await.unwrap();
    let object = json!({"server_number": 321, "active": false, "fingerprint": KEY});
    stub.reply(200, json!({"server": object, "reset": object, "rescue": object, "key": object}));
    api.0.get_server(SERVER).await.unwrap();
    api.0.rename_server(SERVER, "a&b=c d").await.unwrap();
    api.1.get_reset_options(SERVER).await.unwrap();
    api.1.send_reset(SERVER, ResetType::PowerLong).await.unwrap();
    api.2.get_rescue(SERVER).await.unwrap();
    api.2.last_rescue(SERVER).await.unwrap();
    let mut request = RescueRequest::new(RescueOs::Linux).authorize(KEY).authorize(KEY);
    request.keyboard = Some("de".into());
    api.2.activate_rescue(SERVER, &request).await.unwrap();
    api.2.deactivate_rescue(SERVER).await.unwrap();
    api.3.get_key(KEY).await.unwrap();
    api.3.create_key("k", "ssh-ed25519 AA+/").await.unwrap();
    api.3.rename_key(KEY, "l").await.unwrap();
    stub.reply(200, "");
    api.3.delete_key(KEY).await.unwrap();

    let key = format!("authorized_key%5B%5D={}", KEY.to_string().replace(':', "%3A"));
    let expected = [
        "GET /server",
        "GET /reset",
        "GET /key",
        "GET /server/321",
        "POST /server/321 server_name=a%26b%3Dc+d",
        "GET /reset/321",
        "POST /reset/321 type=power_long",
        "GET /boot/321/rescue",
        "GET /boot/321/rescue/last",
        &format!("POST /boot/321/rescue os=linux&{key}&{key}&keyboard=de"),
        "DELETE /boot/321/rescue",
        &format!("GET /key/{KEY}"),
        "POST /key name=k&data=ssh-ed25519+AA%2B%2F",
        &format!("POST /key/{KEY} name=l"),
        &format!("DELETE /key/{KEY}"),
    ];
    assert_eq!(stub.requests(), expected);
    assert_eq!(stub.authorization(), "Basic I3dzK2E6aHVudGVyMg==");
    let used: Vec<_> = Quota::ALL.iter().map(|&quota| client.usage(quota).calls.len()).collect();
    assert_eq!(used[..8], [2, 1, 2, 1, 2, 2, 2, 3]);
    assert!(used[8..].iter().all(|&calls| calls == 0));
}

#[tokio::test]
async fn odd_servers_do_not_fail_the_list() {
    let stub = Stub::start().await;
    let servers = json!([
        {"server": {"server_number": 1, "server_ip": "192.0.2.1", "server_name": "one",
            "dc": "FSN1-DC14", "status": "moving", "paid_until": "2027-01-31", "new": 1,
            "ip": ["192.0.2.1", "odd"],
            "subnet": [{"ip": "2001:db8::", "mask": "64"}, {"ip": "192.0.2.8", "mask": 29}]}},
        {"server": {"server_name": "no number"}},
        null,
        {"server": {"server_number": 2, "server_ip": null, "server_name": null, "ip": null,
            "subnet": null, "paid_until": "", "traffic": 5}},
    ]);
    stub.reply(200, servers);
    let [one, two] = stub.client().list_servers().await.unwrap().try_into().unwrap();
    assert_eq!((&*one.name, &*one.datacenter), ("one", "FSN1-DC14"));
    assert_eq!((one.ipv4, one.ips.len()), ("192.0.2.1".parse().ok(), 1));
    assert_eq!(one.status.unwrap().as_str(), "moving");
    assert_eq!(one.paid_until, Some(jiff::civil::date(2027, 1, 31)));
    assert_eq!(one.subnets.iter().map(|net| net.prefix_len).collect::<Vec<_>>(), [64, 29]);
    assert_eq!(two, Server::new(ServerNumber(2)));
}

#[tokio::test]
async fn only_its_own_404_makes_a_list_empty() {
    let stub = Stub::start().await;
    let client = stub.client();
    stub.refuse(404, "SERVER_NOT_FOUND");
    assert_eq!(client.list_servers().await.unwrap(), []);
    let error = client.get_server(SERVER).await.unwrap_err();
    assert!(matches!(error, Error::NotFound(error) if error.code == ErrorCode::ServerNotFound));

    stub.refuse(404, "NOT_FOUND");
    assert_eq!(client.list_keys().await.unwrap(), []);
    assert_eq!(client.list_reset_options().await.unwrap(), []);
    assert!(client.list_servers().await.is_err());

    stub.reply(404, "<h1>Not Found</h1>");
    assert!(matches!(client.list_keys().await, Err(Error::UnexpectedReply { status: 404 })));
}

#[tokio::test]
async fn reads_details_and_resets() {
    let stub = Stub::start().await;
    let client = stub.client();
    stub.reply(200, json!({"server": {"server_number": 321, "rescue": true, "wol": null, "linked_storagebox": 7}}));
    let details = client.get_server(SERVER).await.unwrap();
    assert!(details.features.rescue && !details.features.wol);
    assert_eq!((details.server.number, details.linked_storagebox), (SERVER, Some(7)));

    stub.reply(200, json!({"reset": {"server_number": 321, "type": ["hw", "new"], "operating_status": "shut off"}}));
    let options = client.get_reset_options(SERVER).await.unwrap();
    assert_eq!(options.types, [ResetType::Hardware, "new".into()]);
    assert_eq!(options.operating_status, Some(OperatingStatus::ShutOff));

    stub.reply(200, json!({"reset": {"server_ip": "192.0.2.1", "type": "hw"}}));
    let sent = client.send_reset(SERVER, ResetType::Hardware).await.unwrap();
    assert_eq!(sent.kind, Some(ResetType::Hardware));
}

#[tokio::test]
async fn reads_both_forms_of_rescue_and_hides_passwords() {
    let stub = Stub::start().await;
    let client = stub.client();
    stub.reply(200, json!({"rescue": {"server_number": 321, "active": false, "os": ["linux", "vkvm"], "arch": [64], "password": null}}));
    let idle = client.get_rescue(SERVER).await.unwrap();
    assert_eq!((idle.os, idle.os_choices), (None, vec![RescueOs::Linux, RescueOs::Vkvm]));

    let armed = json!({"rescue": {"server_number": 321, "active": true, "os": "linux", "arch": 64,
        "password": "rootsecret", "boot_time": "2026-07-01 12:00:00",
        "authorized_key": [{"key": {"name": "k", "fingerprint": KEY, "size": 256}}],
        "host_key": [{"key": {"fingerprint": "ab+/", "type": "ED25519", "size": 256}}]}});
    stub.reply(200, armed);
    let armed = client.last_rescue(SERVER).await.unwrap();
    assert_eq!((armed.active, &armed.os), (true, &Some(RescueOs::Linux)));
    assert_eq!(armed.password.as_ref().unwrap().expose(), "rootsecret");
    assert_eq!(armed.boot_time, "2026-07-01T10:00:00Z".parse().ok());
    assert_eq!(armed.authorized_keys[0].fingerprint, KEY);
    assert_eq!(armed.host_keys[0].fingerprint, "ab+/");
    assert_eq!(armed.host_keys[0].kind, Some(KeyType::Ed25519));

    stub.reply(200, json!({"rescue": "rootsecret"}));
    let error = client.get_rescue(SERVER).await.unwrap_err();
    let shown = format!("{armed:?} {client:?} {error:?} {error}");
    assert!(!shown.contains("rootsecret") && !shown.contains("hunter2"), "{shown}");
}

#[cfg(feature = "mock")]
#[tokio::test]
async fn a_mock_stands_in_for_the_client() {
    let mut mock = hetzner_robot::server::MockServerApi::new();
    mock.expect_get_server().returning(|number| Ok(Server::new(number).into()));
    let api: Box<dyn ServerApi> = Box::new(mock);
    assert_eq!(api.get_server(SERVER).await.unwrap().server.number, SERVER);
}
