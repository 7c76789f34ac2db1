//! The two kinds of remediation, and their strategy with its defaults filled in.

use ironherd_api::remediation::{OnExhaustion, RebootStrategy, RemediationStatus, Strategy};

use crate::prelude::*;

const DEFAULT_COOLDOWN: SignedDuration = SignedDuration::from_mins(30);

/// A field of a strategy that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {fault}")]
#[non_exhaustive]
pub struct FieldError {
    /// Its name within the strategy.
    pub field: &'static str,
    /// What is wrong, as the rest of a sentence that starts with the field.
    pub fault: &'static str,
}

/// Checks a strategy, as the webhook does.
pub fn validate(strategy: &Strategy) -> Result<(), FieldError> {
    Plan::retiring(strategy).map(drop)
}

/// HetznerBareMetalRemediation or HCloudRemediation.
pub(crate) trait Remediation: Kind<Status = RemediationStatus> {
    /// The kind of machine that it repairs.
    const MACHINE_KIND: &str;

    /// Its strategy's `type` and plan, if it has a strategy.
    fn strategy(&self) -> Option<(&Option<String>, Result<Plan<'_>, FieldError>)>;
}

impl Remediation for HetznerBareMetalRemediation {
    const MACHINE_KIND: &str = "HetznerBareMetalMachine";

    fn strategy(&self) -> Option<(&Option<String>, Result<Plan<'_>, FieldError>)> {
        self.spec.strategy.as_ref().map(|it| (&it.reboots.type_, Plan::retiring(it)))
    }
}

impl Remediation for HCloudRemediation {
    const MACHINE_KIND: &str = "HCloudMachine";

    fn strategy(&self) -> Option<(&Option<String>, Result<Plan<'_>, FieldError>)> {
        self.spec.strategy.as_ref().map(|it| (&it.type_, Plan::rebooting(it)))
    }
}

/// A valid strategy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Plan<'a> {
    pub(crate) reboots: i32,
    pub(crate) timeout: SignedDuration,
    pub(crate) cooldown: SignedDuration,
    pub(crate) on_exhaustion: OnExhaustion,
    pub(crate) retire_conditions: &'a [String],
}

impl<'a> Plan<'a> {
    pub(crate) fn of(remediation: &'a impl Remediation) -> Result<Self, NotReady> {
        let Some((type_, plan)) = remediation.strategy() else { return Ok(Self::default()) };
        if let Some(type_) = non_blank(type_).filter(|it| !it.eq_ignore_ascii_case("Reboot")) {
            let message = format!("spec.strategy.type is {type_:?}, but there is only Reboot.");
            return Err(NotReady::new(reason::UNSUPPORTED, message));
        }
        plan.map_err(|error| NotReady::new(reason::INVALID_SPEC, format!("spec.strategy.{error}.")))
    }

    fn rebooting(strategy: &RebootStrategy) -> Result<Self, FieldError> {
        let cooldown = strategy.cooldown.as_deref().map(|text| duration("cooldown", text));
        Ok(Self {
            reboots: strategy.retry_limit.unwrap_or_default().max(0),
            timeout: duration("timeout", &strategy.timeout)?,
            cooldown: cooldown.transpose()?.unwrap_or(DEFAULT_COOLDOWN),
            ..Self::default()
        })
    }

    fn retiring(strategy: &'a Strategy) -> Result<Self, FieldError> {
        let on_exhaustion = strategy.on_exhaustion.unwrap_or_default();
        let needs_list = on_exhaustion == OnExhaustion::RetireIfUnhealthyCondition;
        if needs_list == strategy.retire_conditions.is_empty() {
            let fault = if needs_list { Strategy::LIST_REQUIRED } else { Strategy::LIST_FORBIDDEN };
            return Err(FieldError { field: "retireConditions", fault });
        }
        let retire_conditions = &strategy.retire_conditions;
        Ok(Self { on_exhaustion, retire_conditions, ..Self::rebooting(&strategy.reboots)? })
    }

    /// Until when the latest reboot has time to heal the machine.
    pub(crate) fn reboot_deadline(&self, status: &RemediationStatus) -> Option<Timestamp> {
        Some(later(status.last_remediated.as_ref()?.0, self.timeout))
    }
}

fn duration(field: &'static str, text: &str) -> Result<SignedDuration, FieldError> {
    go_duration(text)
        .ok_or(FieldError { field, fault: "must be a time with its unit, such as 5m or 300s" })
}
