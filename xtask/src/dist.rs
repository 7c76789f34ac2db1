//! `cargo xtask dist`: writes a release in the layout of a clusterctl repository.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ironherd_sim::sandbox::{Tools, workspace_root};
use serde_json::{Value, json};

use crate::codegen::yaml_files;

const PROVIDER: &str = "infrastructure-ironherd";
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const COMPONENTS: &str = "infrastructure-components.yaml";
const METADATA: &str = "metadata.yaml";

/// The `--inspect` argument in the kustomize base, and its replacement with a clusterctl variable.
const INSPECT: [&str; 2] = ["--inspect=always", "--inspect=${IRONHERD_INSPECT:=always}"];

#[derive(Args)]
pub(crate) struct Options {
    /// The operator's image, with its registry and a tag or digest
    #[arg(long, value_name = "REFERENCE", value_parser = image)]
    image: String,
    /// The repository's folder [default: target/dist]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let repository = options.output.unwrap_or_else(|| workspace_root().join("target/dist"));
    let release = write(&repository, &options.image, &Tools::find().await?)?;
    println!("{}", release.display());
    Ok(())
}

/// Replaces this version's folder in the repository, and returns its path.
fn write(repository: &Path, image: &str, tools: &Tools) -> Result<PathBuf> {
    let deploy = workspace_root().join("deploy");
    let components = components(&deploy, image, tools)?;
    let release = repository.join(PROVIDER).join(VERSION);
    let fill = || {
        if release.exists() {
            fs::remove_dir_all(&release)?;
        }
        fs::create_dir_all(&release)?;
        fs::write(release.join(COMPONENTS), components)?;
        fs::copy(deploy.join(METADATA), release.join(METADATA))?;
        let templates = deploy.join("templates");
        for template in yaml_files(&templates)? {
            fs::copy(&template, release.join(template.strip_prefix(&templates)?))?;
        }
        anyhow::Ok(())
    };
    fill().with_context(|| format!("cannot write {}", release.display()))?;
    Ok(release)
}

fn components(base: &Path, image: &str, tools: &Tools) -> Result<String> {
    // kustomize does not accept an absolute path as a base, so link to it.
    let folder = tempfile::tempdir()?;
    symlink(base, folder.path().join("base"))?;
    fs::write(folder.path().join("kustomization.yaml"), overlay(image).to_string())?;
    kustomize(folder.path(), tools)
}

fn overlay(image: &str) -> Value {
    let manager = |field| format!("/spec/template/spec/containers/0/{field}");
    let patch = json!([
        {"op": "replace", "path": manager("image"), "value": image},
        {"op": "test", "path": manager("args/0"), "value": INSPECT[0]},
        {"op": "replace", "path": manager("args/0"), "value": INSPECT[1]},
    ]);
    json!({
        "resources": ["base"],
        "patches": [{"target": {"kind": "Deployment"}, "patch": patch.to_string()}],
    })
}

fn kustomize(folder: &Path, tools: &Tools) -> Result<String> {
    let output = Command::new(tools.kubectl()).arg("kustomize").arg(folder).output();
    let output = output.context("cannot run kubectl")?;
    ensure!(output.status.success(), "kustomize: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Validates an image reference. clusterctl needs the registry, and a tag or digest is required so
/// that a release cannot default to `latest`.
fn image(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "._-/:@".contains(it));
    let is_full = text.split_once('/').is_some_and(|(registry, path)| {
        let (name, version) = path.split_once([':', '@']).unwrap_or_default();
        (registry.contains(['.', ':']) || registry == "localhost")
            && !(name.is_empty() || version.is_empty() || name.contains(char::is_uppercase))
    });
    (is_plain && is_full)
        .then(|| text.to_owned())
        .ok_or("expected a full name in lower case, such as registry.example.com/ironherd:v0.1.0")
}

#[cfg(test)]
mod tests {
    use super::*;

    const IMAGE: &str = "registry.example.com:5000/team/ironherd:v1";

    #[tokio::test]
    async fn a_release_is_the_base_with_an_image_and_one_variable() {
        let (repository, tools) = (tempfile::tempdir().unwrap(), Tools::find().await.unwrap());
        let stale = repository.path().join(PROVIDER).join(VERSION).join("stale.yaml");
        fs::create_dir_all(stale.parent().unwrap()).unwrap();
        fs::write(&stale, "").unwrap();

        let release = write(repository.path(), IMAGE, &tools).unwrap();
        assert!(!stale.exists());
        for name in [METADATA, "cluster-template.yaml", "clusterclass-quick-start.yaml"] {
            assert!(release.join(name).is_file(), "{name}");
        }

        // The release must match the base, since the base is what the sandbox tests apply.
        let base = kustomize(&workspace_root().join("deploy"), &tools).unwrap();
        assert!(!base.contains("${") && !base.contains("$$"), "clusterctl would rewrite the base");
        let expected = base
            .replace("image: ironherd\n", &format!("image: {IMAGE}\n"))
            .replace(&format!("- {}\n", INSPECT[0]), &format!("- {}\n", INSPECT[1]));
        let components = fs::read_to_string(release.join(COMPONENTS)).unwrap();
        assert!(components == expected, "the components differ from the base");
    }

    #[test]
    fn the_metadata_gives_this_version_the_contract_of_the_crds() {
        let text = fs::read_to_string(workspace_root().join("deploy").join(METADATA)).unwrap();
        let metadata: Value = serde_saphyr::from_str(&text).unwrap();
        let labels = ironherd_api::crds().remove(0).metadata.labels.unwrap();
        let this = json!({
            "major": env!("CARGO_PKG_VERSION_MAJOR").parse::<u32>().unwrap(),
            "minor": env!("CARGO_PKG_VERSION_MINOR").parse::<u32>().unwrap(),
            "contract": labels.keys().find_map(|key| key.strip_prefix("cluster.x-k8s.io/v")).map(|it| format!("v{it}")),
        });
        let series = metadata["releaseSeries"].as_array().unwrap();
        assert!(series.contains(&this), "add {this} to deploy/{METADATA}");
    }

    #[test]
    fn an_image_needs_a_registry_and_a_version() {
        for full in [IMAGE, "localhost/ironherd:RC1", "example.com/ironherd:v1@sha256:00ff"] {
            assert_eq!(image(full).as_deref(), Ok(full));
        }
        for wrong in [
            "ironherd:v1",
            "team/ironherd:v1",
            "example.com:5000/ironherd",
            "example.com/ironherd:",
            "example.com/Team/ironherd:v1",
            "example.com/ironherd:${TAG}",
        ] {
            assert!(image(wrong).is_err(), "{wrong}");
        }
    }
}
