use ironherd_api::machine::HetznerBareMetalMachine;

use super::HostDraft;
use crate::binding::{consumer, is_leaving, names};
use crate::effect::Urgency;
use crate::observed::find;

/// Who holds a host.
#[derive(Clone, Copy)]
pub(super) enum Claim<'a> {
    None,
    /// The host and the machine name each other.
    Held(&'a HetznerBareMetalMachine),
    /// The same, and the machine is being deleted.
    Leaving(&'a HetznerBareMetalMachine),
    /// The named machine is missing or does not name the host. A restore or a move looks like this
    /// for a while, so it is never taken for a release.
    Dangling(&'a str),
}

impl<'a> Claim<'a> {
    pub(super) fn on(host: &HostDraft<'a>) -> Self {
        let Some(name) = consumer(host.before) else { return Self::None };
        match find(&host.seen.machines, host.before, name) {
            Some(machine) if !names(machine, host.before) => Self::Dangling(name),
            Some(machine) if is_leaving(machine) => Self::Leaving(machine),
            Some(machine) => Self::Held(machine),
            None => Self::Dangling(name),
        }
    }

    /// How much a reset matters for the install or the release of the host.
    pub(super) fn urgency(host: &HostDraft<'a>) -> Urgency {
        match Self::on(host) {
            Self::Held(it) | Self::Leaving(it) if host.seen.is_in_control_plane(it) => {
                Urgency::ControlPlane
            }
            _ => Urgency::Provisioning,
        }
    }
}
