//! Whether a host is retired.
//!
//! The annotation `permanent-error` decides, but `kubectl replace` drops annotations. So the status
//! and a Secret keep copies, and the host's record tells the two cases apart: a person who returns
//! a host removes one annotation, while a replace removes the record too.

use ironherd_api::host::HostRecord;
use ironherd_api::host::phase::Phase;

use crate::prelude::*;

/// The cause of a retirement whose annotation gives none.
pub(crate) const NO_CAUSE: &str = "it has the annotation permanent-error";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retirement<'a> {
    No,
    /// The host is retired for this cause, or will be once its machine has released it.
    Yes(&'a str),
    /// A person has removed the annotation, so the copies must go too.
    Lifted,
    /// A replace has dropped the annotation. The status still has this cause.
    Dropped(&'a str),
    /// The object has no history. Only the Secret can tell whether its server was retired.
    Unknown,
}

impl<'a> Retirement<'a> {
    pub(crate) fn of(host: &'a HetznerBareMetalHost) -> Self {
        if has_annotation(host, key::PERMANENT_ERROR) {
            return Self::Yes(annotation(host, key::RETIREMENT_CAUSE).unwrap_or(NO_CAUSE));
        }
        let has_record = || HostRecord::stored_in(host).is_some();
        match &host.status().retirement_cause {
            Some(_) if has_record() => Self::Lifted,
            Some(cause) => Self::Dropped(cause),
            None if Phase::of(host) == Phase::Retired && has_record() => Self::Lifted,
            None if host.status().provisioning_state.is_some() || has_record() => Self::No,
            None => Self::Unknown,
        }
    }
}

/// Whether the host is retired, or will be once its machine has released it.
pub fn is_retired(host: &HetznerBareMetalHost) -> bool {
    matches!(Retirement::of(host), Retirement::Yes(_))
}

/// Sets the annotations of a retired host. The first holds a time, as under CAPH.
pub(crate) fn retire(host: &mut HetznerBareMetalHost, cause: &str, now: Timestamp) {
    set_annotation(host, key::PERMANENT_ERROR, api_time(now).0);
    set_annotation(host, key::RETIREMENT_CAUSE, cause);
}
