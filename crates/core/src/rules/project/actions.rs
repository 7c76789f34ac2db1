//! Tracks Hetzner Cloud's actions, which keep running after the call that started them.
//!
//! Their IDs are in the object's status, so a restart loses none. A change is not repeated while
//! its action runs, or for a while after it has failed. What is left undone is repaired as drift.

use ironherd_api::cluster::CloudAction;

use super::Project;
use super::reporting::is_outage;
use crate::effect::project::{Action, CloudServer};
use crate::prelude::*;
use crate::rules::server_state::ServerState;

/// An action that takes longer is no longer waited for.
const FOLLOWED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// A kind of object that changes cloud resources, and tracks the actions in its status.
pub(crate) trait Actor: Kind {
    fn actions(&self) -> &[CloudAction];
    fn actions_mut(&mut self) -> &mut Vec<CloudAction>;
}

macro_rules! actors {
    ($($kind:ty),*) => {$(
        impl Actor for $kind {
            fn actions(&self) -> &[CloudAction] {
                &self.status().cloud_actions
            }

            fn actions_mut(&mut self) -> &mut Vec<CloudAction> {
                &mut self.status_mut().cloud_actions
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
    /// Polls the stored actions, and returns whether one is known to be still running.
    ///
    /// Each poll costs a request, so while `server` is visibly busy it polls once per sync period.
    pub(crate) fn poll_actions(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        server: Option<&CloudServer>,
    ) -> Flow<bool> {
        let is_changing = server.is_some_and(|it| ServerState::of_cloud(it).is_transient());
        let mut is_busy = false;
        for known in draft.object.actions().to_vec() {
            let mut kept = Some(known.clone()).filter(|it| draft.now < it.until.0);
            if known.error.is_none() {
                if is_busy
                    || is_changing && !is_time_for_sync(draft)
                    || draft.has_started_action(known.id)
                {
                    is_busy |= kept.is_some();
                } else {
                    let call = CloudCall::GetAction(known.id);
                    match draft.best_effort(|draft| self.read::<Option<Action>>(draft, call))? {
                        Ok(Some(Action { outcome: None, .. })) => is_busy = kept.is_some(),
                        Ok(Some(Action { outcome: Some(Err(error)), command, .. })) => {
                            kept = Some(note_failure(draft, &known, command, error));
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
        if is_busy {
            draft.requeue_at(draft.next_cloud_poll());
        }
        Ok(is_busy)
    }
}

pub(super) fn remember_actions(draft: &mut Draft<'_, impl Actor>, ids: &[u64], purpose: &str) {
    let until = api_time(later(draft.now, FOLLOWED_FOR));
    for id in ids {
        if draft.object.actions().iter().all(|known| known.id != *id) {
            draft.object.actions_mut().push(CloudAction::new(*id, purpose.into(), until.clone()));
        }
    }
}

/// Returns `NotReady` if the action for this change is still running, or has just failed.
pub(crate) fn require_no_action(draft: &Draft<'_, impl Actor>, purpose: &str) -> Flow {
    let all = || draft.object.actions().iter().filter(|it| it.purpose == purpose);
    match all().find(|it| it.error.is_some()).or(all().next()) {
        None => Ok(()),
        Some(CloudAction { error: None, .. }) => Err(await_action(draft, purpose)),
        Some(failed) => {
            Err(NotReady::new(reason::CLOUD_REFUSED, failure(failed)).until(failed.until.0).into())
        }
    }
}

pub(super) fn await_action(draft: &Draft<'_, impl Actor>, purpose: &str) -> Halt {
    let reason = if is_deleting(draft.before) { reason::DELETING } else { reason::CREATING };
    draft.await_cloud(reason, format!("Waiting for Hetzner Cloud to {purpose}."))
}

/// Returns `NotReady` while any action is running.
pub(crate) fn await_actions(draft: &Draft<'_, impl Actor>) -> Flow {
    let running = draft.object.actions().iter().find(|it| it.error.is_none());
    running.map_or(Ok(()), |it| Err(await_action(draft, &it.purpose)))
}

/// The error message of the action with this command, if it has just failed.
pub(crate) fn failure_of(draft: &Draft<'_, impl Actor>, command: &str) -> Option<String> {
    draft.object.actions().iter().find(|it| it.command.as_deref() == Some(command)).map(failure)
}

/// Whether this poll is also the periodic check for drift.
fn is_time_for_sync(draft: &Draft<'_, impl Actor>) -> bool {
    let earlier = later(draft.now, -draft.settings.cloud_poll_interval());
    next_multiple(earlier, draft.settings.sync_period) <= draft.now
}

/// Warns of a failed action, and says when its change may be retried.
fn note_failure(
    draft: &mut Draft<'_, impl Actor>,
    known: &CloudAction,
    command: String,
    error: String,
) -> CloudAction {
    let mut failed = known.clone();
    let period = draft.settings.sync_period;
    let pause = period.saturating_mul(if command.starts_with("create_") { 5 } else { 1 });
    failed.until = api_time(next_multiple(later(draft.now, pause), period));
    (failed.command, failed.error) = (Some(command), Some(error));
    draft.warn(&NotReady::new(reason::CLOUD_ACTION_FAILED, failure(&failed)));
    failed
}

fn failure(action: &CloudAction) -> String {
    let [command, error] = [&action.command, &action.error].map(|it| it.as_deref().unwrap_or(""));
    format!("Cannot {}: the action {command} has failed with {error}.", action.purpose)
}
