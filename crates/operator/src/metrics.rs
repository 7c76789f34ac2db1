use std::fmt;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

pub(crate) struct Metrics {
    registry: Registry,
    reconciles: Family<Reconcile, Counter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Reconcile {
    kind: String,
    result: &'static str,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let (mut registry, reconciles) = (Registry::with_prefix("ironherd"), Family::default());
        registry.register("reconciles", "Reconciles, by kind and result", reconciles.clone());
        Self { registry, reconciles }
    }

    pub(crate) fn count_reconcile(&self, kind: &str, succeeded: bool) {
        let result = if succeeded { "success" } else { "error" };
        self.reconciles.get_or_create(&Reconcile { kind: kind.into(), result }).inc();
    }
}

/// In the OpenMetrics text format.
impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::encode(f, &self.registry)
    }
}
