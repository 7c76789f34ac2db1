//! When to look at a project again, and how its troubles show on an object.

use ironherd_api::conditions::{DELETING, READY, reason};
use jiff::{SignedDuration, Timestamp};

use crate::draft::{Draft, later, stored};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::kind::Kind;

/// What is left behind costs money, so a person gets this much longer than for other deletions.
const DELETION_GRACE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    /// Work is under way.
    Progress,
    /// The API does not answer at present.
    Outage,
    /// `HCloudTokenAvailable` has the Warning.
    Token,
    /// A person must act.
    Lasting,
}

impl Trouble {
    fn of(reason: &str) -> Self {
        match reason {
            reason::CREATING
            | reason::DELETING
            | reason::INSTALLING
            | reason::WAITING_FOR_CONTROL_PLANE
            | reason::INSTANCE_STARTING => Self::Progress,
            reason::CLOUD_ERROR | reason::OPERATOR_ERROR | reason::WAITING_FOR_QUOTA => {
                Self::Outage
            }
            reason::CREDENTIALS_REJECTED => Self::Token,
            _ => Self::Lasting,
        }
    }
}

/// Whether the project cannot be read or changed at present, through no fault of what is in it.
pub(crate) fn is_outage(stall: &Stall) -> bool {
    matches!(Trouble::of(&stall.reason), Trouble::Outage | Trouble::Token)
}

impl<K: Kind> Draft<'_, K> {
    /// When to look at work in progress.
    pub(crate) fn next_cloud_poll(&self) -> Timestamp {
        next_multiple(self.now, self.settings.cloud_poll_interval())
    }

    /// When to look for drift.
    pub(crate) fn next_cloud_sync(&self) -> Timestamp {
        next_multiple(self.now, self.settings.sync_period)
    }

    /// Whether this look at work in progress is also one for drift.
    pub(super) fn is_time_for_sync(&self) -> bool {
        let earlier = later(self.now, -self.settings.cloud_poll_interval());
        next_multiple(earlier, self.settings.sync_period) <= self.now
    }

    /// When to repeat a change whose action has just failed.
    pub(super) fn next_try(&self, is_creation: bool) -> Timestamp {
        let period = self.settings.sync_period;
        let pause = period.saturating_mul(if is_creation { 5 } else { 1 });
        next_multiple(later(self.now, pause), period)
    }

    /// When to ask again for a server that was refused.
    pub(super) fn next_creation(&self) -> Timestamp {
        next_multiple(self.now, self.settings.sync_period.saturating_mul(5))
    }

    pub(crate) fn await_cloud(&self, reason: &'static str, message: impl Into<String>) -> Halt {
        Stall::new(reason, message).until(self.next_cloud_poll()).into()
    }

    /// Nothing tells of a change in a project, so even a wait for a person polls.
    pub(crate) fn await_person(&self, reason: &'static str, message: impl Into<String>) -> Halt {
        Stall::new(reason, message).until(self.next_cloud_sync()).into()
    }

    /// Shows in a condition whether `work` has succeeded, and goes on either way.
    pub(crate) fn part<T>(
        &mut self,
        type_: &'static str,
        work: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<Result<T, Stall>> {
        let result = self.tolerate(work)?;
        match &result {
            Ok(_) => self.set_true(type_),
            Err(stall) => self.show_trouble(type_, stall),
        }
        Ok(result)
    }

    pub(crate) fn show_trouble(&mut self, type_: &'static str, stall: &Stall) {
        let has_warned = self.condition(type_).is_some_and(|known| {
            known.status == "False" && Trouble::of(&known.reason) == Trouble::Lasting
        });
        match Trouble::of(&stall.reason) {
            Trouble::Progress => self.set_false(type_, stall),
            Trouble::Lasting => drop(self.complain(type_, stall.clone())),
            // An error is no news of the thing itself, and must not bring its Warning back.
            Trouble::Outage | Trouble::Token if has_warned => {}
            Trouble::Outage | Trouble::Token => self.set(type_, "Unknown", stall),
        }
    }

    /// Lets the deletion go ahead once `work` has cleared the project. An outage is waited out,
    /// but what only a person can remove is given up in the end.
    pub(crate) fn clear_project(
        &mut self,
        has_used_project: bool,
        work: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.set_true(DELETING);
        let Err(stall) = catch(work(self))? else { return self.let_go() };
        let trouble = Trouble::of(&stall.reason);
        if trouble == Trouble::Outage {
            return Err(stall.into());
        }
        let grace = if has_used_project { DELETION_GRACE } else { SignedDuration::ZERO };
        let before = self.before.condition(READY).map(|it| Trouble::of(&it.reason));
        // The time has run out during an outage, in which nobody could have acted.
        if before == Some(Trouble::Outage) && self.giving_up_at(grace) <= self.now {
            let now = stored(self.now);
            let deleting = self.object.conditions_mut().iter_mut().find(|it| it.type_ == DELETING);
            deleting.into_iter().for_each(|it| it.last_transition_time = now.clone());
        }
        if trouble == Trouble::Progress {
            return Err(stall.into());
        }
        let deadline = self.giving_up_at(grace);
        if deadline <= self.now {
            let message = format!("Delete the rest in Hetzner's console. {}", stall.message);
            self.warn(&Stall::new(reason::LEFT_IN_PROJECT, message));
            return self.let_go();
        }
        self.remind_at(deadline);
        let message = format!("{} At {deadline} the rest is left in the project.", stall.message);
        let stall = Stall { message, ..stall };
        let has_warned = self.object.conditions().iter().any(|known| known.reason == stall.reason);
        Err(if has_warned { stall.into() } else { self.complain(READY, stall) })
    }

    fn giving_up_at(&self, grace: SignedDuration) -> Timestamp {
        // A cluster may have waited long for its machines.
        let began = self.condition(DELETING).map(|it| it.last_transition_time.0);
        later(self.deletion_deadline().max(began).unwrap_or(self.now), grace)
    }
}

/// All objects wake at the same times, so that one list serves them all.
fn next_multiple(now: Timestamp, period: SignedDuration) -> Timestamp {
    let period = i64::try_from(period.as_millis()).unwrap_or(i64::MAX).max(1);
    let next = (now.as_millisecond().div_euclid(period) + 1).saturating_mul(period);
    Timestamp::from_millisecond(next).unwrap_or(Timestamp::MAX)
}
