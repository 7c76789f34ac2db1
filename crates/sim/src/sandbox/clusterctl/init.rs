//! Sets up a management cluster with `clusterctl init`.

use anyhow::Result;

use super::Clusterctl;
use crate::sandbox::{Builder, ControlPlane, Sandbox, cert_manager_crds};

/// Where ironherd is installed unless another namespace is named.
pub const DEFAULT_NAMESPACE: &str = "ironherd-system";

const PROVIDER: &str = "--infrastructure=ironherd";

impl Clusterctl {
    /// Starts a sandbox on a new management cluster, in which one command has installed everything.
    pub async fn init(&self, builder: Builder) -> Result<Sandbox> {
        let management = self.management_cluster(&["init", PROVIDER]).await?;
        start_sandbox(builder, management, DEFAULT_NAMESPACE).await
    }

    /// Like [`Self::init`], but with ironherd in `namespace`. That needs a second
    /// `clusterctl init`, because `--target-namespace` applies to every provider that a command
    /// installs.
    pub async fn init_in(&self, builder: Builder, namespace: &str) -> Result<Sandbox> {
        let management = self.management_cluster(&["init"]).await?;
        // Each `init` tests cert-manager in this namespace, then deletes it. Wait until it is gone.
        let is_gone = ["wait", "namespace/cert-manager-test", "--for=delete", "--timeout=5m"];
        management.kubectl(is_gone).await?;
        self.run(&management, &["init", PROVIDER, "--target-namespace", namespace]).await?;
        await_crds(&management).await?;
        start_sandbox(builder, management, namespace).await
    }

    async fn management_cluster(&self, init: &[&str]) -> Result<ControlPlane> {
        let management = ControlPlane::empty().await?;
        self.create(&management, &cert_manager_crds()).await?;
        await_crds(&management).await?;
        self.run(&management, init).await?;
        await_crds(&management).await?;
        management.start_managers(&self.programs).await?;
        Ok(management)
    }
}

/// Starts a sandbox whose operator uses the installed ServiceAccount and serves its webhooks.
async fn start_sandbox(
    builder: Builder,
    management: ControlPlane,
    namespace: &str,
) -> Result<Sandbox> {
    use_service_account(&management, namespace).await?;
    let webhooks = management.route_webhooks(namespace).await?;
    let sandbox = builder
        .control_plane(management)
        .flag("--skip-webhooks=false")
        .flag(format!("--webhook-bind-address={}", webhooks.address))
        .flag(format!("--webhook-cert-dir={}", webhooks.certificates.display()))
        .flag(format!("--leader-elect-namespace={namespace}"))
        .start()
        .await?;
    sandbox.operator().wait_until_ready().await?;
    Ok(sandbox)
}

async fn await_crds(management: &ControlPlane) -> Result<()> {
    let established = ["wait", "crd", "--all", "--for=condition=Established", "--timeout=5m"];
    management.kubectl(established).await.map(drop)
}

/// Replaces the token in the operator's kubeconfig.
async fn use_service_account(management: &ControlPlane, namespace: &str) -> Result<()> {
    let request = ["create", "token", "ironherd", "--namespace", namespace, "--duration=24h"];
    let token = format!("--token={}", management.kubectl(request).await?.trim());
    let file = format!("--kubeconfig={}", management.operator_kubeconfig().display());
    management.kubectl([&file, "config", "set-credentials", "user", &token]).await.map(drop)
}
