//! The releases of Cluster API and ironherd, laid out as clusterctl reads a local repository.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::json;
use tokio::process::Command;

use super::{Clusterctl, output};
use crate::sandbox::{Tools, workspace_root};

const METADATA: &str = "metadata.yaml";
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// The name, type, folder and manifests of each provider in `CAPI_BIN`.
const CLUSTER_API: [[&str; 4]; 3] = [
    ["cluster-api", "CoreProvider", "cluster-api", "core-components.yaml"],
    ["kubeadm", "BootstrapProvider", "bootstrap-kubeadm", "bootstrap-components.yaml"],
    ["kubeadm", "ControlPlaneProvider", "control-plane-kubeadm", "control-plane-components.yaml"],
];

impl Clusterctl {
    /// Fills the repository, and writes the configuration that names it.
    pub(super) async fn configure(&self) -> Result<()> {
        let repository = self.home.path().join("repository");
        let mut command = self.command(Path::new("/dev/null"));
        let version = output(command.args(["version", "--output=short"])).await?;
        let mut providers = Vec::new();
        for [name, type_, folder, components] in CLUSTER_API {
            let release = repository.join(folder).join(version.trim());
            fs::create_dir_all(&release)?;
            for file in [METADATA, components] {
                fs::copy(self.programs.join(file), release.join(file))?;
            }
            providers.push(json!({"name": name, "type": type_, "url": release.join(components)}));
        }
        let release = repository.join("infrastructure-ironherd").join(VERSION);
        let url = release.join("infrastructure-components.yaml");
        copy_templates(&release)?;
        fs::write(&url, components().await?)?;
        providers.push(json!({"name": "ironherd", "type": "InfrastructureProvider", "url": url}));

        // Name a file that does not exist, so that clusterctl never fetches cert-manager from
        // GitHub.
        let cert_manager = json!({"url": repository.join("cert-manager/latest/absent.yaml")});
        fs::create_dir_all(self.home.path().join(".config/cluster-api"))?;
        let settings = json!({"providers": providers, "cert-manager": cert_manager});
        self.home.write(".config/cluster-api/clusterctl.yaml", settings.to_string()).map(drop)
    }
}

fn copy_templates(release: &Path) -> Result<()> {
    let deploy = workspace_root().join("deploy");
    fs::create_dir_all(release)?;
    fs::copy(deploy.join(METADATA), release.join(METADATA))?;
    for template in fs::read_dir(deploy.join("templates"))? {
        let template = template?;
        fs::copy(template.path(), release.join(template.file_name()))?;
    }
    Ok(())
}

/// The manifests in `deploy`, built with kustomize and given a full image name. A test of
/// `cargo xtask dist` checks that a release differs from them only in one variable.
async fn components() -> Result<String> {
    let mut kubectl = Command::new(Tools::find().await?.kubectl());
    let base = output(kubectl.arg("kustomize").arg(workspace_root().join("deploy"))).await?;
    Ok(base.replace("image: ironherd\n", &format!("image: registry.invalid/ironherd:{VERSION}\n")))
}
