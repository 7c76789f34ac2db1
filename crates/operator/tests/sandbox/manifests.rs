//! The CRDs, what `deploy` installs, and the manifests in the docs.

mod deploy;
mod docs;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::Result;
use ironherd_sim::sandbox::{ControlPlane, Kind};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::scene::{HOST, SERVER, builder};

/// Applies the objects. An unknown field is an error, and so is any warning.
async fn apply(control_plane: &ControlPlane, objects: &[Value], flags: &[&str]) -> Result<()> {
    let file = NamedTempFile::new()?;
    fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
    let source = format!("--filename={}", file.path().display());
    let strictly = ["apply", "--server-side", "--validate=strict", "--warnings-as-errors", &source];
    control_plane.kubectl([&strictly[..], flags].concat()).await.map(drop)
}

async fn kustomize(control_plane: &ControlPlane, folder: &Path) -> Result<Vec<Value>> {
    let yaml = control_plane.kubectl([OsStr::new("kustomize"), folder.as_os_str()]).await?;
    Ok(serde_saphyr::from_multiple(&yaml)?)
}

#[tokio::test]
async fn a_malformed_wwn_or_a_changed_server_id_is_refused() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    sandbox.create_host(HOST, SERVER).await?;
    for (spec, field) in [
        (json!({"rootDeviceHints": {"wwn": "eui. 00aa"}}), "rootDeviceHints.wwn"),
        (json!({"rootDeviceHints": {"raid": {"wwn": ["a", "b c"]}}}), "raid.wwn[1]"),
        (json!({"serverID": 7}), "serverID cannot be changed"),
    ] {
        let refusal = sandbox.patch(Kind::Host, HOST, json!({"spec": spec})).await.unwrap_err();
        assert!(format!("{refusal:#}").contains(field), "{refusal:#}");
    }
    let pasted = json!({"spec": {"rootDeviceHints": {"wwn": " EUI.00AA "}}});
    sandbox.patch(Kind::Host, HOST, pasted).await.map(drop)
}

#[tokio::test]
async fn caphs_state_in_the_spec_is_preserved() -> Result<()> {
    let sandbox = builder().start().await?;
    let theirs = json!({"errorCount": 0, "hetznerClusterRef": "", "future": [{"field": 1}]});
    sandbox.create_host(HOST, SERVER).with(json!({"spec": {"status": theirs}})).await?;
    let host = sandbox.wait_for_reason(Kind::Host, HOST, "ClusterAssociated", "NoCluster").await?;
    assert_eq!(host["spec"], json!({"serverID": SERVER, "status": theirs}));
    Ok(())
}
