//! Checks that Cluster API is running, and serves the contract that ironherd implements.

use anyhow::Result;
use ironherd_api::capi::{Cluster, GROUP};
use kube::Resource;

use super::controller;
use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;
use crate::doctor::version::Version;
use crate::kubernetes::{Kubernetes, ask};

pub(super) async fn check(kubernetes: &Kubernetes, findings: &Findings) -> Option<Version> {
    let note = |verdict| findings.note(Check::ClusterApi, "", verdict);
    note(contract(kubernetes).await.unwrap_or_else(|error| Err(Finding::unanswered(&error))));
    let found = controller::find(kubernetes, "cluster-api").await;
    let deployments = found.map_err(|error| note(Err(Finding::unanswered(&error)))).ok()?;
    if deployments.is_empty() {
        note(Err(Problem::ControllerNotFound.into()));
    }
    deployments.iter().map(controller::judge).for_each(note);
    controller::version(&deployments)
}

/// Checks the served version and kinds through API discovery, which needs no RBAC permission.
async fn contract(kubernetes: &Kubernetes) -> Result<Verdict> {
    let groups = ask(kubernetes.client.list_api_groups()).await?.groups.into_iter();
    let versions = groups.filter(|group| group.name == GROUP).flat_map(|group| group.versions);
    let versions: Vec<_> = versions.map(|it| it.version).collect();
    let mut kinds = Vec::new();
    if versions.iter().any(|version| *version == Cluster::version(&())) {
        let wanted = Cluster::api_version(&());
        let served = ask(kubernetes.client.list_api_group_resources(&wanted)).await?;
        kinds.extend(served.resources.into_iter().map(|it| it.kind));
    }
    Ok(judge(&versions, &kinds))
}

/// `kinds` lists the kinds served in the API version that ironherd reads.
fn judge(versions: &[String], kinds: &[String]) -> Verdict {
    if versions.is_empty() {
        Err(Problem::ClusterApiMissing.into())
    } else if ["Cluster", "Machine"].iter().all(|wanted| kinds.iter().any(|kind| kind == wanted)) {
        Ok(())
    } else {
        Err(Problem::ClusterApiContract.because(format_args!("it has {}", versions.join(", "))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::findings::problem;

    #[test]
    fn both_kinds_must_be_served_in_the_version_that_is_read() {
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        let verdict = |versions, kinds| problem(judge(&words(versions), &words(kinds)));
        assert_eq!(verdict("v1beta2 v1beta1", "Cluster Machine MachineSet"), None);
        assert_eq!(verdict("", ""), Some(Problem::ClusterApiMissing));
        assert_eq!(verdict("v1beta1", ""), Some(Problem::ClusterApiContract));
        assert_eq!(verdict("v1beta2", "Cluster"), Some(Problem::ClusterApiContract));
    }
}
