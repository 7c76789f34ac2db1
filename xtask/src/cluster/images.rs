//! The container images, put together from layers with no container engine.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ironherd_sim::hetzner::Simulator;
use serde_json::{Value, json};

use super::mirror::Mirror;

pub(super) const OPERATOR: &str = "registry.test/ironherd:dev";
pub(super) const CLOUD_CONTROLLER: &str = "registry.test/hcloud-cloud-controller-manager:dev";
pub(super) const CLOUD_CONTROLLER_PROGRAM: &str = "hcloud-cloud-controller-manager";
/// Cluster API's managers. Each name is both a file in `CAPI_BIN` and an image.
pub(super) const MANAGERS: [&str; 3] =
    ["cluster-api-controller", "kubeadm-bootstrap-controller", "kubeadm-control-plane-controller"];

/// The operator's `--settling-time`, shortened from the default of two minutes.
const SETTLING_TIME: &str = "15s";

pub(super) struct Sources {
    /// The archives from `assemble.sh`.
    pub(super) layers: PathBuf,
    pub(super) capi: PathBuf,
    pub(super) operator: PathBuf,
    /// The certificate that the cloud controller manager must trust.
    pub(super) authority: String,
}

pub(super) fn add_all(mirror: &mut Mirror, sources: &Sources, hetzner: &Simulator) -> Result<()> {
    let archive = |name: &str| sources.layers.join(format!("{name}.tar"));
    let read = |file: PathBuf| fs::read(&file).with_context(|| format!("cannot read {file:?}"));
    let base = mirror.add_layer(archive("base"))?;

    let pause = mirror.add_layer(archive("pause"))?;
    mirror.add_image("pause", &[&base, &pause], config(&["catatonit", "-P"]))?;
    for name in [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kube-proxy",
        "coredns",
    ] {
        let layer = mirror.add_layer(archive(name))?;
        mirror.add_image(name, &[&base, &layer], config(&[name]))?;
    }
    for name in MANAGERS {
        let layer = mirror.add_file("usr/bin/manager", &read(sources.capi.join(name))?)?;
        mirror.add_image(name, &[&base, &layer], config(&["/manager"]))?;
    }
    // The cloud controller manager is optional: only some scenarios need it.
    if let Ok(program) = read(sources.capi.join(CLOUD_CONTROLLER_PROGRAM)) {
        let program = mirror.add_file("manager", &program)?;
        let trust = mirror.add_file("etc/ssl/cert.pem", sources.authority.as_bytes())?;
        mirror.add_image(CLOUD_CONTROLLER_PROGRAM, &[&program, &trust], config(&["/manager"]))?;
    }

    // The operator's image, as in deploy/Dockerfile. The test's flags are in the entrypoint, so
    // that the manifests need no change.
    let debian = mirror.add_layer(archive("debian"))?;
    let program = mirror.add_file("usr/local/bin/ironherd", &read(sources.operator.clone())?)?;
    let mut config = config(&[
        "/usr/local/bin/ironherd",
        &format!("--robot-url={}", hetzner.robot_url()),
        &format!("--hcloud-url={}", hetzner.cloud_url()),
        &format!("--settling-time={SETTLING_TIME}"),
    ]);
    config["User"] = json!("65532:65532");
    mirror.add_image("ironherd", &[&debian, &program], config)
}

fn config(entrypoint: &[&str]) -> Value {
    json!({"Entrypoint": entrypoint, "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"]})
}
