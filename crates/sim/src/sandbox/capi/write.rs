//! How the stand-ins change an object.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::sandbox::{Condition, Kind, Namespace, Object, namespace::to_object};

/// A copy of an object whose status is being edited. `save` writes the changes.
pub(super) struct Draft<'a> {
    stored: &'a Object,
    pub(super) object: Object,
}

impl<'a> Draft<'a> {
    pub(super) fn of(stored: &'a Object) -> Self {
        Self { stored, object: stored.clone() }
    }

    pub(super) fn status(&mut self) -> &mut Value {
        &mut Arc::make_mut(&mut self.object.0)["status"]
    }

    pub(super) fn set(&mut self, type_: &str, status: &str, reason: &str, message: &str) {
        self.put(type_, Condition { status, reason, message, since: None });
    }

    /// Sets a condition. `lastTransitionTime` changes only if the condition's status does.
    pub(super) fn put(&mut self, type_: &str, new: Condition<'_>) {
        let old = self.object.condition(type_);
        let since = old.since.filter(|_| old.status == new.status).or(new.since);
        let entry = json!({
            "type": type_,
            "status": new.status,
            "reason": new.reason,
            "message": new.message,
            "lastTransitionTime": format!("{:.0}", since.unwrap_or_else(Timestamp::now)),
        });
        let mut conditions = self.object.items("/status/conditions").to_vec();
        match conditions.iter_mut().find(|old| old["type"] == type_) {
            Some(old) => *old = entry,
            None => conditions.push(entry),
        }
        self.status()["conditions"] = conditions.into();
    }

    pub(super) fn unset(&mut self, type_: &str) {
        if let Some(conditions) = self.status()["conditions"].as_array_mut() {
            conditions.retain(|entry| entry["type"] != type_);
        }
    }

    /// Copies an infrastructure object's `Ready` condition to the condition `type_`. If the object
    /// has no `Ready`, uses its `provisioned` field.
    pub(super) fn mirror_ready(&mut self, type_: &str, infra: &Object) {
        match infra.condition("Ready") {
            _ if !infra.exists() => self.set(type_, "False", "ObjectDoesNotExist", ""),
            ready if !ready.reason.is_empty() => self.put(type_, ready),
            _ if infra.is_provisioned() => self.set(type_, "True", "Ready", ""),
            _ => self.set(type_, "False", "NotReady", ""),
        }
    }

    /// Writes the status if it has changed. Fails with a conflict if the stored object is newer.
    pub(super) async fn save(self, api: &Namespace, kind: Kind) -> Result<Object> {
        let (name, status) = (self.stored.name(), &self.object["status"]);
        if !is_changed_by(&self.stored["status"], status) {
            return Ok(self.object);
        }
        let version = self.stored.text("/metadata/resourceVersion");
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
        let params = PatchParams::default().validation_strict();
        let saved = api.api(kind).patch_status(name, &params, &patch).await;
        to_object(kind, saved.with_context(|| format!("cannot set the status of {kind} {name}"))?)
    }
}

/// Applies `patch` if it changes `object`. Fails with a conflict if the stored object is newer.
pub(super) async fn update(
    api: &Namespace,
    kind: Kind,
    object: &Object,
    mut patch: Value,
) -> Result<Object> {
    if !is_changed_by(object, &patch) {
        return Ok(object.clone());
    }
    patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
    api.patch(kind, object.name(), patch).await
}

/// Adds an owner reference to the Cluster on `object`, if `object` exists.
pub(super) async fn add_cluster_owner(
    api: &Namespace,
    (kind, object): (Kind, &Object),
    cluster: &Object,
) -> Result<()> {
    if object.exists() {
        let owners = owners_with(object, cluster.as_owner());
        update(api, kind, object, json!({"metadata": {"ownerReferences": owners}})).await?;
    }
    Ok(())
}

pub(super) async fn ensure_deleting(api: &Namespace, kind: Kind, object: &Object) -> Result<()> {
    if object.exists() && !object.is_deleting() {
        api.delete(kind, object.name()).await?;
    }
    Ok(())
}

/// A merge patch that adds or removes a finalizer.
pub(super) fn finalizer_patch(object: &Object, finalizer: &str, is_wanted: bool) -> Value {
    let mut finalizers = object.items("/metadata/finalizers").to_vec();
    if !is_wanted {
        finalizers.retain(|other| other != finalizer);
    } else if !finalizers.contains(&finalizer.into()) {
        finalizers.push(finalizer.into());
    }
    json!({"metadata": {"finalizers": finalizers}})
}

/// The owner references of `object`, with `reference` among them.
pub(super) fn owners_with(object: &Object, reference: Value) -> Vec<Value> {
    let mut owners = object.owners().to_vec();
    let is_same = |old: &&mut Value| ["kind", "name"].iter().all(|it| old[it] == reference[it]);
    match owners.iter_mut().find(is_same) {
        Some(old) => *old = reference,
        None => owners.push(reference),
    }
    owners
}

pub(super) fn as_controller(owner: &Object) -> Value {
    let mut reference = owner.as_owner();
    json_patch::merge(&mut reference, &json!({"controller": true, "blockOwnerDeletion": true}));
    reference
}

fn is_changed_by(value: &Value, patch: &Value) -> bool {
    let mut patched = value.clone();
    json_patch::merge(&mut patched, patch);
    patched != *value
}
