//! Finds and checks the Deployment of a Cluster API provider.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::doctor::findings::Verdict;
use crate::doctor::problem::Problem;
use crate::doctor::version::Version;
use crate::kubernetes::{Kubernetes, ask};

/// Finds a provider's Deployments by the provider label that clusterctl requires.
pub(super) async fn find(kubernetes: &Kubernetes, provider: &str) -> Result<Vec<Deployment>> {
    let labelled = ListParams::default().labels(&format!("cluster.x-k8s.io/provider={provider}"));
    Ok(ask(Api::<Deployment>::all(kubernetes.client.clone()).list(&labelled)).await?.items)
}

pub(super) fn judge(deployment: &Deployment) -> Verdict {
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let available = deployment.status.as_ref().and_then(|it| it.available_replicas).unwrap_or(0);
    let problem = match available {
        0 => Problem::ControllerDown,
        _ if available < wanted => Problem::ControllerDegraded,
        _ => return Ok(()),
    };
    let (namespace, name) = (deployment.namespace().unwrap_or_default(), deployment.name_any());
    Err(problem.because(format_args!("Deployment {namespace}/{name}: {available} of {wanted}")))
}

pub(super) fn version(deployments: &[Deployment]) -> Option<Version> {
    let pod = deployments.first()?.spec.as_ref()?.template.spec.as_ref()?;
    let manager = pod.containers.iter().find(|container| container.name == "manager")?;
    Version::of_image(manager.image.as_ref()?)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::doctor::findings::problem;

    #[test]
    fn every_replica_should_be_available_and_one_must() {
        let verdict = |wanted: u8, available: u8| {
            let spec = json!({"replicas": wanted, "selector": {}, "template": {}});
            let status = json!({"availableReplicas": available});
            problem(judge(&from_value(json!({"spec": spec, "status": status})).unwrap()))
        };
        assert_eq!(verdict(2, 2), None);
        assert_eq!(verdict(2, 1), Some(Problem::ControllerDegraded));
        assert_eq!(verdict(0, 0), Some(Problem::ControllerDown));
    }
}
