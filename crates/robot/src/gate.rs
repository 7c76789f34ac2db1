//! Admits requests in order of arrival, subject to the login guard and the request budget.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::Url;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard, watch};

use crate::budget::{Budget, Meter};
use crate::credentials::{Account, Login, Salt};
use crate::guard::{Guard, Outcome, Verdict};
use crate::quota::{Quota, Usage};
use crate::{Error, Memory};

pub(crate) type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The login guard, request budget and request queue for one Robot endpoint.
pub(crate) struct Gate {
    state: Mutex<State>,
    /// The queue shared by all accounts. It holds at most one request per account, so that a busy
    /// account cannot starve the others.
    queue: Queue<()>,
    /// Admits slow calls (failover switches) to `queue` one at a time, so that many of them delay
    /// other requests no more than a single one does.
    slow_queue: Arc<Queue<()>>,
    changes: watch::Sender<()>,
}

struct State {
    guard: Guard,
    budget: Budget,
    turns: BTreeMap<Account, Arc<Queue<()>>>,
}

/// The credentials that a request uses, and the quota that it counts against.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) login: Login,
    pub(crate) quota: Quota,
    pub(crate) limit: NonZeroU32,
}

impl Gate {
    pub(crate) fn new(window: SignedDuration) -> Arc<Self> {
        let guard = Guard::new(Salt(rand::random()), window);
        let state = State { guard, budget: Budget::default(), turns: BTreeMap::new() };
        Arc::new(Self {
            state: Mutex::new(state),
            queue: Queue::new(()),
            slow_queue: Arc::default(),
            changes: watch::Sender::new(()),
        })
    }

    /// Returns the process-wide gate for an endpoint. The gate outlives the `Robot` handles, so
    /// that a program that builds a handle for each call still remembers failed logins.
    pub(crate) fn shared(endpoint: &Url, window: SignedDuration) -> Arc<Self> {
        static GATES: Mutex<BTreeMap<String, Arc<Gate>>> = Mutex::new(BTreeMap::new());
        let origin = endpoint.origin().ascii_serialization();
        let gate = lock(&GATES).entry(origin).or_insert_with(|| Self::new(window)).clone();
        lock(&gate.state).guard.widen(window);
        gate
    }

    /// Waits until the request may be sent. Waits only for other requests: if the login guard or
    /// the quota requires a delay, this fails at once.
    pub(crate) async fn enter(
        self: &Arc<Self>,
        ticket: Ticket,
        clock: &Clock,
    ) -> Result<Pass, Error> {
        let turn = {
            let now = clock();
            let mut state = lock(&self.state);
            state.may_send(&ticket, now)?;
            state.turns.entry(ticket.login.account).or_default().clone()
        };
        let turn = turn.lock_owned().await;
        let _head_of_queue = self.queue.lock().await;
        loop {
            let mut changes = self.subscribe();
            let started = clock();
            if self.try_start(&ticket, started)? {
                return Ok(Pass {
                    gate: self.clone(),
                    clock: clock.clone(),
                    ticket,
                    started,
                    outcome: Outcome::Unanswered,
                    was_sent: true,
                    turn: Some(turn),
                });
            }
            // The sender lives in `self`, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }

    /// Waits until a slow call may [`enter`](Self::enter).
    pub(crate) async fn queue_slow_call(&self, login_check: Duration) -> Slow {
        Slow { login_check, _head_of_line: self.slow_queue.clone().lock_owned().await }
    }

    pub(crate) fn is_proven(&self, login: Login) -> bool {
        lock(&self.state).guard.is_proven(login)
    }

    fn try_start(&self, ticket: &Ticket, now: Timestamp) -> Result<bool, Error> {
        let mut state = lock(&self.state);
        let may_send = state.may_send(ticket, now)?;
        if may_send {
            state.guard.start(ticket.login, now);
            state.meter(ticket).start(now);
            self.changes.send_replace(());
        }
        Ok(may_send)
    }

    pub(crate) fn usage(&self, ticket: &Ticket, now: Timestamp) -> Usage {
        lock(&self.state).meter(ticket).usage(ticket.limit, now)
    }

    pub(crate) fn login_refusal(&self, login: Login, now: Timestamp) -> Option<Error> {
        lock(&self.state).may_log_in(login, now).err()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub(crate) fn export(&self, quotas: &[Quota]) -> Memory {
        let state = lock(&self.state);
        Memory { logins: state.guard.export(), meters: state.budget.export(quotas) }
    }

    pub(crate) fn restore(&self, memory: &Memory, now: Timestamp) {
        let mut state = lock(&self.state);
        state.guard.restore(&memory.logins, now);
        state.budget.restore(&memory.meters, now);
        self.changes.send_replace(());
    }
}

impl State {
    fn meter(&mut self, ticket: &Ticket) -> &mut Meter {
        self.budget.meter(ticket.login.account, ticket.quota)
    }

    fn may_log_in(&self, login: Login, now: Timestamp) -> Result<bool, Error> {
        match self.guard.verdict(login, now) {
            Verdict::Send => Ok(true),
            Verdict::Wait => Ok(false),
            Verdict::Rejected { probe_at } => Err(Error::Unauthorized { probe_at }),
            Verdict::HeldBack { until } => Err(Error::LoginHeldBack { until }),
        }
    }

    fn may_send(&mut self, ticket: &Ticket, now: Timestamp) -> Result<bool, Error> {
        let may_log_in = self.may_log_in(ticket.login, now)?;
        match self.meter(ticket).next_slot(ticket.limit, now) {
            Some(until) => Err(Error::RateLimited { quota: ticket.quota, until }),
            None => Ok(may_log_in),
        }
    }
}

/// Marks a slow request, which stops blocking other requests after `login_check`. Robot has checked
/// its login by then.
pub(crate) struct Slow {
    login_check: Duration,
    _head_of_line: OwnedMutexGuard<()>,
}

/// Permission to send one request. Dropping it without calling [`Pass::finish`] records the request
/// as unanswered.
pub(crate) struct Pass {
    gate: Arc<Gate>,
    clock: Clock,
    ticket: Ticket,
    started: Timestamp,
    outcome: Outcome,
    was_sent: bool,
    /// The account's request lock. `None` once a slow request has stopped blocking others.
    turn: Option<OwnedMutexGuard<()>>,
}

impl Pass {
    /// Waits for the response. A slow request stops blocking others after its `login_check` time.
    pub(crate) async fn await_response<T>(
        &mut self,
        reply: impl Future<Output = T>,
        slow: Option<Slow>,
    ) -> T {
        let mut reply = pin!(reply);
        if let Some(slow) = slow {
            if let Ok(early) = tokio::time::timeout(slow.login_check, &mut reply).await {
                return early;
            }
            lock(&self.gate.state).guard.remove_in_flight(self.ticket.login);
            self.turn = None;
            self.gate.changes.send_replace(());
        }
        reply.await
    }

    pub(crate) fn finish(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }

    /// Ends a request that was never sent, and so uses no quota.
    pub(crate) fn unsent(mut self) {
        self.was_sent = false;
        self.finish(Outcome::Unchecked);
    }

    /// Ends a request whose credentials Robot rejected.
    pub(crate) fn rejected(self) -> Error {
        let (gate, clock, login) = (self.gate.clone(), self.clock.clone(), self.ticket.login);
        self.finish(Outcome::Rejected);
        // Take the retry time from the guard, so that all callers get the same time.
        let now = clock();
        gate.login_refusal(login, now).unwrap_or(Error::Unauthorized { probe_at: now })
    }

    /// Ends a request that Robot rate-limited, and pauses its quota.
    pub(crate) fn rate_limited(self, window: Option<SignedDuration>, outcome: Outcome) -> Error {
        let now = (self.clock)();
        let quota = self.ticket.quota;
        let until = lock(&self.gate.state).meter(&self.ticket).pause(window, now);
        self.finish(outcome);
        Error::RateLimited { quota, until }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let now = (self.clock)();
        let mut state = lock(&self.gate.state);
        if self.turn.is_some() {
            state.guard.finish(self.ticket.login, self.outcome, now);
        } else if matches!(self.outcome, Outcome::Rejected | Outcome::Suspect) {
            // Record only a slow request's failure. Its success is stale: the password may have
            // been revoked since.
            state.guard.record_outcome(self.ticket.login, self.outcome, now);
        }
        match self.was_sent {
            true => state.meter(&self.ticket).finish(self.started, now),
            false => state.meter(&self.ticket).cancel(self.started),
        }
        self.gate.changes.send_replace(());
    }
}

/// Locks `mutex` and ignores poisoning. No caller code runs under these locks, so a panic elsewhere
/// leaves the state consistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
