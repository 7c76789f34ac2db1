//! The servers of one account whose work an outage has stopped.
//!
//! A host repeats all calls of a step, also the sound ones before that which fails. Forty hosts would
//! spend those calls' quotas in minutes. So one of them tries at a time, and the rest wait for free.

use std::collections::HashMap;
use std::time::Duration;

use ironherd_core::effect::{Fault, Outcome};
use tokio::time::Instant;

/// The troubles by the name of the call that fails.
#[derive(Default)]
pub(super) struct Backlog(HashMap<String, Trouble>);

struct Trouble {
    since: Instant,
    cause: String,
    waiting: HashMap<u32, Waiter>,
    /// The server whose turn it is, if it has not failed again yet.
    trying: Option<u32>,
    next_turn: Instant,
}

struct Waiter {
    tries: u32,
    asked_at: Instant,
}

impl Backlog {
    /// Fails if the server must wait. `pause` is the least time between two tries.
    pub(super) fn admit(&mut self, server: u32, pause: Duration) -> Result<(), Fault> {
        let now = Instant::now();
        self.0.retain(|_, trouble| trouble.drop_departed(now, pause));
        let mut troubles = self.0.values_mut().filter(|it| it.waiting.contains_key(&server));
        troubles.try_for_each(|trouble| trouble.admit(server, now, pause))
    }

    pub(super) fn note(&mut self, server: u32, call: String, outcome: &Outcome, pause: Duration) {
        let now = Instant::now();
        let Err(Fault::Unavailable(cause) | Fault::Unknown(cause) | Fault::ApiFailed(cause)) =
            outcome
        else {
            self.0.remove(&call);
            return;
        };
        let trouble = self.0.entry(call).or_insert_with(|| Trouble {
            since: now,
            cause: cause.clone(),
            waiting: HashMap::new(),
            trying: None,
            next_turn: now,
        });
        trouble.waiting.entry(server).or_insert(Waiter { tries: 0, asked_at: now });
        if trouble.trying.take_if(|it| *it == server).is_some() {
            // Up to 42 seconds by default, which leaves every quota a part in an endless outage.
            trouble.next_turn = now + ((now - trouble.since) / 8).clamp(pause, pause * 7 / 4);
        }
    }
}

impl Trouble {
    /// Forgets those that have had their turn without failing, or have stopped asking. False if
    /// that leaves none.
    fn drop_departed(&mut self, now: Instant, pause: Duration) -> bool {
        if let Some(server) = self.trying.take_if(|_| self.next_turn <= now) {
            self.waiting.remove(&server);
        }
        self.waiting.retain(|_, waiter| now < waiter.asked_at + pause * 2);
        !self.waiting.is_empty()
    }

    fn admit(&mut self, server: u32, now: Instant, pause: Duration) -> Result<(), Fault> {
        let fewest = self.waiting.values().map(|waiter| waiter.tries).min();
        let Some(waiter) = self.waiting.get_mut(&server) else { return Ok(()) };
        waiter.asked_at = now;
        if self.next_turn <= now && Some(waiter.tries) == fewest {
            waiter.tries += 1;
            (self.trying, self.next_turn) = (Some(server), now + pause);
        }
        match self.trying == Some(server) {
            true => Ok(()),
            false => Err(Fault::Unavailable(format!("calls are paused, because {}", self.cause))),
        }
    }
}
