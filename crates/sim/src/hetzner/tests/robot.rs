use std::time::Duration;

use serde_json::json;

use super::{PASSWORD, STEP, USER, call, hetzner_with, request, status};
use crate::hetzner::fleet::new_host_key;
use crate::hetzner::{ResetType, Running, ServerSpec};

#[tokio::test]
async fn three_failed_logins_block_even_the_right_password_for_ten_minutes() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    for expected in [200, 200, 401] {
        hetzner.set_password(USER, "another");
        assert_eq!(status(&hetzner, "GET /server").await, 401);
        hetzner.set_password(USER, PASSWORD);
        assert_eq!(status(&hetzner, "GET /server").await, expected);
    }
    assert_eq!((hetzner.failed_logins(), hetzner.refused_calls().len()), (3, 1));
    hetzner.advance(Duration::from_mins(10));
    assert_eq!(status(&hetzner, "GET /server").await, 200);
}

#[tokio::test]
async fn a_quota_covers_one_method_of_one_family_for_an_hour() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    hetzner.spend_quota(USER, "GET", "server", 199);
    assert_eq!(status(&hetzner, "GET /server/2").await, 404);
    let (code, body) = call(&hetzner, "GET /server").await;
    assert_eq!((code, &body["error"]["max_requests"]), (403, &json!(200)));
    assert_eq!(status(&hetzner, "POST /server/1 server_name=bm-a").await, 200);
    assert_eq!(status(&hetzner, "GET /reset").await, 200);
    hetzner.advance(Duration::from_hours(1));
    assert_eq!(call(&hetzner, "GET /server").await.1[0]["server"]["server_name"], "bm-a");
}

#[tokio::test]
async fn an_account_sees_only_its_own_servers_and_an_empty_list_is_404() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    hetzner.add_account("other", "other");
    hetzner.transfer_server(1, "other");
    for (line, code) in [
        ("GET /server", "SERVER_NOT_FOUND"),
        ("POST /reset/1 type=hw", "SERVER_NOT_FOUND"),
        ("GET /reset", "NOT_FOUND"),
        ("GET /key", "NOT_FOUND"),
    ] {
        let (status, body) = call(&hetzner, line).await;
        assert_eq!((status, &body["error"]["code"]), (404, &json!(code)), "{line}");
    }
}

#[tokio::test]
async fn each_reset_type_has_its_real_effect() {
    let types = [ResetType::Power, ResetType::Hw, ResetType::Man];
    let hetzner = hetzner_with(ServerSpec::new(1).reset_types(types).powered_off()).await;
    for (kind, expected, then) in [
        ("sw", 400, Running::Off),
        ("hw", 200, Running::Off),
        ("power", 200, Running::Booting),
        ("power", 200, Running::Off),
        ("man", 200, Running::Off),
        ("power", 409, Running::Off),
    ] {
        assert_eq!(status(&hetzner, &format!("POST /reset/1 type={kind}")).await, expected);
        assert_eq!(hetzner.server(1).running, then, "{kind}");
    }
    assert_eq!(call(&hetzner, "GET /reset/1").await.1["reset"]["operating_status"], "shut off");
    hetzner.advance(2 * STEP);
    assert_eq!(hetzner.server(1).running, Running::Foreign);
}

#[tokio::test]
async fn rescue_lasts_one_boot_and_is_recorded_before_ssh_answers() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    assert_eq!(status(&hetzner, "POST /boot/1/rescue os=linux").await, 200);
    let (_, again) = call(&hetzner, "POST /boot/1/rescue os=linux").await;
    assert_eq!(again["error"]["code"], "BOOT_ALREADY_ENABLED");

    call(&hetzner, "POST /reset/1 type=hw").await;
    hetzner.advance(STEP / 3);
    assert_eq!(call(&hetzner, "GET /boot/1/rescue").await.1["rescue"]["active"], false);
    assert_eq!(status(&hetzner, "GET /boot/1/rescue/last").await, 404);
    hetzner.advance(STEP / 3);
    let last = call(&hetzner, "GET /boot/1/rescue/last").await.1["rescue"].take();
    assert!(last["boot_time"].is_string() && last["password"].is_null());
    assert_eq!(hetzner.server(1).running, Running::Booting);
    hetzner.advance(STEP / 3);
    let presented: ssh_key::PublicKey = hetzner.server(1).host_key.unwrap().parse().unwrap();
    assert_eq!(
        presented.fingerprint(ssh_key::HashAlg::Sha256).to_string(),
        format!("SHA256:{}", last["host_key"][1]["key"]["fingerprint"].as_str().unwrap())
    );

    hetzner.reboot(1);
    hetzner.advance(STEP);
    assert_eq!(hetzner.server(1).running, Running::Foreign);
}

#[tokio::test]
async fn an_unused_activation_lapses() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    call(&hetzner, "POST /boot/1/rescue os=linux").await;
    assert!(hetzner.server(1).rescue_armed);
    hetzner.advance(Duration::from_hours(1));
    assert!(!hetzner.server(1).rescue_armed);
}

#[tokio::test]
async fn keys_are_unique_by_name_and_by_content() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let [one, two] = [(); 2].map(|()| new_host_key().public_key().to_string());
    for (name, data, expected) in
        [("a", &*one, 201), ("b", &one, 409), ("a", &two, 409), ("b", "nonsense", 400)]
    {
        let data: String = form_urlencoded::byte_serialize(data.as_bytes()).collect();
        assert_eq!(status(&hetzner, &format!("POST /key name={name}&data={data}")).await, expected);
    }
    assert_eq!(status(&hetzner, "POST /boot/1/rescue os=linux&authorized_key[]=00:11").await, 400);
}

#[tokio::test]
async fn faults_decide_whether_a_call_is_applied() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let reset = "POST /reset/1 type=hw";
    let resets = || hetzner.server(1).resets.len();

    hetzner.fail_next("POST", "/reset", 2, 503);
    for expected in [503, 503, 200] {
        assert_eq!(status(&hetzner, reset).await, expected);
    }
    assert_eq!(resets(), 1);

    hetzner.lose_next_reply("POST", "/reset/1");
    assert!(request(&hetzner, reset).send().await.is_err());
    assert_eq!(resets(), 2);

    let hold = hetzner.hold_next("*", "/");
    let held = tokio::spawn(request(&hetzner, reset).send());
    hold.reached().await;
    assert_eq!(resets(), 2);
    hold.release();
    assert_eq!(held.await.unwrap().unwrap().status(), 200);
    assert_eq!(resets(), 3);
}

#[tokio::test]
async fn dropping_the_simulator_closes_its_ports() {
    let hetzner = hetzner_with(ServerSpec::new(1)).await;
    let sshd = (hetzner.server(1).address, hetzner.ssh_port());
    let hold = hetzner.hold_next("GET", "/server");
    let held = tokio::spawn(request(&hetzner, "GET /server").send());
    hold.reached().await;
    drop(hetzner);
    assert!(held.await.unwrap().is_err());
    let closed = async { while tokio::net::TcpStream::connect(sshd).await.is_ok() {} };
    tokio::time::timeout(Duration::from_mins(1), closed).await.unwrap();
}
