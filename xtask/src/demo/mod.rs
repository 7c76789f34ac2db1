//! `cargo xtask demo`: the real operator and a real API server, with simulated servers.

mod stage;
mod story;
mod view;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ironherd_sim::sandbox::{ControlPlane, Sandbox};
use tokio::signal::ctrl_c;

use self::stage::Stage;
use crate::command::{build_operator, require_ssh};

pub(crate) async fn run(keep: bool, operator: Option<PathBuf>) -> Result<()> {
    require_ssh()?;
    let operator = operator.map_or_else(build_operator, Ok)?;

    // On Ctrl-C, dropping the `Stage` stops every process and removes every file.
    let interrupt = ctrl_c();
    tokio::pin!(interrupt);
    let stage = tokio::select! {
        stage = perform(&operator) => stage?,
        _ = &mut interrupt => bail!("interrupted"),
    };
    if keep {
        stage.say(&access_instructions(&stage.sandbox)?).await?;
        tokio::select! {
            failed = stage.follow() => match failed? {},
            _ = interrupt => {}
        }
    }
    Ok(())
}

async fn perform(operator: &Path) -> Result<Stage> {
    println!("Starting etcd, kube-apiserver, the operator, and a simulated Hetzner and Nodes.");
    let sandbox = Sandbox::builder(operator)
        .control_plane(ControlPlane::start().await?)
        .namespace("default")
        .timing(story::timing())
        .flag("--settling-time=1s")
        .flag("--log-level=info");
    let sandbox = sandbox.start().await?;
    let nodes = sandbox.start_workload(story::CLUSTER);
    let stage = Stage::new(sandbox, nodes);
    tokio::select! {
        played = stage.play(story::SCENES) => played?,
        failed = stage.follow() => match failed? {},
    }
    Ok(stage)
}

fn access_instructions(sandbox: &Sandbox) -> Result<String> {
    let quote = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
    let kubeconfig = quote(sandbox.control_plane().kubeconfig())?;
    let kubectl = quote(&sandbox.control_plane().tools().kubectl().with_file_name(""))?;
    let log = quote(&sandbox.operator().log_file())?;
    let (spare, inspect) = (story::SPARE.name, ironherd_api::names::annotation::INSPECT);
    Ok(format!(
        "
The sandbox runs until Ctrl-C. In another terminal, try:

export KUBECONFIG={kubeconfig}
export PATH={kubectl}:\"$PATH\"
kubectl get hbmh
kubectl describe hbmh {spare}
kubectl annotate hbmh {spare} {inspect}=
kubectl explain hbmh.spec.rootDeviceHints
tail -f {log}"
    ))
}
