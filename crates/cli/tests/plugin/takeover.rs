use std::time::Duration;

use anyhow::{Result, bail};
use ironherd_api::names::{Finalizer, LEASE, annotation};
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, Sandbox};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;
use tokio::time::sleep;

use crate::herd::{herd, sandbox};

/// Machine `worker` runs on `rack-1`, and `rack-2` is new.
async fn add_fleet(sandbox: &Sandbox) -> Result<()> {
    sandbox.create_cluster("prod").await?;
    let machine = json!({
        "metadata": {"annotations": {annotation::HOST: format!("{}/rack-1", sandbox.namespace())}},
        "spec": {"providerID": "hrobot://1"},
    });
    sandbox.create_machine("worker", "prod").with(machine).await?;
    sandbox
        .create_host("rack-1", 1)
        .with(json!({"spec": {"consumerRef": {"name": "worker"}}}))
        .await?;
    sandbox.create_host("rack-2", 2).await?;
    let is_owned = |it: &Object| !it.items("/metadata/ownerReferences").is_empty();
    sandbox.wait_for(Kind::BareMetalMachine, "worker", "has its owner", is_owned).await?;
    sandbox.wait_for(Kind::HetznerCluster, "prod", "has its owner", is_owned).await.map(drop)
}

#[tokio::test]
async fn preflight_names_what_would_be_disturbed_and_changes_nothing() -> Result<()> {
    let sandbox = sandbox().await?;
    add_fleet(&sandbox).await?;
    let before = sandbox.list(Kind::Host).await?;

    herd(&sandbox, "preflight").await?.exits(0).says("no reboot and no SSH").says("4 objects, 1 ");
    let report = herd(&sandbox, "preflight -o json").await?.json()?;
    let objects = report["objects"].as_array().into_iter().flatten();
    let disturbed: Vec<_> = objects.filter(|it| it["disturbs"] == true).collect();
    assert!(matches!(disturbed[..], [only] if only["name"] == "rack-2"), "{report}");
    assert_eq!(sandbox.list(Kind::Host).await?, before);

    let unknown = json!({"rescueBoot": {"stage": "Hovering", "resets": 0, "credentials": {}}});
    sandbox.patch_status(Kind::Host, "rack-2", unknown).await?;
    herd(&sandbox, "preflight").await?.exits(3).says("status.rescueBoot.stage");
    Ok(())
}

async fn renew_lease(sandbox: &Sandbox, seconds: u32) -> Result<()> {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": LEASE},
        "spec": {"holderIdentity": "pod", "leaseDurationSeconds": seconds, "renewTime": now},
    });
    let leases = Api::<Lease>::namespaced(sandbox.client().clone(), "default");
    leases.patch(LEASE, &PatchParams::apply("test"), &Patch::Apply(lease)).await?;
    Ok(())
}

#[tokio::test]
async fn handback_writes_all_or_nothing_and_only_with_the_operator_stopped() -> Result<()> {
    let own = Sandbox::builder("no-operator").control_plane(ControlPlane::start().await?);
    let sandbox = own.operator_stopped().start().await?;
    add_fleet(&sandbox).await?;
    let domains = json!({"failureDomains": [{"name": "fsn1", "controlPlane": true}]});
    sandbox.patch_status(Kind::HetznerCluster, "prod", domains).await?;
    let before = sandbox.list(Kind::Host).await?;
    let (held, other) = (Finalizer::SECRET.name, "example.com/other");
    let secrets = ["prod-robot", "prod-rescue-key", "prod-os-key"];
    for name in secrets {
        let finalizers = json!({"metadata": {"finalizers": [held, other]}});
        sandbox.patch(Kind::Secret, name, finalizers).await?;
    }
    let finalizers = async |name| {
        anyhow::Ok(sandbox.get(Kind::Secret, name).await?["metadata"]["finalizers"].clone())
    };

    renew_lease(&sandbox, 600).await?;
    herd(&sandbox, "handback").await?.exits(4).says("stop the operator");
    let operator = async {
        while renew_lease(&sandbox, 50).await.is_ok() {
            sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        run = herd(&sandbox, "handback") => drop(run?.exits(4).says("stop the operator")),
        () = operator => bail!("cannot renew the Lease"),
    }
    // A Lease that is held but not renewed, as `clusterctl delete` leaves it.
    renew_lease(&sandbox, 3).await?;
    herd(&sandbox, "handback --dry-run").await?.exits(0);

    let dangling = json!({"spec": {"consumerRef": {"name": "gone"}}});
    sandbox.create_host("rack-3", 3).with(dangling).await?;
    herd(&sandbox, "handback").await?.exits(4).says("rack-3: spec.consumerRef names");
    sandbox.delete(Kind::Host, "rack-3").await?;
    let vswitch = json!({"spec": {"vSwitch": {"id": 4321, "cidrBlock": "10.0.1.0/24"}}});
    sandbox.patch(Kind::HetznerCluster, "prod", vswitch).await?;
    herd(&sandbox, "handback").await?.exits(4).says("prod: it has a vSwitch");
    sandbox.patch(Kind::HetznerCluster, "prod", json!({"spec": {"vSwitch": null}})).await?;
    herd(&sandbox, "handback --dry-run").await?.exits(0).says("would change 2 of 2 hosts");
    assert_eq!(sandbox.list(Kind::Host).await?, before);
    assert_eq!(finalizers("prod-os-key").await?, json!([held, other]));

    herd(&sandbox, "handback").await?.exits(0).says("[2/2]").says("1 cluster").says("alone");
    let host = sandbox.get(Kind::Host, "rack-1").await?;
    assert_eq!(host.text("/spec/status/provisioningState"), "provisioned");
    assert_eq!(host.text("/spec/status/userData/name"), "worker-bootstrap");
    assert_eq!(host.text("/metadata/ownerReferences/0/name"), "worker");
    let cluster = sandbox.get(Kind::HetznerCluster, "prod").await?;
    assert_eq!(cluster["status"].get("failureDomains"), None);
    for (name, left) in secrets.into_iter().zip([&[held, other][..], &[held, other], &[other]]) {
        assert_eq!(finalizers(name).await?, json!(left), "{name}");
    }
    herd(&sandbox, "handback").await?.exits(0).says("Changed 0 of 2 hosts and 0 clusters");
    Ok(())
}
