//! The CRDs that need no file.

use anyhow::Result;
use serde_json::{Value, json};

use crate::sandbox::Kind;

/// ironherd's, and the sandbox's own.
pub(super) fn own() -> Result<Vec<Value>> {
    let crds = ironherd_api::crds().into_iter().map(|crd| Ok(serde_json::to_value(crd)?));
    crds.chain([Ok(without_schema(Kind::HostedControlPlane))]).collect()
}

/// Cluster API's kinds, for when their real CRDs are not given.
pub(super) fn schemaless() -> Vec<Value> {
    let is_cluster_apis =
        |kind: &Kind| kind.resource().version == "v1beta2" && *kind != Kind::HostedControlPlane;
    Kind::all().filter(is_cluster_apis).map(without_schema).collect()
}

fn without_schema(kind: Kind) -> Value {
    let resource = kind.resource();
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", resource.plural, resource.group),
            "labels": {"cluster.x-k8s.io/v1beta2": resource.version},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
