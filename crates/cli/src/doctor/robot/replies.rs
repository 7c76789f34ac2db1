//! The fields that ironherd needs in Robot's replies.

use hetzner_robot::boot::Rescue;
use hetzner_robot::key::Key;
use hetzner_robot::reset::{OperatingStatus, ResetOptions, ResetType};
use hetzner_robot::sample::Sample;
use hetzner_robot::server::{Server, ServerStatus};
use hetzner_robot::{ApiError, Error};
use ironherd_core::is_readable_host_key;
use ironherd_effects::fault;
use serde::Deserialize;
use serde_json::Value;

use super::{Listing, Reply};
use crate::doctor::findings::{Finding, Verdict};
use crate::doctor::problem::Problem;
use crate::doctor::shape::{Shape, unreadable};

const SERVERS: Shape<Server> = Shape {
    request: "/server",
    fields: &["server_number", "server_name", "status", "server_ip?", "server_ipv6_net?"],
    in_some_entry: &["server_ip", "server_ipv6_net"],
    unrecognized: |it| matches!(it.status, Some(ServerStatus::Other(_))).then_some("status"),
};

const KEYS: Shape<Key> = Shape {
    request: "/key",
    fields: &["fingerprint", "name"],
    in_some_entry: &[],
    unrecognized: |_| None,
};

const RESET: Shape<ResetOptions> = Shape {
    request: "/reset/{number}",
    fields: &["server_number", "type[]", "operating_status"],
    in_some_entry: &[],
    unrecognized: |it| match it.operating_status {
        Some(OperatingStatus::Other(_)) => Some("operating_status"),
        _ => it.types.iter().all(|it| matches!(it, ResetType::Other(_))).then_some("type"),
    },
};

const RESCUE: Shape<Rescue> = Shape {
    request: "/boot/{number}/rescue",
    fields: &["server_number", "active", "authorized_key?[]"],
    in_some_entry: &["authorized_key"],
    unrecognized: |_| None,
};

const LAST_RESCUE: Shape<Rescue> = Shape {
    request: "/boot/{number}/rescue/last",
    fields: &["server_number", "active", "authorized_key?[]", "host_key?[]", "boot_time?"],
    in_some_entry: &["authorized_key", "host_key", "boot_time"],
    unrecognized: |it| {
        let is_odd = it.host_keys.iter().any(|key| !is_readable_host_key(&key.fingerprint));
        is_odd.then_some("host_key")
    },
};

/// The login passes if at least one request succeeded and none was rejected as unauthorized.
pub(super) fn login_verdict(replies: &[Reply]) -> Verdict {
    let errors = || replies.iter().filter_map(|(sample, it)| Some((sample, it.as_ref().err()?)));
    if errors().any(|(_, error)| matches!(error, Error::Unauthorized { .. })) {
        return Err(Problem::LoginRejected.into());
    }
    match errors().next() {
        Some((sample, error)) if replies.iter().all(|(_, reply)| reply.is_err()) => {
            Err(explain(*sample, error))
        }
        _ => Ok(()),
    }
}

/// Returns the findings for each kind of request. If a kind was sent for several servers, the last
/// successful reply is used.
pub(super) fn judge(replies: &[Reply]) -> impl Iterator<Item = Vec<Finding>> {
    let requests =
        [SERVERS.request, KEYS.request, RESET.request, RESCUE.request, LAST_RESCUE.request];
    let has_listed = replies.iter().any(|it| matches!(it, (Sample::Servers, Ok(_))));
    let is_cut_short = replies.iter().any(|(_, reply)| matches!(reply, Err(Error::Transport(_))));
    requests.into_iter().map(move |wanted| {
        let all = || replies.iter().rev().filter(|(sample, _)| request(*sample) == wanted);
        let unasked =
            if has_listed && !is_cut_short { Problem::NoSample } else { Problem::NoAccess };
        match all().find(|(_, reply)| reply.is_ok()).or(all().next()) {
            Some((sample, Ok(reply))) => gaps(*sample, reply),
            Some((sample, Err(error))) => vec![explain(*sample, error)],
            None => vec![Finding::from(unasked).in_reply_to(wanted)],
        }
    })
}

pub(super) fn listing(reply: &Value) -> Option<Listing> {
    let entries = entries(reply, "server")?;
    let servers: Vec<_> = entries.iter().filter_map(|it| Server::deserialize(*it).ok()).collect();
    let is_complete = servers.len() == entries.len();
    Some(Listing {
        servers: servers.into_iter().map(|it| (it.number.0, it)).collect(),
        is_complete,
    })
}

pub(super) fn has_booted(reply: &Value) -> bool {
    Rescue::deserialize(&reply["rescue"])
        .is_ok_and(|record| record.boot_time.is_some() || !record.host_keys.is_empty())
}

fn gaps(sample: Sample, reply: &Value) -> Vec<Finding> {
    let one = |wrapper| reply.get(wrapper).map(|entry| [entry]);
    let gaps = match sample {
        Sample::Servers => entries(reply, "server").map(|all| SERVERS.gaps(&all)),
        Sample::Keys => entries(reply, "key").map(|all| KEYS.gaps(&all)),
        Sample::Reset(_) => one("reset").map(|it| RESET.gaps(&it)),
        Sample::Rescue(_) => one("rescue").map(|it| RESCUE.gaps(&it)),
        _ => one("rescue").map(|it| LAST_RESCUE.gaps(&it)),
    };
    let mut gaps = gaps.unwrap_or_else(|| vec![unreadable(request(sample))]);
    let has_no_keys =
        || Rescue::deserialize(&reply["rescue"]).is_ok_and(|it| it.host_keys.is_empty());
    if gaps.is_empty() && matches!(sample, Sample::LastRescue(_)) && has_no_keys() {
        let problem = if has_booted(reply) { Problem::NoHostKeys } else { Problem::NoSample };
        gaps.push(Finding::from(problem).in_reply_to(request(sample)));
    }
    gaps
}

fn entries<'a>(list: &'a Value, wrapper: &str) -> Option<Vec<&'a Value>> {
    Some(list.as_array()?.iter().map(|entry| &entry[wrapper]).collect())
}

fn request(sample: Sample) -> &'static str {
    match sample {
        Sample::Servers => SERVERS.request,
        Sample::Keys => KEYS.request,
        Sample::Reset(_) => RESET.request,
        Sample::Rescue(_) => RESCUE.request,
        _ => LAST_RESCUE.request,
    }
}

fn explain(sample: Sample, error: &Error) -> Finding {
    let is_list = matches!(sample, Sample::Servers | Sample::Keys);
    let said = |problem: Problem| problem.because(fault(error));
    let finding = match error {
        Error::NotFound(_) if !is_list => Problem::NoSample.into(),
        Error::NotFound(it) | Error::Conflict(it) | Error::InvalidInput(it) => {
            said(Problem::RequestRefused).with_status(it.status)
        }
        Error::RateLimited { .. } => Problem::RateLimited.into(),
        Error::Failed(ApiError { status: 403, .. }) => said(Problem::RateLimited).with_status(403),
        Error::UnexpectedReply { status: status @ 200..300 } => {
            Finding::from(Problem::ReplyUnreadable).with_status(*status)
        }
        Error::UnexpectedReply { status } | Error::Failed(ApiError { status, .. }) => {
            said(Problem::HetznerUnavailable).with_status(*status)
        }
        _ => said(Problem::HetznerUnavailable),
    };
    finding.in_reply_to(request(sample))
}

#[cfg(test)]
mod tests {
    use hetzner_robot::ErrorCode;
    use hetzner_robot::server::ServerNumber;
    use serde_json::json;

    use super::Problem::{FieldMissing, FieldUnreadable, ReplyUnreadable};
    use super::*;
    use crate::doctor::findings::{Found, problem};
    use crate::doctor::shape::brief;

    const LAST: Sample = Sample::LastRescue(ServerNumber(1));

    /// `None` removes the field.
    fn changed(mut entry: Value, field: &str, value: Option<Value>) -> Value {
        let fields = entry.as_object_mut().unwrap();
        match value {
            Some(value) => fields.insert(field.into(), value),
            None => fields.remove(field),
        };
        entry
    }

    fn server() -> Value {
        json!({
            "server_number": 1, "server_name": "", "status": "ready",
            "server_ip": "192.0.2.1", "server_ipv6_net": null,
        })
    }

    fn record() -> Value {
        json!({
            "server_number": 1, "active": false, "boot_time": "2026-01-15 12:00:00",
            "authorized_key": [{"key": {"fingerprint": (["0f"; 16].join(":"))}}],
            "host_key": [{"key": {"fingerprint": "A".repeat(43)}}],
        })
    }

    #[test]
    fn what_the_decoder_passes_over_in_a_server_is_found() {
        let gaps = |entries: &[Value]| {
            let list = entries.iter().map(|entry| json!({"server": entry})).collect();
            brief(gaps(Sample::Servers, &list))
        };
        assert_eq!(gaps(&[]), [(Problem::NoSample, "", None)]);
        assert_eq!(gaps(&[server(), changed(server(), "server_ip", None)]), []);
        for (field, value, gap) in [
            ("server_name", None, (FieldMissing, "server_name", Some(Found::Nothing))),
            ("server_number", None, (FieldMissing, "server_number", Some(Found::Nothing))),
            ("server_ip", None, (FieldMissing, "server_ip", Some(Found::Nothing))),
            ("status", Some(Value::Null), (FieldMissing, "status", Some(Found::Null))),
            (
                "server_name",
                Some(json!({"a": 1})),
                (FieldUnreadable, "server_name", Some(Found::Object)),
            ),
            ("server_ip", Some(json!("soon")), (FieldUnreadable, "server_ip", Some(Found::String))),
            ("status", Some(json!("delivered")), (FieldUnreadable, "status", None)),
            ("server_number", Some(json!("one")), (ReplyUnreadable, "", None)),
        ] {
            let odd = changed(server(), field, value);
            assert_eq!(gaps(&[odd.clone(), odd]), [gap]);
        }
        assert_eq!(brief(super::gaps(Sample::Servers, &json!({}))), [(ReplyUnreadable, "", None)]);
    }

    #[test]
    fn a_list_with_an_unreadable_entry_is_not_whole() {
        let listing = listing(&json!([{"server": server()}, {"server": {}}])).unwrap();
        assert_eq!((listing.servers.len(), listing.is_complete), (1, false));
    }

    #[test]
    fn a_record_must_have_host_keys_that_can_be_compared() {
        let gaps = |record: Value| brief(gaps(LAST, &json!({"rescue": record})));
        assert_eq!(gaps(record()), []);
        let odd = json!([{"key": {"fingerprint": "?"}}]);
        for (field, value, gap) in [
            ("host_key", None, (FieldMissing, "host_key", Some(Found::Nothing))),
            (
                "authorized_key",
                Some(json!([7])),
                (FieldUnreadable, "authorized_key", Some(Found::Number)),
            ),
            ("host_key", Some(odd), (FieldUnreadable, "host_key", None)),
            ("host_key", Some(json!([])), (Problem::NoHostKeys, "", None)),
            ("boot_time", Some(json!("noon")), (FieldUnreadable, "boot_time", Some(Found::String))),
        ] {
            assert_eq!(gaps(changed(record(), field, value)), [gap]);
        }
        let never_booted = changed(record(), "boot_time", Some(Value::Null));
        let never_booted = changed(never_booted, "host_key", Some(json!([])));
        assert_eq!(gaps(never_booted), [(Problem::NoSample, "", None)]);
    }

    #[test]
    fn only_robots_own_word_decides_on_a_login() {
        let verdict = |first, second: Option<Result<Value, Error>>| {
            let second = second.map(|reply| (Sample::Keys, reply));
            problem(login_verdict(&Vec::from_iter(
                [(Sample::Servers, first)].into_iter().chain(second),
            )))
        };
        let rejected = || Err(Error::Unauthorized { probe_at: jiff::Timestamp::MAX });
        assert_eq!(verdict(rejected(), None), Some(Problem::LoginRejected));
        assert_eq!(verdict(Ok(json!([])), Some(rejected())), Some(Problem::LoginRejected));
        assert_eq!(verdict(Err(Error::Maintenance), None), Some(Problem::HetznerUnavailable));
        assert_eq!(verdict(Err(Error::Maintenance), Some(Ok(json!([])))), None);
        assert_eq!(
            verdict(Err(Error::UnexpectedReply { status: 200 }), None),
            Some(ReplyUnreadable)
        );
    }

    #[test]
    fn a_reply_that_was_not_seen_has_not_passed() {
        let none = Error::NotFound(ApiError::new(404, ErrorCode::NotFound));
        let replies = [
            (Sample::Servers, Ok(json!([]))),
            (Sample::Keys, Err(Error::Maintenance)),
            (LAST, Err(none)),
        ];
        let problems: Vec<_> =
            judge(&replies).map(|it| it.first().map(|it| it.facts.problem)).collect();
        let no_sample = Some(Problem::NoSample);
        assert_eq!(
            problems,
            [no_sample, Some(Problem::HetznerUnavailable), no_sample, no_sample, no_sample]
        );
    }
}
