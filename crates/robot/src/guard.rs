//! Decides which logins may be sent, so that Robot does not block the address. No I/O and no clock.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::credentials::{Account, Digest, Login, Salt};
use crate::time::{Events, after, whole_second};

/// One more failure than this blocks the address, for every account behind it.
const TOLERATED_FAILURES: usize = 2;

/// How long a block lasts. Hetzner does not say how long a failure counts; this is taken for both.
const WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// The first of three failures is evidence of a block until the window after the third has ended.
const KEEP_FAILURES: SignedDuration = SignedDuration::from_mins(20);

/// Rejected credentials can become right, when the password is set on Robot's side.
const PROBE_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// A rejection whose probe is overdue by this long belongs to credentials that nobody uses.
const KEEP_REJECTIONS: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Send,
    /// Ask again when a request in flight has ended.
    Wait,
    Rejected {
        probe_at: Timestamp,
    },
    HeldBack {
        until: Timestamp,
    },
}

/// What a request showed about its login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Accepted,
    Rejected,
    /// Refused in a way that may be a failed login.
    Suspect,
    /// Perhaps sent, and no reply came.
    Unanswered,
    /// Never sent, or answered with something that is no verdict on the login.
    Unchecked,
}

pub(crate) struct Guard {
    salt: Salt,
    record: Record,
    /// The login that last worked, for each account.
    proven: BTreeMap<Account, Login>,
    in_flight: Vec<Login>,
}

/// The part of the guard that outlives the process.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Certain and possible failed logins.
    failures: Events,
    rejections: Vec<Rejection>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rejection {
    salt: Salt,
    digest: Digest,
    probe_at: Timestamp,
}

impl Rejection {
    fn is_of(&self, login: Login) -> bool {
        login.salted(self.salt) == self.digest
    }
}

impl Guard {
    pub(crate) fn new(salt: Salt) -> Self {
        Self { salt, record: Record::default(), proven: BTreeMap::new(), in_flight: Vec::new() }
    }

    pub(crate) fn verdict(&self, login: Login, now: Timestamp) -> Verdict {
        let failures = &self.record.failures;
        let send_if = |room| if room { Verdict::Send } else { Verdict::Wait };

        let rejections = self.record.rejections.iter().filter(|rejection| rejection.is_of(login));
        if let Some(due) = rejections.map(|rejection| rejection.probe_at).max() {
            // A probe will most likely fail, so it must leave room for somebody's correction.
            let probe_at = failures.fewer_than_at(1, WINDOW, now).map_or(due, |at| at.max(due));
            if now < probe_at {
                return Verdict::Rejected { probe_at };
            }
            return send_if(self.in_flight.is_empty());
        }

        let no_room_until = failures
            .fewer_than_at(TOLERATED_FAILURES, WINDOW, now)
            .filter(|_| !self.is_proven(login));
        if let Some(until) = self.blocked_until(now).max(no_room_until) {
            return Verdict::HeldBack { until };
        }

        // Any password can be revoked, so every request in flight is a possible failure.
        let at_stake = failures.within(WINDOW, now).len() + self.in_flight.len();
        let has_room = at_stake < TOLERATED_FAILURES && !self.in_flight.contains(&login);
        send_if(has_room || self.in_flight.is_empty())
    }

    /// Notes a request that got [`Verdict::Send`].
    pub(crate) fn start(&mut self, login: Login) {
        self.in_flight.push(login);
    }

    pub(crate) fn finish(&mut self, login: Login, outcome: Outcome, now: Timestamp) {
        self.in_flight.retain(|&other| other != login);
        match outcome {
            Outcome::Accepted => {
                self.proven.insert(login.account, login);
                self.forget_rejections(login, now);
            }
            Outcome::Rejected => {
                self.count_failure(login, now);
                self.forget_rejections(login, now);
                self.record.rejections.push(Rejection {
                    salt: self.salt,
                    digest: login.salted(self.salt),
                    probe_at: next_probe(now),
                });
            }
            // Otherwise two timeouts would stop a working account for ten minutes.
            Outcome::Unanswered if self.is_proven(login) => {}
            Outcome::Unanswered | Outcome::Suspect => self.count_failure(login, now),
            Outcome::Unchecked => {}
        }
    }

    pub(crate) fn export(&self) -> Record {
        self.record.clone()
    }

    pub(crate) fn restore(&mut self, stored: &Record, now: Timestamp) {
        self.record.failures.merge(&stored.failures, now);
        for stored in &stored.rejections {
            let probe_at = stored.probe_at.min(next_probe(now));
            let rejections = &mut self.record.rejections;
            match rejections.iter_mut().find(|known| known.digest == stored.digest) {
                Some(known) => known.probe_at = known.probe_at.max(probe_at),
                None => rejections.push(Rejection { probe_at, ..stored.clone() }),
            }
        }
    }

    fn is_proven(&self, login: Login) -> bool {
        self.proven.get(&login.account) == Some(&login)
    }

    /// During a block even right credentials may be answered as if they were wrong.
    fn blocked_until(&self, now: Timestamp) -> Option<Timestamp> {
        let runs = self.record.failures.all().array_windows::<{ TOLERATED_FAILURES + 1 }>();
        runs.filter(|[first, .., last]| *last < after(*first, WINDOW))
            .map(|[.., last]| after(*last, WINDOW))
            .rfind(|&until| now < until)
    }

    fn count_failure(&mut self, login: Login, now: Timestamp) {
        self.record.failures.record(now, KEEP_FAILURES);
        self.proven.retain(|_, proven| *proven != login);
    }

    /// Forgets the rejections of `login`, and any that are out of use.
    fn forget_rejections(&mut self, login: Login, now: Timestamp) {
        self.record.rejections.retain(|rejection| {
            !rejection.is_of(login) && now < after(rejection.probe_at, KEEP_REJECTIONS)
        });
    }
}

fn next_probe(rejected_at: Timestamp) -> Timestamp {
    after(whole_second(rejected_at), PROBE_INTERVAL)
}

#[cfg(test)]
mod tests;
