//! The results of the checks. Data that is safe to share is kept apart from private text.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use ironherd_core::doctor::Lack;
use serde::Serialize;

use super::problem::Problem;
use crate::kubernetes::has_status;

macro_rules! checks {
    ($($check:ident $title:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub(super) enum Check {
            $($check,)+
        }

        impl Check {
            pub(super) const ALL: &[Self] = &[$(Self::$check),+];

            pub(super) fn title(self) -> &'static str {
                match self {
                    $(Self::$check => $title,)+
                }
            }
        }
    };
}

checks! {
    ClusterApi "Cluster API",
    Crds "CRDs",
    Webhook "Webhook",
    Leader "Leader",
    Objects "Objects",
    RobotLogins "Robot logins",
    RobotReplies "Robot's replies",
    Servers "Servers in Robot",
    SshPorts "SSH ports, from here",
    CloudTokens "Cloud tokens",
    CloudReplies "The Cloud's replies",
    Keys "SSH keys",
    ServerTypes "Cloud server types",
    CloudImages "Cloud images",
    InstallImages "Install images",
}

/// The part of a finding that is safe to share. It is `Copy`, so it can hold only static text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts {
    pub(super) problem: Problem,
    /// The request path, such as `/reset/{number}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) request: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) http_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) field: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) found: Option<Found>,
}

/// The JSON type that was found in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Found {
    Nothing,
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Text that may hold names, addresses and quoted replies. It must never be `Serialize`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Private(String);

impl Display for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Finding {
    pub(super) facts: Facts,
    pub(super) detail: Private,
}

pub(super) type Verdict = Result<(), Finding>;

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let facts = Facts { problem, request: None, http_status: None, field: None, found: None };
        Self { facts, detail: Private::default() }
    }
}

impl Problem {
    pub(super) fn because(self, detail: impl Display) -> Finding {
        Finding { detail: Private(detail.to_string()), ..self.into() }
    }
}

impl Finding {
    /// The finding for a failed request to the API server.
    pub(super) fn unanswered(error: &anyhow::Error) -> Self {
        let is_forbidden = has_status(error, |status| status.is_forbidden());
        let problem = if is_forbidden { Problem::Forbidden } else { Problem::ApiServerError };
        problem.because(format_args!("{error:#}"))
    }

    pub(super) fn lacking(lack: &Lack) -> Self {
        match lack {
            Lack::Unread => Problem::SecretUnread.into(),
            Lack::Unusable(why) => Problem::SecretUnusable.because(why),
        }
    }

    pub(super) fn in_reply_to(mut self, request: &'static str) -> Self {
        self.facts.request = Some(request);
        self
    }

    pub(super) fn with_status(mut self, status: u16) -> Self {
        self.facts.http_status = Some(status);
        self
    }
}

/// Collects the results of checks that run concurrently.
#[derive(Default)]
pub(super) struct Findings(RefCell<BTreeMap<Check, Tally>>);

#[derive(Default)]
pub(super) struct Tally {
    pub(super) passed: usize,
    /// Each distinct finding, with one line of text for each case of it.
    pub(super) found: BTreeMap<Facts, BTreeSet<Private>>,
}

impl Findings {
    /// Records a result. `subject` names what was checked, and may be empty.
    pub(super) fn note(&self, check: Check, subject: impl Display, verdict: Verdict) {
        let mut all = self.0.borrow_mut();
        let tally = all.entry(check).or_default();
        let Err(Finding { facts, detail }) = verdict else { return tally.passed += 1 };
        let parts = [subject.to_string(), detail.0].into_iter().filter(|part| !part.is_empty());
        let case = Private(parts.collect::<Vec<_>>().join(": "));
        tally.found.entry(facts).or_default().insert(case);
    }

    /// Records all findings for one subject, or one pass if there are none.
    pub(super) fn note_all(&self, check: Check, subject: impl Display, found: Vec<Finding>) {
        if found.is_empty() {
            self.note(check, &subject, Ok(()));
        }
        found.into_iter().for_each(|finding| self.note(check, &subject, Err(finding)));
    }

    /// Returns the tally of every check. A check without any result counts as not checked.
    pub(super) fn into_tallies(self) -> BTreeMap<Check, Tally> {
        for &check in Check::ALL {
            let problem = match check {
                Check::RobotLogins | Check::RobotReplies => Problem::NoRobotLogin,
                Check::CloudTokens | Check::CloudReplies => Problem::NoCloudToken,
                _ => Problem::NothingToCheck,
            };
            if !self.0.borrow().contains_key(&check) {
                self.note(check, "", Err(problem.into()));
            }
        }
        self.0.into_inner()
    }
}

/// The problem of a verdict.
#[cfg(test)]
pub(super) fn problem<T>(verdict: Result<T, Finding>) -> Option<Problem> {
    verdict.err().map(|finding| finding.facts.problem)
}
