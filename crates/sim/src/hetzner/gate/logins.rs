//! Robot's block of a client address after failed logins. All callers count as one address.
//!
//! Hetzner documents only the number of failures and the length of the block. For the rest, the
//! simulator assumes the worst case: a call without credentials counts as a failure, a success does
//! not reset the count, a failure counts for an hour, and a blocked caller gets the same 401 as for
//! a wrong password.

use std::time::Duration;

use jiff::Timestamp;

const FAILURES_UNTIL_BLOCK: usize = 3;
const BLOCK: Duration = Duration::from_mins(10);
const FAILURE_WINDOW: Duration = Duration::from_hours(1);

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

    /// Records a login attempt, and returns whether it is accepted.
    pub(crate) fn attempt(&mut self, right_credentials: bool, now: Timestamp) -> bool {
        if !right_credentials {
            self.failures.push(now);
            let recent = self.failures.iter().filter(|failure| now < **failure + FAILURE_WINDOW);
            if recent.count() >= FAILURES_UNTIL_BLOCK {
                self.blocked_until = now + BLOCK;
            }
        }
        right_credentials && !self.is_blocked(now)
    }
}
