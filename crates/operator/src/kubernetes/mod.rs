//! Requests to the management cluster, each in its turn and with a time limit.

mod events;
mod merge_patch;
mod secrets;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::http;
use ironherd_core::lookup::{Key, left_out};
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, Preconditions};
use kube::core::{NamespaceResourceScope, Request, Status};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::secrets::data_of;
use crate::json::Wire;
use crate::turns::Turns;

/// The name under which ironherd writes fields and events.
pub(crate) const MANAGER: &str = "ironherd";
const TIMEOUT: Duration = Duration::from_secs(30);
const WAIT_FOR_TURN: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 32;
const AT_ONCE_IN_A_NAMESPACE: usize = 8;
/// etcd takes 1.5 MiB, and JSON may need six bytes for each of those.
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
    /// What further clients are made from. A client that was handed in has none.
    config: Option<Arc<Config>>,
    turns: Arc<Turns<String>>,
}

impl Kubernetes {
    pub(crate) fn connect(config: Config) -> Result<Self> {
        Ok(Self { config: Some(config.clone().into()), ..Self::new(config.try_into()?) })
    }

    pub(crate) fn new(client: Client) -> Self {
        Self { client, config: None, turns: Turns::new(AT_ONCE, AT_ONCE_IN_A_NAMESPACE).into() }
    }

    /// The same cluster over connections of its own, for a caller that repeats what fails by itself.
    pub(crate) fn apart(&self) -> Result<Self> {
        let Some(config) = &self.config else { return Ok(Self::new(self.client.clone())) };
        let mut config = Config::clone(config);
        config.default_retry = false;
        Self::connect(config)
    }

    pub(crate) fn wire(&self) -> Wire {
        Wire { client: self.client.clone(), most_mebibytes: LARGEST_OBJECT_MIB }
    }

    /// Its requests take no turns, and their replies are decoded whole.
    pub(crate) fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Makes a request once it is the turn of its namespace. The time limit starts then.
    pub(crate) async fn in_turn<T, E: Into<anyhow::Error>>(
        &self,
        namespace: &str,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let reply = self.turns.run_within(WAIT_FOR_TURN, namespace.into(), bounded(request)).await;
        reply.context("too many requests to the API server are waiting")?
    }

    /// Reads past every cache.
    pub(crate) async fn get<K: Namespaced>(&self, key: &Key) -> Result<Option<K>> {
        match self.send(key, requests::<K>(key).get(&key.name, &GetParams::default())?).await {
            Err(error) if refused(&error, Status::is_not_found) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Deletes an object, if it is still at this version.
    pub(crate) async fn delete<K: Namespaced>(&self, object: &K) -> Result<()> {
        let unchanged = Preconditions { resource_version: object.resource_version(), uid: None };
        let (key, params) = (Key::of(object), DeleteParams::default().preconditions(unchanged));
        let request = requests::<K>(&key).delete(&key.name, &params)?;
        self.in_turn(&key.namespace, async { self.wire().events(request).await?.next().await })
            .await
            .map(drop)
    }

    /// Stores what differs between the two, if the object is still at the version of `before`.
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
        let mut stored = before.clone();
        for (is_status, mut patch) in main.into_iter().chain(status) {
            patch["metadata"]["resourceVersion"] = json!(stored.resource_version());
            let patch = Patch::Merge(patch);
            let request = match is_status {
                true => requests.patch_subresource("status", &key.name, &params, &patch)?,
                false => requests.patch(&key.name, &params, &patch)?,
            };
            stored = match self.send(&key, request).await {
                Ok(stored) => stored,
                Err(error) if refused(&error, is_outdated) => return Ok(Saved::Outdated),
                Err(error) => return Err(error),
            };
        }
        Ok(Saved::Stored(stored))
    }

    async fn send<K: Object>(&self, key: &Key, request: http::Request<Vec<u8>>) -> Result<K> {
        self.in_turn(&key.namespace, self.wire().object(request)).await
    }
}

fn requests<K: Namespaced>(key: &Key) -> Request {
    Request::new(K::url_path(&(), Some(&key.namespace)))
}

/// The merge patch between the two. It fails rather than replace a list that was read in part,
/// except in the spec or status of an object that is going anyway.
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

/// kube sets no limit of its own.
pub(crate) async fn bounded<T, E: Into<anyhow::Error>>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let reply = tokio::time::timeout(TIMEOUT, request).await;
    reply.context("the API server does not answer")?.map_err(Into::into)
}

/// Whether the API server has refused a request in this way.
pub(crate) fn refused(error: &anyhow::Error, way: impl FnOnce(&Status) -> bool) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if way(status))
}

pub(crate) fn is_outdated(status: &Status) -> bool {
    status.is_conflict() || status.is_not_found()
}

#[cfg(test)]
mod tests;
