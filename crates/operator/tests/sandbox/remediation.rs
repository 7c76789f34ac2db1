//! Remediation of a dedicated machine, for each way in which it can fail.

use anyhow::Result;
use ironherd_api::names::annotation::PERMANENT_ERROR;
use ironherd_sim::hetzner::{ResetType, Running};
use ironherd_sim::sandbox::{ApiRequest, Kind, Object, Snapshot};
use serde_json::json;

use crate::fleet::{Fleet, HEALTH, builder, host, long_timeout_check, short_timeout_check};
use crate::scene::{self, CLUSTER, MACHINE, warnings};

const NONE: [&str; 0] = [];

impl Fleet {
    /// Starts a fleet in which [`MACHINE`] runs on server 1.
    async fn start() -> Result<Self> {
        Self::with_machines(builder(), &[MACHINE]).await
    }

    async fn await_server_reason(&self, reason: &str) -> Result<()> {
        let has_reason = |it: &Object| {
            let conditions = ["ServerAvailable", "Ready"].map(|type_| it.condition(type_));
            conditions.iter().all(|it| it.is_false() && it.reason == reason)
        };
        self.sandbox.wait_for(Kind::BareMetalMachine, MACHINE, reason, has_reason).await.map(drop)
    }

    async fn await_remediation_reason(&self, machine: &str, reason: &str) -> Result<()> {
        self.sandbox.wait_for_reason(Kind::Remediation, machine, "Ready", reason).await.map(drop)
    }

    /// Waits for three more reads of Nodes in the operator's log. By then the operator has acted on
    /// what it read before.
    async fn await_more_node_reads(&self) -> Result<()> {
        let node_reads = || {
            let log = self.sandbox.operator().log();
            log.matches("ListNodes").count() + log.matches("ReadNode").count()
        };
        let enough = node_reads() + 3;
        let has_looked = |_: &Snapshot| node_reads() >= enough;
        self.sandbox.wait_until("the Nodes are read again", has_looked).await.map(drop)
    }

    /// Returns the reasons of the Warning events of a machine and its remediation, once per
    /// occurrence.
    async fn warnings(&self, machine: &str) -> Result<Vec<String>> {
        let mut reasons = Vec::new();
        for kind in [Kind::BareMetalMachine, Kind::Remediation] {
            for event in self.sandbox.events(kind, machine).await? {
                reasons.extend(
                    (0..event.count).filter(|_| event.is_warning).map(|_| event.reason.clone()),
                );
            }
        }
        Ok(reasons)
    }

    /// Checks that [`MACHINE`] has had exactly one Warning event, with this reason. Waits for the
    /// event first, because events are sent after the status update.
    async fn warned_once(&self, reason: &str) -> Result<()> {
        let has_warned = |seen: &Snapshot| {
            seen.events(Kind::BareMetalMachine, MACHINE).iter().any(|it| it.reason == reason)
        };
        self.sandbox.wait_until(&format!("there is a Warning {reason}"), has_warned).await?;
        assert_eq!(self.warnings(MACHINE).await?, [reason]);
        Ok(())
    }

    /// Counts the SSH commands with this name that server 1 has received.
    fn commands(&self, name: &str) -> usize {
        self.sandbox.hetzner().server(1).commands.iter().filter(|it| it.name == name).count()
    }
}

#[tokio::test]
async fn a_stopped_container_runtime_is_healed_by_one_reboot() -> Result<()> {
    let fleet = Fleet::start().await?;
    fleet.nodes.stop_container_runtime(MACHINE)?;
    fleet.create_health_check(long_timeout_check()).await?;
    fleet.await_recovery(MACHINE).await?;
    assert_eq!(fleet.restarts(MACHINE), (1, vec![]));
    assert_eq!(fleet.warnings(MACHINE).await?, NONE);
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_off_is_powered_on() -> Result<()> {
    let fleet = Fleet::start().await?;
    fleet.sandbox.hetzner().power_off(1);
    fleet.await_server_reason("InstanceStopped").await?;
    fleet.create_health_check(long_timeout_check()).await?;
    fleet.await_recovery(MACHINE).await?;
    assert_eq!(fleet.restarts(MACHINE), (0, vec![ResetType::Power]));
    fleet.warned_once("InstanceStopped").await
}

#[tokio::test]
async fn a_kernel_panic_gets_a_hardware_reset() -> Result<()> {
    let fleet = Fleet::start().await?;
    fleet.sandbox.hetzner().freeze(1);
    fleet.await_server_reason("InstanceCrashed").await?;
    fleet.create_health_check(long_timeout_check()).await?;
    fleet.await_recovery(MACHINE).await?;
    assert_eq!(fleet.restarts(MACHINE), (0, vec![ResetType::Hw]));
    fleet.warned_once("InstanceCrashed").await
}

#[tokio::test]
async fn a_machine_whose_server_is_gone_is_replaced_with_no_reboot() -> Result<()> {
    let fleet @ Fleet { sandbox, .. } = &Fleet::start().await?;
    let earlier_calls = sandbox.hetzner().calls().len();
    sandbox.hetzner().remove_server(1);
    fleet.await_server_reason("InstanceNotFound").await?;
    fleet.warned_once("InstanceNotFound").await?;
    fleet.create_health_check(long_timeout_check()).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;

    let calls = &sandbox.hetzner().calls()[earlier_calls..];
    assert!(!calls.iter().any(|it| it.method == "POST" && it.path.starts_with("/reset")));
    let events = sandbox.events(Kind::Remediation, MACHINE).await?;
    assert_eq!(Vec::from_iter(events.iter().map(|it| &it.reason)), ["HostReused"]);
    fleet.warned_once("InstanceNotFound").await
}

#[tokio::test]
async fn credentials_for_the_wrong_account_are_reported_and_machines_stay_ready() -> Result<()> {
    let fleet @ Fleet { sandbox, .. } = &Fleet::start().await?;
    fleet.create_health_check(long_timeout_check()).await?;
    sandbox.hetzner().add_account("#ws+other", "valid");
    let login = json!({"stringData": {"robot-user": "#ws+other", "robot-password": "valid"}});
    sandbox.patch(Kind::Secret, &format!("{CLUSTER}-robot"), login).await?;
    let has_warned = |seen: &Snapshot| {
        seen.host(&host(1)).condition("ClusterAssociated").reason == "ServerNotFound"
            && seen.events(Kind::Host, &host(1)).iter().any(|it| it.reason == "ServerNotFound")
    };
    sandbox.wait_until("the host reports it", has_warned).await?;

    scene::restart(sandbox, 1, 1).await?;
    let seen = sandbox.snapshot().await?;
    let machine = seen.get(Kind::BareMetalMachine, MACHINE);
    assert!(machine.condition("Ready").is_true() && machine.condition("ServerAvailable").is_true());
    assert_eq!(
        (seen.host(&host(1)).state(), seen.all(Kind::Remediation)),
        ("provisioned", &[][..])
    );
    let reported = warnings(sandbox, Kind::Host, &host(1)).await?;
    assert_eq!(reported.iter().filter(|it| *it == "ServerNotFound").count(), 1);
    assert_eq!(fleet.restarts(MACHINE), (0, vec![]));
    assert_eq!(fleet.warnings(MACHINE).await?, NONE);
    Ok(())
}

#[tokio::test]
async fn workers_that_return_from_an_outage_one_after_another_are_left_alone() -> Result<()> {
    let workers @ [first, second, last] = ["first", "second", "last"];
    let fleet @ Fleet { sandbox, nodes, .. } =
        &Fleet::with_machines(builder().flag("--settling-time=1h"), &workers).await?;
    workers.iter().try_for_each(|worker| nodes.cut_off(worker, true))?;
    fleet.create_health_check(long_timeout_check().up_to_percent(40)).await?;
    for worker in [first, second] {
        sandbox.wait_for_condition(Kind::Machine, last, HEALTH, false).await?;
        assert_eq!(sandbox.list(Kind::Remediation).await?, []);
        nodes.cut_off(worker, false)?;
        fleet.await_recovery(worker).await?;
    }

    // One unhealthy Machine of three is within the health check's threshold, so only the settling
    // time keeps it from being rebooted.
    fleet.await_remediation_reason(last, "Settling").await?;
    nodes.cut_off(last, false)?;
    for worker in workers {
        fleet.await_recovery(worker).await?;
        assert_eq!(fleet.restarts(worker), (0, vec![]));
        assert_eq!(fleet.warnings(worker).await?, NONE);
    }
    Ok(())
}

#[tokio::test]
async fn nothing_happens_while_the_workload_cluster_is_out_of_reach() -> Result<()> {
    let fleet @ Fleet { sandbox, nodes, .. } = &Fleet::start().await?;
    // A remediation was created just before the workload cluster became unreachable, and the Node
    // has recovered since.
    sandbox.operator().kill();
    nodes.cut_off(MACHINE, true)?;
    fleet.create_health_check(short_timeout_check(1)).await?;
    sandbox.wait_for_condition(Kind::Machine, MACHINE, HEALTH, false).await?;
    nodes.disconnect(true);
    nodes.cut_off(MACHINE, false)?;
    sandbox.wait_for_reason(Kind::Machine, MACHINE, "NodeReady", "ConnectionDown").await?;

    let commands = sandbox.hetzner().server(1).commands;
    scene::restart(sandbox, 1, 1).await?;
    fleet.await_remediation_reason(MACHINE, "WorkloadClusterUnreachable").await?;
    fleet.await_more_node_reads().await?;
    assert!(sandbox.get(Kind::BareMetalMachine, MACHINE).await?.condition("Ready").is_true());
    assert_eq!(sandbox.hetzner().server(1).commands, commands);

    nodes.disconnect(false);
    fleet.await_recovery(MACHINE).await?;
    assert_eq!(fleet.restarts(MACHINE), (0, vec![]));
    assert_eq!(fleet.warnings(MACHINE).await?, NONE);
    Ok(())
}

#[tokio::test]
async fn a_listed_condition_on_a_ready_node_retires_the_host_until_a_person_returns_it()
-> Result<()> {
    let fleet @ Fleet { sandbox, nodes, .. } = &Fleet::start().await?;
    let earlier_requests = sandbox.operator_requests()?.len();
    nodes.raise_condition(MACHINE, "DisksFailure")?;
    fleet.create_health_check(short_timeout_check(1)).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    let retired = sandbox.wait_for_state(&host(1), "retired").await?;
    assert!(retired.condition("Ready").message.contains("DisksFailure=True"), "{retired:?}");
    // One reboot by the remediation, and one into the rescue system so that the kubelet cannot
    // rejoin.
    assert_eq!(fleet.restarts(MACHINE), (2, vec![]));

    let is_host_or_machine = |it: &&ApiRequest| match it.resource.as_str() {
        "hetznerbaremetalhosts" => it.subresource.is_empty(),
        other => other == "machines",
    };
    let requests = sandbox.operator_requests()?.split_off(earlier_requests);
    let saved =
        requests.iter().filter(|it| it.is_write() && it.code == 200).filter(is_host_or_machine);
    let order: Vec<_> = saved.map(|it| &it.resource).take(2).collect();
    assert_eq!(order, ["hetznerbaremetalhosts", "machines"]);

    sandbox.create_machine("next", CLUSTER).await?;
    let waiting = "NoHostAvailable";
    sandbox.wait_for_reason(Kind::BareMetalMachine, "next", "HostAssociated", waiting).await?;
    assert_eq!(fleet.installs(1), 1);

    let inspections = fleet.commands("inspect");
    sandbox.delete(Kind::Machine, "next").await?;
    sandbox.wait_until_gone(Kind::Machine, "next").await?;
    sandbox.annotate(Kind::Host, &host(1), PERMANENT_ERROR, None).await?;
    sandbox.wait_for_state(&host(1), "available").await?;
    assert!(fleet.commands("inspect") > inspections);
    let reported = warnings(sandbox, Kind::Host, &host(1)).await?;
    assert_eq!(reported.iter().filter(|it| *it == "Retired").count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_restart_adds_no_reboot_and_repeats_no_warning() -> Result<()> {
    let fleet @ Fleet { sandbox, .. } = &Fleet::start().await?;
    sandbox.hetzner().kill(1);
    fleet.await_server_reason("InstanceCrashed").await?;
    fleet.warned_once("InstanceCrashed").await?;
    scene::restart(sandbox, 1, 1).await?;

    // The operator is killed after Robot has carried out the reset, but before the reply arrives.
    let _reply = sandbox.hetzner().hold_next_reply("POST", "/reset");
    fleet.create_health_check(long_timeout_check()).await?;
    sandbox.wait_until("it is reset", |_| !fleet.restarts(MACHINE).1.is_empty()).await?;
    scene::restart(sandbox, 1, 1).await?;
    fleet.await_server_reason("InstanceStarting").await?;
    fleet.await_more_node_reads().await?;

    sandbox.hetzner().revive(1);
    fleet.await_recovery(MACHINE).await?;
    assert_eq!(fleet.restarts(MACHINE), (0, vec![ResetType::Hw]));
    fleet.warned_once("InstanceCrashed").await
}

#[tokio::test]
async fn a_manual_boot_into_rescue_is_reported() -> Result<()> {
    let fleet = Fleet::with_machines(builder().flag("--settling-time=1h"), &[MACHINE]).await?;
    fleet.sandbox.hetzner().boot_rescue(1);
    fleet.await_server_reason("InstanceInRescue").await?;
    fleet.warned_once("InstanceInRescue").await?;
    assert_eq!(fleet.sandbox.hetzner().server(1).running, Running::Rescue);
    assert_eq!(fleet.restarts(MACHINE), (0, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_machine_whose_node_is_deleted_is_replaced_with_no_reboot() -> Result<()> {
    let fleet @ Fleet { sandbox, nodes, .. } = &Fleet::start().await?;
    nodes.delete_node(MACHINE)?;
    fleet.create_health_check(short_timeout_check(2)).await?;
    sandbox.wait_until_gone(Kind::Machine, MACHINE).await?;
    sandbox.wait_for_state(&host(1), "available").await?;
    // The only reboot is the release's, into the rescue system.
    assert_eq!(fleet.restarts(MACHINE), (1, vec![]));
    assert_eq!(sandbox.hetzner().server(1).running, Running::Rescue);
    Ok(())
}
