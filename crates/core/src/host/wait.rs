//! The one thing that a host waits for, and its deadline.

use ironherd_api::host::Wait;
use ironherd_api::remote::RemoteError;
use jiff::{SignedDuration, Timestamp};

use super::HostDraft;
use crate::draft::{later, stored};
use crate::effect::{FromReply, SshCall};
use crate::flow::Flow;

/// Stored times have whole seconds, and a wait must not come out shorter than it was meant.
const ROUND_UP: SignedDuration = SignedDuration::from_nanos(999_999_999);

/// What a host can wait for. It waits for one thing at a time.
#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Arming,
    Quota,
    Rescue,
    Login,
    Hardware,
    Survey,
    Registry,
    Rename,
    Installer,
    Reboot,
    FirstBoot,
    NodeReset,
}

impl Awaited {
    /// The name is stored, so it must not change.
    fn name(self) -> &'static str {
        match self {
            Self::Arming => "Arming",
            Self::Quota => "Quota",
            Self::Rescue => "RescueSystem",
            Self::Login => "Login",
            Self::Hardware => "Hardware",
            Self::Survey => "Survey",
            Self::Registry => "Registry",
            Self::Rename => "Rename",
            Self::Installer => "Installer",
            Self::Reboot => "Reboot",
            Self::FirstBoot => "FirstBoot",
            Self::NodeReset => "NodeReset",
        }
    }
}

impl HostDraft<'_> {
    /// The deadline of a wait, which starts now unless it is running already.
    pub(super) fn deadline(&mut self, awaited: Awaited, within: SignedDuration) -> Timestamp {
        let fresh = Wait::new(awaited.name().into(), stored(later(self.now, within + ROUND_UP)));
        let wait = &mut self.status().wait;
        wait.take_if(|wait| wait.subject != fresh.subject);
        wait.get_or_insert(fresh).until.0
    }

    /// When this wait ends, if it is the one that is running.
    pub(super) fn running_wait(&mut self, awaited: Awaited) -> Option<Timestamp> {
        let wait = self.status().wait.as_ref().filter(|wait| wait.subject == awaited.name())?;
        Some(wait.until.0).filter(|until| self.now < *until)
    }

    pub(super) fn is_waiting_for(&mut self, awaited: Awaited) -> bool {
        self.status().wait.as_ref().is_some_and(|wait| wait.subject == awaited.name())
    }

    pub(super) fn is_overdue(&mut self, awaited: Awaited, within: SignedDuration) -> bool {
        self.deadline(awaited, within) <= self.now
    }

    pub(super) fn stop_waiting(&mut self, awaited: Awaited) {
        self.status().wait.take_if(|wait| wait.subject == awaited.name());
    }

    pub(super) fn has_wait_ended(&self) -> bool {
        let wait = self.object.status.as_ref().and_then(|status| status.wait.as_ref());
        wait.is_some_and(|wait| wait.until.0 <= self.now)
    }

    /// Asks the server how far it has come. The last look of a wait decides, so it insists.
    pub(super) fn look<T: FromReply>(&self, question: SshCall) -> Flow<Result<T, RemoteError>> {
        if self.has_wait_ended() { self.ssh_insisting(question) } else { self.ssh(question) }
    }

    /// Stops the clock, for a step that a fault of the operator's has cut short.
    pub(super) fn suspend_wait(&mut self) {
        let earlier = self.before.status.as_ref().and_then(|status| status.wait.as_ref());
        let now = stored(self.now);
        let Some(wait) = &mut self.status().wait else { return };
        match earlier.filter(|it| it.subject == wait.subject && it.suspended_at.is_some()) {
            Some(suspended) => *wait = suspended.clone(),
            None => wait.suspended_at = Some(now),
        }
    }

    /// Gives back the time for which the clock has stood.
    pub(super) fn resume_wait(&mut self) {
        let wait = self.object.status.as_mut().and_then(|status| status.wait.as_mut());
        if let Some(wait) = wait
            && let Some(since) = wait.suspended_at.take()
        {
            let lost = since.0.duration_until(self.now).max(SignedDuration::ZERO);
            wait.until = stored(later(wait.until.0, lost));
        }
    }
}
