//! Calls to a workload cluster.

mod client;
mod connection;

use ironherd_core::effect::{self, Fault, Outcome, Reply, SecretChange, Verdict, WorkloadCall};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use self::client::{connect, fault};
pub(crate) use self::connection::Connection;
use super::unsupported;
use crate::kubernetes::{bounded, is_outdated, refused};

const SECRETS_NAMESPACE: &str = "kube-system";
const MANAGER: &str = "ironherd";

/// These are rare, so each makes a connection of its own.
pub(super) async fn call(kubeconfig: &str, call: &WorkloadCall) -> Outcome {
    let client = connect(kubeconfig).await?;
    let all = ListParams::default();
    match call {
        WorkloadCall::ReadNode(name) => {
            list_nodes(client, &all.fields(&format!("metadata.name={name}"))).await
        }
        WorkloadCall::ListNodes => list_nodes(client, &all).await,
        WorkloadCall::WriteSecret(change) => guarded(write_secret(client, change)).await,
        WorkloadCall::Answer(verdict) => guarded(answer(client, verdict)).await,
        _ => Err(unsupported()),
    }
}

/// Past any cache, whose answer could be as old as an outage.
async fn list_nodes(client: Client, params: &ListParams) -> Outcome {
    let nodes = bounded(Api::<Node>::all(client).list(params)).await;
    let refusal = |_| Fault::Refused("the workload cluster's API does not list Nodes".into());
    Ok(Reply::Nodes(nodes.map_err(refusal)?.into_iter().map(slim).collect()))
}

async fn guarded<T>(write: impl Future<Output = kube::Result<T>>) -> Outcome {
    match bounded(write).await {
        Ok(_) => Ok(Reply::Done),
        Err(error) if refused(&error, |it| is_outdated(it) || it.is_already_exists()) => {
            Err(Fault::Conflict)
        }
        Err(error) => Err(fault(&error)),
    }
}

async fn write_secret(client: Client, change: &SecretChange) -> kube::Result<Secret> {
    let values = change.data.expose().iter();
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(change.name.clone()),
            resource_version: change.version.clone(),
            ..ObjectMeta::default()
        },
        data: Some(values.map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect()),
        ..Secret::default()
    };
    let secrets = Api::namespaced(client, SECRETS_NAMESPACE);
    if change.version.is_some() {
        return secrets.patch(&change.name, &patch_params(), &Patch::Merge(secret)).await;
    }
    let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
    secrets.create(&params, &secret).await
}

async fn answer(client: Client, verdict: &Verdict) -> kube::Result<CertificateSigningRequest> {
    // The version keeps a verdict from another request that has taken the name.
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": verdict.version},
        "status": {"conditions": [{
            "type": if verdict.approved { "Approved" } else { "Denied" },
            "status": "True",
            "reason": verdict.reason,
            "message": verdict.message,
        }]},
    }));
    Api::all(client).patch_approval(&verdict.request, &patch_params(), &patch).await
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

fn slim(node: Node) -> effect::Node {
    let name = node.name_any();
    let conditions = node.status.and_then(|status| status.conditions).into_iter().flatten();
    let conditions =
        conditions.map(|it| (it.type_, (it.status, it.last_transition_time.map(|since| since.0))));
    let mut slim = effect::Node::new(name, conditions.collect());
    slim.provider_id = node.spec.and_then(|spec| spec.provider_id);
    slim
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_kubeconfig_may_name_no_program_and_no_file() {
        for user in [json!({"exec": {"command": "false"}}), json!({"tokenFile": "/nonexistent"})] {
            let kubeconfig = json!({"users": [{"name": "admin", "user": user}]}).to_string();
            let fault = call(&kubeconfig, &WorkloadCall::ListNodes).await.unwrap_err();
            assert!(fault.to_string().contains("not allowed"), "{fault}");
        }
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let fault = call("users: hunter2", &WorkloadCall::ListNodes).await.unwrap_err();
        assert_eq!(fault.to_string(), "the cluster's kubeconfig Secret is unusable");
    }
}
