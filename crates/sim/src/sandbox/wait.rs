//! Waiting with a deadline.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};

/// Long enough for a loaded machine. Only a failure waits it out.
pub(super) const PATIENCE: Duration = Duration::from_secs(90);

/// Cluster API's own controllers take two minutes to call a workload cluster unreachable.
pub(super) const PATIENCE_WITH_MANAGERS: Duration = Duration::from_mins(5);

/// For a program to start, which takes more of a loaded machine than anything else.
pub(super) const START_LIMIT: Duration = Duration::from_mins(5);

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Repeats `probe` until it finds something or fails.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    within(PATIENCE, what, probe).await
}

pub(super) async fn within<T>(
    patience: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let polling = async {
        loop {
            if let Some(found) = probe().await? {
                return anyhow::Ok(found);
            }
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(patience, polling)
        .await
        .with_context(|| format!("{patience:?} have passed"))
        .flatten()
        .with_context(|| format!("gave up waiting until {what}"))
}
