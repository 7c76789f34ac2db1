//! Sends one token's requests.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::fence::Fence;
use crate::gate::{Gate, RateLimit};
use crate::reply::{self, Kind};
use crate::{Error, Token};

/// The API's endpoint, and the connections to it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Cloud {
    http: reqwest::Client,
    base_url: Url,
    fence: Fence,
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
    /// The API at `base_url`, such as `https://api.hetzner.cloud/v1`. A request may take 30 seconds.
    pub fn new(base_url: &str) -> Result<Self, BuildError> {
        Self::with_timeout(base_url, Duration::from_secs(30))
    }

    /// Like [`new`](Self::new), with another bound on each request up to the end of its reply.
    pub fn with_timeout(base_url: &str, timeout: Duration) -> Result<Self, BuildError> {
        let base_url = Url::parse(base_url).ok().filter(is_plain).ok_or(BuildError::Url)?;
        let http = reqwest::Client::builder()
            .user_agent(concat!("ironherd/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .timeout(timeout)
            // Only a timeout that is known to have struck while connecting proves a write unsent.
            .connect_timeout(timeout / 2)
            .build()
            .map_err(|error| BuildError::Http(error.into()))?;
        Ok(Self { http, base_url, fence: Fence::new(|| true) })
    }

    /// Has its clients ask `permits` just before a write leaves, after every wait. A process that
    /// may have lost its leadership says no, and the write fails with [`Error::NotPermitted`].
    pub fn permit_changes(self, permits: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { fence: Fence::new(permits), ..self }
    }

    /// A client for the project of `token`.
    pub fn client(&self, token: Token) -> Client {
        Client { cloud: self.clone(), token, gate: Mutex::default() }
    }
}

fn is_plain(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().or(url.query()).or(url.fragment()).is_none()
}

/// One project, from [`Cloud::client`]. Its calls are those of [`CloudApi`](crate::CloudApi).
#[derive(Debug)]
pub struct Client {
    cloud: Cloud,
    pub(crate) token: Token,
    gate: Mutex<Gate>,
}

impl Client {
    /// The error that any call would get now, without being sent.
    pub fn refusal(&self) -> Option<Error> {
        self.gate().admit(Timestamp::now()).err()
    }

    /// A `path` is made of constants and numbers only.
    pub(crate) async fn read<T>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        decode: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let (status, reply) = self.exchange(Method::GET, url, &Value::Null, Kind::Read).await?;
        decode(&reply).ok_or_else(|| reply::unexpected(status, Kind::Read))
    }

    /// A `body` that is null is not sent. A reply without content is read as an empty object.
    pub(crate) async fn write<T>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        decode: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        let (status, reply) = self.exchange(method, self.url(path), body, Kind::Write).await?;
        let reply = if status == 204 { Value::Object(Default::default()) } else { reply };
        decode(&reply).ok_or_else(|| reply::unexpected(status, Kind::Write))
    }

    /// Sends the request, and returns the status and body of a success.
    async fn exchange(
        &self,
        method: Method,
        url: Url,
        body: &Value,
        kind: Kind,
    ) -> Result<(u16, Value), Error> {
        self.gate().admit(Timestamp::now())?;
        let request = self.cloud.http.request(method.clone(), url.clone());
        let request = match body {
            // Web servers may refuse a POST without a length.
            Value::Null if method == Method::POST => request.header(CONTENT_LENGTH, 0),
            Value::Null => request,
            body => request.header(CONTENT_TYPE, "application/json").body(body.to_string()),
        };
        let sending = request.header(AUTHORIZATION, self.token.header()).send();
        let response = match kind {
            Kind::Read => sending.await,
            Kind::Write => self.cloud.fence.pass(sending).await?,
        };
        let response = response.map_err(|error| reply::lost(&error, kind))?;
        let (status, limit) = (response.status().as_u16(), RateLimit::of(response.headers()));
        tracing::debug!(%method, path = url.path(), status, "Hetzner Cloud answered");
        if limit.is_some_and(RateLimit::is_spent) {
            self.gate().rest(limit, Timestamp::now());
        }

        let body = reply::read_body(response).await;
        if (200..300).contains(&status) {
            return Ok((status, body.map_err(|error| reply::lost(&error, kind))?));
        }
        // The status stands even if the body is lost.
        let error = reply::api_error(&body.unwrap_or_default(), &self.token);
        Err(match (status, reply::refusal(status, error, kind)) {
            (_, Error::ReadOnly) => Error::ReadOnly,
            (401, _) => self.gate().reject(Timestamp::now()),
            (429, _) => self.gate().rest(limit, Timestamp::now()),
            (_, error) => error,
        })
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.cloud.base_url.clone();
        url.set_path(&format!("{}/{path}", self.cloud.base_url.path().trim_end_matches('/')));
        url
    }

    /// Nothing under the lock can panic halfway through a change.
    fn gate(&self) -> MutexGuard<'_, Gate> {
        self.gate.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
