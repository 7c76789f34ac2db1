//! The one thing that a host waits for, and its deadline.

use ironherd_api::host::Wait;
use ironherd_api::host::phase::FIRST_BOOT_WAIT;

use super::HostDraft;
use crate::prelude::*;

/// Rounds a deadline up to the whole seconds that are stored, so that no wait is too short.
const ROUND_UP: SignedDuration = SignedDuration::from_nanos(999_999_999);

/// What a host waits for. It is stored in `status.wait.for`, so the texts must not change.
#[derive(Clone, Copy)]
pub(super) struct Awaited(&'static str);

impl Awaited {
    pub(super) const ARMING: Self = Self("Arming");
    pub(super) const QUOTA: Self = Self("Quota");
    pub(super) const RESCUE_SYSTEM: Self = Self("RescueSystem");
    pub(super) const LOGIN: Self = Self("Login");
    pub(super) const HARDWARE: Self = Self("Hardware");
    pub(super) const SURVEY: Self = Self("Survey");
    pub(super) const REGISTRY: Self = Self("Registry");
    pub(super) const RENAME: Self = Self("Rename");
    pub(super) const INSTALLER: Self = Self("Installer");
    pub(super) const REBOOT: Self = Self("Reboot");
    pub(super) const FIRST_BOOT: Self = Self(FIRST_BOOT_WAIT);
    pub(super) const CLEANING_JOB: Self = Self("CleaningJob");
    pub(super) const NODE_RESET: Self = Self("NodeReset");
}

impl HostDraft<'_> {
    /// The deadline of a wait, which starts now unless it is running already.
    pub(super) fn deadline(&mut self, awaited: Awaited, within: SignedDuration) -> Timestamp {
        let fresh = Wait::new(awaited.0.into(), api_time(later(self.now, within + ROUND_UP)));
        let wait = &mut self.status_mut().wait;
        wait.take_if(|wait| wait.subject != fresh.subject);
        wait.get_or_insert(fresh).until.0
    }

    /// Starts a wait again, even if the same one is running.
    pub(super) fn restart_wait(&mut self, awaited: Awaited, within: SignedDuration) {
        self.status_mut().wait = None;
        self.deadline(awaited, within);
    }

    /// When this wait ends, if it is the one that is running.
    pub(super) fn running_wait(&self, awaited: Awaited) -> Option<Timestamp> {
        let wait = self.status().wait.as_ref().filter(|wait| wait.subject == awaited.0)?;
        Some(wait.until.0).filter(|until| self.now < *until)
    }

    /// When this wait began, if the host is in it. `within` is its length.
    pub(super) fn wait_began(&self, awaited: Awaited, within: SignedDuration) -> Option<Timestamp> {
        let wait = self.status().wait.as_ref().filter(|wait| wait.subject == awaited.0)?;
        Some(later(wait.until.0, -within))
    }

    pub(super) fn is_waiting_for(&self, awaited: Awaited) -> bool {
        self.status().wait.as_ref().is_some_and(|wait| wait.subject == awaited.0)
    }

    pub(super) fn is_overdue(&mut self, awaited: Awaited, within: SignedDuration) -> bool {
        self.deadline(awaited, within) <= self.now
    }

    pub(super) fn stop_waiting(&mut self, awaited: Awaited) {
        self.status_mut().wait.take_if(|wait| wait.subject == awaited.0);
    }

    pub(super) fn has_wait_ended(&self) -> bool {
        self.status().wait.as_ref().is_some_and(|wait| wait.until.0 <= self.now)
    }

    /// Polls the server over SSH. Once the wait has ended it retries, since that answer is final.
    pub(super) fn poll_ssh<T: FromReply>(&self, question: SshCall) -> Flow<Result<T, RemoteError>> {
        if self.has_wait_ended() { self.ssh_retrying(question) } else { self.ssh(question) }
    }

    /// Pauses the deadline, while an error of the operator itself blocks the host.
    pub(super) fn suspend_wait(&mut self) {
        let earlier = self.before.status().wait.as_ref();
        let now = api_time(self.now);
        let Some(wait) = &mut self.status_mut().wait else { return };
        match earlier.filter(|it| it.subject == wait.subject && it.suspended_at.is_some()) {
            Some(suspended) => *wait = suspended.clone(),
            None => wait.suspended_at = Some(now),
        }
    }

    /// Extends the deadline by the time for which it was paused.
    pub(super) fn resume_wait(&mut self) {
        let wait = self.object.status.as_mut().and_then(|status| status.wait.as_mut());
        if let Some(wait) = wait
            && let Some(since) = wait.suspended_at.take()
        {
            let lost = since.0.duration_until(self.now).max(SignedDuration::ZERO);
            wait.until = api_time(later(wait.until.0, lost));
        }
    }
}
