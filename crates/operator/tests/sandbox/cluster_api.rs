//! Behaviour of Cluster API's MachineHealthCheck that the operator must handle.
//!
//! The operator is stopped. With `CAPI_BIN` these tests check the real controller, and without it
//! they check that the sandbox's stand-in behaves the same way.

use std::time::Duration;

use anyhow::Result;
use ironherd_api::names::annotation::{REMEDIATE_MACHINE, SKIP_REMEDIATION};
use ironherd_sim::sandbox::{HealthCheck, Kind, Object, Sandbox, Servers};
use serde_json::json;

use crate::fleet::{Fleet, HEALTH, POOL, builder};
use crate::scene::CLUSTER;

const REMEDIATION: Kind = Kind::CloudRemediation;

/// Creates a pool of three ready cloud machines, then stops the operator.
async fn pool_without_operator() -> Result<(Fleet, Vec<String>)> {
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

/// Waits until the MachineHealthCheck's status reports `healthy` healthy Machines out of `of`.
async fn await_healthy_count(sandbox: &Sandbox, healthy: u64, of: u64) -> Result<Object> {
    let has_counted = |check: &Object| {
        check["status"]["currentHealthy"] == healthy && check["status"]["expectedMachines"] == of
    };
    let what = format!("counts {healthy} of {of}");
    sandbox.wait_for(Kind::MachineHealthCheck, POOL, &what, has_counted).await
}

#[tokio::test]
async fn a_finding_with_no_remediation_goes_stale_and_keeps_its_transition_time() -> Result<()> {
    let (fleet, machines) = pool_without_operator().await?;
    let (sandbox, nodes, failing) = (&fleet.sandbox, &fleet.nodes, &machines[..2]);
    failing.iter().try_for_each(|machine| nodes.raise_condition(machine, "DisksFailure"))?;
    fleet.create_health_check(check()).await?;
    let blocked = await_healthy_count(sandbox, 1, 3).await?;
    assert_eq!(blocked.condition("RemediationAllowed").reason, "TooManyUnhealthy");
    assert_eq!(sandbox.list(REMEDIATION).await?, []);

    let clear =
        async || failing.iter().try_for_each(|it| nodes.clear_condition(it, "DisksFailure"));
    fleet.while_check_paused(clear).await?;
    await_healthy_count(sandbox, 3, 3).await?;
    let stale = sandbox.wait_for_condition(Kind::Machine, &failing[0], "Ready", false).await?;
    let finding = stale.condition(HEALTH);
    assert_eq!((finding.status, finding.reason), ("False", "UnhealthyNode"));
    assert_eq!(
        finding.message,
        "Health check failed:\n  * Condition DisksFailure on Node is reporting status True with \
         reason ProblemDetected for more than 0s"
    );

    nodes.cut_off(&failing[0], true)?;
    let is_rewritten = |it: &Object| it.condition(HEALTH).message.contains("status Unknown");
    let failed =
        sandbox.wait_for(Kind::Machine, &failing[0], "has failed anew", is_rewritten).await?;
    assert_eq!(failed.condition(HEALTH).since, finding.since);
    assert!(sandbox.get(REMEDIATION, &failing[0]).await?.exists());
    Ok(())
}

#[tokio::test]
async fn a_remediation_freezes_the_finding_and_is_deleted_with_its_machine() -> Result<()> {
    let (fleet, machines) = pool_without_operator().await?;
    let (sandbox, [marked, exempt, _]) = (&fleet.sandbox, &machines[..]) else { unreachable!() };
    sandbox.annotate(Kind::Machine, marked, REMEDIATE_MACHINE, Some("")).await?;
    fleet.create_health_check(check().up_to_percent(100)).await?;
    let owner =
        sandbox.wait_for_reason(Kind::Machine, marked, HEALTH, "HasRemediateAnnotation").await?;
    let remediation = sandbox.get(REMEDIATION, marked).await?;
    assert_eq!(remediation["metadata"]["ownerReferences"], json!([owner.as_owner()]));

    fleet.nodes.cut_off(marked, true)?;
    sandbox.wait_for_reason(Kind::Machine, marked, "NodeReady", "NodeReadyUnknown").await?;
    sandbox.annotate(Kind::Machine, marked, REMEDIATE_MACHINE, None).await?;
    sandbox.annotate(Kind::Machine, exempt, SKIP_REMEDIATION, Some("")).await?;
    await_healthy_count(sandbox, 1, 2).await?;
    let seen = sandbox.snapshot().await?;
    assert_eq!(seen.get(Kind::Machine, marked).condition(HEALTH), owner.condition(HEALTH));
    let with_finding =
        seen.all(Kind::Machine).iter().filter(|it| !it.condition(HEALTH).status.is_empty());
    assert_eq!(Vec::from_iter(with_finding.map(Object::name)), [marked]);

    sandbox.delete(Kind::Machine, marked).await?;
    sandbox.wait_for(Kind::CloudMachine, marked, "is being deleted", Object::is_deleting).await?;
    assert_eq!(sandbox.list(Kind::Machine).await?.len(), 3, "a successor has come early");
    sandbox.patch(Kind::CloudMachine, marked, json!({"metadata": {"finalizers": null}})).await?;
    sandbox.wait_until_gone(REMEDIATION, marked).await
}
