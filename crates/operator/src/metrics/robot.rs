use hetzner_robot::limits::{Quota, Usage};
use ironherd_core::effect::{Effect, Fault, Outcome};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{By, add, saturating_i64};
use crate::effects;

pub(super) struct Robot {
    calls: By<2, Counter>,
    requests: By<1, Gauge>,
    remaining: By<1, Gauge>,
    limit: By<1, Gauge>,
}

impl Robot {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let requests = "Requests to Robot in the last hour, over all accounts";
        let remaining = "Requests left in each quota, for the account that has the fewest";
        Self {
            calls: add(registry, "robot_calls", "Calls to Robot, by call and result"),
            requests: add(registry, "robot_requests_last_hour", requests),
            remaining: add(registry, "robot_quota_remaining", remaining),
            limit: add(
                registry,
                "robot_quota_limit",
                "Requests that an account may make in an hour",
            ),
        }
    }

    pub(super) fn count(&self, effect: &Effect, outcome: &Outcome) {
        if !matches!(effect, Effect::Robot(..) | Effect::WithdrawKey(_)) {
            return;
        }
        let result = match outcome {
            Ok(_) => "success",
            Err(Fault::Unauthorized(_)) => "unauthorized",
            Err(Fault::Throttled(_)) => "throttled",
            Err(
                Fault::Unavailable(_) | Fault::Unknown(_) | Fault::ApiFailed(_) | Fault::Own(_),
            ) => "unavailable",
            Err(_) => "refused",
        };
        let labels = [("call", effects::name(effect)), ("result", result.into())];
        self.calls.get_or_create(&labels).inc();
    }

    pub(super) fn update_gauges(&self, usage: &[(Quota, Usage)]) {
        for quota in Quota::ALL {
            let accounts = || usage.iter().filter(|(of, _)| of == quota).map(|(_, usage)| usage);
            let Some(tightest) = accounts().min_by_key(|usage| remaining(usage)) else { continue };
            let label = [("quota", quota.to_string())];
            let requests: usize = accounts().map(|usage| usage.calls.len()).sum();
            self.requests.get_or_create(&label).set(saturating_i64(requests));
            self.remaining.get_or_create(&label).set(remaining(tightest));
            self.limit.get_or_create(&label).set(tightest.limit.get().into());
        }
    }
}

/// The calls left in a quota. Robot can report it as used up before our own count does, if another
/// client shares the account.
fn remaining(usage: &Usage) -> i64 {
    match usage.next_slot {
        Some(_) => 0,
        None => i64::from(usage.limit.get()) - saturating_i64(usage.calls.len()),
    }
}
