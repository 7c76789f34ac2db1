//! A fleet as CAPH leaves it: 1,000 hosts, half of them running in ten clusters.

use std::fs;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use ironherd_api::names::{Finalizer, annotation, label};
use ironherd_sim::hetzner::{Disk, ServerSpec};
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, ROBOT_USER, Sandbox};
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use serde_json::{Value, json};

use super::fleet::{AT_ONCE, status_of_running_machine};

pub(super) const HOSTS: u32 = 1_000;
pub(super) const RUNNING: u32 = HOSTS / 2;
pub(super) const CLUSTERS: u32 = HOSTS / 100;
const CPU_FLAGS: u32 = 130;
const TIME: &str = "2026-01-01T00:00:00Z";

/// Creates the fleet. One more API server, which is returned, serves all its workload clusters.
pub(super) async fn create(sandbox: &Sandbox) -> Result<ControlPlane> {
    let workload = ControlPlane::empty().await?;
    let kubeconfig = fs::read_to_string(workload.kubeconfig())?;
    for number in 0..CLUSTERS {
        create_cluster(sandbox, &cluster_of(number), &kubeconfig).await?;
    }
    let nodes = Api::all(workload.client().await?);
    let hosts = stream::iter(1..=HOSTS).map(|number| create_host(sandbox, &nodes, number));
    hosts.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    Ok(workload)
}

fn cluster_of(server: u32) -> String {
    format!("cluster-{}", server % CLUSTERS)
}

async fn create_cluster(sandbox: &Sandbox, name: &str, kubeconfig: &str) -> Result<()> {
    let labels = json!({label::CLUSTER_NAME: name});
    let secret = json!({"metadata": {"labels": labels}, "stringData": {"value": kubeconfig}});
    sandbox.apply(Kind::Secret, &format!("{name}-kubeconfig"), secret).await?;
    let token = json!({"spec": {"hetznerSecretRef": {"key": {"hcloudToken": "hcloud-token"}}}});
    sandbox.create_cluster(name).with(token).await?;
    let done = json!({"infrastructureProvisioned": true, "controlPlaneInitialized": true});
    let owner = sandbox.patch_status(Kind::Cluster, name, json!({"initialization": done})).await?;
    let metadata = json!({
        "labels": labels,
        "finalizers": [Finalizer::CLUSTER.name],
        "ownerReferences": [as_controller(&owner)],
    });
    sandbox.patch(Kind::HetznerCluster, name, json!({"metadata": metadata})).await.map(drop)
}

async fn create_host(sandbox: &Sandbox, nodes: &Api<Node>, server: u32) -> Result<()> {
    let (name, machine_name) = (format!("h-{server}"), format!("m-{server}"));
    let in_robot = if server <= RUNNING { format!("bm-{machine_name}") } else { name.clone() };
    let address =
        sandbox.hetzner().register(ROBOT_USER, ServerSpec::new(server).name(&in_robot))?;
    let mut host = json!({
        "metadata": {"finalizers": [Finalizer::HOST.name]},
        "spec": {
            "rootDeviceHints": {"wwn": Disk::nvme(server, 0).wwn},
            "maintenanceMode": false,
            "status": status_of_free_host(server, &address.to_string()),
        },
    });
    if server > RUNNING {
        return sandbox.create_host(&name, server).with(host).await.map(drop);
    }

    let (owner, machine) = create_machine(sandbox, nodes, server, &machine_name, &name).await?;
    let (namespace, data) = (sandbox.namespace(), format!("{machine_name}-bootstrap"));
    let key = |name| json!({"name": name, "fingerprint": (["0f"; 16].join(":"))});
    let claimed = json!({
        "metadata": {
            "labels": {label::CLUSTER_NAME: cluster_of(server)},
            "ownerReferences": [as_controller(&machine)],
        },
        "spec": {
            "consumerRef": {
                "apiVersion": machine["apiVersion"],
                "kind": machine["kind"],
                "namespace": namespace,
                "name": machine_name,
            },
            "status": {
                "provisioningState": "provisioned",
                "hetznerClusterRef": cluster_of(server),
                "userData": {"namespace": namespace, "name": data},
                "installImage": machine["spec"]["installImage"],
                "sshSpec": machine["spec"]["sshSpec"],
                "sshStatus": {"osKey": key("os"), "rescueKey": key("rescue")},
            },
        },
    });
    let types = ["Ready", "CredentialsAvailable", "RootDeviceHintsValidated", "ProvisionSucceeded"];
    let old_style = |it| json!({"type": it, "status": "True", "lastTransitionTime": TIME});
    let new_style = |it| json!({"type": it, "status": "True", "reason": it, "message": "", "lastTransitionTime": TIME});
    host["spec"]["status"]["conditions"] = json!(types.map(old_style));
    host["spec"]["status"]["v1beta2"] = json!({"conditions": types.map(new_style)});
    let host = sandbox.create_host(&name, server).with(host).with(claimed).await?;
    let owners = json!({"ownerReferences": [as_controller(&owner), host.as_owner()]});
    sandbox.patch(Kind::Secret, &data, json!({"metadata": owners})).await.map(drop)
}

/// Creates a Machine, its HetznerBareMetalMachine and its Node, and returns the first two.
async fn create_machine(
    sandbox: &Sandbox,
    nodes: &Api<Node>,
    server: u32,
    name: &str,
    host: &str,
) -> Result<(Object, Object)> {
    let (cluster, node) = (cluster_of(server), format!("bm-{name}"));
    let spec = json!({"providerID": format!("hcloud://bm-{server}")});
    let labels = json!({
        label::CLUSTER_NAME: cluster,
        label::MACHINE_DEPLOYMENT: format!("{cluster}-workers"),
        label::MACHINE_SET: format!("{cluster}-workers-7xk2p"),
    });
    let common = json!({"metadata": {"labels": labels}, "spec": spec});
    sandbox.create_machine(name, &cluster).with(common.clone()).with_owner(common).await?;
    let owner = sandbox.patch_status(Kind::Machine, name, status_of_running_machine(&node)).await?;
    let metadata = json!({"metadata": {
        "annotations": {annotation::HOST: format!("{}/{host}", sandbox.namespace())},
        "finalizers": [Finalizer::MACHINE.name],
        "ownerReferences": [as_controller(&owner)],
    }});
    sandbox.patch(Kind::BareMetalMachine, name, metadata).await?;
    let addresses = json!({"addresses": [{"type": "Hostname", "address": name}]});
    let machine = sandbox.patch_status(Kind::BareMetalMachine, name, addresses).await?;

    let status = json!({"nodeInfo": {"bootID": format!("boot-{server}")}});
    let node = json!({"metadata": {"name": node}, "spec": spec, "status": status});
    nodes.create(&Default::default(), &serde_json::from_value(node)?).await?;
    Ok((owner, machine))
}

/// The `spec.status` of a host that CAPH has used before.
fn status_of_free_host(server: u32, address: &str) -> Value {
    let nic = |ip| json!({"name": "eth0", "model": "Intel Corporation I210 Gigabit Network Connection (rev 03)", "mac": "02:00:00:00:00:01", "ip": ip, "speedMbps": 1000});
    let disk = |Disk { serial, wwn, size, .. }| json!({"model": "SAMSUNG MZVL2512HCJQ-00B00", "serialNumber": serial, "wwn": wwn, "sizeBytes": size, "sizeGB": size / 1_000_000_000});
    json!({
        "hetznerClusterRef": "",
        "errorCount": 0,
        "errorMessage": "",
        "ipv4": address,
        "ipv6": format!("2001:db8:0:{server:x}::1"),
        "lastUpdated": TIME,
        "rebootTypes": ["sw", "hw", "man"],
        "sshStatus": {},
        "hardwareDetails": {
            "ramGB": 64,
            "cpu": {
                "arch": "x86_64",
                "model": "AMD Ryzen 7 3700X 8-Core Processor",
                "clockGigahertz": "3.6",
                "cores": 8,
                "threads": 16,
                "flags": Vec::from_iter((0..CPU_FLAGS).map(|it| format!("flag_{it:03}"))),
            },
            "nics": [nic(format!("{address}/26")), nic(format!("2001:db8:0:{server:x}::2/64"))],
            "storage": [disk(Disk::nvme(server, 0)), disk(Disk::nvme(server, 1))],
        },
    })
}

fn as_controller(owner: &Object) -> Value {
    let mut reference = owner.as_owner();
    reference["controller"] = true.into();
    reference
}
