//! The settings of a [`Robot`].

use std::sync::{Arc, Mutex};
use std::{collections::BTreeMap, fmt, num::NonZeroU32, ops::RangeInclusive, time::Duration};

use backon::ExponentialBuilder;
use jiff::{SignedDuration, Timestamp};
use reqwest::Url;

use crate::endpoint::{Endpoint, Permit};
use crate::gate::{Clock, Gate};
use crate::{Cause, Robot, outage::Outages, quota::Quota};

const WINDOWS: RangeInclusive<SignedDuration> =
    SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);

/// Configures a [`Robot`].
#[must_use]
pub struct Builder {
    base_url: String,
    http: Option<reqwest::Client>,
    timeout: Duration,
    failover_timeout: Duration,
    backoff: ExponentialBuilder,
    limits: BTreeMap<Quota, NonZeroU32>,
    failed_login_window: Duration,
    clock: Clock,
    isolated: bool,
    longest_outage_pause: Option<Duration>,
    permit: Permit,
}

/// Why a [`Robot`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The base URL is unusable. It is not quoted, because it may hold a password.
    #[error("the Robot URL must be an http or https URL without a user, query or fragment")]
    BaseUrl,
    /// The value of [`Builder::failed_login_window`] is out of range.
    #[error("the window for failed logins must be between one second and 24 hours")]
    FailedLoginWindow,
    /// The HTTP client could not be built, usually because TLS root certificates are missing.
    #[error("cannot set up the HTTP client")]
    Http(#[source] Cause),
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            base_url: "https://robot-ws.your-server.de".to_owned(),
            http: None,
            timeout: Duration::from_secs(30),
            failover_timeout: Duration::from_mins(3),
            backoff: backoff(2, Duration::from_millis(250)),
            limits: BTreeMap::new(),
            failed_login_window: Duration::from_hours(1),
            clock: Arc::new(Timestamp::now),
            isolated: false,
            longest_outage_pause: None,
            permit: Arc::new(|| true),
        }
    }
}

impl Robot {
    /// Starts with Hetzner's endpoint and its documented quotas.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Uses another endpoint than `https://robot-ws.your-server.de`. The URL may have a path.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = url.into();
        self
    }

    /// Sends requests through `client`, for example to use a proxy. The timeout still applies.
    ///
    /// Build it with `redirect(Policy::none())` and no retry policy, because reqwest cannot change
    /// these afterwards. A response that came through a redirect is an error in any case.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http = Some(client);
        self
    }

    /// Sets the timeout for each request, including its response. The wait behind other requests
    /// has a separate timeout of the same length. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Takes the place of [`Builder::timeout`] for switching a [failover](crate::failover)
    /// address. The default is three minutes.
    pub fn failover_timeout(mut self, timeout: Duration) -> Self {
        self.failover_timeout = timeout;
        self
    }

    /// Repeats a failed read up to `times` times, after `first_delay` and then twice as long
    /// each time, plus jitter. The default is twice, starting at 250 ms.
    pub fn read_retries(mut self, times: usize, first_delay: Duration) -> Self {
        self.backoff = backoff(times, first_delay);
        self
    }

    /// Enables a shared backoff for all calls of one account and quota while Robot is down or sends
    /// invalid responses. Use it where many tasks retry, as their retries would exhaust the quota.
    ///
    /// The pause starts at the third failure in a row and doubles up to `longest_pause`. During it,
    /// calls fail at once with [`Error::Transport`](crate::Error::Transport). If one URL path fails
    /// while others work, only that path is paused. Pauses grow further once failures have used a
    /// third of a quota.
    pub fn back_off_in_outages(mut self, longest_pause: Duration) -> Self {
        self.longest_outage_pause = Some(longest_pause);
        self
    }

    /// Sends a write only while `permit` returns `true`, such as while the program is the leader.
    ///
    /// `permit` is called after any queueing, and again whenever the request makes progress.
    /// `false` gives [`Error::NotPermitted`](crate::Error::NotPermitted), or an unknown outcome if
    /// the request has already started.
    pub fn permit_writes(mut self, permit: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.permit = Arc::new(permit);
        self
    }

    /// Gives each account `per_hour` calls of `quota`, in place of [`Quota::default_limit`].
    pub fn quota(mut self, quota: Quota, per_hour: NonZeroU32) -> Self {
        self.limits.insert(quota, per_hour);
        self
    }

    /// Sets how long a failed login counts towards the three that get the source address blocked,
    /// from one second to 24 hours. Hetzner does not document this, so the default is a cautious
    /// one hour.
    ///
    /// If several [`Robot`] handles share a login guard, the longest window applies.
    pub fn failed_login_window(mut self, window: Duration) -> Self {
        self.failed_login_window = window;
        self
    }

    /// Replaces the clock of the login guard and the request budget, usually together with
    /// [`Builder::isolated`]. Timeouts and retry delays still use Tokio's clock.
    pub fn clock(mut self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.clock = Arc::new(now);
        self
    }

    /// Starts with an empty login guard and request budget that no other handle shares, like a new
    /// process. For tests only: against the real Robot, two isolated handles can get the address
    /// blocked.
    pub fn isolated(mut self) -> Self {
        self.isolated = true;
        self
    }

    /// Checks the settings. Nothing is sent.
    pub fn build(self) -> Result<Robot, BuildError> {
        let Self {
            base_url,
            http,
            timeout,
            failover_timeout,
            backoff,
            limits,
            failed_login_window,
            clock,
            isolated,
            longest_outage_pause,
            permit,
        } = self;
        let window = SignedDuration::try_from(failed_login_window)
            .ok()
            .filter(|window| WINDOWS.contains(window))
            .ok_or(BuildError::FailedLoginWindow)?;
        let base_url =
            Url::parse(&base_url).ok().filter(is_valid_base_url).ok_or(BuildError::BaseUrl)?;
        let http = match http {
            Some(http) => http,
            None => http_client(timeout).map_err(|error| BuildError::Http(Cause::new(error)))?,
        };
        let gate = if isolated { Gate::new(window) } else { Gate::shared(&base_url, window) };
        let outages = longest_outage_pause
            .map(|pause| Mutex::new(Outages::new(pause.try_into().unwrap_or(SignedDuration::MAX))));
        Ok(Robot(Arc::new(Endpoint {
            base_url,
            http,
            timeout,
            failover_timeout,
            backoff,
            limits,
            clock,
            gate,
            outages,
            permit,
        })))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

fn backoff(times: usize, first_delay: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_max_times(times).with_min_delay(first_delay).with_jitter()
}

fn is_valid_base_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none()
}

fn http_client(timeout: Duration) -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // Shorter than the request timeout: only a connect timeout proves a write was not sent.
        .connect_timeout(timeout / 2)
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_a_window_that_guards_nothing_or_never_ends() {
        for window in [Duration::ZERO, Duration::from_hours(25), Duration::MAX] {
            let built = Robot::builder().failed_login_window(window).build();
            assert!(matches!(built, Err(BuildError::FailedLoginWindow)), "{window:?}");
        }
    }

    #[test]
    fn refuses_an_odd_url_without_quoting_it() {
        for url in [
            "",
            "127.0.0.1",
            "ftp://127.0.0.1",
            "http://u:hunter2@127.0.0.1",
            "http://127.0.0.1/?a",
        ] {
            let builder = Robot::builder().base_url(url);
            assert!(!format!("{builder:?}").contains("hunter2"));
            assert!(matches!(builder.build(), Err(BuildError::BaseUrl)), "{url}");
        }
    }
}
