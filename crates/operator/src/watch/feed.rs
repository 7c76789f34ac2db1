//! The events of one kind through any outage, and whether they still flow.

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

use super::follow::{News, follow};
use super::list::{Listed, Selection};
use super::trust::{Doubt, Trust};
use crate::backoff::Backoff;
use crate::lock::lock;

/// Without progress for this long, the process counts as stuck.
const STUCK: Duration = Duration::from_mins(12);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A watch that has lasted this long ends a run of failures.
const SOUND: Duration = Duration::from_secs(10);

pub(super) struct Feed<K> {
    selection: Selection<K>,
    news: BoxStream<'static, Result<News<K>>>,
    progress: Arc<Progress>,
    trust: Trust,
    rollbacks: watch::Receiver<()>,
    /// When the list of the current watch ended.
    listed_at: Option<Instant>,
    has_listed: bool,
    /// Held from the end of a watch until the next list has been taken in.
    doubt: Option<Doubt>,
    /// Present while the watch keeps failing.
    backoff: Option<Backoff>,
    paused_until: Option<Instant>,
}

pub(super) struct Progress {
    pub(super) kind: Cow<'static, str>,
    heard_at: Mutex<Instant>,
}

impl<K: Listed> Feed<K> {
    pub(super) fn new(selection: Selection<K>, trust: &Trust) -> Self {
        Self {
            news: follow(selection.clone()),
            selection,
            progress: Arc::new(Progress { kind: K::kind(&()), heard_at: Instant::now().into() }),
            trust: trust.clone(),
            rollbacks: trust.rollbacks(),
            listed_at: None,
            has_listed: false,
            doubt: None,
            backoff: None,
            paused_until: None,
        }
    }

    pub(super) fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// Calling it again says that the last event has been taken in.
    pub(super) async fn next(&mut self) -> Event<DeserializeGuard<K>> {
        self.doubt.take_if(|_| self.listed_at.is_some());
        loop {
            match self.receive().await {
                // A list begins before any request is sent.
                Ok(Some(Event::Init)) => return Event::Init,
                Ok(news) => {
                    *lock(&self.progress.heard_at) = Instant::now();
                    let Some(event) = news else { continue };
                    if let Event::InitDone = event {
                        (self.listed_at, self.has_listed) = (Some(Instant::now()), true);
                    }
                    return event;
                }
                Err(error) => self.start_over(&error),
            }
        }
    }

    async fn receive(&mut self) -> Result<News<K>> {
        if let Some(end) = self.paused_until {
            sleep_until(end).await;
            self.paused_until = None;
            if self.has_listed && self.doubt.is_none() {
                self.doubt = Some(self.trust.doubt());
            }
            self.rollbacks.mark_unchanged();
        }
        tokio::select! {
            news = self.news.next() => news.context("the watch has ended")?,
            Ok(()) = self.rollbacks.changed() => bail!("the API server has gone back in time"),
        }
    }

    fn start_over(&mut self, error: &anyhow::Error) {
        let (kind, error, now) = (&*self.progress.kind, format!("{error:#}"), Instant::now());
        match self.listed_at.take() {
            Some(listed_at) => {
                warn!(
                    kind,
                    error, "a watch has broken, so all waits until the kind is listed anew"
                );
                self.backoff.take_if(|_| now - listed_at >= SOUND);
                // If only lists work, work goes on between them, or it would stop for good.
                self.doubt = self.backoff.is_none().then(|| self.trust.doubt());
            }
            None => {
                warn!(
                    kind,
                    error, "a list has failed and will be repeated; are the CRDs and RBAC applied?"
                );
            }
        }
        let backoff = self.backoff.get_or_insert_with(|| Backoff::new(FIRST_PAUSE, LONGEST_PAUSE));
        self.paused_until = Some(now + backoff.next_delay());
        self.news = follow(self.selection.clone());
    }
}

impl Progress {
    pub(super) fn is_stuck(&self) -> bool {
        lock(&self.heard_at).elapsed() > STUCK
    }
}

#[cfg(test)]
mod tests;
