//! What all states of a host do to its working copy.

use ironherd_api::conditions::{
    CLUSTER_ASSOCIATED, HARDWARE_INSPECTED, PROVISION_SUCCEEDED, READY,
    ROBOT_CREDENTIALS_AVAILABLE, reason,
};
use ironherd_api::host::{
    Failure, HetznerBareMetalHost, HetznerBareMetalHostStatus, ProvisioningState as State,
};
use ironherd_api::remote::RemoteError;

use crate::draft::{Draft, stored};
use crate::effect::{Effect, Fault, FromReply, Outcome, RobotCall};
use crate::flow::{Flow, Halt, Stall};
use crate::kind::Kind;
use crate::robot::{Account, blame_credentials};
use crate::standing;

pub(super) type HostDraft<'a> = Draft<'a, HetznerBareMetalHost>;

impl HostDraft<'_> {
    pub(super) fn status(&mut self) -> &mut HetznerBareMetalHostStatus {
        self.object.status.get_or_insert_default()
    }

    pub(super) fn state(&self) -> Option<State> {
        standing::state(&self.object)
    }

    pub(super) fn server(&self) -> u32 {
        self.before.spec.server_id
    }

    pub(super) fn set_state(&mut self, state: Option<State>) {
        if self.state() != state {
            self.status().provisioning_state = state;
            self.status().wait = None;
            if let Some(state @ (State::Available | State::Provisioned)) = state {
                self.note(reason::STATE_CHANGED, format!("The host is {state}."));
            }
        }
    }

    /// Enters a state in which the host is at work.
    pub(super) fn enter(&mut self, state: State, doing: &Stall) {
        self.set_state(Some(state));
        self.report(doing);
    }

    /// Says what the host is doing, in a step that ends with an effect instead of a stall.
    pub(super) fn report(&mut self, doing: &Stall) {
        self.set_false(READY, doing);
        self.show_progress(doing);
    }

    /// Repeats why the host is not ready in the condition that its state works towards.
    pub(super) fn show_progress(&mut self, stall: &Stall) {
        match self.state() {
            None | Some(State::Inspecting) => self.set_false(HARDWARE_INSPECTED, stall),
            Some(State::Preparing | State::ImageInstalling | State::EnsureProvisioned) => {
                self.set_false(PROVISION_SUCCEEDED, stall);
            }
            Some(_) => {}
        }
    }

    /// How a reset that this reconcile has sent has ended.
    pub(super) fn outcome_of_reset(&self) -> Option<Outcome> {
        self.seen.outcomes.iter().find_map(|(effect, outcome)| {
            matches!(effect, Effect::Robot(_, RobotCall::Reset(..))).then(|| outcome.clone())
        })
    }

    /// Takes away an annotation that was an order, once that is carried out.
    pub(super) fn drop_annotation(&mut self, key: &str) {
        if let Some(annotations) = &mut self.object.metadata.annotations {
            annotations.remove(key);
        }
    }

    /// Ends the work of the current state for good. The next step cleans up.
    pub(super) fn give_up(&mut self, reason: &'static str, message: String) -> Halt {
        let failure = Stall::new(reason, &message);
        self.warn(&failure);
        self.report(&failure);
        self.status().failure = Some(Failure::new(reason.into(), message));
        self.status().wait = None;
        Halt::Again
    }

    /// Notes for how long a server that is being provisioned has not answered.
    pub(super) fn note_silence(&mut self) {
        let provisioning = matches!(
            self.state(),
            Some(State::Preparing | State::ImageInstalling | State::EnsureProvisioned)
        );
        let mut outcomes = self.seen.outcomes.iter();
        let latest = outcomes.rfind(|(effect, _)| matches!(effect, Effect::Ssh(_)));
        let now = stored(self.now);
        let since = &mut self.status().silent_since;
        match latest {
            Some((_, Err(Fault::Remote(RemoteError::Unreachable)))) if provisioning => {
                since.get_or_insert(now);
            }
            _ => *since = None,
        }
    }

    /// Calls Robot, and stalls on a fault after showing it in the right condition.
    pub(super) fn robot<T: FromReply>(
        &mut self,
        account: &Account<'_>,
        call: RobotCall,
    ) -> Flow<T> {
        // This one is answered without asking Robot, so it says nothing about the credentials.
        let reaches_robot = !matches!(call, RobotCall::ReserveReset(..));
        let reply =
            self.ask(account.effect(call))?.map_err(|fault| self.on_fault(account, fault))?;
        if reaches_robot {
            self.set_true(ROBOT_CREDENTIALS_AVAILABLE);
        }
        Ok(reply)
    }

    /// Keeps the stored complaints about Robot while a further call is awaited. An answer from the
    /// cached server list would take them back, and that call bring them again, write after write.
    pub(super) fn uphold_complaints(&mut self) {
        for type_ in [CLUSTER_ASSOCIATED, ROBOT_CREDENTIALS_AVAILABLE] {
            if let Some(old) = self.before.condition(type_).filter(|old| old.status == "False") {
                self.set_false(type_, &Stall::new(old.reason.clone(), &old.message));
            }
        }
    }

    pub(super) fn on_fault(&mut self, account: &Account<'_>, fault: Fault) -> Halt {
        let stall = account.explain(self, &fault);
        blame_credentials(self, &stall);
        match fault {
            Fault::ServerNotFound => self.complain(CLUSTER_ASSOCIATED, stall),
            Fault::NotOffered(what) => {
                let message = format!("Robot cannot boot this server into rescue: {what}.");
                self.give_up(reason::NO_RESET, message)
            }
            _ => stall.into(),
        }
    }
}
