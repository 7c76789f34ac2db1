use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Reboot, and if that does not help, have the machine replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootStrategy {
    /// The remediation type. `Reboot` is the default and the only one.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// The maximum number of reboots. If 0 or unset, the machine is replaced without a reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_limit: Option<i32>,
    /// How long the machine has to recover after each reboot, such as `5m`.
    #[schemars(pattern(DURATION))]
    pub timeout: String,
    /// If a machine fails again within this time after a reboot healed it, it is replaced without
    /// another reboot. The default is `30m`, and `0s` turns this off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub cooldown: Option<String>,
}

/// Reboot, and if that does not help, have the machine replaced and its host reused or retired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(has(self.onExhaustion) && self.onExhaustion == 'RetireIfUnhealthyCondition') \
                 || has(self.retireConditions) && size(self.retireConditions) > 0",
        "fieldPath": ".retireConditions",
        "message": Strategy::LIST_REQUIRED,
    },
    {
        "rule": "has(self.onExhaustion) && self.onExhaustion == 'RetireIfUnhealthyCondition' \
                 || !has(self.retireConditions) || size(self.retireConditions) == 0",
        "fieldPath": ".retireConditions",
        "message": Strategy::LIST_FORBIDDEN,
    },
]))]
#[non_exhaustive]
pub struct Strategy {
    /// The reboots.
    #[serde(flatten)]
    pub reboots: RebootStrategy,
    /// What becomes of the host when its machine is replaced. The default is `Reuse`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // Not nullable, so that the API server drops an empty value instead of refusing it.
    #[schemars(with = "OnExhaustion")]
    pub on_exhaustion: Option<OnExhaustion>,
    /// The types of node condition that retire the host, with `RetireIfUnhealthyCondition`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retire_conditions: Vec<String>,
}

impl Strategy {
    /// The validation message for a missing `retireConditions`.
    pub const LIST_REQUIRED: &str =
        "must name a node condition when onExhaustion is RetireIfUnhealthyCondition";
    /// The validation message for a `retireConditions` that would be ignored.
    pub const LIST_FORBIDDEN: &str =
        "may be given only when onExhaustion is RetireIfUnhealthyCondition";
}

/// What becomes of a host whose machine could not be healed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum OnExhaustion {
    /// The host returns to the pool.
    #[default]
    Reuse,
    /// The host leaves the pool.
    Retire,
    /// The host leaves the pool if one of `retireConditions` has triggered the health check.
    RetireIfUnhealthyCondition,
}

/// A duration as Go writes it, and not negative.
const DURATION: &str = r"^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$";
