//! Requests to the management cluster, each with a time limit.

mod events;
mod merge_patch;
mod secrets;

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_core::lookup::Key;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::core::{NamespaceResourceScope, Status};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::secrets::data_of;

/// The name under which ironherd writes fields and events.
pub(crate) const MANAGER: &str = "ironherd";
const TIMEOUT: Duration = Duration::from_secs(30);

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

/// Such a kind that lives in a namespace.
pub(crate) trait Namespaced: Object<Scope = NamespaceResourceScope> {}

impl<K: Object<Scope = NamespaceResourceScope>> Namespaced for K {}

/// How a guarded write ended.
pub(crate) enum Saved<K> {
    Stored(K),
    /// The object has changed or gone. Part of the write may have been stored before that.
    Outdated,
}

#[derive(Clone)]
pub(crate) struct Kubernetes {
    pub(crate) client: Client,
}

impl Kubernetes {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    pub(crate) fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Reads past every cache.
    pub(crate) async fn get<K: Namespaced>(&self, key: &Key) -> Result<Option<K>> {
        bounded(self.api(&key.namespace).get_opt(&key.name)).await
    }

    /// Deletes an object, if it is still at this version.
    pub(crate) async fn delete<K: Namespaced>(&self, object: &K) -> Result<()> {
        let unchanged = Preconditions { resource_version: object.resource_version(), uid: None };
        let (key, params) = (Key::of(object), DeleteParams::default().preconditions(unchanged));
        bounded(self.api::<K>(&key.namespace).delete(&key.name, &params)).await.map(drop)
    }

    /// Stores what differs between the two, if the object is still at the version of `before`.
    ///
    /// Only differences are sent, so fields that the Rust type lacks stay as they are. Metadata
    /// and spec go first: they hold what must survive the loss of a status.
    pub(crate) async fn save<K: Namespaced>(&self, before: &K, after: &K) -> Result<Saved<K>> {
        let difference =
            merge_patch::between(&serde_json::to_value(before)?, &serde_json::to_value(after)?);
        let Some(Value::Object(mut main)) = difference else {
            return Ok(Saved::Stored(before.clone()));
        };
        let status = main.remove("status").map(|status| (true, json!({"status": status})));
        let main = (!main.is_empty()).then_some((false, Value::Object(main)));

        let key = Key::of(before);
        let api = self.api::<K>(&key.namespace);
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let mut stored = before.clone();
        for (is_status, mut patch) in main.into_iter().chain(status) {
            patch["metadata"]["resourceVersion"] = json!(stored.resource_version());
            let patch = Patch::Merge(patch);
            let reply = match is_status {
                true => bounded(api.patch_status(&key.name, &params, &patch)).await,
                false => bounded(api.patch(&key.name, &params, &patch)).await,
            };
            stored = match reply {
                Ok(stored) => stored,
                Err(error) if refused(&error, is_outdated) => return Ok(Saved::Outdated),
                Err(error) => return Err(error),
            };
        }
        Ok(Saved::Stored(stored))
    }
}

/// kube sets no limit of its own.
pub(crate) async fn bounded<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(TIMEOUT, request).await.context("the API server does not answer")??)
}

/// Whether the API server has refused a request in this way.
pub(crate) fn refused(error: &anyhow::Error, way: impl FnOnce(&Status) -> bool) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if way(status))
}

pub(crate) fn is_outdated(status: &Status) -> bool {
    status.is_conflict() || status.is_not_found()
}
