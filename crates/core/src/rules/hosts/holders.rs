//! Which machine holds a host.
//!
//! The binding is stored in several places, so that it survives a move, a restore and a re-applied
//! manifest. Only [`Binding::of`] reads the copies on the machine and in the host's status.
//! [`Holders::of`] combines them with the host's `spec.consumerRef`, called its claim.

use ironherd_api::host::Holder;

use crate::prelude::*;
use crate::rules::identity;

/// How firmly a machine is bound to a host, from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Binding {
    None,
    /// The machine's annotation names the host.
    Chosen,
    /// The host's status or record has the machine's UID, so work for the machine has begun.
    Recorded,
    /// The machine's provider ID names the host's server, through whichever host object.
    Running,
}

impl Binding {
    pub(crate) fn of(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHost) -> Self {
        let is_machine = |holder: &Holder| machine.metadata.uid.as_ref() == Some(&holder.uid);
        if provisioned_server(machine) == Some(host.spec.server_id) {
            Self::Running
        } else if holder(host)
            .map_or_else(|| host.restored_status().holder.iter().any(is_machine), is_machine)
        {
            Self::Recorded
        } else if namespace(machine) == namespace(host) && chosen_host(machine) == Some(name(host))
        {
            Self::Chosen
        } else {
            Self::None
        }
    }
}

/// The state of the host's `spec.consumerRef`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Claim<'a> {
    None,
    /// The host and the machine refer to each other.
    Held(&'a HetznerBareMetalMachine),
    /// They refer to each other, and the machine is being deleted.
    Releasing(&'a HetznerBareMetalMachine),
    /// The named machine is missing, or is not bound to the host. A restore or a move looks like
    /// this for a while, so it never counts as a release.
    Dangling(&'a str),
}

/// The machines that claim a host or are bound to it.
pub(crate) struct Holders<'a> {
    pub(crate) claim: Claim<'a>,
    host: &'a HetznerBareMetalHost,
    seen: &'a Observed,
}

impl<'a> Holders<'a> {
    pub(crate) fn of(host: &'a HetznerBareMetalHost, seen: &'a Observed) -> Self {
        let named = consumer(host).and_then(|name| find(&seen.machines, host, name));
        let claim = match named.filter(|machine| Binding::of(machine, host) != Binding::None) {
            Some(machine) if is_releasing(machine) => Claim::Releasing(machine),
            Some(machine) => Claim::Held(machine),
            None => consumer(host).map_or(Claim::None, Claim::Dangling),
        };
        Self { claim, host, seen }
    }

    /// The machine whose claim is valid, even if it is being deleted.
    pub(crate) fn claimant(&self) -> Option<&'a HetznerBareMetalMachine> {
        match self.claim {
            Claim::Held(machine) | Claim::Releasing(machine) => Some(machine),
            Claim::None | Claim::Dangling(_) => None,
        }
    }

    /// The machines of any namespace that are bound at least this firmly, with or without a claim.
    pub(crate) fn bound(
        &self,
        at_least: Binding,
    ) -> impl Iterator<Item = &'a HetznerBareMetalMachine> + use<'a> {
        let (machines, host) = (self.seen.machines.iter().map(AsRef::as_ref), self.host);
        machines.filter(move |machine| Binding::of(machine, host) >= at_least)
    }

    /// A machine that is bound at least this firmly, and is not releasing the host.
    pub(crate) fn staying(&self, at_least: Binding) -> Option<&'a HetznerBareMetalMachine> {
        self.bound(at_least).find(|machine| !is_releasing(machine))
    }
}

/// The host that the machine has a valid claim on.
pub(crate) fn host_of<'a>(
    machine: &HetznerBareMetalMachine,
    seen: &'a Observed,
) -> Option<&'a HetznerBareMetalHost> {
    claimed_hosts(machine, seen).find(|host| Binding::of(machine, host) != Binding::None)
}

/// Whether a machine takes a host whose `spec.consumerRef` names it for its own. One that has lost
/// its choice, to a re-applied manifest, does so unless the host remembers another machine.
pub(crate) fn accepts_claim(
    machine: &HetznerBareMetalMachine,
    host: &HetznerBareMetalHost,
) -> bool {
    match (provider_id(machine), chosen_host(machine)) {
        (Some(_), _) => Binding::of(machine, host) == Binding::Running,
        (None, Some(chosen)) => chosen == name(host),
        (None, None) => holder(host).is_none() || Binding::of(machine, host) == Binding::Recorded,
    }
}

/// The hosts whose `spec.consumerRef` names the machine, whether or not the claim is valid.
pub(crate) fn claimed_hosts<'a>(
    machine: &HetznerBareMetalMachine,
    seen: &'a Observed,
) -> impl Iterator<Item = &'a HetznerBareMetalHost> {
    in_namespace(&seen.hosts, machine).filter(|host| consumer(host) == Some(name(machine)))
}

/// Whether the machine is giving up its server. One that is deleted for a move keeps running.
pub(crate) fn is_releasing(machine: &HetznerBareMetalMachine) -> bool {
    is_deleting(machine) && !has_annotation(machine, key::DELETE_FOR_MOVE)
}

/// The name of the host that a machine has chosen, in its own namespace.
pub fn chosen_host(machine: &HetznerBareMetalMachine) -> Option<&str> {
    annotation(machine, key::HOST)?.rsplit('/').next().filter(|name| !name.is_empty())
}

/// The server that a machine's provider ID names, in either format.
pub fn provisioned_server(machine: &HetznerBareMetalMachine) -> Option<u32> {
    identity::server_in(provider_id(machine)?)
}

/// The name of the machine in a host's `spec.consumerRef`.
pub fn consumer(host: &HetznerBareMetalHost) -> Option<&str> {
    host.spec.consumer_ref.as_ref()?.name.as_deref().filter(|name| !name.is_empty())
}

/// The machine that a host's status records, even if `spec.consumerRef` has changed.
pub fn holder(host: &HetznerBareMetalHost) -> Option<&Holder> {
    host.status().holder.as_ref()
}

pub(crate) fn provider_id(machine: &HetznerBareMetalMachine) -> Option<&str> {
    non_blank(&machine.spec.provider_id)
}
