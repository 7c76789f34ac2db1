//! All hosts of a Robot account share that account's hourly API quotas.

use anyhow::Result;
use ironherd_sim::hetzner::ResetType;
use ironherd_sim::sandbox::{Kind, ROBOT_USER, Snapshot};

use crate::scene::{self, CLUSTER, MACHINE, SERVER, builder, hosts_with};

#[tokio::test]
async fn inspections_queue_across_a_restart_and_a_release_goes_first() -> Result<()> {
    let sandbox = scene::with_machine(builder().flag("--robot-quota=reset-write=10")).await?;
    let hetzner = sandbox.hetzner();
    hetzner.set_quota(ROBOT_USER, "POST", "reset", 10);
    // Inspections may use eight of the ten resets, and the first host has used one of those. A
    // release may use the ninth.
    scene::add_hosts(&sandbox, 2..=10).await?;
    let queued = |seen: &Snapshot| {
        seen.hosts_in("invalid").len() == 7 && hosts_with(seen, "Ready", "WaitingForQuota") == 2
    };
    sandbox.wait_until("seven are inspected and two wait", queued).await?;

    scene::restart(&sandbox, 10, 1).await?;
    // Freeze the server so that its release needs a reset. A reboot over SSH would use no quota.
    hetzner.change(SERVER, |spec| spec.reset_types([ResetType::Hw]));
    hetzner.freeze(SERVER);
    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    assert_eq!(hetzner.server(SERVER).resets.len(), 2);
    assert!(queued(&sandbox.snapshot().await?));
    assert_eq!(hetzner.refused_calls(), []);
    Ok(())
}

#[tokio::test]
async fn a_quota_that_someone_else_has_spent_is_obeyed_after_one_refusal() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.hetzner().spend_quota(ROBOT_USER, "GET", "server", usize::MAX);
    scene::add_hosts(&sandbox, 1..=5).await?;
    let all_wait = |seen: &Snapshot| hosts_with(seen, "Ready", "WaitingForQuota") == 5;
    sandbox.wait_until("all wait", all_wait).await?;
    assert_eq!(sandbox.hetzner().calls().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_restart_over_many_hosts_costs_one_call_and_a_new_server_is_found_at_once() -> Result<()>
{
    let sandbox = builder().flag("--inspect=annotated").start().await?;
    sandbox.create_cluster(CLUSTER).await?;
    sandbox.operator().kill();
    scene::add_hosts(&sandbox, 1..=300).await?;
    scene::restart(&sandbox, 300, 0).await?;
    let all_found = |seen: &Snapshot| hosts_with(seen, "Ready", "WaitingForAnnotation") == 300;
    sandbox.wait_until("all are found", all_found).await?;
    let calls = sandbox.hetzner().calls().len();

    scene::restart(&sandbox, 300, 0).await?;
    assert_eq!(sandbox.hetzner().calls().len(), calls + 1);

    scene::add_hosts(&sandbox, 301..=301).await?;
    sandbox.wait_for_condition(Kind::Host, "rack-301", "ClusterAssociated", true).await.map(drop)
}
