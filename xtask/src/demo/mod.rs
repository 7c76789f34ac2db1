//! `cargo xtask demo`: the real operator and a real API server, with simulated servers.

mod stage;
mod story;
mod view;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use ironherd_sim::sandbox::{ControlPlane, Sandbox};
use serde_json::Value;
use tokio::signal::ctrl_c;

use self::stage::Stage;
use crate::command::{cargo, require_ssh};

const OPERATOR: &str = "ironherd";

pub(crate) async fn run(keep: bool, operator: Option<PathBuf>) -> Result<()> {
    require_ssh()?;
    let operator = operator.map_or_else(build_operator, Ok)?;

    // Dropping the stage ends every process and removes every file.
    let interrupt = ctrl_c();
    tokio::pin!(interrupt);
    let stage = tokio::select! {
        stage = perform(&operator) => stage?,
        _ = &mut interrupt => bail!("interrupted"),
    };
    if keep {
        stage.say(&invitation(&stage.sandbox)?).await?;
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
    let nodes = sandbox.start_workload(story::CLUSTER).await?;
    let stage = Stage::new(sandbox, nodes);
    tokio::select! {
        played = stage.play(story::SCENES) => played?,
        failed = stage.follow() => match failed? {},
    }
    Ok(stage)
}

/// Builds the operator and returns its path, wherever Cargo is set to put it.
fn build_operator() -> Result<PathBuf> {
    eprintln!("Building the operator.");
    // With `--workspace`, dependencies get the features that they have in the tests.
    let build = cargo(&["build", "--workspace", "--bin", OPERATOR])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(build.status.success(), "the operator does not build");
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo has built no executable")
}

fn invitation(sandbox: &Sandbox) -> Result<String> {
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
