//! Requests to the management cluster, with concurrency limits and timeouts.

mod events;
mod merge_patch;
mod secrets;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::http;
use ironherd_core::lookup::{Key, left_out};
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{NamespaceResourceScope, Request, Status};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::secrets::data_of;
use crate::json::StreamingClient;
use crate::limiter::FairLimiter;

/// ironherd's field manager name, also used as the reporting controller of events.
pub(crate) const MANAGER: &str = "ironherd";
const TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 32;
const AT_ONCE_IN_A_NAMESPACE: usize = 8;
/// The largest object accepted. etcd stores up to 1.5 MiB, and JSON may escape a byte as six.
const LARGEST_OBJECT_MIB: usize = 16;

/// A kind whose Rust type can be read and written.
pub(crate) trait Object:
    Resource<DynamicType = ()>
    + Clone
    + Debug
    + PartialEq
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + PartialEq
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// A namespaced [`Object`].
pub(crate) trait Namespaced: Object<Scope = NamespaceResourceScope> {}

impl<K: Object<Scope = NamespaceResourceScope>> Namespaced for K {}

/// The result of a write that is conditional on the resource version.
pub(crate) enum Saved<K> {
    Stored(K),
    /// The object has changed or was deleted. Part of the write may already have been stored.
    Outdated,
}

#[derive(Clone)]
pub(crate) struct Kubernetes {
    pub(crate) client: Client,
    /// The configuration for creating more clients. `None` if this was built from a client.
    config: Option<Arc<Config>>,
    limiter: Arc<FairLimiter<String>>,
}

impl Kubernetes {
    pub(crate) fn connect(config: Config) -> Result<Self> {
        Ok(Self { config: Some(config.clone().into()), ..Self::new(config.try_into()?) })
    }

    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            config: None,
            limiter: FairLimiter::new(AT_ONCE, AT_ONCE_IN_A_NAMESPACE).into(),
        }
    }

    /// A client for the same cluster with its own connections and no automatic retries.
    pub(crate) fn with_own_connections(&self) -> Result<Self> {
        let Some(config) = &self.config else { return Ok(Self::new(self.client.clone())) };
        let mut config = Config::clone(config);
        config.default_retry = false;
        Self::connect(config)
    }

    pub(crate) fn streaming(&self) -> StreamingClient {
        StreamingClient { client: self.client.clone(), max_object_mib: LARGEST_OBJECT_MIB }
    }

    /// A plain kube API, which bypasses the concurrency limits and the limit on object size.
    pub(crate) fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Runs a request within the overall and per-namespace concurrency limits. Its timeout starts
    /// after the wait.
    pub(crate) async fn limited<T, E: Into<anyhow::Error>>(
        &self,
        namespace: &str,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let reply =
            self.limiter.run_within(QUEUE_TIMEOUT, namespace.into(), with_timeout(request)).await;
        reply.context("too many requests to the API server are waiting")?
    }

    /// Reads an object from the API server, bypassing the caches.
    pub(crate) async fn get<K: Namespaced>(&self, key: &Key) -> Result<Option<K>> {
        match self.send(key, requests::<K>(key).get(&key.name, &GetParams::default())?).await {
            Err(error) if refused(&error, Status::is_not_found) => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub(crate) async fn create<K: Namespaced>(&self, object: &K) -> Result<()> {
        let key = Key::of(object);
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let request = requests::<K>(&key).create(&params, serde_json::to_vec(object)?)?;
        self.send::<K>(&key, request).await.map(drop)
    }

    /// Deletes an object, if it is still at this version.
    pub(crate) async fn delete<K: Namespaced>(&self, object: &K) -> Result<()> {
        let unchanged = Preconditions { resource_version: object.resource_version(), uid: None };
        let (key, params) = (Key::of(object), DeleteParams::default().preconditions(unchanged));
        let request = requests::<K>(&key).delete(&key.name, &params)?;
        self.limited(&key.namespace, async { self.streaming().events(request).await?.next().await })
            .await
            .map(drop)
    }

    /// Patches the object from `before` to `after`, if it is still at the version of `before`.
    ///
    /// Only differences are sent, so fields that the Rust type lacks stay as they are. Metadata
    /// and spec go first: they hold what must survive the loss of a status.
    pub(crate) async fn save<K: Namespaced>(&self, before: &K, after: &K) -> Result<Saved<K>> {
        let Some(Value::Object(mut main)) = difference(before, after)? else {
            return Ok(Saved::Stored(before.clone()));
        };
        let status = main.remove("status").map(|status| (true, json!({"status": status})));
        let main = (!main.is_empty()).then_some((false, Value::Object(main)));

        let key = Key::of(before);
        let requests = requests::<K>(&key);
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        // An outdated CRD would silently drop a field, and with it a deadline or a stored intent.
        let strict = params.clone().validation_strict();
        let mut stored = before.clone();
        for (is_status, mut patch) in main.into_iter().chain(status) {
            if is_status && is_finalized(&stored) && !is_finalized(before) {
                break;
            }
            patch["metadata"]["resourceVersion"] = json!(stored.resource_version());
            let patch = Patch::Merge(patch);
            let request = match is_status {
                true => requests.patch_subresource("status", &key.name, &strict, &patch)?,
                false => requests.patch(&key.name, &params, &patch)?,
            };
            stored = match self.send(&key, request).await {
                Ok(stored) => stored,
                Err(error) if refused(&error, is_outdated) => return Ok(Saved::Outdated),
                Err(error) => return Err(unknown_fields(&error).unwrap_or(error)),
            };
        }
        Ok(Saved::Stored(stored))
    }

    async fn send<K: Object>(&self, key: &Key, request: http::Request<Vec<u8>>) -> Result<K> {
        self.limited(&key.namespace, self.streaming().object(request)).await
    }
}

/// Whether the API server removes the object, so that there is no status left to write.
pub(crate) fn is_finalized(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some() && object.finalizers().is_empty()
}

fn requests<K: Namespaced>(key: &Key) -> Request {
    Request::new(K::url_path(&(), Some(&key.namespace)))
}

/// The merge patch from `before` to `after`. Fails if it would replace a list that was abridged
/// when read, except in the spec or status of an object that is being deleted.
fn difference<K: Object>(before: &K, after: &K) -> Result<Option<Value>> {
    let known = serde_json::to_value(before)?;
    let Some(patch) = merge_patch::between(&known, &serde_json::to_value(after)?) else {
        return Ok(None);
    };
    let is_going = before.meta().deletion_timestamp.is_some();
    for field in left_out(before).filter(|field| !is_going || field.starts_with("metadata")) {
        let pointer = format!("/{}", field.replace('.', "/"));
        if let (Some(known), Some(patch)) = (known.pointer(&pointer), patch.pointer(&pointer))
            && merge_patch::replaces_a_list(known, patch)
        {
            bail!("{field} is too large to be read, so it is not written");
        }
    }
    Ok(Some(patch))
}

/// Adds a timeout to a request, since kube sets none.
pub(crate) async fn with_timeout<T, E: Into<anyhow::Error>>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let reply = tokio::time::timeout(TIMEOUT, request).await;
    reply.context("the API server does not answer")?.map_err(Into::into)
}

/// Shortens the refusal of a strict write to the fields that the CRD lacks. The API server quotes
/// the whole object before them, which can hold a user's script and must reach no log or event.
fn unknown_fields(error: &anyhow::Error) -> Option<anyhow::Error> {
    let kube::Error::Api(status) = error.downcast_ref()? else { return None };
    let (_, fields) = status.message.rsplit_once("strict decoding error: ")?;
    let message = format!("{fields}. Apply the CRDs of this version of ironherd.");
    let status = Status::failure(&message, &status.reason).with_code(status.code);
    Some(kube::Error::Api(status.boxed()).into())
}

/// Whether `error` is an API error whose status satisfies `way`.
pub(crate) fn refused(error: &anyhow::Error, way: impl FnOnce(&Status) -> bool) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if way(status))
}

pub(crate) fn is_outdated(status: &Status) -> bool {
    status.is_conflict() || status.is_not_found()
}

#[cfg(test)]
mod tests;
