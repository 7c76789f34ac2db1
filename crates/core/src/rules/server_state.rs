//! What state a machine's server is in, whoever provides it.

use crate::effect::project::CloudServer;
use crate::prelude::*;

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
pub(crate) struct Evidence {
    pub(crate) answer: Answer,
    pub(crate) provider: Option<ProviderView>,
    /// It was rebooted or powered on, and still has time to come up.
    pub(crate) is_starting: bool,
    /// It has been silent for longer than a restart takes.
    pub(crate) is_overdue: bool,
    pub(crate) power_control_fails: bool,
}

/// What answers at the server's address.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Answer {
    #[default]
    Nobody,
    Node,
    /// The machine's own system, over SSH.
    System,
    Rescue,
    OtherSystem,
}

/// The server's state according to Robot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProviderView {
    /// It has power, or nothing says otherwise.
    On,
    Off,
    Busy,
    Missing,
}

impl Evidence {
    /// The state that follows from the evidence, or `None` if there is too little.
    pub(crate) fn state(self) -> Option<ServerState> {
        use {ProviderView as P, ServerState as S};
        Some(match (self.answer, self.provider) {
            // A running Node overrules even "not found": the account may be the wrong one.
            (Answer::Node, _) => S::Running,
            (_, Some(P::Missing)) => S::NotFound,
            (Answer::System, _) => S::Running,
            (Answer::Rescue, _) => S::InRescue,
            (Answer::OtherSystem, _) => S::Failed,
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
    /// The state of a cloud server. Hetzner Cloud's status is reliable, so nothing else is checked.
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

    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::Starting | Self::Busy | Self::Stopping | Self::Deleting)
    }

    fn why_unavailable(self) -> Option<NotReady> {
        use reason::*;
        let (reason, message) = match self {
            Self::Running => return None,
            Self::Starting => (INSTANCE_STARTING, "The server is starting."),
            Self::Busy => (INSTANCE_BUSY, "Hetzner is working on the server."),
            Self::Stopping => (INSTANCE_STOPPING, "The server is shutting down."),
            Self::Deleting => (INSTANCE_DELETING, "The server is being deleted."),
            Self::Unknown => (INSTANCE_UNKNOWN, "The server's status is unknown."),
            Self::Stopped => (INSTANCE_STOPPED, "The server is powered off."),
            Self::Failed => (INSTANCE_FAILED, "The server does not run its system."),
            Self::InRescue => (INSTANCE_IN_RESCUE, "The server runs the rescue system."),
            Self::Crashed => {
                (INSTANCE_CRASHED, "The server has power, but neither its Node nor SSH answers.")
            }
            Self::PowerError => {
                (INSTANCE_POWER_ERROR, "The server is down, and cannot be reset or powered on.")
            }
            Self::NotFound => {
                (INSTANCE_NOT_FOUND, "The server is not in the account, and has no running Node.")
            }
        };
        Some(NotReady::new(reason, message))
    }
}

/// Shows a machine's server state in `ServerAvailable`.
pub(crate) fn show_server(machine: &mut Draft<'_, impl Kind>, state: ServerState) {
    show_state(machine, SERVER_AVAILABLE, state);
}

/// Shows a cloud server's state, and requeues soon if that is about to change.
pub(crate) fn show_cloud_state(
    draft: &mut Draft<'_, impl Kind>,
    type_: &'static str,
    state: ServerState,
) {
    let deadline = starting_since(draft, type_).map(|it| later(it, draft.settings.boot_timeout));
    let is_overdue = deadline.is_some_and(|deadline| deadline <= draft.now)
        || draft.object.has_reason(type_, reason::INSTANCE_FAILED);
    let state =
        if state == ServerState::Starting && is_overdue { ServerState::Failed } else { state };
    if state.is_transient() {
        draft.requeue_at(draft.next_cloud_poll());
    }
    show_state(draft, type_, state);
}

/// Sets the condition, with one Warning on entering a state that needs a person.
fn show_state(draft: &mut Draft<'_, impl Kind>, type_: &'static str, state: ServerState) {
    let was_starting = draft.object.has_reason(type_, reason::INSTANCE_STARTING);
    if state != ServerState::Starting || !was_starting {
        draft.stop_timer(Timer::Starting);
    }
    if state == ServerState::Starting {
        draft.start_timer(Timer::Starting);
    }
    match state.why_unavailable() {
        None => draft.set_true(type_),
        Some(why) if state.is_transient() => draft.set_false(type_, &why),
        Some(why) => drop(draft.set_false_and_warn(type_, why)),
    }
}

/// Since when the condition has said that the server is starting, if it does.
pub(crate) fn starting_since(draft: &Draft<'_, impl Kind>, type_: &str) -> Option<Timestamp> {
    let is_starting = draft.object.has_reason(type_, reason::INSTANCE_STARTING);
    is_starting.then(|| Timer::Starting.start_in(draft.object.timers()).unwrap_or(draft.now))
}

/// Whether the machine's `ServerAvailable` has this reason.
pub(crate) fn shows(machine: &Draft<'_, impl Kind>, reason: &str) -> bool {
    machine.object.has_reason(SERVER_AVAILABLE, reason)
}

/// Ends the step with the reason of `ServerAvailable`, if that is `False`.
pub(crate) fn require_server(machine: &Draft<'_, impl Kind>) -> Flow {
    let unavailable = machine.object.false_condition(SERVER_AVAILABLE);
    unavailable.map_or(Ok(()), |condition| Err(NotReady::from(condition).into()))
}
