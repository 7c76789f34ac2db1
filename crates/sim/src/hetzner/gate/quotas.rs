//! Request quotas: one sliding window for each account, method and endpoint family.

use std::collections::HashMap;
use std::iter;
use std::time::Duration;

use jiff::Timestamp;

pub(crate) const WINDOW: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Quotas(HashMap<(String, String, &'static str), Quota>);

pub(crate) struct Quota {
    pub(crate) limit: usize,
    spent: Vec<Timestamp>,
}

impl Quotas {
    /// Returns a quota, and creates it with `limit` if it does not exist.
    pub(crate) fn get(
        &mut self,
        user: &str,
        method: &str,
        counter: &'static str,
        limit: usize,
    ) -> &mut Quota {
        let key = (user.into(), method.into(), counter);
        self.0.entry(key).or_insert(Quota { limit, spent: Vec::new() })
    }
}

impl Quota {
    /// Spends up to `calls` of the quota, and returns how many were granted. Refused calls do not
    /// count against it.
    pub(crate) fn spend(&mut self, calls: usize, now: Timestamp) -> usize {
        self.spent.retain(|call| now < *call + WINDOW);
        let granted = calls.min(self.limit.saturating_sub(self.spent.len()));
        self.spent.extend(iter::repeat_n(now, granted));
        granted
    }
}
