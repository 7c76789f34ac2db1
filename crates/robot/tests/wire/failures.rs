//! Which error a failure becomes, and whether the call is repeated.

use std::time::Duration;

use hetzner_robot::reset::{ResetApi, ResetType};
use hetzner_robot::{Error, server::ServerApi};
use serde_json::json;
use tokio::net::TcpSocket;

use crate::stub::{SERVER, Stub, login};

#[tokio::test]
async fn a_reply_decides_the_error_and_only_reads_are_repeated() {
    let stub = Stub::start().await;
    let huge = format!(r#"{{"reset":{{"server_number":1}}}}{}"#, " ".repeat(16 << 20));
    let error = |status, code| json!({"error": {"status": status, "code": code}}).to_string();
    for (status, body, on_read, reads, on_write) in [
        (400, error(400, "INVALID_INPUT"), "InvalidInput", 1, "InvalidInput"),
        (404, error(404, "RESET_NOT_AVAILABLE"), "NotFound", 1, "NotFound"),
        (404, r#"{"error":"no route"}"#.into(), "UnexpectedReply", 1, "UnexpectedReply"),
        (409, error(409, "BRAND_NEW"), "Conflict", 1, "Conflict"),
        (500, error(500, "RESET_FAILED"), "Failed", 3, "OutcomeUnknown"),
        (502, "Bad Gateway".into(), "UnexpectedReply", 3, "OutcomeUnknown"),
        (503, String::new(), "Maintenance", 3, "Maintenance"),
        (307, String::new(), "UnexpectedReply", 1, "OutcomeUnknown"),
        (200, "<html>".into(), "UnexpectedReply", 1, "OutcomeUnknown"),
        (200, huge, "UnexpectedReply", 1, "OutcomeUnknown"),
    ] {
        let (client, before) = (stub.client(), stub.requests().len());
        stub.reply(status, body);
        let read = client.get_reset_options(SERVER).await.unwrap_err();
        assert!(format!("{read:?}").starts_with(on_read), "{status}: {read:?}");
        assert_eq!(stub.requests().len() - before, reads, "{status}");
        let write = client.send_reset(SERVER, ResetType::Power).await.unwrap_err();
        assert!(format!("{write:?}").starts_with(on_write), "{status}: {write:?}");
        assert_eq!(stub.requests().len() - before, reads + 1, "{status}");
    }
}

#[tokio::test]
async fn invalid_input_names_the_parameter() {
    let stub = Stub::start().await;
    stub.reply(400, json!({"error": {"status": 400, "code": "INVALID_INPUT", "message": "bad", "missing": null, "invalid": ["type"]}}));
    let error = stub.client().send_reset(SERVER, ResetType::Software).await.unwrap_err();
    assert_eq!(error.to_string(), "Robot answered 400 INVALID_INPUT: bad (invalid: type)");
}

#[tokio::test]
async fn a_supplied_client_times_out_and_lost_logins_count() {
    let stub = Stub::start().await;
    stub.stall();
    let builder = stub.builder().http_client(reqwest::Client::new());
    let robot = builder.timeout(Duration::from_millis(50)).build().unwrap();
    let client = login(&robot, "a", "p");
    for _ in 0..2 {
        let write = client.send_reset(SERVER, ResetType::Hardware).await;
        assert!(matches!(write, Err(Error::OutcomeUnknown(_))), "{write:?}");
    }
    assert!(matches!(client.list_servers().await, Err(Error::LoginHeldBack { .. })));
}

#[tokio::test]
async fn one_lost_read_does_not_use_up_the_failed_logins() {
    let stub = Stub::start().await;
    stub.stall();
    let builder = stub.builder().read_retries(2, Duration::from_millis(1));
    let robot = builder.timeout(Duration::from_millis(50)).build().unwrap();
    let client = login(&robot, "a", "p");
    let read = client.list_servers().await;
    assert!(matches!(read, Err(Error::Transport(_))), "{read:?}");
    assert!(hetzner_robot::limits::LimitsApi::login_refusal(&client).is_none());
}

#[tokio::test]
async fn a_refused_connection_applies_nothing_and_is_no_failed_login() {
    // Bound, so that nobody else gets the port, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let robot = hetzner_robot::Robot::builder().base_url(url).isolated().build().unwrap();
    for _ in 0..3 {
        let write = login(&robot, "a", "p").send_reset(SERVER, ResetType::Hardware).await;
        assert!(matches!(write, Err(Error::Transport(_))), "{write:?}");
    }
}

#[tokio::test]
async fn the_retry_time_is_in_the_future_for_any_rate_limit_interval() {
    let stub = Stub::start().await;
    for interval in
        [json!(i64::MIN), json!(-1), json!(0), json!(i64::MAX), json!(1e300), json!("a")]
    {
        let error = json!({"status": 403, "code": "RATE_LIMIT_EXCEEDED", "interval": interval});
        stub.reply(403, json!({"error": error}));
        let error = stub.client().list_servers().await.unwrap_err();
        assert!(error.retry_at() > Some(crate::stub::at(0)), "{interval}: {error:?}");
    }
}
