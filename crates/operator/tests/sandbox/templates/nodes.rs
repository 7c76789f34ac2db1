//! What a node is told, so that it joins as the Node that its machine waits for.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    flavors::{FLAVORS, MIXED, Server, VERSION},
    render::{all, generate, items, only, read, template_spec},
};
use crate::scene::{CLUSTER, builder};

/// The kubeadm configuration of the control plane, then of each pool.
fn configurations(objects: &[Value]) -> Result<Vec<&Value>> {
    let mut found = vec![&only(objects, "KubeadmControlPlane")["spec"]["kubeadmConfigSpec"]];
    for pool in all(objects, "MachineDeployment") {
        let reference = &pool["spec"]["template"]["spec"]["bootstrap"]["configRef"];
        found.push(template_spec(objects, reference)?);
    }
    Ok(found)
}

fn provider_id_script(configuration: &Value) -> Result<&str> {
    let files = items(&configuration["files"]);
    let file = files.iter().find(|file| file["path"] == "/usr/local/sbin/provider-id");
    file.and_then(|file| file["content"].as_str()).context("there is no provider-id")
}

#[tokio::test]
async fn every_node_is_prepared_for_its_sort_of_server_and_cluster() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| flavor.class.is_none()) {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let configurations = configurations(&objects)?;
        // Without a token, no cloud controller manager could lift the taint that `external` sets.
        let provider = if flavor.uses(Server::Cloud) { "external" } else { "" };
        let kubelet = json!([
            {"name": "cloud-provider", "value": provider},
            {"name": "rotate-server-certificates", "value": "true"},
        ]);
        let first = &configurations[0]["initConfiguration"];
        assert_eq!(first["nodeRegistration"]["kubeletExtraArgs"], kubelet, "{}", flavor.file());

        for (configuration, server) in configurations.into_iter().zip(flavor.servers()) {
            let joining = &configuration["joinConfiguration"];
            assert_eq!(joining["nodeRegistration"]["kubeletExtraArgs"], kubelet);
            let command = format!("/usr/local/sbin/prepare-node {CLUSTER} {VERSION} || exit 1");
            assert_eq!(configuration["preKubeadmCommands"], json!([command]));
            let source =
                format!("deploy/template-sources/parts/{}/provider-id.sh", server.kind(""));
            assert_eq!(provider_id_script(configuration)?, read(&source)?, "{}", flavor.file());
        }
    }
    Ok(())
}

/// What the script prints on a server where `tool` prints `answer`, unless it fails.
fn run(script: &str, tool: &str, answer: &str) -> Result<Result<String, String>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("provider-id");
    fs::write(&file, format!("{tool}() {{ echo \"$ANSWER\"; }}\n{script}"))?;
    let output = Command::new("bash").arg(file).arg(CLUSTER).env("ANSWER", answer).output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
}

#[tokio::test]
async fn a_node_finds_its_provider_id_or_says_why_not() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let objects = generate(&sandbox, &MIXED, &[]).await?;
    let configurations = configurations(&objects)?;
    let cloud = (provider_id_script(configurations[1])?, "cloud-init");
    let dedicated = (provider_id_script(configurations[2])?, "uname");
    for ((script, tool), answer, expected) in [
        (cloud, "4711", Ok("hcloud://4711")),
        (cloud, "iid-datasource-none", Err("not the ID of a Hetzner Cloud server")),
        (dedicated, "bm-prod-101", Ok("hrobot://101")),
        (dedicated, "bm-prod-md-1-x7k2p-24567", Err("constant-bare-metal-hostname")),
    ] {
        match (run(script, tool, answer)?, expected) {
            (Err(said), Err(cause)) => assert!(said.contains(cause), "{said}"),
            (printed, _) => assert_eq!(printed.as_deref().map_err(String::as_str), expected),
        }
    }
    Ok(())
}
