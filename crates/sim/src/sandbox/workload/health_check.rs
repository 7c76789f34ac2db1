//! When a Node counts as unhealthy.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Node;

/// A MachineHealthCheck with its remediation template.
#[derive(Clone)]
#[must_use]
pub struct HealthCheck {
    pub(crate) strategy: Value,
    unhealthy: Vec<(String, String, Duration)>,
    pub(crate) max_unhealthy_percent: usize,
}

pub(crate) enum Verdict {
    Healthy,
    /// It has no Node yet, or is within a condition's timeout.
    Pending,
    Unhealthy {
        reason: &'static str,
        message: String,
    },
}

impl HealthCheck {
    /// Requests remediation with this `strategy` as soon as `Ready` is `False` or `Unknown`.
    pub fn new(strategy: Value) -> Self {
        Self { strategy, unhealthy: Vec::new(), max_unhealthy_percent: 100 }
            .unhealthy_if("Ready", "False", Duration::ZERO)
            .unhealthy_if("Ready", "Unknown", Duration::ZERO)
    }

    /// Adds an entry to `unhealthyNodeConditions`, or changes its timeout.
    pub fn unhealthy_if(mut self, type_: &str, status: &str, timeout: Duration) -> Self {
        self.unhealthy.retain(|known| known.0 != type_ || known.1 != status);
        self.unhealthy.push((type_.into(), status.into(), timeout));
        self
    }

    /// Sets `triggerIf.unhealthyLessThanOrEqualTo`, which is rounded down.
    pub fn up_to_percent(self, max_unhealthy_percent: usize) -> Self {
        Self { max_unhealthy_percent, ..self }
    }

    pub(in crate::sandbox) fn judge(&self, node: Option<&Node>) -> Verdict {
        let Some(node) = node else { return Verdict::Pending };
        let failed = |reason, bullets: &[String]| Verdict::Unhealthy {
            reason,
            message: format!("Health check failed:\n  * {}", bullets.join("\n  * ")),
        };
        if node.is_deleted {
            return failed("NodeDeleted", &[format!("Node {} has been deleted", node.name)]);
        }
        let (mut verdict, mut bullets) = (Verdict::Healthy, Vec::new());
        for (type_, status, timeout) in &self.unhealthy {
            match node.conditions.get(type_).filter(|found| found.status == status) {
                Some(found) if found.since + *timeout <= Timestamp::now() => bullets.push(format!(
                    "Condition {type_} on Node is reporting status {status} with reason {} for \
                     more than {}",
                    found.reason,
                    go_duration(*timeout)
                )),
                Some(_) => verdict = Verdict::Pending,
                None => {}
            }
        }
        if bullets.is_empty() { verdict } else { failed("UnhealthyNode", &bullets) }
    }
}

fn go_duration(duration: Duration) -> String {
    let all = duration.as_secs();
    match (all / 3600, all / 60 % 60, all % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
