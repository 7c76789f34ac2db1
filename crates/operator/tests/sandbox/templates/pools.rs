//! The control plane and the worker pools: their servers, health checks and limits.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    flavors::{FLAVORS, Flavor, Server},
    render::{all, generate, items, only, template_spec},
};
use crate::scene::builder;

const STARTUP: [(&[(&str, &str)], u32); 2] =
    [(&[], 600), (&[("NODE_STARTUP_TIMEOUT_SECONDS", "1800")], 1800)];

fn drain() -> Value {
    json!({"nodeDrainTimeoutSeconds": 900})
}

/// Checks the health checks of the control plane and each pool, and the strategies that they name.
fn check_health(flavor: &Flavor, objects: &[Value], checks: &[&Value], startup: u32) -> Result<()> {
    let file = flavor.file();
    assert_eq!(checks.len(), flavor.servers().len(), "{file}");
    for (index, (check, server)) in checks.iter().zip(flavor.servers()).enumerate() {
        let mut strategy = json!({"type": "Reboot", "retryLimit": 2, "timeout": "5m"});
        let retire = if server == Server::Cloud { &[] } else { flavor.retire };
        if !retire.is_empty() {
            strategy["onExhaustion"] = "RetireIfUnhealthyCondition".into();
            strategy["retireConditions"] = retire.into();
        } else if server == Server::Dedicated {
            strategy["onExhaustion"] = "Reuse".into();
        }
        let template = &check["remediation"]["templateRef"];
        assert_eq!(template["kind"], server.kind("RemediationTemplate"), "{file}");
        assert_eq!(template_spec(objects, template)?["strategy"], strategy, "{file}");

        let conditions: Vec<_> = (retire.iter().map(|name| (*name, "True", 60)))
            .chain([("Ready", "False", 600), ("Ready", "Unknown", 600)])
            .map(|(name, is, after)| json!({"type": name, "status": is, "timeoutSeconds": after}))
            .collect();
        let expected =
            json!({"nodeStartupTimeoutSeconds": startup, "unhealthyNodeConditions": conditions});
        assert_eq!(check["checks"], expected, "{file}");

        let threshold = (index > 0).then(|| json!({"unhealthyLessThanOrEqualTo": "40%"}));
        assert_eq!(check["remediation"].get("triggerIf"), threshold.as_ref(), "{file}");
    }
    Ok(())
}

#[tokio::test]
async fn every_pool_of_a_flavor_has_its_health_check_and_limits() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| flavor.class.is_none()) {
        for (more, startup) in STARTUP {
            let objects = generate(&sandbox, flavor, more).await?;
            let specs = |kind| all(&objects, kind).into_iter().map(|object| &object["spec"]);
            let checks: Vec<_> = specs("MachineHealthCheck").collect();
            check_health(flavor, &objects, &checks, startup)?;

            let control_plane = &only(&objects, "KubeadmControlPlane")["spec"];
            assert_eq!(control_plane["machineTemplate"]["spec"]["deletion"], drain());
            let mut selectors =
                vec![json!({"matchLabels": {"cluster.x-k8s.io/control-plane": ""}})];
            for pool in specs("MachineDeployment") {
                let selector = json!({"matchLabels": pool["template"]["metadata"]["labels"]});
                assert_eq!(pool["selector"], selector);
                assert!(!selectors.contains(&selector), "two pools share {selector}");
                selectors.push(selector);
                assert_eq!(pool["template"]["spec"]["deletion"], drain());
                assert_eq!(pool["remediation"]["maxInFlight"], 2);
            }
            let checked: Vec<_> = checks.iter().map(|check| check["selector"].clone()).collect();
            assert_eq!(checked, selectors, "{}", flavor.file());
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_pool_of_a_class_has_its_health_check_and_limits() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| flavor.class.is_some()) {
        for (more, startup) in STARTUP {
            let objects = generate(&sandbox, flavor, more).await?;
            let class = &only(&objects, "ClusterClass")["spec"];
            let topology = &only(&objects, "Cluster")["spec"]["topology"];
            for (holder, startup) in [(class, 600), (topology, startup)] {
                let pools = items(&holder["workers"]["machineDeployments"]);
                let groups = [&holder["controlPlane"]].into_iter().chain(pools);
                let checks: Vec<_> = groups.map(|group| &group["healthCheck"]).collect();
                check_health(flavor, &objects, &checks, startup)?;
                for (pool, server) in pools.iter().zip(flavor.workers) {
                    let name = match server {
                        Server::Cloud => "hcloud-worker",
                        Server::Dedicated => "baremetal-worker",
                    };
                    assert_eq!(pool["class"], name);
                    assert_eq!(pool["healthCheck"]["remediation"]["maxInFlight"], 2);
                }
            }
            assert_eq!(class["controlPlane"]["deletion"], drain());
            for pool in items(&class["workers"]["machineDeployments"]) {
                assert_eq!(pool["deletion"], drain());
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_pool_gets_the_servers_that_the_variables_name() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS.iter().filter(|flavor| flavor.class.is_none()) {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let control_plane = &only(&objects, "KubeadmControlPlane")["spec"];
        assert_eq!(control_plane["replicas"], 3);
        let mut machines = vec![(&control_plane["machineTemplate"], "cpx32", "control-plane")];
        for (pool, server) in all(&objects, "MachineDeployment").into_iter().zip(flavor.workers) {
            let (name, location) = match server {
                Server::Cloud => ("prod-md-0", json!("hel1")),
                Server::Dedicated => ("prod-md-1", Value::Null),
            };
            assert_eq!(pool["metadata"]["name"], name);
            assert_eq!(pool["spec"]["replicas"], 4);
            assert_eq!(pool["spec"]["template"]["spec"]["failureDomain"], location);
            machines.push((&pool["spec"]["template"], "cax21", "md-0"));
        }

        assert_eq!(machines.len(), flavor.servers().len());
        for ((machine, type_, group), server) in machines.into_iter().zip(flavor.servers()) {
            let reference = &machine["spec"]["infrastructureRef"];
            assert_eq!(reference["kind"], server.kind("MachineTemplate"), "{}", flavor.file());
            let spec = template_spec(&objects, reference)?;
            match server {
                Server::Cloud => assert_eq!(
                    *spec,
                    json!({"type": type_, "imageName": "ubuntu-24.04", "placementGroupName": group})
                ),
                Server::Dedicated => {
                    assert_eq!(
                        spec["hostSelector"],
                        json!({"matchLabels": {"baremetal-pool": "7"}})
                    );
                }
            }
        }
    }
    Ok(())
}
