//! The events of one kind, and whether they still flow.
//!
//! kube's watcher resumes a watch that ends or falls silent, but it hides that and the bookmarks, so
//! a quiet cluster looks like a dead one. Progress is therefore noted on the wire.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::runtime::watcher as watch;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::lock;

/// The API server ends a watch after this time. kube gives one up that is silent for longer.
const WATCH_SECONDS: u32 = 120;
/// Without progress for this long, the watcher starts over. It sets a list no time limit itself.
const START_OVER: Duration = Duration::from_mins(5);
/// Without progress for this long, the process counts as stuck.
const STUCK: Duration = Duration::from_mins(12);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) trait Watched:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static> Watched
    for K
{
}

pub(super) struct Feed<K> {
    api: Api<K>,
    config: Config,
    progress: Arc<Progress>,
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    started_at: Instant,
    /// The first and the latest of a run of failures.
    failures: Option<(Instant, Instant)>,
}

pub(super) struct Progress {
    pub(super) kind: Cow<'static, str>,
    times: Mutex<Times>,
}

struct Times {
    /// When a request was last accepted, or more of its answer came.
    heard_at: Instant,
    /// What that was when the current request was sent.
    before_request: Instant,
}

impl<K: Watched> Feed<K> {
    pub(super) fn new(client: &Client, api: impl FnOnce(Client) -> Api<K>, config: Config) -> Self {
        let now = Instant::now();
        let times = Mutex::new(Times { heard_at: now, before_request: now });
        let progress = Arc::new(Progress { kind: K::kind(&()), times });
        let (api, config) = (api(tapped(client, &progress)), config.timeout(WATCH_SECONDS));
        Self {
            events: Self::open(&api, &config),
            api,
            config,
            progress,
            started_at: now,
            failures: None,
        }
    }

    pub(super) fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    pub(super) async fn next(&mut self) -> Event<K> {
        loop {
            match timeout_at(self.patience_ends(), self.events.next()).await {
                Ok(Some(Ok(event))) => return event,
                Ok(Some(Err(error))) => {
                    self.progress.fail(&error);
                    self.back_off().await;
                }
                Err(_) if Instant::now() < self.patience_ends() => {}
                Ok(None) | Err(_) => {
                    warn!(
                        kind = &*self.progress.kind,
                        "a watch makes no progress, and starts over"
                    );
                    self.events = Self::open(&self.api, &self.config);
                    self.started_at = Instant::now();
                }
            }
        }
    }

    /// kube's own backoff takes the start of each new list for a success, and never grows.
    async fn back_off(&mut self) {
        let now = Instant::now();
        let is_recent = |(_, latest): &(Instant, Instant)| now - *latest < LONGEST_PAUSE * 2;
        let first = self.failures.filter(is_recent).map_or(now, |(first, _)| first);
        self.failures = Some((first, now));
        let pause = (now - first).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
    }

    fn patience_ends(&self) -> Instant {
        lock(&self.progress.times).heard_at.max(self.started_at) + START_OVER
    }

    fn open(api: &Api<K>, config: &Config) -> BoxStream<'static, watcher::Result<Event<K>>> {
        watch(api.clone(), config.clone()).boxed()
    }
}

impl Progress {
    pub(super) fn is_stuck(&self) -> bool {
        lock(&self.times).heard_at.elapsed() > STUCK
    }

    fn begin(&self) {
        let mut times = lock(&self.times);
        times.before_request = times.heard_at;
    }

    fn hear(&self) {
        lock(&self.times).heard_at = Instant::now();
    }

    /// A watch can be accepted and then deliver nothing but an error. That is no progress.
    fn fail(&self, error: &watcher::Error) {
        let kind = &*self.kind;
        match error {
            watcher::Error::WatchError(status) if status.code == StatusCode::GONE => {
                debug!(kind, %error, "a watch has expired, so the kind is listed anew");
            }
            _ => {
                warn!(kind, %error, "a watch has failed and will be repeated; are the CRDs and RBAC applied?")
            }
        }
        let mut times = lock(&self.times);
        times.heard_at = times.before_request;
    }
}

/// A client that sends through `client`, and notes all that it receives as progress.
fn tapped(client: &Client, progress: &Arc<Progress>) -> Client {
    let (inner, progress) = (client.clone(), progress.clone());
    let service = tower::service_fn(move |request| {
        let (client, progress) = (inner.clone(), progress.clone());
        async move {
            progress.begin();
            let response = client.send(request).await?;
            progress.hear();
            Ok::<_, kube::Error>(response.map(|body| {
                let chunks = Body::new(body).into_data_stream();
                Body::from_stream(chunks.inspect_ok(move |_| progress.hear()))
            }))
        }
    });
    Client::new(service, client.default_namespace())
}

#[cfg(test)]
mod tests;
