//! Tracks whether any cache may be stale.
//!
//! After an etcd restore, one cache may already hold the restored objects while another still holds
//! those from before. No reconcile may run on such a mixture.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(super) struct Freshness {
    stale_count: watch::Sender<usize>,
    rollbacks: watch::Sender<()>,
}

/// The caches count as stale for as long as one of these exists.
pub(super) struct StaleGuard(watch::Sender<usize>);

impl Freshness {
    pub(super) fn mark_stale(&self) -> StaleGuard {
        self.stale_count.send_modify(|count| *count += 1);
        StaleGuard(self.stale_count.clone())
    }

    pub(super) fn is_fresh(&self) -> bool {
        *self.stale_count.borrow() == 0
    }

    pub(super) async fn wait_until_fresh(&self) {
        // This cannot fail, because `self` holds the sender.
        let _ = self.stale_count.subscribe().wait_for(|&count| count == 0).await;
    }

    /// Makes every watch relist.
    pub(super) fn report_rollback(&self) {
        self.rollbacks.send_replace(());
    }

    pub(super) fn rollbacks(&self) -> watch::Receiver<()> {
        self.rollbacks.subscribe()
    }
}

impl Drop for StaleGuard {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
