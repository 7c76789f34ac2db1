//! Running other programs.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::workspace_root;
use serde_json::Value;

/// A program, run in the workspace's root.
pub(crate) fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.current_dir(workspace_root());
    command
}

/// Cargo, as if started from a shell.
pub(crate) fn cargo(args: &[&str]) -> Command {
    let mut cargo = program(env!("CARGO"));
    cargo.args(args);
    // `cargo run` sets these for xtask. If inherited, they make build scripts run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command on our terminal, says how long it took, and fails if it does.
pub(crate) fn run(what: &str, command: &mut Command) -> Result<()> {
    eprintln!("==> {what}");
    let began = Instant::now();
    let status = command.status().with_context(|| format!("cannot start {what}"))?;
    report(what, began.elapsed(), status)
}

/// A command that has ended, and what it has printed.
pub(crate) struct Captured {
    what: &'static str,
    took: Duration,
    output: Output,
}

/// Runs a command and keeps its output, so that it does not mix with another command's.
pub(crate) fn capture(what: &'static str, command: &mut Command) -> Result<Captured> {
    eprintln!("==> {what}, in the background");
    let began = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {what}"))?;
    Ok(Captured { what, took: began.elapsed(), output })
}

impl Captured {
    /// Prints the output, and fails if the command has.
    pub(crate) fn show(self) -> Result<()> {
        io::stdout().write_all(&self.output.stdout)?;
        io::stderr().write_all(&self.output.stderr)?;
        report(self.what, self.took, self.output.status)
    }
}

fn report(what: &str, took: Duration, status: ExitStatus) -> Result<()> {
    eprintln!("==> {what}: {} s", took.as_secs());
    ensure!(status.success(), "{what} failed with {status}");
    Ok(())
}

/// Builds the operator with the workspace's dependency features, to reuse the tests' build.
pub(crate) fn build_operator() -> Result<PathBuf> {
    build_operator_with(&["--workspace"])
}

/// Builds the operator as its image does.
pub(crate) fn build_released_operator() -> Result<PathBuf> {
    build_operator_with(&["--package=ironherd", "--release"])
}

/// Builds the operator, and returns the path of the executable as Cargo reports it.
fn build_operator_with(flags: &[&str]) -> Result<PathBuf> {
    eprintln!("Building the operator.");
    let build = cargo(&["build", "--bin", "ironherd"])
        .args(flags)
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

/// Fails with `remedy` unless `probe` succeeds.
pub(crate) fn require(tool: &str, probe: &mut Command, remedy: &str) -> Result<()> {
    let works = probe.output().is_ok_and(|output| output.status.success());
    ensure!(works, "{tool} is missing: {remedy}");
    Ok(())
}

/// Fails unless `ssh` is installed, which the operator uses to reach servers.
pub(crate) fn require_ssh() -> Result<()> {
    require("ssh", program("ssh").arg("-V"), "install OpenSSH's client (Debian: openssh-client)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_or_broken_tool_is_named_with_its_remedy() {
        for name in ["./no-such-tool", "false"] {
            let error = require("tool", &mut program(name), "get it").unwrap_err();
            assert_eq!(error.to_string(), "tool is missing: get it");
        }
    }

    #[test]
    fn a_failing_step_fails() {
        run("step", &mut program("true")).unwrap();
        assert!(run("step", &mut program("false")).is_err());
        assert!(capture("step", &mut program("false")).unwrap().show().is_err());
    }
}
