//! Setup steps and helpers that many tests share.

use std::ops::RangeInclusive;

use anyhow::Result;
use ironherd_sim::sandbox::{Builder, Kind, Object, ROBOT_USER, Sandbox, Snapshot};
use serde_json::json;

pub(crate) const SERVER: u32 = 101;
pub(crate) const HOST: &str = "rack-1";
pub(crate) const CLUSTER: &str = "prod";
pub(crate) const MACHINE: &str = "worker";

pub(crate) fn builder() -> Builder {
    Sandbox::builder(env!("CARGO_BIN_EXE_ironherd"))
}

/// Starts a sandbox with [`CLUSTER`], and with [`SERVER`] in the cluster's Robot account.
pub(crate) async fn with_cluster(builder: Builder) -> Result<Sandbox> {
    let sandbox = builder.start().await?;
    sandbox.add_server(SERVER)?;
    sandbox.create_cluster(CLUSTER).await?;
    Ok(sandbox)
}

/// Like [`with_cluster`], and also creates [`HOST`] and waits until it is available.
pub(crate) async fn with_host(builder: Builder) -> Result<Sandbox> {
    let sandbox = with_cluster(builder).await?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.paste_suggested_hints(HOST).await?;
    sandbox.wait_for_state(HOST, "available").await?;
    cluster_adopted(&sandbox).await?;
    Ok(sandbox)
}

/// Like [`with_host`], and also provisions [`MACHINE`] on the host.
pub(crate) async fn with_machine(builder: Builder) -> Result<Sandbox> {
    let sandbox = with_host(builder).await?;
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    provisioned(&sandbox, MACHINE).await?;
    Ok(sandbox)
}

/// Waits until [`CLUSTER`] has its owner and its finalizer. An inspection needs neither, so it can
/// end first.
async fn cluster_adopted(sandbox: &Sandbox) -> Result<Object> {
    let has = |it: &Object, field| !it.items(&format!("/metadata/{field}")).is_empty();
    let is_adopted = |it: &Object| has(it, "ownerReferences") && has(it, "finalizers");
    sandbox.wait_for(Kind::HetznerCluster, CLUSTER, "is adopted", is_adopted).await
}

/// Waits until the Cluster API Machine reports its infrastructure as provisioned.
pub(crate) async fn provisioned(sandbox: &Sandbox, machine: &str) -> Result<Object> {
    sandbox.wait_for(Kind::Machine, machine, "is provisioned", Object::is_provisioned).await
}

pub(crate) async fn warnings(sandbox: &Sandbox, kind: Kind, name: &str) -> Result<Vec<String>> {
    let events = sandbox.events(kind, name).await?.into_iter();
    Ok(events.filter(|event| event.is_warning).map(|event| event.reason).collect())
}

pub(crate) fn keys_in_robot(sandbox: &Sandbox) -> Vec<String> {
    sandbox.hetzner().keys(ROBOT_USER).into_iter().map(|key| key.name).collect()
}

/// Counts the reconciles of one kind since the operator last started.
pub(crate) async fn reconciles(sandbox: &Sandbox, kind: Kind) -> Result<u64> {
    let series = format!("ironherd_reconciles_total{{kind=\"{kind}\"");
    let metrics = sandbox.operator().metrics().await?;
    let counts = metrics.lines().filter(|line| line.starts_with(&series));
    Ok(counts.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum())
}

/// Restarts the operator, and waits for at least this many reconciles of hosts and of machines.
pub(crate) async fn restart(sandbox: &Sandbox, hosts: u64, machines: u64) -> Result<()> {
    sandbox.operator().restart()?;
    sandbox
        .wait("every object is reconciled", async || {
            let done = reconciles(sandbox, Kind::Host).await? >= hosts
                && reconciles(sandbox, Kind::BareMetalMachine).await? >= machines;
            Ok(done.then_some(()))
        })
        .await
}

pub(crate) async fn set_password(sandbox: &Sandbox, cluster: &str, password: &str) -> Result<()> {
    let data = json!({"stringData": {"robot-password": password}});
    sandbox.patch(Kind::Secret, &format!("{cluster}-robot"), data).await.map(drop)
}

/// Adds a simulated server and a host named `rack-<n>` for each server number.
pub(crate) async fn add_hosts(sandbox: &Sandbox, servers: RangeInclusive<u32>) -> Result<()> {
    for server in servers {
        sandbox.add_server(server)?;
        sandbox.create_host(&format!("rack-{server}"), server).await?;
    }
    Ok(())
}

/// Counts the hosts whose `condition` has this reason.
pub(crate) fn hosts_with(seen: &Snapshot, condition: &str, reason: &str) -> usize {
    seen.all(Kind::Host).iter().filter(|host| host.condition(condition).reason == reason).count()
}
