//! The `Robot` handle, which creates a client for each account.

use std::{fmt, sync::Arc};

use crate::{Client, Credentials, Memory, MemoryWatch, endpoint::Endpoint, quota::Quota};

/// A handle to one Robot endpoint, for any number of accounts. Cheap to clone.
///
/// All handles in a process for the same scheme, host and port share the login guard and the
/// request budget, even if they were built separately or at different times.
#[derive(Clone)]
pub struct Robot(pub(crate) Arc<Endpoint>);

impl Robot {
    /// Creates a client for one account, without sending a request. Clients with the same user name
    /// share one request budget, whatever their passwords.
    pub fn client(&self, credentials: Credentials) -> Client {
        Client { endpoint: self.0.clone(), credentials: Arc::new(credentials) }
    }

    /// Returns the login guard's state, and every account's recent calls against `quotas`.
    ///
    /// A request in flight whose credentials have not yet worked is included as a failed login
    /// until Robot accepts it. The failure is thus not lost if the process is killed during the
    /// request.
    pub fn memory(&self, quotas: &[Quota]) -> Memory {
        self.0.gate.export(quotas)
    }

    /// Merges a stored [`Memory`] into this process's state. Doing so twice counts nothing twice.
    pub fn restore(&self, memory: &Memory) {
        self.0.gate.restore(memory, (self.0.clock)());
    }

    /// Watches [`Robot::memory`] for changes. If `quotas` is empty, only logins cause a change.
    pub fn watch_memory(&self, quotas: &[Quota]) -> MemoryWatch {
        MemoryWatch::new(self.0.gate.clone(), quotas)
    }
}

impl fmt::Debug for Robot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Robot").field("base_url", &self.0.base_url.as_str()).finish_non_exhaustive()
    }
}
