//! Lets requests through the guard and the budget, in the order of their arrival.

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

/// What the process knows about one Robot endpoint.
pub(crate) struct Gate {
    state: Mutex<State>,
    /// Holds one request of each account at most, so that a busy account starves no other.
    queue: Queue<()>,
    /// Lets slow calls into the queue one by one, so that many of them delay others no more than one.
    slow_line: Arc<Queue<()>>,
    changes: watch::Sender<()>,
}

struct State {
    guard: Guard,
    budget: Budget,
    turns: BTreeMap<Account, Arc<Queue<()>>>,
}

/// Who asks to be let through, and at the cost of which quota.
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
            slow_line: Arc::default(),
            changes: watch::Sender::new(()),
        })
    }

    /// The process's gate for an endpoint. It outlives the handles, or a program that builds a
    /// handle for each call would forget every failure.
    pub(crate) fn shared(endpoint: &Url, window: SignedDuration) -> Arc<Self> {
        static GATES: Mutex<BTreeMap<String, Arc<Gate>>> = Mutex::new(BTreeMap::new());
        let origin = endpoint.origin().ascii_serialization();
        let gate = lock(&GATES).entry(origin).or_insert_with(|| Self::new(window)).clone();
        lock(&gate.state).guard.widen(window);
        gate
    }

    /// Waits for requests in flight, but never for time to pass: that is an error at once.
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
    pub(crate) async fn line_up(&self, login_check: Duration) -> Slow {
        Slow { login_check, _head_of_line: self.slow_line.clone().lock_owned().await }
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

/// Marks a request that lets others go on once its login must have been checked.
pub(crate) struct Slow {
    login_check: Duration,
    _head_of_line: OwnedMutexGuard<()>,
}

/// Leave for one request. Dropped without [`Pass::finish`], the request counts as unanswered.
pub(crate) struct Pass {
    gate: Arc<Gate>,
    clock: Clock,
    ticket: Ticket,
    started: Timestamp,
    outcome: Outcome,
    was_sent: bool,
    /// `None` once a slow call has stepped aside.
    turn: Option<OwnedMutexGuard<()>>,
}

impl Pass {
    /// Waits for the request's reply, and steps aside on the way if it is a slow one.
    pub(crate) async fn accompany<T>(
        &mut self,
        reply: impl Future<Output = T>,
        slow: Option<Slow>,
    ) -> T {
        let mut reply = pin!(reply);
        if let Some(slow) = slow {
            if let Ok(early) = tokio::time::timeout(slow.login_check, &mut reply).await {
                return early;
            }
            lock(&self.gate.state).guard.land(self.ticket.login);
            self.turn = None;
            self.gate.changes.send_replace(());
        }
        reply.await
    }

    pub(crate) fn finish(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }

    /// Ends a request that has never left, and so costs no quota.
    pub(crate) fn unsent(mut self) {
        self.was_sent = false;
        self.finish(Outcome::Unchecked);
    }

    /// Ends a request whose credentials Robot rejected.
    pub(crate) fn rejected(self) -> Error {
        let (gate, clock, login) = (self.gate.clone(), self.clock.clone(), self.ticket.login);
        self.finish(Outcome::Rejected);
        // Asking the guard gives this caller the very time that later callers get.
        let now = clock();
        gate.login_refusal(login, now).unwrap_or(Error::Unauthorized { probe_at: now })
    }

    /// Ends a request that Robot refused for its quota.
    pub(crate) fn rate_limited(self, window: Option<SignedDuration>, outcome: Outcome) -> Error {
        let now = (self.clock)();
        let quota = self.ticket.quota;
        let until = lock(&self.gate.state).meter(&self.ticket).rest(window, now);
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
            // A late success is old news: the password may have been revoked since.
            state.guard.judge(self.ticket.login, self.outcome, now);
        }
        match self.was_sent {
            true => state.meter(&self.ticket).finish(self.started, now),
            false => state.meter(&self.ticket).cancel(self.started),
        }
        self.gate.changes.send_replace(());
    }
}

/// No caller's code runs under these locks, so a panic elsewhere leaves the state sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
