//! Where a host's server should answer SSH.

use std::net::IpAddr;

use ironherd_api::conditions::reason::HOST_KEY_UNREADABLE;
use ironherd_api::host::BootStage;
use ironherd_api::host::phase::{Install, Phase};

use super::title;
use crate::prelude::*;
use crate::rules::hosts::holders::consumer;
use crate::rules::hosts::retirement::is_retired;
use crate::rules::hosts::{caph, in_maintenance, installed, record};

/// What a host needs.
#[derive(Clone, Debug, PartialEq)]
pub struct HostNeeds {
    /// The host.
    pub name: String,
    /// Its server's number.
    pub server: u32,
    /// Whether its hardware has been read, which takes a boot of the rescue system.
    pub is_inspected: bool,
    /// Whether it is blocked because Robot's record of its host keys cannot be read.
    pub doubts_host_keys: bool,
    /// The clusters of which one must have the server in its Robot account.
    pub clusters: Vec<String>,
    /// The address that the operator uses, once it has one.
    pub address: Option<IpAddr>,
    /// SSH should answer on one of these. Empty if its machine does not allow SSH.
    pub ports: Vec<u16>,
    /// Whether SSH is expected to answer now.
    pub readiness: Readiness,
}

/// Whether a server is expected to be up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    /// It should be up.
    Up,
    /// It may be between two systems.
    Booting,
    /// It is retired or in maintenance.
    OutOfService,
}

pub(super) fn needs(
    host: &HetznerBareMetalHost,
    clusters: Vec<String>,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> HostNeeds {
    // The operator may not have reconciled the host since a takeover or a move.
    let mut host = caph::adopt(host, seen, now).unwrap_or_else(|| host.clone());
    record::restore(&mut host);
    let (status, phase) = (host.status(), Phase::of(&host));

    let machine = consumer(&host).and_then(|name| find(&seen.machines, &host, name));
    let (own, rescue) = (machine.and_then(installed::port), Some(settings.rescue_ssh_port));
    let has_installed = status.installation.as_ref().is_some_and(|it| it.finished);
    let ports = match phase {
        Phase::Provisioned => [own, None],
        Phase::Provisioning(Install::FirstBoot { .. })
        | Phase::Provisioning(Install::Failed(_))
            if has_installed =>
        {
            [own, rescue.filter(|_| status.reboot.is_some())]
        }
        Phase::New(_)
        | Phase::Provisioning(Install::FirstBoot { .. })
        | Phase::Deprovisioning(_)
        | Phase::Unknown => [own, rescue],
        Phase::Inspecting { .. }
        | Phase::Invalid(_)
        | Phase::Available
        | Phase::Provisioning(_)
        | Phase::Cleaning(_)
        | Phase::Retired => [rescue, None],
    };
    let mut ports: Vec<_> = ports.into_iter().flatten().collect();
    ports.dedup();

    let is_booting = status.rescue_boot.as_ref().is_some_and(|it| it.stage != BootStage::Reached)
        || status.reboot.is_some()
        || matches!(phase, Phase::Provisioning(Install::FirstBoot { .. }));
    let readiness = if is_booting && status.failure.is_none() {
        Readiness::Booting
    } else if consumer(&host).is_none() && (is_retired(&host) || in_maintenance(&host)) {
        Readiness::OutOfService
    } else {
        Readiness::Up
    };
    HostNeeds {
        name: title(&host),
        server: host.spec.server_id,
        is_inspected: status.hardware_details.is_some(),
        doubts_host_keys: status.conditions.iter().any(|it| it.reason == HOST_KEY_UNREADABLE),
        clusters,
        address: installed::main_address(status),
        ports,
        readiness,
    }
}
