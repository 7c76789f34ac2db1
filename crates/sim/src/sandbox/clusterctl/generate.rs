//! A cluster from `clusterctl generate cluster`, with the few changes that a sandbox needs.

use anyhow::{Context, Result};
use ironherd_api::names::annotation::JOIN_DELAY;
use serde_json::{Value, json};

use super::{Clusterctl, output};
use crate::sandbox::{
    CLOUD_TOKEN, Kind, ROBOT_PASSWORD, ROBOT_USER, Sandbox,
    authority::Authority,
    free_address,
    manifests::{
        add_cluster_secret, key_data,
        pool::{ETCD_SECRETS, external_etcd},
    },
};

/// The label of the hosts that a generated cluster may claim, and its value.
pub const HOST_POOL: (&str, &str) = ("baremetal-pool", "sandbox");

const KEY_NAME: &str = "admin";

impl Clusterctl {
    /// Creates a cluster of a flavor, with this many machines in the control plane and in each
    /// pool. Also creates the Secrets `hcloud` and `robot-ssh`, which the flavors name.
    pub async fn create_cluster(
        &self,
        sandbox: &Sandbox,
        name: &str,
        flavor: &str,
        version: &str,
        [control_plane, workers]: [u32; 2],
    ) -> Result<()> {
        let mut command = self.command(sandbox.control_plane().kubeconfig());
        command.args(["generate", "cluster", name, "--flavor", flavor]);
        command.args(["--target-namespace", sandbox.namespace(), "--kubernetes-version", version]);
        command.arg(format!("--control-plane-machine-count={control_plane}"));
        command.arg(format!("--worker-machine-count={workers}")).envs([
            ("BAREMETAL_POOL", HOST_POOL.1),
            ("CONTROL_PLANE_ENDPOINT_HOST", "127.0.0.1"),
            ("CONTROL_PLANE_ENDPOINT_PORT", &free_address()?.port().to_string()),
            ("HCLOUD_CONTROL_PLANE_MACHINE_TYPE", "cx33"),
            ("HCLOUD_REGION", "fsn1"),
            ("HCLOUD_WORKER_MACHINE_TYPE", "cx23"),
            ("SSH_KEY_NAME", KEY_NAME),
        ]);
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&output(&mut command).await?)?;
        for object in &mut objects {
            adapt(object, sandbox.hetzner().ssh_port());
        }

        create_credentials(sandbox).await?;
        for purpose in ETCD_SECRETS {
            let data = Authority::generate()?.0.as_secret_data();
            add_cluster_secret(sandbox, name, purpose, data).await?;
        }
        self.create(sandbox.control_plane(), &objects).await
    }
}

/// Adapts a generated template to the sandbox: an external etcd because no etcd member runs, the
/// simulator's SSH port, and a short join delay because no cloud controller manager runs.
fn adapt(object: &mut Value, ssh_port: u16) {
    let has_delay = object["spec"]["template"]["metadata"]["annotations"][JOIN_DELAY].is_string();
    let etcd = json!({"spec": {"kubeadmConfigSpec": {"clusterConfiguration": external_etcd()}}});
    let template = match Kind::of(object) {
        Some(Kind::KubeadmControlPlane) => return json_patch::merge(object, &etcd),
        Some(Kind::KubeadmControlPlaneTemplate) => etcd,
        Some(Kind::BareMetalTemplate) => {
            json!({"spec": {"sshSpec": {"portAfterInstallImage": ssh_port}}})
        }
        Some(Kind::HetznerClusterTemplate) if has_delay => {
            json!({"metadata": {"annotations": {JOIN_DELAY: "1s"}}})
        }
        _ => return,
    };
    json_patch::merge(&mut object["spec"]["template"], &template);
}

async fn create_credentials(sandbox: &Sandbox) -> Result<()> {
    let key = key_data(KEY_NAME)?;
    sandbox.cloud().add_key(KEY_NAME, key["ssh-publickey"].as_str().context("no public key")?)?;
    let logins =
        json!({"hcloud": CLOUD_TOKEN, "robot-user": ROBOT_USER, "robot-password": ROBOT_PASSWORD});
    for (name, data) in [("hcloud", logins), ("robot-ssh", key)] {
        sandbox.apply(Kind::Secret, name, json!({"stringData": data})).await?;
    }
    Ok(())
}
