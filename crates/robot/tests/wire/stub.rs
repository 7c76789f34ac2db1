//! An HTTP server that records requests and returns a scripted response.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use hetzner_robot::{Builder, Client, Credentials, Robot, server::ServerNumber};
use jiff::Timestamp;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

pub(crate) const SERVER: ServerNumber = ServerNumber(321);

#[derive(Default)]
struct Script {
    reply: (u16, String),
    is_stalled: bool,
    requests: Vec<String>,
    authorization: String,
}

pub(crate) struct Stub {
    pub(crate) url: String,
    script: watch::Sender<Script>,
    now: Arc<Mutex<Timestamp>>,
}

impl Stub {
    pub(crate) async fn start() -> Self {
        let script = watch::Sender::new(Script { reply: (200, "[]".into()), ..Script::default() });
        let shared = script.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            shared.send_modify(|script| {
                script.requests.push(format!("{method} {uri} {body}").trim_end().to_owned());
                script.authorization = headers[header::AUTHORIZATION].to_str().unwrap().to_owned();
            });
            let mut script = shared.subscribe();
            let (status, body) = script.wait_for(|it| !it.is_stalled).await.unwrap().reply.clone();
            (StatusCode::from_u16(status).unwrap(), [(header::LOCATION, "/elsewhere")], body)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { url, script, now: Arc::new(Mutex::new(at(0))) }
    }

    pub(crate) fn builder(&self) -> Builder {
        let now = self.now.clone();
        Robot::builder()
            .base_url(&self.url)
            .isolated()
            .clock(move || *now.lock().unwrap())
            .read_retries(2, Duration::from_millis(1))
    }

    pub(crate) fn client(&self) -> Client {
        login(&self.builder().build().unwrap(), "#ws+a", "hunter2")
    }

    pub(crate) fn reply(&self, status: u16, body: impl ToString) {
        self.script.send_modify(|script| {
            script.reply = (status, body.to_string());
            script.is_stalled = false;
        });
    }

    pub(crate) fn refuse(&self, status: u16, code: &str) {
        self.reply(status, json!({"error": {"status": status, "code": code, "message": "no"}}));
    }

    /// Holds requests until the next reply is set.
    pub(crate) fn stall(&self) {
        self.script.send_modify(|script| script.is_stalled = true);
    }

    pub(crate) async fn received(&self, count: usize) {
        self.script.subscribe().wait_for(|script| script.requests.len() >= count).await.unwrap();
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.script.borrow().requests.clone()
    }

    pub(crate) fn authorization(&self) -> String {
        self.script.borrow().authorization.clone()
    }

    pub(crate) fn set_clock(&self, second: i64) {
        *self.now.lock().unwrap() = at(second);
    }
}

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub(crate) fn login(robot: &Robot, user: &str, password: &str) -> Client {
    robot.client(Credentials::new(user, password).unwrap())
}
