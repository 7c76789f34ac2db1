//! Every manifest in the docs: YAML files, `yaml` blocks, and here-documents in other blocks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ironherd_sim::sandbox::{ControlPlane, workspace_root};
use serde_json::{Value, json};

use super::deploy::parse_arguments;
use super::{apply, kustomize};

/// Lists the Markdown files in the repository root and each crate's root, and all Markdown and YAML
/// files under `docs`.
fn pages() -> Result<Vec<PathBuf>> {
    let entries = |folder: &Path| -> Result<Vec<PathBuf>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    };
    let (root, docs) = (workspace_root(), workspace_root().join("docs"));
    let mut folders = [vec![root.into(), docs.clone()], entries(&root.join("crates"))?].concat();
    let mut pages = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in entries(&folder)? {
            let is_doc = path.starts_with(&docs);
            if path.is_dir() && is_doc && path != docs {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "md" || (it == "yaml" && is_doc)) {
                pages.push(path);
            }
        }
    }
    Ok(pages)
}

/// Extracts the `yaml` blocks, and the here-documents with manifests, from a Markdown page.
fn yaml_in(page: &str) -> Vec<String> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks
        .flat_map(|(language, body)| match language {
            "yaml" | "yml" => vec![body.to_owned()],
            _ => here_documents(body).filter(|text| text.contains("apiVersion:")).collect(),
        })
        .collect()
}

fn here_documents(script: &str) -> impl Iterator<Item = String> {
    script.split("<<").skip(1).map(|rest| {
        let lines = rest.lines().skip(1).take_while(|line| line.trim() != "EOF");
        lines.flat_map(|line| [line, "\n"]).collect()
    })
}

fn documents(page: &Path) -> Result<Vec<Value>> {
    let text = fs::read_to_string(page)?;
    let is_yaml = page.extension().is_some_and(|it| it == "yaml");
    let mut documents = Vec::new();
    for yaml in if is_yaml { vec![text] } else { yaml_in(&text) } {
        let parsed = serde_saphyr::from_multiple::<Value>(&yaml);
        documents.extend(parsed.with_context(|| format!("{} has bad YAML", page.display()))?);
    }
    Ok(documents)
}

async fn check(control_plane: &ControlPlane, document: &Value) -> Result<()> {
    if document["kind"] == "Kustomization" {
        check_overlay(control_plane, document).await
    } else if document.get("providers").is_some() {
        // clusterctl's own configuration.
        Ok(())
    } else if document.get("apiVersion").is_some() && document["metadata"]["name"].is_string() {
        check_object(control_plane, document.clone()).await
    } else {
        check_fragment(control_plane, document).await
    }
}

async fn check_object(control_plane: &ControlPlane, mut object: Value) -> Result<()> {
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": null}}));
    apply(control_plane, &[object], &["--dry-run=server"]).await
}

/// Checks that a partial manifest is valid when merged into some object of `docs/example.yaml`. If
/// the fragment names a kind, the object must be of that kind.
async fn check_fragment(control_plane: &ControlPlane, fragment: &Value) -> Result<()> {
    let mut candidates = documents(&workspace_root().join("docs/example.yaml"))?;
    candidates.retain(|object| match fragment.get("kind") {
        Some(kind) => object["kind"] == *kind,
        // Cluster API's CRDs may be schemaless here, and would then accept any fragment.
        None => object["kind"].as_str().is_some_and(|kind| kind.starts_with("Hetzner")),
    });
    let mut refusals = String::new();
    for mut object in candidates {
        json_patch::merge(&mut object, fragment);
        match check_object(control_plane, object).await {
            Ok(()) => return Ok(()),
            Err(refusal) => refusals += &refusal.to_string(),
        }
    }
    bail!("it is no whole manifest, and fits no object of docs/example.yaml\n{refusals}")
}

/// Builds a kustomize overlay in a folder next to a checkout named `ironherd`, and checks the
/// resulting Deployment.
async fn check_overlay(control_plane: &ControlPlane, overlay: &Value) -> Result<()> {
    let parent = tempfile::tempdir()?;
    symlink(workspace_root(), parent.path().join("ironherd"))?;
    let folder = parent.path().join("overlay");
    fs::create_dir(&folder)?;
    fs::write(folder.join("kustomization.yaml"), overlay.to_string())?;
    let mut objects = kustomize(control_plane, &folder).await?;
    parse_arguments(&objects)?;
    objects.retain(|object| object["kind"] == "Deployment");
    check_object(control_plane, objects.remove(0)).await
}

#[tokio::test]
async fn every_manifest_in_the_docs_applies_with_no_field_lost() -> Result<()> {
    let control_plane = ControlPlane::shared().await?;
    let mut checked = Vec::new();
    for page in pages()? {
        for document in documents(&page)? {
            let outcome = check(&control_plane, &document).await;
            outcome.with_context(|| format!("{} has {document}", page.display()))?;
            checked.push(page.clone());
        }
    }
    for page in ["docs/example.yaml", "docs/install.md"] {
        assert!(checked.contains(&workspace_root().join(page)), "nothing is found in {page}");
    }
    Ok(())
}

#[tokio::test]
async fn a_typo_is_found_in_yaml_blocks_and_here_documents() -> Result<()> {
    let page = "
```yaml
kind: HetznerBareMetalHost
spec: {typo: 1}
```
```sh
kubectl apply -f - <<'EOF'
apiVersion: v1
kind: Secret
metadata: {name: login}
typo: 1
EOF
```";
    let found = yaml_in(page);
    assert_eq!(found.len(), 2);
    for yaml in found {
        let outcome = check(&*ControlPlane::shared().await?, &serde_saphyr::from_str(&yaml)?).await;
        let refusal = outcome.unwrap_err().to_string();
        assert!(refusal.contains("typo"), "{refusal}");
    }
    Ok(())
}
