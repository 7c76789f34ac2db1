//! Maintenance and a shortage of hosts must not block the remediation or replacement of other
//! machines.

use std::time::Duration;

use anyhow::Result;
use ironherd_api::names::annotation::{REMEDIATE_MACHINE, SKIP_REMEDIATION};
use ironherd_sim::hetzner::ResetType;
use ironherd_sim::sandbox::{Kind, Object, Servers, Snapshot};
use serde_json::json;

use crate::fleet::{Fleet, POOL, builder, host, is_ready, long_timeout_check, short_timeout_check};
use crate::scene::CLUSTER;

/// Returns the names of the HetznerBareMetalMachines whose `condition` has this reason.
fn machines_with_reason<'a>(seen: &'a Snapshot, condition: &str, reason: &str) -> Vec<&'a str> {
    let machines = seen.all(Kind::BareMetalMachine).iter();
    machines.filter(|it| it.condition(condition).reason == reason).map(Object::name).collect()
}

fn waiting_for_host(seen: &Snapshot) -> Vec<&str> {
    machines_with_reason(seen, "HostAssociated", "NoHostAvailable")
}

#[tokio::test]
async fn maintenance_on_most_of_a_pool_leaves_room_for_a_repair() -> Result<()> {
    let (fleet, machines) = Fleet::with_pool::<5>(5).await?;
    let (sandbox, in_maintenance, hanging) = (&fleet.sandbox, &machines[..3], &machines[3]);
    let set_maintenance = async |is_on: bool| {
        for machine in in_maintenance {
            let patch = json!({"spec": {"maintenanceMode": is_on}});
            sandbox.patch(Kind::Host, &host(fleet.server_of(machine)), patch).await?;
        }
        anyhow::Ok(())
    };
    let marked_and_waiting = |seen: &Snapshot| {
        let owners = seen.all(Kind::Machine).iter();
        let marked = owners.filter(|it| it.annotation(REMEDIATE_MACHINE).is_some()).count();
        (marked, machines_with_reason(seen, "ReplacementRequested", "WaitingForTurn").len())
    };

    // With no health check yet, no replacement can begin.
    set_maintenance(true).await?;
    sandbox.wait_until("one is marked and two wait", |it| marked_and_waiting(it) == (1, 2)).await?;
    set_maintenance(false).await?;
    sandbox.wait_until("the mark is taken back", |it| marked_and_waiting(it) == (0, 0)).await?;

    fleet.create_health_check(long_timeout_check().of_pool(POOL).up_to_percent(40)).await?;
    set_maintenance(true).await?;
    sandbox
        .wait_until("a successor waits for a host", |seen| waiting_for_host(seen).len() == 1)
        .await?;
    sandbox.hetzner().freeze(fleet.server_of(hanging));
    fleet.await_recovery(hanging).await?;
    assert_eq!(fleet.restarts(hanging), (0, vec![ResetType::Hw]));
    assert_eq!(marked_and_waiting(&sandbox.snapshot().await?), (0, 2));
    Ok(())
}

#[tokio::test]
async fn a_waiting_worker_does_not_get_the_host_that_the_control_plane_leaves() -> Result<()> {
    let sandbox = builder().start().await?;
    sandbox.create_cluster(CLUSTER).under_kubeadm().await?;
    sandbox.create_control_plane(CLUSTER, Servers::Dedicated, 3).await?;
    let mut fleet = Fleet::from_sandbox(sandbox, 3).await?;
    let (leaving, sandbox) = (fleet.await_ready(3).await?.remove(0), &fleet.sandbox);
    sandbox.create_machine("worker", CLUSTER).await?;
    sandbox.wait_until("the worker waits", |seen| waiting_for_host(seen) == ["worker"]).await?;

    sandbox.delete(Kind::Machine, &leaving).await?;
    sandbox.wait_until_gone(Kind::Machine, &leaving).await?;
    let is_whole = |seen: &Snapshot| {
        let control_plane = seen.all(Kind::Machine).iter().filter(|it| it.is_control_plane());
        control_plane.filter(|it| is_ready(it)).count() == 3
    };
    let seen = sandbox.wait_until("the control plane is whole", is_whole).await?;
    assert_eq!(
        (waiting_for_host(&seen), fleet.installs(fleet.server_of(&leaving))),
        (vec!["worker"], 2)
    );
    Ok(())
}

#[tokio::test]
async fn a_machine_that_waits_for_a_host_outlasts_its_start_up_timeout() -> Result<()> {
    let mut fleet = Fleet::with_hosts(builder(), 0).await?;
    let sandbox = &fleet.sandbox;
    sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;
    let seen = sandbox.wait_until("it waits", |seen| !waiting_for_host(seen).is_empty()).await?;
    let waiting = waiting_for_host(&seen)[0];
    // The health check is created this late because it would replace a machine that is still
    // waiting for bootstrap data when the start-up timeout expires.
    let check = short_timeout_check(1).of_pool(POOL).startup_timeout(Duration::from_secs(30));
    fleet.create_health_check(check).await?;
    let is_exempt = |it: &Object| it.annotation(SKIP_REMEDIATION).is_some();
    sandbox.wait_for(Kind::Machine, waiting, "is exempt from the check", is_exempt).await?;

    fleet.add_host(1).await?;
    assert_eq!(fleet.await_ready(1).await?, [waiting]);
    let is_checked = |it: &Object| it.exists() && !is_exempt(it);
    fleet.sandbox.wait_for(Kind::Machine, waiting, "is checked again", is_checked).await?;
    fleet.sandbox.wait_until_gone(Kind::Remediation, waiting).await
}
