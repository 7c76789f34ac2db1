//! Clusters and machines in Hetzner Cloud.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::cloud::{Outage, Target};
use ironherd_sim::sandbox::{
    Builder, CLOUD_TOKEN, HealthCheck, Kind, Object, Sandbox, Servers, Snapshot,
};
use serde_json::{Value, json};

use crate::scene::{self, CLUSTER, provisioned, warnings};

const NONE: [&str; 0] = [];

fn builder() -> Builder {
    scene::builder().flag("--sync-period=2s")
}

/// Starts a sandbox with [`CLUSTER`] as a kubeadm cluster that has a load balancer, a network, a
/// placement group and a bastion.
pub(crate) async fn with_cluster(builder: Builder) -> Result<Sandbox> {
    let sandbox = builder.start().await?;
    let spec = json!({"spec": {
        "controlPlaneEndpoint": {"host": "", "port": 443},
        "controlPlaneRegions": ["fsn1", "nbg1"],
        "controlPlaneLoadBalancer": {
            "enabled": true,
            "region": "fsn1",
            "enableProxyProtocol": true,
            "healthCheck": {"protocol": "https", "path": "/readyz"},
            "extraServices": [{"protocol": "http", "listenPort": 80, "destinationPort": 30080}],
        },
        "hcloudNetwork": {"enabled": true},
        "hcloudPlacementGroups": [{"name": "control-plane"}],
        "sshKeys": {"hcloud": [{"name": "admin"}]},
        "bastion": {"allowedCIDRs": ["203.0.113.0/24"]},
    }});
    sandbox.create_cluster(CLUSTER).under_kubeadm().with(spec).await?;
    let key = sandbox.get(Kind::Secret, "prod-rescue-key").await?.secret_text("ssh-publickey");
    sandbox.cloud().add_key("admin", &key)?;
    Ok(sandbox)
}

fn server_id(sandbox: &Sandbox, name: &str) -> Result<u64> {
    Ok(sandbox.cloud().server(name).with_context(|| format!("no server {name}"))?.id)
}

/// Waits until the load balancer's targets are exactly the three control plane Machines, none of
/// them named `gone`. Returns those Machines.
async fn await_control_plane(sandbox: &Sandbox, gone: &str) -> Result<Vec<Object>> {
    let members = |seen: &Snapshot| -> Vec<Object> {
        seen.all(Kind::Machine).iter().filter(|it| it.is_control_plane()).cloned().collect()
    };
    let is_served = |seen: &Snapshot| {
        let balancers = sandbox.cloud().balancers();
        let (targets, members) =
            (Vec::from_iter(balancers.iter().flat_map(|it| &it.targets)), members(seen));
        let is_target = |member: &Object| {
            let target =
                member.server_id().map(|id| Target::Server { id: id.into(), is_private: true });
            member.name() != gone && target.is_some_and(|target| targets.contains(&&target))
        };
        (targets.len(), members.len()) == (3, 3) && members.iter().all(is_target)
    };
    Ok(members(&sandbox.wait_until("the targets are the control plane", is_served).await?))
}

fn owned_by(owner: &Object) -> Value {
    json!({"ownerReferences": [owner.as_owner()]})
}

#[tokio::test]
async fn a_mixed_cluster_comes_up_replaces_a_control_plane_and_leaves_nothing() -> Result<()> {
    let sandbox = with_cluster(builder()).await?;
    scene::add_hosts(&sandbox, 1..=3).await?;
    sandbox.start_workload(CLUSTER);
    let placed = json!({"spec": {"template": {"spec": {"placementGroupName": "control-plane"}}}});
    sandbox.create_control_plane(CLUSTER, Servers::Cloud, 3).with(placed).await?;
    for number in 1..=3 {
        sandbox.paste_suggested_hints(&format!("rack-{number}")).await?;
        sandbox.create_machine(&format!("worker-{number}"), CLUSTER).await?;
    }
    for number in 1..=3 {
        provisioned(&sandbox, &format!("worker-{number}")).await?;
    }
    let first = await_control_plane(&sandbox, "").await?.remove(0);
    sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, "BastionReady", true).await?;

    let (cloud, cluster) = (sandbox.cloud(), sandbox.get(Kind::Cluster, CLUSTER).await?);
    let balancer = cloud.balancers().remove(0);
    assert_eq!(
        cluster["spec"]["controlPlaneEndpoint"],
        json!({"host": balancer.ipv4, "port": 443})
    );
    assert_eq!(cluster.items("/status/failureDomains").len(), 2);
    let first_server = cloud.server(first.name()).context("no server")?;
    let data = sandbox.get(Kind::Secret, first.text("/spec/bootstrap/dataSecretName")).await?;
    assert_eq!(first_server.user_data, Some(data.secret_text("value")));
    assert!(first_server.placement_group.is_some());
    assert_eq!(first.text("/spec/providerID"), format!("hcloud://{}", first_server.id));

    // The cloud resources now match the spec, so further reconciles only read.
    let earlier = cloud.requests().len();
    let firewall_reads =
        || cloud.requests()[earlier..].iter().filter(|it| it.path == "/firewalls").count();
    sandbox.wait_until("it has looked twice", |_| firewall_reads() >= 2).await?;
    assert!(cloud.requests()[earlier..].iter().all(|request| request.method == "GET"));

    sandbox.delete(Kind::Machine, first.name()).await?;
    await_control_plane(&sandbox, first.name()).await?;
    let mut served = cloud.target_history(balancer.id).into_iter().skip_while(Vec::is_empty);
    assert!(served.all(|targets| !targets.is_empty()));

    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.wait_until_gone(Kind::Cluster, CLUSTER).await?;
    assert_eq!(cloud.contents().names(), NONE);
    assert_eq!(warnings(&sandbox, Kind::CloudMachine, first.name()).await?, NONE);
    let log = sandbox.operator().log();
    assert!(!log.contains(CLOUD_TOKEN) && !log.contains("join-token"));
    Ok(())
}

#[tokio::test]
async fn a_kill_just_after_a_create_adopts_the_server() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    let held = sandbox.cloud().hold_next_reply("POST", "/servers");
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    sandbox.wait_until("the server exists", |_| sandbox.cloud().server("worker").is_some()).await?;
    sandbox.operator().restart()?;
    drop(held);

    let provider_id = format!("hcloud://{}", server_id(&sandbox, "worker")?);
    assert_eq!(provisioned(&sandbox, "worker").await?.text("/spec/providerID"), provider_id);
    assert_eq!(sandbox.cloud().requests().iter().filter(|it| it.method == "POST").count(), 1);
    Ok(())
}

#[tokio::test]
async fn correcting_the_token_reconciles_machines_and_templates() -> Result<()> {
    // With this sync period, only a change of the Secret can trigger a reconcile before the test
    // times out.
    let sandbox = builder().flag("--sync-period=1h").start().await?;
    let token = |text: &str| json!({"stringData": {"hcloud-token": text}});
    sandbox.create_cluster(CLUSTER).with_secret(token("revoked")).await?;
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    let template = json!({
        "metadata": owned_by(&sandbox.get(Kind::Cluster, CLUSTER).await?),
        "spec": {"template": {"spec": {"type": "cax11", "imageName": "ubuntu-24.04"}}},
    });
    sandbox.apply(Kind::CloudTemplate, "pool", template).await?;
    for (kind, name) in [(Kind::CloudMachine, "worker"), (Kind::CloudTemplate, "pool")] {
        sandbox.wait_for_reason(kind, name, "HCloudTokenAvailable", "CredentialsRejected").await?;
    }

    sandbox.patch(Kind::Secret, "prod-robot", token(&format!("{CLOUD_TOKEN}\n"))).await?;
    provisioned(&sandbox, "worker").await?;
    let pool = sandbox.wait_for_condition(Kind::CloudTemplate, "pool", "Ready", true).await?;
    assert_eq!(pool["status"]["capacity"], json!({"cpu": "2", "memory": "4G"}));
    assert_eq!(pool.text("/status/nodeInfo/architecture"), "arm64");
    Ok(())
}

#[tokio::test]
async fn a_stopped_server_warns_once_and_a_remediation_powers_it_on() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--settling-time=1s")).await?;
    sandbox.start_workload(CLUSTER);
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    sandbox.wait_for_condition(Kind::Machine, "worker", "NodeReady", true).await?;
    let (cloud, id) = (sandbox.cloud(), server_id(&sandbox, "worker")?);
    let shows =
        |reason| sandbox.wait_for_reason(Kind::CloudMachine, "worker", "ServerAvailable", reason);
    cloud.force_status(id, Some("stopping"));
    shows("InstanceStopping").await?;
    cloud.call("POST", &format!("/servers/{id}/actions/shutdown"), json!({}))?;
    cloud.force_status(id, None);
    shows("InstanceStopped").await?;

    let check = HealthCheck::new(json!({"retryLimit": 1, "timeout": "10m"}));
    sandbox.create_health_check(CLUSTER, check.in_cloud()).await?;
    shows("ServerAvailable").await?;
    sandbox.wait_for_condition(Kind::Machine, "worker", "HealthCheckSucceeded", true).await?;
    assert_eq!(warnings(&sandbox, Kind::CloudMachine, "worker").await?, ["InstanceStopped"]);
    Ok(())
}

#[tokio::test]
async fn an_image_url_is_installed_from_the_rescue_system() -> Result<()> {
    let commands = tempfile::tempdir()?;
    fs::write(commands.path().join("flash"), "#!/bin/sh\necho IMAGE_URL_DONE\n")?;
    let flag = format!("--image-url-command-dir={}", commands.path().display());
    let sandbox = with_cluster(builder().flag(flag)).await?;
    let spec = json!({
        "imageName": null, "imageURL": "oci://example.com/os:1", "imageURLCommand": "flash",
    });
    sandbox.create_cloud_machine("worker", CLUSTER).with(json!({"spec": spec})).await?;
    provisioned(&sandbox, "worker").await?;

    let server = sandbox.cloud().server("worker").context("no server")?;
    assert!(server.user_data.is_none() && !server.labels.contains_key("ironherd-awaits-install"));
    let installs = sandbox.hetzner().server(server.id.try_into()?).installs;
    assert_eq!(installs.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_cluster_is_made_repaired_and_deleted_under_a_low_rate_limit() -> Result<()> {
    let sandbox = with_cluster(builder()).await?;
    let cloud = sandbox.cloud();
    cloud.pin_rate_limit(200, Duration::from_secs(90));
    sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, "BastionReady", true).await?;
    cloud.fail_action("attach_to_network", "ip_not_available");
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    provisioned(&sandbox, "worker").await?;
    assert_eq!(cloud.server("worker").context("no server")?.private_ips.len(), 1);
    assert_eq!(warnings(&sandbox, Kind::CloudMachine, "worker").await?, ["CloudActionFailed"]);

    cloud.fail_action("delete_load_balancer", "action_failed");
    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.wait_until_gone(Kind::Cluster, CLUSTER).await?;
    assert_eq!(cloud.contents().names(), NONE);
    Ok(())
}

#[tokio::test]
async fn provisioning_resumes_after_an_outage_and_creates_only_one_server() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.cloud().begin_outage("*", Outage::Html(502));
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    sandbox.wait_for_reason(Kind::CloudMachine, "worker", "Ready", "CloudError").await?;
    sandbox.cloud().begin_outage("POST", Outage::Truncated);
    provisioned(&sandbox, "worker").await?;

    assert_eq!(sandbox.cloud().contents().names(), ["server worker"]);
    assert_eq!(warnings(&sandbox, Kind::CloudMachine, "worker").await?, NONE);
    Ok(())
}

#[tokio::test]
async fn an_externally_managed_cluster_is_provisioned_once_status_ready_is_set() -> Result<()> {
    let sandbox = builder().start().await?;
    let managed =
        json!({"metadata": {"annotations": {"cluster.x-k8s.io/managed-by": "k0smotron"}}});
    sandbox.create_cluster(CLUSTER).with(managed).await?;
    sandbox.patch_status(Kind::HetznerCluster, CLUSTER, json!({"ready": true})).await?;
    sandbox.create_cloud_machine("worker", CLUSTER).await?;
    provisioned(&sandbox, "worker").await.map(drop)
}
