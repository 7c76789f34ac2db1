//! Which quota a call spends, and how large that is.

use super::Family;
use crate::hetzner::gate::Quota;
use crate::hetzner::world::World;

const MAC: &str = "mac";
const MAC_CHANGES_PER_HOUR: usize = 10;

/// Whose quota a call spends. That addresses and subnets share these two is the harsher reading.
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
