//! The kubeadm configuration and scripts that make a server join with its machine's provider ID.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    flavors::{FLAVORS, IMAGE, MIXED, MIXED_PRIVATE, Server, VERSION},
    render::{all, generate, items, only, read, template_spec, walk},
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
        for (configuration, server) in configurations.into_iter().zip(flavor.servers()) {
            let command = format!("/usr/local/sbin/prepare-node {CLUSTER} {VERSION} || exit 1");
            let commands = items(&configuration["preKubeadmCommands"]);
            let finds_address = flavor.is_private() && server == Server::Cloud;
            assert_eq!(commands[usize::from(finds_address)..], [command]);
            let source =
                format!("deploy/template-sources/parts/{}/provider-id.sh", server.kind(""));
            assert_eq!(provider_id_script(configuration)?, read(&source)?, "{}", flavor.file());
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_init_and_join_gives_the_node_an_address_and_waits_for_the_load_balancer()
-> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| !flavor.is_private()) {
        let objects = generate(&sandbox, flavor, &[]).await?;
        // Without a token, no cloud controller manager could lift the taint that `external` sets.
        let provider = if flavor.uses(Server::Cloud) { "external" } else { "" };
        let kubelet = json!([
            {"name": "cloud-provider", "value": provider},
            {"name": "node-ip", "value": "0.0.0.0"},
            {"name": "rotate-server-certificates", "value": "true"},
        ]);
        let mut runs = 0;
        for (pointer, run) in objects.iter().flat_map(|object| walk(String::new(), object)) {
            if pointer.ends_with("/initConfiguration") || pointer.ends_with("/joinConfiguration") {
                let place = format!("{} {pointer}", flavor.file());
                assert_eq!(run["nodeRegistration"]["kubeletExtraArgs"], kubelet, "{place}");
                assert_eq!(run["timeouts"]["kubernetesAPICallSeconds"], 300, "{place}");
                runs += 1;
            }
        }
        let pools = all(&objects, "KubeadmConfigTemplate").len();
        assert_eq!(runs, 2 + pools, "{}", flavor.file());
    }
    Ok(())
}

#[tokio::test]
async fn in_a_private_flavor_every_init_and_join_uses_the_private_address() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| flavor.is_private()) {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let configurations = configurations(&objects)?;
        let address = |server| match server {
            Server::Cloud => "PRIVATE_IPV4",
            Server::Dedicated => "{{ ds.meta_data.private_ipv4 }}",
        };
        let (init, join) =
            (&configurations[0]["initConfiguration"], &configurations[0]["joinConfiguration"]);
        for member in [init, &join["controlPlane"]] {
            assert_eq!(
                member["localAPIEndpoint"]["advertiseAddress"],
                address(flavor.control_plane)
            );
        }
        let joins = configurations.iter().map(|it| &it["joinConfiguration"]).zip(flavor.servers());
        for (run, server) in joins.chain([(init, flavor.control_plane)]) {
            let kubelet = json!([
                {"name": "cloud-provider", "value": if flavor.uses(Server::Cloud) { "external" } else { "" }},
                {"name": "address", "value": address(server)},
                {"name": "node-ip", "value": address(server)},
                {"name": "rotate-server-certificates", "value": "true"},
            ]);
            assert_eq!(run["nodeRegistration"]["kubeletExtraArgs"], kubelet, "{}", flavor.file());
            assert_eq!(run["timeouts"]["kubernetesAPICallSeconds"], 300);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_cloud_server_writes_its_private_address_into_kubeadms_file_or_says_why_not() -> Result<()>
{
    let sandbox = builder().operator_stopped().start().await?;
    let objects = generate(&sandbox, &MIXED_PRIVATE, &[]).await?;
    let files = items(&configurations(&objects)?[1]["files"]);
    let file = files.iter().find(|file| file["path"] == "/usr/local/sbin/use-private-address");
    let script = file.and_then(|file| file["content"].as_str()).context("there is no script")?;
    let config = tempfile::NamedTempFile::new()?;
    fs::write(&config, "a: PRIVATE_IPV4\nb: PRIVATE_IPV4\n")?;
    let script = format!("sleep() {{ :; }}\nset -- \"$1\" {}\n{script}", config.path().display());

    let said = run(&script, "10.0.0.0/24", "ip", "")?.unwrap_err();
    assert!(said.contains("has no address in 10.0.0.0/24"), "{said}");
    let line = "3: enp7s0    inet 10.0.0.3/32 brd 10.0.0.3 scope global dynamic enp7s0";
    assert_eq!(run(&script, "10.0.0.0/24", "ip", line)?, Ok(String::new()));
    assert_eq!(fs::read_to_string(&config)?, "a: 10.0.0.3\nb: 10.0.0.3\n");
    Ok(())
}

#[tokio::test]
async fn a_node_from_an_image_downloads_nothing_and_refuses_another_version() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let objects = generate(&sandbox, &IMAGE, &[]).await?;
    for configuration in configurations(&objects)? {
        let text = configuration.to_string();
        assert!(["curl", "apt-get", "https://"].iter().all(|word| !text.contains(word)), "{text}");
        let script = items(&configuration["files"])[1]["content"].as_str().context("no script")?;
        let said = run(&format!("set -- prod {VERSION}\n{script}"), "", "kubeadm", "v1.33.0")?;
        assert!(said.is_err_and(|it| it.contains("the image has Kubernetes v1.33.0")));
    }
    Ok(())
}

/// Runs the script with `tool` stubbed to print `answer`. Returns its stdout, or its stderr as the
/// inner `Err` if it fails.
fn run(script: &str, cluster: &str, tool: &str, answer: &str) -> Result<Result<String, String>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("provider-id");
    fs::write(&file, format!("{tool}() {{ echo \"$ANSWER\"; }}\n{script}"))?;
    let output = Command::new("bash").arg(file).arg(cluster).env("ANSWER", answer).output()?;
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
    for ((script, tool), cluster, answer, expected) in [
        (cloud, "prod", "4711", Ok("hcloud://4711")),
        (cloud, "prod", "iid-datasource-none", Err("not the ID of a Hetzner Cloud server")),
        (dedicated, "prod", "bm-prod-101", Ok("hrobot://101")),
        (dedicated, "prod", "bm-prod-md-1-x7k2p-24567", Err("constant-bare-metal-hostname")),
        (dedicated, "prod", "Ubuntu-2404-noble-amd64-base", Err("has not set the host name")),
        (dedicated, "prod.eu", "bm-prod", Err("the cluster's name has a dot")),
    ] {
        match (run(script, cluster, tool, answer)?, expected) {
            (Err(said), Err(cause)) => assert!(said.contains(cause), "{said}"),
            (printed, _) => assert_eq!(printed.as_deref().map_err(String::as_str), expected),
        }
    }
    Ok(())
}
