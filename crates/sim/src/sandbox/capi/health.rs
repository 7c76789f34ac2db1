//! A stand-in for the MachineHealthCheck controller, with an external remediation template.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rand::seq::SliceRandom;
use serde_json::json;
use tokio::time::sleep;

use super::{
    CONTROL_PLANE_INITIALIZED, HEALTH_CHECK_SUCCEEDED, PAUSED, Pass,
    owner::{Rounding, instantiate, is_selected, scaled},
    verdict::{Verdict, judge},
    write::{Draft, add_cluster_owner, ensure_deleting},
};
use crate::sandbox::{Kind, Object};

const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
const ATTEMPTS: usize = 5;
/// The minimum time from a change of `HealthCheckSucceeded` to a new remediation request. The real
/// controller waits 15 seconds.
const MIN_REQUEST_DELAY: Duration = Duration::from_secs(2);
/// The time from creating a remediation request to setting `HealthCheckSucceeded`. The real
/// controller is quicker, but a provider can still see the request before the condition.
const CONDITION_DELAY: Duration = Duration::from_millis(300);

pub(super) async fn reconcile(pass: &Pass<'_>, cluster: &Object, check: &Object) -> Result<()> {
    if !check.owners().contains(&cluster.as_owner()) {
        return add_cluster_owner(pass.api, (Kind::MachineHealthCheck, check), cluster).await;
    }
    let nodes = match pass.nodes.get(cluster.name()) {
        _ if !cluster.condition(CONTROL_PLANE_INITIALIZED).is_true() => &[][..],
        Some(nodes) => nodes,
        None => return Ok(()),
    };
    let mut targets = pass.seen.of_cluster(Kind::Machine, cluster.name());
    targets.retain(|machine| {
        let is_exempt =
            [PAUSED, SKIP_REMEDIATION].iter().any(|it| machine.annotation(it).is_some());
        is_selected(check, machine) && !is_exempt
    });
    // Shuffle, because Cluster API's cache lists Machines in no fixed order.
    targets.shuffle(&mut rand::rng());
    let verdicts: Vec<_> =
        targets.iter().map(|it| (*it, judge(check, cluster, it, nodes))).collect();

    let healthy = verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Healthy).count();
    let threshold = &check["spec"]["remediation"]["triggerIf"]["unhealthyLessThanOrEqualTo"];
    let limit = scaled(threshold, targets.len(), Rounding::Down);
    let is_allowed = limit.is_none_or(|limit| targets.len() - healthy <= limit);
    if is_allowed {
        remediate(pass, check, &verdicts).await?;
    } else {
        for (machine, verdict) in &verdicts {
            write(pass, machine, verdict).await?;
        }
    }

    let mut draft = Draft::of(check);
    draft.status()["expectedMachines"] = targets.len().into();
    draft.status()["currentHealthy"] = healthy.into();
    let (status, reason) =
        if is_allowed { ("True", "RemediationAllowed") } else { ("False", "TooManyUnhealthy") };
    draft.set("Paused", "False", "NotPaused", "");
    draft.set("RemediationAllowed", status, reason, "");
    draft.save(pass.api, Kind::MachineHealthCheck).await.map(drop)
}

pub(super) async fn report_pause(pass: &Pass<'_>, check: &Object) -> Result<()> {
    let mut draft = Draft::of(check);
    draft.set("Paused", "True", "Paused", "");
    draft.save(pass.api, Kind::MachineHealthCheck).await.map(drop)
}

/// Creates remediation requests for unhealthy Machines, and deletes those of healthy ones.
/// `HealthCheckSucceeded` is written only at those two moments. So its message does not change
/// while the request exists, and a Machine that recovers without a request stays unhealthy.
async fn remediate(pass: &Pass<'_>, check: &Object, verdicts: &[(&Object, Verdict)]) -> Result<()> {
    let template = pass.resolve(&check["spec"]["remediation"]["templateRef"]);
    let (kind, template) = template.context("the check names no remediation template")?;
    let kind = kind.instance().context("the check's template is none")?;

    let is_unhealthy = |(_, it): &&(_, Verdict)| matches!(it, Verdict::Unhealthy { .. });
    for (machine, verdict) in verdicts.iter().filter(is_unhealthy) {
        // Not `continue`: the real controller leaves the other unhealthy Machines to a later pass.
        if pass.seen.get(kind, machine.name()).exists() {
            break;
        }
        let dated = machine.condition(HEALTH_CHECK_SUCCEEDED).since;
        if dated.is_some_and(|dated| Timestamp::now() < dated + MIN_REQUEST_DELAY) {
            continue;
        }
        let metadata = json!({"ownerReferences": [machine.as_owner()]});
        let request = instantiate(template, machine.cluster_name(), &metadata)?;
        pass.api.add(kind, machine.name(), request).await?;
        sleep(CONDITION_DELAY).await;
        write(pass, machine, verdict).await?;
    }
    for (machine, verdict) in verdicts.iter().filter(|(_, it)| *it == Verdict::Healthy) {
        let request = pass.seen.get(kind, machine.name());
        if request.exists() {
            ensure_deleting(pass.api, kind, request).await?;
            write(pass, machine, verdict).await?;
        }
    }
    Ok(())
}

/// Writes the verdict to the Machine's `HealthCheckSucceeded` condition, and retries on conflicts.
async fn write(pass: &Pass<'_>, machine: &Object, verdict: &Verdict) -> Result<()> {
    let (status, reason, message) = match verdict {
        Verdict::Healthy => ("True", HEALTH_CHECK_SUCCEEDED, ""),
        Verdict::Unhealthy { reason, message } => ("False", *reason, message.as_str()),
        Verdict::Pending => return Ok(()),
    };
    let known = machine.condition(HEALTH_CHECK_SUCCEEDED);
    if (known.status, known.reason, known.message) == (status, reason, message) {
        return Ok(());
    }
    for _ in 0..ATTEMPTS {
        let machine = pass.api.get(Kind::Machine, machine.name()).await?;
        let mut draft = Draft::of(&machine);
        draft.set(HEALTH_CHECK_SUCCEEDED, status, reason, message);
        if !machine.exists() || draft.save(pass.api, Kind::Machine).await.is_ok() {
            return Ok(());
        }
    }
    bail!("cannot write the verdict on Machine {}", machine.name())
}
