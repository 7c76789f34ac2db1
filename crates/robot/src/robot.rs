//! The handle that hands out clients.

use std::{fmt, sync::Arc};

use crate::{Client, Credentials, Memory, MemoryWatch, endpoint::Endpoint, quota::Quota};

/// The way to one Robot endpoint, for any number of accounts. Cheap to clone.
///
/// All handles of a process for the same scheme, host and port share the login guard and the
/// count of calls, even when they were built apart or one after the other.
#[derive(Clone)]
pub struct Robot(pub(crate) Arc<Endpoint>);

impl Robot {
    /// A client for one account, which costs no request. Clients with the same user name share
    /// one budget, whatever their passwords.
    pub fn client(&self, credentials: Credentials) -> Client {
        Client { endpoint: self.0.clone(), credentials: Arc::new(credentials) }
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
