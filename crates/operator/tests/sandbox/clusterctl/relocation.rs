//! `clusterctl move` takes a running cluster to another management cluster, and ironherd is then
//! uninstalled there.

use std::mem;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ironherd_api::names::{LEASE, label::MOVE};
use ironherd_sim::hetzner::ServerSnapshot;
use ironherd_sim::sandbox::clusterctl::{Clusterctl, DEFAULT_NAMESPACE};
use ironherd_sim::sandbox::{Kind, Object, Sandbox, Servers, Snapshot};
use serde_json::json;
use tokio::process::Command;

use super::{builder, inventory};
use crate::fleet::{Fleet, HOOK, POOL, host, is_ready, long_timeout_check};
use crate::scene::CLUSTER;

/// The namespace that ironherd is installed in on the target management cluster.
const OTHER_NAMESPACE: &str = "herd";
const SERVERS: [u32; 2] = [1, 2];
/// The name of a pool with zero replicas, and of the Secret with its OS SSH key.
const IDLE: &str = "idle";

#[tokio::test]
async fn a_cluster_moves_in_the_middle_of_a_remediation_and_outlives_its_provider() -> Result<()> {
    let Some(clusterctl) = Clusterctl::or_skip().await? else { return Ok(()) };
    let source = clusterctl.init(builder()).await?;
    let target = clusterctl.init_in(builder().successor_of(&source), OTHER_NAMESPACE);
    let (target, mut fleet) = tokio::try_join!(target, mixed_cluster(source))?;
    let worker = fail_disks_until_rebooted(&fleet).await?;

    let (objects, untouched) = (inventory(&fleet.sandbox).await?, HetznerState::of(&fleet.sandbox));
    clusterctl.move_namespace(&fleet.sandbox, &target).await?;
    let source = mem::replace(&mut fleet.sandbox, target);
    fleet.sandbox.manage_workload(&fleet.nodes);
    await_restored_status(&fleet.sandbox, &worker).await?;
    assert_eq!(inventory(&fleet.sandbox).await?, objects);
    let is_empty = async || Ok(inventory(&source).await?.is_empty().then_some(()));
    source.wait("nothing is left on the source", is_empty).await?;
    assert_eq!(HetznerState::of(&fleet.sandbox), untouched);

    check_installation(&clusterctl, &fleet.sandbox, &worker).await?;
    finish_remediation(&mut fleet, &worker).await?;
    delete_provider(&clusterctl, &fleet.sandbox).await
}

/// The state to compare in order to detect a reboot, a rename, an install or a write to the cloud
/// project.
#[derive(Debug, PartialEq)]
struct HetznerState {
    servers: [(Option<String>, usize); 2],
    robot_writes: Vec<String>,
    cloud_writes: Vec<String>,
}

impl HetznerState {
    fn of(sandbox: &Sandbox) -> Self {
        let write = |method, path| (method != "GET").then(|| format!("{method} {path}"));
        let (calls, requests) = (sandbox.hetzner().calls(), sandbox.cloud().requests());
        let boot_and_installs = |server: ServerSnapshot| (server.boot_id, server.installs.len());
        Self {
            servers: SERVERS.map(|server| boot_and_installs(sandbox.hetzner().server(server))),
            robot_writes: calls.into_iter().filter_map(|it| write(it.method, it.path)).collect(),
            cloud_writes: requests.into_iter().filter_map(|it| write(it.method, it.path)).collect(),
        }
    }
}

/// Creates a cloud control plane behind a load balancer, a dedicated worker, a spare host, and the
/// [`IDLE`] pool.
async fn mixed_cluster(sandbox: Sandbox) -> Result<Fleet> {
    let balanced = json!({"spec": {
        "controlPlaneEndpoint": {"host": ""},
        "controlPlaneLoadBalancer": {"enabled": true, "region": "fsn1"},
    }});
    sandbox.create_cluster(CLUSTER).under_kubeadm().with(balanced).await?;
    sandbox.create_control_plane(CLUSTER, Servers::Cloud, 1).await?;
    sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;

    let key = sandbox.get(Kind::Secret, &format!("{CLUSTER}-os-key")).await?;
    sandbox.apply(Kind::Secret, IDLE, json!({"data": key["data"]})).await?;
    let own_key =
        json!({"spec": {"template": {"spec": {"sshSpec": {"secretRef": {"name": IDLE}}}}}});
    sandbox.create_pool(IDLE, CLUSTER, Servers::Dedicated, 0).with(own_key).await?;

    let mut fleet = Fleet::from_sandbox(sandbox, SERVERS.len().try_into()?).await?;
    fleet.sandbox.wait_for_condition(Kind::Cluster, CLUSTER, "Available", true).await?;
    fleet.await_ready(2).await?;
    fleet
        .sandbox
        .wait_for(Kind::Secret, IDLE, "is labelled", |it| it.label(MOVE).is_some())
        .await?;
    Ok(fleet)
}

/// Raises `DisksFailure` on the worker, waits for the first of its two remediation reboots, and
/// returns its name. The second reboot is not due for an hour.
async fn fail_disks_until_rebooted(fleet: &Fleet) -> Result<String> {
    let Fleet { sandbox, nodes, .. } = fleet;
    let machines = sandbox.list(Kind::Machine).await?;
    let worker = machines.iter().find(|it| !it.is_control_plane()).context("no worker")?.name();
    nodes.raise_condition(worker, "DisksFailure")?;
    fleet.create_health_check(long_timeout_check().of_pool(POOL)).await?;
    let server = || sandbox.hetzner().server(fleet.server_of(worker));
    let is_back = |_: &Snapshot| fleet.restarts(worker).0 == 1 && server().bootstrapped;
    sandbox.wait_until("the worker is back from a reboot", is_back).await?;
    Ok(worker.into())
}

/// Waits until the target has rebuilt every status that the move has dropped.
async fn await_restored_status(target: &Sandbox, worker: &str) -> Result<()> {
    let has_arrived = |seen: &Snapshot| {
        let runs = |it: &Object| it.is_provisioned() && it.node_name().is_some();
        seen.all(Kind::Machine).iter().all(runs)
            && seen.all(Kind::Machine).iter().any(|it| it.is_control_plane() && is_ready(it))
            && seen.get(Kind::HetznerCluster, CLUSTER).condition("Ready").is_true()
            && ["provisioned", "available"].iter().all(|state| seen.hosts_in(state).len() == 1)
            && seen.get(Kind::Remediation, worker)["status"]["retryCount"] == 1
    };
    target.wait_until("the cluster has arrived", has_arrived).await.map(drop)
}

/// Checks that, with ironherd in a non-default namespace, the webhook still validates users'
/// changes and exempts the operator's.
async fn check_installation(clusterctl: &Clusterctl, target: &Sandbox, worker: &str) -> Result<()> {
    let generate = [
        "generate",
        "provider",
        "--infrastructure=ironherd",
        "--target-namespace",
        OTHER_NAMESPACE,
    ];
    let components = clusterctl.run(target.control_plane(), &generate).await?;
    assert!(components.contains(&format!("ironherd-webhook.{OTHER_NAMESPACE}.svc")));
    assert_eq!(components.lines().find(|line| line.contains(DEFAULT_NAMESPACE)), None);

    let immutable_change = json!({"spec": {"installImage": {"swraid": 1}}}).to_string();
    let patch =
        ["patch", "hetznerbaremetalmachine", worker, "--type=merge", "--patch", &immutable_change];
    let change =
        async |user| target.kubectl(&[&patch[..], &["--dry-run=server", user]].concat()).await;
    let refusal = change("--as=").await.unwrap_err().to_string();
    assert!(refusal.contains("denied the request"), "{refusal}");
    change(&format!("--as=system:serviceaccount:{OTHER_NAMESPACE}:ironherd")).await.map(drop)
}

/// Checks that the target's operator sends the remaining reboot, retires the host, and provisions
/// the spare host.
async fn finish_remediation(fleet: &mut Fleet, worker: &str) -> Result<()> {
    let (target, server) = (&fleet.sandbox, fleet.server_of(worker));
    target.annotate(Kind::Machine, worker, HOOK, Some("")).await?;
    let short_timeout = json!({"spec": {"strategy": {"timeout": "3s"}}});
    target.patch(Kind::Remediation, worker, short_timeout).await?;
    target.wait_for(Kind::Machine, worker, "is given up", Object::is_deleting).await?;
    assert_eq!(fleet.restarts(worker), (2, vec![]));

    target.annotate(Kind::Machine, worker, HOOK, None).await?;
    target.wait_until_gone(Kind::Machine, worker).await?;
    let retired = target.wait_for_state(&host(server), "retired").await?;
    assert!(retired.condition("Ready").message.contains("DisksFailure=True"), "{retired:?}");
    fleet.await_ready(2).await?;
    assert_eq!(SERVERS.map(|server| fleet.installs(server)), [1, 1]);
    Ok(())
}

/// Checks that `clusterctl delete` keeps the objects and the servers, and that `kubectl herd
/// handback` works straight afterwards.
async fn delete_provider(clusterctl: &Clusterctl, target: &Sandbox) -> Result<()> {
    // Leader election is enabled this late because the leader exits if a busy test machine delays
    // the renewal of its Lease.
    target.operator().restart_with(&["--leader-elect=true"])?;
    let get = async |args: &[&str]| {
        let get = ["get", "--namespace", OTHER_NAMESPACE, "--ignore-not-found", "--output=name"];
        target.control_plane().kubectl([&get, args].concat()).await
    };
    let leads = async || Ok((!get(&["lease", LEASE]).await?.is_empty()).then_some(()));
    target.wait("the operator leads", leads).await?;

    let (objects, untouched) = (inventory(target).await?, HetznerState::of(target));
    clusterctl.run(target.control_plane(), &["delete", "--infrastructure=ironherd"]).await?;
    target.operator().kill();
    assert_eq!(get(&["deployment,validatingwebhookconfiguration", "ironherd"]).await?, "");
    hand_back(target).await?;

    let seen = target.snapshot().await?;
    let claimed = seen.all(Kind::Host).iter().find(|host| host.consumer().is_some());
    assert_eq!(claimed.context("no claim")?.text("/spec/status/provisioningState"), "provisioned");
    assert!(!seen.get(Kind::Cluster, CLUSTER).is_deleting());
    assert_eq!(inventory(target).await?, objects);
    assert_eq!(HetznerState::of(target), untouched);
    Ok(())
}

async fn hand_back(sandbox: &Sandbox) -> Result<()> {
    // Cargo sets `CARGO_BIN_EXE_*` only for this package's binaries, so look next to the operator.
    let plugin = Path::new(env!("CARGO_BIN_EXE_ironherd")).with_file_name("kubectl-herd");
    let mut command = Command::new(plugin);
    command.arg("handback").env_clear().env("KUBECONFIG", sandbox.control_plane().kubeconfig());
    let output = command.kill_on_drop(true).output().await;
    let output = output.context("cannot run kubectl-herd: run `cargo build --workspace --bins`")?;
    ensure!(output.status.success(), "handback: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
