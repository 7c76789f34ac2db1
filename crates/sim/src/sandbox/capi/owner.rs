//! Creating and deleting Machines, shared by the MachineSet and control plane stand-ins.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, Pass,
    write::{Draft, as_controller},
};
use crate::sandbox::{Kind, Object, kind::CLUSTER_NAME_LABEL, manifests::bootstrap_secret};

/// The next step of a Machine's owner: a MachineSet or a control plane.
pub(super) enum Action<'a> {
    /// Creates a Machine from this `metadata` and `spec`. Its `infrastructureRef` names a template.
    Create(Value),
    Delete(&'a Object),
    /// Deletes an unhealthy Machine that was handed to its owner for remediation.
    Remediate(&'a Object),
    /// Keeps an unhealthy Machine, and sets this reason on its `OwnerRemediated` condition.
    Refuse(&'a Object, &'static str),
    /// Removes `OwnerRemediated` from a Machine that has recovered.
    ClearRemediation(&'a Object),
}

/// Executes the actions that `plan` returns for the owner's Machines. Lists the Machines again
/// before acting, because the cache may lack this controller's latest changes.
pub(super) async fn act(
    pass: &Pass<'_>,
    owner: &Object,
    plan: impl for<'m> Fn(&[&'m Object]) -> Vec<Action<'m>>,
) -> Result<()> {
    if plan(&controlled_by(owner, pass.seen.all(Kind::Machine))).is_empty() {
        return Ok(());
    }
    let machines = pass.api.list(Kind::Machine).await?;
    for action in plan(&controlled_by(owner, &machines)) {
        match action {
            Action::Create(template) => create(pass, owner, template).await?,
            Action::Delete(machine) => pass.api.delete(Kind::Machine, machine.name()).await?,
            Action::Remediate(machine) => {
                answer(pass, machine, Some("MachineDeleting")).await?;
                pass.api.delete(Kind::Machine, machine.name()).await?;
            }
            Action::Refuse(machine, reason) => answer(pass, machine, Some(reason)).await?,
            Action::ClearRemediation(machine) => answer(pass, machine, None).await?,
        }
    }
    Ok(())
}

pub(super) fn controlled_by<'m>(owner: &Object, objects: &'m [Object]) -> Vec<&'m Object> {
    objects.iter().filter(|it| it.controller().is_some_and(|it| it["uid"] == owner.uid())).collect()
}

/// The Machines to replace: those with both `HealthCheckSucceeded=False`, from the health check,
/// and `OwnerRemediated=False`, from the provider.
pub(super) fn needing_replacement<'m>(machines: &[&'m Object]) -> Vec<&'m Object> {
    awaiting_owner(machines, "False").collect()
}

pub(super) fn clear_recovered<'m>(machines: &[&'m Object]) -> Vec<Action<'m>> {
    awaiting_owner(machines, "True").map(Action::ClearRemediation).collect()
}

pub(super) fn refuse<'m>(machines: &[&'m Object], reason: &'static str) -> Vec<Action<'m>> {
    let outdated = machines.iter().filter(|it| it.condition(OWNER_REMEDIATED).reason != reason);
    outdated.map(|machine| Action::Refuse(machine, reason)).collect()
}

fn awaiting_owner<'m>(machines: &[&'m Object], health: &str) -> impl Iterator<Item = &'m Object> {
    machines.iter().copied().filter(move |machine| {
        !machine.is_deleting()
            && machine.condition(OWNER_REMEDIATED).is_false()
            && machine.condition(HEALTH_CHECK_SUCCEEDED).status == health
    })
}

async fn answer(pass: &Pass<'_>, machine: &Object, reason: Option<&str>) -> Result<()> {
    let mut draft = Draft::of(machine);
    match reason {
        Some(reason) => draft.set(OWNER_REMEDIATED, "False", reason, ""),
        None => draft.unset(OWNER_REMEDIATED),
    }
    draft.save(pass.api, Kind::Machine).await.map(drop)
}

/// Creates a Machine and its infrastructure machine. Also creates the bootstrap Secret at once, in
/// place of a bootstrap provider.
async fn create(pass: &Pass<'_>, owner: &Object, mut machine: Value) -> Result<()> {
    let name = format!("{}-{:05x}", owner.name(), rand::random_range(0..1 << 20));
    let template = pass.resolve(&machine["spec"]["infrastructureRef"]);
    let (kind, template) = template.context("an owner names no machine template")?;
    let kind = kind.instance().context("an owner's machine template is none")?;
    let cluster = machine["spec"]["clusterName"].as_str().unwrap_or_default().to_owned();

    let labels = &machine["metadata"]["labels"];
    let metadata = json!({"labels": labels, "ownerReferences": [owner.as_owner()]});
    pass.api.add(kind, &name, instantiate(template, &cluster, &metadata)?).await?;
    pass.api.add(Kind::Secret, &name, bootstrap_secret(&cluster, &name)).await?;
    machine["metadata"]["ownerReferences"] = json!([as_controller(owner)]);
    machine["spec"]["infrastructureRef"] = kind.reference(&name);
    machine["spec"]["bootstrap"] = json!({"dataSecretName": name});
    let machine = pass.api.add(Kind::Machine, &name, machine).await?;
    let adoption = json!({"metadata": {"ownerReferences": [as_controller(&machine)]}});
    pass.api.patch(Kind::Secret, &name, adoption).await.map(drop)
}

/// Builds an object from a template, and merges `metadata` into it.
pub(super) fn instantiate(template: &Object, cluster: &str, metadata: &Value) -> Result<Value> {
    ensure!(template.exists(), "a template does not exist");
    let group = template.text("/apiVersion").split('/').next().unwrap_or_default();
    let origin = json!({
        "labels": {CLUSTER_NAME_LABEL: cluster},
        "annotations": {
            "cluster.x-k8s.io/cloned-from-name": template.name(),
            "cluster.x-k8s.io/cloned-from-groupkind": format!("{}.{group}", template.text("/kind")),
        },
    });
    let mut object = template["spec"]["template"].clone();
    json_patch::merge(&mut object["metadata"], &origin);
    json_patch::merge(&mut object["metadata"], metadata);
    Ok(object)
}

/// Whether `machine` has the labels that the `matchLabels` of `selecting` ask for.
pub(super) fn is_selected(selecting: &Object, machine: &Object) -> bool {
    let mut wanted = selecting["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| machine["metadata"]["labels"][key] == *value)
}

pub(super) fn replicas(owner: &Object) -> usize {
    scaled(&owner["spec"]["replicas"], 0, Rounding::Down).unwrap_or(1)
}

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Down,
    Up,
}

/// Resolves a number or a percentage of `total`. Returns `None` if `amount` is unset or invalid.
pub(super) fn scaled(amount: &Value, total: usize, rounding: Rounding) -> Option<usize> {
    let Some(percentage) = amount.as_str() else { return amount.as_u64()?.try_into().ok() };
    let hundredths = total * percentage.strip_suffix('%')?.parse::<usize>().ok()?;
    Some(match rounding {
        Rounding::Down => hundredths / 100,
        Rounding::Up => hundredths.div_ceil(100),
    })
}
