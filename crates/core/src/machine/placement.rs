//! Where a machine's host should stand: in its failure domain, and apart from its control plane's
//! other hosts.

use std::collections::BTreeMap;

use ironherd_api::machine::FailureDomainPolicy;

use crate::prelude::*;
use crate::rules::hosts::group::Group;
use crate::rules::hosts::holders::consumer;
use crate::rules::hosts::labels::is_in_domain;

/// The failure domain of a machine's Machine.
#[derive(Clone, Copy)]
pub(super) struct Domain<'a> {
    name: Option<&'a str>,
    is_required: bool,
}

impl<'a> Domain<'a> {
    pub(super) fn of(machine: &HetznerBareMetalMachine, seen: &'a Observed) -> Self {
        let name = seen.owner_of(machine).and_then(|owner| non_blank(&owner.spec.failure_domain));
        let is_required = machine.spec.failure_domain_policy == Some(FailureDomainPolicy::Require);
        Self { name, is_required }
    }

    pub(super) fn lacks(self, host: &HetznerBareMetalHost) -> bool {
        self.name.is_some_and(|name| !is_in_domain(host, name))
    }

    pub(super) fn forbids(self, host: &HetznerBareMetalHost) -> bool {
        self.is_required && self.lacks(host)
    }
}

/// For each datacenter, how many Machines of a control plane run there, and when the newest of
/// them was created.
#[derive(Default)]
pub(super) struct Spread<'a>(BTreeMap<&'a str, (usize, Option<Timestamp>)>);

impl<'a> Spread<'a> {
    /// It is empty for a worker.
    pub(super) fn of(machine: &HetznerBareMetalMachine, seen: &'a Observed) -> Self {
        let mut spread = Self::default();
        let Some(group @ Group::ControlPlane(_)) = Group::of(machine, seen) else { return spread };
        for peer in group.members(machine, seen) {
            let claimant = Some(peer.spec.infrastructure_ref.name.as_str());
            let host = in_namespace(&seen.hosts, machine).find(|host| consumer(host) == claimant);
            if let Some(datacenter) = host.and_then(|host| label_of(host, label::DATACENTER)) {
                let (count, newest) = spread.0.entry(datacenter).or_default();
                *count += 1;
                *newest = peer.creation_timestamp().map(|time| time.0).max(*newest);
            }
        }
        spread
    }

    /// The lowest is best. Of two equally used datacenters, that is the one with the older
    /// Machines, since a rollout deletes those first.
    pub(super) fn crowding(&self, host: &HetznerBareMetalHost) -> (usize, Option<Timestamp>) {
        let datacenter = label_of(host, label::DATACENTER);
        datacenter.and_then(|it| self.0.get(it)).copied().unwrap_or_default()
    }
}
