//! What state a machine's server is in, whoever provides it.

use ironherd_api::conditions::{SERVER_AVAILABLE, reason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::draft::{Draft, later, stored};
use crate::effect::project::CloudServer;
use crate::flow::{Flow, Stall};
use crate::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServerState {
    Running,
    Starting,
    Busy,
    Stopping,
    Deleting,
    Stopped,
    Failed,
    InRescue,
    Crashed,
    PowerError,
    NotFound,
    Unknown,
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
    /// Hetzner Cloud sees its servers' power first hand, so its word is all that is needed.
    pub(crate) fn of_cloud(server: &CloudServer) -> Self {
        match server.status.as_str() {
            "running" => Self::Running,
            "initializing" | "starting" => Self::Starting,
            "migrating" | "rebuilding" => Self::Busy,
            "stopping" => Self::Stopping,
            "deleting" => Self::Deleting,
            "off" => Self::Stopped,
            _ => Self::Unknown,
        }
    }

    pub(crate) fn passes_by_itself(self) -> bool {
        matches!(self, Self::Starting | Self::Busy | Self::Stopping | Self::Deleting)
    }

    fn complaint(self) -> Option<Stall> {
        let (reason, message) = match self {
            Self::Running => return None,
            Self::Starting => (reason::INSTANCE_STARTING, "The server is on its way up."),
            Self::Busy => (reason::INSTANCE_BUSY, "Hetzner is at work on the server."),
            Self::Stopping => (reason::INSTANCE_STOPPING, "The server is shutting down."),
            Self::Deleting => (reason::INSTANCE_DELETING, "The server is being deleted."),
            Self::Unknown => {
                (reason::INSTANCE_UNKNOWN, "Hetzner gives no known status for the server.")
            }
            Self::Stopped => (reason::INSTANCE_STOPPED, "The server is powered off."),
            Self::Failed => (reason::INSTANCE_FAILED, "The server does not run its system."),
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
    pub(crate) fn show_server(&mut self, state: ServerState) {
        self.show_state(SERVER_AVAILABLE, state);
    }

    /// Shows a cloud server's state, and comes back soon if that is about to change.
    pub(crate) fn show_cloud_state(&mut self, type_: &'static str, state: ServerState) {
        let deadline = self.since(type_, reason::INSTANCE_STARTING);
        let deadline = deadline.map(|since| later(since, self.settings.boot_timeout));
        let is_overdue = deadline.is_some_and(|deadline| deadline <= self.now)
            || self.since(type_, reason::INSTANCE_FAILED).is_some();
        let state = match state {
            ServerState::Starting if is_overdue => ServerState::Failed,
            state => state,
        };
        if state.passes_by_itself() {
            self.remind_at(self.next_cloud_poll());
        }
        self.show_state(type_, state);
    }

    /// Raises one Warning on entering a state that needs somebody's help.
    fn show_state(&mut self, type_: &'static str, state: ServerState) {
        let earlier = self.condition(type_).map(|known| known.reason.clone());
        match state.complaint() {
            None => self.set_true(type_),
            Some(passing) if state.passes_by_itself() => self.set_false(type_, &passing),
            Some(lasting) => drop(self.complain(type_, lasting)),
        }
        // Each change of state is a transition, since a start is timed from it.
        let is_new =
            |it: &&mut Condition| it.type_ == type_ && Some(&it.reason) != earlier.as_ref();
        if let Some(changed) = self.object.conditions_mut().iter_mut().find(is_new) {
            changed.last_transition_time = stored(self.now);
        }
    }

    /// Since when `ServerAvailable` has this reason, if it does.
    pub(crate) fn shows(&self, reason: &str) -> Option<Timestamp> {
        self.since(SERVER_AVAILABLE, reason)
    }

    pub(crate) fn since(&self, type_: &str, reason: &str) -> Option<Timestamp> {
        let known = self.condition(type_).filter(|known| known.reason == reason)?;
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
