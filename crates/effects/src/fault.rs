use std::error::Error as _;
use std::iter::successors;

use hetzner_robot::{ApiError, Error, ErrorCode};
use ironherd_core::effect::Fault;

const CANNOT_ARM: [ErrorCode; 4] = [
    ErrorCode::BootActivationFailed,
    ErrorCode::BootDeactivationFailed,
    ErrorCode::KeyCreateFailed,
    ErrorCode::KeyDeleteFailed,
];

/// Converts an error of the Robot client to the core's [`Fault`].
pub fn fault(error: &Error) -> Fault {
    match (error, error.code()) {
        (Error::Unauthorized { probe_at }, _) => Fault::Unauthorized(*probe_at),
        (Error::LoginHeldBack { until } | Error::RateLimited { until, .. }, _) => {
            Fault::Throttled(*until)
        }
        (Error::NotFound(_), Some(ErrorCode::ServerNotFound)) => Fault::ServerNotFound,
        (_, Some(ErrorCode::ResetNotAvailable | ErrorCode::BootNotAvailable)) => {
            Fault::NotOffered(with_cause(error))
        }
        // Not an outage: Robot is up, but the call fails for this one server or key.
        (Error::OutcomeUnknown(cause), _)
            if cause.api_error().is_some_and(|it| CANNOT_ARM.contains(&it.code)) =>
        {
            Fault::Refused(cause.to_string())
        }
        (Error::OutcomeUnknown(_), _) => Fault::Unknown(with_cause(error)),
        (Error::NotPermitted, _) => Fault::Own("its Lease may have run out".into()),
        // These had no effect. If a write may have been applied, the client reports
        // `OutcomeUnknown`.
        (
            Error::Transport(_)
            | Error::Maintenance
            | Error::Failed(ApiError { status: 500.., .. })
            | Error::UnexpectedReply { .. },
            _,
        ) => Fault::Unavailable(with_cause(error)),
        _ => Fault::Refused(with_cause(error)),
    }
}

/// Whether a write got a 5xx with no specific error code, from Robot or a gateway in front of it.
pub fn is_api_failure(error: &Error) -> bool {
    let Error::OutcomeUnknown(cause) = error else { return false };
    cause.status().is_some_and(|status| status >= 500)
        && cause.api_error().is_none_or(|it| it.code == ErrorCode::InternalError)
}

/// Formats an error with its root cause, which says what to fix, such as a failed DNS lookup.
fn with_cause(error: &Error) -> String {
    match successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use hetzner_robot::Cause;

    use super::*;

    #[test]
    fn only_robots_own_word_means_that_a_server_is_gone() {
        let not_found = |code| Error::NotFound(ApiError::new(404, code));
        assert_eq!(fault(&not_found(ErrorCode::ServerNotFound)), Fault::ServerNotFound);
        assert!(matches!(fault(&not_found(ErrorCode::NotFound)), Fault::Refused(_)));
        for error in [
            Error::Maintenance,
            Error::Transport(Cause::new("refused")),
            Error::UnexpectedReply { status: 502 },
            Error::UnexpectedReply { status: 404 },
            Error::UnexpectedReply { status: 200 },
        ] {
            assert!(matches!(fault(&error), Fault::Unavailable(_)), "{error}");
        }
    }

    #[test]
    fn a_failure_of_the_network_names_its_cause() {
        let error = Error::Transport(Cause::new("no such name"));
        assert_eq!(fault(&error).to_string(), "cannot reach Robot: no such name");
    }

    #[test]
    fn a_server_that_cannot_be_armed_is_told_from_an_outage() {
        let failed = |code| fault(&Error::OutcomeUnknown(Cause::new(ApiError::new(500, code))));
        assert!(matches!(failed(ErrorCode::BootActivationFailed), Fault::Refused(_)));
        assert!(matches!(failed(ErrorCode::InternalError), Fault::Unknown(_)));
    }

    #[test]
    fn a_gateways_error_is_told_from_a_lost_reply_and_from_a_reset_that_has_failed() {
        let is_apis = |cause| is_api_failure(&Error::OutcomeUnknown(cause));
        assert!(is_apis(Cause::new(Error::UnexpectedReply { status: 502 })));
        assert!(is_apis(Cause::new(ApiError::new(500, ErrorCode::InternalError))));
        assert!(!is_apis(Cause::new(ApiError::new(500, ErrorCode::ResetFailed))));
        assert!(!is_apis(Cause::new(Error::UnexpectedReply { status: 200 })));
        assert!(!is_apis(Cause::new("cut")));
    }

    #[test]
    fn a_write_without_a_reply_may_have_happened() {
        assert!(matches!(fault(&Error::OutcomeUnknown(Cause::new("cut"))), Fault::Unknown(_)));
    }
}
