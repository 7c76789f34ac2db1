//! A stand-in for the MachineDeployment controller, with the strategy `RollingUpdate`.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde_json::json;

use super::{
    Pass,
    owner::{Rounding, controlled_by, replicas, scaled},
    write::{add_cluster_owner, as_controller, update},
};
use crate::sandbox::{
    Kind, Object,
    kind::{CLUSTER_NAME_LABEL, DEPLOYMENT_LABEL},
};

const REVISION_LABEL: &str = "machine-template-hash";

pub(super) async fn reconcile(
    pass: &Pass<'_>,
    cluster: &Object,
    deployment: &Object,
) -> Result<()> {
    if cluster.is_deleting() || deployment.is_deleting() {
        return Ok(());
    }
    add_cluster_owner(pass.api, (Kind::MachineDeployment, deployment), cluster).await?;
    let sets = controlled_by(deployment, pass.seen.all(Kind::MachineSet));
    let Some(&new) = sets.iter().find(|set| is_current(set, deployment)) else {
        return add_set(pass, deployment).await;
    };

    let (wanted, strategy) = (replicas(deployment), &deployment["spec"]["rollout"]["strategy"]);
    let limit = |name, rounding| scaled(&strategy["rollingUpdate"][name], wanted, rounding);
    let most = wanted + limit("maxSurge", Rounding::Up).unwrap_or(1);
    let fewest = wanted.saturating_sub(limit("maxUnavailable", Rounding::Down).unwrap_or(0));
    let machines = |set| controlled_by(set, pass.seen.all(Kind::Machine));

    let existing: usize = sets.iter().map(|set| replicas(set).max(machines(set).len())).sum();
    resize(pass, new, wanted.min(replicas(new) + most.saturating_sub(existing))).await?;
    let ready = machines(new).iter().filter(|it| it.condition("Ready").is_true()).count();
    let mut still_needed = fewest.saturating_sub(ready);
    for old in sets.iter().filter(|set| set.uid() != new.uid()) {
        let kept = replicas(old).min(still_needed);
        resize(pass, old, kept).await?;
        still_needed -= kept;
    }
    Ok(())
}

/// Whether a MachineSet has its MachineDeployment's current revision.
pub(super) fn is_current(set: &Object, deployment: &Object) -> bool {
    set.label(REVISION_LABEL) == Some(&revision(deployment))
}

/// A hash of the template fields whose change triggers a rollout.
fn revision(deployment: &Object) -> String {
    let (machine, mut hasher) = (&deployment["spec"]["template"]["spec"], DefaultHasher::new());
    for field in ["infrastructureRef", "bootstrap", "version", "failureDomain"] {
        machine[field].to_string().hash(&mut hasher);
    }
    format!("{:05x}", hasher.finish() >> 44)
}

async fn add_set(pass: &Pass<'_>, deployment: &Object) -> Result<()> {
    let (revision, spec) = (revision(deployment), &deployment["spec"]);
    let (mut selector, mut template) = (spec["selector"].clone(), spec["template"].clone());
    selector["matchLabels"][REVISION_LABEL] = revision.clone().into();
    template["metadata"]["labels"][REVISION_LABEL] = revision.clone().into();
    template["metadata"]["labels"][DEPLOYMENT_LABEL] = deployment.name().into();
    template["metadata"]["labels"][CLUSTER_NAME_LABEL] = deployment.cluster_name().into();
    let set = json!({
        "metadata": {
            "labels": template["metadata"]["labels"],
            "ownerReferences": [as_controller(deployment)],
        },
        "spec": {
            "clusterName": deployment.cluster_name(),
            "replicas": 0,
            "selector": selector,
            "template": template,
        },
    });
    let name = format!("{}-{revision}", deployment.name());
    pass.api.add(Kind::MachineSet, &name, set).await.map(drop)
}

async fn resize(pass: &Pass<'_>, set: &Object, replicas: usize) -> Result<()> {
    update(pass.api, Kind::MachineSet, set, json!({"spec": {"replicas": replicas}})).await.map(drop)
}
