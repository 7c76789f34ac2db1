//! Cluster API's own managers, and the controllers of Kubernetes that they rely on.

use std::{
    fs,
    net::SocketAddr,
    path::{self, Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{apps::v1::Deployment, rbac::v1::ClusterRole};
use kube::{Api, api::ListParams};
use serde_json::Value;

use super::ControlPlane;
use crate::sandbox::{
    free_address, path_variable,
    process::{Process, tail},
    wait::{START_LIMIT, within},
};

/// Each manager's program, its manifests, and the namespace that those install it in.
const PROVIDERS: [(&str, &str, &str); 3] = [
    ("cluster-api-controller", "core-components.yaml", "capi-system"),
    ("kubeadm-bootstrap-controller", "bootstrap-components.yaml", "capi-kubeadm-bootstrap-system"),
    (
        "kubeadm-control-plane-controller",
        "control-plane-components.yaml",
        "capi-kubeadm-control-plane-system",
    ),
];

/// The folder in `CAPI_BIN`, if that is set. Fails if the network namespace has a route beyond
/// loopback, because the managers' webhooks listen on every interface.
pub fn cluster_api_folder() -> Result<Option<PathBuf>> {
    let Some(folder) = path_variable("CAPI_BIN") else { return Ok(None) };
    ensure!(folder.is_absolute(), "CAPI_BIN: {} is no absolute path", folder.display());
    for file in PROVIDERS.into_iter().flat_map(|(program, manifests, _)| [program, manifests]) {
        ensure!(folder.join(file).is_file(), "CAPI_BIN: {} has no {file}", folder.display());
    }
    ensure_isolated()?;
    Ok(Some(folder))
}

fn ensure_isolated() -> Result<()> {
    let ipv4 = fs::read_to_string("/proc/net/route").context("CAPI_BIN needs Linux")?;
    let ipv6 = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    ensure!(
        !has_route_out(&ipv4, &ipv6),
        "Cluster API's managers listen on every interface, so CAPI_BIN needs a network namespace \
         with nothing but loopback: put crates/sim/isolate.sh before the command, or unset CAPI_BIN"
    );
    Ok(())
}

/// Whether a route uses an interface other than `lo`. The IPv4 table has a heading, and the
/// interface in its first column. The IPv6 table has it in the last column.
fn has_route_out(ipv4: &str, ipv6: &str) -> bool {
    let ipv4 = ipv4.lines().skip(1).filter_map(|route| route.split_whitespace().next());
    let ipv6 = ipv6.lines().filter_map(|route| route.split_whitespace().last());
    ipv4.chain(ipv6).any(|interface| interface != "lo")
}

/// The objects that `clusterctl init` installs with `CLUSTER_TOPOLOGY=true`, except cert-manager's.
pub(super) fn components(folder: &Path) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for (_, file, _) in PROVIDERS {
        let text = with_defaults(&fs::read_to_string(folder.join(file))?);
        for document in text.split("\n---\n") {
            let object: Value = serde_saphyr::from_str(document).context(file)?;
            if object["apiVersion"] != "cert-manager.io/v1" {
                objects.push(object);
            }
        }
    }
    Ok(objects)
}

/// Replaces each `${NAME:=default}` with its default, and `CLUSTER_TOPOLOGY` with `true`.
fn with_defaults(text: &str) -> String {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let variable = part.split_once('}');
        match variable.and_then(|(inside, rest)| Some((inside.split_once(":=")?, rest))) {
            Some((("CLUSTER_TOPOLOGY", _), rest)) => filled.extend(["true", rest]),
            Some(((_, default), rest)) => filled.extend([default, rest]),
            None => filled.extend(["${", part]),
        }
    }
    filled
}

/// The running processes.
pub(super) struct Managers(Mutex<Vec<Process>>);

impl Managers {
    pub(super) async fn start(control_plane: &ControlPlane, programs: &Path) -> Result<Self> {
        ensure_isolated()?;
        let this = Self(Mutex::new(vec![spawn_controller_manager(control_plane)?]));
        let roles = Api::<ClusterRole>::all(control_plane.client().await?);
        within(START_LIMIT, "the managers' roles are aggregated", async || {
            this.ensure_running()?;
            let shipped = ListParams::default().labels("cluster.x-k8s.io/provider");
            let roles = roles.list(&shipped);
            Ok(roles.await?.iter().all(|role| role.rules.is_some()).then_some(()))
        })
        .await?;

        let mut probes = Vec::new();
        for (name, _, namespace) in PROVIDERS {
            let (program, probe) = (path::absolute(programs.join(name))?, free_address()?);
            let manager = spawn_manager(control_plane, name, &program, namespace, probe).await?;
            this.processes().push(manager);
            probes.push(format!("http://{probe}/readyz"));
        }
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        for probe in probes {
            within(START_LIMIT, "Cluster API's managers are ready", async || {
                this.ensure_running()?;
                Ok(client.get(&probe).send().await.and_then(|it| it.error_for_status()).ok())
            })
            .await?;
        }
        Ok(this)
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        self.processes().iter_mut().try_for_each(Process::ensure_running)
    }

    pub(super) fn log_about(&self, namespace: &str) -> String {
        let about = |process: &Process| {
            let log = process.log();
            let lines = log.lines().filter(|line| line.contains(namespace));
            tail(&lines.map(|line| format!("{line:.500}\n")).collect::<String>())
        };
        Vec::from_iter(self.processes().iter().map(about)).join("\n\n")
    }

    fn processes(&self) -> MutexGuard<'_, Vec<Process>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spawn_controller_manager(control_plane: &ControlPlane) -> Result<Process> {
    let program = control_plane.tools.kube_controller_manager()?;
    Process::spawn("kube-controller-manager", program, &control_plane.scratch, |manager| {
        manager.env_clear().arg("--kubeconfig").arg(control_plane.kubeconfig()).args([
            "--controllers=garbage-collector-controller,namespace-controller,\
             clusterrole-aggregation-controller",
            "--leader-elect=false",
            "--secure-port=0",
        ])
    })
}

/// Runs a manager with the arguments and the ServiceAccount of its Deployment.
async fn spawn_manager(
    control_plane: &ControlPlane,
    name: &'static str,
    program: &Path,
    namespace: &str,
    probe: SocketAddr,
) -> Result<Process> {
    let deployments = Api::<Deployment>::namespaced(control_plane.client().await?, namespace);
    let deployment = deployments.list(&ListParams::default()).await?.items.pop();
    let pod = deployment.and_then(|deployment| deployment.spec?.template.spec);
    let pod = pod.with_context(|| format!("there is no Deployment in {namespace}"))?;
    let account = pod.service_account_name.unwrap_or_default();
    let shipped = pod.containers.into_iter().find(|container| container.name == "manager");
    let shipped = shipped.and_then(|container| container.args).unwrap_or_default();

    let request = ["create", "token", &account, "--namespace", namespace, "--duration=24h"];
    let kubeconfig = control_plane.access.kubeconfig(control_plane.kubectl(request).await?.trim());
    let kubeconfig = control_plane.scratch.write(&format!("{name}.kubeconfig"), kubeconfig)?;
    let webhooks = control_plane.route_webhooks(namespace).await?;
    Process::spawn(name, program, &control_plane.scratch, |manager| {
        manager.env_clear().env("KUBECONFIG", &kubeconfig).args(shipped).args([
            "--leader-elect=false",
            "--diagnostics-address=0",
            &format!("--health-addr={probe}"),
            &format!("--webhook-port={}", webhooks.address.port()),
            &format!("--webhook-cert-dir={}", webhooks.certificates.display()),
        ]);
        if name != "kubeadm-bootstrap-controller" {
            // The shortest period that the managers accept. The default is five minutes.
            manager.arg("--remote-conditions-grace-period=2m");
        }
        manager
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_counts_as_isolated() {
        let (heading, loopback) = ("Iface\tDestination\n", "00 80 00 00 80200001       lo\n");
        assert!(!has_route_out(heading, loopback));
        assert!(has_route_out(&format!("{heading}eth0\t00000000\n"), loopback));
        assert!(has_route_out(heading, &format!("{loopback}fe80 40 00 00 00000001     eth0\n")));
    }

    #[test]
    fn variables_get_their_defaults_and_topologies_are_on() {
        let filled = with_defaults("a=${A:=:8443},t=${CLUSTER_TOPOLOGY:=false} ${LEFT} $HOME");
        assert_eq!(filled, "a=:8443,t=true ${LEFT} $HOME");
    }
}
