//! The administrator's access to one namespace.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1;
use kube::{
    Api, Client,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
    core::TypeMeta,
};
use serde_json::{Value, json};

use super::{Event, Kind, Object, Snapshot};

/// Reads and writes the objects of one namespace. A write with an unknown field is refused, so that
/// a misspelled field fails the test instead of being dropped.
#[derive(Clone)]
pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    pub(super) async fn create(client: Client, name: String) -> Result<Self> {
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        Api::<v1::Namespace>::all(client.clone())
            .patch(&name, &PatchParams::apply("user"), &Patch::Apply(manifest))
            .await
            .with_context(|| format!("cannot create the namespace {name}"))?;
        Ok(Self { client, name })
    }

    /// The namespace's name.
    pub fn namespace(&self) -> &str {
        &self.name
    }

    /// The client, for what this type does not offer.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Creates or updates an object like `kubectl apply --server-side`. The manifest needs no
    /// `apiVersion`, `kind` or name.
    pub async fn apply(&self, kind: Kind, name: &str, manifest: Value) -> Result<Object> {
        let manifest = identified(kind, name, manifest);
        let params = PatchParams::apply("user").force().validation_strict();
        let applied = self.api(kind).patch(name, &params, &Patch::Apply(manifest)).await;
        to_object(kind, applied.with_context(|| format!("cannot apply {kind} {name}"))?)
    }

    /// Creates an object, and fails if there is one of that name.
    pub(super) async fn add(&self, kind: Kind, name: &str, manifest: Value) -> Result<Object> {
        let object = serde_json::from_value(identified(kind, name, manifest))?;
        let created = self.api(kind).create(&PostParams::default(), &object).await;
        to_object(kind, created.with_context(|| format!("cannot create {kind} {name}"))?)
    }

    /// One object, which need not [exist](Object::exists).
    pub async fn get(&self, kind: Kind, name: &str) -> Result<Object> {
        match self.api(kind).get_opt(name).await? {
            Some(found) => to_object(kind, found),
            None => Ok(Object::default()),
        }
    }

    /// The objects of a kind, sorted by name.
    pub async fn list(&self, kind: Kind) -> Result<Vec<Object>> {
        let list = self.api(kind).list(&ListParams::default()).await;
        let list = list.with_context(|| format!("cannot list the kind {kind}"))?;
        list.into_iter().map(|found| to_object(kind, found)).collect()
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Object> {
        let params = PatchParams::default().validation_strict();
        let patched = self.api(kind).patch(name, &params, &Patch::Merge(patch)).await;
        to_object(kind, patched.with_context(|| format!("cannot patch {kind} {name}"))?)
    }

    /// Applies a JSON merge patch to `status`. `null` drops the status, as a move or restore does.
    pub async fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Result<Object> {
        let params = PatchParams::default().validation_strict();
        let patch = Patch::Merge(json!({"status": status}));
        let patched = self.api(kind).patch_status(name, &params, &patch).await;
        to_object(kind, patched.with_context(|| format!("cannot set the status of {kind} {name}"))?)
    }

    /// Sets an annotation, or with `None` removes it.
    pub async fn annotate(
        &self,
        kind: Kind,
        name: &str,
        key: &str,
        value: Option<&str>,
    ) -> Result<Object> {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Begins a deletion, without waiting for finalizers.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        let deleted = self.api(kind).delete(name, &DeleteParams::default()).await;
        deleted.map(drop).with_context(|| format!("cannot delete {kind} {name}"))
    }

    /// The events about one object, oldest first.
    pub async fn events(&self, kind: Kind, name: &str) -> Result<Vec<Event>> {
        Ok(self.snapshot_of(&[Kind::Event]).await?.events(kind, name))
    }

    /// The objects of the kinds that the operator works with.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_of(&Kind::PROVIDER).await
    }

    /// The objects of these kinds.
    pub async fn snapshot_of(&self, kinds: &[Kind]) -> Result<Snapshot> {
        let lists = try_join_all(kinds.iter().map(|&kind| self.list(kind))).await?;
        Ok(Snapshot(BTreeMap::from_iter(kinds.iter().copied().zip(lists))))
    }

    pub(super) fn namespaces(&self) -> Api<v1::Namespace> {
        Api::all(self.client.clone())
    }

    pub(super) fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.name, &kind.resource())
    }
}

fn identified(kind: Kind, name: &str, mut manifest: Value) -> Value {
    let resource = kind.resource();
    let identity = json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": name},
    });
    json_patch::merge(&mut manifest, &identity);
    manifest
}

pub(super) fn to_object(kind: Kind, mut found: DynamicObject) -> Result<Object> {
    let resource = kind.resource();
    // List items of built-in kinds have no `apiVersion` or `kind`.
    found.types = Some(TypeMeta { api_version: resource.api_version, kind: resource.kind });
    found.metadata.managed_fields = None;
    Ok(Object(serde_json::to_value(found)?.into()))
}
