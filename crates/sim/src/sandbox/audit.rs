//! The API server's record of the operator's requests.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// One answered request of the operator. A watch is recorded when it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiRequest {
    /// Such as `get`, `list`, `watch`, `create` or `patch`.
    pub verb: String,
    /// The plural, such as `secrets`.
    pub resource: String,
    /// Such as `status`, or empty.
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

/// It has the bodies of the user's requests, except those that carry a Secret.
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
    // The last line may still be on its way.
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
