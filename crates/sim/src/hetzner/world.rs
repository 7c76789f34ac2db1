//! All simulated state, behind one lock and on one clock.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use super::account::Account;
use super::faults::{Faults, Moment};
use super::fleet::{Fleet, Server};
use super::gate::{Call, Logins, Quotas};
use super::projects::Cloud;

#[derive(Default)]
pub(super) struct World {
    /// The simulated time at which the lock was taken.
    pub(super) now: Timestamp,
    pub(super) accounts: BTreeMap<String, Account>,
    pub(super) servers: Fleet,
    pub(super) cloud: Cloud,
    pub(super) logins: Logins,
    pub(super) quotas: Quotas,
    pub(super) faults: Faults,
    pub(super) calls: Vec<Call>,
    /// The addresses whose reverse DNS record is listed without its name.
    pub(super) blank_ptrs: Vec<IpAddr>,
    last_id: u32,
    /// How far the clock has been advanced beyond real time.
    pub(super) skipped: Duration,
}

#[derive(Clone)]
pub(super) struct SharedWorld {
    world: Arc<Mutex<World>>,
    started: Instant,
    started_at: Timestamp,
    interceptor: Arc<OnceLock<Interceptor>>,
}

type Interceptor = Box<dyn Fn(Moment, &str) -> bool + Send + Sync>;

impl SharedWorld {
    pub(super) fn new() -> Self {
        let (world, interceptor) = Default::default();
        Self { world, started: Instant::now(), started_at: Timestamp::now(), interceptor }
    }

    pub(super) fn intercept(&self, interceptor: Interceptor) {
        assert!(self.interceptor.set(interceptor).is_ok(), "there is an interceptor already");
    }

    /// Runs `work` for a request, and asks the interceptor before and after. Returns `None` if the
    /// connection is to be cut.
    pub(super) fn pass<T>(&self, request: &str, work: impl FnOnce() -> T) -> Option<T> {
        let passes = |moment| self.interceptor.get().is_none_or(|cuts| !cuts(moment, request));
        passes(Moment::Before).then(work).filter(|_| passes(Moment::After))
    }

    /// Locks the state and advances it to the current time. There are no timers: everything that is
    /// due happens here, before the caller can read or change the state.
    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        // Ignore poisoning, so that one failed assertion does not cause a panic in every
        // connection.
        let mut guard = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        let world = &mut *guard;
        world.now = self.started_at + self.started.elapsed() + world.skipped;
        world.cloud.catch_up(world.now, &mut world.servers);
        for server in world.servers.values_mut() {
            let account = server.owner.as_ref().and_then(|user| world.accounts.get(user));
            server.catch_up(world.now, account.map_or(&[], |account| &account.keys));
        }
        world.end_contracts_and_changes();
        guard
    }
}

/// Converts to Berlin time, which Robot uses for its times and dates.
pub(super) fn in_berlin(time: Timestamp) -> Zoned {
    time.to_zoned(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("the rule is well-formed"))
}

impl World {
    pub(super) fn today(&self) -> Date {
        in_berlin(self.now).date()
    }

    /// A new, unique ID.
    pub(super) fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn end_contracts_and_changes(&mut self) {
        let (now, today) = (self.now, self.today());
        for server in self.servers.values_mut() {
            server.blocks.retain(|block| block.last_day.is_none_or(|day| today <= day));
            if server.contract.cancellation.take_if(|it| it.last_day < today).is_some() {
                server.remove();
            }
        }
        for (user, account) in &mut self.accounts {
            account.vswitches.retain(|_, vswitch| !vswitch.has_ended(now, today));
            for vswitch in account.vswitches.values_mut() {
                vswitch.catch_up(now, |number| self.servers[&number].owner.as_ref() == Some(user));
            }
        }
    }

    /// The server with this number. Panics if the test has not added it.
    #[track_caller]
    pub(super) fn server(&mut self, number: u32) -> &mut Server {
        match self.servers.get_mut(&number) {
            Some(server) => server,
            None => panic!("no simulated server has the number {number}"),
        }
    }

    /// The account of this user. Panics if the test has not added it.
    #[track_caller]
    pub(super) fn account(&mut self, user: &str) -> &mut Account {
        match self.accounts.get_mut(user) {
            Some(account) => account,
            None => panic!("no simulated account has the user {user}"),
        }
    }
}
