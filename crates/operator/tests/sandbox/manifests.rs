//! The CRDs, and the manifests in the docs.

use std::fs;

use anyhow::Result;
use ironherd_sim::sandbox::{Kind, workspace_root};
use serde_json::json;

use crate::scene::{HOST, SERVER, builder};

#[tokio::test]
async fn the_example_applies_with_no_field_lost() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let example = workspace_root().join("docs/example.yaml");
    let apply = ["apply", "--server-side", "--validate=strict", "-f", example.to_str().unwrap()];
    let applied = sandbox.kubectl(&apply).await?;
    assert_eq!(applied.lines().count(), fs::read_to_string(&example)?.matches("\nkind: ").count());
    Ok(())
}

#[tokio::test]
async fn a_host_is_refused_with_a_typo_in_its_wwn_or_another_server() -> Result<()> {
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
