//! An upgrade of the flavor `baremetal-only-reuse`, with no spare host.

use std::collections::BTreeMap;

use anyhow::Result;
use ironherd_api::names::label;
use ironherd_sim::sandbox::clusterctl::{Clusterctl, HOST_POOL};
use ironherd_sim::sandbox::{Kind, Object, Sandbox, Snapshot};
use serde_json::json;

use super::builder;
use crate::fleet::{Fleet, host, is_ready};
use crate::scene::CLUSTER;

const OLD: &str = "v1.33.5";
const NEW: &str = "v1.34.1";
const HOSTS: u32 = 8;
const CONTROL_PLANE: &str = "prod-control-plane";
const WORKERS: &str = "prod-md-1";

#[tokio::test]
async fn eight_hosts_are_upgraded_and_each_returns_to_its_own_group() -> Result<()> {
    let Some(clusterctl) = Clusterctl::or_skip().await? else { return Ok(()) };
    let sandbox = clusterctl.init(builder()).await?;
    clusterctl.create_cluster(&sandbox, CLUSTER, "baremetal-only-reuse", OLD, [3, 5]).await?;
    let fleet @ Fleet { sandbox, .. } = &Fleet::from_sandbox(sandbox, HOSTS).await?;
    for server in 1..=HOSTS {
        let in_pool = json!({"metadata": {"labels": {HOST_POOL.0: HOST_POOL.1}}});
        sandbox.patch(Kind::Host, &host(server), in_pool).await?;
    }
    let before = await_version(sandbox, OLD).await?;
    assert_eq!(before.values().filter(|is_control_plane| **is_control_plane).count(), 3);

    // The workers' first host stays free until the control plane is done, and this machine would
    // take any free host at once.
    sandbox.create_machine("rival", CLUSTER).await?;
    let version = json!({"spec": {"version": NEW}});
    sandbox.patch(Kind::KubeadmControlPlane, CONTROL_PLANE, version.clone()).await?;
    sandbox.patch(Kind::MachineDeployment, WORKERS, json!({"spec": {"template": version}})).await?;
    assert_eq!(await_version(sandbox, NEW).await?, before);
    assert!((1..=HOSTS).all(|server| fleet.installs(server) == 2));

    let is_reserved = |host: &Object| host["status"]["reservedFor"].is_string();
    assert!(!sandbox.list(Kind::Host).await?.iter().any(is_reserved));
    let cluster = sandbox.get(Kind::Cluster, CLUSTER).await?;
    assert_eq!(cluster["status"]["controlPlane"]["desiredReplicas"], 3);
    sandbox.patch(Kind::MachineDeployment, WORKERS, json!({"spec": {"replicas": 4}})).await?;
    sandbox.wait_for_condition(Kind::BareMetalMachine, "rival", "HostAssociated", true).await?;
    Ok(())
}

/// Waits until all hosts run `version`. Returns whether each server is in the control plane.
async fn await_version(sandbox: &Sandbox, version: &str) -> Result<BTreeMap<u32, bool>> {
    let roles = |seen: &Snapshot| {
        let is_current = |it: &&Object| {
            is_ready(it)
                && it.text("/spec/version") == version
                && it.condition("UpToDate").is_true()
        };
        let role = |it: &Object| Some((it.server_id()?, it.label(label::CONTROL_PLANE).is_some()));
        BTreeMap::from_iter(seen.all(Kind::Machine).iter().filter(is_current).filter_map(role))
    };
    let has_settled = |seen: &Snapshot| roles(seen).into_keys().eq(1..=HOSTS);
    Ok(roles(&sandbox.wait_until(&format!("all hosts run {version}"), has_settled).await?))
}
