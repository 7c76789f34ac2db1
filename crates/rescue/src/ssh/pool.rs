//! Logins that are kept for a moment, so that following an install costs one and not hundreds.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ironherd_api::remote::Pinned;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::connection::Connection;

const IDLE: Duration = Duration::from_secs(10);
/// Each is a process and two open files.
const MAX_IDLE: usize = 128;

/// At most one idle login for each address.
#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<HashMap<SocketAddr, Idle>>>);

struct Idle {
    /// Another private key or another pin needs a login of its own.
    system: Pinned,
    connection: Connection,
    /// Dropping it stops the timer.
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
