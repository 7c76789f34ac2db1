//! Whether the caches can be believed.
//!
//! After a restore, one kind may show the restored objects while another still shows those of a
//! history that is gone. Nothing may be decided from such a mixture.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(super) struct Trust {
    doubts: watch::Sender<usize>,
    rollbacks: watch::Sender<()>,
}

/// While there is one, some cache may have missed something.
pub(super) struct Doubt(watch::Sender<usize>);

impl Trust {
    pub(super) fn doubt(&self) -> Doubt {
        self.doubts.send_modify(|count| *count += 1);
        Doubt(self.doubts.clone())
    }

    pub(super) fn is_whole(&self) -> bool {
        *self.doubts.borrow() == 0
    }

    pub(super) async fn whole(&self) {
        // The sender is this very value.
        let _ = self.doubts.subscribe().wait_for(|&count| count == 0).await;
    }

    /// Has every kind listed anew.
    pub(super) fn report_rollback(&self) {
        self.rollbacks.send_replace(());
    }

    pub(super) fn rollbacks(&self) -> watch::Receiver<()> {
        self.rollbacks.subscribe()
    }
}

impl Drop for Doubt {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
