//! The environment of one test or of the demo: a namespace, a simulated Hetzner and an operator.

mod builder;
mod waits;

use std::{
    net::Ipv4Addr,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::json;

pub use self::builder::Builder;
use super::{
    ApiRequest, CLOUD_TOKEN, ControlPlane, HealthCheck, Kind, Manifests, Namespace, Object,
    Operator, ROBOT_USER, Servers, Workload,
    capi::Workloads,
    leaks,
    manifests::Pool,
    mirror::Mirror,
    process::tail,
    task::Task,
    wait::{STALL_LIMIT, within},
    workload,
};
use crate::hetzner::{ServerSpec, Simulator, cloud::Project};

/// A namespace with a simulated Hetzner, an operator of its own, and Cluster API or its stand-ins.
///
/// It has the methods of its [`Namespace`], too. Dropping it ends the operator and the simulator,
/// and panics if a secret is in a log, an event, a status, a metric or a process's arguments.
pub struct Sandbox {
    operator: Operator,
    tasks: Mutex<Vec<Task>>,
    mirror: Mirror,
    workloads: Workloads,
    hetzner: Arc<Simulator>,
    cloud: Project,
    namespace: Namespace,
    control_plane: Arc<ControlPlane>,
    stall_limit: Duration,
}

impl Sandbox {
    /// The operator's process.
    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    /// The simulated Hetzner.
    pub fn hetzner(&self) -> &Simulator {
        &self.hetzner
    }

    /// The Hetzner Cloud project of [`CLOUD_TOKEN`].
    pub fn cloud(&self) -> &Project {
        &self.cloud
    }

    /// The control plane.
    pub fn control_plane(&self) -> &ControlPlane {
        &self.control_plane
    }

    /// Gives the account [`ROBOT_USER`] an ordinary server, and returns its address.
    pub fn add_server(&self, server_id: u32) -> Result<Ipv4Addr> {
        self.hetzner.add_server(ROBOT_USER, ServerSpec::new(server_id))
    }

    /// A Cluster and its HetznerCluster, both called `name`, with an endpoint and no load balancer;
    /// and the Secrets `<name>-robot`, `<name>-rescue-key` and `<name>-os-key`. The first also
    /// holds [`CLOUD_TOKEN`], as `hcloud-token`.
    pub fn create_cluster(&self, name: &str) -> Manifests<'_> {
        let token = json!({"stringData": {"hcloud-token": CLOUD_TOKEN}});
        Manifests::cluster(self, name).with_secret(token)
    }

    /// Starts a workload cluster with simulated Nodes, reachable through the Secret
    /// `<cluster>-kubeconfig`. The Cluster need not exist yet. Unless it has a KubeadmControlPlane,
    /// it gets a hosted control plane.
    pub fn start_workload(&self, cluster: &str) -> Workload {
        let workload = Workload::new(cluster, self.hetzner.observer());
        let (management, nodes) = (self.namespace.clone(), workload.clone());
        let is_real = self.control_plane.has_managers();
        self.tasks().push(Task::spawn(|errors| async move {
            let ended = if is_real {
                workload::serve_real_api(management, nodes, errors.clone()).await
            } else {
                workload::serve_small_api(management, nodes).await
            };
            errors.set(ended.err());
        }));
        self.manage_workload(&workload);
        workload
    }

    /// Registers Nodes in `workload` for this sandbox's Machines. Call it on the target after a
    /// move.
    pub fn manage_workload(&self, workload: &Workload) {
        let mut known = self.workloads.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(workload.cluster().into(), workload.clone());
        let (management, cloud) = (self.namespace.clone(), self.cloud.clone());
        let follow = |errors| {
            workload::follow(management, self.mirror.clone(), workload.clone(), cloud, errors)
        };
        self.tasks().push(Task::spawn(follow));
    }

    /// Ends the stand-ins for Cluster API, the workload clusters and the sandbox's own watches.
    pub fn stop_controllers(&self) {
        self.tasks().clear();
    }

    /// A host with nothing but `spec.serverID`.
    pub fn create_host(&self, name: &str, server_id: u32) -> Manifests<'_> {
        Manifests::host(self, name, server_id)
    }

    /// A Machine and its HetznerBareMetalMachine, both called `name`, and the Secret
    /// `<name>-bootstrap`.
    pub fn create_machine(&self, name: &str, cluster: &str) -> Manifests<'_> {
        Manifests::machine(self, name, cluster, self.hetzner.ssh_port())
    }

    /// Like [`Self::create_machine`], but with an HCloudMachine for a `cx23` with Ubuntu.
    pub fn create_cloud_machine(&self, name: &str, cluster: &str) -> Manifests<'_> {
        Manifests::cloud_machine(self, name, cluster)
    }

    /// A MachineDeployment with its machine template and KubeadmConfigTemplate, all called `name`.
    pub fn create_pool(
        &self,
        name: &str,
        cluster: &str,
        servers: Servers,
        replicas: usize,
    ) -> Manifests<'_> {
        let ssh_port = self.hetzner.ssh_port();
        Pool { name, cluster, servers, replicas, ssh_port }.as_workers(self)
    }

    /// A KubeadmControlPlane and its machine template, both with the name of their cluster, which
    /// must be [`under_kubeadm`](Manifests::under_kubeadm).
    pub fn create_control_plane(
        &self,
        cluster: &str,
        servers: Servers,
        replicas: usize,
    ) -> Manifests<'_> {
        let ssh_port = self.hetzner.ssh_port();
        Pool { name: cluster, cluster, servers, replicas, ssh_port }.as_control_plane(self)
    }

    /// A MachineHealthCheck and its remediation template.
    pub fn create_health_check(&self, cluster: &str, check: HealthCheck) -> Manifests<'_> {
        check.manifests(self, cluster, self.hetzner.ssh_port())
    }

    /// Waits until a host's condition suggests hints, and applies them.
    pub async fn paste_suggested_hints(&self, host: &str) -> Result<Object> {
        let suggestion =
            |host: &Object| host.condition("RootDeviceHintsValidated").suggested_patch();
        let seen = self.wait_for(Kind::Host, host, "suggests hints", |it| suggestion(it).is_some());
        let patch = suggestion(&seen.await?).context("the suggestion is gone")?;
        self.patch(Kind::Host, host, patch).await
    }

    /// Runs kubectl in the namespace and returns what it prints.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.control_plane.kubectl(["--namespace", self.namespace()].iter().chain(args)).await
    }

    /// The operator's API requests so far in this namespace.
    pub fn operator_requests(&self) -> Result<Vec<ApiRequest>> {
        let mut requests = self.control_plane.operator_requests()?;
        requests.retain(|request| request.namespace == self.namespace());
        Ok(requests)
    }

    /// The objects with their events, the requests that RBAC refused and the end of the operator's
    /// log, for a failure message.
    pub async fn report(&self) -> String {
        let mut kinds = Vec::from_iter(Kind::all());
        // A management cluster that clusterctl has set up lacks this CRD.
        kinds.retain(|kind| *kind != Kind::HostedControlPlane);
        let snapshot =
            within(STALL_LIMIT, "it answers", async || self.snapshot_of(&kinds).await.map(Some));
        let mut report = match snapshot.await {
            Ok(snapshot) => format!("Objects in {}:\n{snapshot}", self.namespace()),
            Err(error) => format!("The API server fails: {error:#}\n"),
        };
        for error in self.tasks().iter().flat_map(Task::errors) {
            report += &format!("A stand-in fails: {error}\n");
        }
        if let Some(log) = self.control_plane.managers_log(self.namespace()) {
            report += &format!("\nThe logs of Cluster API's managers end:\n{log}\n");
        }
        let requests = self.operator_requests().unwrap_or_default();
        if let Some(refused) = requests.iter().rfind(|request| request.code == 403) {
            report += &format!("The operator was last forbidden: {refused:?}\n");
        }
        report + "\nThe operator's log ends:\n" + &tail(&self.operator.log())
    }

    /// The text that is searched for leaked secrets: the operator's log, metrics and API writes,
    /// and the arguments of the commands that it has run.
    pub fn all_shown(&self) -> String {
        let (audit, own) = (self.control_plane.audit_log(), format!("/{}/", self.namespace()));
        let written: String = audit.split_inclusive('\n').filter(|it| it.contains(&own)).collect();
        [self.operator.all_output(), written, self.hetzner.command_lines()].join("\n")
    }

    fn tasks(&self) -> MutexGuard<'_, Vec<Task>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(line) = leaks::find(&self.all_shown()) {
            assert!(std::thread::panicking(), "the operator has shown a secret: {line}");
        }
    }
}

impl Deref for Sandbox {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}
