//! Remediation when a health check's finding (the Machine's `HealthCheckSucceeded` condition) is
//! stale, or is lost in a move.

use anyhow::Result;
use ironherd_api::names::annotation::{PERMANENT_ERROR, REMEDIATE_MACHINE};
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, Servers, Snapshot};
use serde_json::json;

use crate::fleet::{Fleet, HEALTH, POOL, builder, host, long_timeout_check, short_timeout_check};
use crate::scene::CLUSTER;

/// Waits until the health check has found these machines unhealthy, but may not remediate them
/// because too many are unhealthy.
async fn await_blocked(fleet: &Fleet, machines: &[String]) -> Result<()> {
    let sandbox = &fleet.sandbox;
    sandbox.wait_for_condition(Kind::MachineHealthCheck, POOL, "RemediationAllowed", false).await?;
    for machine in machines {
        sandbox.wait_for_condition(Kind::Machine, machine, HEALTH, false).await?;
    }
    assert_eq!(sandbox.list(Kind::Remediation).await?, []);
    Ok(())
}

#[tokio::test]
async fn machines_that_fail_over_the_threshold_and_recover_together_are_ready_again() -> Result<()>
{
    let (fleet, machines) = Fleet::with_pool::<3>(3).await?;
    let failing = &machines[..2];
    let cut_off =
        |is_on| failing.iter().try_for_each(|machine| fleet.nodes.cut_off(machine, is_on));
    cut_off(true)?;
    fleet.create_health_check(long_timeout_check().of_pool(POOL).up_to_percent(40)).await?;
    await_blocked(&fleet, failing).await?;

    fleet.while_check_paused(async || cut_off(false)).await?;
    for machine in &machines {
        fleet.await_recovery(machine).await?;
        assert_eq!(fleet.restarts(machine), (0, vec![]));
    }
    Ok(())
}

#[tokio::test]
async fn a_failure_of_the_disks_that_has_cleared_does_not_retire_the_host_later() -> Result<()> {
    let (fleet, machines) = Fleet::with_pool::<2>(2).await?;
    let (sandbox, nodes, [dying, _]) = (&fleet.sandbox, &fleet.nodes, &machines);
    machines.iter().try_for_each(|machine| nodes.raise_condition(machine, "DisksFailure"))?;
    fleet.create_health_check(short_timeout_check(1).of_pool(POOL).up_to_percent(50)).await?;
    await_blocked(&fleet, &machines).await?;

    let change = async || {
        machines.iter().try_for_each(|machine| nodes.clear_condition(machine, "DisksFailure"))?;
        nodes.kill_kubelet(dying)
    };
    fleet.while_check_paused(change).await?;
    sandbox.wait_until_gone(Kind::Machine, dying).await?;
    let server = fleet.server_of(dying);
    assert_eq!(sandbox.get(Kind::Host, &host(server)).await?.annotation(PERMANENT_ERROR), None);
    sandbox.wait_until("the host is reused", |_| fleet.installs(server) == 2).await.map(drop)
}

#[tokio::test]
async fn a_machine_whose_remediate_annotation_was_removed_is_rebooted_not_replaced() -> Result<()> {
    let (fleet, machines) = Fleet::with_pool::<2>(2).await?;
    let mark = async |value| {
        for machine in &machines {
            fleet.sandbox.annotate(Kind::Machine, machine, REMEDIATE_MACHINE, value).await?;
        }
        anyhow::Ok(())
    };
    mark(Some("")).await?;
    fleet.create_health_check(long_timeout_check().of_pool(POOL).up_to_percent(50)).await?;
    await_blocked(&fleet, &machines).await?;

    let [unhealthy, _] = &machines;
    fleet.nodes.stop_container_runtime(unhealthy)?;
    fleet.while_check_paused(async || mark(None).await).await?;
    fleet.await_recovery(unhealthy).await?;
    assert_eq!(fleet.restarts(unhealthy), (1, vec![]));
    assert_eq!(fleet.installs(fleet.server_of(unhealthy)), 1);
    Ok(())
}

#[tokio::test]
async fn a_remediation_goes_on_after_a_move_with_its_trigger_and_its_count() -> Result<()> {
    let mut fleet =
        Fleet::with_hosts(builder().control_plane(ControlPlane::start().await?), 1).await?;
    fleet.sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;
    let (machine, source) = (&fleet.await_ready(1).await?.remove(0), &fleet.sandbox);
    fleet.nodes.raise_condition(machine, "DisksFailure")?;
    fleet.create_health_check(long_timeout_check().of_pool(POOL)).await?;
    source.wait_for_condition(Kind::Remediation, machine, "RebootSent", true).await?;

    let target = builder().successor_of(source).start().await?;
    source.move_to(&target).await?;
    target.manage_workload(&fleet.nodes);
    target.wait_for_reason(Kind::Remediation, machine, "Ready", "Rebooted").await?;
    assert_eq!(fleet.restarts(machine), (1, vec![]));
    let shorter = json!({"spec": {"strategy": {"timeout": "3s"}}});
    target.patch(Kind::Remediation, machine, shorter).await?;

    let retired = target.wait_for_state(&host(1), "retired").await?;
    assert!(retired.condition("Ready").message.contains("DisksFailure=True"), "{retired:?}");
    let waits = |it: &Object| it.condition("HostAssociated").reason == "NoHostAvailable";
    let has_successor = |seen: &Snapshot| seen.all(Kind::BareMetalMachine).iter().any(waits);
    target.wait_until("a successor waits", has_successor).await?;
    // Two reboots by the remediation, and one into the rescue system.
    assert_eq!((fleet.restarts(machine), fleet.installs(1)), ((3, vec![]), 1));
    Ok(())
}
