//! Holds calls back while Robot keeps failing, so that retries do not spend a quota. No I/O and no
//! clock.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};

use crate::credentials::Account;
use crate::gate::Ticket;
use crate::quota::Quota;
use crate::time::after;
use crate::{Cause, Error};

/// So many failures in a row pass as a hiccup.
const TOLERATED: u32 = 2;
/// Once so many paths fail with no success in between, it is no trouble of a single server.
const WIDESPREAD: usize = 3;
/// A path that fails while others work may pause so many times as long.
const PATIENCE_WITH_ONE: i32 = 12;
const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub(crate) struct Outages {
    longest_pause: SignedDuration,
    by_quota: BTreeMap<(Account, Quota), Trouble>,
}

#[derive(Default)]
struct Trouble {
    /// The failures since the latest success.
    all: Streak,
    /// A few of their paths.
    failing: BTreeSet<String>,
    by_path: BTreeMap<String, Streak>,
}

#[derive(Default)]
struct Streak {
    failures: u32,
    /// Until when no call is made, and the error that has caused that.
    pause: Option<(Timestamp, String)>,
}

impl Outages {
    pub(crate) fn new(longest_pause: SignedDuration) -> Self {
        Self { longest_pause, by_quota: BTreeMap::new() }
    }

    /// Fails if the call must wait.
    pub(crate) fn admit(&self, ticket: &Ticket, path: &str, now: Timestamp) -> Result<(), Error> {
        let Some(trouble) = self.by_quota.get(&key(ticket)) else { return Ok(()) };
        let all = (trouble.failing.len() >= WIDESPREAD).then_some(&trouble.all);
        let streaks = all.into_iter().chain(trouble.by_path.get(path));
        match streaks.filter_map(|it| it.pause.as_ref()).find(|(until, _)| now < *until) {
            Some((_, cause)) => {
                Err(Error::Transport(Cause::new(format!("calls are paused, because {cause}"))))
            }
            None => Ok(()),
        }
    }

    /// Notes a proper answer of Robot's, which may be a refusal.
    pub(crate) fn answered(&mut self, ticket: &Ticket, path: &str) {
        let Some(trouble) = self.by_quota.get_mut(&key(ticket)) else { return };
        // The end of an outage is the end of each path's pause.
        if trouble.failing.len() >= WIDESPREAD {
            trouble.by_path.values_mut().for_each(|streak| streak.pause = None);
        }
        (trouble.all, trouble.failing) = Default::default();
        trouble.by_path.remove(path);
        if trouble.by_path.is_empty() {
            self.by_quota.remove(&key(ticket));
        }
    }

    pub(crate) fn failed(&mut self, ticket: &Ticket, path: &str, cause: &str, now: Timestamp) {
        let trouble = self.by_quota.entry(key(ticket)).or_default();
        trouble.by_path.retain(|other, streak| {
            other == path
                || streak.pause.as_ref().is_some_and(|(until, _)| now < after(*until, HOUR))
        });
        let own = trouble.by_path.entry(path.into()).or_default();
        let longest = match trouble.all.failures < own.failures {
            true => self.longest_pause.saturating_mul(PATIENCE_WITH_ONE),
            false => self.longest_pause,
        };
        let first = self.longest_pause / 16;
        own.extend(first, longest, ticket.limit, cause, now);
        trouble.all.extend(first, self.longest_pause, ticket.limit, cause, now);
        if trouble.failing.len() < WIDESPREAD {
            trouble.failing.insert(path.into());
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
        // After a third of the quota, the tries slow down to another third an hour.
        if self.failures > limit.get() / 3 {
            pause = pause.max(HOUR * 3 / i32::try_from(limit.get()).unwrap_or(i32::MAX).max(3));
        }
        self.pause = Some((after(now, pause), cause.into()));
    }
}

fn key(ticket: &Ticket) -> (Account, Quota) {
    (ticket.login.account, ticket.quota)
}
