//! A host's stored state, as one enum.
//!
//! It is parsed in this crate because only here can [`ProvisioningState`] be matched without a
//! wildcard. So a new state does not compile until every lifecycle handles it. ironherd's own
//! crates share this module. It is not part of the stable interface.

use super::{
    BootStage, CleaningJob, Failure, HetznerBareMetalHost, HetznerBareMetalHostStatus,
    Installation, ProvisioningState,
};
use crate::conditions::reason;

/// The value of `status.wait.for` once the installed system has come up.
pub const FIRST_BOOT_WAIT: &str = "FirstBoot";

macro_rules! states {
    ($($state:ident => $is_transitional:literal,)*) => {
        /// Every state.
        pub const STATES: &[ProvisioningState] = &[$(ProvisioningState::$state),*];

        /// Whether a host leaves the state without anyone acting. The metrics time such states.
        pub fn is_transitional(state: ProvisioningState) -> bool {
            match state {
                $(ProvisioningState::$state => $is_transitional,)*
            }
        }
    };
}
states! {
    Inspecting => true,
    Preparing => true,
    ImageInstalling => true,
    EnsureProvisioned => true,
    Deprovisioning => true,
    Cleaning => true,
    Invalid => false,
    Available => false,
    Provisioned => false,
    Retired => false,
    Unknown => false,
}

/// A host's lifecycle state, with the data that belongs to that state.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// The host has no state: it was just created, or it has lost its status before any install.
    New(Findings),
    /// The hardware is being read from the rescue system.
    Inspecting {
        /// How far the boot into the rescue system has come.
        boot: Boot,
        /// Why the inspection has failed. Set while the host cleans up after it.
        failure: Option<Failure>,
    },
    /// The host is free, but no machine may claim it.
    Invalid(Findings),
    /// A machine may claim the host.
    Available,
    /// The host is claimed, and its server is on the way to the machine's system.
    Provisioning(Install),
    /// The server runs its machine's system.
    Provisioned,
    /// The host is being released into the pool.
    Deprovisioning(Release),
    /// The server has been released into the rescue system, and its disks are being cleaned.
    Cleaning(Clean),
    /// The host is out of the pool until a person returns it.
    Retired,
    /// A newer version of ironherd has set the state. The host is left alone.
    Unknown,
}

/// The results of earlier work on an idle host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Whether the hardware is known.
    pub is_inspected: bool,
    /// Why that work failed, if it did.
    pub failure: Option<Failure>,
}

/// How far a boot into the rescue system has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boot {
    /// No boot is under way.
    NotStarted,
    /// The rescue system is being activated in Robot.
    Arming,
    /// A reset or a reboot may have been sent.
    Booting,
    /// The rescue system has answered.
    Reached,
}

/// How far an install has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Install {
    /// The host is claimed, and nothing has been written to its disks.
    Preparing(Boot),
    /// The installer runs.
    Running(Installation),
    /// The installed system boots for the first time.
    FirstBoot {
        /// The install that has finished.
        installation: Installation,
        /// Whether the installed system has shown any sign of life.
        has_been_up: bool,
    },
    /// Provisioning has failed for good. The host stays in this phase until its machine is deleted.
    Failed(Failure),
}

/// How far a release has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Release {
    /// `kubeadm reset` runs on the installed system.
    ResettingNode,
    /// The server is being booted into the rescue system.
    BootingRescue(Boot),
    /// The server has not reached the rescue system.
    Failed(Failure),
}

/// How far a cleaning has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Clean {
    /// No job runs on the server.
    Pending,
    /// This job may have been started.
    Running(CleaningJob),
    /// The cleaning was given up. Its job may still run.
    Failed(Failure),
}

impl Phase {
    /// Reads the phase from the host's status or, if that was lost, from its record.
    pub fn of(host: &HetznerBareMetalHost) -> Self {
        use ProvisioningState as State;
        let status = host.restored_status();
        let (boot, failure) = (Boot::of(&status), status.failure.clone());
        let is_inspected = status.hardware_details.is_some();
        let Some(state) = status.provisioning_state else {
            return Self::New(Findings { is_inspected, failure });
        };
        match (state, failure, &status.installation) {
            (State::Inspecting, failure, _) => Self::Inspecting { boot, failure },
            (State::Available, None, _) if is_inspected => Self::Available,
            (State::Available | State::Invalid, failure, _) => {
                Self::Invalid(Findings { is_inspected, failure })
            }
            (
                State::Preparing | State::ImageInstalling | State::EnsureProvisioned,
                Some(failure),
                _,
            ) => Self::Provisioning(Install::Failed(failure)),
            (State::Preparing, None, _) => Self::Provisioning(Install::Preparing(boot)),
            (State::ImageInstalling, None, Some(installation)) => {
                Self::Provisioning(Install::Running(installation.clone()))
            }
            (State::EnsureProvisioned, None, Some(installation)) => {
                Self::Provisioning(Install::FirstBoot {
                    installation: installation.clone(),
                    has_been_up: status
                        .wait
                        .as_ref()
                        .is_some_and(|it| it.subject == FIRST_BOOT_WAIT),
                })
            }
            (State::ImageInstalling | State::EnsureProvisioned, None, None) => {
                let message = "The record of the install is lost. The machine must be replaced.";
                Self::Provisioning(Install::Failed(Failure::new(
                    reason::INSTALL_FAILED.into(),
                    message.into(),
                )))
            }
            (State::Provisioned, ..) => Self::Provisioned,
            (State::Deprovisioning, _, Some(installation)) if !installation.node_is_reset => {
                Self::Deprovisioning(Release::ResettingNode)
            }
            (State::Deprovisioning, failure, _) => {
                Self::Deprovisioning(failure.map_or(Release::BootingRescue(boot), Release::Failed))
            }
            (State::Cleaning, Some(failure), _) => Self::Cleaning(Clean::Failed(failure)),
            (State::Cleaning, None, _) => {
                let job = status.cleaning.as_ref().and_then(|cleaning| cleaning.job.clone());
                Self::Cleaning(job.map_or(Clean::Pending, Clean::Running))
            }
            (State::Retired, ..) => Self::Retired,
            (State::Unknown, ..) => Self::Unknown,
        }
    }

    /// Whether the host is on its way back to the pool. That goes on whatever becomes of its machine.
    pub fn is_releasing(&self) -> bool {
        match self {
            Self::Deprovisioning(_) | Self::Cleaning(_) => true,
            Self::New(_) | Self::Inspecting { .. } | Self::Invalid(_) | Self::Available => false,
            Self::Provisioning(_) | Self::Provisioned | Self::Retired | Self::Unknown => false,
        }
    }

    /// Why the host has given up an inspection, an install, a release or a cleaning, if it has.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::New(Findings { failure, .. })
            | Self::Invalid(Findings { failure, .. })
            | Self::Inspecting { failure, .. } => failure.as_ref(),
            Self::Provisioning(Install::Failed(failure))
            | Self::Cleaning(Clean::Failed(failure))
            | Self::Deprovisioning(Release::Failed(failure)) => Some(failure),
            Self::Available
            | Self::Provisioning(_)
            | Self::Provisioned
            | Self::Deprovisioning(Release::ResettingNode | Release::BootingRescue(_))
            | Self::Cleaning(Clean::Pending | Clean::Running(_))
            | Self::Retired
            | Self::Unknown => None,
        }
    }
}

impl Boot {
    fn of(status: &HetznerBareMetalHostStatus) -> Self {
        match status.rescue_boot.as_ref().map(|boot| boot.stage) {
            None => Self::NotStarted,
            Some(BootStage::Arming) => Self::Arming,
            Some(BootStage::Booting) => Self::Booting,
            Some(BootStage::Reached) => Self::Reached,
        }
    }

    /// Whether the server has not been restarted for this boot yet, so that a guard can stop it.
    pub fn is_before_restart(self) -> bool {
        matches!(self, Self::NotStarted | Self::Arming)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::names::annotation::RECORD;

    fn phase(status: &Value, record: &Value) -> Phase {
        let metadata = json!({"annotations": {RECORD: record.to_string()}});
        let host = json!({"metadata": metadata, "spec": {"serverID": 1}, "status": status});
        Phase::of(&from_value(host).unwrap())
    }

    #[test]
    fn the_status_gives_the_phase() {
        let (failed, install) = (
            json!({"reason": "a", "message": "b"}),
            json!({"id": "1", "osKeyFingerprint": "", "starts": 1}),
        );
        let failure: Failure = from_value(failed.clone()).unwrap();
        let installation: Installation = from_value(install.clone()).unwrap();
        let booting = json!({"stage": "Booting", "resets": 1, "credentials": {}});
        let up = json!({"for": "FirstBoot", "until": "2026-01-01T00:00:00Z"});
        for (state, mut status, expected) in [
            ("inspecting", json!({}), Phase::Inspecting { boot: Boot::NotStarted, failure: None }),
            ("available", json!({"hardwareDetails": {}}), Phase::Available),
            ("available", json!({}), Phase::Invalid(Findings::default())),
            (
                "preparing",
                json!({"rescueBoot": booting}),
                Phase::Provisioning(Install::Preparing(Boot::Booting)),
            ),
            (
                "preparing",
                json!({"failure": failed}),
                Phase::Provisioning(Install::Failed(failure.clone())),
            ),
            (
                "ensure-provisioned",
                json!({"installation": install, "wait": up}),
                Phase::Provisioning(Install::FirstBoot { installation, has_been_up: true }),
            ),
            (
                "deprovisioning",
                json!({"installation": install}),
                Phase::Deprovisioning(Release::ResettingNode),
            ),
            (
                "deprovisioning",
                json!({"failure": failed}),
                Phase::Deprovisioning(Release::Failed(failure)),
            ),
            ("cleaning", json!({}), Phase::Cleaning(Clean::Pending)),
            ("a-later-state", json!({}), Phase::Unknown),
        ] {
            status["provisioningState"] = state.into();
            assert_eq!(phase(&status, &json!({"serverID": 1, "retired": true})), expected);
        }
        let lost = phase(&json!({"provisioningState": "image-installing"}), &json!({}));
        assert!(matches!(lost, Phase::Provisioning(Install::Failed(_))), "{lost:?}");
    }

    #[test]
    fn the_record_stands_in_for_a_lost_status() {
        let install = json!({"id": "1", "osKeyFingerprint": "", "starts": 1});
        for (record, expected) in [
            (json!({"serverID": 1, "retired": true}), Phase::Retired),
            (json!({"serverID": 2, "retired": true}), Phase::New(Findings::default())),
            (
                json!({"serverID": 1, "hardwareDetails": {}}),
                Phase::New(Findings { is_inspected: true, failure: None }),
            ),
            (
                json!({"serverID": 1, "installation": install}),
                Phase::Provisioning(Install::Running(from_value(install.clone()).unwrap())),
            ),
            (json!({"serverID": 1, "cleaning": {}}), Phase::Cleaning(Clean::Pending)),
            (
                json!({"serverID": 1, "deprovisioning": true, "cleaning": {}}),
                Phase::Deprovisioning(Release::BootingRescue(Boot::NotStarted)),
            ),
        ] {
            assert_eq!(phase(&Value::Null, &record), expected);
        }
    }
}
