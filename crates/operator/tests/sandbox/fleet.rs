//! A test cluster whose machines have Nodes, with helpers that count its servers' reboots and
//! installs.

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
/// A pre-terminate hook annotation. Tests use it to block a Machine's deletion, as a slow drain
/// would.
pub(crate) const HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/test";

pub(crate) fn builder() -> Builder {
    scene::builder().flag("--settling-time=1s").flag("--poll-interval=100ms")
}

/// Returns a health check whose remediation allows two reboots and waits an hour after each, so a
/// slow test machine never causes a second reboot.
pub(crate) fn long_timeout_check() -> HealthCheck {
    retiring_check(2, "1h")
}

pub(crate) fn short_timeout_check(reboots: usize) -> HealthCheck {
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

/// A sandbox with [`CLUSTER`] and its simulated Nodes. There is no MachineHealthCheck until a test
/// creates one.
pub(crate) struct Fleet {
    pub(crate) sandbox: Sandbox,
    pub(crate) nodes: Workload,
    /// For each machine, its server number and that server's state when the machine was first seen
    /// ready.
    joined: BTreeMap<String, (u32, ServerSnapshot)>,
}

impl Fleet {
    /// Starts a sandbox with [`CLUSTER`], this many inspected hosts, and no machines.
    pub(crate) async fn with_hosts(builder: Builder, hosts: u32) -> Result<Self> {
        let sandbox = builder.start().await?;
        sandbox.create_cluster(CLUSTER).await?;
        Self::from_sandbox(sandbox, hosts).await
    }

    /// Like [`Self::with_hosts`], for a sandbox that already has [`CLUSTER`].
    pub(crate) async fn from_sandbox(sandbox: Sandbox, hosts: u32) -> Result<Self> {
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

    /// Adds a simulated server, and a host for it with root device hints.
    pub(crate) async fn add_host(&self, server: u32) -> Result<()> {
        let resets = [ResetType::Sw, ResetType::Hw, ResetType::Power, ResetType::Man];
        self.sandbox
            .hetzner()
            .add_server(ROBOT_USER, ServerSpec::new(server).reset_types(resets))?;
        let hints = json!({"spec": {"rootDeviceHints": {"wwn": Disk::nvme(server, 0).wwn}}});
        self.sandbox.create_host(&host(server), server).with(hints).await.map(drop)
    }

    /// Creates these machines and one host for each, and waits until they are ready.
    pub(crate) async fn with_machines(builder: Builder, machines: &[&str]) -> Result<Self> {
        let mut fleet = Self::with_hosts(builder, machines.len().try_into()?).await?;
        for machine in machines {
            fleet.sandbox.create_machine(machine, CLUSTER).await?;
        }
        fleet.await_ready(machines.len()).await?;
        Ok(fleet)
    }

    /// Creates the hosts and [`POOL`] with `N` replicas. Also returns the names of the ready
    /// machines.
    pub(crate) async fn with_pool<const N: usize>(hosts: u32) -> Result<(Self, [String; N])> {
        let mut fleet = Self::with_hosts(builder(), hosts).await?;
        fleet.sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, N).await?;
        let machines = fleet.await_ready(N).await?.try_into().ok().context("a wrong count")?;
        Ok((fleet, machines))
    }

    /// Waits until there are exactly `count` Machines, all of them ready, and returns their names.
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

    pub(crate) async fn create_health_check(&self, check: HealthCheck) -> Result<()> {
        self.sandbox.create_health_check(CLUSTER, check).await.map(drop)
    }

    /// Runs `changes` while the MachineHealthCheck of [`POOL`] is paused, so that the check sees
    /// them all in one reconcile.
    pub(crate) async fn while_check_paused(
        &self,
        changes: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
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

    /// Waits until a Machine that has failed its health check is ready again and has no
    /// remediation.
    pub(crate) async fn await_recovery(&self, machine: &str) -> Result<()> {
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

/// Whether a Machine is Ready, has a Node and is not being deleted. `Ready` alone is not enough:
/// Cluster API saves the conditions first, then the spec, then the rest of the status.
pub(crate) fn is_ready(machine: &Object) -> bool {
    machine.condition("Ready").is_true() && machine.node_name().is_some() && !machine.is_deleting()
}
