//! The validating webhook. Every replica serves it, and the rules are in the core.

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

/// The connection limit, which is more than an API server opens at once.
const MAX_CONNECTIONS: usize = 256;
/// The size limit of a review. It holds two objects, and the API server allows 3 MiB for each.
const LARGEST_REVIEW: usize = 8 << 20;
/// Reviews up to this size, which is the usual case, never queue behind large ones.
const SMALL_REVIEW: usize = 64 << 10;
const LARGE_AT_ONCE: usize = 2;
/// How long a large review may queue. This is the API server's longest webhook timeout.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);
const WAIT_FOR_BODY: Duration = Duration::from_secs(10);

type Refusal = (StatusCode, String);

/// The handler's state. Large reviews share a few buffers and one thread. Otherwise the allocator
/// would keep a review's worth of memory for every thread that has handled one.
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
    tokio::spawn(server::serve(listener, MAX_CONNECTIONS, move |it| tls.handshake(it), routes));
    Ok(())
}

async fn validate(State(webhook): State<Arc<Webhook>>, body: Body) -> Result<Json<Value>, Refusal> {
    let (mut body, mut start) = (body.into_data_stream(), Vec::new());
    if read(&mut body, &mut start, SMALL_REVIEW).await? {
        return answer(&start, &webhook.caches);
    }

    let first_free = select_all(webhook.buffers.clone().map(|it| Box::pin(it.lock_owned())));
    let Ok(mut text) = timeout(QUEUE_TIMEOUT, first_free).await.map(|(text, ..)| text) else {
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

/// Appends the body to `text`. Returns false, and stops, once `text` is over `most` bytes.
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
