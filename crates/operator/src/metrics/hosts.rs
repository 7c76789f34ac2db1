use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use ironherd_api::host::phase::{STATES, is_transitional};
use ironherd_api::host::{HetznerBareMetalHost as Host, ProvisioningState as State};
use ironherd_core::lookup::Key;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use super::{By, add, saturating_i64};
use crate::lock::lock;

pub(super) struct Hosts {
    count: By<1, Gauge>,
    durations: By<1, Histogram>,
    longest: By<1, Gauge>,
    /// When each host entered its state. Hosts that were in it before counting began have no entry.
    entered: Mutex<HashMap<Key, Instant>>,
    counting_since: OnceLock<Instant>,
}

impl Hosts {
    pub(super) fn new(registry: &mut Registry) -> Self {
        // From 5 seconds to 85 minutes.
        let durations = By::<1, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(5., 2., 11))
        });
        let help = "How long hosts were in each transitional state";
        registry.register("host_step_duration_seconds", help, durations.clone());
        let longest = "The longest time that a host has currently been in each transitional state";
        Self {
            count: add(registry, "hosts", "Hosts, by state"),
            longest: add(registry, "host_step_longest_seconds", longest),
            entered: Mutex::default(),
            counting_since: OnceLock::new(),
            durations,
        }
    }

    pub(super) fn start_counting(&self) {
        self.counting_since.get_or_init(Instant::now);
    }

    pub(super) fn count_change(&self, before: Option<&Host>, after: Option<&Host>) {
        let (left, reached) = (before.and_then(state), after.and_then(state));
        let Some(host) = before.or(after).filter(|_| left != reached) else { return };
        let since = match reached {
            Some(_) => lock(&self.entered).insert(Key::of(host), Instant::now()),
            None => lock(&self.entered).remove(&Key::of(host)),
        };
        if let Some(since) = since
            && left.is_some_and(is_transitional)
        {
            self.durations.get_or_create(&label(left)).observe(since.elapsed().as_secs_f64());
        }
    }

    pub(super) fn update_gauges(&self, hosts: &[Arc<Host>]) {
        let having = |wanted| hosts.iter().filter(move |host| state(host) == wanted);
        for state in STATES.iter().copied().map(Some).chain([None]) {
            self.count.get_or_create(&label(state)).set(saturating_i64(having(state).count()));
        }
        let Some(beginning) = self.counting_since.get() else { return };
        let entered = lock(&self.entered);
        for step in STATES.iter().copied().filter(|state| is_transitional(*state)).map(Some) {
            let times = having(step).map(|it| entered.get(&Key::of(&**it)).unwrap_or(beginning));
            let seconds = times.min().map_or(0, |first| first.elapsed().as_secs());
            self.longest.get_or_create(&label(step)).set(saturating_i64(seconds));
        }
    }
}

fn state(host: &Host) -> Option<State> {
    host.status.as_ref()?.provisioning_state
}

fn label(state: Option<State>) -> [(&'static str, String); 1] {
    [("state", state.map_or("none".into(), |state| state.to_string()))]
}
