//! An HTTP server that records requests and returns a scripted response.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{Method, StatusCode, Uri, header};
use ironherd_cloud::{Client, Cloud, Token};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) const TOKEN: &str = "hunter2";

#[derive(Default)]
struct Script {
    reply: (u16, String),
    requests: Vec<String>,
}

pub(crate) struct Stub {
    cloud: Cloud,
    script: Arc<Mutex<Script>>,
}

impl Stub {
    pub(crate) async fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        let answer = move |method: Method, uri: Uri| async move {
            let mut script = shared.lock().unwrap();
            script.requests.push(format!("{method} {uri}"));
            let (status, body) = script.reply.clone();
            (StatusCode::from_u16(status).unwrap(), [(header::LOCATION, "/elsewhere")], body)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cloud = Cloud::new(&format!("http://{}/v1/", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { cloud, script }
    }

    /// Sets the response to all requests, and returns a fresh client.
    pub(crate) fn replying(&self, status: u16, body: impl ToString) -> Client {
        self.script.lock().unwrap().reply = (status, body.to_string());
        self.cloud.client(Token::new(TOKEN).unwrap())
    }

    pub(crate) fn refusing(&self, status: u16, code: &str) -> Client {
        self.replying(status, json!({"error": {"code": code, "message": "no", "details": null}}))
    }

    pub(crate) fn listing(&self, name: &str, entries: Value) -> Client {
        self.replying(200, json!({name: entries, "meta": {"pagination": {"next_page": null}}}))
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.script.lock().unwrap().requests.clone()
    }
}
