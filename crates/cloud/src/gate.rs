//! Holds calls back while the rate limit is spent or the token counts as rejected.

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

use crate::Error;

const REST_AFTER_REJECTION: SignedDuration = SignedDuration::from_mins(5);

/// The limit refills call by call, and a rest lasts until this many are back. With just one, no
/// list of several pages would ever be finished.
const CALLS_AFTER_REST: i64 = 10;

/// What the default limit of 3600 calls an hour takes to give those back.
const DEFAULT_REST_SECONDS: i64 = 10;

#[derive(Debug, Default)]
pub(crate) struct Gate {
    rejected_until: Option<Timestamp>,
    spent_until: Option<Timestamp>,
}

/// The `RateLimit-*` headers of a reply.
#[derive(Clone, Copy)]
pub(crate) struct RateLimit {
    limit: i64,
    remaining: i64,
    /// The second at which the whole limit is back.
    reset: i64,
}

impl RateLimit {
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
        Some(Self {
            limit: number("ratelimit-limit").filter(|limit| *limit > 0)?,
            remaining: number("ratelimit-remaining")?,
            reset: number("ratelimit-reset")?,
        })
    }

    /// A tenth is left to others in the project, such as the cloud controller.
    pub(crate) fn is_spent(self) -> bool {
        self.remaining <= self.limit / 10
    }

    /// The limit is one for an hour, so anything else comes from a wrong clock.
    fn rest_seconds(self, now: Timestamp) -> i64 {
        let until_full = self.reset.saturating_sub(now.as_second()).clamp(0, 3600);
        (until_full * CALLS_AFTER_REST.min(self.limit) / self.limit).max(1)
    }
}

impl Gate {
    pub(crate) fn admit(&self, now: Timestamp) -> Result<(), Error> {
        let ahead = |time: Option<Timestamp>| time.filter(|time| now < *time);
        match (ahead(self.rejected_until), ahead(self.spent_until)) {
            (Some(retry_at), _) => Err(Error::Unauthorized { retry_at }),
            (None, Some(until)) => Err(Error::RateLimited { until }),
            (None, None) => Ok(()),
        }
    }

    pub(crate) fn reject(&mut self, now: Timestamp) -> Error {
        let retry_at = close(&mut self.rejected_until, now, REST_AFTER_REJECTION.as_secs());
        Error::Unauthorized { retry_at }
    }

    pub(crate) fn rest(&mut self, limit: Option<RateLimit>, now: Timestamp) -> Error {
        let seconds = limit.map_or(DEFAULT_REST_SECONDS, |limit| limit.rest_seconds(now));
        Error::RateLimited { until: close(&mut self.spent_until, now, seconds) }
    }
}

/// A wait that is under way keeps its end, so that all who wait are told one time.
fn close(until: &mut Option<Timestamp>, now: Timestamp, seconds: i64) -> Timestamp {
    let end = now.as_second() + i64::from(now.subsec_nanosecond() > 0) + seconds;
    let end = Timestamp::from_second(end).unwrap_or(Timestamp::MAX);
    *until.insert(until.filter(|until| now < *until).unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn rests_until_a_few_calls_are_back_and_not_until_all_are() {
        let spent = |limit, reset| Some(RateLimit { limit, remaining: 0, reset });
        for (limit, until) in [
            (spent(3600, 4600), 1010),
            (spent(360, 4600), 1100),
            (spent(2, 4600), 4600),
            (spent(3600, i64::MAX), 1010),
            (spent(3600, i64::MIN), 1001),
            (None, 1010),
        ] {
            let (mut gate, refusal) = (Gate::default(), Error::RateLimited { until: at(until) });
            assert_eq!(gate.rest(limit, at(1000)), refusal);
            assert_eq!(gate.admit(at(until - 1)), Err(refusal));
            assert_eq!(gate.admit(at(until)), Ok(()));
        }
    }

    #[test]
    fn a_rejected_token_is_tried_again_after_five_minutes() {
        let (mut gate, refusal) = (Gate::default(), Error::Unauthorized { retry_at: at(300) });
        assert_eq!(gate.reject(at(0)), refusal);
        assert_eq!(gate.reject(at(2)), refusal);
        assert_eq!(gate.admit(at(299)), Err(refusal));
        assert_eq!(gate.admit(at(300)), Ok(()));
        assert_eq!(gate.reject(at(300)), Error::Unauthorized { retry_at: at(600) });
    }
}
