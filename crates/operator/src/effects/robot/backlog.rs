//! Lets one server of a Robot account retry at a time during an outage.
//!
//! A retry repeats all calls of a step, including those that succeeded before the failing one.
//! Forty hosts would use up the quotas of those calls in minutes. So while one server retries, the
//! others get an error without a request being sent.

use std::collections::HashMap;
use std::time::Duration;

use ironherd_core::effect::{Fault, Outcome};
use tokio::time::Instant;

/// The calls that are failing, by name.
#[derive(Default)]
pub(super) struct Backlog(HashMap<String, FailingCall>);

struct FailingCall {
    since: Instant,
    cause: String,
    waiting: HashMap<u32, Waiter>,
    /// The server that may retry, until it fails again.
    trying: Option<u32>,
    next_retry: Instant,
}

struct Waiter {
    tries: u32,
    asked_at: Instant,
}

impl Backlog {
    /// Fails if the server must wait. `pause` is the minimum time between two retries.
    pub(super) fn admit(&mut self, server: u32, pause: Duration) -> Result<(), Fault> {
        let now = Instant::now();
        self.0.retain(|_, failing| failing.drop_departed(now, pause));
        let mut failing_calls = self.0.values_mut().filter(|it| it.waiting.contains_key(&server));
        failing_calls.try_for_each(|failing| failing.admit(server, now, pause))
    }

    pub(super) fn note(&mut self, server: u32, call: String, outcome: &Outcome, pause: Duration) {
        let now = Instant::now();
        let Err(Fault::Unavailable(cause) | Fault::Unknown(cause) | Fault::ApiFailed(cause)) =
            outcome
        else {
            self.0.remove(&call);
            return;
        };
        let failing = self.0.entry(call).or_insert_with(|| FailingCall {
            since: now,
            cause: cause.clone(),
            waiting: HashMap::new(),
            trying: None,
            next_retry: now,
        });
        failing.waiting.entry(server).or_insert(Waiter { tries: 0, asked_at: now });
        if failing.trying.take_if(|it| *it == server).is_some() {
            // The pause grows to 42 seconds by default, so that even an endless outage does not use
            // up any quota.
            failing.next_retry = now + ((now - failing.since) / 8).clamp(pause, pause * 7 / 4);
        }
    }
}

impl FailingCall {
    /// Removes servers that have retried without failing, or have stopped calling. Returns whether
    /// any server is still waiting.
    fn drop_departed(&mut self, now: Instant, pause: Duration) -> bool {
        if let Some(server) = self.trying.take_if(|_| self.next_retry <= now) {
            self.waiting.remove(&server);
        }
        self.waiting.retain(|_, waiter| now < waiter.asked_at + pause * 2);
        !self.waiting.is_empty()
    }

    fn admit(&mut self, server: u32, now: Instant, pause: Duration) -> Result<(), Fault> {
        let fewest = self.waiting.values().map(|waiter| waiter.tries).min();
        let Some(waiter) = self.waiting.get_mut(&server) else { return Ok(()) };
        waiter.asked_at = now;
        if self.next_retry <= now && Some(waiter.tries) == fewest {
            waiter.tries += 1;
            (self.trying, self.next_retry) = (Some(server), now + pause);
        }
        match self.trying == Some(server) {
            true => Ok(()),
            false => Err(Fault::Unavailable(format!("calls are paused, because {}", self.cause))),
        }
    }
}
