//! Time arithmetic for the login guard and the request budget.

use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};

pub(crate) fn after(start: Timestamp, wait: SignedDuration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Rounds up, so that a wait is never cut short where it is stored or shown in whole seconds.
pub(crate) fn whole_second(time: Timestamp) -> Timestamp {
    let up = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
    time.round(up).unwrap_or(Timestamp::MAX)
}

/// The times of past events, oldest first.
#[derive(Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Events(Vec<Timestamp>);

impl Events {
    pub(crate) fn all(&self) -> &[Timestamp] {
        &self.0
    }

    pub(crate) fn within(&self, window: SignedDuration, now: Timestamp) -> &[Timestamp] {
        &self.0[self.0.partition_point(|&at| after(at, window) <= now)..]
    }

    /// When fewer than `count` events will be left in the window, or `None` if already so.
    pub(crate) fn fewer_than_at(
        &self,
        count: usize,
        window: SignedDuration,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let recent = self.within(window, now);
        let decisive = recent.get(recent.len().checked_sub(count)?)?;
        Some(after(*decisive, window))
    }

    /// Adds an event and forgets those older than `keep`.
    pub(crate) fn record(&mut self, now: Timestamp, keep: SignedDuration) {
        self.0.retain(|&at| now < after(at, keep));
        let at = whole_second(now);
        self.0.insert(self.0.partition_point(|&earlier| earlier <= at), at);
    }

    /// Removes one event that was recorded at `time`.
    pub(crate) fn remove(&mut self, time: Timestamp) {
        if let Ok(index) = self.0.binary_search(&whole_second(time)) {
            self.0.remove(index);
        }
    }

    /// Adds the events of `stored` that are missing here. Future timestamps are clamped to `now`,
    /// so that a wrong clock in the storing process cannot cause an endless wait.
    pub(crate) fn merge(&mut self, stored: &Self, now: Timestamp) {
        let mut added = Self(stored.0.iter().map(|&at| at.min(whole_second(now))).collect());
        added.0.sort_unstable();
        for &known in &self.0 {
            added.remove(known);
        }
        self.0.append(&mut added.0);
        self.0.sort_unstable();
    }
}
