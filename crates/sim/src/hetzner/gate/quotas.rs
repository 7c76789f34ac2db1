//! Request quotas: one sliding window for each account, method and family.

use std::collections::HashMap;
use std::iter;
use std::time::Duration;

use jiff::Timestamp;

use super::Family;

pub(super) const WINDOW: Duration = Duration::from_hours(1);
const MAC: &str = "mac";
const MAC_CHANGES_PER_HOUR: usize = 10;

#[derive(Default)]
pub(crate) struct Quotas(HashMap<(String, String, &'static str), Quota>);

pub(crate) struct Quota {
    pub(crate) limit: usize,
    spent: Vec<Timestamp>,
}

/// Whose quota a call spends. That addresses and subnets share these two is the harsher reading.
pub(super) fn counter(family: &Family, method: &str, path: &[&str]) -> &'static str {
    match path {
        [_, "cancellation"] => "server",
        [_, "mac"] if method != "GET" => MAC,
        _ => family.name,
    }
}

impl Quotas {
    pub(crate) fn get(&mut self, user: &str, method: &str, family: &str) -> &mut Quota {
        let (counter, limit) = match Family::named(family) {
            Some(family) if method == "GET" => (family.name, family.reads_per_hour),
            Some(family) => (family.name, family.writes_per_hour),
            None if family == MAC => (MAC, MAC_CHANGES_PER_HOUR),
            None => panic!("the simulated Robot has no family {family}"),
        };
        let key = (user.into(), method.into(), counter);
        self.0.entry(key).or_insert(Quota { limit, spent: Vec::new() })
    }
}

impl Quota {
    /// Returns how many of the calls fit. Refused ones do not delay the recovery.
    pub(crate) fn spend(&mut self, calls: usize, now: Timestamp) -> usize {
        self.spent.retain(|call| now < *call + WINDOW);
        let granted = calls.min(self.limit.saturating_sub(self.spent.len()));
        self.spent.extend(iter::repeat_n(now, granted));
        granted
    }
}
