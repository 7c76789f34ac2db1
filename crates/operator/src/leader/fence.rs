//! Stops this process from acting once its Lease may have expired.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::SystemTime;

use tokio::sync::watch;
use tokio::time::Instant;

use super::RENEW_DEADLINE;

/// When the latest successful write of the Lease was sent.
#[derive(Clone, Copy)]
pub(super) struct Renewal {
    pub(super) at: Instant,
    /// Checked too, because the monotonic clock stops while a virtual machine is suspended.
    by_wall_clock: SystemTime,
}

impl Renewal {
    pub(super) fn now() -> Self {
        Self { at: Instant::now(), by_wall_clock: SystemTime::now() }
    }

    pub(super) fn is_recent(&self) -> bool {
        self.at.elapsed().max(self.by_wall_clock.elapsed().unwrap_or_default()) < RENEW_DEADLINE
    }
}

/// Open while no other process can be the leader. The default, for running without leader election,
/// is always open.
#[derive(Clone, Default)]
pub(crate) struct Fence(pub(super) Option<watch::Receiver<Option<Renewal>>>);

impl Fence {
    /// Whether the Lease was renewed recently enough. This reads the clock, so it is correct even
    /// if the renewal task has not run since a pause.
    pub(crate) fn is_open(&self) -> bool {
        self.0.as_ref().is_none_or(|renewal| renewal.borrow().is_some_and(|it| it.is_recent()))
    }

    /// Polls `work` only while the fence is open. So the fence is checked after every wait inside
    /// `work`, including those in libraries.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let until_closed = poll_fn(|context| match self.is_open() {
                true => work.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            });
            match until_closed.await {
                Some(result) => return result,
                None => self.opened().await,
            }
        }
    }

    /// Waits for the next renewal, which proves that no other process has led in the meantime.
    async fn opened(&self) {
        let Some(mut renewals) = self.0.clone() else { return };
        if renewals.wait_for(|it| it.is_some_and(|it| it.is_recent())).await.is_err() {
            pending().await
        }
    }
}
