//! The settings that all steps share.

use std::num::NonZeroU16;

use crate::prelude::*;

/// The values of the operator's flags.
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
    /// How long the installed system may then take to finish cloud-init.
    pub first_boot_timeout: SignedDuration,
    /// How long a deletion waits for the server or for Robot.
    pub release_timeout: SignedDuration,
    /// How long a host is reserved for the control plane whose machine has released it.
    pub reservation_timeout: SignedDuration,
    /// How long a host is reserved for the successor of a machine with `reuseHost`.
    pub reuse_timeout: SignedDuration,
    /// How long erasing a host's disks may take.
    pub erase_timeout: SignedDuration,
    /// How often a busy server is polled.
    pub poll_interval: SignedDuration,
    /// How long a server gets to recover by itself, after it has stopped answering or after other
    /// Nodes have come back from an outage.
    pub settling_time: SignedDuration,
    /// How often an idle Hetzner Cloud project is checked for drift.
    pub sync_period: SignedDuration,
    /// Whether kubelets' requests for serving certificates are approved or denied.
    pub approves_certificates: bool,
    /// How many workers of one cluster remediations may reboot at once.
    pub max_worker_reboots: NonZeroU16,
}

impl Settings {
    /// How long a list from Hetzner Cloud may be cached. This is less than its poll intervals.
    pub fn cloud_list_age(&self) -> SignedDuration {
        self.cloud_poll_interval().min(self.sync_period) / 5 * 4
    }

    /// Whether `--watch-filter` excludes the object.
    pub(crate) fn filters_out(&self, object: &impl Resource) -> bool {
        let value = object.labels().get(label::WATCH_FILTER);
        self.watch_filter.as_ref().is_some_and(|wanted| value != Some(wanted))
    }

    /// How often a Hetzner Cloud project is polled while a change is in progress.
    pub(crate) fn cloud_poll_interval(&self) -> SignedDuration {
        self.poll_interval.saturating_mul(5)
    }

    /// The least time between two changes of a vSwitch. Robot allows 100 an hour.
    pub(crate) fn vswitch_pause(&self) -> SignedDuration {
        self.poll_interval.saturating_mul(30)
    }

    /// How long to wait out a transient problem: a failed call, an unreachable server, a slow udev.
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
            reuse_timeout: SignedDuration::from_hours(2),
            erase_timeout: SignedDuration::from_hours(72),
            poll_interval: SignedDuration::from_secs(2),
            settling_time: SignedDuration::from_mins(2),
            sync_period: SignedDuration::from_mins(1),
            approves_certificates: true,
            max_worker_reboots: NonZeroU16::MIN.saturating_add(1),
        }
    }
}
