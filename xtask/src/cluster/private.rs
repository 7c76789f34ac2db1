//! Checks that a cluster on a vSwitch keeps its traffic there.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::checks;
use super::datacenter::RunningNode;
use super::kubectl::{entries, name, text};
use super::workload::Workload;

/// etcd's ports for clients and for peers, and the kubelet's.
const PRIVATE_PORTS: [u16; 3] = [2379, 2380, 10250];
const API_PORT: u16 = 6443;

/// Shell commands that run the rest of their line in the network of the Pod with the address `$pod`.
const IN_POD: &str = r#"for net in /run/netns/*; do
    if nsenter --net=$net ip -oneline address | grep -qF " $pod/"; then break; fi
done
nsenter --net=$net"#;

/// The fixed address of a dedicated server. The scenarios' server numbers differ in their last two
/// digits, since all share one link.
pub(super) fn address(server: u32) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 1, u8::try_from(server % 100).unwrap_or_default())
}

pub(super) async fn prove(cluster: &Workload<'_>) -> Result<()> {
    let (running, nodes) =
        (cluster.datacenter.running().await, cluster.inside.list("nodes").await?);
    let machines = cluster.outside.list("machines").await?;
    for real in &running {
        let node = checks::node_of(real, &nodes)?;
        let machine = machines.iter().find(|it| text(it, "/spec/providerID") == real.provider_id);
        for object in [node, machine.context("a node has no Machine")?] {
            let internal = internal_addresses(object);
            ensure!(
                internal == [&real.address],
                "{} has the InternalIPs {internal:?}",
                name(object)
            );
        }
        let public = cluster.stage.hetzner.server(real.number).address;
        for port in PRIVATE_PORTS {
            let is_open = TcpStream::connect((public, port)).await.is_ok();
            ensure!(!is_open, "{} answers at {public}:{port}", name(node));
        }
        // This shows that the public side can be reached at all.
        if checks::is_control_plane(node) {
            TcpStream::connect((public, API_PORT)).await.context("the API does not answer")?;
        }
    }
    cluster.progress.say("each InternalIP is private, and neither etcd nor a kubelet is public");
    for server in cluster.datacenter.project.contents().servers.values() {
        ensure!(server.firewalls.len() == 1, "server {} has no firewall", server.name);
    }
    let [client, .., server] = &running[..] else { bail!("the cluster needs two nodes") };
    prove_pod_traffic(cluster, &nodes, client, server).await
}

fn internal_addresses(object: &Value) -> Vec<&str> {
    let addresses = entries(object, "/status/addresses").iter();
    addresses.filter(|it| it["type"] == "InternalIP").map(|it| text(it, "/address")).collect()
}

/// Connects two Pods. The nodes' CNI knows no other node, so the test adds the route that a real
/// one would: through the Node's InternalIP.
async fn prove_pod_traffic(
    cluster: &Workload<'_>,
    nodes: &[Value],
    client: &RunningNode,
    server: &RunningNode,
) -> Result<()> {
    let from = start_pod(cluster, "client", checks::node_of(client, nodes)?).await?;
    let to = start_pod(cluster, "server", checks::node_of(server, nodes)?).await?;
    let listen = format!(
        "pod={to}; {IN_POD} timeout 60 python3 -c \\
         'import socket; print(socket.create_server((\"\", 8080)).accept()[1][0])'"
    );
    let connect = format!(
        "ip route replace {to} via {} dev eth1 onlink; pod={from}; {IN_POD} timeout 60 bash -c \\
         'until : </dev/tcp/{to}/8080; do sleep 1; done'",
        server.address
    );
    let datacenter = &cluster.datacenter;
    let (peer, _) = tokio::try_join!(
        datacenter.run(server.number, &listen),
        datacenter.run(client.number, &connect)
    )?;
    // The CNI gives the packets the address of the link by which they leave the node.
    ensure!(peer.trim() == client.address, "the connection has come from {peer}");
    cluster.progress.say(format!("Pod {from} reaches Pod {to} through {}", client.address));
    Ok(())
}

/// Starts a Pod on the Node, and returns its address.
async fn start_pod(cluster: &Workload<'_>, pod: &str, node: &Value) -> Result<String> {
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": pod},
        "spec": {"nodeName": name(node), "containers": [{"name": "pause", "image": "registry.test/pause:dev"}]},
    });
    cluster.inside.apply(&[manifest]).await?;
    let address = async || {
        let address = text(&cluster.inside.get("pod", pod).await?, "/status/podIP").to_owned();
        Some(address).filter(|it| !it.is_empty()).context("it has none")
    };
    cluster.progress.until(&format!("the Pod {pod} has an address"), address).await
}
