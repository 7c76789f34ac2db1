//! The settings that all steps share.

use std::num::NonZeroU16;

use ironherd_api::names::label;
use jiff::SignedDuration;
use kube::{Resource, ResourceExt};

/// What the operator's flags decide.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Handle only objects whose watch-filter label has this value.
    pub watch_filter: Option<String>,
    /// Inspect a new host only once an annotation asks for it.
    pub inspect_only_annotated: bool,
    /// The port of the rescue system's SSH server.
    pub rescue_ssh_port: u16,
    /// How long one reboot or reset may take until SSH answers.
    pub boot_timeout: SignedDuration,
    /// How long the installer may run.
    pub install_timeout: SignedDuration,
    /// How long the installed system may take from then on to finish cloud-init.
    pub first_boot_timeout: SignedDuration,
    /// How long a deletion waits for the server or for Robot.
    pub release_timeout: SignedDuration,
    /// How long a host that a control plane machine has left is kept for that control plane.
    pub reservation_timeout: SignedDuration,
    /// The time between two looks at a server that is at work.
    pub poll_interval: SignedDuration,
    /// How long a server that has just gone silent, or whose neighbours have just come back from
    /// an outage, is given to come back by itself.
    pub settling_time: SignedDuration,
    /// The time between two looks at a Hetzner Cloud project in which nothing is under way.
    pub sync_period: SignedDuration,
    /// Whether kubelets' requests for serving certificates are judged.
    pub approves_certificates: bool,
    /// How many workers of one cluster remediations may reboot at once.
    pub max_worker_reboots: NonZeroU16,
}

impl Settings {
    /// For how long one list of a Hetzner Cloud project may serve all who ask. It is less than the
    /// shortest time between two looks.
    pub fn cloud_list_age(&self) -> SignedDuration {
        self.cloud_poll_interval().min(self.sync_period) / 5 * 4
    }

    /// Whether `--watch-filter` excludes the object.
    pub(crate) fn filters_out(&self, object: &impl Resource) -> bool {
        let value = object.labels().get(label::WATCH_FILTER);
        self.watch_filter.as_ref().is_some_and(|wanted| value != Some(wanted))
    }

    /// The time between two looks at a project in which something is under way.
    pub(crate) fn cloud_poll_interval(&self) -> SignedDuration {
        self.poll_interval.saturating_mul(5)
    }

    /// How long a passing trouble is given to pass: a failed call, a silent server, a late udev.
    pub(crate) fn retry_interval(&self) -> SignedDuration {
        self.poll_interval.saturating_mul(15)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            watch_filter: None,
            inspect_only_annotated: false,
            rescue_ssh_port: 22,
            boot_timeout: SignedDuration::from_mins(10),
            install_timeout: SignedDuration::from_mins(30),
            first_boot_timeout: SignedDuration::from_mins(20),
            release_timeout: SignedDuration::from_mins(5),
            reservation_timeout: SignedDuration::from_mins(10),
            poll_interval: SignedDuration::from_secs(2),
            settling_time: SignedDuration::from_mins(2),
            sync_period: SignedDuration::from_mins(1),
            approves_certificates: true,
            max_worker_reboots: NonZeroU16::MIN.saturating_add(1),
        }
    }
}
