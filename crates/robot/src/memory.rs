//! The state of the login guard and the request budget that is kept across restarts.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Credentials, budget::StoredMeter, guard::Record};

/// Accepted and rejected credentials, recent failed logins and recent calls. Store it with serde.
///
/// It holds no user name or password, but 24 bits of a digest of each accepted password and a
/// salted digest of each rejected one. A rejected password may be one typo away from the right one,
/// so store this value as a secret. The format is private, and later versions of this crate can
/// read it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub(crate) logins: Record,
    pub(crate) meters: Vec<StoredMeter>,
}

impl Memory {
    /// Whether these are the credentials that Robot last accepted for their user.
    pub fn has_accepted(&self, credentials: &Credentials) -> bool {
        self.logins.is_proven(credentials.login)
    }

    /// Whether Robot has rejected these credentials, even if they are due to be retried.
    pub fn has_rejected(&self, credentials: &Credentials) -> bool {
        self.logins.is_rejected(credentials.login)
    }

    /// The time of the latest request that was, or may have been, a failed login.
    pub fn last_failed_login(&self) -> Option<Timestamp> {
        self.logins.last_failure()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}
