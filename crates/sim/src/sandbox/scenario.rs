//! One namespace, one simulated Hetzner and one operator: the world of a test or of the demo.

use std::{
    net::Ipv4Addr,
    ops::Deref,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tokio::net::TcpListener;

use super::{
    ApiRequest, CLOUD_TOKEN, ControlPlane, Kind, Manifests, Namespace, Object, Operator,
    ROBOT_PASSWORD, ROBOT_USER, Snapshot, Workload,
    capi::{CLUSTER_NAME_LABEL, Controllers},
    leaks,
    process::tail,
    wait::{PATIENCE, within},
    workload::kubeconfig,
};
use crate::hetzner::{ServerSpec, Simulator, Timing, cloud::Project};

/// The settings of a [`Sandbox`].
#[must_use]
pub struct Builder {
    binary: PathBuf,
    flags: Vec<String>,
    timing: Timing,
    namespace: String,
    patience: Duration,
    control_plane: Option<Arc<ControlPlane>>,
    starts_operator: bool,
}

impl Builder {
    /// Gives the operator a `--flag=value`, in place of any earlier value of that flag.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Sets how long the simulated servers take.
    pub fn timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// Names the namespace, which otherwise gets a random name.
    pub fn namespace(self, name: &str) -> Self {
        Self { namespace: name.into(), ..self }
    }

    /// Sets the deadline of each wait, which otherwise is 90 seconds.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Uses this control plane instead of the [shared](ControlPlane::shared) one.
    pub fn control_plane(self, control_plane: ControlPlane) -> Self {
        Self { control_plane: Some(Arc::new(control_plane)), ..self }
    }

    /// Leaves the operator stopped until [`Operator::restart`].
    pub fn operator_stopped(self) -> Self {
        Self { starts_operator: false, ..self }
    }

    /// Starts the sandbox, on the current runtime.
    pub async fn start(self) -> Result<Sandbox> {
        let control_plane = match self.control_plane {
            Some(own) => own,
            None => ControlPlane::shared().await?,
        };
        let namespace = Namespace::create(control_plane.client().await?, self.namespace).await?;
        let hetzner = Simulator::start(self.timing).await?;
        hetzner.add_account(ROBOT_USER, ROBOT_PASSWORD);
        let cloud = hetzner.add_project(CLOUD_TOKEN);

        let mut flags = vec![
            format!("--namespace={}", namespace.namespace()),
            format!("--robot-url={}", hetzner.robot_url()),
            format!("--hcloud-url={}", hetzner.cloud_url()),
            format!("--rescue-ssh-port={}", hetzner.ssh_port()),
        ];
        flags.extend(self.flags);
        let operator = Operator::new(&self.binary, control_plane.operator_kubeconfig(), &flags)?;
        if self.starts_operator {
            operator.restart()?;
        }
        let capi = Mutex::new(vec![Controllers::start(namespace.clone())]);
        let patience = self.patience;
        Ok(Sandbox { operator, capi, hetzner, cloud, namespace, control_plane, patience })
    }
}

/// A namespace with a simulated Hetzner, a stand-in for Cluster API and an operator of its own.
///
/// It has the methods of its [`Namespace`], too. Dropping it ends the operator and the simulator,
/// and panics if a secret is in a log, an event, a status, a metric or a process's arguments.
pub struct Sandbox {
    operator: Operator,
    capi: Mutex<Vec<Controllers>>,
    hetzner: Simulator,
    cloud: Project,
    namespace: Namespace,
    control_plane: Arc<ControlPlane>,
    patience: Duration,
}

impl Sandbox {
    /// Prepares a sandbox that runs `binary` as the operator.
    pub fn builder(binary: impl Into<PathBuf>) -> Builder {
        Builder {
            binary: binary.into(),
            flags: Vec::new(),
            timing: Timing::default(),
            namespace: format!("test-{:08x}", rand::random::<u32>()),
            patience: PATIENCE,
            control_plane: None,
            starts_operator: true,
        }
    }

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

    /// Gives a cluster's Machines simulated Nodes, behind the Secret `<cluster>-kubeconfig`.
    pub async fn start_workload(&self, cluster: &str) -> Result<Workload> {
        let api = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let secret = json!({
            "metadata": {"labels": {CLUSTER_NAME_LABEL: cluster}},
            "type": "cluster.x-k8s.io/secret",
            "stringData": {"value": kubeconfig(api.local_addr()?)},
        });
        self.apply(Kind::Secret, &format!("{cluster}-kubeconfig"), secret).await?;
        let workload = Workload::new(cluster, self.hetzner.observer());
        self.capi().push(Controllers::for_nodes(self.namespace.clone(), workload.clone(), api));
        Ok(workload)
    }

    /// Ends the stand-ins for Cluster API, which read every object at each change.
    pub fn stop_controllers(&self) {
        self.capi().clear();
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

    /// The same with an HCloudMachine, for a `cx23` with Ubuntu.
    pub fn create_cloud_machine(&self, name: &str, cluster: &str) -> Manifests<'_> {
        Manifests::cloud_machine(self, name, cluster)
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

    /// The operator's API requests so far, of those that concern this namespace.
    pub fn operator_requests(&self) -> Result<Vec<ApiRequest>> {
        let mut requests = self.control_plane.operator_requests()?;
        requests.retain(|request| request.namespace == self.namespace());
        Ok(requests)
    }

    /// Waits until `predicate` holds, and returns what it held for. It may also look at
    /// [`hetzner`](Self::hetzner) or the operator's log.
    ///
    /// Fails with a [`report`](Self::report) at the deadline, or as soon as the operator crashes.
    /// It polls, so wait for what lasts: a state that passes by itself can be missed.
    pub async fn wait_until(
        &self,
        what: &str,
        mut predicate: impl FnMut(&Snapshot) -> bool,
    ) -> Result<Snapshot> {
        self.wait(what, async || Ok(Some(self.snapshot().await?).filter(&mut predicate))).await
    }

    /// Like [`wait_until`](Self::wait_until) for one object, which need not exist yet.
    pub async fn wait_for(
        &self,
        kind: Kind,
        name: &str,
        what: &str,
        mut predicate: impl FnMut(&Object) -> bool,
    ) -> Result<Object> {
        let what = format!("{kind} {name} {what}");
        self.wait(&what, async || Ok(Some(self.get(kind, name).await?).filter(&mut predicate)))
            .await
    }

    /// Waits for a host's provisioning state.
    pub async fn wait_for_state(&self, host: &str, state: &str) -> Result<Object> {
        self.wait_for(Kind::Host, host, &format!("is {state}"), |it| it.state() == state).await
    }

    /// Waits until a condition is true, or false.
    pub async fn wait_for_condition(
        &self,
        kind: Kind,
        name: &str,
        condition: &str,
        status: bool,
    ) -> Result<Object> {
        let status = if status { "True" } else { "False" };
        let what = format!("has {condition}={status}");
        self.wait_for(kind, name, &what, |it| it.condition(condition).status == status).await
    }

    /// Waits until a condition gives a reason.
    pub async fn wait_for_reason(
        &self,
        kind: Kind,
        name: &str,
        condition: &str,
        reason: &str,
    ) -> Result<Object> {
        let what = format!("has {condition} with the reason {reason}");
        self.wait_for(kind, name, &what, |it| it.condition(condition).reason == reason).await
    }

    /// Waits until an object no longer exists.
    pub async fn wait_until_gone(&self, kind: Kind, name: &str) -> Result<()> {
        self.wait_for(kind, name, "is gone", |it| !it.exists()).await.map(drop)
    }

    /// The objects with their events, the requests that RBAC refused and the end of the operator's
    /// log, for a failure message.
    pub async fn report(&self) -> String {
        let snapshot = within(PATIENCE, "it answers", async || self.snapshot().await.map(Some));
        let mut report = match snapshot.await {
            Ok(snapshot) => format!("Objects in {}:\n{snapshot}", self.namespace()),
            Err(error) => format!("The API server fails: {error:#}\n"),
        };
        for error in self.capi().iter().flat_map(Controllers::errors) {
            report += &format!("The stand-in for Cluster API fails: {error}\n");
        }
        let requests = self.operator_requests().unwrap_or_default();
        if let Some(refused) = requests.iter().rfind(|request| request.code == 403) {
            report += &format!("The operator was last forbidden: {refused:?}\n");
        }
        report + "\nThe operator's log ends:\n" + &tail(&self.operator.log())
    }

    /// The operator's log, metrics and writes, and the arguments of all that it has started.
    pub fn all_shown(&self) -> String {
        let (audit, own) = (self.control_plane.audit_log(), format!("/{}/", self.namespace()));
        let written: String = audit.split_inclusive('\n').filter(|it| it.contains(&own)).collect();
        [self.operator.all_output(), written, self.hetzner.command_lines()].join("\n")
    }

    fn capi(&self) -> MutexGuard<'_, Vec<Controllers>> {
        self.capi.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn wait<T>(
        &self,
        what: &str,
        mut probe: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let outcome = within(self.patience, what, async || {
            self.operator.ensure_not_crashed()?;
            probe().await
        });
        match outcome.await {
            Ok(found) => Ok(found),
            Err(error) => Err(anyhow!("{error:#}\n\n{}", self.report().await)),
        }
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
