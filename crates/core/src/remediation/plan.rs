//! A strategy, checked and with its defaults.

use std::fmt;

use ironherd_api::conditions::reason;
use ironherd_api::remediation::{HetznerBareMetalRemediation, OnExhaustion, Strategy};
use jiff::{SignedDuration, Timestamp};

use crate::draft::later;
use crate::flow::Stall;
use crate::observed::go_duration;

const DEFAULT_COOLDOWN: SignedDuration = SignedDuration::from_mins(30);

/// A field of a strategy that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldError {
    /// Its name within the strategy.
    pub field: &'static str,
    /// The rest of a sentence about it.
    pub fault: &'static str,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.fault)
    }
}

impl std::error::Error for FieldError {}

/// The rules for admitting a strategy.
pub fn validate(strategy: &Strategy) -> Result<(), FieldError> {
    Plan::new(strategy).map(drop)
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub(super) reboots: i32,
    pub(super) timeout: SignedDuration,
    pub(super) cooldown: SignedDuration,
    pub(super) on_exhaustion: OnExhaustion,
    retire_conditions: &'a [String],
}

impl<'a> Plan<'a> {
    pub(super) fn of(request: &'a HetznerBareMetalRemediation) -> Result<Self, Stall> {
        let Some(strategy) = &request.spec.strategy else { return Ok(Self::default()) };
        let type_ = strategy.reboots.type_.as_deref().unwrap_or_default().trim();
        if !type_.is_empty() && !type_.eq_ignore_ascii_case("Reboot") {
            let message = format!("spec.strategy.type is {type_:?}, but there is only Reboot.");
            return Err(Stall::new(reason::UNSUPPORTED, message));
        }
        Self::new(strategy)
            .map_err(|error| Stall::new(reason::INVALID_SPEC, format!("spec.strategy.{error}.")))
    }

    fn new(strategy: &'a Strategy) -> Result<Self, FieldError> {
        let on_exhaustion = strategy.on_exhaustion.unwrap_or_default();
        let needs_list = on_exhaustion == OnExhaustion::RetireIfUnhealthyCondition;
        if needs_list == strategy.retire_conditions.is_empty() {
            let fault = if needs_list { Strategy::LIST_REQUIRED } else { Strategy::LIST_FORBIDDEN };
            return Err(FieldError { field: "retireConditions", fault });
        }
        let cooldown = strategy.reboots.cooldown.as_deref().map(|text| duration("cooldown", text));
        Ok(Self {
            reboots: strategy.reboots.retry_limit.unwrap_or_default().max(0),
            timeout: duration("timeout", &strategy.reboots.timeout)?,
            cooldown: cooldown.transpose()?.unwrap_or(DEFAULT_COOLDOWN),
            on_exhaustion,
            retire_conditions: &strategy.retire_conditions,
        })
    }

    /// Until when the latest reboot is given to heal the machine.
    pub(super) fn reboot_deadline(
        &self,
        request: &HetznerBareMetalRemediation,
    ) -> Option<Timestamp> {
        Some(later(request.status.as_ref()?.last_remediated.as_ref()?.0, self.timeout))
    }

    pub(super) fn retires_for(&self, node_condition: &str) -> bool {
        self.retire_conditions.iter().any(|listed| listed.trim() == node_condition)
    }
}

fn duration(field: &'static str, text: &str) -> Result<SignedDuration, FieldError> {
    go_duration(text)
        .ok_or(FieldError { field, fault: "must be a time with its unit, such as 5m or 300s" })
}
