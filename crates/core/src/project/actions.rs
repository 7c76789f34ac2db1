//! Following the actions that outlast their calls.
//!
//! Their IDs are in the object's status, so a restart loses none. A change is not repeated while its
//! action runs, and for a while after that has failed it stalls with the action's error. What a
//! failure has left undone is repaired like any other drift.

use ironherd_api::cloud_machine::HCloudMachine;
use ironherd_api::cluster::{CloudAction, HetznerCluster};
use ironherd_api::conditions::reason;
use jiff::SignedDuration;

use super::Project;
use super::reporting::is_outage;
use crate::draft::{Draft, later, stored};
use crate::effect::project::{Action, CloudServer};
use crate::effect::{CloudCall, FromReply, Reply};
use crate::flow::{Flow, Halt, Stall};
use crate::kind::Kind;
use crate::observed::is_deleting;
use crate::server_state::ServerState;

/// An action that takes longer is no longer waited for.
const FOLLOWED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// A kind that changes a project.
pub(crate) trait Actor: Kind {
    fn actions(&self) -> &[CloudAction];
    fn actions_mut(&mut self) -> &mut Vec<CloudAction>;
}

macro_rules! actors {
    ($($kind:ty),*) => {$(
        impl Actor for $kind {
            fn actions(&self) -> &[CloudAction] {
                self.status.as_ref().map_or(&[], |status| &status.cloud_actions)
            }

            fn actions_mut(&mut self) -> &mut Vec<CloudAction> {
                &mut self.status.get_or_insert_default().cloud_actions
            }
        }
    )*};
}
actors!(HetznerCluster, HCloudMachine);

/// The reply to a change, with the IDs of the actions that have yet to succeed.
pub(super) struct Accepted<T>(pub(super) T, pub(super) Vec<u64>);

impl<T: FromReply> FromReply for Accepted<T> {
    fn from_reply(reply: &Reply) -> Option<Self> {
        Some(match reply {
            Reply::Unfinished(it) => Self(T::from_reply(&it.reply)?, it.actions.clone()),
            reply => Self(T::from_reply(reply)?, Vec::new()),
        })
    }
}

impl Project<'_> {
    /// Returns whether an action is still at work, as far as that can be read.
    ///
    /// Each look costs a request, so those of a `server` that is visibly busy get one only at the
    /// times for drift.
    pub(crate) fn follow_actions<K: Actor>(
        &self,
        draft: &mut Draft<'_, K>,
        server: Option<&CloudServer>,
    ) -> Flow<bool> {
        let is_busy = server.is_some_and(|it| ServerState::of_cloud(it).passes_by_itself());
        let mut is_at_work = false;
        for known in draft.object.actions().to_vec() {
            let mut kept = Some(known.clone()).filter(|it| draft.now < it.until.0);
            if known.error.is_none() {
                if is_at_work || is_busy && !draft.is_time_for_sync() || draft.has_begun(known.id) {
                    is_at_work |= kept.is_some();
                } else {
                    let call = CloudCall::GetAction(known.id);
                    match draft.tolerate(|draft| self.read::<_, Option<Action>>(draft, call))? {
                        Ok(Some(Action { outcome: None, .. })) => is_at_work = kept.is_some(),
                        Ok(Some(Action { outcome: Some(Err(error)), command, .. })) => {
                            kept = Some(draft.note_failure(&known, command, error));
                        }
                        Err(trouble) if is_outage(&trouble) => {}
                        _ => kept = None,
                    }
                }
            }
            let actions = draft.object.actions_mut();
            let place = actions.iter().position(|it| it.id == known.id).unwrap_or_default();
            actions.splice(place..=place, kept);
        }
        if is_at_work {
            draft.remind_at(draft.next_cloud_poll());
        }
        Ok(is_at_work)
    }
}

impl<K: Actor> Draft<'_, K> {
    pub(super) fn remember_actions(&mut self, ids: &[u64], purpose: &str) {
        let until = stored(later(self.now, FOLLOWED_FOR));
        for id in ids {
            if self.object.actions().iter().all(|known| known.id != *id) {
                self.object.actions_mut().push(CloudAction::new(
                    *id,
                    purpose.into(),
                    until.clone(),
                ));
            }
        }
    }

    /// Stalls if this has been asked for already, and is under way or has just failed.
    pub(super) fn require_no_action(&self, purpose: &str) -> Flow {
        let all = || self.object.actions().iter().filter(|it| it.purpose == purpose);
        match all().find(|it| it.error.is_some()).or(all().next()) {
            None => Ok(()),
            Some(CloudAction { error: None, .. }) => Err(self.await_action(purpose)),
            Some(failed) => {
                Err(Stall::new(reason::CLOUD_REFUSED, failure(failed)).until(failed.until.0).into())
            }
        }
    }

    pub(super) fn await_action(&self, purpose: &str) -> Halt {
        let reason = if is_deleting(self.before) { reason::DELETING } else { reason::CREATING };
        self.await_cloud(reason, format!("Waiting for Hetzner Cloud to {purpose}."))
    }

    /// Stalls while an action is under way.
    pub(crate) fn await_actions(&self) -> Flow {
        let running = self.object.actions().iter().find(|it| it.error.is_none());
        running.map_or(Ok(()), |it| Err(self.await_action(&it.purpose)))
    }

    /// What to say of the action with this command, if it has just failed.
    pub(crate) fn failure_of(&self, command: &str) -> Option<String> {
        self.object.actions().iter().find(|it| it.command.as_deref() == Some(command)).map(failure)
    }

    /// Whether this very reconcile has started the action.
    fn has_begun(&self, id: u64) -> bool {
        let mut outcomes = self.seen.outcomes.iter();
        outcomes.any(|(_, it)| matches!(it, Ok(Reply::Unfinished(it)) if it.actions.contains(&id)))
    }

    fn note_failure(&mut self, known: &CloudAction, command: String, error: String) -> CloudAction {
        let mut failed = known.clone();
        failed.until = stored(self.next_try(command.starts_with("create_")));
        (failed.command, failed.error) = (Some(command), Some(error));
        self.warn(&Stall::new(reason::CLOUD_ACTION_FAILED, failure(&failed)));
        failed
    }
}

fn failure(action: &CloudAction) -> String {
    let [command, error] = [&action.command, &action.error].map(|it| it.as_deref().unwrap_or(""));
    format!("Cannot {}: the action {command} has failed with {error}.", action.purpose)
}
