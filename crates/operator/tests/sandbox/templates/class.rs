//! How the ClusterClasses' patches apply their variables.

use anyhow::Result;
use ironherd_sim::sandbox::Sandbox;
use serde_json::{Value, json};

use super::{
    flavors::{BAREMETAL_ONLY, BAREMETAL_ONLY_TOPOLOGY, MIXED, MIXED_TOPOLOGY},
    render::{all, dry_run, generate, items, only, read},
    topology::apply_patches,
};
use crate::scene::builder;

fn specs(objects: &[Value], kind: &str) -> Vec<Value> {
    all(objects, kind).iter().map(|object| object["spec"]["template"]["spec"].clone()).collect()
}

/// Renders the `quick-start` class and applies its patches, for a Cluster with these variables and
/// one MachineDeployment for each worker class in `pools`.
async fn quick_start(sandbox: &Sandbox, variables: &Value, pools: &[&str]) -> Result<Vec<Value>> {
    let mut objects = generate(sandbox, &MIXED_TOPOLOGY, &[]).await?;
    let variables = variables.as_object().into_iter().flatten();
    let cluster = objects.iter_mut().find(|object| object["kind"] == "Cluster").unwrap();
    let topology = &mut cluster["spec"]["topology"];
    topology["variables"] =
        variables.map(|(name, value)| json!({"name": name, "value": value})).collect();
    topology["workers"]["machineDeployments"] =
        pools.iter().map(|class| json!({"class": class, "name": class})).collect();
    apply_patches(sandbox, &mut objects).await?;
    dry_run(sandbox, &objects).await?;
    Ok(objects)
}

#[tokio::test]
async fn a_patched_class_makes_the_same_cluster_as_its_flavor() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for (plain, topology) in [(MIXED, MIXED_TOPOLOGY), (BAREMETAL_ONLY, BAREMETAL_ONLY_TOPOLOGY)] {
        let flavor = generate(&sandbox, &plain, &[]).await?;
        let mut class = generate(&sandbox, &topology, &[]).await?;
        apply_patches(&sandbox, &mut class).await?;
        dry_run(&sandbox, &class).await?;

        let mut cluster = only(&flavor, "HetznerCluster").clone();
        if plain.name == MIXED.name {
            // The class spells out these two defaults.
            cluster["spec"]["controlPlaneLoadBalancer"]["type"] = "lb11".into();
            cluster["spec"]["controlPlaneLoadBalancer"]["extraServices"] = json!([]);
        }
        let copy = &only(&class, "HetznerClusterTemplate")["spec"]["template"];
        assert_eq!(copy["spec"], cluster["spec"]);
        assert_eq!(copy["metadata"]["annotations"], cluster["metadata"]["annotations"]);
        assert_eq!(only(&class, "Cluster")["metadata"], only(&flavor, "Cluster")["metadata"]);
        assert_eq!(
            specs(&class, "KubeadmControlPlaneTemplate")[0]["kubeadmConfigSpec"],
            only(&flavor, "KubeadmControlPlane")["spec"]["kubeadmConfigSpec"]
        );
        let machines = plain.servers().into_iter().map(|it| it.kind("MachineTemplate"));
        for kind in machines.chain(["KubeadmConfigTemplate".into()]) {
            assert_eq!(specs(&class, &kind), specs(&flavor, &kind), "{}", topology.file());
        }
    }
    Ok(())
}

#[tokio::test]
async fn quick_start_has_caphs_variables_and_each_reaches_its_field() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let services = json!([{"protocol": "tcp", "listenPort": 8132, "destinationPort": 8133}]);
    let network = json!({
        "enabled": true,
        "cidrBlock": "10.8.0.0/16",
        "subnetCidrBlock": "10.8.1.0/24",
        "networkZone": "us-east",
    });
    let groups = json!([{"name": "a", "type": "spread"}, {"name": "b", "type": "spread"}]);
    let hosts = json!({"matchExpressions": [{"key": "rack", "operator": "in", "values": ["1"]}]});
    let variables = json!({
        "region": "ash",
        "hcloudSSHKeyName": [{"name": "ops"}],
        "clusterEndpointHost": "api.example.com",
        "clusterEndpointPort": 8443,
        "clusterLoadBalancerType": "lb21",
        "clusterLoadBalancerExtraServices": services,
        "hcloudNetwork": network,
        "hcloudPlacementGroups": groups,
        "hcloudControlPlaneMachineType": "cax31",
        "hcloudControlPlaneMachineImageName": "first",
        "hcloudControlPlanePlacementGroupName": "a",
        "hcloudWorkerMachineType": "cax11",
        "hcloudWorkerMachineImageName": "second",
        "hcloudWorkerMachinePlacementGroupName": "b",
        "bareMetalWorkerHostSelector": hosts,
        "bareMetalWorkerRaidEnabled": true,
        "bareMetalWorkerRaidLevel": 10,
    });
    let objects = quick_start(&sandbox, &variables, &["hcloud-worker", "baremetal-worker"]).await?;

    let docs = read("docs/templates.md")?;
    for variable in items(&only(&objects, "ClusterClass")["spec"]["variables"]) {
        let name = variable["name"].as_str().unwrap();
        assert!(variables.get(name).is_some(), "{name} is not tested");
        assert!(docs.contains(&format!("`{name}`")), "{name} is not documented");
    }

    let cluster = &specs(&objects, "HetznerClusterTemplate")[0];
    assert_eq!(cluster["controlPlaneRegions"], json!(["ash"]));
    assert_eq!(cluster["controlPlaneEndpoint"], json!({"host": "api.example.com", "port": 8443}));
    assert_eq!(
        cluster["controlPlaneLoadBalancer"],
        json!({"region": "ash", "port": 6443, "type": "lb21", "extraServices": services})
    );
    assert_eq!(cluster["hcloudNetwork"], network);
    assert_eq!(cluster["hcloudPlacementGroups"], groups);
    assert_eq!(cluster["sshKeys"]["hcloud"], json!([{"name": "ops"}]));
    assert_eq!(
        specs(&objects, "HCloudMachineTemplate"),
        [
            json!({"type": "cax31", "imageName": "first", "placementGroupName": "a"}),
            json!({"type": "cax11", "imageName": "second", "placementGroupName": "b"}),
        ]
    );
    let dedicated = &specs(&objects, "HetznerBareMetalMachineTemplate")[0];
    assert_eq!(dedicated["hostSelector"], hosts);
    assert_eq!(dedicated["installImage"]["swraid"], 1);
    assert_eq!(dedicated["installImage"]["swraidLevel"], 10);
    Ok(())
}

#[tokio::test]
async fn quick_start_needs_only_an_ssh_key_and_a_host_selector_for_dedicated_workers() -> Result<()>
{
    let sandbox = builder().operator_stopped().start().await?;
    let variables = json!({"hcloudSSHKeyName": [{"name": "ops"}]});
    let objects = quick_start(&sandbox, &variables, &["hcloud-worker"]).await?;
    let cluster = &specs(&objects, "HetznerClusterTemplate")[0];
    assert_eq!(cluster["controlPlaneRegions"], json!(["fsn1"]));
    assert_eq!(cluster["controlPlaneEndpoint"], json!({"port": 443}));
    assert_eq!(cluster["hcloudNetwork"], json!({"enabled": false}));
    assert_eq!(
        specs(&objects, "HCloudMachineTemplate"),
        ["cx33", "cx23"].map(|type_| json!({"type": type_, "imageName": "ubuntu-24.04"}))
    );

    let error = quick_start(&sandbox, &variables, &["baremetal-worker"]).await.unwrap_err();
    assert_eq!(error.to_string(), "bareMetalWorkerHostSelector is not set");
    Ok(())
}
