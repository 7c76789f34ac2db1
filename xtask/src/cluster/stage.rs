//! The environment that all nodes of a run share: the network, the simulator and the mirror.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::{Simulator, Timing};
use ironherd_sim::sandbox::workspace_root;
use tokio::process::Command;

use super::cgroups::Cgroups;
use super::forwarder::Forwarder;
use super::images::{self, Sources};
use super::kubectl::{Kubectl, output};
use super::mirror::Mirror;
use super::{network, node_file};
use crate::authority::Authority;

const HTTPS: u16 = 443;
const TIMING: Timing = Timing {
    reboot: Duration::from_secs(3),
    install: Duration::from_secs(3),
    cloud_init: Duration::from_secs(1),
};

/// The folder in which the first process passes its inputs to the second, inside the namespaces.
pub(super) struct Inputs(pub(super) PathBuf);

impl Inputs {
    /// Creates the folder, replacing that of the last run.
    pub(super) fn gather(capi: &Path, cached: &Path, operator: &Path) -> Result<Self> {
        let inputs = Self(workspace_root().join("target/cluster-test"));
        if inputs.0.exists() {
            fs::remove_dir_all(&inputs.0)?;
        }
        fs::create_dir_all(inputs.logs())?;
        fs::create_dir(inputs.scratch())?;
        symlink(capi, inputs.capi())?;
        symlink(cached, inputs.0.join("cached"))?;
        // A copy, so that a build during the run changes nothing.
        fs::copy(operator, inputs.0.join("ironherd"))
            .with_context(|| format!("cannot copy {}", operator.display()))?;
        Ok(inputs)
    }

    /// Records the PID for `nsenter`, which the second process cannot see from its PID namespace.
    pub(super) fn note_process(&self, id: u32) -> Result<()> {
        Ok(fs::write(self.0.join("process"), id.to_string())?)
    }

    pub(super) fn capi(&self) -> PathBuf {
        self.0.join("capi")
    }

    /// One of the folders from `assemble.sh`.
    pub(super) fn cached(&self, name: &str) -> PathBuf {
        self.0.join("cached").join(name)
    }

    /// The local provider repository for clusterctl.
    pub(super) fn repository(&self) -> PathBuf {
        self.0.join("repository")
    }

    pub(super) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// A tmpfs for the nodes' disks and all keys, visible only inside the mount namespace.
    pub(super) fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }
}

pub(super) struct Stage {
    pub(super) inputs: Inputs,
    pub(super) hetzner: Simulator,
    pub(super) authority: Authority,
    pub(super) cgroups: Cgroups,
    _forwarders: [Forwarder; 2],
}

impl Stage {
    pub(super) async fn set(inputs: Inputs) -> Result<Self> {
        let cgroups = Cgroups::of_run()?;
        // Give the simulator and the load balancers enough CPU to compete with the nodes.
        let own = cgroups.child("test");
        own.create().and_then(|()| own.set_cpu_weight(8)).and_then(|()| own.enter())?;

        output(Command::new("bash").arg(node_file("network.sh")), "").await?;
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "mode=700,size=32g", "tmpfs"]).arg(inputs.scratch());
        output(&mut mount, "").await?;

        let hetzner = Simulator::start_at(network::SIMULATOR, TIMING).await?;
        let authority = Authority::new()?;
        let mut mirror = Mirror::new(inputs.cached("packages"), inputs.scratch().join("blobs"))?;
        let sources = Sources {
            layers: inputs.cached("layers"),
            capi: inputs.capi(),
            operator: inputs.0.join("ironherd"),
            authority: authority.pem(),
        };
        images::add_all(&mut mirror, &sources, &hetzner)?;

        let behind_tls = async |address, names: &[&str], target: SocketAddr| {
            let tls = Some(authority.acceptor(names)?);
            let forwarder = Forwarder::listen(SocketAddr::from((address, HTTPS)), tls).await?;
            forwarder.set_targets(vec![target]);
            anyhow::Ok(forwarder)
        };
        let robot = hetzner.robot_url().trim_start_matches("http://").parse()?;
        let _forwarders = [
            behind_tls(network::GATEWAY, &network::MIRRORED_NAMES, mirror.serve().await?).await?,
            behind_tls(network::ROBOT, &[network::ROBOT_NAME], robot).await?,
        ];
        Ok(Self { inputs, hetzner, authority, cgroups, _forwarders })
    }

    /// kubectl for a cluster, once its kubeconfig is written.
    pub(super) fn kubectl(&self, cluster: &str) -> Kubectl {
        Kubectl {
            program: self.inputs.cached("kubectl"),
            kubeconfig: self.inputs.scratch().join(format!("{cluster}.kubeconfig")),
            namespace: "default",
        }
    }

    /// Instructions for inspecting a run that `--keep` has left running.
    pub(super) fn access_instructions(&self, cluster: &str) -> String {
        let process = fs::read_to_string(self.inputs.0.join("process")).unwrap_or_default();
        let Kubectl { program, kubeconfig, .. } = self.kubectl(cluster);
        format!(
            "Everything keeps running until Ctrl-C. To inspect the cluster:\n  \
             nsenter --target {process} --net --mount {} --kubeconfig {} get nodes\n\
             The kubeconfigs of the other clusters are in the same folder.",
            program.display(),
            kubeconfig.display(),
        )
    }
}
