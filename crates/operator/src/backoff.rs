//! Exponential backoff for the operator's own retries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Delays that double from `first` to `longest`. Each is shortened at random, by up to half, so
/// that tasks which have failed together do not retry together.
pub(crate) struct Backoff {
    first: Duration,
    longest: Duration,
    delays: ExponentialBackoff,
}

impl Backoff {
    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        // The delays are halved because the library's jitter adds up to one whole delay.
        let delays =
            ExponentialBuilder::new().with_min_delay(first / 2).with_max_delay(longest / 2);
        Self { first, longest, delays: delays.with_jitter().without_max_times().build() }
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or(self.longest)
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::new(self.first, self.longest);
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
