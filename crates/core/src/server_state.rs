//! What state a machine's server is in, whoever provides it.

use ironherd_api::conditions::{SERVER_AVAILABLE, reason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::draft::{Draft, stored};
use crate::flow::{Flow, Stall};
use crate::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServerState {
    Running,
    Starting,
    Busy,
    Stopped,
    Failed,
    InRescue,
    Crashed,
    PowerError,
    NotFound,
}

/// What is known of a server. An API error leaves its field `None`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Signs {
    pub(crate) answer: Answer,
    pub(crate) provider: Option<ProviderView>,
    /// It was rebooted or powered on, and still has time to come up.
    pub(crate) is_starting: bool,
    /// It has been silent for longer than a restart takes.
    pub(crate) is_overdue: bool,
    pub(crate) power_control_fails: bool,
}

/// Who speaks for the server.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Answer {
    #[default]
    Nobody,
    Node,
    /// The machine's own system, over SSH.
    System,
    Rescue,
    Stranger,
}

/// What the provider says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProviderView {
    /// It has power, or nothing says otherwise.
    On,
    Off,
    Busy,
    Missing,
}

impl Signs {
    /// `None` if they do not tell.
    pub(crate) fn state(self) -> Option<ServerState> {
        use {ProviderView as P, ServerState as S};
        Some(match (self.answer, self.provider) {
            // Not even "not found" counts against a Node: the account may be the wrong one.
            (Answer::Node, _) => S::Running,
            (_, Some(P::Missing)) => S::NotFound,
            (Answer::System, _) => S::Running,
            (Answer::Rescue, _) => S::InRescue,
            (Answer::Stranger, _) => S::Failed,
            (Answer::Nobody, Some(P::Busy)) => S::Busy,
            _ if self.power_control_fails => S::PowerError,
            _ if self.is_starting => S::Starting,
            (Answer::Nobody, Some(P::Off)) => S::Stopped,
            (Answer::Nobody, Some(P::On)) if self.is_overdue => S::Crashed,
            (Answer::Nobody, Some(P::On) | None) => return None,
        })
    }
}

impl ServerState {
    fn passes_by_itself(self) -> bool {
        matches!(self, Self::Running | Self::Starting | Self::Busy)
    }

    fn complaint(self) -> Option<Stall> {
        let (reason, message) = match self {
            Self::Running => return None,
            Self::Starting => (reason::INSTANCE_STARTING, "The server is on its way up."),
            Self::Busy => (reason::INSTANCE_BUSY, "Hetzner is at work on the server."),
            Self::Stopped => (reason::INSTANCE_STOPPED, "The server is powered off."),
            Self::Failed => {
                (reason::INSTANCE_FAILED, "The server does not run the machine's system.")
            }
            Self::InRescue => (reason::INSTANCE_IN_RESCUE, "The server runs the rescue system."),
            Self::Crashed => (
                reason::INSTANCE_CRASHED,
                "The server has power, but neither its Node nor SSH answers.",
            ),
            Self::PowerError => (
                reason::INSTANCE_POWER_ERROR,
                "The server is down, and cannot be reset or powered on.",
            ),
            Self::NotFound => (
                reason::INSTANCE_NOT_FOUND,
                "The server is not in the account, and has no running Node.",
            ),
        };
        Some(Stall::new(reason, message))
    }
}

impl<K: Kind> Draft<'_, K> {
    /// Sets `ServerAvailable`, with one Warning on entering a state that needs somebody's help.
    pub(crate) fn show_server(&mut self, state: ServerState) {
        let earlier = self.condition(SERVER_AVAILABLE).map(|known| known.reason.clone());
        match state.complaint() {
            None => self.set_true(SERVER_AVAILABLE),
            Some(passing) if state.passes_by_itself() => self.set_false(SERVER_AVAILABLE, &passing),
            Some(lasting) => drop(self.complain(SERVER_AVAILABLE, lasting)),
        }
        // Each change of state is a transition, since a start is timed from it.
        let is_new = |it: &&mut Condition| {
            it.type_ == SERVER_AVAILABLE && Some(&it.reason) != earlier.as_ref()
        };
        if let Some(changed) = self.object.conditions_mut().iter_mut().find(is_new) {
            changed.last_transition_time = stored(self.now);
        }
    }

    /// Since when `ServerAvailable` has this reason, if it does.
    pub(crate) fn shows(&self, reason: &str) -> Option<Timestamp> {
        let known = self.condition(SERVER_AVAILABLE).filter(|known| known.reason == reason)?;
        Some(known.last_transition_time.0)
    }

    /// Stalls for the reason that `ServerAvailable` gives, if it is `False`.
    pub(crate) fn require_server(&self) -> Flow {
        match self.condition(SERVER_AVAILABLE).filter(|known| known.status == "False") {
            Some(known) => Err(Stall::new(known.reason.clone(), &known.message).into()),
            None => Ok(()),
        }
    }
}
