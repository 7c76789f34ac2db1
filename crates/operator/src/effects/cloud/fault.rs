use ironherd_cloud::Error;
use ironherd_core::effect::Fault;

pub(super) fn fault(error: Error) -> Fault {
    match error {
        Error::Unauthorized { retry_at } => Fault::Unauthorized(retry_at),
        Error::RateLimited { until } => Fault::Throttled(until),
        Error::NotPermitted => Fault::Own(error.to_string()),
        Error::NameTaken(_) => Fault::Conflict,
        Error::OutcomeUnknown(_) => Fault::Unknown(error.to_string()),
        Error::Conflict(_)
        | Error::Locked(_)
        | Error::Unavailable(_)
        | Error::Transport(_)
        | Error::UnexpectedReply { .. } => Fault::Unavailable(error.to_string()),
        _ => Fault::Refused(error.to_string()),
    }
}
