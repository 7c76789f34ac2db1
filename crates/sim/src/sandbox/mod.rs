//! Runs the operator's binary against a real API server and the simulated Hetzner, on loopback.
//!
//! ```no_run
//! use ironherd_sim::sandbox::{Kind, Sandbox};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let sandbox = Sandbox::builder("target/debug/ironherd").start().await?;
//! sandbox.add_server(101)?;
//! sandbox.create_cluster("prod").await?;
//! sandbox.create_host("rack-1", 101).await?;
//! sandbox.wait_for_state("rack-1", "invalid").await?;
//! sandbox.paste_suggested_hints("rack-1").await?;
//! sandbox.create_machine("worker", "prod").await?;
//! sandbox.wait_for(Kind::Machine, "worker", "is provisioned", |it| it.is_provisioned()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! With `CAPI_BIN`, Cluster API's real managers and kube-controller-manager run. Otherwise
//! in-process stand-ins replace them. Tests are written the same way for both.

mod audit;
mod authority;
mod capi;
pub mod clusterctl;
mod control_plane;
mod guest;
mod kind;
mod kubeconfig;
mod leaks;
mod manifests;
mod mirror;
mod namespace;
mod object;
mod operator;
mod process;
mod relay;
mod relocation;
mod scenario;
mod snapshot;
mod task;
#[cfg(test)]
mod tests;
mod tools;
mod wait;
mod workload;

use std::path::{Path, PathBuf};

pub use self::{
    audit::ApiRequest,
    control_plane::{Backup, ControlPlane, WebhookServer, cert_manager_crds, cluster_api_folder},
    guest::{DATA_DISK_WWN, Firmware, Guest, GuestSpec, NVME_WWNS},
    kind::Kind,
    leaks::{CLOUD_TOKEN, ROBOT_PASSWORD, ROBOT_USER},
    manifests::{HealthCheck, Manifests, Servers, bootstrap_data},
    namespace::Namespace,
    object::{Condition, Object},
    operator::Operator,
    process::free_address,
    relay::relay,
    scenario::{Builder, Sandbox},
    snapshot::{Event, Snapshot},
    tools::{Tools, cache_folder},
    wait::eventually,
    workload::Workload,
};

/// The checkout from which this crate was built.
pub fn workspace_root() -> &'static Path {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("this crate lies in the workspace's folder `crates`")
}

/// The path in an environment variable, unless that is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Writes an executable shell script from a child process. If this process opened the file, a
/// concurrent fork could inherit it, and running the script would fail with "text file busy".
fn write_script(path: &Path, script: &str) {
    let mut writer = std::process::Command::new("/bin/sh");
    writer.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#]);
    let status = writer.arg(path).arg(script).status();
    assert!(status.is_ok_and(|it| it.success()), "cannot write {}", path.display());
}
