//! clusterctl's templates and the ClusterClasses.

mod addons;
mod admitted;
mod class;
mod flavors;
mod nodes;
mod pools;
pub(crate) mod render;
mod topology;

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result};
use ironherd_sim::sandbox::{Kind, Sandbox, workspace_root};
use serde_json::json;

use self::{
    flavors::{BAREMETAL_ONLY, CHECKSUM, DEFAULT, FLAVORS, Flavor, HCLOUD, IMAGE, NETWORK, Server},
    render::{all, dry_run, generate, only, read, resolve, walk},
};
use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder};

#[test]
fn no_template_is_left_untested() -> Result<()> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(workspace_root().join("deploy/templates"))? {
        files.insert(entry?.file_name().display().to_string());
    }
    assert_eq!(files, FLAVORS.iter().flat_map(Flavor::files).collect());
    Ok(())
}

#[test]
fn every_flavor_and_variable_is_documented_and_every_variable_is_used() -> Result<()> {
    let docs = read("docs/templates.md")?;
    for flavor in FLAVORS {
        let text = read(&format!("deploy/templates/{}", flavor.file()))?;
        let used: BTreeSet<_> =
            text.split("${").skip(1).filter_map(|rest| rest.split([':', '}']).next()).collect();
        for (name, _) in flavor.variables() {
            assert!(used.contains(name), "{} ignores {name}", flavor.file());
        }
        for name in used.into_iter().chain([flavor.name]).filter(|name| !name.is_empty()) {
            assert!(docs.contains(&format!("`{name}`")), "{name} is not documented");
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_template_passes_a_strict_dry_run_with_no_field_lost() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS {
        let objects = generate(&sandbox, flavor, &[]).await?;
        dry_run(&sandbox, &objects).await.context(flavor.file())?;
    }
    Ok(())
}

#[tokio::test]
async fn every_object_is_referred_to_and_every_reference_resolves() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let mut unused: Vec<_> = objects.iter().collect();
        for (pointer, value) in objects.iter().flat_map(|object| walk(String::new(), object)) {
            let core =
                |kind, name| json!({"apiGroup": "cluster.x-k8s.io", "kind": kind, "name": name});
            let target = match pointer.rsplit('/').next().unwrap_or_default() {
                "clusterName" => core("Cluster", value),
                "classRef" => core("ClusterClass", &value["name"]),
                // The pool is the user's, and only needed for hosts with no fixed address.
                "poolRef" => continue,
                key if key.ends_with("Ref") && value.get("kind").is_some() => value.clone(),
                _ => continue,
            };
            let target = &objects[resolve(&objects, &target).context(flavor.file())?];
            unused.retain(|object| *object != target);
        }
        let roots = [json!("Cluster"), json!("MachineDeployment"), json!("MachineHealthCheck")];
        unused.retain(|object| !roots.contains(&object["kind"]));
        assert!(unused.is_empty(), "{}: {unused:?}", flavor.file());
    }
    Ok(())
}

#[tokio::test]
async fn a_flavor_with_cloud_servers_has_caphs_cluster() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|it| it.class.is_none() && it.uses(Server::Cloud)) {
        let mut expected = json!({
            "controlPlaneRegions": ["hel1"],
            "controlPlaneEndpoint": {"port": 443},
            "controlPlaneLoadBalancer": {"region": "hel1", "port": 6443},
            "hcloudNetwork": {"enabled": flavor.name == NETWORK.name || flavor.is_private()},
            "hcloudPlacementGroups": [
                {"name": "control-plane", "type": "spread"},
                {"name": "md-0", "type": "spread"},
            ],
            "hetznerSecretRef": {"name": "hcloud", "key": {
                "hcloudToken": "hcloud",
                "hetznerRobotUser": "robot-user",
                "hetznerRobotPassword": "robot-password",
            }},
            "sshKeys": {"hcloud": [{"name": "2024"}]},
        });
        if flavor.uses(Server::Dedicated) {
            expected["sshKeys"]["robotRescueSecretRef"] = json!({"name": "robot-ssh", "key": {
                "name": "sshkey-name",
                "publicKey": "ssh-publickey",
                "privateKey": "ssh-privatekey",
            }});
        }
        if flavor.is_private() {
            let pool = json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": CLUSTER});
            expected["vSwitch"] = json!({"id": 4321, "cidrBlock": "10.0.1.0/24", "poolRef": pool});
            expected["hcloudFirewall"] = json!({});
        }
        let objects = generate(&sandbox, flavor, &[]).await?;
        assert_eq!(only(&objects, "HetznerCluster")["spec"], expected, "{}", flavor.file());
    }
    assert_eq!(generate(&sandbox, &DEFAULT, &[]).await?, generate(&sandbox, &HCLOUD, &[]).await?);
    Ok(())
}

#[tokio::test]
async fn baremetal_only_needs_no_token_and_names_servers_as_the_provider_id_script_expects()
-> Result<()> {
    provision_from(&BAREMETAL_ONLY).await.map(drop)
}

#[tokio::test]
async fn the_image_flavor_writes_its_image() -> Result<()> {
    let server = provision_from(&IMAGE).await?.hetzner().server(SERVER);
    assert_eq!(server.installs[0].disk_image.as_deref(), Some(CHECKSUM));
    Ok(())
}

async fn provision_from(flavor: &Flavor) -> Result<Sandbox> {
    let sandbox = builder().start().await?;
    let objects = generate(&sandbox, flavor, &[]).await?;
    sandbox.add_server(SERVER)?;
    let cluster = sandbox.create_cluster(CLUSTER).with(only(&objects, "HetznerCluster").clone());
    cluster.with_owner(only(&objects, "Cluster").clone()).await?;
    for (name, source) in [("hcloud", "robot"), ("robot-ssh", "os-key")] {
        let source = sandbox.get(Kind::Secret, &format!("{CLUSTER}-{source}")).await?;
        sandbox.apply(Kind::Secret, name, json!({"data": source["data"]})).await?;
    }
    let in_pool = json!({"metadata": {"labels": {"baremetal-pool": "7"}}});
    sandbox.create_host(HOST, SERVER).with(in_pool).await?;
    sandbox.paste_suggested_hints(HOST).await?;

    let template = &all(&objects, "HetznerBareMetalMachineTemplate")[0]["spec"]["template"];
    let mut template = template.clone();
    // Drop the fields of the sandbox's own image that the flavor lacks.
    let image = &mut template["spec"]["installImage"];
    (image["partitions"], image["image"]["path"]) =
        (image["partitions"].take(), image["image"]["path"].take());
    sandbox.create_machine(MACHINE, CLUSTER).with(template).await?;
    let machine = scene::provisioned(&sandbox, MACHINE).await?;
    assert_eq!(machine.text("/spec/providerID"), format!("hrobot://{SERVER}"));
    assert_eq!(sandbox.hetzner().server(SERVER).name, format!("bm-{CLUSTER}-{SERVER}"));
    Ok(sandbox)
}
