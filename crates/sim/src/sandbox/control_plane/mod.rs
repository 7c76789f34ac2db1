//! A real etcd and kube-apiserver on loopback.

mod access;
mod backup;
mod crds;
mod managers;
mod webhooks;

use std::{
    ffi::OsStr,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{conditions::is_crd_established, wait::Condition},
};
use serde_json::{Value, json};
use tokio::{
    process::Command,
    sync::{Mutex, OnceCell},
};

use self::{access::Access, managers::Managers};
pub use self::{
    backup::Backup, crds::cert_manager_crds, managers::cluster_api_folder, webhooks::WebhookServer,
};
use super::{
    Tools,
    audit::{self, ApiRequest},
    authority::Authority,
    eventually, path_variable,
    process::{Process, Scratch, free_address, read_log},
    wait::{START_LIMIT, within},
    workspace_root,
};

/// The ServiceAccount to which `deploy/rbac.yaml` binds its roles.
const OPERATOR_USER: &str = "system:serviceaccount:ironherd-system:ironherd";
/// The folder of etcd's data, within the scratch folder.
const ETCD_DATA: &str = "etcd";

// Settings of Go's runtime, which save a good part of the tests' CPU time.
const LESS_GARBAGE_COLLECTION: (&str, &str) = ("GOGC", "400");
const KEEP_FREED_MEMORY: (&str, &str) = ("GODEBUG", "madvdontneed=0");
const ONE_THREAD: (&str, &str) = ("GOMAXPROCS", "1");

/// An API server with its storage.
pub struct ControlPlane {
    managers: OnceCell<Managers>,
    processes: Mutex<Processes>,
    storage: SocketAddr,
    address: SocketAddr,
    scratch: Arc<Scratch>,
    tools: Tools,
    access: Access,
}

/// Fields drop in order, so the API server stops before etcd.
struct Processes {
    apiserver: Option<Process>,
    etcd: Process,
}

impl ControlPlane {
    /// The one control plane of this process, started on first use and ended with the process.
    ///
    /// It holds nothing tied to a Tokio runtime, so tests with separate runtimes can share it.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<Result<Arc<ControlPlane>>> = OnceCell::const_new();
        let started = SHARED.get_or_init(async || Self::start().await.map(Arc::new)).await;
        started.as_ref().map(Arc::clone).map_err(|error| anyhow!("{error:#}"))
    }

    /// Starts a management cluster that ends when it is dropped. It has ironherd's CRDs and RBAC
    /// rules and Cluster API's CRDs, and with `CAPI_BIN` also Cluster API's managers.
    pub async fn start() -> Result<Self> {
        let programs = cluster_api_folder()?;
        let mut objects = crds::own()?;
        let mut files = vec![workspace_root().join("deploy/rbac.yaml")];
        match (&programs, path_variable("CAPI_CRDS")) {
            (Some(folder), _) => objects.extend(managers::components(folder)?),
            (None, Some(folder)) => {
                ensure!(folder.is_dir(), "CAPI_CRDS: {} is no folder", folder.display());
                files.push(folder);
            }
            (None, None) => objects.extend(crds::schemaless()),
        }
        let this = Self::empty().await?;
        this.install(&objects, &files).await?;
        if let Some(folder) = programs {
            this.start_managers(&folder).await?;
        }
        Ok(this)
    }

    /// Starts a control plane with nothing installed.
    pub async fn empty() -> Result<Self> {
        Self::signed_by(&Authority::generate()?, &[]).await
    }

    /// Starts an empty control plane whose certificate `authority` issues, also for these `names`.
    /// It accepts client certificates from `authority` too.
    pub(super) async fn signed_by(authority: &Authority, names: &[String]) -> Result<Self> {
        let tools = Tools::find().await?;
        let scratch = Scratch::new()?;
        let (storage, address) = (free_address()?, free_address()?);
        let access = Access::grant(&scratch, address, authority, names)?;
        let etcd = spawn_etcd(&tools, &scratch, storage)?;
        let processes = Mutex::new(Processes { apiserver: None, etcd });
        let managers = OnceCell::new();
        let this = Self { managers, processes, storage, address, scratch, tools, access };
        this.restart_apiserver().await?;
        Ok(this)
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The programs in use.
    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.access.admin
    }

    /// The kubeconfig file of the operator's ServiceAccount.
    pub fn operator_kubeconfig(&self) -> &Path {
        &self.access.operator
    }

    /// A new administrator's client, tied to the current runtime.
    pub async fn client(&self) -> Result<Client> {
        connect(self.kubeconfig()).await
    }

    /// Runs kubectl as the administrator and returns what it prints. An error includes its stderr.
    pub async fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        let output = Command::new(self.tools.kubectl())
            // By default kubectl waits 32 seconds for the API schemas, too short on a busy machine.
            .arg(format!("--request-timeout={}s", START_LIMIT.as_secs()))
            .args(args)
            .env_clear()
            .envs([LESS_GARBAGE_COLLECTION, ONE_THREAD])
            .env("HOME", self.scratch.path())
            .env("KUBECONFIG", self.kubeconfig())
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .context("cannot run kubectl")?;
        ensure!(output.status.success(), "kubectl: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Every request so far of every operator on this control plane.
    pub fn operator_requests(&self) -> Result<Vec<ApiRequest>> {
        audit::read(&self.audit_log())
    }

    /// The raw audit log, including the operators' request bodies for every kind but Secrets.
    pub(super) fn audit_log(&self) -> String {
        read_log(&self.scratch.path().join("audit.log"))
    }

    /// Kills the API server, starts another on its address, and waits until that is ready.
    pub async fn restart_apiserver(&self) -> Result<()> {
        let mut processes = self.processes.lock().await;
        let Processes { apiserver, etcd } = &mut *processes;
        *apiserver = None;
        let apiserver = apiserver.insert(spawn_apiserver(
            &self.tools,
            &self.scratch,
            self.storage,
            self.address,
        )?);
        let client = self.client().await?;
        let ready = within(START_LIMIT, "the API server is ready", async || {
            etcd.ensure_running()?;
            apiserver.ensure_running()?;
            let request = axum::http::Request::get("/readyz").body(Vec::new())?;
            Ok(client.request_text(request).await.ok())
        });
        ready.await.with_context(|| format!("its log ends:\n{}", apiserver.log_tail()))?;
        Ok(())
    }

    /// Starts kube-controller-manager, and Cluster API's managers from the folder `programs`. Their
    /// Deployments must be installed, and supply the arguments. They stop with the control plane.
    pub async fn start_managers(&self, programs: &Path) -> Result<()> {
        self.managers
            .get_or_try_init(async || Managers::start(self, programs).await)
            .await
            .map(drop)
    }

    /// Whether Cluster API's own managers run here. If not, each sandbox has stand-ins.
    pub fn has_managers(&self) -> bool {
        self.managers.initialized()
    }

    /// Fails if one of the managers has ended.
    pub(super) fn ensure_managers_run(&self) -> Result<()> {
        self.managers.get().map_or(Ok(()), Managers::ensure_running)
    }

    /// The end of what the managers have logged about a namespace.
    pub(super) fn managers_log(&self, namespace: &str) -> Option<String> {
        Some(self.managers.get()?.log_about(namespace))
    }

    /// Creates objects as the administrator, and waits until every CRD is established.
    async fn install(&self, objects: &[Value], files: &[PathBuf]) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let list = [self.scratch.write("objects.json", list.to_string())?];
        let files = files.iter().chain(&list);
        let files = files.flat_map(|path| ["--filename".as_ref(), path.as_os_str()]);
        self.kubectl(["create", "--validate=false"].map(OsStr::new).into_iter().chain(files))
            .await?;

        let crds = Api::<CustomResourceDefinition>::all(self.client().await?);
        eventually("the CRDs are established", async || {
            let crds = crds.list(&ListParams::default()).await?;
            Ok(crds.iter().all(|crd| is_crd_established().matches_object(Some(crd))).then_some(()))
        })
        .await
    }
}

async fn connect(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config.try_into()?)
}

fn spawn_etcd(tools: &Tools, scratch: &Arc<Scratch>, address: SocketAddr) -> Result<Process> {
    let peers = free_address()?;
    Process::spawn("etcd", tools.etcd(), scratch, |etcd| {
        // etcd 3.4 refuses to start on Arm without this variable.
        etcd.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64");
        etcd.envs([LESS_GARBAGE_COLLECTION, ONE_THREAD]);
        etcd.current_dir(scratch.path()).args([
            &format!("--data-dir={ETCD_DATA}"),
            "--unsafe-no-fsync",
            &format!("--listen-client-urls=http://{address}"),
            &format!("--advertise-client-urls=http://{address}"),
            &format!("--listen-peer-urls=http://{peers}"),
            &format!("--initial-advertise-peer-urls=http://{peers}"),
            &format!("--initial-cluster=default=http://{peers}"),
        ])
    })
}

fn spawn_apiserver(
    tools: &Tools,
    scratch: &Arc<Scratch>,
    storage: SocketAddr,
    address: SocketAddr,
) -> Result<Process> {
    scratch.write("audit-policy.json", audit::policy(OPERATOR_USER).to_string())?;
    Process::spawn("kube-apiserver", tools.kube_apiserver(), scratch, |apiserver| {
        apiserver
            .env_clear()
            .envs([LESS_GARBAGE_COLLECTION, KEEP_FREED_MEMORY])
            .current_dir(scratch.path())
            .args([
                &format!("--etcd-servers=http://{storage}"),
                &format!("--bind-address={}", address.ip()),
                &format!("--secure-port={}", address.port()),
                // A loopback address may be advertised only with the endpoint reconciler off.
                &format!("--advertise-address={}", address.ip()),
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=serving.crt",
                "--tls-private-key-file=serving.key",
                "--client-ca-file=ca.crt",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                // No controller runs that would remove the `not-ready` taint from a Node.
                "--disable-admission-plugins=TaintNodesByCondition",
                "--service-account-issuer=https://sandbox.invalid",
                "--service-account-key-file=signing.pub",
                "--service-account-signing-key-file=signing.key",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.log",
                "--audit-log-maxsize=10000",
                "--enable-priority-and-fairness=false",
            ])
    })
}
