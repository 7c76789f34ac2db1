//! The HTTP client that sends the requests of one API token.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Method, Url};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use crate::fence::Fence;
use crate::gate::{Gate, MAX_WAITING, RateLimit};
use crate::reply::{self, Kind};
use crate::{Error, Token, wire};

/// The most requests that one project has in flight at once. This also bounds their memory use.
const MAX_IN_FLIGHT: usize = 8;

/// The API's base URL and connection pool. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Cloud {
    http: reqwest::Client,
    base_url: Url,
    fence: Fence,
    timeout: Duration,
}

/// Why a [`Cloud`] cannot be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The base URL is not usable.
    #[error("the URL must be http or https, without a login, a query or a fragment")]
    Url,
    /// The HTTP client cannot start.
    #[error("the HTTP client cannot start")]
    Http(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Cloud {
    /// The API at `base_url`, such as `https://api.hetzner.cloud/v1`. The timeout is 30 seconds.
    pub fn new(base_url: &str) -> Result<Self, BuildError> {
        Self::with_timeout(base_url, Duration::from_secs(30))
    }

    /// Like [`new`](Self::new), with a custom timeout that covers each request and its response.
    pub fn with_timeout(base_url: &str, timeout: Duration) -> Result<Self, BuildError> {
        let base_url =
            Url::parse(base_url).ok().filter(is_valid_base_url).ok_or(BuildError::Url)?;
        let http = reqwest::Client::builder()
            .user_agent(concat!("ironherd/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .timeout(timeout)
            // Shorter than the request timeout: only a connect timeout proves a write was not sent.
            .connect_timeout(timeout / 2)
            .build()
            .map_err(|error| BuildError::Http(error.into()))?;
        Ok(Self { http, base_url, fence: Fence::new(|| true), timeout })
    }

    /// Makes clients call `permits` just before they send a write, after any queueing. If it
    /// returns `false`, for example after a lost leader election, the write fails with
    /// [`Error::NotPermitted`].
    pub fn permit_changes(self, permits: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { fence: Fence::new(permits), ..self }
    }

    /// A client for the project of `token`.
    pub fn client(&self, token: Token) -> Client {
        let (gate, in_flight) = (Mutex::default(), Semaphore::new(MAX_IN_FLIGHT));
        Client { cloud: self.clone(), token, gate, in_flight, max_queued: 0 }
    }
}

fn is_valid_base_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().or(url.query()).or(url.fragment()).is_none()
}

/// A client for one project, from [`Cloud::client`]. Most of its methods are in
/// [`CloudApi`](crate::CloudApi).
#[derive(Debug)]
pub struct Client {
    cloud: Cloud,
    pub(crate) token: Token,
    gate: Mutex<Gate>,
    in_flight: Semaphore,
    /// How many requests a new request may queue behind while the rate limit is low.
    pub(crate) max_queued: i32,
}

/// An HTTP response with its body parsed.
struct Answer {
    status: u16,
    limit: Option<RateLimit>,
    /// Null if the body is empty, malformed or too large.
    body: Value,
    bytes: usize,
}

impl Client {
    /// Makes calls queue while the rate limit is low, for at most 32 seconds with the default
    /// limit. Otherwise they fail with [`Error::RateLimited`], and a caller that needs several
    /// calls in a row may never finish.
    pub fn patient(self) -> Self {
        Self { max_queued: MAX_WAITING, ..self }
    }

    /// The error that any call would fail with right now, without sending a request.
    pub fn refusal(&self) -> Option<Error> {
        self.gate().refusal(Timestamp::now()).err()
    }

    /// Sends a GET request. `path` is not escaped, so it must consist of constants and numbers.
    pub(crate) async fn read<T>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        decode: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        self.read_within(self.max_queued, path, query, |body, _| decode(body)).await
    }

    /// Like `read`, but queues behind up to `max_queued` requests while the rate limit is low, and
    /// also passes the size of the body to `decode`.
    pub(crate) async fn read_within<T>(
        &self,
        max_queued: i32,
        path: &str,
        query: &[(&str, &str)],
        decode: impl FnOnce(&Value, usize) -> Option<T>,
    ) -> Result<T, Error> {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.exchange(max_queued, Method::GET, url, &Value::Null, decode).await
    }

    /// Sends a write request, without a body if `body` is null. A 204 response is decoded as an
    /// empty object.
    pub(crate) async fn write<T>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        decode: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        self.exchange(self.max_queued, method, self.url(path), body, |body, _| decode(body)).await
    }

    async fn exchange<T>(
        &self,
        max_queued: i32,
        method: Method,
        url: Url,
        body: &Value,
        decode: impl FnOnce(&Value, usize) -> Option<T>,
    ) -> Result<T, Error> {
        let kind = if method == Method::GET { Kind::Read } else { Kind::Write };
        let _place = self.await_turn(max_queued).await?;
        let sent_at = Timestamp::now();
        let sending = self.send(method, url, body, kind);
        let answer = match kind {
            Kind::Read => sending.await,
            Kind::Write => self.cloud.fence.pass(sending).await?,
        };
        let result = answer.and_then(|answer| self.interpret_response(answer, kind, decode));
        match &result {
            Err(
                error @ (Error::Unavailable(_)
                | Error::Transport(_)
                | Error::UnexpectedReply { .. }),
            ) => {
                self.gate().note_failure(error.clone(), sent_at);
            }
            // Recorded as `Transport`: calls that the gate blocks get this error, and they are
            // known not to have been sent.
            Err(Error::OutcomeUnknown(why)) => {
                self.gate().note_failure(Error::Transport(why.clone()), sent_at);
            }
            _ => self.gate().note_answer(),
        }
        result
    }

    /// Waits for the rate limit and for an in-flight slot. Checks the gate again afterwards, so
    /// that queued calls fail without being sent once an outage has begun.
    async fn await_turn(&self, max_queued: i32) -> Result<SemaphorePermit<'_>, Error> {
        let wait = self.gate().queue(max_queued, Timestamp::now())?;
        if wait.is_positive() {
            sleep(wait.unsigned_abs()).await;
        }
        let place = timeout(self.cloud.timeout, self.in_flight.acquire()).await;
        self.gate().admit(Timestamp::now())?;
        let crowded =
            || Error::Transport("earlier calls are still waiting for their replies".into());
        place.ok().and_then(Result::ok).ok_or_else(crowded)
    }

    async fn send(
        &self,
        method: Method,
        url: Url,
        body: &Value,
        kind: Kind,
    ) -> Result<Answer, Error> {
        let request = self.cloud.http.request(method.clone(), url.clone());
        let request = match body {
            // Web servers may refuse a POST without a length.
            Value::Null if method == Method::POST => request.header(CONTENT_LENGTH, 0),
            Value::Null => request,
            body => request.header(CONTENT_TYPE, "application/json").body(body.to_string()),
        };
        let response = request.header(AUTHORIZATION, self.token.header()).send().await;
        let response = response.map_err(|error| reply::lost(&error, kind))?;
        let (status, limit) = (response.status(), RateLimit::of(response.headers()));
        tracing::debug!(%method, path = url.path(), status = status.as_u16(), "Hetzner Cloud answered");
        limit.into_iter().for_each(|limit| self.gate().note_limit(limit, Timestamp::now()));

        let bytes = match reply::read_body(response).await {
            Err(error) if status.is_success() => return Err(reply::lost(&error, kind)),
            // An error status still counts if the body cannot be read.
            bytes => bytes.ok().flatten().unwrap_or_default(),
        };
        let body = match (status.as_u16(), kind) {
            (204, Kind::Write) => Value::Object(Default::default()),
            _ => wire::parse(&bytes).unwrap_or_default(),
        };
        Ok(Answer { status: status.as_u16(), limit, body, bytes: bytes.len() })
    }

    fn interpret_response<T>(
        &self,
        Answer { status, limit, body, bytes }: Answer,
        kind: Kind,
        decode: impl FnOnce(&Value, usize) -> Option<T>,
    ) -> Result<T, Error> {
        if (200..300).contains(&status) {
            return decode(&body, bytes).ok_or_else(|| reply::unexpected(status, kind));
        }
        let error = reply::api_error(&body, &self.token);
        let is_api_error = error.is_some();
        Err(match (status, reply::refusal(status, error, kind)) {
            (_, Error::ReadOnly) => Error::ReadOnly,
            (401, _) => self.gate().reject(is_api_error, Timestamp::now()),
            (429, _) => self.gate().rest(limit, Timestamp::now()),
            (_, error) => error,
        })
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.cloud.base_url.clone();
        url.set_path(&format!("{}/{path}", self.cloud.base_url.path().trim_end_matches('/')));
        url
    }

    /// Locks the gate. Poisoning is ignored, because no code under the lock can panic mid-update.
    fn gate(&self) -> MutexGuard<'_, Gate> {
        self.gate.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
