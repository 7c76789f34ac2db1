//! Machines that a MachineDeployment replaces: after a failure, a start-up timeout or a change of
//! template.

use std::time::Duration;

use anyhow::Result;
use ironherd_api::names::annotation::PERMANENT_ERROR;
use ironherd_sim::sandbox::{HealthCheck, Kind, Object, Servers, Snapshot};
use serde_json::{Value, json};

use crate::fleet::{Fleet, HEALTH, HOOK, POOL, builder, host, is_ready, short_timeout_check};
use crate::scene::CLUSTER;

/// The shortest Node start-up timeout that Cluster API accepts.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

#[tokio::test]
async fn no_more_machines_are_replaced_at_once_than_max_in_flight_allows() -> Result<()> {
    let (mut fleet, machines) = Fleet::with_pool::<2>(2).await?;
    let sandbox = &fleet.sandbox;
    let limit = json!({"spec": {"remediation": {"maxInFlight": 1}}});
    sandbox.patch(Kind::MachineDeployment, POOL, limit).await?;
    for machine in &machines {
        sandbox.annotate(Kind::Machine, machine, HOOK, Some("")).await?;
        fleet.nodes.kill_kubelet(machine)?;
    }
    fleet.create_health_check(short_timeout_check(0).of_pool(POOL)).await?;

    let is_deferred =
        |it: &&Object| it.condition("OwnerRemediated").reason == "RemediationDeferred";
    let deferred = |seen: &Snapshot| seen.all(Kind::Machine).iter().find(is_deferred).cloned();
    let seen = sandbox.wait_until("one is deferred", |seen| deferred(seen).is_some()).await?;
    let second = deferred(&seen).unwrap();
    let first = machines.iter().find(|name| *name != second.name()).unwrap();
    sandbox.wait_for(Kind::Machine, first, "is being deleted", Object::is_deleting).await?;
    assert!(!sandbox.get(Kind::Machine, second.name()).await?.is_deleting());
    assert_eq!(fleet.restarts(second.name()), (0, vec![]));

    for machine in [first, second.name()] {
        sandbox.annotate(Kind::Machine, machine, HOOK, None).await?;
        sandbox.wait_until_gone(Kind::Machine, machine).await?;
        sandbox.wait_until_gone(Kind::Remediation, machine).await?;
    }
    fleet.await_ready(2).await?;
    assert_eq!([1, 2].map(|server| fleet.installs(server)), [2, 2]);
    Ok(())
}

#[tokio::test]
async fn a_machine_whose_node_never_joins_is_rebooted_then_replaced_and_retires_nothing()
-> Result<()> {
    let mut fleet = Fleet::with_hosts(builder(), 1).await?;
    let sandbox = &fleet.sandbox;
    fleet.nodes.refuse_nodes(true);
    sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;
    let is_installed = |seen: &Snapshot| seen.all(Kind::Machine).iter().any(Object::is_provisioned);
    let seen = sandbox.wait_until("it is installed", is_installed).await?;
    let first = seen.all(Kind::Machine)[0].name();
    sandbox.annotate(Kind::Machine, first, HOOK, Some("")).await?;
    let check =
        HealthCheck::new(json!({"retryLimit": 1, "timeout": "3s", "onExhaustion": "Retire"}));
    fleet.create_health_check(check.of_pool(POOL).startup_timeout(STARTUP_TIMEOUT)).await?;

    let failed = sandbox.wait_for(Kind::Machine, first, "is given up", Object::is_deleting).await?;
    let finding = failed.condition(HEALTH);
    assert_eq!(finding.reason, "NodeStartupTimeout");
    assert_eq!(finding.message, "Health check failed:\n  * Node failed to report startup in 30s");
    // One reboot into the installed system, and one by the remediation.
    assert_eq!(sandbox.hetzner().server(1).ssh_reboots, 2);
    sandbox.annotate(Kind::Machine, first, HOOK, None).await?;
    sandbox.wait_until_gone(Kind::Machine, first).await?;

    fleet.nodes.refuse_nodes(false);
    fleet.await_ready(1).await?;
    assert_eq!(fleet.sandbox.get(Kind::Host, &host(1)).await?.annotation(PERMANENT_ERROR), None);
    assert_eq!(fleet.installs(1), 2);
    Ok(())
}

#[tokio::test]
async fn a_rollout_with_a_spare_host_keeps_every_replica_ready() -> Result<()> {
    let (fleet, old) = Fleet::with_pool::<2>(3).await?;
    roll_out(&fleet, &old, json!({"maxSurge": 1, "maxUnavailable": 0}), 2).await?;
    assert_eq!((1..=3).map(|server| fleet.installs(server)).sum::<usize>(), 4);
    Ok(())
}

#[tokio::test]
async fn a_rollout_with_no_spare_host_keeps_its_hosts_until_a_scale_down() -> Result<()> {
    let (fleet, old) = Fleet::with_pool::<2>(2).await?;
    let sandbox = &fleet.sandbox;
    let reuse = json!({"spec": {"reuseHost": true}});
    for machine in &old {
        sandbox.patch(Kind::BareMetalMachine, machine, reuse.clone()).await?;
    }
    sandbox.patch(Kind::BareMetalTemplate, POOL, json!({"spec": {"template": reuse}})).await?;
    sandbox.create_machine("rival", CLUSTER).await?;
    roll_out(&fleet, &old, json!({"maxSurge": 0, "maxUnavailable": 1}), 1).await?;
    assert_eq!([1, 2].map(|server| fleet.installs(server)), [2, 2]);

    let sandbox = &fleet.sandbox;
    let template = sandbox.get(Kind::BareMetalTemplate, POOL).await?;
    assert_eq!(template["status"]["capacity"], json!({"cpu": "1", "memory": "63Gi"}));
    assert_eq!(template["status"]["nodeInfo"]["architecture"], "amd64");
    sandbox.patch(Kind::MachineDeployment, POOL, json!({"spec": {"replicas": 1}})).await?;
    sandbox.wait_for_condition(Kind::BareMetalMachine, "rival", "HostAssociated", true).await?;
    Ok(())
}

/// Rolls out a new machine template to a pool of two, and checks that at least `fewest_ready`
/// Machines stay ready throughout.
async fn roll_out(fleet: &Fleet, old: &[String], limits: Value, fewest_ready: usize) -> Result<()> {
    const SCRIPT: &str = "#!/bin/sh\necho second generation\n";
    let sandbox = &fleet.sandbox;
    let mut spec = sandbox.get(Kind::BareMetalTemplate, POOL).await?["spec"].clone();
    spec["template"]["spec"]["installImage"]["postInstallScript"] = SCRIPT.into();
    sandbox.apply(Kind::BareMetalTemplate, "second", json!({"spec": spec})).await?;
    let change = json!({"spec": {
        "rollout": {"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}},
        "template": {"spec": {"infrastructureRef": {"name": "second"}}},
    }});
    sandbox.patch(Kind::MachineDeployment, POOL, change).await?;

    let ready = |seen: &Snapshot| {
        Vec::from_iter(seen.all(Kind::Machine).iter().filter(|it| is_ready(it)).cloned())
    };
    let has_ended = |seen: &Snapshot| {
        assert!(ready(seen).len() >= fewest_ready, "{seen}");
        // Each bootstrap Secret is named after its Machine, and is garbage-collected last.
        let is_left = |name| [Kind::Machine, Kind::Secret].map(|it| seen.get(it, name).exists());
        old.iter().all(|name| is_left(name) == [false; 2]) && ready(seen).len() == 2
    };
    let seen = sandbox.wait_until("only new machines are left", has_ended).await?;
    for machine in ready(&seen) {
        let installs = sandbox.hetzner().server(machine.server_id().unwrap()).installs;
        let script = installs.last().and_then(|install| install.post_install.as_deref());
        assert_eq!(script, Some(SCRIPT));
    }
    Ok(())
}
