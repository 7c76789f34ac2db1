//! The settings and state that a `Robot` handle shares with all of its clients.

use std::sync::{Arc, Mutex};
use std::{collections::BTreeMap, fmt, num::NonZeroU32, time::Duration};

use backon::ExponentialBuilder;
use reqwest::Url;

use crate::gate::{Clock, Gate};
use crate::outage::Outages;
use crate::quota::Quota;

/// Whether a write may be sent at this moment.
pub(crate) type Permit = Arc<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Endpoint {
    pub(crate) base_url: Url,
    pub(crate) http: reqwest::Client,
    pub(crate) timeout: Duration,
    pub(crate) failover_timeout: Duration,
    pub(crate) backoff: ExponentialBuilder,
    pub(crate) limits: BTreeMap<Quota, NonZeroU32>,
    pub(crate) clock: Clock,
    pub(crate) gate: Arc<Gate>,
    pub(crate) outages: Option<Mutex<Outages>>,
    pub(crate) permit: Permit,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.base_url.as_str().fmt(f)
    }
}
