//! Counts the calls of each account and quota over a sliding hour. No I/O and no clock.

use std::{collections::BTreeMap, num::NonZeroU32};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::credentials::Account;
use crate::quota::{Quota, Usage};
use crate::time::{Events, after, whole_second};

const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Caps a quota's pause, so that a corrupt response or stored state cannot block it forever.
const MAX_PAUSE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub(crate) struct Budget(BTreeMap<(Account, Quota), Meter>);

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Meter {
    calls: Events,
    /// The end of the pause after Robot rate-limits a call that the local count allowed, which
    /// happens when another client uses the account too.
    resting_until: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredMeter {
    account: Account,
    /// A string, so that an older version can read state that contains quotas unknown to it.
    quota: String,
    meter: Meter,
}

impl Budget {
    pub(crate) fn meter(&mut self, account: Account, quota: Quota) -> &mut Meter {
        self.0.entry((account, quota)).or_default()
    }

    pub(crate) fn export(&self, quotas: &[Quota]) -> Vec<StoredMeter> {
        self.0
            .iter()
            .filter(|((_, quota), meter)| quotas.contains(quota) && **meter != Meter::default())
            .map(|(&(account, quota), meter)| StoredMeter {
                account,
                quota: quota.to_string(),
                meter: meter.clone(),
            })
            .collect()
    }

    pub(crate) fn restore(&mut self, stored: &[StoredMeter], now: Timestamp) {
        for StoredMeter { account, quota, meter: stored } in stored {
            let Ok(quota) = quota.parse() else { continue };
            let meter = self.meter(*account, quota);
            meter.calls.merge(&stored.calls, now);
            let latest = after(whole_second(now), MAX_PAUSE);
            let pause = stored.resting_until.map(|until| until.min(latest));
            meter.resting_until = meter.resting_until.max(pause);
        }
    }
}

impl Meter {
    /// When the next call may be made, or `None` if it may be made now.
    pub(crate) fn next_slot(&self, limit: NonZeroU32, now: Timestamp) -> Option<Timestamp> {
        let limit = usize::try_from(limit.get()).unwrap_or(usize::MAX);
        let resting = self.resting_until.filter(|&until| now < until);
        self.calls.fewer_than_at(limit, WINDOW, now).max(resting)
    }

    pub(crate) fn usage(&self, limit: NonZeroU32, now: Timestamp) -> Usage {
        let calls = self.calls.within(WINDOW, now).to_vec();
        Usage { limit, calls, next_slot: self.next_slot(limit, now) }
    }

    pub(crate) fn start(&mut self, now: Timestamp) {
        self.calls.record(now, WINDOW);
    }

    /// Moves a call's timestamp from its start to its end. Robot counts a call on arrival, which
    /// can be that late, so the start time would free the slot before Robot does.
    pub(crate) fn finish(&mut self, started: Timestamp, now: Timestamp) {
        self.calls.remove(started);
        self.calls.record(now.max(started), WINDOW);
    }

    pub(crate) fn cancel(&mut self, started: Timestamp) {
        self.calls.remove(started);
    }

    /// Pauses the quota after a rate-limit response, and returns the end of the pause. The pause is
    /// a whole window, because Robot reports the window's length and not the time left.
    pub(crate) fn pause(&mut self, window: Option<SignedDuration>, now: Timestamp) -> Timestamp {
        let window = window.filter(|window| window.is_positive()).unwrap_or(WINDOW);
        let until = after(whole_second(now), window.min(MAX_PAUSE));
        *self.resting_until.insert(until)
    }
}

#[cfg(test)]
mod tests;
