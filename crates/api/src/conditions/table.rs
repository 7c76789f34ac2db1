//! What each condition type and reason means. `docs/conditions.md` is generated from this.
//!
//! ironherd's own crates share this module. It is not part of the stable interface.

/// Every condition type, in the order of the manual.
pub const CONDITIONS: &[ConditionType] = super::ALL;

/// Every reason, grouped by class.
pub const REASONS: &[Reason] = super::reason::ALL;

/// A type of condition.
#[derive(Debug)]
pub struct ConditionType {
    /// The type, such as `Ready`.
    pub name: &'static str,
    /// The kinds of object that have it.
    pub kinds: &'static str,
    /// What it says of the object, in Markdown.
    pub meaning: &'static str,
}

/// A reason of a condition or an event.
#[derive(Debug)]
pub struct Reason {
    /// The reason, such as `NoCluster`.
    pub name: &'static str,
    /// Who has to act.
    pub class: Class,
    /// What has happened.
    pub meaning: &'static str,
    /// What a person should do. It is empty if there is nothing to do.
    pub advice: &'static str,
    /// The page of the manual that says more, relative to `docs`. It may be empty.
    pub page: &'static str,
}

impl Reason {
    /// Looks a reason up by its name.
    pub fn named(name: &str) -> Option<&'static Self> {
        REASONS.iter().find(|reason| reason.name == name)
    }
}

/// Who has to act for a reason to go away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A person must fix the object, or something that it refers to.
    NeedsAction,
    /// Hetzner rejects the credentials, and a person must correct their Secret.
    Rejected,
    /// A person must fix the operator. The object is not at fault, and its deadlines stop.
    OperatorFault,
    /// An API cannot be used for the moment, and the call is retried.
    Outage,
    /// Work is under way, and nobody has to act.
    Progress,
    /// The reason appears in events only.
    Event,
}

impl Class {
    /// Whether an object with such a reason stays stuck until a person acts.
    pub fn needs_person(self) -> bool {
        match self {
            Self::NeedsAction | Self::Rejected | Self::OperatorFault => true,
            Self::Outage | Self::Progress | Self::Event => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_that_needs_a_person_has_advice() {
        for reason in REASONS.iter().filter(|reason| reason.class != Class::Event) {
            assert_eq!(reason.class.needs_person(), !reason.advice.is_empty(), "{reason:?}");
        }
    }

    #[test]
    fn no_name_is_listed_twice() {
        for reason in REASONS {
            assert_eq!(REASONS.iter().filter(|it| it.name == reason.name).count(), 1, "{reason:?}");
        }
    }
}
