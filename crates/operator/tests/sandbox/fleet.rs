//! A cluster whose machines have Nodes, and what its servers go through.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::{Disk, ResetType, ServerSnapshot, ServerSpec};
use ironherd_sim::sandbox::{
    Builder, HealthCheck, Kind, Object, ROBOT_USER, Sandbox, Servers, Snapshot, Workload,
};
use serde_json::json;

use crate::scene::{self, CLUSTER};

pub(crate) const POOL: &str = "workers";
pub(crate) const HEALTH: &str = "HealthCheckSucceeded";
/// It holds a Machine's deletion up, as a drain does.
pub(crate) const HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/test";

pub(crate) fn builder() -> Builder {
    scene::builder().flag("--settling-time=1s").flag("--poll-interval=100ms")
}

/// A reboot has all the time that it needs, so a slow test machine never causes a second one.
pub(crate) fn patient_check() -> HealthCheck {
    retiring_check(2, "1h")
}

pub(crate) fn hasty_check(reboots: usize) -> HealthCheck {
    retiring_check(reboots, "3s")
}

fn retiring_check(reboots: usize, timeout: &str) -> HealthCheck {
    HealthCheck::new(json!({
        "type": "Reboot",
        "retryLimit": reboots,
        "timeout": timeout,
        "onExhaustion": "RetireIfUnhealthyCondition",
        "retireConditions": ["DisksFailure"],
    }))
    .unhealthy_if("DisksFailure", "True", std::time::Duration::ZERO)
}

pub(crate) fn host(server: u32) -> String {
    format!("rack-{server}")
}

/// It has no health check until a test creates one.
pub(crate) struct Fleet {
    pub(crate) sandbox: Sandbox,
    pub(crate) nodes: Workload,
    /// Each machine's server, and what that had been through when the machine was first seen ready.
    joined: BTreeMap<String, (u32, ServerSnapshot)>,
}

impl Fleet {
    /// [`CLUSTER`] with these many hosts, and no machine.
    pub(crate) async fn with_hosts(builder: Builder, hosts: u32) -> Result<Self> {
        let sandbox = builder.start().await?;
        sandbox.create_cluster(CLUSTER).await?;
        Self::around(sandbox, hosts).await
    }

    /// The same for a sandbox that has its [`CLUSTER`] already.
    pub(crate) async fn around(sandbox: Sandbox, hosts: u32) -> Result<Self> {
        let nodes = sandbox.start_workload(CLUSTER);
        let fleet = Self { sandbox, nodes, joined: BTreeMap::new() };
        for server in 1..=hosts {
            fleet.add_host(server).await?;
        }
        let are_inspected = |seen: &Snapshot| {
            seen.all(Kind::Host).iter().all(|host| host.condition("HardwareInspected").is_true())
        };
        fleet.sandbox.wait_until("the hosts are inspected", are_inspected).await?;
        Ok(fleet)
    }

    /// A host with hints, and its server.
    pub(crate) async fn add_host(&self, server: u32) -> Result<()> {
        let resets = [ResetType::Sw, ResetType::Hw, ResetType::Power, ResetType::Man];
        self.sandbox
            .hetzner()
            .add_server(ROBOT_USER, ServerSpec::new(server).reset_types(resets))?;
        let hints = json!({"spec": {"rootDeviceHints": {"wwn": Disk::nvme(server, 0).wwn}}});
        self.sandbox.create_host(&host(server), server).with(hints).await.map(drop)
    }

    /// Machines of these names run on as many hosts.
    pub(crate) async fn with_machines(builder: Builder, machines: &[&str]) -> Result<Self> {
        let mut fleet = Self::with_hosts(builder, machines.len().try_into()?).await?;
        for machine in machines {
            fleet.sandbox.create_machine(machine, CLUSTER).await?;
        }
        fleet.await_ready(machines.len()).await?;
        Ok(fleet)
    }

    /// [`POOL`] runs on `N` of the hosts. Also returns its machines.
    pub(crate) async fn with_pool<const N: usize>(hosts: u32) -> Result<(Self, [String; N])> {
        let mut fleet = Self::with_hosts(builder(), hosts).await?;
        fleet.sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, N).await?;
        let machines = fleet.await_ready(N).await?.try_into().ok().context("a wrong count")?;
        Ok((fleet, machines))
    }

    /// Waits until there are just these many Machines, all of them ready, and returns their names.
    pub(crate) async fn await_ready(&mut self, count: usize) -> Result<Vec<String>> {
        let are_ready = |seen: &Snapshot| {
            let machines = seen.all(Kind::Machine);
            machines.len() == count && machines.iter().all(is_ready)
        };
        let seen =
            self.sandbox.wait_until(&format!("{count} Machines are ready"), are_ready).await?;
        for machine in seen.all(Kind::Machine) {
            let server = machine.server_id().context("no provider ID")?;
            let state = (server, self.sandbox.hetzner().server(server));
            self.joined.entry(machine.name().into()).or_insert(state);
        }
        Ok(seen.all(Kind::Machine).iter().map(|machine| machine.name().into()).collect())
    }

    pub(crate) async fn check_health(&self, check: HealthCheck) -> Result<()> {
        self.sandbox.create_health_check(CLUSTER, check).await.map(drop)
    }

    /// Has the check of [`POOL`] see all that `changes` does at once.
    pub(crate) async fn at_once(&self, changes: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
        let (kind, paused) = (Kind::MachineHealthCheck, "cluster.x-k8s.io/paused");
        self.sandbox.annotate(kind, POOL, paused, Some("")).await?;
        self.sandbox.wait_for_condition(kind, POOL, "Paused", true).await?;
        changes().await?;
        self.sandbox.annotate(kind, POOL, paused, None).await.map(drop)
    }

    /// The number of a machine's server.
    pub(crate) fn server_of(&self, machine: &str) -> u32 {
        self.joined[machine].0
    }

    /// The reboots over SSH and the resets of a machine's server since its Node joined.
    pub(crate) fn restarts(&self, machine: &str) -> (usize, Vec<ResetType>) {
        let (server, before) = &self.joined[machine];
        let now = self.sandbox.hetzner().server(*server);
        (now.ssh_reboots - before.ssh_reboots, now.resets[before.resets.len()..].to_vec())
    }

    /// How many installs a server has had.
    pub(crate) fn installs(&self, server: u32) -> usize {
        self.sandbox.hetzner().server(server).installs.len()
    }

    /// Waits until a Machine that has failed its health check is ready again, with no request.
    pub(crate) async fn kept(&self, machine: &str) -> Result<()> {
        let is_well = |seen: &Snapshot| {
            let owner = seen.get(Kind::Machine, machine);
            owner.condition(HEALTH).is_true()
                && is_ready(owner)
                && seen.get(Kind::BareMetalMachine, machine).condition("Ready").is_true()
                && !seen.get(Kind::Remediation, machine).exists()
        };
        let seen = self.sandbox.wait_until(&format!("{machine} is well"), is_well).await?;
        assert!(!seen.get(Kind::Machine, machine).condition("OwnerRemediated").is_false());
        Ok(())
    }
}

/// Cluster API saves a Machine's conditions first, then its spec, then the rest of its status.
pub(crate) fn is_ready(machine: &Object) -> bool {
    machine.condition("Ready").is_true() && machine.node_name().is_some() && !machine.is_deleting()
}
