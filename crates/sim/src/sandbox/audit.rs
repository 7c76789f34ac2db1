//! The API server's record of the operator's requests.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::process::read_log;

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

pub(super) fn policy(user: &str) -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [{"level": "Metadata", "users": [user]}],
    })
}

pub(super) fn read(log: &Path) -> Result<Vec<ApiRequest>> {
    // The last line may still be on its way.
    read_log(log).split_inclusive('\n').filter(|line| line.ends_with('\n')).map(parse).collect()
}

fn parse(line: &str) -> Result<ApiRequest> {
    let event: Value = serde_json::from_str(line).context("cannot read the audit log")?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let object = &event["objectRef"];
    Ok(ApiRequest {
        verb: text(&event["verb"]),
        resource: text(&object["resource"]),
        subresource: text(&object["subresource"]),
        namespace: text(&object["namespace"]),
        name: text(&object["name"]),
        code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
    })
}
