//! Caches the Secrets that reconciles read.
//!
//! Users need not label their Secrets, so the metadata of all Secrets is watched. It is stored only
//! for the few that the Secret controller reconciles. Data is fetched on demand, and cached for as
//! long as some object uses it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;
use ironherd_api::conditions::reason;
use ironherd_core::SecretData;
use ironherd_core::lookup::{Key, has_lifecycle, left_out, mark_left_out};
use k8s_openapi::api::core::v1::Secret;
use kube::core::{DeserializeGuard, ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use tracing::warn;

use super::cache::Cache;
use super::feed::Feed;
use super::reader::{Reader, Subscribers};
use crate::kubernetes::{Kubernetes, data_of};
use crate::lock::lock;

type Metadata = DeserializeGuard<PartialObjectMeta<Secret>>;

pub(crate) struct Secrets {
    kubernetes: Kubernetes,
    in_use: Mutex<HashMap<Key, Weak<WatchedSecret>>>,
}

/// One Secret, which is kept current until this is dropped.
pub(crate) struct WatchedSecret {
    key: Key,
    kubernetes: Kubernetes,
    /// Held across each request, so that an older answer never replaces a newer one.
    content: tokio::sync::Mutex<Content>,
    /// The metadata as of the last fetch. A change notifies readers only if it removes a finalizer.
    metadata: Mutex<Option<Arc<Secret>>>,
    subscribers: Mutex<Subscribers>,
    /// Whether a refetch is already queued, so that further changes need not queue another.
    is_due: AtomicBool,
}

#[derive(PartialEq)]
enum Content {
    Unknown,
    Known(Option<SecretData>),
}

impl Secrets {
    pub(super) fn start(
        kubernetes: Kubernetes,
        feed: Feed<PartialObjectMeta<Secret>>,
        with_lifecycle: Arc<Cache<Secret>>,
    ) -> Arc<Self> {
        let secrets = Arc::new(Self { kubernetes, in_use: Mutex::default() });
        tokio::spawn(secrets.clone().handle_events(feed, with_lifecycle));
        secrets
    }

    pub(crate) fn watch(&self, key: Key) -> Arc<WatchedSecret> {
        let mut in_use = lock(&self.in_use);
        if let Some(secret) = in_use.get(&key).and_then(Weak::upgrade) {
            return secret;
        }
        if in_use.len() == in_use.capacity() {
            in_use.retain(|_, secret| secret.strong_count() > 0);
        }
        let secret = Arc::new(WatchedSecret {
            key: key.clone(),
            kubernetes: self.kubernetes.clone(),
            content: Content::Unknown.into(),
            metadata: Mutex::default(),
            subscribers: Mutex::default(),
            is_due: AtomicBool::new(false),
        });
        in_use.insert(key, Arc::downgrade(&secret));
        secret
    }

    async fn handle_events(
        self: Arc<Self>,
        mut feed: Feed<PartialObjectMeta<Secret>>,
        with_lifecycle: Arc<Cache<Secret>>,
    ) {
        loop {
            let event = feed.next().await;
            if let Some(event) = for_cache(&event) {
                with_lifecycle.apply(event);
            }
            let in_use = lock(&self.in_use);
            let changed: Vec<_> = match &event {
                Event::Apply(secret) | Event::Delete(secret) => {
                    in_use.get(&Key::of(secret)).into_iter().collect()
                }
                // Any Secret may have changed while the watch was down.
                Event::InitDone => in_use.values().collect(),
                Event::Init | Event::InitApply(_) => continue,
            };
            for secret in changed.into_iter().filter_map(Weak::upgrade) {
                if !secret.is_due.swap(true, Ordering::AcqRel) {
                    tokio::spawn(async move { secret.reload().await });
                }
            }
        }
    }
}

impl WatchedSecret {
    /// The data, or `None` if there is no such Secret.
    pub(crate) async fn read(&self, reader: &Reader) -> Result<Option<SecretData>> {
        let mut content = self.content.lock().await;
        lock(&self.subscribers).join(reader);
        if let Content::Known(data) = &*content {
            return Ok(data.clone());
        }
        let data = self.fetch().await?;
        *content = Content::Known(data.clone());
        Ok(data)
    }

    /// Whether the Secret is known not to exist.
    pub(crate) async fn is_missing(&self) -> bool {
        *self.content.lock().await == Content::Known(None)
    }

    /// The Secret without its data, and without its annotations, which can hold a copy of the data.
    pub(crate) fn metadata(&self) -> Option<Arc<Secret>> {
        lock(&self.metadata).clone()
    }

    /// Runs `write` and caches the data that it returns, without waiting for the watch event.
    pub(crate) async fn change(
        &self,
        write: impl Future<Output = Result<Option<SecretData>>>,
    ) -> Result<()> {
        let mut content = self.content.lock().await;
        let result = write.await;
        // After a failure the readers fetch it themselves, and back off if that fails too.
        let new = result.as_ref().map_or(Content::Unknown, |data| Content::Known(data.clone()));
        if *content != new {
            *content = new;
            lock(&self.subscribers).wake(None);
        }
        result.map(drop)
    }

    pub(crate) async fn reload(&self) {
        if let Err(error) = self.change(self.fetch()).await {
            warn!(secret = ?self.key, error = format!("{error:#}"), "cannot read a Secret");
        }
    }

    async fn fetch(&self) -> Result<Option<SecretData>> {
        self.is_due.store(false, Ordering::Release);
        if !is_name(&self.key.name) {
            return Ok(None);
        }
        let secret: Option<Secret> = self.kubernetes.get(&self.key).await?;
        if let Some(secret) = secret.as_ref().filter(|it| left_out(*it).any(|it| it == "data")) {
            let message = "This Secret has too many keys to be read, so they count as missing.";
            self.kubernetes.publish(secret, true, reason::TOO_LARGE, message).await;
        }
        let new = secret.as_ref().map(|secret| Arc::new(without_data(secret)));
        let old = std::mem::replace(&mut *lock(&self.metadata), new.clone());
        // `kubectl replace` removes finalizers, even if the data stays the same.
        if old.zip(new).is_some_and(|(old, new)| new.finalizers().len() < old.finalizers().len()) {
            lock(&self.subscribers).wake(None);
        }
        Ok(secret.map(data_of))
    }
}

/// Filters an event for the metadata cache. A Secret that the Secret controller has no work for is
/// treated as deleted.
fn for_cache(event: &Event<Metadata>) -> Option<Event<DeserializeGuard<Secret>>> {
    let slim = |it: &Metadata| DeserializeGuard(Ok(without_data(it)));
    Some(match event {
        Event::Apply(secret) if has_lifecycle(secret) => Event::Apply(slim(secret)),
        Event::Apply(secret) | Event::Delete(secret) => Event::Delete(slim(secret)),
        Event::InitApply(secret) => Event::InitApply(has_lifecycle(secret).then(|| slim(secret))?),
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
    })
}

fn without_data(secret: &impl Resource) -> Secret {
    let mut metadata = ObjectMeta { annotations: None, ..secret.meta().clone() };
    mark_left_out(&mut metadata, &left_out(secret).map(String::from).collect());
    Secret { metadata, ..Secret::default() }
}

/// Whether `name` is safe in a URL path. It comes from a manifest, and kube does not escape it.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 253
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_part_of_a_path() {
        for name in ["", "..", "../../other/secrets/x", "a/b", "a?watch=1", "a b", "a%2Fb"] {
            assert!(!is_name(name), "{name}");
        }
        assert!(is_name("robot-ssh.v2"));
    }
}
