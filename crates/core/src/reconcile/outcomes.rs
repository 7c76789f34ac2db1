//! Effects and their outcomes. No other module reads [`Observed::outcomes`].
//!
//! A lifecycle function runs again from the top after each effect. So a read is replayed from its
//! outcome, and a change is sent once and never again, until the outcomes are dropped: when the
//! object sleeps or enters a new stage. A crash only loses outcomes.

use crate::prelude::*;

impl<'a, K: Kind> Draft<'a, K> {
    /// Returns the outcome of an effect. If it has not run yet, ends the step to have it run.
    pub(crate) fn call<T: FromReply>(&self, effect: Effect) -> Flow<Result<T, Fault>> {
        if effect.only_reads() {
            self.read_since(|_| false, effect)
        } else {
            self.send_once(effect)
        }
    }

    /// Returns a read's earlier outcome, or reads again if an effect that `outdates` it ran since.
    pub(crate) fn read_since<T: FromReply>(
        &self,
        outdates: fn(&Effect) -> bool,
        read: Effect,
    ) -> Flow<Result<T, Fault>> {
        match self.seen.latest(|effect| *effect == read || outdates(effect)) {
            Some((effect, outcome)) if *effect == read => Ok(typed(outcome)),
            _ => Err(Halt::Perform(Box::new(read))),
        }
    }

    /// Ends the step with a change, which is sent after the object is saved. So an intent that the
    /// step has put into the object is stored first. Later steps get the change's outcome instead.
    pub(crate) fn send_once<T: FromReply>(&self, change: Effect) -> Flow<Result<T, Fault>> {
        match self.seen.latest(|sent| sent.is_same_change(&change)) {
            Some((_, outcome)) => Ok(typed(outcome)),
            None => Err(Halt::Perform(Box::new(change))),
        }
    }

    /// How often `read` has run.
    pub(super) fn count_reads(&self, read: &Effect) -> usize {
        self.seen.outcomes.iter().filter(|(effect, _)| effect == read).count()
    }

    /// Whether this reconcile has started the Hetzner Cloud action.
    pub(crate) fn has_started_action(&self, id: u64) -> bool {
        let mut outcomes = self.seen.outcomes.iter();
        outcomes.any(|(_, it)| matches!(it, Ok(Reply::Unfinished(it)) if it.actions.contains(&id)))
    }
}

impl Observed {
    /// The latest effect that matches, with its outcome.
    pub(crate) fn latest(&self, is_wanted: impl Fn(&Effect) -> bool) -> Option<&(Effect, Outcome)> {
        self.outcomes.iter().rfind(|(effect, _)| is_wanted(effect))
    }

    /// The effect that has run just before this step.
    pub(crate) fn last_effect(&self) -> Option<&Effect> {
        self.outcomes.last().map(|(effect, _)| effect)
    }
}

fn typed<T: FromReply>(outcome: &Outcome) -> Result<T, Fault> {
    let reply = outcome.as_ref().map_err(Fault::clone)?;
    T::from_reply(reply).ok_or_else(|| Fault::Unknown("a reply of the wrong kind".into()))
}
