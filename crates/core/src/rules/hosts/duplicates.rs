//! Which of several host objects with the same `serverID` may act on the server.

use ironherd_api::host::phase::Phase;

use crate::prelude::*;
use crate::rules::hosts::holders::consumer;

/// The other host object that takes precedence on the same server, if there is one.
pub(crate) fn preferred_duplicate<'a>(
    host: &HetznerBareMetalHost,
    seen: &'a Observed,
) -> Option<&'a HetznerBareMetalHost> {
    let id = |host| (namespace(host), name(host));
    let others = seen.hosts.iter().map(AsRef::as_ref).filter(|other: &&HetznerBareMetalHost| {
        other.spec.server_id == host.spec.server_id && id(*other) != id(host)
    });
    others.min_by_key(|other| rank(other)).filter(|other| rank(other) < rank(host))
}

/// Whether the host's `serverID` is most likely a typo: Robot says that the account lacks the
/// server, and the host has never acted on it.
pub(crate) fn has_wrong_server_id(host: &HetznerBareMetalHost) -> bool {
    let associated = host.false_condition(CLUSTER_ASSOCIATED);
    associated.is_some_and(|it| it.reason == reason::SERVER_NOT_FOUND) && !has_acted(host)
}

fn has_acted(host: &HetznerBareMetalHost) -> bool {
    let status = host.restored_status();
    has_installed(host) || status.hardware_details.is_some() || status.rescue_boot.is_some()
}

fn has_installed(host: &HetznerBareMetalHost) -> bool {
    host.status().installation.is_some() || Phase::of(host) == Phase::Provisioned
}

/// The host with the lowest rank wins.
fn rank(host: &HetznerBareMetalHost) -> impl Ord {
    let is_releasing = Phase::of(host).is_releasing();
    let progress =
        (consumer(host).is_none(), !has_installed(host), !is_releasing, !has_acted(host));
    (has_wrong_server_id(host), progress, host.creation_timestamp(), name(host), namespace(host))
}
