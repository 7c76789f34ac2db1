//! The Prometheus metrics. No label holds an object or account name, to keep cardinality low.

mod hosts;
mod remediations;
mod robot;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use hetzner_robot::limits::{Quota, Usage};
use ironherd_core::effect::{Effect, Outcome};
use ironherd_core::lookup::Topic;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use self::hosts::Hosts;
use self::remediations::Remediations;
use self::robot::Robot;
use crate::watch::Caches;

/// A metric with `N` labels.
type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(crate) struct Metrics {
    registry: Registry,
    leader: Gauge,
    reconciles: By<2, Counter>,
    hosts: Arc<Hosts>,
    remediations: Arc<Remediations>,
    robot: Robot,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("ironherd");
        Self {
            leader: add(&mut registry, "leader", "Whether this replica is the leader"),
            reconciles: add(&mut registry, "reconciles", "Reconciles, by kind and result"),
            hosts: Arc::new(Hosts::new(&mut registry)),
            remediations: Arc::new(Remediations::new(&mut registry)),
            robot: Robot::new(&mut registry),
            registry,
        }
    }

    /// Marks this replica as the leader and starts counting changes to objects. Only the leader
    /// counts them, so that sums over replicas are correct.
    pub(crate) fn lead(&self, caches: &Caches) {
        self.leader.set(1);
        self.hosts.start_counting();
        let hosts = self.hosts.clone();
        caches.hosts.on_change(move |before, after| hosts.count_change(before, after));
        let remediations = self.remediations.clone();
        caches
            .remediations
            .on_change(move |before, after| remediations.count_change(before, after));
        let remediations = self.remediations.clone();
        caches
            .cloud_remediations
            .on_change(move |before, after| remediations.count_change(before, after));
    }

    pub(crate) fn count_reconcile(&self, kind: &str, succeeded: bool) {
        let result = if succeeded { "success" } else { "error" };
        self.reconciles.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
    }

    pub(crate) fn count_effect(&self, effect: &Effect, outcome: &Outcome) {
        self.robot.count(effect, outcome);
    }

    /// Brings the gauges up to date. `usage` has each quota once for each Robot account.
    pub(crate) fn update_gauges(&self, caches: &Caches, usage: &[(Quota, Usage)]) {
        if caches.hosts.is_synced() {
            self.hosts.update_gauges(&caches.hosts.get_untracked(&Topic::All));
        }
        self.robot.update_gauges(usage);
    }
}

/// In the OpenMetrics text format.
impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::encode(f, &self.registry)
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn saturating_i64(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
