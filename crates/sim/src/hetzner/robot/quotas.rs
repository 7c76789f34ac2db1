//! Which quota a call counts against, and the limit of each quota.

use super::Family;
use crate::hetzner::gate::Quota;
use crate::hetzner::world::World;

const MAC: &str = "mac";
const MAC_CHANGES_PER_HOUR: usize = 10;

/// The name of the quota that a call counts against. Assumes the worst case: all cancellations
/// share the `server` quota, and MAC changes of addresses and subnets share the `mac` quota.
pub(super) fn counter(family: &Family, method: &str, path: &[&str]) -> &'static str {
    match path {
        [_, "cancellation"] => "server",
        [_, "mac"] if method != "GET" => MAC,
        _ => family.name,
    }
}

pub(in crate::hetzner) fn quota<'w>(
    world: &'w mut World,
    user: &str,
    method: &str,
    family: &str,
) -> &'w mut Quota {
    let (counter, limit) = match Family::named(family) {
        Some(family) if method == "GET" => (family.name, family.reads_per_hour),
        Some(family) => (family.name, family.writes_per_hour),
        None if family == MAC => (MAC, MAC_CHANGES_PER_HOUR),
        None => panic!("the simulated Robot has no family {family}"),
    };
    world.quotas.get(user, method, counter, limit)
}
