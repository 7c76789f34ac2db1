//! Takes over hosts from CAPH (cluster-api-provider-hetzner), moves them to a second API server,
//! and hands them back.
//!
//! Neither CAPH nor `clusterctl` runs here. The objects have the form in which CAPH stores them,
//! and the move follows the rules that `clusterctl move` documents.

use std::sync::Arc;

use anyhow::Result;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::names::{Finalizer, annotation, label};
use ironherd_core::{Observed, takeover};
use ironherd_sim::hetzner::{Disk, ServerSpec};
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, ROBOT_USER, Sandbox, Servers, eventually};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use crate::scene::{self, CLUSTER, HOST, MACHINE, builder};

const RUNNING: [u32; 3] = [1, 2, 3];
const FREE: u32 = 4;
const RETIRED: u32 = 5;
const FLEET: [u32; 5] = [1, 2, 3, FREE, RETIRED];

#[tokio::test]
async fn a_fleet_is_taken_over_moved_and_handed_back_with_no_server_touched() -> Result<()> {
    let source = builder().control_plane(ControlPlane::start().await?).operator_stopped();
    let source = source.flag("--inspect=annotated").start().await?;
    swap_crds(&source, false).await?;
    store_as_caph_does(&source).await?;
    swap_crds(&source, true).await?;
    let servers = || FLEET.map(|number| source.hetzner().server(number));
    let untouched = servers();

    source.operator().restart()?;
    await_fleet(&source).await?;
    // The operator keeps only a part of CAPH's status in memory, and must not write that back.
    let host = source.get(Kind::Host, &host_name(1)).await?;
    assert_eq!(host.text("/spec/status/hardwareDetails/cpu/flags/0"), "fpu");
    let machine = source.get(Kind::BareMetalMachine, "worker-1").await?;
    assert_eq!(machine.text("/status/addresses/0/address"), "203.0.113.1/26");
    assert!(machine.items("/status/conditions").iter().all(|it| it["type"] != "HostReady"));

    let target = builder().successor_of(&source).start().await?;
    source.move_to(&target).await?;
    await_fleet(&target).await?;
    assert!(target.get(Kind::RemediationTemplate, "workers").await?.exists());

    target.operator().kill();
    hand_back(&target).await?;
    for number in FLEET {
        let host = target.get(Kind::Host, &host_name(number)).await?;
        let (block, is_running) = (&host["spec"]["status"], RUNNING.contains(&number));
        assert_eq!(block["provisioningState"] == "provisioned", is_running);
        assert_eq!(block["installImage"].is_object(), is_running);
        assert_eq!(block["errorType"] == "permanent error", number == RETIRED);
    }
    assert_eq!(servers(), untouched);
    assert!(source.hetzner().calls().iter().all(|call| call.method == "GET"));
    Ok(())
}

fn host_name(number: u32) -> String {
    format!("rack-{number}")
}

/// Switches the CRDs to ironherd's schemas or, as a stand-in for CAPH's, to schemas that accept any
/// field.
async fn swap_crds(sandbox: &Sandbox, to_ours: bool) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(sandbox.client().clone());
    for crd in ironherd_api::crds() {
        let mut versions = json!(crd.spec.versions);
        if !to_ours {
            versions[0]["schema"]["openAPIV3Schema"] =
                json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        }
        let patch = Patch::Merge(json!({"spec": {"versions": versions}}));
        api.patch(&crd.name_any(), &PatchParams::default(), &patch).await?;
    }
    // The API server takes a moment to start using the new schemas.
    let probe = json!({"spec": {"unknown": 1, "template": {"spec": {}}}});
    eventually("the schemas are in use", async || {
        let is_stored =
            sandbox.apply(Kind::RemediationTemplate, "probe", probe.clone()).await.is_ok();
        Ok((is_stored != to_ours).then_some(()))
    })
    .await?;
    if to_ours { sandbox.delete(Kind::RemediationTemplate, "probe").await } else { Ok(()) }
}

async fn store_as_caph_does(sandbox: &Sandbox) -> Result<()> {
    let conditions = |other: &str| {
        let time = "2025-01-01T00:00:00Z";
        json!([
            {"type": "Ready", "status": "True", "lastTransitionTime": time},
            {"type": other, "status": "False", "severity": "Warning", "lastTransitionTime": time},
        ])
    };
    let cluster = sandbox.create_cluster(CLUSTER).await?;
    let status = json!({
        "ready": true,
        "failureDomains": {"fsn1": {"controlPlane": true}},
        "conditions": conditions("HetznerAPIReachable"),
        "v1beta2": {"conditions": []},
    });
    sandbox.patch_status(Kind::HetznerCluster, CLUSTER, status).await?;
    let held =
        json!({"finalizers": [Finalizer::SECRET.name], "ownerReferences": [cluster.as_owner()]});
    sandbox.patch(Kind::Secret, "prod-robot", json!({"metadata": held})).await?;
    let template = json!({"spec": {"template": {"spec": {"strategy": {"timeout": "5m0s"}}}}});
    sandbox.apply(Kind::RemediationTemplate, "workers", template).await?;

    for number in FLEET {
        let (is_running, name) = (RUNNING.contains(&number), format!("worker-{number}"));
        let in_robot = if is_running { format!("bm-{name}") } else { name.clone() };
        let address =
            sandbox.hetzner().add_server(ROBOT_USER, ServerSpec::new(number).name(&in_robot))?;
        let (disk, nic) = (Disk::nvme(number, 0), format!("203.0.113.{number}/26"));
        let mut host = json!({
            "metadata": {"finalizers": [Finalizer::HOST.deprecated]},
            "spec": {"rootDeviceHints": {"wwn": disk.wwn}, "maintenanceMode": false, "status": {
                "hetznerClusterRef": "",
                "errorCount": 0,
                "errorMessage": "",
                "ipv4": address,
                "ipv6": "",
                "sshStatus": {},
                "conditions": conditions("HetznerAPIReachable"),
                "hardwareDetails": {
                    "ramGB": 64,
                    "cpu": {"arch": "x86_64", "flags": ["fpu"], "threads": 16},
                    "nics": [{"name": "eth0", "ip": nic}],
                    "storage": [{"wwn": disk.wwn, "sizeBytes": disk.size}],
                },
            }},
        });
        if number == RETIRED {
            host["metadata"]["annotations"][annotation::PERMANENT_ERROR] =
                "2025-01-01T00:00:00Z".into();
            host["spec"]["status"]["errorType"] = "permanent error".into();
        } else if is_running {
            let choice = format!("{}/{}", sandbox.namespace(), host_name(number));
            let machine = json!({
                "metadata": {"annotations": {annotation::HOST: choice}},
                "spec": {"providerID": format!("hcloud://bm-{number}")},
            });
            let machine = sandbox.create_machine(&name, CLUSTER).with(machine).await?;
            let status = json!({
                "ready": true,
                "phase": "Running",
                "addresses": [{"type": "InternalIP", "address": nic}],
                "conditions": conditions("HostReady"),
            });
            sandbox.patch_status(Kind::BareMetalMachine, &name, status).await?;
            host["metadata"]["ownerReferences"] = json!([machine.as_owner()]);
            host["metadata"]["labels"][label::CLUSTER_NAME] = CLUSTER.into();
            host["spec"]["consumerRef"] = json!({"kind": machine["kind"], "name": name});
            host["spec"]["status"]["provisioningState"] = "provisioned".into();
        }
        sandbox.create_host(&host_name(number), number).with(host).await?;
    }
    Ok(())
}

async fn await_fleet(sandbox: &Sandbox) -> Result<()> {
    let seen = sandbox.wait_until("the fleet is known", |seen| {
        let secrets =
            ["prod-robot", "prod-rescue-key", "prod-os-key"].map(|it| seen.get(Kind::Secret, it));
        let is_ready = |it: &Object| it.is_provisioned() && it.condition("Ready").status == "True";
        seen.hosts_in("provisioned").len() == RUNNING.len()
            && seen.host(&host_name(FREE)).state() == "available"
            && seen.host(&host_name(RETIRED)).state() == "retired"
            && seen.all(Kind::BareMetalMachine).iter().all(is_ready)
            && seen.all(Kind::Machine).iter().all(Object::is_provisioned)
            && is_ready(seen.get(Kind::HetznerCluster, CLUSTER))
            && secrets.iter().all(|it| it.label(label::MOVE).is_some())
    });
    let seen = seen.await?;
    for number in RUNNING {
        let machine = seen.get(Kind::BareMetalMachine, &format!("worker-{number}"));
        assert_eq!(machine.text("/spec/providerID"), format!("hcloud://bm-{number}"));
    }
    assert!(seen.all(Kind::Host).iter().all(|it| it["status"]["hardwareDetails"]["ramGB"] == 64));
    let finalizers = seen.get(Kind::Secret, "prod-robot").items("/metadata/finalizers");
    assert_eq!(finalizers, [Finalizer::SECRET.name]);
    Ok(())
}

/// Makes the same changes as `kubectl herd handback`. The plugin's own tests run the real command.
async fn hand_back(sandbox: &Sandbox) -> Result<()> {
    async fn all<K: DeserializeOwned>(sandbox: &Sandbox, kind: Kind) -> Result<Vec<Arc<K>>> {
        let objects = sandbox.list(kind).await?.into_iter();
        objects.map(|it| Ok(Arc::new(from_value(Value::clone(&it))?))).collect()
    }
    let mut seen = Observed::default();
    seen.clusters = all(sandbox, Kind::Cluster).await?;
    seen.hetzner_clusters = all(sandbox, Kind::HetznerCluster).await?;
    seen.owners = all(sandbox, Kind::Machine).await?;
    seen.machines = all(sandbox, Kind::BareMetalMachine).await?;
    seen.hosts = all(sandbox, Kind::Host).await?;
    let api =
        Api::<HetznerBareMetalHost>::namespaced(sandbox.client().clone(), sandbox.namespace());
    for host in &seen.hosts {
        api.replace(&host.name_any(), &Default::default(), &takeover::handback(host, &seen)?)
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_key_of_a_pool_that_is_scaled_to_zero_is_labelled_for_a_move() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.create_pool("idle", CLUSTER, Servers::Dedicated, 0).await?;
    let is_labelled = |it: &Object| it.label(label::MOVE).is_some();
    sandbox.wait_for(Kind::Secret, "prod-os-key", "is labelled", is_labelled).await.map(drop)
}

#[tokio::test]
async fn a_bootstrap_secret_that_the_host_also_owns_is_deleted_with_its_machine() -> Result<()> {
    let sandbox = scene::with_machine(builder()).await?;
    let secret = &format!("{MACHINE}-bootstrap");
    let mut controller = sandbox.get(Kind::Machine, MACHINE).await?.as_owner();
    controller["controller"] = true.into();
    let owners = [controller, sandbox.get(Kind::Host, HOST).await?.as_owner()];
    sandbox.operator().kill();
    sandbox.patch(Kind::Secret, secret, json!({"metadata": {"ownerReferences": owners}})).await?;
    scene::restart(&sandbox, 1, 1).await?;

    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_until_gone(Kind::Secret, secret).await
}
