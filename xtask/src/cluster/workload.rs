//! Creates, checks and deletes a workload cluster, as a user would. Each cluster has its own
//! namespace, Robot account and cloud project.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ironherd_sim::hetzner::{Running, ServerSpec};
use ironherd_sim::sandbox::workspace_root;
use serde_json::{Value, json};
use tokio::process::Command;

use super::datacenter::Datacenter;
use super::forwarder::Forwarder;
use super::kubectl::{Kubectl, ensure_true, name, output, text};
use super::management::Management;
use super::progress::Progress;
use super::stage::Stage;
use super::template::Change;
use super::{KUBERNETES, checks, images, network, node_file, private};

pub(super) const HOSTS: &str = "hetznerbaremetalhosts";
/// For how many seconds the cloud controller manager caches Robot's list of servers.
const ROBOT_CACHE: u32 = 10;
const PASSWORD: &str = "robot-password-of-the-test";
const API_PORT: u16 = 6443;
/// A shell command that lists the members of the node's local etcd.
const LIST_ETCD_MEMBERS: &str = "cd /etc/kubernetes/pki/etcd; \
    curl --silent --show-error --fail --max-time 30 --data {} --cacert ca.crt \
    --cert healthcheck-client.crt --key healthcheck-client.key \
    https://127.0.0.1:2379/v3/cluster/member/list";

/// The cluster that a scenario asks for.
pub(super) struct Plan {
    /// The name of the cluster, and of its namespace, Robot user, host pool and SSH key.
    pub(super) name: &'static str,
    pub(super) flavor: &'static str,
    pub(super) control_planes: usize,
    /// The number of workers in each pool.
    pub(super) workers: usize,
    /// The total number of nodes, with `changes` applied.
    pub(super) nodes: usize,
    /// The numbers of the dedicated servers.
    pub(super) dedicated: &'static [u32],
    pub(super) changes: &'static [Change],
}

pub(super) struct Workload<'a> {
    plan: Plan,
    pub(super) name: &'static str,
    pub(super) stage: &'a Stage,
    pub(super) progress: Progress,
    pub(super) datacenter: Datacenter<'a>,
    /// kubectl for the cluster's namespace in the management cluster.
    pub(super) outside: Kubectl,
    /// kubectl for the workload cluster itself, usable after [`Self::connect`].
    pub(super) inside: Kubectl,
    management: &'a Management,
}

impl<'a> Workload<'a> {
    /// Adds the Robot account, dedicated servers and cloud project to the simulator.
    pub(super) fn new(
        plan: Plan,
        stage: &'a Stage,
        management: &'a Management,
        progress: Progress,
    ) -> Result<Self> {
        let Plan { name, dedicated, .. } = plan;
        stage.hetzner.add_account(name, PASSWORD);
        for &number in dedicated {
            // The simulated cloud-init waits until the real node reports its result.
            stage.hetzner.add_server(name, ServerSpec::new(number).cloud_init_hangs())?;
        }
        let project = stage.hetzner.add_project(&token(name));
        let add_vswitch = || stage.hetzner.add_vswitch(name, 4000, Duration::from_secs(10));
        let vswitch = plan.flavor.ends_with("-private").then(add_vswitch);
        Ok(Self {
            plan,
            name,
            stage,
            progress,
            datacenter: Datacenter::new(stage, progress, dedicated, project, vswitch),
            outside: management.kubectl.within(name),
            inside: stage.kubectl(name).within("kube-system"),
            management,
        })
    }

    /// Starts the user-provided load balancer, with every dedicated server as a target.
    pub(super) async fn open_endpoint(&self) -> Result<Forwarder> {
        let balancer = Forwarder::listen((self.endpoint_address(), API_PORT).into(), None).await?;
        let address =
            |&number| SocketAddr::from((self.stage.hetzner.server(number).address, API_PORT));
        balancer.set_targets(self.datacenter.dedicated.iter().map(address).collect());
        Ok(balancer)
    }

    /// An address that no other scenario has, since no two share a server.
    fn endpoint_address(&self) -> Ipv4Addr {
        let first_server = self.plan.dedicated.first().copied().unwrap_or_default();
        Ipv4Addr::from_bits(network::OWN_BALANCERS.to_bits() + first_server)
    }

    /// Creates the cluster by the steps in docs/templates.md.
    pub(super) async fn create(&self) -> Result<()> {
        let Plan { flavor, changes, .. } = self.plan;
        self.outside.run(&["create", "namespace", self.name]).await?;
        let mut objects = self.generate().await?;
        for change in changes {
            self.progress.say(format!("for this test, {}", change.apply(&mut objects)?));
        }
        objects.extend(self.secrets().await?);
        objects.extend(self.datacenter.dedicated.iter().map(|&number| self.host(number)));
        // Retry, since a webhook's Service gets its endpoints a moment after the Pod is ready.
        let applied = format!("the flavor {flavor} is applied");
        self.progress.until(&applied, async || self.outside.apply(&objects).await).await
    }

    async fn generate(&self) -> Result<Vec<Value>> {
        let Plan { flavor, control_planes, workers, .. } = self.plan;
        let variables = [
            ("KUBERNETES_VERSION", format!("v{KUBERNETES}")),
            ("CONTROL_PLANE_MACHINE_COUNT", control_planes.to_string()),
            ("WORKER_MACHINE_COUNT", workers.to_string()),
            ("CONTROL_PLANE_ENDPOINT_HOST", self.endpoint_address().to_string()),
            ("BAREMETAL_POOL", self.name.into()),
            ("SSH_KEY_NAME", self.name.into()),
            ("JOIN_DELAY", format!("{}s", ROBOT_CACHE + 15)),
            ("VSWITCH_ID", self.datacenter.vswitch.unwrap_or_default().to_string()),
            ("HCLOUD_REGION", "fsn1".into()),
            ("HCLOUD_CONTROL_PLANE_MACHINE_TYPE", "cx33".into()),
            ("HCLOUD_WORKER_MACHINE_TYPE", "cx23".into()),
        ];
        let args = ["generate", "cluster", self.name, "--infrastructure=ironherd"];
        let args = [&args[..], &["--flavor", flavor, "--target-namespace", self.name]].concat();
        Ok(serde_saphyr::from_multiple(&self.management.clusterctl(&args, &variables).await?)?)
    }

    async fn secrets(&self) -> Result<[Value; 2]> {
        let file = self.stage.inputs.scratch().join(format!("{}-key", self.name));
        output(Command::new("ssh-keygen").args(["-q", "-ted25519", "-N", "", "-f"]).arg(&file), "")
            .await?;
        let public = fs::read_to_string(file.with_extension("pub"))?;
        self.datacenter.project.add_key(self.name, &public)?;
        let secret = |name, data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        let login = json!({"hcloud": token(self.name), "robot-user": self.name, "robot-password": PASSWORD});
        let key = json!({
            "sshkey-name": self.name,
            "ssh-publickey": public,
            "ssh-privatekey": fs::read_to_string(file)?,
        });
        Ok([secret("hcloud", login), secret("robot-ssh", key)])
    }

    fn host(&self, number: u32) -> Value {
        let wwn = &self.stage.hetzner.server(number).disks[0].wwn;
        let address = self.datacenter.vswitch.map(|_| private::address(number));
        json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
            "kind": "HetznerBareMetalHost",
            "metadata": {"name": host_name(number), "labels": {"baremetal-pool": self.name}},
            "spec": {"serverID": number, "rootDeviceHints": {"wwn": wwn}, "privateAddress": address},
        })
    }

    pub(super) async fn connect(&self) -> Result<()> {
        let answers = async || {
            if !self.inside.kubeconfig.exists() {
                let args = ["get", "kubeconfig", self.name, "--namespace", self.name];
                fs::write(&self.inside.kubeconfig, self.management.clusterctl(&args, &[]).await?)?;
            }
            self.inside.run(&["get", "--raw=/api/v1/nodes"]).await.map(drop)
        };
        self.progress.until("the cluster's API answers at its endpoint", answers).await
    }

    pub(super) async fn install_cloud_controller(&self) -> Result<()> {
        let manifest = fs::read_to_string(node_file("cloud-controller.yaml"))?
            .replace("@image@", images::CLOUD_CONTROLLER)
            .replace("@cloud-url@", &self.stage.hetzner.cloud_url())
            .replace("@robot-address@", &network::ROBOT.to_string())
            .replace("@robot-name@", network::ROBOT_NAME)
            .replace("@robot-cache@", &format!("{ROBOT_CACHE}s"));
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&manifest)?;
        if self.datacenter.vswitch.is_some() {
            use_private_network(&mut objects)?;
        }
        let apply = async || self.inside.apply(&objects).await;
        self.progress.until("the cloud controller manager is applied", apply).await
    }

    /// Waits until the Cluster is Available with all its nodes, and checks each of them.
    pub(super) async fn prove_available(&self) -> Result<()> {
        let size = self.plan.nodes;
        let is_available = async || {
            let booted = self.datacenter.booted().await;
            ensure!(booted == size, "{booted} of them have booted");
            ensure_true(&self.outside.get("cluster", self.name).await?, "Available")?;
            let running = self.datacenter.running().await;
            let nodes = self.inside.list("nodes").await?;
            checks::identities(&running, &nodes, &self.outside.list("machines").await?)?;
            Ok(nodes)
        };
        let what =
            format!("the Cluster is Available, and its {size} Nodes have their provider IDs");
        let nodes = self.progress.until(&what, is_available).await?;

        let approved = async || checks::certificates(&nodes, &self.inside.list("csr").await?);
        self.progress.until("ironherd has approved each serving certificate", approved).await?;
        let logs_work = async || {
            let pods = self.inside.list("pods").await?;
            for node in nodes.iter().map(name) {
                let mut proxies = pods.iter().filter(|it| name(it).starts_with("kube-proxy"));
                let pod = proxies.find(|it| text(it, "/spec/nodeName") == node);
                let pod = pod.with_context(|| format!("{node} has no kube-proxy"))?;
                let log = self.inside.run(&["logs", name(pod)]).await?;
                ensure!(log.contains("Caches are synced"), "kube-proxy on {node} is starting");
            }
            Ok(())
        };
        self.progress.until("kubectl logs works on each Node", logs_work).await?;
        self.prove_etcd(&nodes).await
    }

    /// Checks the member list on every control plane node, to detect separate single-member
    /// clusters.
    async fn prove_etcd(&self, nodes: &[Value]) -> Result<()> {
        let size = self.plan.control_planes;
        let members =
            Vec::from_iter(nodes.iter().filter(|it| checks::is_control_plane(it)).map(name));
        ensure!(members.len() == size, "the control plane has the Nodes {members:?}");
        let is_whole = async || {
            for real in self.datacenter.running().await {
                if checks::is_control_plane(checks::node_of(&real, nodes)?) {
                    let list = self.datacenter.run(real.number, LIST_ETCD_MEMBERS).await?;
                    checks::etcd_members(&serde_json::from_str(&list)?, &members)?;
                }
            }
            Ok(())
        };
        self.progress.until(&format!("etcd has {size} of {size} members"), is_whole).await
    }

    /// Deletes the Cluster, checks that nothing of it is left, and then deletes its namespace.
    pub(super) async fn prove_deletion(&self) -> Result<()> {
        self.outside.run(&["delete", "cluster", self.name, "--wait=false"]).await?;
        let kinds = self.outside.run(&["api-resources", "--namespaced", "--output=name"]).await?;
        let kinds = kinds.lines().filter(|kind| kind.ends_with("cluster.x-k8s.io"));
        let kinds = Vec::from_iter(kinds.chain(["secrets"])).join(",");
        let nothing_is_left = async || {
            let names = self.outside.list("clusters").await?;
            ensure!(names.is_empty(), "the Cluster exists");
            let left = self.leftovers(&self.outside.list(&kinds).await?).await;
            ensure!(left.is_empty(), "left: {}", left.join(", "));
            Ok(())
        };
        self.progress
            .until("the Cluster is deleted, and nothing of it is left", nothing_is_left)
            .await?;

        self.outside.run(&["delete", "namespace", self.name, "--wait=false"]).await?;
        let is_gone = async || {
            let found =
                self.outside.run(&["get", "namespace", self.name, "--ignore-not-found"]).await?;
            ensure!(found.is_empty(), "it is terminating");
            Ok(())
        };
        self.progress.until("the namespace is deleted, with its hosts", is_gone).await
    }

    async fn leftovers(&self, objects: &[Value]) -> Vec<String> {
        let hetzner = &self.stage.hetzner;
        let mut left = Vec::from_iter(objects.iter().filter_map(checks::leftover));
        left.extend(self.datacenter.project.contents().names());
        left.extend(hetzner.keys(self.name).iter().map(|key| format!("Robot's key {}", key.name)));
        let members = self.datacenter.vswitch.iter().flat_map(|id| hetzner.vswitch_members(*id));
        left.extend(members.map(|number| format!("server {number} on the vSwitch")));
        let running = self.datacenter.running().await;
        left.extend(running.iter().map(|node| format!("the node of server {}", node.number)));
        for &number in self.datacenter.dedicated {
            let server = hetzner.server(number);
            if server.running != Running::Rescue || server.name.starts_with("bm-") {
                left.push(format!("server {number} is {:?} as {:?}", server.running, server.name));
            }
        }
        left
    }

    /// Saves the objects, events and Robot calls beside the nodes' logs, for debugging a failure.
    pub(super) async fn save_state(&self) -> Result<()> {
        let file = |what| self.stage.inputs.logs().join(format!("{}-{what}", self.name));
        let hosts = format!("cluster-api,{HOSTS}");
        for (what, kubectl, args) in [
            ("objects.yaml", &self.outside, ["get", &hosts, "--output=yaml"]),
            (
                "events.txt",
                &self.outside,
                ["get", "events", "--sort-by=.metadata.creationTimestamp"],
            ),
            ("nodes.yaml", &self.inside, ["get", "nodes,pods,csr", "--output=yaml"]),
        ] {
            fs::write(file(what), kubectl.run(&args).await.unwrap_or_else(|it| format!("{it:#}")))?;
        }
        Ok(fs::write(file("robot-calls.txt"), format!("{:#?}", self.stage.hetzner.calls()))?)
    }
}

/// Gives the cloud controller manager the settings of `deploy/helm/hccm-network.yaml`.
fn use_private_network(objects: &mut [Value]) -> Result<()> {
    let values = fs::read_to_string(workspace_root().join("deploy/helm/hccm-network.yaml"))?;
    let values: Value = serde_saphyr::from_str(&values)?;
    let pointer = "/spec/template/spec/containers/0/env";
    let env = objects.iter_mut().find_map(|it| it.pointer_mut(pointer)?.as_array_mut());
    let env = env.context("the cloud controller manager has no variables")?;
    let shipped = values["env"].as_object().into_iter().flatten();
    env.extend(shipped.map(|(name, it)| json!({"name": name, "value": it["value"]})));
    // The chart adds this for `networking.enabled`.
    let network = json!({"secretKeyRef": {"name": "hcloud", "key": "network"}});
    env.push(json!({"name": "HCLOUD_NETWORK", "valueFrom": network}));
    Ok(())
}

pub(super) fn host_name(number: u32) -> String {
    format!("host-{number}")
}

/// A Cloud token for the cluster, padded to the length of a real one.
fn token(cluster: &str) -> String {
    format!("{:0<64}", cluster.replace('-', ""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::kubectl::entries;

    #[test]
    fn the_cloud_controller_has_each_flag_and_variable_of_the_shipped_values() {
        let read = |file| serde_saphyr::from_multiple(&fs::read_to_string(file).unwrap()).unwrap();
        let values: Vec<Value> = read(workspace_root().join("deploy/helm/hccm.yaml"));
        let manifest: Vec<Value> = read(node_file("cloud-controller.yaml"));
        let container = &manifest[2]["spec"]["template"]["spec"]["containers"][0];
        for (flag, value) in values[0]["args"].as_object().unwrap() {
            let flag = json!(format!("--{flag}={}", value.as_str().unwrap()));
            assert!(entries(container, "/args").contains(&flag), "{flag}");
        }
        for variable in values[0]["env"].as_object().unwrap().keys() {
            assert!(
                entries(container, "/env").iter().any(|it| it["name"] == **variable),
                "{variable}"
            );
        }
    }
}
