//! What all nodes of a run have around them: the network, the simulator and the mirror.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::{Simulator, Timing};
use ironherd_sim::sandbox::workspace_root;
use tokio::process::Command;

use super::authority::Authority;
use super::cgroups::Cgroups;
use super::forwarder::Forwarder;
use super::images::{self, Sources};
use super::kubectl::{Kubectl, output};
use super::mirror::Mirror;
use super::{network, node_file};

const HTTPS: u16 = 443;
const TIMING: Timing = Timing {
    reboot: Duration::from_secs(3),
    install: Duration::from_secs(3),
    cloud_init: Duration::from_secs(1),
};

/// The folder through which the first process hands over to the second.
pub(super) struct Inputs(pub(super) PathBuf);

impl Inputs {
    /// Replaces the folder of the last run.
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

    /// The second process cannot see by which ID the machine knows its namespaces.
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

    /// The providers, as clusterctl reads them.
    pub(super) fn repository(&self) -> PathBuf {
        self.0.join("repository")
    }

    pub(super) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// In memory, and seen only from inside. It has the nodes' disks and all keys.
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
        // The simulator and the balancers must not starve beside the nodes.
        let own = cgroups.child("test");
        own.create().and_then(|()| own.favor(8)).and_then(|()| own.enter())?;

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

    /// How to look around in a run that is kept.
    pub(super) fn invitation(&self, cluster: &str) -> String {
        let process = fs::read_to_string(self.inputs.0.join("process")).unwrap_or_default();
        let Kubectl { program, kubeconfig, .. } = self.kubectl(cluster);
        format!(
            "All stays until Ctrl-C. Look around with:\n  \
             nsenter --target {process} --net --mount {} --kubeconfig {} get nodes\n\
             The kubeconfig of each other cluster lies beside that one.",
            program.display(),
            kubeconfig.display(),
        )
    }
}
