//! The habits of Cluster API's health check that the operator has to reckon with. The operator is
//! stopped, so with `CAPI_BIN` these tests prove the habits, and without it the stand-in.

use std::time::Duration;

use anyhow::Result;
use ironherd_api::names::annotation::{REMEDIATE_MACHINE, SKIP_REMEDIATION};
use ironherd_sim::sandbox::{HealthCheck, Kind, Object, Sandbox, Servers};
use serde_json::json;

use crate::fleet::{Fleet, HEALTH, POOL, builder};
use crate::scene::CLUSTER;

const REQUEST: Kind = Kind::CloudRemediation;

/// Three cloud machines, of which one may be unhealthy.
async fn unattended_pool() -> Result<(Fleet, Vec<String>)> {
    let mut fleet = Fleet::with_hosts(builder(), 0).await?;
    fleet.sandbox.create_pool(POOL, CLUSTER, Servers::Cloud, 3).await?;
    let machines = fleet.await_ready(3).await?;
    fleet.sandbox.operator().kill();
    Ok((fleet, machines))
}

fn check() -> HealthCheck {
    let check = HealthCheck::new(json!({"timeout": "1h"})).of_pool(POOL).in_cloud();
    check.up_to_percent(40).unhealthy_if("DisksFailure", "True", Duration::ZERO)
}

/// A barrier: the check has ended a pass in which it has counted so.
async fn counted(sandbox: &Sandbox, healthy: u64, of: u64) -> Result<Object> {
    let has_counted = |check: &Object| {
        check["status"]["currentHealthy"] == healthy && check["status"]["expectedMachines"] == of
    };
    let what = format!("counts {healthy} of {of}");
    sandbox.wait_for(Kind::MachineHealthCheck, POOL, &what, has_counted).await
}

#[tokio::test]
async fn a_verdict_that_had_no_request_outlasts_its_cause_and_keeps_its_date() -> Result<()> {
    let (fleet, machines) = unattended_pool().await?;
    let (sandbox, nodes, failing) = (&fleet.sandbox, &fleet.nodes, &machines[..2]);
    failing.iter().try_for_each(|machine| nodes.raise_condition(machine, "DisksFailure"))?;
    fleet.check_health(check()).await?;
    let blocked = counted(sandbox, 1, 3).await?;
    assert_eq!(blocked.condition("RemediationAllowed").reason, "TooManyUnhealthy");
    assert_eq!(sandbox.list(REQUEST).await?, []);

    let clear =
        async || failing.iter().try_for_each(|it| nodes.clear_condition(it, "DisksFailure"));
    fleet.at_once(clear).await?;
    counted(sandbox, 3, 3).await?;
    let stale = sandbox.wait_for_condition(Kind::Machine, &failing[0], "Ready", false).await?;
    let verdict = stale.condition(HEALTH);
    assert_eq!((verdict.status, verdict.reason), ("False", "UnhealthyNode"));
    assert_eq!(
        verdict.message,
        "Health check failed:\n  * Condition DisksFailure on Node is reporting status True with \
         reason ProblemDetected for more than 0s"
    );

    nodes.cut_off(&failing[0], true)?;
    let is_rewritten = |it: &Object| it.condition(HEALTH).message.contains("status Unknown");
    let failed =
        sandbox.wait_for(Kind::Machine, &failing[0], "has failed anew", is_rewritten).await?;
    assert_eq!(failed.condition(HEALTH).since, verdict.since);
    assert!(sandbox.get(REQUEST, &failing[0]).await?.exists());
    Ok(())
}

#[tokio::test]
async fn a_verdict_is_frozen_while_its_request_exists_which_goes_with_its_machine() -> Result<()> {
    let (fleet, machines) = unattended_pool().await?;
    let (sandbox, [marked, exempt, _]) = (&fleet.sandbox, &machines[..]) else { unreachable!() };
    sandbox.annotate(Kind::Machine, marked, REMEDIATE_MACHINE, Some("")).await?;
    fleet.check_health(check().up_to_percent(100)).await?;
    let owner =
        sandbox.wait_for_reason(Kind::Machine, marked, HEALTH, "HasRemediateAnnotation").await?;
    let request = sandbox.get(REQUEST, marked).await?;
    assert_eq!(request["metadata"]["ownerReferences"], json!([owner.as_owner()]));

    fleet.nodes.cut_off(marked, true)?;
    sandbox.wait_for_reason(Kind::Machine, marked, "NodeReady", "NodeReadyUnknown").await?;
    sandbox.annotate(Kind::Machine, marked, REMEDIATE_MACHINE, None).await?;
    sandbox.annotate(Kind::Machine, exempt, SKIP_REMEDIATION, Some("")).await?;
    counted(sandbox, 1, 2).await?;
    let seen = sandbox.snapshot().await?;
    assert_eq!(seen.get(Kind::Machine, marked).condition(HEALTH), owner.condition(HEALTH));
    let judged =
        seen.all(Kind::Machine).iter().filter(|it| !it.condition(HEALTH).status.is_empty());
    assert_eq!(Vec::from_iter(judged.map(Object::name)), [marked]);

    sandbox.delete(Kind::Machine, marked).await?;
    sandbox.wait_for(Kind::CloudMachine, marked, "is being deleted", Object::is_deleting).await?;
    assert_eq!(sandbox.list(Kind::Machine).await?.len(), 3, "a successor has come early");
    sandbox.patch(Kind::CloudMachine, marked, json!({"metadata": {"finalizers": null}})).await?;
    sandbox.wait_until_gone(REQUEST, marked).await
}
