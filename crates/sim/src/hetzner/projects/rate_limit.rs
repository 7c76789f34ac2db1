//! A project's rate limit, which refills evenly over an hour.

use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};

const LIMIT: u16 = 3600;
const REFILL: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub(crate) struct RateLimit {
    full_at: Timestamp,
    /// Overrides the headers of every reply: the remaining calls, and the time until a full refill.
    pub(crate) pinned: Option<(u16, Duration)>,
}

impl RateLimit {
    pub(crate) fn take(&mut self, now: Timestamp) -> bool {
        let has_room = self.remaining(now) > 0;
        self.spend(has_room.into(), now);
        has_room
    }

    pub(crate) fn spend(&mut self, calls: u16, now: Timestamp) {
        let empty = now + REFILL * i32::from(LIMIT);
        self.full_at = (self.full_at.max(now) + REFILL * i32::from(calls)).min(empty);
    }

    pub(crate) fn headers(&self, now: Timestamp) -> [(HeaderName, HeaderValue); 3] {
        let (remaining, full_at) = match self.pinned {
            Some((remaining, until_full)) => (remaining.into(), now + until_full),
            None => (self.remaining(now), self.full_at.max(now)),
        };
        [
            ("ratelimit-limit", LIMIT.into()),
            ("ratelimit-remaining", remaining),
            ("ratelimit-reset", full_at.as_second()),
        ]
        .map(|(name, value)| (HeaderName::from_static(name), value.into()))
    }

    fn remaining(&self, now: Timestamp) -> i64 {
        let spent = self.full_at.max(now).duration_since(now).div_duration_f64(REFILL);
        i64::from(LIMIT) - spent.ceil() as i64
    }
}
