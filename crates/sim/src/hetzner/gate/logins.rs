//! The block after failed logins. All callers share one address.
//!
//! Hetzner documents only the count and the length of the block. The rest is the harsher reading: a
//! call without credentials counts, a success forgives nothing, a failure is remembered for an
//! hour, and a blocked caller sees the same 401 as for a wrong password.

use std::time::Duration;

use jiff::Timestamp;

const FAILURES_UNTIL_BLOCK: usize = 3;
const BLOCK: Duration = Duration::from_mins(10);
const MEMORY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Logins {
    failures: Vec<Timestamp>,
    blocked_until: Timestamp,
}

impl Logins {
    pub(crate) fn failures(&self) -> usize {
        self.failures.len()
    }

    pub(crate) fn is_blocked(&self, now: Timestamp) -> bool {
        now < self.blocked_until
    }

    /// Whether the caller gets in.
    pub(crate) fn attempt(&mut self, right_credentials: bool, now: Timestamp) -> bool {
        if !right_credentials {
            self.failures.push(now);
            let recent = self.failures.iter().filter(|failure| now < **failure + MEMORY);
            if recent.count() >= FAILURES_UNTIL_BLOCK {
                self.blocked_until = now + BLOCK;
            }
        }
        right_credentials && !self.is_blocked(now)
    }
}
