//! A vSwitch that is coupled to a network, an address from a pool, and both kinds of firewall.

use std::time::Duration;

use anyhow::Result;
use hetzner_robot::firewall::{FirewallApi, FirewallRequest, IpVersion, Protocol, Rule, Rules};
use hetzner_robot::server::ServerNumber;
use hetzner_robot::{Credentials, Robot};
use ironherd_sim::hetzner::cloud::Target;
use ironherd_sim::sandbox::{Kind, Object, ROBOT_PASSWORD, ROBOT_USER, Sandbox};
use serde_json::{Value, json};

use crate::cloud::with_cluster;
use crate::scene::{CLUSTER, HOST, MACHINE, SERVER, builder, provisioned};

const ADDRESS: &str = "10.0.1.20";

/// Answers the host's claim as an IPAM provider would, with no status.
async fn answer_claim(sandbox: &Sandbox, claim: &str) -> Result<()> {
    let read = ["get", "ipaddressclaims", claim, "--output=json", "--ignore-not-found"];
    let exists = async || Ok(serde_json::from_str::<Value>(&sandbox.kubectl(&read).await?).ok());
    let pool = sandbox.wait("the claim exists", exists).await?["spec"]["poolRef"].take();
    let address = json!({
        "apiVersion": "ipam.cluster.x-k8s.io/v1beta2",
        "kind": "IPAddress",
        "metadata": {"name": claim},
        "spec": {"address": ADDRESS, "prefix": 24, "claimRef": {"name": claim}, "poolRef": pool},
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, address.to_string())?;
    sandbox.kubectl(&["apply", "-f", &file.path().to_string_lossy()]).await.map(drop)
}

/// Lets the server's firewall in Robot accept nothing but TCP.
async fn accept_only_tcp(sandbox: &Sandbox) -> Result<()> {
    let robot = Robot::builder().base_url(sandbox.hetzner().robot_url()).build()?;
    let client = robot.client(Credentials::new(ROBOT_USER, ROBOT_PASSWORD)?);
    let input = vec![Rule::accept().protocol(IpVersion::V4, Protocol::Tcp)];
    let request = FirewallRequest::rules(Rules { input, output: vec![Rule::accept()] });
    Ok(client.set_firewall(ServerNumber(SERVER.into()), &request).await.map(drop)?)
}

#[tokio::test]
async fn a_dedicated_server_joins_the_cloud_network_and_leaves_nothing() -> Result<()> {
    let sandbox = with_cluster(builder().flag("--reservation-timeout=1s")).await?;
    let (hetzner, cloud) = (sandbox.hetzner(), sandbox.cloud());
    let id = hetzner.add_vswitch(ROBOT_USER, 4000, Duration::from_secs(1));
    let pool = json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "a"});
    let spec = json!({"spec": {
        "vSwitch": {"id": id, "cidrBlock": "10.0.1.0/24", "poolRef": pool},
        "hcloudFirewall": {"rules": [
            {"direction": "in", "protocol": "tcp", "port": 22, "sourceIPs": ["192.0.2.1"]},
            {"direction": "out", "protocol": "icmp", "destinationIPs": ["::/0"], "description": "a"},
        ]},
    }});
    sandbox.patch(Kind::HetznerCluster, CLUSTER, spec).await?;
    sandbox.add_server(SERVER)?;
    accept_only_tcp(&sandbox).await?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.paste_suggested_hints(HOST).await?;
    let in_control_plane = json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}});
    sandbox.create_machine(MACHINE, CLUSTER).with_owner(in_control_plane).await?;
    sandbox.create_cloud_machine("cloud-1", CLUSTER).await?;
    answer_claim(&sandbox, &format!("{CLUSTER}-{SERVER}")).await?;

    let machine = provisioned(&sandbox, MACHINE).await?;
    assert_eq!(
        machine["status"]["addresses"][0],
        json!({"type": "InternalIP", "address": ADDRESS})
    );
    assert_eq!(hetzner.vswitch_members(id), [SERVER]);
    let install = &hetzner.server(SERVER).installs[0];
    assert!(install.meta_data.ends_with("private_ipv4: \"10.0.1.20\"\n"));
    let variables = install.vlan.clone().unwrap_or_default().replace("export IRONHERD_VLAN_", "");
    let expected = "ID=4000\nADDRESS=10.0.1.20/24\nMTU=1400\nROUTE=10.0.0.0/16\nGATEWAY=10.0.1.1\n";
    assert_eq!(variables, expected);
    let target = [Target::Address(ADDRESS.parse()?)];
    sandbox.wait_until("it is a target", |_| cloud.balancers()[0].targets == target).await?;
    let host = sandbox.get(Kind::Host, HOST).await?;
    let report = host.condition("RobotFirewallOpen").message;
    assert!(report.ends_with("must accept all incoming traffic from 10.0.0.0/16."), "{report}");
    let is_shielded = |_: &_| cloud.server("cloud-1").is_some_and(|it| it.firewalls.len() == 1);
    sandbox.wait_until("the cloud server has the firewall", is_shielded).await?;
    sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, "FirewallReady", true).await?;

    sandbox.delete(Kind::Machine, MACHINE).await?;
    let has_no_address = |it: &Object| it["status"]["privateAddress"].is_null();
    sandbox.wait_for(Kind::Host, HOST, "gives its address back", has_no_address).await?;
    assert_eq!(sandbox.kubectl(&["get", "ipaddressclaims", "--output=name"]).await?, "");
    // The rules that Hetzner lists compare equal to those that were sent.
    let sent = cloud.requests().into_iter().filter(|it| it.path.ends_with("/set_rules"));
    assert!(Vec::from_iter(sent).windows(2).all(|pair| pair[0].body != pair[1].body));
    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.wait_until_gone(Kind::HetznerCluster, CLUSTER).await?;
    assert_eq!((hetzner.vswitch_members(id), cloud.contents().names()), (vec![], vec![]));
    let writes = hetzner.calls().into_iter().filter(|it| it.method != "GET");
    let writes =
        Vec::from_iter(writes.filter(|it| it.path.contains("vswitch")).map(|it| it.method));
    assert_eq!(writes, ["POST", "DELETE"]);
    Ok(())
}
