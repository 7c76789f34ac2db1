//! The handle that hands out clients.

use std::{collections::BTreeMap, fmt, num::NonZeroU32, sync::Arc, time::Duration};

use backon::ExponentialBuilder;
use reqwest::Url;

use crate::gate::{Clock, Gate};
use crate::{Builder, Client, Credentials, Memory, MemoryWatch, limits::Quota};

/// The way to one Robot endpoint, for any number of accounts. Cheap to clone.
///
/// All handles of a process for the same scheme, host and port share the login guard and the
/// count of calls, even when they were built apart or one after the other.
#[derive(Clone)]
pub struct Robot(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) base_url: Url,
    pub(crate) http: reqwest::Client,
    pub(crate) timeout: Duration,
    pub(crate) failover_timeout: Duration,
    pub(crate) backoff: ExponentialBuilder,
    pub(crate) limits: BTreeMap<Quota, NonZeroU32>,
    pub(crate) clock: Clock,
    pub(crate) gate: Arc<Gate>,
}

impl Robot {
    /// Starts with Hetzner's endpoint and its documented quotas.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A client for one account, which costs no request. Clients with the same user name share
    /// one budget, whatever their passwords.
    pub fn client(&self, credentials: Credentials) -> Client {
        Client { robot: self.clone(), credentials: Arc::new(credentials) }
    }

    /// What the guard remembers, and every account's recent calls of `quotas`.
    ///
    /// A request in flight whose credentials have not yet worked is in it as a failed login,
    /// until Robot accepts it. A process that is killed meanwhile thus forgets nothing.
    pub fn memory(&self, quotas: &[Quota]) -> Memory {
        self.0.gate.export(quotas)
    }

    /// Adds a stored memory to what this process knows. Doing so twice counts nothing twice.
    pub fn restore(&self, memory: &Memory) {
        self.0.gate.restore(memory, (self.0.clock)());
    }

    /// Follows [`Robot::memory`] from now on. With no quotas, only logins cause a change.
    pub fn watch_memory(&self, quotas: &[Quota]) -> MemoryWatch {
        MemoryWatch::new(self.0.gate.clone(), quotas)
    }
}

impl fmt::Debug for Robot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Robot").field("base_url", &self.0.base_url.as_str()).finish_non_exhaustive()
    }
}
