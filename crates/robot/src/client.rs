//! Sends one account's requests.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use backon::Retryable;
use reqwest::{Method, header::CONTENT_LENGTH};
use serde::de::DeserializeOwned;
use tracing::Instrument;

use crate::gate::{Slow, Ticket, lock};
use crate::{Cause, Credentials, Error, ErrorCode, endpoint::Endpoint, quota::Quota, reply, wire};

/// How long a slow write blocks other requests. Robot checks the login before it starts the work,
/// so a rejection arrives well within this time.
const LOGIN_CHECK: Duration = Duration::from_secs(2);

/// One Robot account, from [`Robot::client`](crate::Robot::client). Cheap to clone.
///
/// The API calls are trait methods, such as those of [`ServerApi`](crate::server::ServerApi).
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) credentials: Arc<Credentials>,
}

/// A request to send. `path` is not escaped, so it must consist of constants and validated IDs.
pub(crate) struct Call<'a> {
    method: Method,
    quota: Quota,
    path: &'a str,
    form: Vec<(&'a str, &'a str)>,
}

/// A name and a value in a form, owned or borrowed.
pub(crate) trait Field {
    fn as_pair(&self) -> (&str, &str);
}

impl<N: AsRef<str>, V: AsRef<str>> Field for (N, V) {
    fn as_pair(&self) -> (&str, &str) {
        (self.0.as_ref(), self.1.as_ref())
    }
}

pub(crate) const NO_FORM: &[(&str, &str)] = &[];

impl<'a> Call<'a> {
    pub(crate) fn get(quota: Quota, path: &'a str) -> Self {
        Self::new(Method::GET, quota, path, NO_FORM)
    }

    pub(crate) fn post(quota: Quota, path: &'a str, form: &'a [impl Field]) -> Self {
        Self::new(Method::POST, quota, path, form)
    }

    pub(crate) fn put(quota: Quota, path: &'a str, form: &'a [impl Field]) -> Self {
        Self::new(Method::PUT, quota, path, form)
    }

    pub(crate) fn delete_with(quota: Quota, path: &'a str, form: &'a [impl Field]) -> Self {
        Self::new(Method::DELETE, quota, path, form)
    }

    pub(crate) fn delete(quota: Quota, path: &'a str) -> Self {
        Self::delete_with(quota, path, NO_FORM)
    }

    fn new(method: Method, quota: Quota, path: &'a str, form: &'a [impl Field]) -> Self {
        Self { method, quota, path, form: form.iter().map(Field::as_pair).collect() }
    }

    fn span(&self) -> tracing::Span {
        tracing::debug_span!("robot", method = %self.method, path = self.path)
    }

    fn is_write(&self) -> bool {
        self.method != Method::GET
    }
}

impl Client {
    /// Makes a call that is answered with `{wrapper: T}`.
    pub(crate) async fn object<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        wrapper: &str,
    ) -> Result<T, Error> {
        self.call(call, |body| wire::object(body, wrapper)).await
    }

    /// Makes a call that is answered with `[{wrapper: T}]`. A 404 with code `empty` means `[]`.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        wrapper: &str,
        empty: ErrorCode,
    ) -> Result<Vec<T>, Error> {
        or_empty(self.call(call, |body| wire::list(body, wrapper)).await, empty)
    }

    /// Makes a call that is answered with no body, or with JSON that holds nothing.
    pub(crate) async fn empty(&self, call: Call<'_>) -> Result<(), Error> {
        let is_empty = |body: &[u8]| matches!(body.trim_ascii(), b"" | b"null" | b"[]" | b"{}");
        self.call(call, |body| is_empty(body).then_some(())).await
    }

    /// Makes a write that Robot may take minutes to answer with `{wrapper: T}`.
    ///
    /// The login guard lets other requests proceed before the write ends, which is safe only with
    /// credentials that are known to work. Any other credentials are first checked with `read`.
    pub(crate) async fn slow_object<T: DeserializeOwned>(
        &self,
        write: Call<'_>,
        read: Call<'_>,
        wrapper: &str,
    ) -> Result<T, Error> {
        let endpoint = &self.endpoint;
        let slow = endpoint.gate.queue_slow_call(LOGIN_CHECK.min(endpoint.timeout / 4));
        let slow = with_queue_timeout(endpoint.failover_timeout, slow).await?;
        if !endpoint.gate.is_proven(self.credentials.login) {
            self.call(read, |_| Some(())).await?;
        }
        let decode = |body: &[u8]| wire::object(body, wrapper);
        self.attempt(&write, Some(slow), &decode).instrument(write.span()).await
    }

    pub(crate) fn ticket(&self, quota: Quota) -> Ticket {
        let limit = self.endpoint.limits.get(&quota).copied().unwrap_or(quota.default_limit());
        Ticket { login: self.credentials.login, quota, limit }
    }

    pub(crate) async fn call<T>(
        &self,
        call: Call<'_>,
        decode: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        // Retry a transport error only with credentials that are known to work. With any others,
        // each lost response counts as a failed login.
        let may_repeat = |error: &Error| match error {
            Error::Transport(_) => self.endpoint.gate.is_proven(self.credentials.login),
            other => other.is_transient(),
        };
        (|| self.attempt(&call, None, &decode))
            .retry(self.endpoint.backoff)
            .when(|error| !call.is_write() && may_repeat(error))
            .notify(|error, delay| tracing::debug!(%error, ?delay, "retrying a read"))
            .instrument(call.span())
            .await
    }

    async fn attempt<T>(
        &self,
        call: &Call<'_>,
        slow: Option<Slow>,
        decode: &impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        let (endpoint, ticket) = (&self.endpoint, self.ticket(call.quota));
        let timeout = if slow.is_some() { endpoint.failover_timeout } else { endpoint.timeout };
        let request =
            self.request(call, timeout).map_err(|error| Error::Transport(Cause::new(error)))?;
        self.require_no_pause(&ticket, call)?;
        let pass =
            with_queue_timeout(timeout, endpoint.gate.enter(ticket, &endpoint.clock)).await??;
        // Check again: requests ahead in the queue may have failed and started a backoff.
        if let Err(paused) = self.require_no_pause(&ticket, call) {
            pass.unsent();
            return Err(paused);
        }

        // Spawned, so that the login guard learns the outcome even if the caller drops this future.
        let is_write = call.is_write();
        let permit = is_write.then(|| endpoint.permit.clone());
        let exchange = reply::exchange(endpoint.http.clone(), request, pass, slow, permit);
        let result = tokio::spawn(exchange.in_current_span())
            .await
            .unwrap_or_else(|stopped| Err(reply::lost(Cause::new(stopped), is_write)))
            .and_then(|(status, body)| decode(&body).ok_or(reply::unexpected(status, is_write)));
        self.note_outage(&ticket, call, result.as_ref().err());
        result
    }

    fn require_no_pause(&self, ticket: &Ticket, call: &Call<'_>) -> Result<(), Error> {
        let Endpoint { outages: Some(outages), clock, .. } = &*self.endpoint else { return Ok(()) };
        let now = clock();
        lock(outages).admit(ticket, call.path, now)
    }

    fn note_outage(&self, ticket: &Ticket, call: &Call<'_>, error: Option<&Error>) {
        let Endpoint { outages: Some(outages), clock, .. } = &*self.endpoint else { return };
        let now = clock();
        match error.filter(|error| error.is_outage()) {
            Some(error) => lock(outages).failed(ticket, call.path, &error.root_cause(), now),
            None => lock(outages).answered(ticket, call.path),
        }
    }

    fn request(&self, call: &Call<'_>, timeout: Duration) -> reqwest::Result<reqwest::Request> {
        let endpoint = &self.endpoint;
        let url = format!("{}{}", endpoint.base_url.as_str().trim_end_matches('/'), call.path);
        let request = endpoint
            .http
            .request(call.method.clone(), url)
            .basic_auth(&self.credentials.user, Some(self.credentials.password.expose()))
            .timeout(timeout);
        match (&call.method, call.form.is_empty()) {
            // Web servers may refuse these methods without a length.
            (&Method::POST | &Method::PUT, true) => request.header(CONTENT_LENGTH, 0),
            (_, true) => request,
            (_, false) => request.form(&call.form),
        }
        .build()
    }
}

async fn with_queue_timeout<T>(
    timeout: Duration,
    wait: impl Future<Output = T>,
) -> Result<T, Error> {
    let late = |_| Error::Transport(Cause::new("timed out behind earlier requests"));
    tokio::time::timeout(timeout, wait).await.map_err(late)
}

/// Turns a 404 with the code `empty` into an empty list, which is how Robot reports one.
pub(crate) fn or_empty<T>(list: Result<Vec<T>, Error>, empty: ErrorCode) -> Result<Vec<T>, Error> {
    match list {
        Err(Error::NotFound(error)) if error.code == empty => Ok(Vec::new()),
        list => list,
    }
}

/// Appends to a list's path the filter for the server with this main address, if one is given.
pub(crate) fn of_server(path: &str, server: Option<Ipv4Addr>) -> String {
    server.map_or_else(|| path.to_owned(), |ip| format!("{path}?server_ip={ip}"))
}
