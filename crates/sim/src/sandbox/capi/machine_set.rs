//! A stand-in for Cluster API's MachineSet controller.

use std::cmp::Reverse;

use anyhow::Result;
use serde_json::json;

use super::{
    OWNER_REMEDIATED, Pass, REMEDIATE_MACHINE,
    deployment::is_current,
    owner::{self, Action, Rounding, is_selected, replicas, scaled},
    write::{Draft, add_cluster_owner, as_controller, owners_with, update},
};
use crate::sandbox::{Kind, Object, kind::NO_NEW_MACHINES};

const SET_LABEL: &str = "cluster.x-k8s.io/set-name";

pub(super) async fn reconcile(pass: &Pass<'_>, cluster: &Object, set: &Object) -> Result<()> {
    if cluster.is_deleting() || set.is_deleting() {
        return Ok(());
    }
    let deployment = set.controller().and_then(|owner| pass.resolve(owner)).map(|(_, it)| it);
    let machine = &set["spec"]["template"]["spec"];
    let templates = [&machine["infrastructureRef"], &machine["bootstrap"]["configRef"]];
    let templates = templates.into_iter().filter_map(|reference| pass.resolve(reference));
    let own = deployment.is_none().then_some((Kind::MachineSet, set));
    for object in Vec::from_iter(templates.chain(own)) {
        add_cluster_owner(pass.api, object, cluster).await?;
    }

    for machine in pass.seen.of_cluster(Kind::Machine, cluster.name()) {
        if machine.controller().is_none() && is_selected(set, machine) && !machine.is_deleting() {
            let adoption = json!({"metadata": {
                "labels": {SET_LABEL: set.name()},
                "ownerReferences": owners_with(machine, as_controller(set)),
            }});
            update(pass.api, Kind::Machine, machine, adoption).await?;
        }
    }
    if let Some(deployment) = deployment {
        let (status, reason) = if is_current(set, deployment) {
            ("True", "UpToDate")
        } else {
            ("False", "NotUpToDate")
        };
        for machine in owner::controlled_by(set, pass.seen.all(Kind::Machine)) {
            let mut draft = Draft::of(machine);
            draft.set("UpToDate", status, reason, "");
            draft.save(pass.api, Kind::Machine).await?;
        }
    }
    owner::act(pass, set, |machines| {
        let mut actions = owner::clear_recovered(machines);
        actions.extend(remediate(set, deployment, machines));
        if actions.is_empty() { scale(set, machines) } else { actions }
    })
    .await
}

/// Plans the deletion of failed Machines, up to `maxInFlight` at a time. A Machine counts towards
/// that limit until it is gone.
fn remediate<'m>(
    set: &Object,
    deployment: Option<&Object>,
    machines: &[&'m Object],
) -> Vec<Action<'m>> {
    let mut failed = owner::needing_replacement(machines);
    if deployment.is_some_and(|deployment| !is_current(set, deployment)) {
        return owner::refuse(&failed, "MachineCannotBeRemediated");
    }
    let limit = deployment.and_then(|deployment| {
        scaled(
            &deployment["spec"]["remediation"]["maxInFlight"],
            replicas(deployment),
            Rounding::Up,
        )
    });
    let in_flight = machines.iter().filter(|machine| {
        machine.is_deleting() && machine.condition(OWNER_REMEDIATED).reason == "MachineDeleting"
    });
    let free = limit.unwrap_or(usize::MAX).saturating_sub(in_flight.count());
    failed.sort_by_key(|machine| {
        let created = machine.text("/metadata/creationTimestamp");
        (machine.annotation(REMEDIATE_MACHINE).is_none(), Reverse(created))
    });
    let (now, later) = failed.split_at(free.min(failed.len()));
    let deletions = now.iter().map(|machine| Action::Remediate(machine));
    deletions.chain(owner::refuse(later, "RemediationDeferred")).collect()
}

/// Plans scaling to `replicas`. A Machine that is being deleted still counts, so its replacement is
/// created only after it is gone.
fn scale<'m>(set: &Object, machines: &[&'m Object]) -> Vec<Action<'m>> {
    if machines.len() < replicas(set) && set.annotation(NO_NEW_MACHINES).is_none() {
        let mut template = set["spec"]["template"].clone();
        template["metadata"]["labels"][SET_LABEL] = set.name().into();
        return vec![Action::Create(template)];
    }
    let mut machines = machines.to_vec();
    machines.sort_by_key(|machine| (!machine.is_deleting(), machine.condition("Ready").is_true()));
    machines.truncate(machines.len().saturating_sub(replicas(set)));
    machines.into_iter().filter(|machine| !machine.is_deleting()).map(Action::Delete).collect()
}
