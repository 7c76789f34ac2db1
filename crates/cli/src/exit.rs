//! Exit codes, and the errors that map to them.

/// The exit codes. clap uses 2 for a wrong command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    /// The command completed, and its report has findings that need attention.
    Findings = 3,
    /// The command refused to act, and changed nothing.
    Refused = 4,
    Interrupted = 130,
}

/// The errors that have an exit code of their own.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("{0}")]
    Refused(String),
    #[error("interrupted")]
    Interrupted,
}

impl Exit {
    pub(crate) fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Stop::Refused(_)) => Self::Refused,
            Some(Stop::Interrupted) => Self::Interrupted,
            None => Self::Failed,
        }
    }

    pub(crate) fn with_findings(any: bool) -> Self {
        if any { Self::Findings } else { Self::Done }
    }
}

pub(crate) fn refuse<T>(why: impl Into<String>) -> anyhow::Result<T> {
    Err(Stop::Refused(why.into()).into())
}
