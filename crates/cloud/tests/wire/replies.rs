//! Tests with responses that are malformed, hostile or missing.

use std::time::Duration;

use ironherd_cloud::{Cloud, CloudApi, Command, Error, Family, ImageFilter, NewServer, Token};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use crate::stub::{Stub, TOKEN};

fn variant<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    format!("{:?}", result.unwrap_err()).chars().take_while(char::is_ascii_alphabetic).collect()
}

#[tokio::test]
async fn errors_say_whether_a_write_may_have_happened() {
    let stub = Stub::start().await;
    for (status, code, read, write) in [
        (401, "unauthorized", "Unauthorized", "Unauthorized"),
        (401, "token_readonly", "ReadOnly", "ReadOnly"),
        (403, "token_readonly", "ReadOnly", "ReadOnly"),
        (403, "resource_limit_exceeded", "Refused", "Refused"),
        (403, "maintenance", "Unavailable", "Unavailable"),
        (404, "not_found", "NotFound", "NotFound"),
        (404, "something_else", "Refused", "Refused"),
        (409, "uniqueness_error", "NameTaken", "NameTaken"),
        (409, "conflict", "Conflict", "Conflict"),
        (412, "resource_unavailable", "Refused", "Refused"),
        (423, "locked", "Locked", "Locked"),
        (423, "protected", "Refused", "Refused"),
        (429, "rate_limit_exceeded", "RateLimited", "RateLimited"),
        (500, "not_found", "Unavailable", "OutcomeUnknown"),
        (502, "bad_gateway", "Unavailable", "Unavailable"),
        (503, "unavailable", "Unavailable", "Unavailable"),
        (504, "timeout", "Unavailable", "OutcomeUnknown"),
    ] {
        assert_eq!(variant(stub.refusing(status, code).get_server(1).await), read, "{code}");
        let written = stub.refusing(status, code).start(1, &Command::Reset).await;
        assert_eq!(variant(written), write, "{code}");
    }
}

#[tokio::test]
async fn a_reply_that_is_not_the_apis_says_nothing_about_a_server() {
    let stub = Stub::start().await;
    for (status, write) in [
        (200, "OutcomeUnknown"),
        (307, "UnexpectedReply"),
        (404, "UnexpectedReply"),
        (502, "OutcomeUnknown"),
        (503, "UnexpectedReply"),
    ] {
        let client = stub.replying(status, "<html>");
        assert_eq!(client.get_server(1).await, Err(Error::UnexpectedReply { status }));
        assert_eq!(variant(client.delete(Family::Server, 1).await), write, "{status}");
    }
    assert_eq!(stub.requests(), ["GET /v1/servers/1", "DELETE /v1/servers/1"].repeat(5));
    assert_eq!(variant(stub.replying(201, "{}").start(1, &Command::Reset).await), "OutcomeUnknown");
}

#[tokio::test]
async fn a_rejection_and_a_spent_limit_cost_one_request_each() {
    let stub = Stub::start().await;
    for status in [401, 429] {
        let client = stub.replying(status, "");
        let error = client.list_servers().await.unwrap_err();
        assert_eq!(client.delete(Family::Server, 1).await, Err(error.clone()));
        assert_eq!(client.refusal(), Some(error));
    }
    assert_eq!(stub.requests().len(), 2);
}

#[tokio::test]
async fn nulls_and_unknown_fields_do_not_hide_an_entry() {
    let stub = Stub::start().await;
    let servers = json!([
        {"id": 1, "status": "hibernating", "novel": [1], "labels": null, "location": null},
        {"id": 2, "name": null, "public_net": {"ipv4": {"ip": ""}, "ipv6": null}, "private_net": [{}]},
    ]);
    let servers = stub.listing("servers", servers).list_servers().await.unwrap();
    let seen = servers.iter().map(|it| (it.entry.id, it.status.as_str(), it.public_net.ipv4.ip));
    assert_eq!(Vec::from_iter(seen), [(1, "hibernating", None), (2, "", None)]);
}

#[tokio::test]
async fn a_list_is_whole_or_an_error() {
    let stub = Stub::start().await;
    let page =
        |servers, pagination| json!({"servers": servers, "meta": {"pagination": pagination}});
    let huge = "x".repeat(9 << 20);
    for body in [
        page(json!([{"id": 1}, {"name": "no ID"}]), json!({})),
        page(json!([{"id": 1}, {"id": 2, "labels": 7}]), json!({})),
        page(json!(null), json!({})),
        page(json!([{"id": 1}]), json!(null)),
        page(json!([{"id": 1}]), json!({"next_page": 2})),
        page(json!([]), json!({"total_entries": 1})),
        page(json!([{"id": 1, "padding": vec![json!({}); 50_000]}]), json!({})),
        page(json!([{"id": 1, "name": huge}]), json!({})),
    ] {
        let listed = stub.replying(200, body).list_servers().await;
        assert_eq!(listed, Err(Error::UnexpectedReply { status: 200 }));
    }
    let endless = stub.replying(200, page(json!([]), json!({"next_page": 2, "last_page": 201})));
    assert_eq!(endless.list_servers().await, Err(Error::TooManyEntries { limit: 10_000 }));
}

#[tokio::test]
async fn an_image_filter_cannot_inject_query_syntax() {
    let stub = Stub::start().await;
    let client = stub.listing("images", json!([]));
    for value in ["a,b", "a!=b", "a in (b)", "a ", ""] {
        client.find_images(ImageFilter::Label("key", value), "x86").await.unwrap();
    }
    client.find_images(ImageFilter::Name(""), "x86").await.unwrap();
    client.find_images(ImageFilter::Name("../a&type=b#"), "x86").await.unwrap();
    let rest = "architecture=x86&status=available&include_deprecated=true&sort=id%3Aasc&page=1&per_page=50";
    assert_eq!(stub.requests(), [format!("GET /v1/images?name=..%2Fa%26type%3Db%23&{rest}")]);
}

#[tokio::test]
async fn no_text_shows_the_token_or_user_data() {
    let stub = Stub::start().await;
    let mut server = NewServer::new("a".into(), "cx23".into(), 1, "fsn1".into());
    server.user_data = Some("join-token".into());
    let fields = json!({"fields": [{"name": "user_data", "messages": ["join-token is bad"]}]});
    for error in [
        json!({"code": "invalid_input", "message": "bad input", "details": fields}),
        json!({"code": "forbidden", "message": format!("bad\n{TOKEN}{}", "!".repeat(9999))}),
    ] {
        let client = stub.replying(400, json!({"error": error}));
        let error = client.create_server(&server).await.unwrap_err();
        let text = format!("{error} {error:?} {client:?} {server:?}");
        assert!(!text.contains(TOKEN) && !text.contains("join-token"), "{text}");
        assert!(!text.contains('\n') && error.to_string().len() < 400, "{text}");
    }
}

#[tokio::test]
async fn only_a_write_that_found_no_connection_is_known_to_be_unsent() {
    let client = |address| {
        let cloud = Cloud::with_timeout(&format!("http://{address}"), Duration::from_secs(1));
        cloud.unwrap().client(Token::new(TOKEN).unwrap())
    };
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let refused = client(closed.local_addr().unwrap()).delete(Family::Server, 1).await;
    assert_eq!(variant(refused), "Transport");

    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client(silent.local_addr().unwrap());
    let (read, write) = tokio::join!(client.get_server(1), client.delete(Family::Server, 1));
    assert_eq!([variant(read), variant(write)], ["Transport", "OutcomeUnknown"]);
}

#[test]
fn an_invalid_base_url_is_rejected() {
    for url in ["", "localhost:1", "ftp://localhost", "http://a:b@localhost", "http://localhost?a"]
    {
        assert!(Cloud::new(url).is_err(), "{url}");
    }
}

#[tokio::test]
async fn a_deletion_has_an_action_or_no_content() {
    let stub = Stub::start().await;
    let action = |status| json!({"action": {"id": 7, "status": status, "error": {"code": "a"}}});
    let delete = async |status, body: String| {
        let actions = stub.replying(status, body).start_deletion(Family::LoadBalancer, 1).await;
        actions.map(|actions| Vec::from_iter(actions.iter().map(|it| it.id)))
    };
    assert_eq!(delete(204, String::new()).await, Ok(vec![]));
    assert_eq!(delete(200, action("running").to_string()).await, Ok(vec![7]));
    assert_eq!(variant(delete(200, action("error").to_string()).await), "ActionFailed");
}

#[tokio::test]
async fn a_response_with_another_id_is_an_error() {
    let stub = Stub::start().await;
    let other = json!({"id": 2, "status": "success"});
    let client = stub.replying(200, json!({"server": other, "action": other}));
    assert_eq!(variant(client.get_server(1).await), "UnexpectedReply");
    assert_eq!(variant(client.exists(Family::Server, 1).await), "UnexpectedReply");
    assert_eq!(variant(client.get_action(1).await), "UnexpectedReply");
}
