//! Reading the Nodes of a workload cluster.
//!
//! Only a remediation does that, so there is no watch and no connection is kept.

use anyhow::{Context, Result, bail};
use ironherd_core::effect::{self, Fault, Outcome, Reply, WorkloadCall};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};

use super::unsupported;
use crate::kubernetes::bounded;

pub(super) async fn call(kubeconfig: &str, call: &WorkloadCall) -> Outcome {
    // A cached answer could be as old as the outage.
    let params = match call {
        WorkloadCall::ReadNode(name) => {
            ListParams::default().fields(&format!("metadata.name={name}"))
        }
        WorkloadCall::ListNodes => ListParams::default(),
        _ => return Err(unsupported()),
    };
    let nodes = async {
        let api = Api::<Node>::all(connect(kubeconfig).await?);
        bounded(api.list(&params)).await.context("the workload cluster's API does not list Nodes")
    };
    // Only the outermost words, since a parser's may quote the kubeconfig.
    let nodes = nodes.await.map_err(|error| Fault::Refused(error.to_string()))?;
    Ok(Reply::Nodes(nodes.into_iter().map(slim).collect()))
}

async fn connect(kubeconfig: &str) -> Result<Client> {
    let unusable = "the cluster's kubeconfig Secret is unusable";
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig).context(unusable)?;
    if !is_self_contained(&kubeconfig) {
        bail!("the cluster's kubeconfig names a file or a program, which is not allowed");
    }
    let options = KubeConfigOptions::default();
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.context(unusable)?;
    Client::try_from(config).context(unusable)
}

/// Otherwise whoever may write a Secret could run programs as the operator, or get its token.
fn is_self_contained(kubeconfig: &Kubeconfig) -> bool {
    let mut users = kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref());
    let mut clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    clusters.all(|cluster| cluster.certificate_authority.is_none())
        && users.all(|user| {
            let files = [&user.token_file, &user.client_certificate, &user.client_key];
            user.exec.is_none()
                && user.auth_provider.is_none()
                && files.into_iter().all(Option::is_none)
        })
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
    use serde_json::json;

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
