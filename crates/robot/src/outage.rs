//! Backs off while Robot keeps failing, so that retries do not use up a quota. This module does no
//! I/O and reads no clock.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};

use crate::credentials::Account;
use crate::gate::Ticket;
use crate::quota::Quota;
use crate::time::after;
use crate::{Cause, Error};

/// This many consecutive failures cause no backoff.
const TOLERATED: u32 = 2;
/// Once this many URL paths fail with no success in between, all calls of the quota back off.
const WIDESPREAD: usize = 3;
/// The longest backoff is multiplied by this for a path that fails while others work.
const SINGLE_PATH_FACTOR: i32 = 12;
const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub(crate) struct Outages {
    longest_pause: SignedDuration,
    by_quota: BTreeMap<(Account, Quota), Failures>,
}

#[derive(Default)]
struct Failures {
    /// The failures since the latest success.
    all: Streak,
    /// The paths of those failures, up to [`WIDESPREAD`] of them.
    failing: BTreeSet<String>,
    by_path: BTreeMap<String, Streak>,
}

#[derive(Default)]
struct Streak {
    failures: u32,
    /// When the backoff ends, and the error that caused it.
    pause: Option<(Timestamp, String)>,
}

impl Outages {
    pub(crate) fn new(longest_pause: SignedDuration) -> Self {
        Self { longest_pause, by_quota: BTreeMap::new() }
    }

    /// Fails if the call must wait.
    pub(crate) fn admit(&self, ticket: &Ticket, path: &str, now: Timestamp) -> Result<(), Error> {
        let Some(failed) = self.by_quota.get(&key(ticket)) else { return Ok(()) };
        let all = (failed.failing.len() >= WIDESPREAD).then_some(&failed.all);
        let streaks = all.into_iter().chain(failed.by_path.get(path));
        match streaks.filter_map(|it| it.pause.as_ref()).find(|(until, _)| now < *until) {
            Some((_, cause)) => {
                Err(Error::Transport(Cause::new(format!("calls are paused, because {cause}"))))
            }
            None => Ok(()),
        }
    }

    /// Records a valid reply from Robot, even if it is a refusal.
    pub(crate) fn answered(&mut self, ticket: &Ticket, path: &str) {
        let Some(failed) = self.by_quota.get_mut(&key(ticket)) else { return };
        // When a general outage ends, end the backoff of every path.
        if failed.failing.len() >= WIDESPREAD {
            failed.by_path.values_mut().for_each(|streak| streak.pause = None);
        }
        (failed.all, failed.failing) = Default::default();
        failed.by_path.remove(path);
        if failed.by_path.is_empty() {
            self.by_quota.remove(&key(ticket));
        }
    }

    pub(crate) fn failed(&mut self, ticket: &Ticket, path: &str, cause: &str, now: Timestamp) {
        let failed = self.by_quota.entry(key(ticket)).or_default();
        failed.by_path.retain(|other, streak| {
            other == path
                || streak.pause.as_ref().is_some_and(|(until, _)| now < after(*until, HOUR))
        });
        let own = failed.by_path.entry(path.into()).or_default();
        let longest = match failed.all.failures < own.failures {
            true => self.longest_pause.saturating_mul(SINGLE_PATH_FACTOR),
            false => self.longest_pause,
        };
        let first = self.longest_pause / 16;
        own.extend(first, longest, ticket.limit, cause, now);
        failed.all.extend(first, self.longest_pause, ticket.limit, cause, now);
        if failed.failing.len() < WIDESPREAD {
            failed.failing.insert(path.into());
        }
    }
}

impl Streak {
    fn extend(
        &mut self,
        first: SignedDuration,
        longest: SignedDuration,
        limit: NonZeroU32,
        cause: &str,
        now: Timestamp,
    ) {
        self.failures = self.failures.saturating_add(1);
        let mut pause = match self.failures.checked_sub(TOLERATED + 1) {
            Some(doublings) => first.saturating_mul(2_i32.saturating_pow(doublings)).min(longest),
            None => SignedDuration::ZERO,
        };
        // Once failures have used a third of the quota, retry at a third of its hourly rate.
        if self.failures > limit.get() / 3 {
            pause = pause.max(HOUR * 3 / i32::try_from(limit.get()).unwrap_or(i32::MAX).max(3));
        }
        self.pause = Some((after(now, pause), cause.into()));
    }
}

fn key(ticket: &Ticket) -> (Account, Quota) {
    (ticket.login.account, ticket.quota)
}
