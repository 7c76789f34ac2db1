//! Timers, and when to step again.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::prelude::*;

/// A timer in an object's `status.timers`. The variant's name is the stored key.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Timer {
    /// Started when a deletion first has to wait. Pausing the object stops it.
    Deleting,
    /// Started when the deletion of the object's Hetzner Cloud resources begins.
    CleaningUp,
    /// Started when the server is provisioned.
    Provisioned,
    /// Started when the server begins to boot.
    Starting,
    /// Started when the other Machines of the MachineDeployment or control plane are all healthy.
    PoolHealthy,
    /// Started when a remediated machine is healthy again.
    Recovered,
    /// Started when a reboot fails.
    RebootFailed,
    /// Started when a change is sent to the vSwitch.
    VSwitchChanged,
    /// Started when the vSwitch is busy or turns a change down. Stopped when it takes one.
    VSwitchBusy,
    /// Started when the system that had the private address is known to have stopped.
    AddressUnused,
}

impl Timer {
    /// When the timer was last started, if it is running.
    pub(crate) fn start_in(self, timers: Option<&BTreeMap<String, Time>>) -> Option<Timestamp> {
        timers?.get(&format!("{self:?}")).map(|time| time.0)
    }
}

impl<K: Kind> Draft<'_, K> {
    /// Starts a timer unless it is running, and returns when it was started.
    pub(crate) fn start_timer(&mut self, timer: Timer) -> Timestamp {
        timer.start_in(self.object.timers()).unwrap_or_else(|| self.restart_timer(timer))
    }

    pub(crate) fn restart_timer(&mut self, timer: Timer) -> Timestamp {
        let now = api_time(self.now);
        self.object.timers_mut().and_then(|all| all.insert(format!("{timer:?}"), now.clone()));
        now.0
    }

    /// Makes a timer run as if it had been started later.
    pub(crate) fn postpone_timer(&mut self, timer: Timer, by: SignedDuration) {
        let start = api_time(later(self.start_timer(timer), by));
        self.object.timers_mut().and_then(|all| all.insert(format!("{timer:?}"), start));
    }

    pub(crate) fn stop_timer(&mut self, timer: Timer) {
        if timer.start_in(self.object.timers()).is_some() {
            self.object.timers_mut().and_then(|timers| timers.remove(&format!("{timer:?}")));
        }
    }

    /// When the object's deletion stops waiting. `None` if the object is not being deleted.
    pub(crate) fn deletion_deadline(&self) -> Option<Timestamp> {
        let since = Timer::Deleting.start_in(self.object.timers()).unwrap_or(api_time(self.now).0);
        is_deleting(self.before).then(|| later(since, self.settings.release_timeout))
    }

    /// Waits for one poll interval.
    pub(crate) fn poll(&self, reason: &'static str, message: impl Into<String>) -> NotReady {
        NotReady::new(reason, message).until(later(self.now, self.settings.poll_interval))
    }

    /// Waits for half a poll interval. Use it where an open SSH connection makes polls cheap.
    pub(crate) fn poll_fast(&self, reason: &'static str, message: impl Into<String>) -> NotReady {
        NotReady::new(reason, message).until(later(self.now, self.settings.poll_interval / 2))
    }

    /// Waits until a failed call is worth retrying.
    pub(crate) fn retry(&self, reason: &'static str, message: impl Into<String>) -> NotReady {
        NotReady::new(reason, message).until(later(self.now, self.settings.retry_interval()))
    }

    /// When to poll work that is under way in Hetzner Cloud.
    pub(crate) fn next_cloud_poll(&self) -> Timestamp {
        next_multiple(self.now, self.settings.cloud_poll_interval())
    }

    /// When to check Hetzner Cloud for drift.
    pub(crate) fn next_cloud_sync(&self) -> Timestamp {
        next_multiple(self.now, self.settings.sync_period)
    }

    /// Waits for work that is under way in Hetzner Cloud.
    pub(crate) fn await_cloud(&self, reason: &'static str, message: impl Into<String>) -> Halt {
        NotReady::new(reason, message).until(self.next_cloud_poll()).into()
    }

    /// Waits for a person to fix something in Hetzner Cloud. It has no watch, so this polls.
    pub(crate) fn await_user(&self, reason: &'static str, message: impl Into<String>) -> Halt {
        NotReady::new(reason, message).until(self.next_cloud_sync()).into()
    }
}

/// The next multiple of `period`. Cloud objects all wake at such times, so they can share one list.
pub(crate) fn next_multiple(now: Timestamp, period: SignedDuration) -> Timestamp {
    let period = i64::try_from(period.as_millis()).unwrap_or(i64::MAX).max(1);
    let next = (now.as_millisecond().div_euclid(period) + 1).saturating_mul(period);
    Timestamp::from_millisecond(next).unwrap_or(Timestamp::MAX)
}

/// Adds a duration to a time, and saturates.
pub(crate) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// Rounds a time down to whole seconds, as Kubernetes stores it.
pub(crate) fn api_time(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
