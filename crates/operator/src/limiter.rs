//! A concurrency limit with a lower limit per key, such as per namespace.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::lock::lock;

/// Work takes a permit of its key first, and then one of the total. So a key with a long queue has
/// only a few entries waiting for the total, and cannot starve other keys.
pub(crate) struct FairLimiter<K> {
    total: Arc<Semaphore>,
    per_key: usize,
    by_key: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// Counts towards the limits until it is dropped.
pub(crate) struct Permit {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl<K: Eq + Hash> FairLimiter<K> {
    pub(crate) fn new(total: usize, per_key: usize) -> Self {
        Self { total: Semaphore::new(total).into(), per_key, by_key: Mutex::default() }
    }

    /// Waits until both limits allow more work.
    pub(crate) async fn acquire(&self, key: K) -> Permit {
        // Acquiring cannot fail, because the semaphores are never closed.
        let of_key = self.semaphore_for(key).acquire_owned().await.ok();
        Permit { _permits: [of_key, self.total.clone().acquire_owned().await.ok()] }
    }

    /// Runs `work` once both limits allow it.
    pub(crate) async fn run<T>(&self, key: K, work: impl Future<Output = T>) -> T {
        let _permit = self.acquire(key).await;
        work.await
    }

    /// Like [`run`](Self::run), but returns `None` if `work` cannot start within `max_wait`.
    pub(crate) async fn run_within<T>(
        &self,
        max_wait: Duration,
        key: K,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let _permit = timeout(max_wait, self.acquire(key)).await.ok()?;
        Some(work.await)
    }

    fn semaphore_for(&self, key: K) -> Arc<Semaphore> {
        let mut by_key = lock(&self.by_key);
        if let Some(per_key) = by_key.get(&key).and_then(Weak::upgrade) {
            return per_key;
        }
        if by_key.len() == by_key.capacity() {
            by_key.retain(|_, per_key| per_key.strong_count() > 0);
        }
        let per_key = Arc::new(Semaphore::new(self.per_key));
        by_key.insert(key, Arc::downgrade(&per_key));
        per_key
    }
}
