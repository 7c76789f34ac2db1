//! An endless stream of watch events for one kind. It relists after errors, and tracks progress for
//! the liveness probe.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::stream::BoxStream;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Event;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::freshness::{Freshness, StaleGuard};
use super::list::{Listed, Selection};
use super::list_watch::{Update, list_and_watch};
use crate::backoff::Backoff;
use crate::lock::lock;

/// The liveness probe fails if a watch makes no progress for this long.
const STUCK_AFTER: Duration = Duration::from_mins(12);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The backoff is reset once a watch has lasted this long.
const STABLE_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Feed<K> {
    selection: Selection<K>,
    updates: BoxStream<'static, Result<Update<K>>>,
    progress: Arc<Progress>,
    freshness: Freshness,
    rollbacks: watch::Receiver<()>,
    /// When the current watch's initial list finished.
    listed_at: Option<Instant>,
    has_listed: bool,
    /// Marks the caches as stale, from a broken watch until the relist has been applied.
    stale: Option<StaleGuard>,
    /// Present while the watch keeps failing.
    backoff: Option<Backoff>,
    paused_until: Option<Instant>,
}

pub(super) struct Progress {
    pub(super) kind: Cow<'static, str>,
    heard_at: Mutex<Instant>,
}

impl<K: Listed> Feed<K> {
    pub(super) fn new(selection: Selection<K>, freshness: &Freshness) -> Self {
        Self {
            updates: list_and_watch(selection.clone()),
            selection,
            progress: Arc::new(Progress { kind: K::kind(&()), heard_at: Instant::now().into() }),
            freshness: freshness.clone(),
            rollbacks: freshness.rollbacks(),
            listed_at: None,
            has_listed: false,
            stale: None,
            backoff: None,
            paused_until: None,
        }
    }

    pub(super) fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// Returns the next event. The caller must have applied the last one to its cache.
    pub(super) async fn next(&mut self) -> Event<DeserializeGuard<K>> {
        self.stale.take_if(|_| self.listed_at.is_some());
        loop {
            match self.receive().await {
                // `Init` comes before any request is sent, so it does not count as progress.
                Ok(Some(Event::Init)) => return Event::Init,
                Ok(update) => {
                    *lock(&self.progress.heard_at) = Instant::now();
                    let Some(event) = update else { continue };
                    if let Event::InitDone = event {
                        (self.listed_at, self.has_listed) = (Some(Instant::now()), true);
                    }
                    return event;
                }
                Err(error) => self.start_over(&error),
            }
        }
    }

    async fn receive(&mut self) -> Result<Update<K>> {
        if let Some(end) = self.paused_until {
            sleep_until(end).await;
            self.paused_until = None;
            if self.has_listed && self.stale.is_none() {
                self.stale = Some(self.freshness.mark_stale());
            }
            self.rollbacks.mark_unchanged();
        }
        tokio::select! {
            update = self.updates.next() => update.context("the watch has ended")?,
            Ok(()) = self.rollbacks.changed() => bail!("etcd seems to have been restored"),
        }
    }

    fn start_over(&mut self, error: &anyhow::Error) {
        let (kind, error, now) = (&*self.progress.kind, format!("{error:#}"), Instant::now());
        match self.listed_at.take() {
            Some(listed_at) => {
                warn!(
                    kind,
                    error, "a watch has broken, so reconciles wait until the kind is relisted"
                );
                self.backoff.take_if(|_| now - listed_at >= STABLE_AFTER);
                // If watches keep failing while lists succeed, let reconciles run between the
                // lists. Otherwise they would never run.
                self.stale = self.backoff.is_none().then(|| self.freshness.mark_stale());
            }
            None => {
                warn!(
                    kind,
                    error, "a list has failed and will be retried; are the CRDs and RBAC applied?"
                );
            }
        }
        let backoff = self.backoff.get_or_insert_with(|| Backoff::new(FIRST_PAUSE, LONGEST_PAUSE));
        self.paused_until = Some(now + backoff.next_delay());
        self.updates = list_and_watch(self.selection.clone());
    }
}

impl Progress {
    pub(super) fn is_stuck(&self) -> bool {
        lock(&self.heard_at).elapsed() > STUCK_AFTER
    }
}

#[cfg(test)]
mod tests;
