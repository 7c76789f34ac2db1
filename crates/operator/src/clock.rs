//! The current time, corrected to match the API server's clock.
//!
//! Deadlines are stored as timestamps. Without the correction, a new leader whose clock runs ahead
//! would see them all as expired, and reset servers that are still booting.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use tracing::warn;

use crate::lock::lock;

/// Clock skew up to this is ignored. The API server's timestamps only have whole seconds.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(3);

/// Holds how far the API server's clock is ahead of this machine's.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<SignedDuration>>);

impl Clock {
    pub(crate) fn now(&self) -> Timestamp {
        self.convert(Timestamp::now())
    }

    /// Converts a time on the local clock to the API server's clock.
    pub(crate) fn convert(&self, local: Timestamp) -> Timestamp {
        local.checked_add(*lock(&self.0)).unwrap_or(local)
    }

    /// Updates the offset from `stamp`, a time that the API server recorded at some point within
    /// the local time range `during`.
    pub(crate) fn compare(&self, stamp: Timestamp, during: RangeInclusive<Timestamp>) {
        let least = stamp.duration_since(*during.end());
        let most = stamp.duration_since(*during.start());
        let fits = |offset| (least - TOLERANCE..=most + TOLERANCE).contains(&offset);
        let mut offset = lock(&self.0);
        if !fits(*offset) {
            let measured = SignedDuration::from_secs(((least + most) / 2).as_secs());
            *offset = if fits(SignedDuration::ZERO) { SignedDuration::ZERO } else { measured };
            warn!(
                seconds = offset.as_secs(),
                "correcting the local clock by this offset to match the API server's"
            );
        }
    }
}
