//! Running other programs.

use std::{env, process::Command};

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::workspace_root;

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
    // `cargo run` describes xtask in these, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command on our terminal, and fails if it does.
pub(crate) fn run(what: &str, command: &mut Command) -> Result<()> {
    eprintln!("==> {what}");
    let status = command.status().with_context(|| format!("cannot start {what}"))?;
    ensure!(status.success(), "{what} failed with {status}");
    Ok(())
}

/// Fails with `remedy` unless `probe` succeeds.
pub(crate) fn require(tool: &str, probe: &mut Command, remedy: &str) -> Result<()> {
    let works = probe.output().is_ok_and(|output| output.status.success());
    ensure!(works, "{tool} is missing: {remedy}");
    Ok(())
}

/// The operator drives servers through the system's SSH client.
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
    }
}
