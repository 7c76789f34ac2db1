//! The validating webhook. Its rules are the core's, and every replica serves it.

mod review;
mod tls;

use std::array;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::{Body, BodyDataStream};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use futures::TryStreamExt;
use futures::future::select_all;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use self::tls::Tls;
use crate::flags::Flags;
use crate::own_thread::OwnThread;
use crate::server;
use crate::watch::Caches;

/// More than an API server sends at once.
const MOST_CONNECTIONS: usize = 256;
/// A review holds two objects, and the API server takes 3 MiB for each.
const LARGEST_REVIEW: usize = 8 << 20;
/// An ordinary review is smaller, and never waits behind a large one.
const SMALL_REVIEW: usize = 64 << 10;
const LARGE_AT_ONCE: usize = 2;
/// The longest that an API server waits for any webhook.
const WAIT_FOR_TURN: Duration = Duration::from_secs(30);
const WAIT_FOR_BODY: Duration = Duration::from_secs(10);

type Refusal = (StatusCode, String);

/// Large reviews share a few buffers and one thread. Given fresh ones, the allocator would keep a
/// review's worth of memory for every thread that has handled one.
struct Webhook {
    caches: Arc<Caches>,
    buffers: [Arc<Mutex<Vec<u8>>>; LARGE_AT_ONCE],
    thread: OwnThread,
}

pub(crate) async fn serve(flags: &Flags, caches: &Arc<Caches>) -> Result<()> {
    let address = &flags.webhook_bind_address;
    let listener = server::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let mut tls = Tls::new(&flags.webhook_cert_dir)
        .context("the webhook has no certificate; outside a cluster, pass --skip-webhooks")?;
    let buffers = array::from_fn(|_| Arc::new(Vec::with_capacity(LARGEST_REVIEW).into()));
    let webhook = Webhook { caches: caches.clone(), buffers, thread: OwnThread::start("reviews")? };
    let routes = Router::new().route("/validate", post(validate)).with_state(Arc::new(webhook));
    tokio::spawn(server::serve(listener, MOST_CONNECTIONS, move |it| tls.greet(it), routes));
    Ok(())
}

async fn validate(State(webhook): State<Arc<Webhook>>, body: Body) -> Result<Json<Value>, Refusal> {
    let (mut body, mut start) = (body.into_data_stream(), Vec::new());
    if read(&mut body, &mut start, SMALL_REVIEW).await? {
        return answer(&start, &webhook.caches);
    }

    let first_free = select_all(webhook.buffers.clone().map(|it| Box::pin(it.lock_owned())));
    let Ok(mut text) = timeout(WAIT_FOR_TURN, first_free).await.map(|(text, ..)| text) else {
        return Err((StatusCode::TOO_MANY_REQUESTS, "too many large reviews at once".into()));
    };
    text.clear();
    text.append(&mut start);
    if !read(&mut body, &mut text, LARGEST_REVIEW).await? {
        let why = format!("the review is over the length limit of {} MiB", LARGEST_REVIEW >> 20);
        return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    let caches = webhook.caches.clone();
    webhook.thread.run(async move { answer(&text, &caches) }).await
}

fn answer(text: &[u8], caches: &Caches) -> Result<Json<Value>, Refusal> {
    let answer = review::answer(text, caches.all_hosts().as_deref());
    answer.map(Json).map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}")))
}

/// Reads on, and says whether the body has ended within `most` bytes.
async fn read(body: &mut BodyDataStream, text: &mut Vec<u8>, most: usize) -> Result<bool, Refusal> {
    let read = async {
        while let Some(chunk) = body.try_next().await? {
            text.extend_from_slice(&chunk);
            if text.len() > most {
                return Ok(false);
            }
        }
        Ok::<_, axum::Error>(true)
    };
    let ended = timeout(WAIT_FOR_BODY, read).await.ok().and_then(Result::ok);
    ended.ok_or_else(|| (StatusCode::REQUEST_TIMEOUT, "the review has not arrived".into()))
}
