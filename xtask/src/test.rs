//! `cargo xtask test`: runs every check, the quick ones first. With `CAPI_BIN`, the sandbox tests
//! run a second time, against the real Cluster API controllers.

use std::{
    env,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result};
use ironherd_sim::sandbox::{Tools, path_variable, workspace_root};
use serde_json::Value;

use crate::command::{self, cargo, program, require, require_ssh};
use crate::conformance;

const SANDBOX: &str = "sandbox";
const LIFECYCLE: &str = "lifecycle";

pub(crate) async fn run() -> Result<()> {
    require("rustfmt", &mut cargo(&["fmt", "--version"]), "run `rustup component add rustfmt`")?;
    require("clippy", &mut cargo(&["clippy", "--version"]), "run `rustup component add clippy`")?;
    require(
        "shellcheck",
        program("shellcheck").arg("--version"),
        "install it (Debian: shellcheck)",
    )?;
    let unpackers = [("bzip2", "bzip2"), ("xz", "xz-utils"), ("zstd", "zstd")];
    for (tool, package) in unpackers.into_iter().chain([("ignition-validate", "ignition")]) {
        require(tool, program(tool).arg("--version"), &format!("install it (Debian: {package})"))?;
    }
    require("ps", program("ps").arg("-A"), "install it (Debian: procps)")?;
    require_ssh()?;
    Tools::find().await?;

    // Make the paths absolute, because each test runs in its own crate's folder.
    let mut folders = Vec::new();
    for name in ["CAPI_BIN", "CAPI_CRDS", "KUBEBUILDER_ASSETS"] {
        if let Some(folder) = path_variable(name) {
            let absolute = fs::canonicalize(&folder);
            folders.push((name, absolute.with_context(|| format!("{name}={}", folder.display()))?));
        }
    }
    // The sandbox's tests often wait, so one thread for each core would leave the cores idle.
    let cores = thread::available_parallelism()?.get();
    let threads = env::var("RUST_TEST_THREADS").unwrap_or((4 * cores).min(16).to_string());
    let tests = || {
        let mut tests = cargo(&["test", "--workspace", "--all-features", "--no-fail-fast"]);
        tests.envs(folders.clone()).env("RUST_TEST_THREADS", &threads);
        tests
    };

    let mut clippy = cargo(&["clippy", "--workspace", "--all-targets", "--all-features"]);
    command::run("rustfmt", &mut cargo(&["fmt", "--all", "--check"]))?;
    command::run("shellcheck", program("shellcheck").args(scripts(workspace_root())?))?;
    conformance::run().await?;
    command::run("clippy", clippy.args(["--", "--deny", "warnings"]))?;
    command::run("the tests' build", tests().arg("--no-run"))?;
    // The sandbox leaves the cores idle at its start and its end, so the other tests run beside it.
    // The lifecycle tests never wait, so they come last.
    let beside_sandbox = [
        ("the crates' tests", [vec!["--lib".into(), "--bins".into()], other_tests()?].concat()),
        ("the docs' examples", vec!["--doc".into()]),
        ("the lifecycle tests", vec![format!("--test={LIFECYCLE}")]),
    ];
    let (sandbox, others) = thread::scope(|scope| {
        let sandbox = scope.spawn(|| {
            command::capture(
                "the sandbox",
                tests().args(["--test", SANDBOX]).env_remove("CAPI_BIN"),
            )
        });
        let others = beside_sandbox
            .map(|(what, flags)| command::run(what, tests().args(flags).env_remove("CAPI_BIN")));
        (sandbox.join().expect("running a command does not panic"), others)
    });
    sandbox?.show()?;
    others.into_iter().collect::<Result<()>>()?;
    if path_variable("CAPI_BIN").is_some() {
        let runner = serde_json::json!([workspace_root().join("crates/sim/isolate.sh")]);
        let runner = format!("target.'cfg(all())'.runner={runner}");
        let isolated = ["--test", SANDBOX, "--config", &runner];
        command::run("the sandbox with Cluster API", tests().args(isolated))?;
    }
    Ok(())
}

/// Cargo's flags for every integration test but [`SANDBOX`] and [`LIFECYCLE`].
fn other_tests() -> Result<Vec<String>> {
    let metadata = cargo(&["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: Value = serde_json::from_slice(&metadata.stdout)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let targets = packages.iter().filter_map(|package| package["targets"].as_array()).flatten();
    let tests = targets.filter(|target| target["kind"][0] == "test");
    let names = tests.filter_map(|test| test["name"].as_str());
    let names = names.filter(|name| ![SANDBOX, LIFECYCLE].contains(name));
    Ok(names.map(|name| format!("--test={name}")).collect())
}

/// The shell scripts under `folder`, leaving out Git's files and build output.
fn scripts(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, file_type) = (entry.path(), entry.file_type()?);
        if file_type.is_dir() && !path.ends_with(".git") && !path.ends_with("target") {
            found.extend(scripts(&path)?);
        } else if file_type.is_file() && is_script(&path)? {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn is_script(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(80).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let interpreter = start.lines().next().and_then(|line| line.strip_prefix("#!"));
    let names_shell = |line: &str| line.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash"));
    Ok(path.extension().is_some_and(|it| it == "sh" || it == "bash")
        || interpreter.is_some_and(names_shell))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_integration_tests_are_found() {
        let flags = other_tests().unwrap();
        let has = |name| flags.contains(&format!("--test={name}"));
        assert!(has("ssh") && has("plugin") && !has(SANDBOX), "{flags:?}");
    }

    #[test]
    fn scripts_are_found_by_suffix_or_first_line() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            (".ci/run", "#!/usr/bin/env bash\n"),
            ("src/part.sh", "true\n"),
            ("src/lib.rs", "#![no_std]\n"),
            ("target/built.sh", "true\n"),
        ] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let expected = [".ci/run", "src/part.sh"].map(|name| root.path().join(name));
        assert_eq!(scripts(root.path()).unwrap(), expected);
    }
}
