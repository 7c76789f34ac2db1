//! The documented set-up of the CNI and the cloud controller manager.

use anyhow::{Context, Result};
use hetzner_robot::limits::Quota;
use ironherd_api::names::annotation::JOIN_DELAY;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::flavors::{FLAVORS, Server};
use super::render::{generate, items, read, walk};
use crate::scene::builder;

const VALUES: &str = "deploy/helm/hccm.yaml";

fn values(file: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&read(file)?)?)
}

fn duration(pointer: &str) -> Result<SignedDuration> {
    let values = values(VALUES)?;
    Ok(values.pointer(pointer).and_then(Value::as_str).context("it is not set")?.parse()?)
}

fn cache_timeout() -> Result<SignedDuration> {
    duration("/env/ROBOT_CACHE_TIMEOUT/value")
}

/// Returns the documented `helm install` command for this release, split into arguments.
fn helm_install(release: &str) -> Result<Vec<String>> {
    let docs = read("docs/templates.md")?.replace("\\\n", "");
    let start = format!("helm install {release} ");
    let command = docs.lines().find(|line| line.starts_with(&start));
    command.and_then(shlex::split).context("it is not documented")
}

#[test]
fn the_cloud_controller_manager_does_not_wait_for_a_ready_node() -> Result<()> {
    assert!(helm_install("hccm")?.windows(2).any(|pair| pair == ["--values", VALUES]));
    let not_ready = json!({
        "key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoSchedule",
    });
    assert!(items(&values(VALUES)?["additionalTolerations"]).contains(&not_ready));

    // With Robot support enabled, the cloud controller manager starts only if routes are disabled.
    let network = values("deploy/helm/hccm-network.yaml")?;
    assert_eq!(network["env"]["HCLOUD_NETWORK_ROUTES_ENABLED"]["value"], "false");
    Ok(())
}

#[test]
fn cilium_is_a_version_that_does_not_wait_for_the_cloud_controller_manager() -> Result<()> {
    let command = helm_install("cilium")?;
    let pinned = command.windows(2).find(|pair| pair[0] == "--version").context("no version")?;
    let version = pinned[1].split('.').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    assert!(version >= vec![1, 18, 2], "its operator does not tolerate an uninitialized Node");
    Ok(())
}

#[test]
fn the_cloud_controller_manager_stays_within_robots_quotas() -> Result<()> {
    let hourly = |period: SignedDuration| 3600 / period.as_secs();
    let limit = |quota: Quota| i64::from(quota.default_limit().get());

    let (own_lists, clusters) = (120, 2);
    assert!(own_lists + clusters * hourly(cache_timeout()?) <= limit(Quota::ServerRead));
    let unready_nodes = 16;
    let reads = unready_nodes * hourly(duration("/args/node-monitor-period")?);
    assert!(reads <= limit(Quota::ResetRead));
    Ok(())
}

#[tokio::test]
async fn a_server_joins_only_when_the_cloud_controller_manager_can_know_its_name() -> Result<()> {
    // The cloud controller manager caches Robot's server list from the end of the request, which
    // may take 15 seconds.
    let oldest_list = cache_timeout()? + SignedDuration::from_secs(15);
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let clusters = objects.iter().filter(|it| {
            matches!(it["kind"].as_str(), Some("HetznerCluster" | "HetznerClusterTemplate"))
        });
        let delay = clusters
            .flat_map(|cluster| walk(String::new(), cluster))
            .find_map(|(_, it)| it["annotations"][JOIN_DELAY].as_str());
        let expected = flavor.uses(Server::Cloud).then_some(oldest_list);
        assert_eq!(delay.map(str::parse).transpose()?, expected, "{}", flavor.file());
    }
    Ok(())
}
