//! A cached list. Concurrent callers share one request.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use ironherd_core::effect::Fault;
use tokio::sync::Mutex;
use tokio::time::Instant;

pub(super) type Listing<T> = Result<Arc<[T]>, Fault>;

pub(super) struct Shared<T> {
    max_age: Duration,
    max_failure_age: Duration,
    pub(super) changes: Changes,
    /// Locked during a fetch, so that other callers wait for its result.
    latest: Mutex<Option<Reading<T>>>,
}

struct Reading<T> {
    listing: Listing<T>,
    /// The value of the change counter when the fetch began.
    changes: u64,
    /// Callers that arrive up to this time get this result.
    good_until: Instant,
}

/// Counts the starts and the ends of the writes that can change a list.
#[derive(Default)]
pub(super) struct Changes(AtomicU64);

/// A write in progress. Dropping it invalidates every list whose fetch began earlier.
pub(super) struct Change<'a>(&'a Changes);

impl Changes {
    pub(super) fn begin(&self) -> Change<'_> {
        self.0.fetch_add(1, SeqCst);
        Change(self)
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, SeqCst);
    }
}

impl<T> Shared<T> {
    pub(super) fn new(max_age: Duration, max_failure_age: Duration) -> Self {
        Self { max_age, max_failure_age, changes: Changes::default(), latest: Mutex::new(None) }
    }

    /// Returns the cached list if it is still valid, and otherwise fetches it with `read`.
    pub(super) async fn get(&self, read: impl Future<Output = Listing<T>>) -> Listing<T> {
        // Validity is judged as of the time of the call. Otherwise, with slow reads and frequent
        // writes, every waiting caller would fetch the list again.
        let (asked, changes) = (Instant::now(), self.changes.0.load(SeqCst));
        let mut latest = self.latest.lock().await;
        let is_good = |it: &&Reading<T>| it.changes >= changes && asked <= it.good_until;
        if let Some(reading) = latest.as_ref().filter(is_good) {
            return reading.listing.clone();
        }
        let (began, changes) = (Instant::now(), self.changes.0.load(SeqCst));
        let listing = read.await;
        let ended = Instant::now();
        let good_until = match listing {
            Ok(_) => ended.max(began + self.max_age),
            // Not cached: the client itself returns these errors until their retry time.
            Err(Fault::Throttled(_) | Fault::Unauthorized(_)) => ended,
            Err(_) => ended + self.max_failure_age,
        };
        *latest = Some(Reading { listing: listing.clone(), changes, good_until });
        listing
    }

    /// Whether the cache is empty or expired, and no fetch is running.
    pub(super) fn is_stale(&self) -> bool {
        let is_old = |reading: &Reading<T>| reading.good_until < Instant::now();
        self.latest.try_lock().is_ok_and(|latest| latest.as_ref().is_none_or(is_old))
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::{advance, sleep};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn of(entry: u32) -> Listing<u32> {
        Ok([entry].into())
    }

    async fn down() -> Listing<u32> {
        Err(Fault::Unavailable("down".into()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_and_a_failure_are_each_believed_for_their_age() {
        let shared = Shared::new(60 * SECOND, 8 * SECOND);
        assert_eq!(shared.get(down()).await, down().await);
        advance(7 * SECOND).await;
        assert_eq!(shared.get(of(1)).await, down().await);
        advance(2 * SECOND).await;
        assert_eq!(shared.get(of(2)).await, of(2).await);
        advance(59 * SECOND).await;
        assert_eq!(shared.get(of(3)).await, of(2).await);
        assert!(!shared.is_stale());
        advance(2 * SECOND).await;
        assert!(shared.is_stale());
        assert_eq!(shared.get(of(4)).await, of(4).await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_that_outlasts_its_age_still_serves_those_who_waited() {
        let shared = Shared::new(SECOND, SECOND);
        let slow = async |entry| {
            sleep(20 * SECOND).await;
            of(entry).await
        };
        let all = join_all((0..5).map(|entry| shared.get(slow(entry)))).await;
        assert_eq!(all, vec![of(0).await; 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_from_before_or_during_a_write_is_not_believed_after_it() {
        let shared = Shared::new(60 * SECOND, SECOND);
        assert_eq!(shared.get(of(1)).await, of(1).await);
        let change = shared.changes.begin();
        assert_eq!(shared.get(of(2)).await, of(2).await);
        drop(change);
        assert_eq!(shared.get(of(3)).await, of(3).await);
        assert_eq!(shared.get(of(4)).await, of(3).await);
    }
}
