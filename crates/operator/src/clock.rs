//! The time of day as the API server has it.
//!
//! Deadlines are stored as times. A new leader whose own clock runs ahead would find them all
//! passed, and reset servers that are merely booting.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use tracing::warn;

use crate::lock::lock;

/// The API server tells whole seconds, and a small error does no harm.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(3);

/// Holds how far the API server's clock is ahead of this machine's.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<SignedDuration>>);

impl Clock {
    pub(crate) fn now(&self) -> Timestamp {
        self.convert(Timestamp::now())
    }

    /// Turns a time of this machine's into the API server's.
    pub(crate) fn convert(&self, local: Timestamp) -> Timestamp {
        local.checked_add(*lock(&self.0)).unwrap_or(local)
    }

    /// Learns that the API server's clock has shown `stamp` at some point of `during`.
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
                "adding this to the clock, to match the API server's"
            );
        }
    }
}
