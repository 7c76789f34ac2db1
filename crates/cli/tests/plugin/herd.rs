//! Runs the plugin.

use std::process::Stdio;

use anyhow::Result;
use ironherd_sim::sandbox::Sandbox;
use serde_json::Value;
use tokio::process::Command;

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) async fn of(command: &mut Command) -> Result<Self> {
        let output = command.output().await?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
        Ok(Self { code: output.status.code(), stdout: stdout?, stderr: stderr? })
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that standard output or standard error contains `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text}: {self:#?}");
        self
    }

    pub(crate) fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.stdout)?)
    }
}

/// A command that runs the plugin without inheriting a kubeconfig, credentials or a proxy.
pub(crate) fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-herd"));
    let inherited = ["PATH", "LLVM_PROFILE_FILE"].map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(inherited.into_iter().flatten());
    command.args(line.split(' ')).stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) fn command_in(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = command(line);
    command.arg("--kubeconfig").arg(sandbox.control_plane().kubeconfig());
    command.args(["-n", sandbox.namespace()]);
    command
}

pub(crate) async fn herd(sandbox: &Sandbox, line: &str) -> Result<Run> {
    Run::of(&mut command_in(sandbox, line)).await
}

pub(crate) async fn sandbox() -> Result<Sandbox> {
    Sandbox::builder("no-operator").operator_stopped().start().await
}
