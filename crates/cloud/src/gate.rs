//! Delays or refuses a project's calls while its token is rejected, its rate limit is low or used
//! up, or the API is down.

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

use crate::Error;

const REST_AFTER_REJECTION: SignedDuration = SignedDuration::from_mins(5);
/// The pause after a 401 without the API's error body, which may come from a proxy.
const REST_AFTER_DOUBTFUL_REJECTION: SignedDuration = SignedDuration::from_secs(30);

/// The rate limit refills gradually. Once it is used up, calls pause until this many are available.
const CALLS_AFTER_REST: i64 = 10;

/// The pause if a reply has no rate limit headers: the refill time at the default 3600 calls an
/// hour.
const DEFAULT_REST_SECONDS: i64 = 10;

/// How many calls may queue while the rate limit is low. It exceeds the number of lists in a
/// project, so that writes get a place too.
pub(crate) const MAX_WAITING: i32 = 16;
const LONGEST_PACE: SignedDuration = SignedDuration::from_secs(20);

/// This many consecutive failures count as an outage. Fewer may be specific to one call.
const FAILURES_OF_AN_OUTAGE: u32 = 3;
const LONGEST_PAUSE_SECONDS: i64 = 15;

#[derive(Debug, Default)]
pub(crate) struct Gate {
    rejected_until: Option<Timestamp>,
    spent_until: Option<Timestamp>,
    /// The time between two calls. It is zero unless the limit is low.
    pace: SignedDuration,
    /// When the last queued call was sent, or will be.
    latest_turn: Timestamp,
    streak: Option<FailureStreak>,
}

/// Consecutive calls that got no valid reply.
#[derive(Debug)]
struct FailureStreak {
    failures: u32,
    latest: Error,
    /// When the latest call was let through.
    tried_at: Timestamp,
}

impl FailureStreak {
    fn holds_back(&self, now: Timestamp) -> bool {
        let Some(probes) = self.failures.checked_sub(FAILURES_OF_AN_OUTAGE) else { return false };
        let pause = SignedDuration::from_secs(LONGEST_PAUSE_SECONDS.min(1 << probes.min(8)));
        now.duration_since(self.tried_at).abs() < pause
    }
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

    /// The time to leave between calls. In the last tenth of the limit, only half of the refill
    /// rate is used, which leaves the rest to other clients such as the cloud controller manager.
    fn pace(self, now: Timestamp) -> SignedDuration {
        let is_low = self.remaining <= self.limit / 10;
        let two_calls = SignedDuration::from_millis(self.until_full(now) * 2_000 / self.limit);
        if is_low { two_calls.min(LONGEST_PACE) } else { SignedDuration::ZERO }
    }

    fn rest_seconds(self, now: Timestamp) -> i64 {
        (self.until_full(now) * CALLS_AFTER_REST.min(self.limit) / self.limit).max(1)
    }

    /// Seconds until the limit is fully refilled. The limit is hourly, so a value outside of one
    /// hour comes from a wrong clock.
    fn until_full(self, now: Timestamp) -> i64 {
        self.reset.saturating_sub(now.as_second()).clamp(0, 3600)
    }
}

impl Gate {
    /// Fails if calls are currently blocked.
    pub(crate) fn refusal(&self, now: Timestamp) -> Result<(), Error> {
        let ahead = |time: Option<Timestamp>| time.filter(|time| now < *time);
        let outage = self.streak.as_ref().filter(|streak| streak.holds_back(now));
        match (ahead(self.rejected_until), ahead(self.spent_until), outage) {
            (Some(retry_at), ..) => Err(Error::Unauthorized { retry_at }),
            (_, Some(until), _) => Err(Error::RateLimited { until }),
            (.., Some(outage)) => Err(outage.latest.clone()),
            _ => Ok(()),
        }
    }

    /// Reserves a time slot for a call, and returns the wait. Fails if more than `room` slots are
    /// ahead.
    pub(crate) fn queue(&mut self, room: i32, now: Timestamp) -> Result<SignedDuration, Error> {
        self.refusal(now)?;
        if self.pace.is_zero() {
            self.latest_turn = now;
            return Ok(SignedDuration::ZERO);
        }
        let turn = now.max(self.latest_turn.checked_add(self.pace).unwrap_or(Timestamp::MAX));
        let wait = turn.duration_since(now);
        if wait > self.pace.saturating_mul(room) {
            return Err(Error::RateLimited { until: whole_second(turn, 0) });
        }
        self.latest_turn = turn;
        Ok(wait)
    }

    /// Checks that a call may be sent. During an outage, one call per pause is let through as a
    /// probe.
    pub(crate) fn admit(&mut self, now: Timestamp) -> Result<(), Error> {
        self.refusal(now)?;
        self.streak.iter_mut().for_each(|streak| streak.tried_at = now);
        Ok(())
    }

    pub(crate) fn note_limit(&mut self, limit: RateLimit, now: Timestamp) {
        self.pace = limit.pace(now);
    }

    pub(crate) fn note_answer(&mut self) {
        self.streak = None;
    }

    /// Records a failed call. Calls that are blocked because of it get `error`.
    pub(crate) fn note_failure(&mut self, error: Error, sent_at: Timestamp) {
        let earlier = self.streak.take();
        self.streak = Some(FailureStreak {
            failures: earlier.as_ref().map_or(1, |it| it.failures.saturating_add(1)),
            latest: error,
            tried_at: earlier.map_or(sent_at, |it| it.tried_at.max(sent_at)),
        });
    }

    pub(crate) fn reject(&mut self, is_certain: bool, now: Timestamp) -> Error {
        let rest = if is_certain { REST_AFTER_REJECTION } else { REST_AFTER_DOUBTFUL_REJECTION };
        Error::Unauthorized { retry_at: close(&mut self.rejected_until, now, rest.as_secs()) }
    }

    pub(crate) fn rest(&mut self, limit: Option<RateLimit>, now: Timestamp) -> Error {
        let seconds = limit.map_or(DEFAULT_REST_SECONDS, |limit| limit.rest_seconds(now));
        Error::RateLimited { until: close(&mut self.spent_until, now, seconds) }
    }
}

/// Starts a pause and returns its end. A running pause is not extended, so that all callers get the
/// same retry time.
fn close(until: &mut Option<Timestamp>, now: Timestamp, seconds: i64) -> Timestamp {
    *until.insert(until.filter(|until| now < *until).unwrap_or(whole_second(now, seconds)))
}

/// The first whole second that is at least `seconds` after `time`.
fn whole_second(time: Timestamp, seconds: i64) -> Timestamp {
    let second = time.as_second() + i64::from(time.subsec_nanosecond() > 0) + seconds;
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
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
        assert_eq!(gate.reject(true, at(0)), refusal);
        assert_eq!(gate.reject(true, at(2)), refusal);
        assert_eq!(gate.admit(at(299)), Err(refusal));
        assert_eq!(gate.admit(at(300)), Ok(()));
        assert_eq!(gate.reject(true, at(300)), Error::Unauthorized { retry_at: at(600) });
    }

    #[test]
    fn a_rejection_in_other_words_than_the_apis_is_soon_tried_again() {
        assert_eq!(Gate::default().reject(false, at(0)), Error::Unauthorized { retry_at: at(30) });
    }

    #[test]
    fn a_low_limit_spaces_calls_out_and_a_full_queue_is_refused_at_once() {
        let (mut gate, now) = (Gate::default(), at(1000));
        let limit = |remaining| RateLimit { limit: 3600, remaining, reset: 4600 };
        gate.note_limit(limit(360), now);
        let waits = [(); 4].map(|()| gate.queue(2, now).map(|wait| wait.as_secs()));
        assert_eq!(waits, [Ok(0), Ok(2), Ok(4), Err(Error::RateLimited { until: at(1006) })]);

        gate.note_limit(limit(361), now);
        assert_eq!([(); 2].map(|()| gate.queue(0, now).unwrap()), [SignedDuration::ZERO; 2]);
    }

    #[test]
    fn an_outage_costs_one_call_at_a_time_and_its_end_is_seen_within_seconds() {
        let (mut gate, down) = (Gate::default(), Error::UnexpectedReply { status: 503 });
        let mut sent = Vec::new();
        for second in 0..60 {
            let leaving = (0..100).take_while(|_| {
                gate.admit(at(second)).map(|()| gate.note_failure(down.clone(), at(second))).is_ok()
            });
            sent.extend(leaving.map(|_| second));
        }
        assert_eq!(sent, [0, 0, 0, 1, 3, 7, 15, 30, 45]);

        // No second call is let through while the probe is in flight.
        assert_eq!([gate.admit(at(60)), gate.admit(at(61))], [Ok(()), Err(down)]);
        gate.note_answer();
        assert_eq!([gate.admit(at(61)), gate.admit(at(61))], [Ok(()), Ok(())]);
    }
}
