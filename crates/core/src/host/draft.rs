//! Helpers that every phase of a host uses.

use ironherd_api::host::ProvisioningState as State;
use ironherd_api::host::phase::Phase;

use super::wait::Awaited;
use crate::prelude::*;
use crate::rules::hosts::holders::{Claim, Holders};
use crate::rules::install::Installable;
use crate::rules::robot::{Account, report_bad_credentials};

pub(super) type HostDraft<'a> = Draft<'a, HetznerBareMetalHost>;

impl<'a> HostDraft<'a> {
    pub(super) fn of(
        host: &'a HetznerBareMetalHost,
        seen: &'a Observed,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let mut draft = Self::new(host, seen, settings, now);
        draft.is_ending = match draft.holders().claim {
            Claim::Held(_) => false,
            Claim::Releasing(_) => true,
            Claim::None | Claim::Dangling(_) => is_deleting(host) || Phase::of(host).is_releasing(),
        };
        draft
    }

    pub(super) fn server(&self) -> u32 {
        self.before.spec.server_id
    }

    pub(super) fn holders(&self) -> Holders<'a> {
        Holders::of(self.before, self.seen)
    }

    /// How urgent a reset is for the host's install or release.
    pub(super) fn urgency(&self) -> Urgency {
        let claimant = self.holders().claimant();
        let is_control_plane = claimant.is_some_and(|it| self.seen.is_in_control_plane(it));
        if is_control_plane { Urgency::ControlPlane } else { Urgency::Provisioning }
    }

    pub(super) fn set_state(&mut self, state: Option<State>) {
        if self.status().provisioning_state != state {
            self.status_mut().provisioning_state = state;
            self.status_mut().wait = None;
            // A cleaning lasts through the reboots that it needs, and ends in any other state.
            if !matches!(state, Some(State::Cleaning | State::Deprovisioning)) {
                self.status_mut().cleaning = None;
            }
            if state == Some(State::Available) {
                self.event(reason::STATE_CHANGED, "The host is available.");
            } else if state == Some(State::Provisioned) {
                self.log(reason::STATE_CHANGED, "The host is provisioned.");
            }
        }
    }

    /// Enters a state in which the host is busy, and reports what it is doing.
    pub(super) fn enter(&mut self, state: State, reason: &'static str, message: impl Into<String>) {
        self.set_state(Some(state));
        self.report(&NotReady::new(reason, message));
    }

    /// Reports what the host is doing, in a step that does not end with a [`NotReady`].
    pub(super) fn report(&mut self, doing: &NotReady) {
        self.set_false(READY, doing);
        self.show_progress(doing);
    }

    /// Copies why the host is not ready into the condition that its phase works towards.
    pub(super) fn show_progress(&mut self, why: &NotReady) {
        if let Some(goal) = goal(&self.object) {
            self.set_false(goal, why);
        }
    }

    /// Fails the current phase for good. The next step cleans up.
    pub(super) fn give_up(&mut self, reason: &'static str, message: String) -> Halt {
        HetznerBareMetalHost::give_up(self, NotReady::new(reason, message))
    }

    /// Records since when a server that is being provisioned has not answered SSH.
    pub(super) fn note_silence(&mut self) {
        let latest = self.seen.latest(|effect| matches!(effect, Effect::Ssh(_)));
        let is_silent = matches!(latest, Some((_, Err(Fault::Remote(RemoteError::Unreachable)))))
            && goal(&self.object) == Some(PROVISION_SUCCEEDED);
        // Silence is normal in a reboot, so it is recorded only once that is slow.
        let first = match self.wait_began(Awaited::REBOOT, self.settings.boot_timeout) {
            Some(began) => (later(began, self.settings.settling_time) <= self.now).then_some(began),
            None => Some(self.now),
        };
        let since = self.status().silent_since.clone().or(first.map(api_time));
        self.status_mut().silent_since = since.filter(|_| is_silent);
    }

    /// Calls Robot. Any fault ends the step, and is shown in the right condition.
    pub(super) fn robot<T: FromReply>(
        &mut self,
        account: &Account<'_>,
        call: RobotCall,
    ) -> Flow<T> {
        self.try_robot(account, call)?.map_err(|fault| self.on_fault(account, fault))
    }

    /// Calls Robot, and leaves a fault to the caller.
    pub(super) fn try_robot<T: FromReply>(
        &mut self,
        account: &Account<'_>,
        call: RobotCall,
    ) -> Flow<Result<T, Fault>> {
        // The operator answers this call by itself, so it says nothing about the credentials.
        let reaches_robot = !matches!(call, RobotCall::ReserveReset(..));
        let result = self.call(account.effect(call))?;
        if reaches_robot && result.is_ok() {
            self.set_true(ROBOT_CREDENTIALS_AVAILABLE);
        }
        Ok(result)
    }

    pub(super) fn on_fault(&mut self, account: &Account<'_>, fault: Fault) -> Halt {
        let why = account.explain(self, &fault);
        report_bad_credentials(self, &why);
        match fault {
            Fault::ServerNotFound => self.set_false_and_warn(CLUSTER_ASSOCIATED, why),
            Fault::NotOffered(what) => {
                let message = format!("Robot cannot boot this server into rescue: {what}.");
                self.give_up(reason::NO_RESET, message)
            }
            _ => why.into(),
        }
    }

    /// Keeps the stored Robot errors until the pending call has answered. Otherwise an answer from
    /// the cached server list would clear them and that call set them again, at two writes per try.
    pub(super) fn keep_robot_errors(&mut self) {
        for type_ in [CLUSTER_ASSOCIATED, ROBOT_CREDENTIALS_AVAILABLE] {
            if let Some(old) = self.before.false_condition(type_) {
                self.set_false(type_, &old.into());
            }
        }
    }
}

impl Installable for HetznerBareMetalHost {
    fn starts(&mut self) -> Option<&mut i32> {
        self.status_mut().installation.as_mut().map(|installation| &mut installation.starts)
    }

    fn give_up(host: &mut HostDraft<'_>, why: NotReady) -> Halt {
        host.warn(&why);
        host.report(&why);
        host.status_mut().failure = Some(Failure::new(why.reason.into(), why.message));
        host.status_mut().wait = None;
        Halt::StartOver
    }
}

/// The condition that becomes true when the host's phase succeeds.
fn goal(host: &HetznerBareMetalHost) -> Option<&'static str> {
    match Phase::of(host) {
        Phase::New(_) | Phase::Inspecting { .. } => Some(HARDWARE_INSPECTED),
        Phase::Provisioning(_) => Some(PROVISION_SUCCEEDED),
        Phase::Invalid(_)
        | Phase::Available
        | Phase::Provisioned
        | Phase::Deprovisioning(_)
        | Phase::Cleaning(_)
        | Phase::Retired
        | Phase::Unknown => None,
    }
}
