//! The deadline of an install, which counts only the time that the server takes.

use ironherd_api::cloud_machine::ImageInstall;

use super::MachineDraft;
use crate::prelude::*;

/// The install's status, which is created with its deadline if there is none.
pub(super) fn begin<'m>(machine: &'m mut MachineDraft<'_>) -> &'m mut ImageInstall {
    let allowed = machine.settings.boot_timeout.saturating_add(machine.settings.install_timeout);
    let deadline = api_time(later(machine.now, allowed));
    machine.status_mut().install.get_or_insert(ImageInstall::new(deadline))
}

/// Pauses the deadline, unless the machine is waiting for the server itself.
pub(super) fn pause(machine: &mut MachineDraft<'_>, waiting: &NotReady) {
    let now = api_time(machine.now);
    let install = machine.object.status.as_mut().and_then(|status| status.install.as_mut());
    if let Some(install) = install.filter(|_| waiting.reason != reason::INSTALLING) {
        install.held_up_since.get_or_insert(now);
    }
}

/// Extends the deadline by the time for which it was paused, and returns it.
pub(super) fn resume(machine: &mut MachineDraft<'_>) -> Timestamp {
    let now = machine.now;
    let install = begin(machine);
    if let Some(since) = install.held_up_since.take() {
        let lost = now.duration_since(since.0).max(SignedDuration::ZERO);
        install.deadline = api_time(later(install.deadline.0, lost));
    }
    install.deadline.0
}

pub(super) fn set(machine: &mut MachineDraft<'_>, within: SignedDuration) {
    let deadline = api_time(later(machine.now, within));
    let install = begin(machine);
    (install.deadline, install.held_up_since) = (deadline, None);
}
