//! Kubernetes objects as a user sees them: JSON, and not the operator's own types.

use std::{fmt, ops::Deref, sync::Arc};

use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::kind::CONTROL_PLANE_LABEL;

/// An object, indexed like JSON: `host["spec"]["serverID"] == 101`.
///
/// A missing field reads as `null`, empty or `false`, as does every field of an object that does
/// not [exist](Self::exists). Predicates therefore need no unwrapping.
#[derive(Clone, Default, PartialEq)]
pub struct Object(pub(super) Arc<Value>);

impl Object {
    /// Whether the API server has the object.
    pub fn exists(&self) -> bool {
        !self.is_null()
    }

    /// The text at a JSON pointer, such as `/spec/providerID`.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The array at a JSON pointer, such as `/metadata/finalizers`.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// The decoded value of a key in a Secret's `data`.
    pub fn secret_text(&self, key: &str) -> String {
        let bytes = BASE64_STANDARD.decode(self["data"][key].as_str().unwrap_or_default());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// Whether deletion has begun.
    pub fn is_deleting(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// A host's `status.provisioningState`.
    pub fn state(&self) -> &str {
        self.text("/status/provisioningState")
    }

    /// The machine that a host's `spec.consumerRef` names.
    pub fn consumer(&self) -> Option<&str> {
        self["spec"]["consumerRef"]["name"].as_str()
    }

    /// The server that a machine's `spec.providerID` names.
    pub fn server_id(&self) -> Option<u32> {
        self.text("/spec/providerID").rsplit(['-', '/']).next()?.parse().ok()
    }

    /// Whether the infrastructure is provisioned, by the field that the object's kind has for it.
    pub fn is_provisioned(&self) -> bool {
        let initialization = &self["status"]["initialization"];
        initialization["provisioned"] == true || initialization["infrastructureProvisioned"] == true
    }

    /// The Cluster that its spec names.
    pub(super) fn cluster_name(&self) -> &str {
        self.text("/spec/clusterName")
    }

    pub(super) fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    pub(super) fn owners(&self) -> &[Value] {
        self.items("/metadata/ownerReferences")
    }

    /// The owner reference that has `controller: true`.
    pub(super) fn controller(&self) -> Option<&Value> {
        self.owners().iter().find(|owner| owner["controller"] == true)
    }

    /// The Node that a Machine's `status.nodeRef` names.
    pub fn node_name(&self) -> Option<&str> {
        self["status"]["nodeRef"]["name"].as_str()
    }

    /// Whether it has the label of a control plane's Machine.
    pub fn is_control_plane(&self) -> bool {
        self.label(CONTROL_PLANE_LABEL).is_some()
    }

    /// An owner reference to this object.
    pub fn as_owner(&self) -> Value {
        let (version, kind) = (&self["apiVersion"], &self["kind"]);
        json!({"apiVersion": version, "kind": kind, "name": self.name(), "uid": self.uid()})
    }

    /// The condition of that type.
    pub fn condition(&self, name: &str) -> Condition<'_> {
        let found = self.items("/status/conditions").iter().find(|entry| entry["type"] == name);
        let text = |field| found.and_then(|entry| entry[field].as_str()).unwrap_or_default();
        let since = text("lastTransitionTime").parse().ok();
        Condition {
            status: text("status"),
            reason: text("reason"),
            message: text("message"),
            since,
        }
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self["kind"].as_str() {
            Some("Secret") => write!(formatter, "Secret {}", self["metadata"]),
            _ => write!(formatter, "{:#}", self.0),
        }
    }
}

/// An entry of `status.conditions`, all empty if it is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition<'a> {
    /// `True`, `False` or `Unknown`.
    pub status: &'a str,
    /// The machine-readable reason.
    pub reason: &'a str,
    /// The human-readable message.
    pub message: &'a str,
    /// Its `lastTransitionTime`.
    pub since: Option<Timestamp>,
}

impl Condition<'_> {
    /// Whether it is there and true.
    pub fn is_true(self) -> bool {
        self.status == "True"
    }

    /// Whether it is there and false.
    pub fn is_false(self) -> bool {
        self.status == "False"
    }

    /// The JSON of the `kubectl patch ... -p '<JSON>'` command that the message suggests.
    pub fn suggested_patch(self) -> Option<Value> {
        let (_, quoted) = self.message.rsplit_once("--type=merge -p '")?;
        serde_json::from_str(quoted.split_once('\'')?.0).ok()
    }
}
