//! Tests of the simulator itself, through plain HTTP and the real `ssh`.

mod addresses;
mod cloud;
mod contract;
mod robot;
mod ssh;
mod switching;

use std::time::Duration;

use serde_json::Value;

use super::{ServerSpec, Simulator, Timing};

const USER: &str = "#ws+test";
const PASSWORD: &str = "secret";

/// The duration of each simulated step. It is so long that steps end only when a test advances the
/// clock.
const STEP: Duration = Duration::from_mins(15);

async fn hetzner_with(server: ServerSpec) -> Simulator {
    let timing = Timing { reboot: STEP, install: STEP, cloud_init: STEP };
    let hetzner = Simulator::start(timing).await.unwrap();
    hetzner.add_account(USER, PASSWORD);
    hetzner.add_server(USER, server).unwrap();
    hetzner
}

/// A request for a line such as `POST /reset/1 type=hw`.
fn request(hetzner: &Simulator, line: &str) -> reqwest::RequestBuilder {
    let mut words = line.splitn(3, ' ');
    let mut word = || words.next().unwrap_or_default().to_owned();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client
        .request(word().parse().unwrap(), hetzner.robot_url() + &word())
        .basic_auth(USER, Some(PASSWORD))
        .header("content-type", "application/x-www-form-urlencoded")
        .body(word())
}

async fn call(hetzner: &Simulator, line: &str) -> (u16, Value) {
    let reply = request(hetzner, line).send().await.unwrap();
    let status = reply.status().as_u16();
    (status, serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap_or_default())
}

async fn status(hetzner: &Simulator, line: &str) -> u16 {
    call(hetzner, line).await.0
}

/// The body of a GET that must succeed.
async fn get(hetzner: &Simulator, path: &str) -> Value {
    let (status, body) = call(hetzner, &format!("GET {path}")).await;
    assert_eq!(status, 200, "{path}");
    body
}

/// Makes each call in turn, and compares its outcome with one such as `200` or `409 CONFLICT`.
async fn expect(hetzner: &Simulator, calls: &[(&str, &str)]) {
    for (line, expected) in calls {
        let (status, body) = call(hetzner, line).await;
        let outcome = format!("{status} {}", body["error"]["code"].as_str().unwrap_or_default());
        assert_eq!(outcome.trim_end(), *expected, "{line}");
    }
}
