//! The queue of servers that wait for a reset, when an account's quota is too small for all.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use derive_new::new;

use crate::prelude::*;

const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Inspections leave one in this many resets to the servers that machines wait for.
const RESERVE_ONE_IN: usize = 5;

/// Installs and releases of workers leave one in this many resets to remediations.
const REPAIR_RESERVE_ONE_IN: usize = 10;

/// A server loses its place or its reservation if it does not ask again for this long.
const EXPIRES_AFTER: SignedDuration = SignedDuration::from_mins(15);

/// How much an account has used of one of Robot's reset quotas.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct ResetQuota {
    /// The calls allowed in any hour.
    pub limit: NonZeroU32,
    /// The calls of the last hour, oldest first.
    pub sent: Vec<Timestamp>,
    /// No call is allowed before this time, whatever the count says.
    pub closed_until: Option<Timestamp>,
}

impl ResetQuota {
    /// When a check of the power state is allowed, if not now. Those get only half of the quota.
    pub fn next_spare(&self) -> Option<Timestamp> {
        let half = self.limit.get().div_ceil(2) as usize;
        let in_the_way = self.sent.len().checked_sub(half).and_then(|index| self.sent.get(index));
        in_the_way.map(|&call| later(call, WINDOW))
    }
}

/// The answers to [`ReserveReset`](crate::effect::RobotCall::ReserveReset) for one account.
///
/// It need not be stored: after a restart the hosts queue up again.
#[derive(Clone, Debug, Default)]
pub struct ResetQueue {
    /// The servers that were told to go ahead, and when. Their resets count as sent.
    granted: BTreeMap<u32, Timestamp>,
    /// In the order of arrival.
    waiting: Vec<Waiter>,
}

#[derive(Clone, Debug)]
struct Waiter {
    server: u32,
    urgency: Urgency,
    asked: Timestamp,
}

impl ResetQueue {
    /// How often to ask in order to keep a place, and to move up when others have left.
    pub(crate) const ASK_AGAIN_WITHIN: SignedDuration = SignedDuration::from_mins(10);

    /// Reserves a reset, or says when its turn is expected.
    pub fn reserve(
        &mut self,
        server: u32,
        urgency: Urgency,
        quota: &ResetQuota,
        now: Timestamp,
    ) -> Result<(), Timestamp> {
        self.granted.retain(|other, since| *other == server || now < later(*since, EXPIRES_AFTER));
        self.waiting
            .retain(|other| other.server == server || now < later(other.asked, EXPIRES_AFTER));
        let is_open = quota.closed_until.is_none_or(|until| until <= now);
        let was_granted =
            self.granted.remove(&server).is_some_and(|at| now < later(at, EXPIRES_AFTER));
        let place = self.waiting.iter().position(|waiter| waiter.server == server);

        let turn = match was_granted && is_open {
            true => now,
            false => self.turn(place.unwrap_or(self.waiting.len()), urgency, quota, now),
        };
        if turn <= now {
            self.waiting.retain(|waiter| waiter.server != server);
            self.granted.insert(server, now);
            return Ok(());
        }
        let waiter = Waiter { server, urgency, asked: now };
        match place.and_then(|place| self.waiting.get_mut(place)) {
            Some(known) => *known = waiter,
            None => self.waiting.push(waiter),
        }
        Err(turn)
    }

    /// Ends a reservation, once its reset counts in the quota or has been refused.
    pub fn end(&mut self, server: u32) {
        self.granted.remove(&server);
    }

    /// When a reset is free for the waiter at `place`, if all ahead of it use theirs at once.
    fn turn(
        &self,
        place: usize,
        urgency: Urgency,
        quota: &ResetQuota,
        now: Timestamp,
    ) -> Timestamp {
        let is_ahead = |(other_place, other): &(usize, &Waiter)| {
            *other_place != place && (rank(other.urgency), *other_place) < (rank(urgency), place)
        };
        let ahead = self.waiting.iter().enumerate().filter(is_ahead).count();
        let limit = quota.limit.get() as usize;
        let share = match urgency {
            Urgency::ControlPlane | Urgency::Machine => limit,
            Urgency::Provisioning => (limit - limit.div_ceil(REPAIR_RESERVE_ONE_IN)).max(1),
            Urgency::Inspection => (limit - limit.div_ceil(RESERVE_ONE_IN)).max(1),
        };

        let earliest = quota.closed_until.map_or(now, |until| until.max(now));
        let mut resets: Vec<_> = quota.sent.iter().chain(self.granted.values()).copied().collect();
        resets.sort_unstable();
        let mut turn = earliest;
        for _ in 0..=ahead {
            let in_the_way = resets.len().checked_sub(share).and_then(|index| resets.get(index));
            turn = in_the_way.map_or(earliest, |&reset| later(reset, WINDOW).max(earliest));
            resets.push(turn);
        }
        turn
    }
}

/// The lowest goes first.
fn rank(urgency: Urgency) -> u8 {
    match urgency {
        Urgency::ControlPlane => 0,
        Urgency::Machine => 1,
        Urgency::Provisioning => 2,
        Urgency::Inspection => 3,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effect::Urgency::{ControlPlane, Inspection, Machine, Provisioning};

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn quota(limit: u32, sent: impl IntoIterator<Item = i64>) -> ResetQuota {
        ResetQuota::new(limit.try_into().unwrap(), sent.into_iter().map(at).collect(), None)
    }

    #[test]
    fn inspections_queue_by_the_hour_and_leave_a_reserve() {
        let (mut queue, unused) = (ResetQueue::default(), quota(50, []));
        for server in 0..300 {
            let expected = match i64::from(server / 40) {
                0 => Ok(()),
                hours => Err(at(hours * 60)),
            };
            assert_eq!(queue.reserve(server, Inspection, &unused, at(0)), expected, "{server}");
        }
        for server in 300..310 {
            assert_eq!(queue.reserve(server, Machine, &unused, at(1)), Ok(()));
        }
        assert_eq!(queue.reserve(310, Machine, &unused, at(1)), Err(at(60)));
    }

    #[test]
    fn a_rollout_leaves_resets_for_repairs_and_a_control_plane_goes_first() {
        let (mut queue, unused) = (ResetQueue::default(), quota(50, []));
        let mut grants = |servers: std::ops::Range<u32>, urgency| {
            servers.filter(|it| queue.reserve(*it, urgency, &unused, at(0)).is_ok()).count()
        };
        assert_eq!((grants(0..100, Provisioning), grants(100..110, Machine)), (45, 5));

        let mut queue = ResetQueue::default();
        assert_eq!(queue.reserve(1, Machine, &quota(1, [0]), at(51)), Err(at(60)));
        assert_eq!(queue.reserve(2, ControlPlane, &quota(1, [0]), at(52)), Err(at(60)));
        assert_eq!(queue.reserve(1, Machine, &quota(1, []), at(60)), Err(at(120)));
        assert_eq!(queue.reserve(2, ControlPlane, &quota(1, []), at(60)), Ok(()));
    }

    #[test]
    fn asking_again_changes_neither_a_place_nor_a_grant() {
        let (mut queue, quota) = (ResetQueue::default(), quota(5, [0, 1, 2]));
        for minute in [3, 4] {
            let answers =
                [1, 2, 3].map(|server| queue.reserve(server, Inspection, &quota, at(minute)));
            assert_eq!(answers, [Ok(()), Err(at(60)), Err(at(61))]);
        }
    }

    #[test]
    fn a_machine_goes_before_inspections_that_have_waited_longer() {
        let mut queue = ResetQueue::default();
        assert_eq!(queue.reserve(1, Inspection, &quota(1, [0]), at(51)), Err(at(60)));
        assert_eq!(queue.reserve(2, Machine, &quota(1, [0]), at(52)), Err(at(60)));
        assert_eq!(queue.reserve(1, Inspection, &quota(1, []), at(60)), Err(at(120)));
        assert_eq!(queue.reserve(2, Machine, &quota(1, []), at(60)), Ok(()));
    }

    #[test]
    fn hosts_that_never_come_back_give_up_their_turns() {
        let (mut queue, unused) = (ResetQueue::default(), quota(1, []));
        assert_eq!(queue.reserve(1, Inspection, &unused, at(0)), Ok(()));
        assert_eq!(queue.reserve(2, Inspection, &unused, at(0)), Err(at(60)));
        assert_eq!(queue.reserve(3, Inspection, &unused, at(10)), Err(at(120)));
        assert_eq!(queue.reserve(3, Inspection, &unused, at(20)), Ok(()));
    }

    #[test]
    fn a_quota_that_someone_else_has_spent_stops_even_a_granted_reset() {
        let (mut queue, mut quota) = (ResetQueue::default(), quota(50, []));
        assert_eq!(queue.reserve(1, Machine, &quota, at(0)), Ok(()));
        quota.closed_until = Some(at(60));
        assert_eq!(queue.reserve(1, Machine, &quota, at(1)), Err(at(60)));
    }
}
