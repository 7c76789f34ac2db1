//! Sends one account's requests.

use std::sync::Arc;

use backon::Retryable;
use reqwest::Method;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use crate::gate::Ticket;
use crate::{Cause, Credentials, Error, ErrorCode, Robot, limits::Quota, reply, wire};

/// One Robot account, from [`Robot::client`]. Cheap to clone.
///
/// Its calls are those of the traits that it implements.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) robot: Robot,
    pub(crate) credentials: Arc<Credentials>,
}

/// A request, as a family describes it. Paths are made of constants and checked IDs only.
pub(crate) struct Call<'a> {
    method: Method,
    quota: Quota,
    path: &'a str,
    form: &'a [(&'a str, &'a str)],
}

impl<'a> Call<'a> {
    pub(crate) fn get(quota: Quota, path: &'a str) -> Self {
        Self { method: Method::GET, quota, path, form: &[] }
    }

    pub(crate) fn post(quota: Quota, path: &'a str, form: &'a [(&'a str, &'a str)]) -> Self {
        Self { method: Method::POST, quota, path, form }
    }

    pub(crate) fn delete(quota: Quota, path: &'a str) -> Self {
        Self { method: Method::DELETE, quota, path, form: &[] }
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

    /// Makes a call that is answered with `[{wrapper: T}]`, or with a 404 of code `empty`.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        wrapper: &str,
        empty: ErrorCode,
    ) -> Result<Vec<T>, Error> {
        match self.call(call, |body| wire::list(body, wrapper)).await {
            Err(Error::NotFound(error)) if error.code == empty => Ok(Vec::new()),
            result => result,
        }
    }

    /// Makes a call that is answered with no body.
    pub(crate) async fn empty(&self, call: Call<'_>) -> Result<(), Error> {
        self.call(call, |body| body.trim_ascii().is_empty().then_some(())).await
    }

    pub(crate) fn ticket(&self, quota: Quota) -> Ticket {
        let limit = self.robot.0.limits.get(&quota).copied().unwrap_or(quota.default_limit());
        Ticket { login: self.credentials.login, quota, limit }
    }

    async fn call<T>(
        &self,
        call: Call<'_>,
        decode: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        let (status, body) = (|| self.attempt(&call))
            .retry(self.robot.0.backoff)
            .when(|error| !call.is_write() && error.is_transient())
            .notify(|error, delay| tracing::debug!(%error, ?delay, "retrying a read"))
            .instrument(tracing::debug_span!("robot", method = %call.method, path = call.path))
            .await?;
        decode(&body).ok_or_else(|| reply::unexpected(status, call.is_write()))
    }

    async fn attempt(&self, call: &Call<'_>) -> Result<(u16, Vec<u8>), Error> {
        let robot = &self.robot.0;
        let request = self.request(call).map_err(|error| Error::Transport(Cause::new(error)))?;
        let entry = robot.gate.enter(self.ticket(call.quota), &robot.clock);
        let pass = tokio::time::timeout(robot.timeout, entry)
            .await
            .map_err(|_| Error::Transport(Cause::new("timed out behind earlier requests")))??;

        // In a task of its own, the exchange tells the guard its outcome even if the caller leaves.
        let is_write = call.is_write();
        let exchange = reply::exchange(robot.http.clone(), request, pass, is_write);
        tokio::spawn(exchange.in_current_span())
            .await
            .unwrap_or_else(|stopped| Err(reply::lost(Cause::new(stopped), is_write)))
    }

    fn request(&self, call: &Call<'_>) -> reqwest::Result<reqwest::Request> {
        let robot = &self.robot.0;
        let url = format!("{}{}", robot.base_url.as_str().trim_end_matches('/'), call.path);
        let request = robot
            .http
            .request(call.method.clone(), url)
            .basic_auth(&self.credentials.user, Some(self.credentials.password.expose()))
            .timeout(robot.timeout);
        if call.form.is_empty() { request } else { request.form(call.form) }.build()
    }
}
