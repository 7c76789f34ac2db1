use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    CleaningStatus, FailedBoots, Failure, HetznerBareMetalHost, HetznerBareMetalHostStatus, Holder,
    Installation, PrivateAddress, ProvisioningState as State, Reboot, ResolvedRule,
};
use crate::hardware::HardwareDetails;
use crate::names::annotation::RECORD;

/// The part of a host's status that cannot be observed again without a reboot.
///
/// A move or a restore drops the status but keeps annotations, so this is mirrored into
/// [`RECORD`](crate::names::annotation::RECORD). Fields may be added, and none ever changes its
/// meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostRecord {
    /// The server that the record describes, so that it is ignored in a manifest copied for
    /// another.
    #[serde(rename = "serverID")]
    pub server_id: u32,
    /// The server's main IPv4 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<String>,
    /// The server's IPv6 address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<String>,
    /// The server's address on a vSwitch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_address: Option<PrivateAddress>,
    /// The server's name in Robot, if it is known not to come from another management cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_server_name: Option<String>,
    /// The hardware.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_details: Option<HardwareDetails>,
    /// What the rule of the hints has been resolved to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_rule: Option<ResolvedRule>,
    /// The disks of the earlier hints, while a rule has yet to be resolved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub root_disks: Vec<String>,
    /// The install that has started on the disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<Installation>,
    /// The machine that the install is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// The boot into the installed system that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Reboot>,
    /// Whether the server must reach the rescue system before it is free.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprovisioning: bool,
    /// The cleaning of the disks that must end before the host is free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleaning: Option<CleaningStatus>,
    /// Whether the host is retired, and so must be inspected again when it returns to the pool.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// Consecutive installs whose system never booted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_boots: Option<FailedBoots>,
    /// Why work was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

// These conversions name every field, so a new one does not compile until it is handled.
#[doc(hidden)]
impl HostRecord {
    /// The record in the host's annotation, unless it is unreadable or about another server.
    pub fn stored_in(host: &HetznerBareMetalHost) -> Option<Self> {
        let json = host.metadata.annotations.as_ref()?.get(RECORD)?;
        serde_json::from_str(json).ok().filter(|it: &Self| it.server_id == host.spec.server_id)
    }

    /// Builds the record from the host's status. `None` if there is nothing worth keeping.
    pub fn of(host: &HetznerBareMetalHost) -> Option<Self> {
        let HetznerBareMetalHostStatus {
            provisioning_state,
            hardware_details,
            ipv4,
            ipv6,
            own_server_name,
            holder,
            installation,
            reboot,
            failed_boots,
            failure,
            resolved_rule,
            private_address,
            cleaning,
            root_disks,
            // These start over after a lost status, or are stored elsewhere.
            reserved_for: _,
            rescue_boot: _,
            wait: _,
            silent_since: _,
            retirement_cause: _,
            timers: _,
            conditions: _,
        } = host.status.as_ref()?;
        let (deprovisioning, retired) = match provisioning_state {
            Some(State::Deprovisioning) => (true, false),
            Some(State::Retired) => (false, true),
            // These states follow from the hardware, the install, the cleaning and the machine.
            None
            | Some(
                State::Inspecting
                | State::Invalid
                | State::Available
                | State::Preparing
                | State::ImageInstalling
                | State::EnsureProvisioned
                | State::Provisioned
                | State::Cleaning
                | State::Unknown,
            ) => (false, false),
        };
        let has_rule = host.spec.root_device_hints.as_ref().is_some_and(|it| it.rule.is_some());
        let awaits_rule = has_rule && resolved_rule.is_none();
        let record = Self {
            server_id: 0,
            ipv4: None,
            ipv6: None,
            own_server_name: own_server_name.clone(),
            hardware_details: hardware_details.clone(),
            // `kubeadm reset` is safe to repeat, so its end is not worth a write.
            installation: installation
                .clone()
                .map(|it| Installation { node_is_reset: false, ..it }),
            holder: holder.clone().filter(|_| installation.is_some()),
            reboot: reboot.clone(),
            deprovisioning,
            retired,
            failed_boots: failed_boots.clone(),
            failure: failure.clone(),
            resolved_rule: resolved_rule.clone(),
            root_disks: if awaits_rule { root_disks.clone() } else { Vec::new() },
            cleaning: cleaning.clone(),
            private_address: private_address.clone(),
        };
        // Addresses alone need no record, since they can be read from Robot again.
        (record != Self::default()).then(|| Self {
            server_id: host.spec.server_id,
            ipv4: ipv4.clone(),
            ipv6: ipv6.clone(),
            ..record
        })
    }

    fn restore_over(self, status: HetznerBareMetalHostStatus) -> HetznerBareMetalHostStatus {
        let Self {
            server_id: _,
            ipv4,
            ipv6,
            own_server_name,
            hardware_details,
            installation,
            holder,
            reboot,
            deprovisioning,
            retired,
            failed_boots,
            failure,
            resolved_rule,
            private_address,
            cleaning,
            root_disks,
        } = self;
        // The other states follow from the hardware, the hints and the machine.
        let provisioning_state = match &installation {
            _ if retired => Some(State::Retired),
            _ if deprovisioning => Some(State::Deprovisioning),
            _ if cleaning.is_some() => Some(State::Cleaning),
            Some(installation) if installation.finished => Some(State::EnsureProvisioned),
            Some(_) => Some(State::ImageInstalling),
            None => None,
        };
        HetznerBareMetalHostStatus {
            provisioning_state,
            ipv4,
            ipv6,
            own_server_name,
            hardware_details,
            installation,
            holder,
            reboot,
            failed_boots,
            failure,
            resolved_rule,
            private_address,
            cleaning,
            root_disks,
            ..status
        }
    }
}

#[doc(hidden)]
impl HetznerBareMetalHost {
    /// The host's status. If that has no state, as after a move, it is rebuilt from the record.
    pub fn restored_status(&self) -> Cow<'_, HetznerBareMetalHostStatus> {
        let status = self.status.as_ref().map_or_else(Cow::default, Cow::Borrowed);
        match status.provisioning_state.is_none().then(|| HostRecord::stored_in(self)).flatten() {
            Some(record) => Cow::Owned(record.restore_over(status.into_owned())),
            None => status,
        }
    }
}
