//! `cargo xtask codegen`: generates files from the Rust types and from the template sources.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ironherd_sim::sandbox::workspace_root;
use serde_json::json;

use crate::{conditions, reference, templates};

const CRDS: &str = "deploy/crds";
const REFERENCE: &str = "docs/api.md";
const CONDITIONS: &str = "docs/conditions.md";
const TEMPLATES: &str = "deploy/templates";
const TEMPLATE_SOURCES: &str = "deploy/template-sources";

/// The change that brings a generated file up to date.
#[derive(Debug, PartialEq)]
enum Fix {
    Write(String),
    Remove,
}

pub(crate) fn run() -> Result<()> {
    for (path, fix) in fixes(workspace_root())? {
        apply(&path, &fix).with_context(|| format!("cannot update {}", path.display()))?;
        println!("{} {}", if fix == Fix::Remove { "Removed" } else { "Wrote" }, path.display());
    }
    Ok(())
}

/// The files under `root` that are missing, outdated or no longer generated.
fn fixes(root: &Path) -> Result<BTreeMap<PathBuf, Fix>> {
    let mut fixes = BTreeMap::new();
    for folder in [CRDS, TEMPLATES] {
        fixes.extend(yaml_files(&root.join(folder))?.into_iter().map(|path| (path, Fix::Remove)));
    }
    for (path, text) in generated()? {
        let path = root.join(path);
        if fs::read_to_string(&path).is_ok_and(|current| current == text) {
            fixes.remove(&path);
        } else {
            fixes.insert(path, Fix::Write(text));
        }
    }
    Ok(fixes)
}

/// The text of every generated file, by its path in the workspace.
fn generated() -> Result<Vec<(PathBuf, String)>> {
    let notice = |from| format!("Written by `cargo xtask codegen` from {from}. Do not edit.");
    let header = |from| format!("# {}\n", notice(from));
    let crds: Vec<_> = ironherd_api::crds().iter().map(|crd| json!(crd)).collect();
    let page = |text| format!("<!-- {} -->\n\n{text}", notice("crates/api"));
    let mut files = vec![
        (REFERENCE.into(), page(reference::render(&crds)?)),
        (CONDITIONS.into(), page(conditions::render())),
    ];
    for crd in ironherd_api::crds() {
        let name = format!("{}_{}.yaml", crd.spec.group, crd.spec.names.plural);
        let text = header("crates/api") + &serde_saphyr::to_string(&crd)?;
        files.push((Path::new(CRDS).join(name), text));
    }
    let sources = workspace_root().join(TEMPLATE_SOURCES);
    for source in yaml_files(&sources)? {
        let text = header(TEMPLATE_SOURCES) + &templates::render(&source)?;
        files.push((Path::new(TEMPLATES).join(source.strip_prefix(&sources)?), text));
    }
    Ok(files)
}

pub(crate) fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if folder.exists() {
        for entry in fs::read_dir(folder)? {
            files.push(entry?.path());
        }
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    Ok(files)
}

fn apply(path: &Path, fix: &Fix) -> std::io::Result<()> {
    match fix {
        Fix::Write(text) => {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, text)
        }
        Fix::Remove => fs::remove_file(path),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use ironherd_sim::sandbox::Tools;
    use serde_json::Value;

    use super::*;

    fn generate(folder: &Path) -> Vec<PathBuf> {
        let fixes = fixes(folder).unwrap();
        fixes.iter().for_each(|(path, fix)| apply(path, fix).unwrap());
        fixes.into_keys().collect()
    }

    #[test]
    fn the_committed_files_match_their_sources() {
        let stale: Vec<_> = fixes(workspace_root()).unwrap().into_keys().collect();
        assert!(stale.is_empty(), "run `cargo xtask codegen` to update {stale:#?}");
    }

    #[test]
    fn edited_and_stale_files_are_repaired() {
        let folder = tempfile::tempdir().unwrap();
        let edited = generate(folder.path()).remove(0);
        let stale = folder.path().join(TEMPLATES).join("stale.yaml");
        fs::write(&edited, "edited").unwrap();
        fs::write(&stale, "stale").unwrap();

        assert_eq!(generate(folder.path()), [edited, stale.clone()]);
        assert!(!stale.exists() && generate(folder.path()).is_empty());
    }

    /// kubectl reads YAML 1.1, in which a bare `on`, `no` or `1:30` is not text.
    #[tokio::test]
    async fn kubectl_reads_what_was_meant() {
        let kubectl = Tools::find().await.unwrap().kubectl();
        let folder = tempfile::tempdir().unwrap();
        let mut files = generate(folder.path());
        files.retain(|file| file.starts_with(folder.path().join(CRDS)));
        let mut meant: Vec<_> = ironherd_api::crds().iter().map(|crd| json!(crd)).collect();
        meant.sort_by_key(|crd| crd["metadata"]["name"].to_string());

        let traps = ["on", "No", "y", "~", "1:30", "010", "1_000", "1e3", "=", "<<", "!", ""];
        let sample = json!({"apiVersion": "v1", "kind": "Sample", "metadata": {}, "off": traps});
        files.push(folder.path().join("sample.yaml"));
        fs::write(files.last().unwrap(), serde_saphyr::to_string(&sample).unwrap()).unwrap();
        meant.push(sample);

        for (file, meant) in files.iter().zip(meant) {
            let output = Command::new(&kubectl)
                .args(["patch", "--local", "--type=merge", "--patch={}", "--output=json", "-f"])
                .arg(file)
                .env_clear()
                .env("HOME", folder.path())
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let read: Value = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!(with_float_numbers(read), with_float_numbers(meant), "{}", file.display());
        }
    }

    /// Go prints the bound `1.0` as `1`.
    fn with_float_numbers(value: Value) -> Value {
        match value {
            Value::Number(number) => number.as_f64().into(),
            Value::Array(items) => items.into_iter().map(with_float_numbers).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (key, with_float_numbers(value))).collect()
            }
            other => other,
        }
    }
}
