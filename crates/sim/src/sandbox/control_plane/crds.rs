//! The CRDs that are generated in code instead of read from files.

use anyhow::Result;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::sandbox::Kind;

/// ironherd's CRDs, and the sandbox's own HostedControlPlane.
pub(super) fn own() -> Result<Vec<Value>> {
    let crds = ironherd_api::crds().into_iter().map(|crd| Ok(serde_json::to_value(crd)?));
    crds.chain([Ok(of_cluster_api(Kind::HostedControlPlane))]).collect()
}

/// Schemaless CRDs for Cluster API's kinds, used when the real CRDs are not given.
pub(super) fn schemaless() -> Vec<Value> {
    let is_cluster_apis =
        |kind: &Kind| kind.resource().version == "v1beta2" && *kind != Kind::HostedControlPlane;
    let of_ipam = ["IPAddressClaim", "IPAddress"].map(|kind| {
        let kind = GroupVersionKind::gvk("ipam.cluster.x-k8s.io", "v1beta2", kind);
        without_schema(&ApiResource::from_gvk(&kind))
    });
    Kind::all().filter(is_cluster_apis).map(of_cluster_api).chain(of_ipam).collect()
}

/// CRDs for cert-manager's Issuer and Certificate. With them, clusterctl assumes that cert-manager
/// is installed.
pub fn cert_manager_crds() -> [Value; 2] {
    ["Issuer", "Certificate"].map(|kind| {
        let kind = GroupVersionKind::gvk("cert-manager.io", "v1", kind);
        without_schema(&ApiResource::from_gvk(&kind))
    })
}

/// A schemaless CRD, with the label that names the version that implements Cluster API's contract.
fn of_cluster_api(kind: Kind) -> Value {
    let resource = kind.resource();
    let mut crd = without_schema(&resource);
    crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta2": resource.version});
    crd
}

fn without_schema(resource: &ApiResource) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", resource.plural, resource.group)},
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
