//! Registers a Node for each server that has run its Machine's bootstrap data.

use anyhow::Result;
use serde_json::json;

use super::{Node, Workload};
use crate::{
    hetzner::cloud::Project,
    sandbox::{
        Kind, Namespace, Object, Snapshot, mirror::Mirror, task::Errors, wait::POLL_INTERVAL,
    },
};

const ROBOT_PROVIDER_ID: &str = "capi.syself.com/use-hrobot-provider-id-for-baremetal";
const CERTIFICATES_EXPIRY: &str = "machine.cluster.x-k8s.io/certificates-expiry";

/// Watches the cluster's Machines in this management cluster, and registers their Nodes. Never
/// returns.
pub(in crate::sandbox) async fn follow(
    management: Namespace,
    mut mirror: Mirror,
    workload: Workload,
    cloud: Project,
    errors: Errors,
) {
    let mut is_hosted = false;
    loop {
        let seen = &mirror.next(POLL_INTERVAL).await;
        let cluster = seen.get(Kind::Cluster, workload.cluster());
        for machine in seen.of_cluster(Kind::Machine, workload.cluster()) {
            if let Some(node) = candidate(seen, cluster, machine, &workload, &cloud) {
                register(&workload, machine, node);
            }
        }
        let mut outcome = set_certificate_expiry(&management, seen).await;
        if !is_hosted && is_without_kubeadm(cluster) {
            outcome = host_control_plane(&management, cluster).await;
            is_hosted = outcome.is_ok();
        }
        errors.set(outcome.err());
    }
}

/// Whether the sandbox has to act as the cluster's control plane provider.
pub(super) fn is_without_kubeadm(cluster: &Object) -> bool {
    let kind = Kind::of(&cluster["spec"]["controlPlaneRef"]);
    cluster.exists()
        && cluster["spec"]["topology"].is_null()
        && kind != Some(Kind::KubeadmControlPlane)
}

/// Gives the Cluster an initialized HostedControlPlane. Cluster API ignores Nodes until then.
async fn host_control_plane(management: &Namespace, cluster: &Object) -> Result<()> {
    let (kind, name) = (Kind::HostedControlPlane, cluster.name());
    management.apply(kind, name, json!({"spec": {}})).await?;
    let status = json!({
        "initialization": {"controlPlaneInitialized": true},
        "externalManagedControlPlane": true,
    });
    management.patch_status(kind, name, status).await?;
    let reference = json!({"spec": {"controlPlaneRef": kind.reference(name)}});
    management.patch(Kind::Cluster, name, reference).await.map(drop)
}

/// Sets a certificate expiry date on each control plane KubeadmConfig. Without this annotation,
/// KubeadmControlPlane reads the date through a port-forward, which needs a real kubelet.
async fn set_certificate_expiry(management: &Namespace, seen: &Snapshot) -> Result<()> {
    let is_undated = |config: &&Object| {
        config.is_control_plane() && config.annotation(CERTIFICATES_EXPIRY).is_none()
    };
    for config in seen.all(Kind::KubeadmConfig).iter().filter(is_undated) {
        let date = Some("2100-01-01T00:00:00Z");
        management.annotate(Kind::KubeadmConfig, config.name(), CERTIFICATES_EXPIRY, date).await?;
    }
    Ok(())
}

/// The Node that the Machine's server would register. As a kubelet does, it takes its name and
/// provider ID from the server, and does not wait for the operator to report them.
fn candidate(
    seen: &Snapshot,
    cluster: &Object,
    machine: &Object,
    workload: &Workload,
    cloud: &Project,
) -> Option<Node> {
    let infra = &machine["spec"]["infrastructureRef"];
    let infra_name = infra["name"].as_str()?;
    let (number, prefix) = if Kind::of(infra) == Some(Kind::CloudMachine) {
        (cloud.server(infra_name)?.id, "hcloud://")
    } else {
        let host = seen.all(Kind::Host).iter().find(|host| host.consumer() == Some(infra_name))?;
        let settings = seen.get(Kind::HetznerCluster, cluster.text("/spec/infrastructureRef/name"));
        let is_robots = settings.annotation(ROBOT_PROVIDER_ID) == Some("true");
        (host["spec"]["serverID"].as_u64()?, if is_robots { "hrobot://" } else { "hcloud://bm-" })
    };
    let server = workload.hetzner.server(number.try_into().ok()?);
    let seed = server.installs.last().map_or("", |install| &install.meta_data);
    let host_name = seed.lines().find_map(|line| line.strip_prefix("local-hostname: "));
    server.bootstrapped.then_some(Node {
        name: host_name.map_or(&*server.name, |name| name.trim_matches('"')).into(),
        provider_id: format!("{prefix}{number}"),
        is_control_plane: machine.is_control_plane(),
        version: machine.text("/spec/version").into(),
        server: number.try_into().ok()?,
        installs: server.installs.len(),
        ..Node::default()
    })
}

/// Registers `node`, once for each install. It replaces an earlier Node of the same server.
fn register(workload: &Workload, machine: &Object, node: Node) {
    let mut state = workload.state();
    let is_known = |known: &Node| (known.server, known.installs) == (node.server, node.installs);
    if !state.refuses_nodes && !state.nodes.values().any(is_known) {
        state.nodes.retain(|_, known| known.server != node.server);
        state.nodes.insert(machine.name().into(), node);
    }
}
