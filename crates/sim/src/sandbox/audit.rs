//! The operator's requests, from the API server's audit log.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// One answered request of the operator. A watch is recorded when it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiRequest {
    /// The verb, such as `get`, `list`, `watch`, `create` or `patch`.
    pub verb: String,
    /// The resource's plural name, such as `secrets`.
    pub resource: String,
    /// The subresource, such as `status`, or empty.
    pub subresource: String,
    /// Empty for a request outside any namespace.
    pub namespace: String,
    /// Empty for a collection.
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u64,
}

impl ApiRequest {
    /// Whether the request asked for a change.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

/// An audit policy that logs the requests of `user` with their bodies, except the bodies of
/// Secrets.
pub(super) fn policy(user: &str) -> Value {
    let secrets = json!([{"group": "", "resources": ["secrets"]}]);
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "Metadata", "users": [user], "resources": secrets},
            {"level": "Request", "users": [user]},
        ],
    })
}

pub(super) fn read(log: &str) -> Result<Vec<ApiRequest>> {
    // Skip the last line if it is only partly written.
    log.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(parse).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    verb: String,
    object_ref: Value,
    response_status: Value,
}

fn parse(line: &str) -> Result<ApiRequest> {
    let event: Entry = serde_json::from_str(line).context("cannot read the audit log")?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let object = &event.object_ref;
    Ok(ApiRequest {
        verb: event.verb,
        resource: text(&object["resource"]),
        subresource: text(&object["subresource"]),
        namespace: text(&object["namespace"]),
        name: text(&object["name"]),
        code: event.response_status["code"].as_u64().unwrap_or_default(),
    })
}
