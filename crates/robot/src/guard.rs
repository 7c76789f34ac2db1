//! The login guard: decides which credentials may be sent, so that failed logins do not make Robot
//! block the source address. No I/O and no clock.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::credentials::{Account, Digest, Login, Salt, Tag};
use crate::time::{Events, after, whole_second};

/// The most failed logins that Robot allows. One more blocks the source address for every account.
const TOLERATED_FAILURES: usize = 2;

/// How long a block lasts.
const BLOCK: SignedDuration = SignedDuration::from_mins(10);

/// The delay before the first probe, which is a retry of rejected credentials. They can become
/// valid when the password is changed in Robot.
const FIRST_PROBE_DELAY: SignedDuration = SignedDuration::from_hours(1);

/// How many windows all probes pause after a failed probe. Each failed probe uses up one of the
/// tolerated failures for a whole window.
const WINDOWS_BETWEEN_PROBES: i32 = 6;

const MAX_PROBE_DELAY: SignedDuration = SignedDuration::from_hours(24);

/// How long a rejection is kept after its probe was due. By then the credentials are out of use.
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
    /// Refused with a response that Robot may count as a failed login.
    Suspect,
    /// The request may have been sent, and no response came.
    Unanswered,
    /// Never sent, or the response does not show whether the login was accepted.
    Unchecked,
}

pub(crate) struct Guard {
    salt: Salt,
    /// How long Robot is assumed to count a failed login.
    window: SignedDuration,
    record: Record,
    /// The requests in flight, with their start times.
    in_flight: Vec<(Login, Timestamp)>,
}

/// The part of the guard's state that is stored across restarts.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Certain and possible failed logins.
    failures: Events,
    rejections: Vec<Rejection>,
    #[serde(default)]
    no_probe_until: Option<Timestamp>,
    /// The login that last worked, for each account.
    #[serde(default)]
    proofs: Vec<Proof>,
}

impl Record {
    pub(crate) fn is_proven(&self, login: Login) -> bool {
        self.proofs.iter().any(|proof| proof.is_of(login))
    }

    pub(crate) fn is_rejected(&self, login: Login) -> bool {
        self.rejections.iter().any(|rejection| rejection.is_of(login))
    }

    pub(crate) fn last_failure(&self) -> Option<Timestamp> {
        self.failures.all().last().copied()
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Proof {
    account: Account,
    salt: Salt,
    tag: Tag,
}

impl Proof {
    fn is_of(&self, login: Login) -> bool {
        self.account == login.account && login.tag(self.salt) == self.tag
    }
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
    pub(crate) fn new(salt: Salt, window: SignedDuration) -> Self {
        Self { salt, window, record: Record::default(), in_flight: Vec::new() }
    }

    /// Extends the window to at least `window`. The longest requested window is the safest.
    pub(crate) fn widen(&mut self, window: SignedDuration) {
        self.window = self.window.max(window);
    }

    pub(crate) fn verdict(&self, login: Login, now: Timestamp) -> Verdict {
        let failures = &self.record.failures;
        let send_if = |room| if room { Verdict::Send } else { Verdict::Wait };

        let rejections = self.record.rejections.iter().filter(|rejection| rejection.is_of(login));
        if let Some(due) = rejections.map(|rejection| rejection.probe_at).max() {
            // A probe will most likely fail, so it waits until the window has no failures. That
            // leaves one tolerated failure for a corrected password.
            let room_at =
                failures.fewer_than_at(1, self.window, now).max(self.record.no_probe_until);
            let probe_at = room_at.map_or(due, |at| at.max(due));
            if now < probe_at {
                return Verdict::Rejected { probe_at };
            }
            return send_if(self.in_flight.is_empty());
        }

        let no_room_until = failures
            .fewer_than_at(TOLERATED_FAILURES, self.window, now)
            .filter(|_| !self.is_proven(login));
        if let Some(until) = self.blocked_until(now).max(no_room_until) {
            return Verdict::HeldBack { until };
        }

        // Any password can be revoked, so every request in flight is a possible failure.
        let at_stake = failures.within(self.window, now).len() + self.in_flight.len();
        let is_in_flight = self.in_flight.iter().any(|&(other, _)| other == login);
        let has_room = at_stake < TOLERATED_FAILURES && !is_in_flight;
        send_if(has_room || self.in_flight.is_empty())
    }

    /// Notes a request that got [`Verdict::Send`].
    pub(crate) fn start(&mut self, login: Login, now: Timestamp) {
        self.in_flight.push((login, now));
    }

    pub(crate) fn finish(&mut self, login: Login, outcome: Outcome, now: Timestamp) {
        self.remove_in_flight(login);
        self.record_outcome(login, outcome, now);
    }

    /// Removes the login's request from the requests in flight.
    pub(crate) fn remove_in_flight(&mut self, login: Login) {
        self.in_flight.retain(|&(other, _)| other != login);
    }

    /// Updates the record with the outcome of a request.
    pub(crate) fn record_outcome(&mut self, login: Login, outcome: Outcome, now: Timestamp) {
        match outcome {
            Outcome::Accepted => {
                if !self.is_proven(login) {
                    let (account, salt) = (login.account, self.salt);
                    self.record.proofs.retain(|proof| proof.account != account);
                    self.record.proofs.push(Proof { account, salt, tag: login.tag(salt) });
                }
                self.forget_rejections(login, now);
            }
            Outcome::Rejected if !self.is_rejected(login) => {
                self.count_failure(login, now);
                self.forget_rejections(login, now);
                self.record.rejections.push(Rejection {
                    salt: self.salt,
                    digest: login.salted(self.salt),
                    probe_at: after(whole_second(now), FIRST_PROBE_DELAY),
                });
            }
            // Not a failure for credentials that are known to work. Otherwise two timeouts would
            // block a working account for a whole window.
            Outcome::Unanswered if self.is_proven(login) => {}
            Outcome::Rejected | Outcome::Unanswered | Outcome::Suspect => {
                self.count_failure(login, now);
            }
            Outcome::Unchecked => {}
        }
    }

    /// Returns the record to store. Requests in flight count as unanswered, as they would if the
    /// process ended here.
    pub(crate) fn export(&self) -> Record {
        let mut record = self.record.clone();
        for started in self.unproven_flights() {
            record.failures.record(started, self.failure_lifetime());
        }
        record
    }

    fn unproven_flights(&self) -> impl Iterator<Item = Timestamp> {
        self.in_flight.iter().filter(|(login, _)| !self.is_proven(*login)).map(|&(_, at)| at)
    }

    pub(crate) fn restore(&mut self, stored: &Record, now: Timestamp) {
        // Skip the stored failures for this process's requests in flight, which already count.
        let mut failures = stored.failures.clone();
        self.unproven_flights().for_each(|started| failures.remove(started));
        self.record.failures.merge(&failures, now);

        for stored in &stored.proofs {
            if !self.record.proofs.iter().any(|known| known.account == stored.account) {
                self.record.proofs.push(stored.clone());
            }
        }

        let latest = after(whole_second(now), MAX_PROBE_DELAY);
        let pause = stored.no_probe_until.map(|until| until.min(latest));
        self.record.no_probe_until = self.record.no_probe_until.max(pause);
        for stored in &stored.rejections {
            let probe_at = stored.probe_at.min(latest);
            let rejections = &mut self.record.rejections;
            match rejections.iter_mut().find(|known| known.digest == stored.digest) {
                Some(known) => known.probe_at = known.probe_at.max(probe_at),
                None => rejections.push(Rejection { probe_at, ..stored.clone() }),
            }
        }
    }

    pub(crate) fn is_proven(&self, login: Login) -> bool {
        self.record.is_proven(login)
    }

    /// When Robot's block of the address ends, if the recorded failures have caused one. During a
    /// block, Robot may reject even valid credentials.
    fn blocked_until(&self, now: Timestamp) -> Option<Timestamp> {
        let runs = self.record.failures.all().array_windows::<{ TOLERATED_FAILURES + 1 }>();
        runs.filter(|[first, .., last]| *last < after(*first, self.window))
            .map(|[.., last]| after(*last, BLOCK))
            .rfind(|&until| now < until)
    }

    fn count_failure(&mut self, login: Login, now: Timestamp) {
        self.record.failures.record(now, self.failure_lifetime());
        self.record.proofs.retain(|proof| !proof.is_of(login));
        if self.is_rejected(login) {
            self.postpone_probes(login, now);
        }
    }

    /// How long a failure is kept: the first of three failures is needed until the block ends.
    fn failure_lifetime(&self) -> SignedDuration {
        self.window.saturating_add(BLOCK)
    }

    /// Pauses all probes after a failed probe, and schedules the failed login's next probe last.
    fn postpone_probes(&mut self, failed: Login, now: Timestamp) {
        let pause = self.window.saturating_mul(WINDOWS_BETWEEN_PROBES).max(FIRST_PROBE_DELAY);
        let line = i32::try_from(self.record.rejections.len()).unwrap_or(i32::MAX);
        let at = |wait: SignedDuration| after(whole_second(now), wait.min(MAX_PROBE_DELAY));
        self.record.no_probe_until = Some(at(pause));
        for rejection in self.record.rejections.iter_mut().filter(|it| it.is_of(failed)) {
            rejection.probe_at = at(pause.saturating_mul(line));
        }
    }

    fn is_rejected(&self, login: Login) -> bool {
        self.record.is_rejected(login)
    }

    /// Removes the rejections of `login`, and expired rejections of any other login.
    fn forget_rejections(&mut self, login: Login, now: Timestamp) {
        self.record.rejections.retain(|rejection| {
            !rejection.is_of(login) && now < after(rejection.probe_at, KEEP_REJECTIONS)
        });
    }
}

#[cfg(test)]
mod tests;
