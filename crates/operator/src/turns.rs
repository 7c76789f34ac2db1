//! A limit on work at once, of which no one party can take all.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::lock::lock;

/// Each party queues for its own share first. So only a share of its work ever waits for the whole,
/// and a newcomer is next after that, however long the party's own queue is.
pub(crate) struct Turns<P> {
    whole: Semaphore,
    share: usize,
    parties: Mutex<HashMap<P, Weak<Semaphore>>>,
}

impl<P: Eq + Hash> Turns<P> {
    pub(crate) fn new(whole: usize, share: usize) -> Self {
        Self { whole: Semaphore::new(whole), share, parties: Mutex::default() }
    }

    /// Runs `work` once it is the turn of `party`.
    pub(crate) async fn run<T>(&self, party: P, work: impl Future<Output = T>) -> T {
        let share = self.share_of(party);
        // Neither is ever closed.
        let _turn = (share.acquire().await, self.whole.acquire().await);
        work.await
    }

    /// The same, but `None` if the turn has not come within `patience`.
    pub(crate) async fn run_within<T>(
        &self,
        patience: Duration,
        party: P,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let share = self.share_of(party);
        let turn = async { (share.acquire().await, self.whole.acquire().await) };
        let _turn = timeout(patience, turn).await.ok()?;
        Some(work.await)
    }

    fn share_of(&self, party: P) -> Arc<Semaphore> {
        let mut parties = lock(&self.parties);
        if let Some(share) = parties.get(&party).and_then(Weak::upgrade) {
            return share;
        }
        if parties.len() == parties.capacity() {
            parties.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(Semaphore::new(self.share));
        parties.insert(party, Arc::downgrade(&share));
        share
    }
}
