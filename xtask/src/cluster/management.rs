//! The management cluster: one real node, with all that `clusterctl init` installs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::kubectl::{Kubectl, name, output};
use super::node::{CloudInit, Node, Seed};
use super::progress::Progress;
use super::stage::Stage;
use super::{KUBERNETES, cert_manager, images, network, node_file};

const METADATA: &str = "metadata.yaml";
const SEPARATOR: &str = "\n---\n";

/// A provider in `CAPI_BIN`.
struct Provider {
    name: &'static str,
    type_: &'static str,
    /// The provider's folder in a clusterctl repository.
    label: &'static str,
    components: &'static str,
}

const PROVIDERS: [Provider; 3] = [
    Provider {
        name: "cluster-api",
        type_: "CoreProvider",
        label: "cluster-api",
        components: "core-components.yaml",
    },
    Provider {
        name: "kubeadm",
        type_: "BootstrapProvider",
        label: "bootstrap-kubeadm",
        components: "bootstrap-components.yaml",
    },
    Provider {
        name: "kubeadm",
        type_: "ControlPlaneProvider",
        label: "control-plane-kubeadm",
        components: "control-plane-components.yaml",
    },
];

/// What `CAPI_BIN` must hold.
pub(super) fn needed_files() -> impl Iterator<Item = &'static str> {
    let components = PROVIDERS.iter().map(|provider| provider.components);
    ["clusterctl", METADATA].into_iter().chain(images::MANAGERS).chain(components)
}

pub(super) fn boot(stage: &Stage) -> Result<Node> {
    let user_data = fs::read_to_string(node_file("management.yaml"))?;
    let seed = Seed {
        vlan: None,
        user_data: user_data.replace("@version@", KUBERNETES).into_bytes(),
        meta_data: json!({"instance-id": "management", "local-hostname": "management"}).to_string(),
    };
    let mut node = Node::install(stage, "management", network::MANAGEMENT, &seed)?;
    node.power_on(fs::read_to_string("/proc/sys/kernel/random/uuid")?.trim())?;
    // Give the node plenty of CPU: if the API server stalls for ten seconds, ironherd loses its
    // Lease.
    node.cgroups.set_cpu_weight(32)?;
    Ok(node)
}

pub(super) struct Management {
    pub(super) kubectl: Kubectl,
    clusterctl: PathBuf,
    /// clusterctl's home, with its configuration.
    home: PathBuf,
}

impl Management {
    pub(super) async fn install(
        stage: &Stage,
        node: &mut Node,
        progress: Progress,
    ) -> Result<Self> {
        progress.say("its node boots");
        let ended = progress.until("cloud-init has ended", async || match node.ensure_alive() {
            Ok(()) => node.cloud_init().map(Ok).context("it is running"),
            Err(stopped) => Ok(Err(stopped)),
        });
        if let CloudInit::Failed(log) = ended.await?? {
            bail!("cloud-init has failed on the management cluster's node:\n{log}");
        }
        let management = Self {
            kubectl: stage.kubectl("management"),
            clusterctl: stage.inputs.capi().join("clusterctl"),
            home: stage.inputs.scratch().join("clusterctl"),
        };
        let kubectl = &management.kubectl;
        fs::copy(node.file("etc/kubernetes/admin.conf"), &kubectl.kubeconfig)?;
        management.configure_clusterctl(stage).await?;

        cert_manager::define_kinds(kubectl).await?;
        management.clusterctl(&["init", "--infrastructure=ironherd"], &[]).await?;
        progress.say("clusterctl init has ended");
        cert_manager::issue_all(kubectl, &stage.authority).await?;
        let providers_run = async || {
            let get = ["get", "deployments", "--all-namespaces", "--output=json"];
            let deployments = kubectl.items(&get).await?;
            ensure!(deployments.len() == PROVIDERS.len() + 1, "a provider has no Deployment");
            deployments.iter().try_for_each(ensure_ready)
        };
        progress.until("the Pods of Cluster API and ironherd are ready", providers_run).await?;
        Ok(management)
    }

    /// Runs clusterctl with these variables, and none of the user's.
    pub(super) async fn clusterctl(
        &self,
        args: &[&str],
        variables: &[(&str, String)],
    ) -> Result<String> {
        let mut clusterctl = Command::new(&self.clusterctl);
        clusterctl.env_clear().envs(variables.iter().cloned());
        clusterctl.env("HOME", &self.home).env("KUBECONFIG", &self.kubectl.kubeconfig);
        output(clusterctl.env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true").args(args), "").await
    }

    /// Puts Cluster API into the repository, beside ironherd's release.
    async fn configure_clusterctl(&self, stage: &Stage) -> Result<()> {
        let (capi, repository) = (stage.inputs.capi(), stage.inputs.repository());
        let version = self.clusterctl(&["version", "--output=short"], &[]).await?;
        let ironherd =
            repository.join("infrastructure-ironherd/latest/infrastructure-components.yaml");
        let mut providers =
            vec![json!({"name": "ironherd", "type": "InfrastructureProvider", "url": ironherd})];
        for Provider { name, type_, label, components } in PROVIDERS {
            let release = repository.join(label).join(version.trim());
            fs::create_dir_all(&release)?;
            fs::copy(capi.join(METADATA), release.join(METADATA))?;
            let manifests = for_a_busy_machine(&fs::read_to_string(capi.join(components))?)?;
            fs::write(release.join(components), manifests)?;
            providers.push(json!({"name": name, "type": type_, "url": release.join(components)}));
        }
        // Point cert-manager at a missing file, so that clusterctl fails instead of downloading it.
        let cert_manager = json!({"url": repository.join("cert-manager/latest/none.yaml")});
        let config = json!({"providers": providers, "cert-manager": cert_manager});
        let folder = self.home.join(".config/cluster-api");
        fs::create_dir_all(&folder)?;
        Ok(fs::write(folder.join("clusterctl.yaml"), config.to_string())?)
    }
}

/// Adds a CPU request and longer probe timeouts to the Deployments. Cluster API's managers request
/// no CPU, and are restarted if three probes in a row take over a second.
fn for_a_busy_machine(components: &str) -> Result<String> {
    let documents = components.split(SEPARATOR).map(|document| {
        if !document.lines().any(|line| line == "kind: Deployment") {
            return Ok(document.to_owned());
        }
        let mut deployment: Value = serde_saphyr::from_str(document)?;
        let manager = deployment.pointer_mut("/spec/template/spec/containers/0");
        let manager = manager.context("a Deployment has no container")?;
        manager["resources"]["requests"]["cpu"] = json!("200m");
        for (probe, seconds) in [("livenessProbe", 60), ("readinessProbe", 2)] {
            manager[probe]["periodSeconds"] = json!(seconds);
            manager[probe]["timeoutSeconds"] = json!(60);
        }
        Ok(deployment.to_string())
    });
    Ok(documents.collect::<Result<Vec<_>>>()?.join(SEPARATOR))
}

fn ensure_ready(deployment: &Value) -> Result<()> {
    let is_ready = deployment["status"]["readyReplicas"] == deployment["spec"]["replicas"];
    ensure!(is_ready, "{} is not ready", name(deployment));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_deployment_changes_and_it_keeps_its_variables() {
        let other = "kind: Role\nrules:\n  - kind: Deployment";
        let deployment = "kind: Deployment\nspec: {template: {spec: {containers: [\n  \
            {args: ['--a=${A:=1}'], livenessProbe: {httpGet: {port: health}}}]}}}";
        let changed = for_a_busy_machine(&[other, deployment].join(SEPARATOR)).unwrap();
        let (first, second) = changed.split_once(SEPARATOR).unwrap();
        assert_eq!(first, other);

        let deployment: Value = serde_json::from_str(second).unwrap();
        let manager = &deployment["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(manager["args"][0], "--a=${A:=1}");
        assert_eq!(manager["livenessProbe"]["httpGet"]["port"], "health");
        assert_eq!(manager["livenessProbe"]["timeoutSeconds"], 60);
    }
}
