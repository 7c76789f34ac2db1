//! Robot's hourly quotas, and what a client may send at present.

pub use crate::quota::{Quota, UnknownQuota, Usage};
use crate::{Client, Error};

/// Queries the request budget and the login guard, without sending a request.
#[cfg_attr(feature = "mock", mockall::automock)]
pub trait LimitsApi: Send + Sync {
    /// What this account has used of `quota`.
    fn usage(&self, quota: Quota) -> Usage;

    /// The [`Error::Unauthorized`] or [`Error::LoginHeldBack`] that a call would get without
    /// being sent. `None` does not mean that the credentials are right.
    fn login_refusal(&self) -> Option<Error>;
}

impl LimitsApi for Client {
    fn usage(&self, quota: Quota) -> Usage {
        let endpoint = &self.endpoint;
        endpoint.gate.usage(&self.ticket(quota), (endpoint.clock)())
    }

    fn login_refusal(&self) -> Option<Error> {
        let endpoint = &self.endpoint;
        endpoint.gate.login_refusal(self.credentials.login, (endpoint.clock)())
    }
}
