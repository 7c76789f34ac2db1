//! The scripts in `xtask/conformance`, and the virtual environment that runs them.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::workspace_root;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::command::{self, program, require};

pub(super) struct Python {
    scripts: PathBuf,
    /// The environment, and the caches of the tools.
    home: PathBuf,
}

impl Python {
    /// Makes the environment, unless it has the pinned versions already.
    pub(super) fn prepare() -> Result<Self> {
        let scripts = workspace_root().join("xtask/conformance");
        let python = Self { scripts, home: workspace_root().join("target/conformance") };
        let [wanted, installed] =
            [&python.scripts, &python.home].map(|it| it.join("requirements.txt"));
        if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
            let probe = "import ensurepip, sys; assert sys.version_info >= (3, 10)";
            let remedy = "install it (Debian: python3-venv)";
            require("Python 3.10 or later", program("python3").args(["-c", probe]), remedy)?;
            let venv = ["-m", "venv", "--clear"];
            command::run("a Python environment", program("python3").args(venv).arg(&python.home))?;
            let install = ["-m", "pip", "install", "--quiet", "--no-compile", "--requirement"];
            let mut pip = python.command();
            pip.env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
            command::run("pip", pip.args(install).arg(&wanted))?;
            fs::copy(wanted, installed)?;
        }
        Ok(python)
    }

    pub(super) fn lint(&self) -> Result<()> {
        for tool in [&["ruff", "format", "--check"][..], &["ruff", "check"], &["mypy"]] {
            command::run(&tool.join(" "), self.command().arg("-m").args(tool).arg("."))?;
        }
        Ok(())
    }

    /// Runs a script with `input` on its standard input. Returns the JSON that it prints, if any.
    pub(super) async fn run(&self, script: &str, input: &Value) -> Result<Value> {
        let mut python = tokio::process::Command::from(self.command());
        // Bypass any proxy: the scripts connect only to loopback.
        python.arg(script).env("NO_PROXY", "*").env("no_proxy", "*").kill_on_drop(true);
        let piped = python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().with_context(|| format!("cannot start {script}"))?;
        child.stdin.take().context("no input")?.write_all(input.to_string().as_bytes()).await?;
        let output = child.wait_with_output().await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{script} has failed:\n{errors}");
        match output.stdout.trim_ascii() {
            [] => Ok(Value::Null),
            text => {
                serde_json::from_slice(text).with_context(|| format!("{script} prints no JSON"))
            }
        }
    }

    fn command(&self) -> Command {
        let mut python = Command::new(self.home.join("bin/python"));
        python
            .current_dir(&self.scripts)
            .env("PYTHONPYCACHEPREFIX", self.home.join("cache/python"));
        python.env("RUFF_CACHE_DIR", self.home.join("cache/ruff"));
        python.env("MYPY_CACHE_DIR", self.home.join("cache/mypy"));
        python
    }
}
