//! All simulated state, behind one lock and on one clock.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::account::Account;
use super::fleet::Server;
use super::robot::{Call, Faults, Logins, Quotas};

#[derive(Default)]
pub(super) struct World {
    /// The simulated time at which the lock was taken.
    pub(super) now: Timestamp,
    pub(super) accounts: BTreeMap<String, Account>,
    pub(super) servers: BTreeMap<u32, Server>,
    pub(super) logins: Logins,
    pub(super) quotas: Quotas,
    pub(super) faults: Faults,
    pub(super) calls: Vec<Call>,
    /// How far the clock has been advanced beyond real time.
    pub(super) skipped: Duration,
}

#[derive(Clone)]
pub(super) struct SharedWorld {
    world: Arc<Mutex<World>>,
    started: Instant,
    started_at: Timestamp,
}

impl SharedWorld {
    pub(super) fn new() -> Self {
        Self { world: Arc::default(), started: Instant::now(), started_at: Timestamp::now() }
    }

    /// The world as it is now. There are no timers: whatever has fallen due happens here, before
    /// anyone can look or interfere.
    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        // One failed assertion should not turn into a panic in every connection.
        let mut guard = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        let world = &mut *guard;
        world.now = self.started_at + self.started.elapsed() + world.skipped;
        for server in world.servers.values_mut() {
            let account = server.owner.as_ref().and_then(|user| world.accounts.get(user));
            server.catch_up(world.now, account.map_or(&[], |account| &account.keys));
        }
        guard
    }
}

impl World {
    /// A server that the test itself has added.
    #[track_caller]
    pub(super) fn server(&mut self, number: u32) -> &mut Server {
        match self.servers.get_mut(&number) {
            Some(server) => server,
            None => panic!("no simulated server has the number {number}"),
        }
    }

    /// An account that the test itself has added.
    #[track_caller]
    pub(super) fn account(&mut self, user: &str) -> &mut Account {
        match self.accounts.get_mut(user) {
            Some(account) => account,
            None => panic!("no simulated account has the user {user}"),
        }
    }
}
