//! A pool of idle SSH connections, so that polling an install takes one login instead of hundreds.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ironherd_api::remote::Pinned;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::connection::Connection;

const IDLE: Duration = Duration::from_secs(10);
/// The most idle connections. Each costs a process and two open files.
const MAX_IDLE: usize = 128;

/// Holds at most one idle connection for each address.
#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<HashMap<SocketAddr, Idle>>>);

struct Idle {
    /// The connection is reused only for the same private key and pinned host key.
    system: Pinned,
    connection: Connection,
    /// The timer that closes the idle connection. Dropping it cancels the timer.
    _expiry: JoinSet<()>,
}

impl Pool {
    pub(super) fn take(&self, system: &Pinned) -> Option<Connection> {
        let idle = self.lock().remove(&system.login.address)?;
        (idle.system == *system).then_some(idle.connection)
    }

    pub(super) fn keep(&self, system: Pinned, connection: Connection) {
        let (address, pool) = (system.login.address, Arc::downgrade(&self.0));
        let mut expiry = JoinSet::new();
        expiry.spawn(async move {
            sleep(IDLE).await;
            pool.upgrade().and_then(|pool| Self(pool).lock().remove(&address));
        });
        let mut idle = self.lock();
        if idle.len() < MAX_IDLE {
            idle.insert(address, Idle { system, connection, _expiry: expiry });
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SocketAddr, Idle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
