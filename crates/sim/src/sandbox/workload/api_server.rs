//! A real API server for a workload cluster's Nodes, which Cluster API's real controllers need.

use std::{collections::BTreeMap, fs, net::Ipv4Addr};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{self, ConfigMap, Pod};
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime, task::spawn_blocking, time::sleep};

use super::{Node, Workload, joining::is_without_kubeadm};
use crate::sandbox::{
    ControlPlane, Kind, Namespace, Object,
    authority::{Authority, Identity},
    manifests::add_cluster_secret,
    relay,
    task::Errors,
    wait::POLL_INTERVAL,
};

const STATIC_PODS: [&str; 4] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"];

/// Starts the API server once the Cluster exists, and writes the simulated Nodes to it.
///
/// With a KubeadmControlPlane, the API server is reachable at the Cluster's endpoint, with a
/// certificate from the Cluster's CA. Otherwise this function creates the CA and kubeconfig
/// Secrets.
pub(in crate::sandbox) async fn serve(
    management: Namespace,
    workload: Workload,
    errors: Errors,
) -> Result<()> {
    let name = workload.cluster();
    let cluster = wait_for_object(&management, Kind::Cluster, name, Object::exists).await;
    let (api, listener) = if is_without_kubeadm(&cluster) {
        start_hosted(&management, name).await?
    } else {
        start_for_kubeadm(&management, name).await?
    };
    let mut kubelets = Kubelets { client: api.client().await?, reported: BTreeMap::new() };
    let reports = async {
        loop {
            errors.set(kubelets.report(&workload).await.err());
            sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        ended = relay(listener, api.address(), workload.is_disconnected.subscribe()) => ended,
        ended = reports => ended,
    }
}

async fn start_hosted(management: &Namespace, name: &str) -> Result<(ControlPlane, TcpListener)> {
    let authority = Authority::generate()?;
    let secret_data = authority.0.as_secret_data();
    let api = start(authority, Vec::new()).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let (inside, outside) = (api.address().to_string(), listener.local_addr()?.to_string());
    let kubeconfig = fs::read_to_string(api.kubeconfig())?.replace(&inside, &outside);
    add_cluster_secret(management, name, "ca", secret_data).await?;
    add_cluster_secret(management, name, "kubeconfig", json!({"value": kubeconfig})).await?;
    Ok((api, listener))
}

async fn start_for_kubeadm(
    management: &Namespace,
    name: &str,
) -> Result<(ControlPlane, TcpListener)> {
    let has_endpoint = |it: &Object| !it.text("/spec/controlPlaneEndpoint/host").is_empty();
    let cluster = wait_for_object(management, Kind::Cluster, name, has_endpoint).await;
    let endpoint = &cluster["spec"]["controlPlaneEndpoint"];
    let host = cluster.text("/spec/controlPlaneEndpoint/host");
    ensure!(
        host.parse().is_ok_and(|it: Ipv4Addr| it.is_loopback()),
        "{endpoint} is not on loopback"
    );
    let listener = TcpListener::bind(format!("{host}:{}", endpoint["port"])).await;
    let listener = listener.with_context(|| format!("cannot listen at {endpoint}"))?;

    let secret =
        wait_for_object(management, Kind::Secret, &format!("{name}-ca"), Object::exists).await;
    let (certificate, key) = (secret.secret_text("tls.crt"), secret.secret_text("tls.key"));
    let authority = Authority(Identity { certificate, key });
    Ok((start(authority, vec![host.into()]).await?, listener))
}

/// Starts the API server from a separate thread, because the compiler cannot prove that the future
/// is `Send`.
async fn start(authority: Authority, names: Vec<String>) -> Result<ControlPlane> {
    let start = move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(ControlPlane::signed_by(&authority, &names))
    };
    spawn_blocking(start).await?
}

/// Polls until the object satisfies `predicate`. There is no timeout: the test's own wait has one.
async fn wait_for_object(
    management: &Namespace,
    kind: Kind,
    name: &str,
    predicate: fn(&Object) -> bool,
) -> Object {
    loop {
        match management.get(kind, name).await {
            Ok(found) if predicate(&found) => return found,
            _ => sleep(POLL_INTERVAL).await,
        }
    }
}

struct Kubelets {
    client: Client,
    /// The Node manifest that was last sent for each Machine, or `null` once its Node is gone.
    reported: BTreeMap<String, Value>,
}

impl Kubelets {
    async fn report(&mut self, workload: &Workload) -> Result<()> {
        let nodes = Api::<v1::Node>::all(self.client.clone());
        for (machine, node) in workload.nodes() {
            let manifest = if node.is_deleted { Value::Null } else { node.manifest() };
            let outcome = match self.reported.get(&machine) {
                Some(known) if *known == manifest => continue,
                _ if node.is_deleted => {
                    nodes.delete(&node.name, &DeleteParams::default()).await.map(drop)
                }
                None => Ok(self.register(&nodes, &node).await?),
                Some(_) => {
                    let patch = Patch::Merge(json!({"status": manifest["status"]}));
                    nodes.patch_status(&node.name, &PatchParams::default(), &patch).await.map(drop)
                }
            };
            match outcome {
                Err(kube::Error::Api(status)) if status.is_not_found() => {
                    workload.delete_node(&machine)?;
                    self.reported.insert(machine, Value::Null);
                }
                outcome => {
                    outcome?;
                    self.reported.insert(machine, manifest);
                }
            }
        }
        Ok(())
    }

    async fn register(&self, nodes: &Api<v1::Node>, node: &Node) -> Result<()> {
        if node.is_control_plane {
            self.add_control_plane(node).await?;
        }
        if nodes.get_opt(&node.name).await?.is_some() {
            nodes.delete(&node.name, &DeleteParams::default()).await?;
        }
        nodes.create(&PostParams::default(), &serde_json::from_value(node.manifest())?).await?;
        Ok(())
    }

    /// Creates the static Pods and the `kubeadm-config` ConfigMap that KubeadmControlPlane checks.
    async fn add_control_plane(&self, node: &Node) -> Result<()> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), "kube-system");
        let params = PatchParams::apply("kubelet").force();
        for component in STATIC_PODS {
            let name = format!("{component}-{}", node.name);
            let pod = json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    "name": name,
                    "labels": {"tier": "control-plane", "component": component},
                    "annotations": {"kubernetes.io/config.mirror": "static"},
                },
                "spec": {"nodeName": node.name, "containers": [{"name": component, "image": component}]},
            });
            pods.patch(&name, &params, &Patch::Apply(pod)).await?;
            let conditions = ["PodScheduled", "Initialized", "Ready"];
            let conditions = conditions.map(|type_| json!({"type": type_, "status": "True"}));
            let status = json!({"status": {"phase": "Running", "conditions": conditions}});
            pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
        }

        let maps = Api::<ConfigMap>::namespaced(self.client.clone(), "kube-system");
        if maps.get_opt("kubeadm-config").await?.is_none() {
            let configuration = json!({
                "apiVersion": "kubeadm.k8s.io/v1beta4",
                "kind": "ClusterConfiguration",
                "kubernetesVersion": node.version,
            });
            let data = json!({"ClusterConfiguration": configuration.to_string()});
            let map = json!({"metadata": {"name": "kubeadm-config"}, "data": data});
            maps.create(&PostParams::default(), &serde_json::from_value(map)?).await?;
        }
        Ok(())
    }
}
