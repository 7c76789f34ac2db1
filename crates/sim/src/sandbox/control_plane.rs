//! A real etcd and kube-apiserver on loopback.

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
use serde_json::json;
use tokio::{
    process::Command,
    sync::{Mutex, OnceCell},
};

use super::{
    Tools,
    audit::{self, ApiRequest},
    capi, eventually, path_variable,
    process::{Process, Scratch, free_address, read_log},
    workspace_root,
};

/// The ServiceAccount to which `deploy/rbac.yaml` binds its roles.
const OPERATOR_USER: &str = "system:serviceaccount:ironherd-system:ironherd";
const OPERATOR_GROUPS: &str = "system:serviceaccounts,system:serviceaccounts:ironherd-system";

/// An API server with ironherd's CRDs and RBAC rules and Cluster API's CRDs.
///
/// There is no controller manager, and so **no garbage collector**: an object stays when its owner
/// goes, and a deleted namespace never empties.
pub struct ControlPlane {
    processes: Mutex<Processes>,
    storage: SocketAddr,
    address: SocketAddr,
    scratch: Arc<Scratch>,
    tools: Tools,
    access: Access,
}

/// Fields drop in order, and the API server goes before its storage.
struct Processes {
    apiserver: Option<Process>,
    etcd: Process,
}

impl ControlPlane {
    /// The one control plane of this process, started on first use and ended with the process.
    ///
    /// It holds nothing that belongs to a runtime, so tests with a runtime each can share it.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<Result<Arc<ControlPlane>>> = OnceCell::const_new();
        let started = SHARED.get_or_init(async || Self::start().await.map(Arc::new)).await;
        started.as_ref().map(Arc::clone).map_err(|error| anyhow!("{error:#}"))
    }

    /// Starts a control plane that ends when it is dropped.
    pub async fn start() -> Result<Self> {
        let tools = Tools::find().await?;
        let scratch = Scratch::new()?;
        let (storage, address) = (free_address()?, free_address()?);
        let access = Access::grant(&scratch, address)?;
        let etcd = spawn_etcd(&tools, &scratch, storage)?;
        let processes = Mutex::new(Processes { apiserver: None, etcd });
        let this = Self { processes, storage, address, scratch, tools, access };
        this.restart_apiserver().await?;
        this.install().await?;
        Ok(this)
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

    /// Runs kubectl as the administrator and returns what it prints. An error quotes its complaint.
    pub async fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        let output = Command::new(self.tools.kubectl())
            .args(args)
            .env_clear()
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

    /// The same as text, with what they have written to any kind but Secrets.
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
        let ready = eventually("the API server is ready", async || {
            etcd.ensure_running()?;
            apiserver.ensure_running()?;
            let request = axum::http::Request::get("/readyz").body(Vec::new())?;
            Ok(client.request_text(request).await.ok())
        });
        ready.await.with_context(|| format!("its log ends:\n{}", apiserver.log_tail()))?;
        Ok(())
    }

    async fn install(&self) -> Result<()> {
        let mut crds = ironherd_api::crds();
        let mut manifests = vec![workspace_root().join("deploy/rbac.yaml")];
        match path_variable("CAPI_CRDS") {
            Some(folder) => {
                ensure!(folder.is_dir(), "CAPI_CRDS: {} is no folder", folder.display());
                manifests.push(folder);
            }
            None => crds.extend(capi::stand_in_crds()?),
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
        manifests.push(self.scratch.write("crds.json", list.to_string())?);

        let files = manifests.iter().flat_map(|path| ["--filename".as_ref(), path.as_os_str()]);
        self.kubectl([OsStr::new("create")].into_iter().chain(files)).await?;

        let crds = Api::<CustomResourceDefinition>::all(self.client().await?);
        eventually("the CRDs are established", async || {
            let crds = crds.list(&ListParams::default()).await?;
            Ok(crds.iter().all(|crd| is_crd_established().matches_object(Some(crd))).then_some(()))
        })
        .await
    }
}

pub(super) async fn connect(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config.try_into()?)
}

/// The kubeconfig files of the two users.
struct Access {
    admin: PathBuf,
    operator: PathBuf,
}

impl Access {
    /// Also writes the keys and tokens that [`spawn_apiserver`] names.
    fn grant(scratch: &Scratch, address: SocketAddr) -> Result<Self> {
        let serving = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        let certificate = scratch.write("serving.crt", serving.cert.pem())?;
        scratch.write("serving.key", serving.signing_key.serialize_pem())?;
        let signing = rcgen::KeyPair::generate()?;
        scratch.write("signing.key", signing.serialize_pem())?;
        scratch.write("signing.pub", signing.public_key_pem())?;

        let mut tokens = String::new();
        let mut add_user = |file: &str, user: &str, groups: &str| {
            let token = hex::encode(rand::random::<[u8; 16]>());
            tokens += &format!("{token},{user},{user},\"{groups}\"\n");
            let server = format!("https://{address}");
            let kubeconfig = json!({
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{
                    "name": "sandbox",
                    "cluster": {"server": server, "certificate-authority": certificate},
                }],
                "users": [{"name": user, "user": {"token": token}}],
                "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
                "current-context": "sandbox",
            });
            scratch.write(file, kubeconfig.to_string())
        };
        let admin = add_user("admin.kubeconfig", "admin", "system:masters")?;
        let operator = add_user("operator.kubeconfig", OPERATOR_USER, OPERATOR_GROUPS)?;
        scratch.write("tokens.csv", tokens)?;
        Ok(Self { admin, operator })
    }
}

fn spawn_etcd(tools: &Tools, scratch: &Arc<Scratch>, address: SocketAddr) -> Result<Process> {
    let peers = free_address()?;
    Process::spawn("etcd", tools.etcd(), scratch, |etcd| {
        // etcd 3.4 runs on Arm only if asked to.
        etcd.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64");
        etcd.current_dir(scratch.path()).args([
            "--data-dir=etcd",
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
        apiserver.env_clear().current_dir(scratch.path()).args([
            &format!("--etcd-servers=http://{storage}"),
            &format!("--bind-address={}", address.ip()),
            &format!("--secure-port={}", address.port()),
            // A loopback address may be advertised only if no endpoint is made of it.
            &format!("--advertise-address={}", address.ip()),
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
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
