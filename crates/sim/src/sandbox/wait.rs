//! Polling until something happens, or until nothing happens any more.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep, timeout};

/// How long a wait goes on with no progress. Only a failing test waits this long.
pub(super) const STALL_LIMIT: Duration = Duration::from_secs(90);

/// Cluster API's own controllers take two minutes to call a workload cluster unreachable.
pub(super) const STALL_LIMIT_WITH_MANAGERS: Duration = Duration::from_mins(5);

/// How long a program may take to start, which a busy machine slows down most.
pub(super) const START_LIMIT: Duration = Duration::from_mins(5);

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A wait ends after so many stall limits even with progress, which may be a loop.
const MAX_EXTENSION: u32 = 6;

/// Repeats `probe` until it finds something or fails.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    within(STALL_LIMIT, what, probe).await
}

/// Repeats `probe` for at most `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    what: &str,
    probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    while_progressing(limit, what, || (), probe).await
}

/// Repeats `probe` until `progress` has had the same value for `limit`. So a busy machine makes a
/// test slower, but does not fail it.
pub(super) async fn while_progressing<T, P: PartialEq>(
    limit: Duration,
    what: &str,
    mut progress: impl FnMut() -> P,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let polling = async {
        let (began, mut latest) = (Instant::now(), progress());
        let (mut changed_at, longest) = (began, limit * MAX_EXTENSION);
        loop {
            let found = timeout(limit, probe()).await;
            if let Some(found) = found.with_context(|| format!("{limit:?} have passed"))?? {
                return Ok(found);
            }
            sleep(POLL_INTERVAL).await;
            let current = progress();
            if current != latest {
                (latest, changed_at) = (current, Instant::now());
            }
            ensure!(changed_at.elapsed() < limit, "{limit:?} have passed");
            ensure!(began.elapsed() < longest, "{longest:?} have passed, with steady changes");
        }
    };
    polling.await.with_context(|| format!("gave up waiting until {what}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn progress_extends_a_wait_but_not_for_ever() {
        for (progresses_for, fails_after) in [(0, 10), (25, 35), (1_000, 60)] {
            let began = Instant::now();
            let progress = || began.elapsed().as_secs().min(progresses_for);
            let never = async || Ok(None::<()>);
            while_progressing(Duration::from_secs(10), "", progress, never).await.unwrap_err();
            assert_eq!(began.elapsed().as_secs(), fails_after);
        }
    }
}
