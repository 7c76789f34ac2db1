//! The shipped ClusterClasses under the topology controller, from creation to deletion.

use anyhow::{Context, Result};
use ironherd_sim::hetzner::Running;
use ironherd_sim::sandbox::clusterctl::{Clusterctl, HOST_POOL};
use ironherd_sim::sandbox::{Kind, Object, Sandbox, Snapshot};
use serde_json::json;

use super::{builder, inventory};
use crate::fleet::{Fleet, host, is_ready};
use crate::scene::{CLUSTER, keys_in_robot};

const OLD: &str = "v1.33.5";
const NEW: &str = "v1.34.1";

/// A flavor and its machine counts, with one replica in the control plane and in each pool.
struct Flavor {
    name: &'static str,
    class: &'static str,
    dedicated_machines: usize,
    cloud_machines: usize,
}

#[tokio::test]
async fn quick_start_comes_up_is_upgraded_and_leaves_nothing() -> Result<()> {
    let (name, class) = ("topology", "quick-start");
    create_upgrade_and_delete(Flavor { name, class, dedicated_machines: 1, cloud_machines: 2 })
        .await
}

#[tokio::test]
async fn baremetal_only_comes_up_is_upgraded_and_leaves_nothing() -> Result<()> {
    let (name, class) = ("baremetal-only-topology", "baremetal-only");
    create_upgrade_and_delete(Flavor { name, class, dedicated_machines: 2, cloud_machines: 0 })
        .await
}

async fn create_upgrade_and_delete(flavor: Flavor) -> Result<()> {
    let Some(clusterctl) = Clusterctl::or_skip().await? else { return Ok(()) };
    // There is only one spare host, so during the upgrade a replacement worker needs the host that
    // the control plane has released.
    let hosts = u32::try_from(flavor.dedicated_machines + 1)?;
    let sandbox = clusterctl.init(builder().flag("--reservation-timeout=2s")).await?;
    clusterctl.create_cluster(&sandbox, CLUSTER, flavor.name, OLD, [1, 1]).await?;
    let fleet @ Fleet { sandbox, .. } = &Fleet::from_sandbox(sandbox, hosts).await?;
    for server in 1..=hosts {
        let in_pool = json!({"metadata": {"labels": {HOST_POOL.0: HOST_POOL.1}}});
        sandbox.patch(Kind::Host, &host(server), in_pool).await?;
    }
    let installs = || (1..=hosts).map(|server| fleet.installs(server)).sum::<usize>();
    await_version(sandbox, &flavor, OLD).await?;
    assert_eq!(installs(), flavor.dedicated_machines);

    let balancers = || Vec::from_iter(sandbox.cloud().balancers().iter().map(|it| it.id));
    let first_balancers = balancers();
    assert_eq!(first_balancers.len(), usize::from(flavor.cloud_machines > 0));
    sandbox.patch(Kind::Cluster, CLUSTER, json!({"spec": {"topology": {"version": NEW}}})).await?;
    await_version(sandbox, &flavor, NEW).await?;
    assert_eq!(installs(), 2 * flavor.dedicated_machines);
    assert_eq!(balancers(), first_balancers);

    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.wait_until_gone(Kind::Cluster, CLUSTER).await?;
    await_nothing_left(sandbox, &flavor).await?;
    for server in 1..=hosts {
        assert_eq!(sandbox.hetzner().server(server).running, Running::Rescue);
    }
    assert_eq!(sandbox.cloud().requests().is_empty(), flavor.cloud_machines == 0);
    Ok(())
}

/// Waits until the cluster is available and all Machines run `version`, then checks their servers.
async fn await_version(sandbox: &Sandbox, flavor: &Flavor, version: &str) -> Result<()> {
    let count = flavor.dedicated_machines + flavor.cloud_machines;
    let is_current = |it: &Object| {
        is_ready(it) && it.server_id().is_some() && it.text("/spec/version") == version
    };
    let has_settled = |seen: &Snapshot| {
        let (cluster, machines) = (seen.get(Kind::Cluster, CLUSTER), seen.all(Kind::Machine));
        ["Available", "TopologyReconciled"].iter().all(|it| cluster.condition(it).is_true())
            && machines.len() == count
            && machines.iter().all(is_current)
    };
    let seen = sandbox.wait_until(&format!("the cluster runs {version}"), has_settled).await?;
    for machine in seen.all(Kind::Machine) {
        let command = format!("prepare-node {CLUSTER} {version} ");
        assert!(user_data(sandbox, machine)?.contains(&command), "{}", machine.name());
    }
    assert_eq!(sandbox.cloud().contents().servers.len(), flavor.cloud_machines);
    await_health_checks(sandbox, seen.all(Kind::Machine)).await
}

/// Returns the user data that a Machine's server received for its first boot.
fn user_data(sandbox: &Sandbox, machine: &Object) -> Result<String> {
    if let Some(server) = sandbox.cloud().server(machine.text("/spec/infrastructureRef/name")) {
        return server.user_data.clone().context("the server has no user data");
    }
    let mut server = sandbox.hetzner().server(machine.server_id().context("no provider ID")?);
    Ok(String::from_utf8(server.installs.pop().context("no install")?.user_data)?)
}

/// Waits until a MachineHealthCheck counts each Machine as healthy, and checks that its remediation
/// template fits the Machine's kind of server.
async fn await_health_checks(sandbox: &Sandbox, machines: &[Object]) -> Result<()> {
    for machine in machines {
        let counts_it = |check: &Object| {
            check["status"]["targets"] == json!([machine.name()])
                && check["status"]["currentHealthy"] == 1
        };
        let find =
            async || Ok(sandbox.list(Kind::MachineHealthCheck).await?.into_iter().find(counts_it));
        let check = sandbox.wait(&format!("a check counts {}", machine.name()), find).await?;
        let kind = match Kind::of(&machine["spec"]["infrastructureRef"]) {
            Some(Kind::CloudMachine) => Kind::CloudRemediationTemplate,
            _ => Kind::RemediationTemplate,
        };
        let template = &check["spec"]["remediation"]["templateRef"];
        assert_eq!(Kind::of(template), Some(kind), "{check:?}");
        let name = check.text("/spec/remediation/templateRef/name");
        assert!(sandbox.get(kind, name).await?.exists(), "{check:?}");
    }
    Ok(())
}

/// Waits until only the ClusterClass with its templates, the unclaimed hosts and the user's two
/// Secrets remain, and those Secrets have no finalizers.
async fn await_nothing_left(sandbox: &Sandbox, flavor: &Flavor) -> Result<()> {
    assert_eq!(sandbox.cloud().contents().names(), [""; 0]);
    let secrets = ["hcloud", "robot-ssh"];
    let stays = |object: &String| {
        let name = object.rsplit(' ').next().unwrap_or_default();
        name.starts_with(flavor.class) || name.starts_with("rack-") || secrets.contains(&name)
    };
    let is_collected = async || Ok(inventory(sandbox).await?.iter().all(stays).then_some(()));
    sandbox.wait("the cluster's objects are gone", is_collected).await?;

    let are_free = |seen: &Snapshot| {
        let is_free = |it: &Object| it.exists() && it.items("/metadata/finalizers").is_empty();
        seen.all(Kind::Host).iter().all(|host| host.consumer().is_none())
            && secrets.iter().all(|name| is_free(seen.get(Kind::Secret, name)))
    };
    sandbox.wait_until("the hosts and the Secrets are free", are_free).await?;
    let keys = keys_in_robot(sandbox);
    assert!(keys.iter().all(|key| !key.starts_with("ironherd-temporary-")), "{keys:?}");
    Ok(())
}
