//! The fields that ironherd needs in Cloud API replies. Null and absent are treated alike.

use std::fmt::Debug;

use hetzner_robot::key::Fingerprint;
use ironherd_cloud::{
    Error, Firewall, List, LoadBalancer, Network, PlacementGroup, Server, ServerType, SshKey,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::doctor::findings::{Finding, Verdict};
use crate::doctor::problem::Problem;
use crate::doctor::shape::{Shape, unreadable};

/// A list, its request path, and a function that finds missing or unreadable fields in a page.
type Probe = (List, &'static str, fn(&Value) -> Vec<Finding>);

pub(super) const LISTS: [Probe; 7] = [
    (List::Servers, SERVERS.request, |page| gaps(&SERVERS, page)),
    (List::LoadBalancers, BALANCERS.request, |page| gaps(&BALANCERS, page)),
    (List::Networks, NETWORKS.request, |page| gaps(&NETWORKS, page)),
    (List::PlacementGroups, GROUPS.request, |page| gaps(&GROUPS, page)),
    (List::Firewalls, FIREWALLS.request, |page| gaps(&FIREWALLS, page)),
    (List::SshKeys, KEYS.request, |page| gaps(&KEYS, page)),
    (List::ServerTypes, TYPES.request, |page| gaps(&TYPES, page)),
];

const SERVERS: Shape<Server> = shape(
    "/servers",
    &[
        "id",
        "name",
        "labels",
        "status",
        "location.name",
        "protection.delete",
        "rescue_enabled",
        "public_net.ipv4?.ip",
        "public_net.ipv6?.ip",
        "public_net.firewalls?[].id",
        "private_net[].network",
        "private_net[].ip",
    ],
);

const BALANCERS: Shape<LoadBalancer> = shape(
    "/load_balancers",
    &[
        "id",
        "name",
        "labels",
        "protection.delete",
        "load_balancer_type.name",
        "algorithm.type",
        "public_net.ipv4.ip?",
        "public_net.ipv6.ip?",
        "private_net[].network",
        "services[].protocol",
        "services[].listen_port",
        "services[].destination_port",
        "services[].proxyprotocol",
        "services[].health_check.protocol",
        "services[].health_check.port",
        "services[].health_check.interval",
        "services[].health_check.timeout",
        "services[].health_check.retries",
        "targets[].type",
        "targets[].server?.id",
        "targets[].ip?.ip",
    ],
);

const NETWORKS: Shape<Network> = shape(
    "/networks",
    &["id", "name", "labels", "protection.delete", "subnets[].type", "subnets[].ip_range"],
);

const GROUPS: Shape<PlacementGroup> =
    shape("/placement_groups", &["id", "name", "labels", "servers[]"]);

const FIREWALLS: Shape<Firewall> = shape(
    "/firewalls",
    &["id", "name", "labels", "rules[].direction", "rules[].protocol", "rules[].source_ips?[]"],
);

const KEYS: Shape<SshKey> = Shape {
    unrecognized: |key| key.fingerprint.parse::<Fingerprint>().is_err().then_some("fingerprint"),
    ..shape("/ssh_keys", &["id", "name", "fingerprint"])
};

const TYPES: Shape<ServerType> =
    shape("/server_types", &["id", "name", "cores", "memory", "architecture"]);

const fn shape<T>(request: &'static str, fields: &'static [&'static str]) -> Shape<T> {
    Shape { request, fields, in_some_entry: &[], unrecognized: |_| None }
}

fn gaps<T: DeserializeOwned + Debug>(shape: &Shape<T>, page: &Value) -> Vec<Finding> {
    let entries = page[shape.request.trim_start_matches('/')].as_array();
    let Some(entries) = entries else { return vec![unreadable(shape.request)] };
    let paging: Shape<Value> = self::shape(shape.request, &["meta.pagination"]);
    [paging.gaps(&[page]), shape.gaps(&Vec::from_iter(entries))].concat()
}

/// The token passes if at least one page was read and no request was rejected as unauthorized.
pub(super) fn token_verdict<T>(pages: &[Result<T, Finding>]) -> Verdict {
    let mut errors = pages.iter().filter_map(|page| page.as_ref().err());
    match pages.iter().any(Result::is_ok) {
        true => errors.find(|it| it.facts.problem == Problem::TokenRejected),
        false => errors.next(),
    }
    .map_or(Ok(()), |finding| Err(finding.clone()))
}

pub(super) fn explain(error: &Error) -> Finding {
    match error {
        Error::Unauthorized { .. } => Problem::TokenRejected.into(),
        Error::RateLimited { .. } => Problem::RateLimited.into(),
        Error::UnexpectedReply { status: status @ 200..300 } => {
            Finding::from(Problem::ReplyUnreadable).with_status(*status)
        }
        Error::UnexpectedReply { status } => {
            Problem::HetznerUnavailable.because(error).with_status(*status)
        }
        Error::Refused(_) | Error::NotFound(_) => Problem::RequestRefused.because(error),
        _ => Problem::HetznerUnavailable.because(error),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Problem::{FieldMissing, FieldUnreadable, ReplyUnreadable};
    use super::*;
    use crate::doctor::findings::{Found, problem};
    use crate::doctor::shape::brief;

    fn gaps_after(change: impl FnOnce(&mut Value)) -> Vec<(Problem, &'static str, Option<Found>)> {
        let server = json!({
            "id": 1, "name": "a", "labels": {}, "status": "off", "location": {"name": "fsn1"},
            "protection": {"delete": false}, "rescue_enabled": false,
            "public_net": {"ipv6": {"ip": "2001:db8::/64"}},
            "private_net": [{"network": 2, "ip": "10.0.0.2"}],
        });
        let mut page = json!({"servers": [server], "meta": {"pagination": {"page": 1}}});
        change(&mut page);
        brief(gaps(&SERVERS, &page))
    }

    #[test]
    fn what_the_decoder_passes_over_in_a_page_is_found() {
        assert_eq!(gaps_after(|_| ()), []);
        for (pointer, value, gap) in [
            (
                "/servers/0/protection",
                json!({}),
                (FieldMissing, "protection.delete", Some(Found::Nothing)),
            ),
            (
                "/servers/0/private_net/0/ip",
                json!("?"),
                (FieldUnreadable, "private_net[].ip", Some(Found::String)),
            ),
            ("/servers/0/status", json!(7), (FieldUnreadable, "status", Some(Found::Number))),
            ("/servers/0/id", json!("one"), (ReplyUnreadable, "", None)),
            ("/servers", json!({}), (ReplyUnreadable, "", None)),
            ("/meta", json!({}), (FieldMissing, "meta.pagination", Some(Found::Nothing))),
        ] {
            assert_eq!(gaps_after(|page| *page.pointer_mut(pointer).unwrap() = value), [gap]);
        }
    }

    #[test]
    fn an_outage_says_nothing_about_a_token() {
        let down = || Err(explain(&Error::UnexpectedReply { status: 502 }));
        let rejected = Err(explain(&Error::Unauthorized { retry_at: jiff::Timestamp::MAX }));
        assert_eq!(problem(token_verdict(&[down(), Ok(())])), None);
        assert_eq!(problem(token_verdict(&[down(), down()])), Some(Problem::HetznerUnavailable));
        assert_eq!(problem(token_verdict(&[Ok(()), rejected])), Some(Problem::TokenRejected));
    }
}
