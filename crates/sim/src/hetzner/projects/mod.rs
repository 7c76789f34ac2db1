//! The state of the simulated Hetzner Cloud. Its HTTP API is in the `cloud` module.

pub(super) mod catalog;
pub(super) mod model;
mod outage;
mod rate_limit;
mod request;
pub(super) mod state;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::outage::Outage;
pub use self::request::Request;
use self::state::State;
use super::fleet::Fleet;

#[derive(Default)]
pub(super) struct Cloud {
    pub(super) projects: Vec<State>,
    /// Each token's project, and what it may do there.
    pub(super) tokens: BTreeMap<String, (usize, Access)>,
    pub(super) requests: Vec<Request>,
}

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Everything.
    ReadWrite,
    /// Only `GET`.
    ReadOnly,
    /// Nothing.
    Revoked,
}

impl Cloud {
    pub(super) fn catch_up(&mut self, now: Timestamp, fleet: &mut Fleet) {
        self.projects.iter_mut().for_each(|project| project.catch_up(now, fleet));
    }

    pub(super) fn project_of(&mut self, token: &str) -> Option<(&mut State, Access)> {
        let (index, access) = *self.tokens.get(token)?;
        Some((&mut self.projects[index], access))
    }
}
