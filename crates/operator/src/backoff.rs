//! Exponential backoff for the operator's own retries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Delays that double from `first` to `longest`.
pub(crate) struct Backoff {
    policy: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    /// Shortens each delay at random, by up to half, so that tasks which have failed together do not
    /// retry together.
    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        // The library's jitter adds up to the whole delay.
        let policy = Self::without_jitter(first / 2, longest / 2).policy.with_jitter();
        Self { policy, delays: policy.build() }
    }

    /// For a call that all tasks share.
    pub(crate) fn without_jitter(first: Duration, longest: Duration) -> Self {
        let policy = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(longest)
            .without_max_times();
        Self { policy, delays: policy.build() }
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        self.delays.next().expect("the number of delays has no limit")
    }

    pub(crate) fn reset(&mut self) {
        self.delays = self.policy.build();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest_and_start_over_after_a_reset() {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(12));
        for _ in 0..2 {
            for most in [2, 4, 8, 12, 12, 12].map(Duration::from_secs) {
                let delay = backoff.next_delay();
                assert!((most / 2..=most).contains(&delay), "{delay:?} for {most:?}");
            }
            backoff.reset();
        }
    }
}
