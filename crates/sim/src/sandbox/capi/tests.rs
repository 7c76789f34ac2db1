//! Tests of the stand-ins. Each test acts as the infrastructure provider.

use anyhow::Result;
use serde_json::{Value, json};

use super::*;
use crate::sandbox::{Sandbox, eventually, kind::CLUSTER_NAME_LABEL, tests::without_operator};

fn provisioned(is_provisioned: bool) -> Value {
    json!({"initialization": {"provisioned": is_provisioned}})
}

fn held(is_held: bool) -> Value {
    json!({"metadata": {"finalizers": is_held.then_some(["example.org/held"])}})
}

/// Runs one full reconcile pass without errors, so that a test can assert what did not happen.
async fn settle(sandbox: &Sandbox) -> Result<Snapshot> {
    let clean_pass = async || {
        let seen = sandbox.snapshot_of(&Vec::from_iter(Kind::all())).await?;
        Ok(Pass::new(sandbox, &seen, &BTreeMap::new()).reconcile().await.is_empty().then_some(()))
    };
    eventually("a pass meets no conflict", clean_pass).await?;
    sandbox.snapshot().await
}

#[tokio::test]
async fn a_cluster_owns_its_infrastructure_and_latches_its_results() -> Result<()> {
    let sandbox = without_operator().await?;
    sandbox.create_cluster("prod").await?;
    let is_adopted = |it: &Object| it.label(CLUSTER_NAME_LABEL) == Some("prod");
    let infra = sandbox.wait_for(Kind::HetznerCluster, "prod", "is adopted", is_adopted).await?;
    let cluster = sandbox.get(Kind::Cluster, "prod").await?;
    assert_eq!(infra["metadata"]["ownerReferences"][0]["uid"], cluster["metadata"]["uid"]);
    assert!(!cluster.is_provisioned() && cluster["spec"]["controlPlaneEndpoint"].is_null());

    sandbox.patch_status(Kind::HetznerCluster, "prod", provisioned(true)).await?;
    let cluster = sandbox.wait_for(Kind::Cluster, "prod", "is up", Object::is_provisioned).await?;
    assert_eq!(cluster["spec"]["controlPlaneEndpoint"], infra["spec"]["controlPlaneEndpoint"]);

    sandbox.patch_status(Kind::HetznerCluster, "prod", provisioned(false)).await?;
    assert!(settle(&sandbox).await?.get(Kind::Cluster, "prod").is_provisioned());
    Ok(())
}

#[tokio::test]
async fn a_machine_is_provisioned_only_with_a_provider_id() -> Result<()> {
    let sandbox = without_operator().await?;
    sandbox.create_cluster("prod").await?;
    sandbox.create_machine("m", "prod").await?;
    let addresses = json!([{"type": "ExternalIP", "address": "127.0.0.2"}]);
    sandbox.patch_status(Kind::BareMetalMachine, "m", json!({"addresses": addresses})).await?;
    sandbox.patch_status(Kind::BareMetalMachine, "m", provisioned(true)).await?;
    let seen = settle(&sandbox).await?;
    let owner = &seen.get(Kind::BareMetalMachine, "m")["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["kind"], &owner["controller"]), (&json!("Machine"), &json!(true)));
    assert!(!seen.get(Kind::Machine, "m").is_provisioned());

    let provider_id = json!({"spec": {"providerID": "hcloud://bm-1"}});
    sandbox.patch(Kind::BareMetalMachine, "m", provider_id).await?;
    let machine = sandbox.wait_for(Kind::Machine, "m", "is up", Object::is_provisioned).await?;
    assert_eq!(machine["spec"]["providerID"], "hcloud://bm-1");
    assert_eq!(machine["status"]["addresses"], addresses);
    Ok(())
}

#[tokio::test]
async fn nothing_happens_in_a_paused_cluster() -> Result<()> {
    let sandbox = without_operator().await?;
    sandbox.create_cluster("prod").with_owner(json!({"spec": {"paused": true}})).await?;
    sandbox.create_machine("m", "prod").await?;
    let seen = settle(&sandbox).await?;
    assert_eq!(seen.get(Kind::HetznerCluster, "prod").label(CLUSTER_NAME_LABEL), None);
    assert_eq!(seen.get(Kind::BareMetalMachine, "m").label(CLUSTER_NAME_LABEL), None);
    Ok(())
}

#[tokio::test]
async fn a_cluster_is_deleted_in_order_and_each_step_waits_for_the_provider() -> Result<()> {
    let sandbox = without_operator().await?;
    let control_plane = json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}});
    sandbox.create_cluster("prod").with(held(true)).await?;
    sandbox.create_machine("head", "prod").with(held(true)).with_owner(control_plane).await?;
    sandbox.create_machine("worker", "prod").with(held(true)).await?;
    settle(&sandbox).await?;

    sandbox.delete(Kind::Cluster, "prod").await?;
    let order = [
        (Kind::Machine, Kind::BareMetalMachine, "worker"),
        (Kind::Machine, Kind::BareMetalMachine, "head"),
        (Kind::Cluster, Kind::HetznerCluster, "prod"),
    ];
    for (step, &(owner, kind, name)) in order.iter().enumerate() {
        sandbox.wait_for(kind, name, "is deleting", Object::is_deleting).await?;
        let seen = settle(&sandbox).await?;
        assert!(seen.get(owner, name).exists());
        assert!(
            order[step + 1..].iter().all(|&(_, kind, name)| !seen.get(kind, name).is_deleting())
        );
        sandbox.patch(kind, name, held(false)).await?;
        sandbox.wait_until_gone(owner, name).await?;
    }
    Ok(())
}
